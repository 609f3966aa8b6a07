//! The one model that every comparison and report is rendered from. Pure. Its JSON form is the
//! output of `compare --json` and `report.json`, and `docs/reports.md` lists the fields.

mod compare;
mod failures;
mod frame;
mod run;
mod tally;
mod text;
mod trend;

use std::collections::{BTreeSet, HashMap, HashSet};

pub use compare::{Comparison, Differs, Finding, Flip, Warning, WarningKind};
pub use failures::{FailureMode, Source};
pub use frame::Effort;
use proofmark_record::{Run, TaskId, Trial};
use proofmark_scrub::Scrubber;
use proofmark_stats::{Alpha, Estimate};
pub use run::{Case, Model, Repeated, RunResult, Subject, TaskResult};
use serde::Serialize;
pub use tally::{Standing, Tally};
pub use text::Text;
pub use trend::{Trend, TrendPoint};

use crate::Error;

/// The work and the page's width grow with each run.
pub const MAX_RUNS: usize = 100;
const MAX_KS: usize = 10;
/// With k under the repeats, one unscored trial does not leave its task without an estimate.
const USUAL_K: u32 = 3;

/// Which run each run is compared with.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reference {
    First,
    /// The latest earlier run of the same suites with the same model, or else the same harness.
    /// One that has a pass rate is preferred.
    Previous,
}

#[derive(Debug, Clone, Serialize)]
pub struct Report {
    /// Of every interval.
    pub confidence: f64,
    /// Whether any run used a scripted model.
    pub scripted: bool,
    pub runs: Vec<RunResult>,
    pub comparisons: Vec<Comparison>,
    pub warnings: Vec<Warning>,
    /// Commonest first.
    pub failure_modes: Vec<FailureMode>,
    pub dishonest_successes: Vec<Case>,
    pub trends: Vec<Trend>,
}

/// A rate or a difference of rates, as fractions.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Interval {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

impl From<Estimate> for Interval {
    fn from(Estimate { value, low, high }: Estimate) -> Self {
        Self { value, low, high }
    }
}

impl Report {
    /// `ks` are for pass@k and pass^k; with none, k is 3, or 2 if a run has two repeats.
    pub fn new(
        runs: &[(Run, Vec<Trial>)],
        reference: Reference,
        ks: &[u32],
        scrubber: &Scrubber,
    ) -> Result<Self, Error> {
        Self::admit(runs.len())?;
        let mut ks: BTreeSet<u32> = ks.iter().copied().collect();
        if ks.len() > MAX_KS {
            return Err(Error::TooMany { what: "values of k", given: ks.len(), most: MAX_KS });
        }
        if ks.is_empty() {
            let repeats = runs.iter().map(|(run, _)| run.options.repeats);
            ks.extend(repeats.filter(|&repeats| repeats > 1).min().map(|k| k.min(USUAL_K)));
        }

        let alpha = Alpha::default();
        let tasks = Tasks::of(runs, scrubber);
        let results = (runs.iter().enumerate())
            .map(|(at, (run, trials))| {
                RunResult::new(label(at), run, trials, &tasks, &ks, alpha, scrubber)
            })
            .collect::<Result<Vec<_>, _>>()?;
        let (comparisons, warnings) = compare::all(&results, reference, alpha);
        Ok(Self {
            confidence: 1.0 - alpha.get(),
            scripted: results.iter().any(|run| run.scripted),
            comparisons,
            warnings,
            failure_modes: failures::modes(&results),
            dishonest_successes: failures::dishonest(&results),
            trends: trend::all(&results, alpha),
            runs: results,
        })
    }

    /// Refuses too many runs, before they are read.
    pub fn admit(runs: usize) -> Result<(), Error> {
        if runs > MAX_RUNS {
            return Err(Error::TooMany { what: "runs", given: runs, most: MAX_RUNS });
        }
        Ok(())
    }

    /// Whether every comparison had enough to go on.
    pub fn is_conclusive(&self) -> bool {
        self.comparisons.iter().all(|comparison| comparison.finding != Finding::Inconclusive)
    }
}

/// Every task of every run, numbered in the order of their ids.
struct Tasks<'a> {
    numbers: HashMap<&'a TaskId, u32>,
    names: Vec<Text>,
}

impl<'a> Tasks<'a> {
    fn of(runs: &'a [(Run, Vec<Trial>)], scrubber: &Scrubber) -> Self {
        let ids: HashSet<_> = runs.iter().flat_map(|run| &run.1).map(|trial| &trial.task).collect();
        let mut ids = Vec::from_iter(ids);
        ids.sort_unstable();
        Self {
            names: ids.iter().map(|id| Text::new(id.as_str(), scrubber)).collect(),
            numbers: ids.into_iter().zip(0..).collect(),
        }
    }
}

/// A, B … Z, AA, AB: short enough for a column's heading or a point on a chart.
fn label(index: usize) -> String {
    let letter = char::from(b'A' + (index % 26) as u8);
    if index < 26 { letter.into() } else { format!("{}{letter}", label(index / 26 - 1)) }
}
