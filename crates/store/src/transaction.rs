//! A write transaction that needs few round trips to the database.
//!
//! Each round trip wakes sqlx's worker thread, which costs more than a small insert does. So
//! statements are joined into one script, and a small step is one trip from `BEGIN` to `COMMIT`.

use std::fmt::Write;

use sqlx::{AnyConnection, Arguments, AssertSqlSafe, any::AnyArguments};

use crate::{
    Result,
    ledger::{self, Entry},
    sql::{MAX_CELLS, Statement},
    sqlite,
};

/// After a failure the owner of the connection must roll back, or close it.
pub(crate) struct Transaction<'c> {
    connection: &'c mut AnyConnection,
    script: String,
    arguments: AnyArguments,
}

impl<'c> Transaction<'c> {
    pub fn begin(connection: &'c mut AnyConnection) -> Self {
        let script = format!("{};", sqlite::BEGIN_WRITING);
        Self { connection, script, arguments: AnyArguments::default() }
    }

    /// Adds a statement to the script. It may not run, or fail, until a later call.
    pub async fn push(&mut self, statement: &Statement) -> Result<()> {
        if self.arguments.len() + statement.cells.len() > MAX_CELLS {
            self.flush().await?;
        }
        // The script's statements share one list of values, so each `$N` moves up.
        let mut pieces = statement.sql.split('$');
        self.script.extend(pieces.next());
        for piece in pieces {
            let (digits, rest) =
                piece.split_at(piece.bytes().take_while(u8::is_ascii_digit).count());
            let number: usize = digits.parse().expect("every `$` in our SQL starts a parameter");
            let _ = write!(self.script, "${}{rest}", number + self.arguments.len());
        }
        self.script.push(';');
        statement.cells.iter().try_for_each(|cell| cell.bind(&mut self.arguments))
    }

    /// Runs what was pushed, and lends the connection for reading.
    pub async fn flush(&mut self) -> Result<&mut AnyConnection> {
        if !self.script.is_empty() {
            let script = AssertSqlSafe(std::mem::take(&mut self.script));
            let query = sqlx::query_with(script, std::mem::take(&mut self.arguments));
            query.execute(&mut *self.connection).await?;
        }
        Ok(self.connection)
    }

    /// Adds `entries` to the ledger.
    pub async fn record(&mut self, entries: &[&Entry]) -> Result<()> {
        if !entries.is_empty() {
            let end = ledger::end(self.flush().await?).await?;
            for statement in ledger::append(end, entries)? {
                self.push(&statement).await?;
            }
        }
        Ok(())
    }

    /// Adds `entries` to the ledger and commits.
    pub async fn commit(mut self, entries: &[&Entry]) -> Result<()> {
        self.record(entries).await?;
        self.push(&Statement::plain("COMMIT")).await?;
        self.flush().await.map(drop)
    }
}
