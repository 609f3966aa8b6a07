//! What was charged, which deleting a run does not undo.

use proofmark_record::{RunId, Timestamp, Usd};
use sqlx::{AnyConnection, Row};

use crate::{
    Result, Store, body,
    ledger::Entry,
    sql::{Statement, cells},
};

/// SQL for the total of a money column. A sum of integers fails on overflow, and one absurd cost
/// from a gateway must not break every later query. Floats are exact up to nine million dollars.
pub(crate) fn sum(column: &str) -> String {
    format!("CAST(COALESCE(SUM(CAST({column} AS DOUBLE PRECISION)), 0) AS BIGINT)")
}

/// A run's charges as the ledger keeps them once the run is deleted.
pub(crate) async fn by_minute(
    connection: &mut AnyConnection,
    run: &RunId,
) -> Result<Vec<(Timestamp, i64)>> {
    let sql = format!(
        "SELECT MAX(at), {} FROM trials JOIN events ON events.trial = trials.id
         WHERE run = $1 AND charged <> 0 AND merged = 0 GROUP BY at / 60000 ORDER BY 1",
        sum("charged")
    );
    let rows = Statement::new(sql, cells![run.as_str()]).rows(connection).await?;
    rows.iter().map(|row| Ok((Timestamp(row.try_get(0)?), row.try_get(1)?))).collect()
}

impl Store {
    /// The sum of every [`Step::charged`](crate::Step::charged) from `since` on. Deleted runs are
    /// included by the minute, so for them a `since` inside a minute may count all of that minute.
    /// Steps that came in a pack were charged elsewhere, and are left out.
    pub async fn charged_since(&self, since: Timestamp) -> Result<Usd> {
        // One query, so that a run which is being deleted counts exactly once.
        let sql = format!(
            "SELECT {} AS stored, NULL AS body FROM events WHERE charged <> 0 AND merged = 0 AND at >= $1
             UNION ALL SELECT NULL, body FROM ledger WHERE kind = 'run_deleted' AND at >= $1",
            sum("charged")
        );
        let mut total = Usd::ZERO;
        for row in Statement::new(sql, cells![since.0]).rows(&mut *self.connection().await?).await?
        {
            if let Some(stored) = row.try_get("stored")? {
                total = total + Usd::from_nanos(stored);
            } else if let Entry::RunDeleted { charges, .. } = body::of(&row)? {
                let counted = charges.into_iter().filter(|&(at, _)| at >= since);
                total = total + counted.map(|(_, nanos)| Usd::from_nanos(nanos)).sum();
            }
        }
        Ok(total)
    }
}
