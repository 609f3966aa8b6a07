//! Cuts a formula into tokens.

use std::fmt;

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Token {
    Number(f64),
    /// A cell or a function's name, in capitals.
    Word(String),
    Symbol(char),
}

/// Why a formula cannot be read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SyntaxError(pub(crate) String);

impl fmt::Display for SyntaxError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for SyntaxError {}

pub(crate) fn tokens(formula: &str) -> Result<Vec<Token>, SyntaxError> {
    let mut tokens = Vec::new();
    let mut rest = formula.trim_start();
    while let Some(first) = rest.chars().next() {
        tokens.push(match first {
            '0'..='9' | '.' => {
                let text = take(&mut rest, |c| c.is_ascii_digit() || c == '.');
                let bad = |_| SyntaxError(format!("`{text}` is not a number"));
                Token::Number(text.parse().map_err(bad)?)
            }
            'a'..='z' | 'A'..='Z' => {
                Token::Word(take(&mut rest, |c| c.is_ascii_alphanumeric()).to_ascii_uppercase())
            }
            '+' | '-' | '*' | '/' | '^' | '(' | ')' | ',' | ':' => {
                rest = &rest[1..];
                Token::Symbol(first)
            }
            _ => return Err(SyntaxError(format!("`{first}` cannot be part of a formula"))),
        });
        rest = rest.trim_start();
    }
    Ok(tokens)
}

fn take<'a>(rest: &mut &'a str, wanted: impl Fn(char) -> bool) -> &'a str {
    let (taken, after) = rest.split_at(rest.find(|c| !wanted(c)).unwrap_or(rest.len()));
    *rest = after;
    taken
}
