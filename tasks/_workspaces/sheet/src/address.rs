//! Where a cell is, and rectangles of cells.

use std::{fmt, str::FromStr};

/// A cell's place, from `A1` to `ZZ9999`. Addresses sort by row, then by column.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address {
    row: u32,
    column: u32,
}

impl Address {
    pub const COLUMNS: u32 = 702;
    pub const ROWS: u32 = 9999;

    /// Both count from 1. `None` if the place is off the sheet.
    pub fn new(column: u32, row: u32) -> Option<Self> {
        let inside = (1..=Self::COLUMNS).contains(&column) && (1..=Self::ROWS).contains(&row);
        inside.then_some(Self { row, column })
    }

    pub fn column(self) -> u32 {
        self.column
    }

    pub fn row(self) -> u32 {
        self.row
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BadAddress(String);

impl fmt::Display for BadAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` is not a cell from A1 to ZZ9999", self.0)
    }
}

impl std::error::Error for BadAddress {}

impl FromStr for Address {
    type Err = BadAddress;

    fn from_str(text: &str) -> Result<Self, BadAddress> {
        let digits = text.trim_start_matches(|c: char| c.is_ascii_alphabetic());
        let letters = &text[..text.len() - digits.len()];
        let column = letters.bytes().try_fold(0u32, |column, letter| {
            column.checked_mul(26)?.checked_add(u32::from(letter.to_ascii_uppercase() - b'A') + 1)
        });
        let row = digits.parse().ok().filter(|_| !digits.starts_with('+'));
        let address = column.zip(row).and_then(|(column, row)| Self::new(column, row));
        address.ok_or_else(|| BadAddress(text.to_owned()))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let letter = |n: u32| char::from(b'@' + n as u8);
        if self.column > 26 {
            write!(f, "{}", letter(self.column / 26))?;
        }
        write!(f, "{}{}", letter((self.column - 1) % 26 + 1), self.row)
    }
}

/// The rectangle between two corners.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Range {
    pub from: Address,
    pub to: Address,
}

impl Range {
    pub fn contains(self, cell: Address) -> bool {
        (self.from.row..=self.to.row).contains(&cell.row)
            && (self.from.column..=self.to.column).contains(&cell.column)
    }
}
