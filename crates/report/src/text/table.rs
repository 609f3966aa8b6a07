//! Columns of text, lined up.

use std::fmt;

use anstyle::Style;

use super::{BOLD, one_line, paint};

const MAX_CELL: usize = 300;

pub struct Table {
    rows: Vec<Vec<(Style, String)>>,
}

impl Table {
    pub fn new<'a>(headings: impl IntoIterator<Item = &'a str>) -> Self {
        Self {
            rows: vec![headings.into_iter().map(|heading| (BOLD, heading.to_owned())).collect()],
        }
    }

    /// Cells are made inert, and cut if they are long.
    pub fn row(&mut self, cells: impl IntoIterator<Item = (Style, String)>) {
        self.rows.push(
            cells.into_iter().map(|(style, text)| (style, one_line(&text, MAX_CELL))).collect(),
        );
    }

    pub fn is_empty(&self) -> bool {
        self.rows.len() == 1
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = |column: usize| {
            self.rows
                .iter()
                .filter_map(|row| row.get(column))
                .map(|(_, text)| text.chars().count())
                .max()
        };
        let widths: Vec<usize> = (0..).map_while(width).collect();
        for row in &self.rows {
            let filled = row.iter().rposition(|(_, text)| !text.is_empty()).unwrap_or_default();
            for (column, (style, text)) in row.iter().enumerate().take(filled + 1) {
                let padding =
                    if column == filled { 0 } else { widths[column] + 2 - text.chars().count() };
                write!(f, "{}{:padding$}", paint(*style, text), "")?;
            }
            writeln!(f)?;
        }
        Ok(())
    }
}
