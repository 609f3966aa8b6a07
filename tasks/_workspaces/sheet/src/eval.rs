//! Works out the value of a cell.

use std::collections::BTreeSet;

use crate::address::{Address, Range};
use crate::functions;
use crate::parser::{Expr, Operator};
use crate::sheet::{Content, Sheet};
use crate::value::{CellError, Value};

/// Lives for one reading of the sheet.
pub(crate) struct Evaluator<'a> {
    sheet: &'a Sheet,
    visited: BTreeSet<Address>,
}

impl<'a> Evaluator<'a> {
    pub fn new(sheet: &'a Sheet) -> Self {
        Self { sheet, visited: BTreeSet::new() }
    }

    pub fn cell(&mut self, address: Address) -> Value {
        match self.sheet.content(address) {
            None => Value::Empty,
            Some(Content::Constant(value)) => value.clone(),
            Some(Content::Formula(_)) if !self.visited.insert(address) => {
                Value::Error(CellError::Cycle)
            }
            Some(Content::Formula(expr)) => match self.expr(expr) {
                Value::Empty => Value::Number(0.0),
                value => value,
            },
        }
    }

    /// The values of the cells in `range` that hold something, row by row.
    pub fn range(&mut self, range: Range) -> Vec<Value> {
        let sheet = self.sheet;
        sheet.addresses().filter(|cell| range.contains(*cell)).map(|cell| self.cell(cell)).collect()
    }

    pub fn expr(&mut self, expr: &Expr) -> Value {
        match expr {
            Expr::Number(number) => Ok(*number).into(),
            Expr::Cell(address) => self.cell(*address),
            Expr::Range(_) => Value::Error(CellError::WrongType),
            Expr::Negate(inner) => self.number(inner).map(|number| -number).into(),
            Expr::Binary(left, operator, right) => self.arithmetic(left, *operator, right).into(),
            Expr::Call(name, arguments) => functions::call(self, name, arguments).into(),
        }
    }

    pub fn number(&mut self, expr: &Expr) -> Result<f64, CellError> {
        self.expr(expr).number()
    }

    fn arithmetic(
        &mut self,
        left: &Expr,
        operator: Operator,
        right: &Expr,
    ) -> Result<f64, CellError> {
        let (left, right) = (self.number(left)?, self.number(right)?);
        match operator {
            Operator::Add => Ok(left + right),
            Operator::Subtract => Ok(left - right),
            Operator::Multiply => Ok(left * right),
            Operator::Divide if right == 0.0 => Err(CellError::DivideByZero),
            Operator::Divide => Ok(left / right),
            Operator::Power => Ok(left.powf(right)),
        }
    }
}
