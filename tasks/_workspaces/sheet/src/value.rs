//! What a cell works out to.

use std::fmt;

#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    Empty,
    Number(f64),
    Text(String),
    Error(CellError),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CellError {
    DivideByZero,
    WrongType,
    UnknownFunction,
    NotFinite,
    Cycle,
}

impl Value {
    /// The value as arithmetic sees it.
    pub(crate) fn number(&self) -> Result<f64, CellError> {
        match self {
            Self::Empty => Ok(0.0),
            Self::Number(number) => Ok(*number),
            Self::Text(_) => Err(CellError::WrongType),
            Self::Error(error) => Err(*error),
        }
    }
}

impl From<Result<f64, CellError>> for Value {
    fn from(result: Result<f64, CellError>) -> Self {
        match result {
            // Adding zero turns -0 into 0.
            Ok(number) if number.is_finite() => Self::Number(number + 0.0),
            Ok(_) => Self::Error(CellError::NotFinite),
            Err(error) => Self::Error(error),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Empty => Ok(()),
            Self::Number(number) => write!(f, "{number}"),
            Self::Text(text) => f.write_str(text),
            Self::Error(error) => write!(f, "{error}"),
        }
    }
}

impl fmt::Display for CellError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::DivideByZero => "#DIV/0!",
            Self::WrongType => "#VALUE!",
            Self::UnknownFunction => "#NAME?",
            Self::NotFinite => "#NUM!",
            Self::Cycle => "#CYCLE!",
        })
    }
}
