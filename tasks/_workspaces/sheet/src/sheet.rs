//! The grid of cells.

use std::collections::BTreeMap;

use crate::address::Address;
use crate::eval::Evaluator;
use crate::lexer::SyntaxError;
use crate::parser::{self, Expr};
use crate::value::Value;

#[derive(Debug, Clone, Default)]
pub struct Sheet {
    cells: BTreeMap<Address, Cell>,
}

#[derive(Debug, Clone)]
struct Cell {
    input: String,
    content: Content,
}

#[derive(Debug, Clone)]
pub(crate) enum Content {
    Constant(Value),
    Formula(Expr),
}

impl Sheet {
    pub fn new() -> Self {
        Self::default()
    }

    /// An empty input clears the cell. After an error, the cell is as it was.
    pub fn set(&mut self, address: Address, input: &str) -> Result<(), SyntaxError> {
        if input.is_empty() {
            self.cells.remove(&address);
            return Ok(());
        }
        let content = match input.strip_prefix('=') {
            Some(formula) => Content::Formula(parser::parse(formula)?),
            None => Content::Constant(constant(input)),
        };
        self.cells.insert(address, Cell { input: input.to_owned(), content });
        Ok(())
    }

    /// What was typed into a cell.
    pub fn input(&self, address: Address) -> &str {
        self.cells.get(&address).map_or("", |cell| &cell.input)
    }

    pub fn value(&self, address: Address) -> Value {
        Evaluator::new(self).cell(address)
    }

    /// The cells that hold something, row by row.
    pub fn addresses(&self) -> impl Iterator<Item = Address> + '_ {
        self.cells.keys().copied()
    }

    pub(crate) fn content(&self, address: Address) -> Option<&Content> {
        self.cells.get(&address).map(|cell| &cell.content)
    }
}

fn constant(input: &str) -> Value {
    match input.trim().parse::<f64>() {
        Ok(number) if number.is_finite() => Ok(number).into(),
        _ => Value::Text(input.to_owned()),
    }
}
