//! The functions that formulas can call.

use crate::eval::Evaluator;
use crate::parser::Expr;
use crate::value::{CellError, Value};

pub(crate) fn call(eval: &mut Evaluator, name: &str, arguments: &[Expr]) -> Result<f64, CellError> {
    match name {
        "SUM" => Ok(numbers(eval, arguments)?.iter().sum()),
        "COUNT" => Ok(numbers(eval, arguments)?.len() as f64),
        "MIN" => Ok(numbers(eval, arguments)?.into_iter().reduce(f64::min).unwrap_or(0.0)),
        "MAX" => Ok(numbers(eval, arguments)?.into_iter().fold(0.0, f64::max)),
        "AVERAGE" => {
            let numbers = numbers(eval, arguments)?;
            Ok(numbers.iter().sum::<f64>() / numbers.len() as f64)
        }
        "ABS" => match arguments {
            [only] => Ok(eval.number(only)?.abs()),
            _ => Err(CellError::WrongType),
        },
        _ => Err(CellError::UnknownFunction),
    }
}

/// The numbers among the arguments. Text and empty cells are passed over; an error is not.
fn numbers(eval: &mut Evaluator, arguments: &[Expr]) -> Result<Vec<f64>, CellError> {
    let mut numbers = Vec::new();
    for argument in arguments {
        let values = match argument {
            Expr::Range(range) => eval.range(*range),
            single => vec![eval.expr(single)],
        };
        for value in values {
            match value {
                Value::Number(number) => numbers.push(number),
                Value::Error(error) => return Err(error),
                _ => {}
            }
        }
    }
    Ok(numbers)
}
