//! A small spreadsheet engine: put numbers, text and formulas in a [`Sheet`], and read values out.

mod address;
mod eval;
mod functions;
mod lexer;
mod parser;
mod sheet;
mod value;

pub use address::{Address, BadAddress};
pub use lexer::SyntaxError;
pub use sheet::Sheet;
pub use value::{CellError, Value};
