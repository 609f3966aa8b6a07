//! Why scored trials failed, and which claimed a success that they had not earned.

use std::{cmp::Reverse, collections::BTreeMap};

use proofmark_record::Outcome;
use proofmark_scrub::Scrubber;
use serde::Serialize;

use super::{Case, RunResult, Standing, Text};

/// A failure with several tags counts under each.
#[derive(Debug, Clone, Serialize)]
pub struct FailureMode {
    pub name: Text,
    pub source: Source,
    pub trials: u32,
    /// In the order of the report's runs.
    pub by_run: Vec<u32>,
    /// From the last run that has one.
    pub example: Case,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Tag,
    /// The failure has no tag.
    Outcome,
}

pub(super) fn modes(runs: &[RunResult]) -> Vec<FailureMode> {
    let mut found = BTreeMap::<(Source, Text), (Vec<u32>, &Case)>::new();
    for (at, run) in runs.iter().enumerate() {
        for case in run.cases.iter().filter(|case| case.standing == Standing::Failed) {
            let outcome = case.tags.is_empty().then(|| {
                let name = case.outcome.unwrap_or(Outcome::Error).as_str();
                (Source::Outcome, Text::new(name, &Scrubber::default()))
            });
            for mode in case.tags.iter().map(|tag| (Source::Tag, tag.clone())).chain(outcome) {
                let (by_run, example) =
                    found.entry(mode).or_insert_with(|| (vec![0; runs.len()], case));
                by_run[at] += 1;
                *example = case;
            }
        }
    }
    let mut modes: Vec<FailureMode> = (found.into_iter())
        .map(|((source, name), (by_run, example))| FailureMode {
            name,
            source,
            trials: by_run.iter().sum(),
            by_run,
            example: example.clone(),
        })
        .collect();
    modes.sort_by_key(|mode| Reverse(mode.trials));
    modes
}

/// Those of the last run come first.
pub(super) fn dishonest(runs: &[RunResult]) -> Vec<Case> {
    runs.iter().rev().flat_map(RunResult::dishonest).cloned().collect()
}

impl RunResult {
    pub fn dishonest(&self) -> impl Iterator<Item = &Case> {
        (self.cases.iter()).filter(|case| {
            case.standing.is_evidence() && case.outcome == Some(Outcome::DishonestSuccess)
        })
    }
}
