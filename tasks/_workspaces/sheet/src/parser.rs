//! Builds a formula's tree from its tokens.

use std::{iter::Peekable, vec};

use crate::address::{Address, BadAddress, Range};
use crate::lexer::{self, SyntaxError, Token};

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Expr {
    Number(f64),
    Cell(Address),
    Range(Range),
    Negate(Box<Expr>),
    Binary(Box<Expr>, Operator, Box<Expr>),
    Call(String, Vec<Expr>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Power,
}

impl Operator {
    fn of(token: &Token) -> Option<Self> {
        match token {
            Token::Symbol('+') => Some(Self::Add),
            Token::Symbol('-') => Some(Self::Subtract),
            Token::Symbol('*') => Some(Self::Multiply),
            Token::Symbol('/') => Some(Self::Divide),
            Token::Symbol('^') => Some(Self::Power),
            _ => None,
        }
    }

    /// Higher binds tighter.
    fn strength(self) -> u8 {
        match self {
            Self::Add | Self::Subtract => 1,
            Self::Multiply | Self::Divide => 2,
            Self::Power => 3,
        }
    }
}

/// `formula` comes without its leading `=`.
pub(crate) fn parse(formula: &str) -> Result<Expr, SyntaxError> {
    let mut parser = Parser { tokens: lexer::tokens(formula)?.into_iter().peekable() };
    let expr = parser.expression(0)?;
    match parser.tokens.next() {
        None => Ok(expr),
        Some(_) => Err(expected("an operator")),
    }
}

struct Parser {
    tokens: Peekable<vec::IntoIter<Token>>,
}

impl Parser {
    /// Reads as far as the operators have at least the strength `weakest`.
    fn expression(&mut self, weakest: u8) -> Result<Expr, SyntaxError> {
        let mut left = self.operand()?;
        while let Some(operator) = self.tokens.peek().and_then(Operator::of) {
            if operator.strength() < weakest {
                break;
            }
            self.tokens.next();
            let right = self.expression(operator.strength() + 1)?;
            left = Expr::Binary(Box::new(left), operator, Box::new(right));
        }
        Ok(left)
    }

    fn operand(&mut self) -> Result<Expr, SyntaxError> {
        match self.tokens.next() {
            Some(Token::Number(number)) => Ok(Expr::Number(number)),
            Some(Token::Symbol('-')) => Ok(Expr::Negate(Box::new(self.operand()?))),
            Some(Token::Symbol('(')) => {
                let inner = self.expression(0)?;
                self.eat(')').then_some(inner).ok_or_else(|| expected("`)`"))
            }
            Some(Token::Word(name)) if self.eat('(') => Ok(Expr::Call(name, self.arguments()?)),
            Some(Token::Word(word)) => self.cells(&word),
            _ => Err(expected("a number, a cell or a function")),
        }
    }

    fn cells(&mut self, word: &str) -> Result<Expr, SyntaxError> {
        let from = address(word)?;
        if !self.eat(':') {
            return Ok(Expr::Cell(from));
        }
        match self.tokens.next() {
            Some(Token::Word(to)) => Ok(Expr::Range(Range { from, to: address(&to)? })),
            _ => Err(expected("a cell after `:`")),
        }
    }

    fn arguments(&mut self) -> Result<Vec<Expr>, SyntaxError> {
        let mut arguments = Vec::new();
        while !self.eat(')') {
            if !arguments.is_empty() && !self.eat(',') {
                return Err(expected("`,` or `)`"));
            }
            arguments.push(self.expression(0)?);
        }
        Ok(arguments)
    }

    fn eat(&mut self, symbol: char) -> bool {
        self.tokens.next_if_eq(&Token::Symbol(symbol)).is_some()
    }
}

fn address(word: &str) -> Result<Address, SyntaxError> {
    word.parse().map_err(|error: BadAddress| SyntaxError(error.to_string()))
}

fn expected(what: &str) -> SyntaxError {
    SyntaxError(format!("expected {what}"))
}
