//! Checks each run and trial against the ledger, and each trial's chain of events.

use proofmark_record::{Hash, Run, RunId, TrialId};
use sqlx::{Row, any::AnyRow};

use super::{About, Auditor};
use crate::{
    Result, body,
    chain::End,
    events::{self, EVENTS},
    ledger::Entry,
    runs,
    sql::{Cell, Pages, Statement, cells},
    trials::{self, Summary},
};

const UNRECORDED: &str = "the ledger does not list it";

impl Auditor<'_> {
    pub(super) async fn check_runs(&mut self) -> Result<()> {
        let mut pages = Pages::new(Statement::plain("SELECT * FROM runs WHERE TRUE"), "id");
        while let Some(rows) = pages.next(&mut self.connection).await? {
            for row in rows {
                self.audit.runs += 1;
                let about = About::Run(RunId::new(row.try_get::<&str, _>("id")?));
                let checked = self.check_run(&about, &row).await;
                self.absorb(&about, checked)?;
            }
        }
        Ok(())
    }

    async fn check_run(&mut self, about: &About, row: &AnyRow) -> Result<()> {
        let (id, text): (&str, &str) = (row.try_get("id")?, row.try_get("body")?);
        match self
            .last_entry("subject = $1 AND kind IN ('run_created', 'run_deleted')", cells![id])
            .await?
        {
            Some(Entry::RunCreated { digest, .. }) if digest == Hash::of(text.as_bytes()) => {}
            Some(Entry::RunCreated { .. }) => self.report(about, "its record was edited"),
            _ => self.report(about, UNRECORDED),
        }
        let run: Run = body::of(row)?;
        self.check_columns(about, row, &runs::COLUMNS, &runs::row(&run, text));
        self.check_present(about, &[run.plan]).await
    }

    pub(super) async fn check_trials(&mut self) -> Result<()> {
        let mut pages = Pages::new(Statement::plain("SELECT * FROM trials WHERE TRUE"), "id");
        while let Some(rows) = pages.next(&mut self.connection).await? {
            for row in rows {
                self.audit.trials += 1;
                let about = About::Trial(TrialId::new(row.try_get::<&str, _>("id")?));
                let checked = self.check_trial(&about, &row).await;
                self.absorb(&about, checked)?;
            }
        }
        let sql = "SELECT DISTINCT trial FROM events WHERE NOT EXISTS (SELECT 1 FROM trials WHERE id = events.trial)";
        let mut pages = Pages::new(Statement::plain(sql), "trial");
        while let Some(rows) = pages.next(&mut self.connection).await? {
            for row in rows {
                let about = About::Trial(TrialId::new(row.try_get::<&str, _>("trial")?));
                self.report(&about, "it has events but no record");
            }
        }
        Ok(())
    }

    async fn check_trial(&mut self, about: &About, row: &AnyRow) -> Result<()> {
        let (id, run, text): (&str, &str, &str) =
            (row.try_get("id")?, row.try_get("run")?, row.try_get("body")?);
        let about_it = "(subject = $1 AND kind IN ('trial_added', 'trial_updated')) OR (subject = $2 AND kind = 'run_deleted')";
        let anchored = match self.last_entry(about_it, cells![id, run]).await? {
            Some(Entry::TrialAdded(anchor) | Entry::TrialUpdated(anchor)) => {
                if anchor.digest != Hash::of(text.as_bytes()) {
                    self.report(about, "its summary was edited");
                }
                anchor.end
            }
            _ => {
                self.report(about, UNRECORDED);
                End::default()
            }
        };
        self.check_events(about, id, &anchored, &End::of(row)?).await?;
        self.check_columns(about, row, &trials::COLUMNS, &Summary::parse(text.to_owned())?.row());
        Ok(())
    }

    /// The chain must pass through `anchored`, which the ledger holds, and stop at `recorded`.
    async fn check_events(
        &mut self,
        about: &About,
        trial: &str,
        anchored: &End,
        recorded: &End,
    ) -> Result<()> {
        let mut end = End::default();
        let mut passed_anchor = end == *anchored;
        let query = Statement::new("SELECT * FROM events WHERE trial = $1", cells![trial]);
        let mut pages = Pages::new(query, "seq");
        while let Some(rows) = pages.next(&mut self.connection).await? {
            let mut references = Vec::new();
            for row in rows {
                self.audit.events += u64::from(row.try_get::<Option<&str>, _>("kind")?.is_some());
                match end.follow(&EVENTS, &row)? {
                    Some(problem) => self.report(about, problem),
                    None => references.extend(events::references(&row)?),
                }
                passed_anchor |= end == *anchored;
            }
            self.check_present(about, &references).await?;
        }
        if let Some(problem) = end.differs_from(recorded) {
            self.report(about, problem);
        } else if !passed_anchor {
            let rows = anchored.length;
            self.report(
                about,
                format!(
                    "its chain was cut or rewritten: the ledger has another head for row {rows}"
                ),
            );
        }
        Ok(())
    }

    fn check_columns(&mut self, about: &About, row: &AnyRow, columns: &[&str], expected: &[Cell]) {
        for (column, cell) in columns.iter().zip(expected) {
            if !cell.is_in(row, column) {
                self.report(about, format!("its column `{column}` disagrees with its record"));
            }
        }
    }
}
