//! Reads a trial's events.

use proofmark_record::{Event, Hash, Timestamp, TrialId};
use serde::Serialize;
use sqlx::{Row, any::AnyRow};

use crate::{
    Result, Store, body,
    chain::Chained,
    sql::{Statement, cells, parse_hash},
};

pub(crate) const EVENTS: Chained = Chained {
    name: "events",
    columns: &[
        "trial",
        "seq",
        "format",
        "at",
        "kind",
        "charged",
        "blobs",
        "body_blob",
        "body",
        "hash",
    ],
};

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Stamped {
    /// Rises from 1. A step that has no event takes a number too.
    pub seq: u64,
    pub at: Timestamp,
    pub event: Event,
}

/// The blobs that a row of `events` refers to.
pub(crate) fn references(row: &AnyRow) -> Result<Vec<Hash>> {
    let lists: [Option<&str>; 2] = [row.try_get("blobs")?, row.try_get("body_blob")?];
    lists.into_iter().flatten().flat_map(|list| list.split(' ')).map(parse_hash).collect()
}

impl Store {
    /// In order, as they were scrubbed. A trial that is not stored has none.
    pub async fn events(&self, trial: &TrialId) -> Result<Vec<Stamped>> {
        let sql = "SELECT seq, at, body_blob, body FROM events WHERE trial = $1 AND kind IS NOT NULL ORDER BY seq";
        let mut connection = self.connection().await?;
        let rows = Statement::new(sql, cells![trial.as_str()]).rows(&mut connection).await?;
        let mut events = Vec::with_capacity(rows.len());
        for row in rows {
            let event =
                match row.try_get::<Option<&str>, _>("body_blob")?.map(parse_hash).transpose()? {
                    Some(hash) => body::parse(&self.load(&mut connection, &[hash]).await?[&hash])?,
                    None => body::of(&row)?,
                };
            let seq: i64 = row.try_get("seq")?;
            events.push(Stamped { seq: seq as u64, at: Timestamp(row.try_get("at")?), event });
        }
        Ok(events)
    }
}
