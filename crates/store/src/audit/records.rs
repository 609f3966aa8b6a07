//! Checks each run and trial against the ledger, and each trial's chain of events.

use std::ops::RangeInclusive;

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

/// A trial's last summary, its merges and its run's deletions.
const ENTRIES: &str = "SELECT body FROM ledger WHERE seq IN (
    SELECT MAX(seq) FROM ledger WHERE subject = $1 AND kind IN ('trial_added', 'trial_updated')
    UNION ALL SELECT seq FROM ledger WHERE subject = $1 AND kind = 'trial_merged'
    UNION ALL SELECT seq FROM ledger WHERE subject = $2 AND kind = 'run_deleted') ORDER BY seq";

/// What the ledger says of a trial's chain.
#[derive(Default)]
pub(crate) struct Vouched {
    /// Where it ended at the last summary.
    end: End,
    /// The rows that came in packs.
    merged: Vec<RangeInclusive<i64>>,
}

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

    pub async fn check_run(&mut self, about: &About, row: &AnyRow) -> Result<()> {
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
        let vouched = self.check_summary(about, row).await?;
        self.check_events(about, row, &vouched, &mut |_| Ok(())).await
    }

    pub async fn check_summary(&mut self, about: &About, row: &AnyRow) -> Result<Vouched> {
        let (id, run, text): (&str, &str, &str) =
            (row.try_get("id")?, row.try_get("run")?, row.try_get("body")?);
        let (mut digest, mut vouched) = (None, Vouched::default());
        for entry in Statement::new(ENTRIES, cells![id, run]).rows(&mut self.connection).await? {
            let anchor = match body::of(&entry)? {
                Entry::TrialAdded(anchor) | Entry::TrialUpdated(anchor) => anchor,
                Entry::TrialMerged { anchor, after } => {
                    vouched.merged.push(after.saturating_add(1)..=anchor.end.length);
                    anchor
                }
                _ => {
                    (digest, vouched) = Default::default();
                    continue;
                }
            };
            (digest, vouched.end) = (Some(anchor.digest), anchor.end);
        }
        match digest {
            Some(digest) if digest == Hash::of(text.as_bytes()) => {}
            Some(_) => self.report(about, "its summary was edited"),
            None => self.report(about, UNRECORDED),
        }
        let checked = Summary::parse(text.to_owned())
            .map(|summary| self.check_columns(about, row, &trials::COLUMNS, &summary.row()));
        self.absorb(about, checked)?;
        Ok(vouched)
    }

    /// The chain must pass through the ledger's end, and stop at the one in the trial's row.
    /// `visit` is given each row of it for as long as nothing has been found.
    pub async fn check_events(
        &mut self,
        about: &About,
        trial: &AnyRow,
        vouched: &Vouched,
        visit: &mut (dyn FnMut(&AnyRow) -> Result<()> + Send),
    ) -> Result<()> {
        let (anchored, recorded) = (&vouched.end, &End::of(trial)?);
        let trial: &str = trial.try_get("id")?;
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
                let merged = vouched.merged.iter().any(|rows| rows.contains(&end.length));
                self.check_columns(about, &row, &["merged"], &[i64::from(merged).into()]);
                if self.audit.findings.is_empty() {
                    visit(&row)?;
                }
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
