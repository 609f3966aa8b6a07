//! The pass rate over a harness's versions, with the suite and the model held fixed.

use std::{cmp::Reverse, collections::BTreeMap};

use proofmark_record::Hash;
use proofmark_stats::{Alpha, Counts, pass_rate};
use serde::Serialize;

use super::{Interval, Model, RunResult, Subject, Text, run::Version};

#[derive(Debug, Clone, Serialize)]
pub struct Trend {
    pub targets: Vec<Text>,
    pub model: Option<Model>,
    pub scripted: bool,
    /// Every point is over these same tasks, so that a change of tasks cannot pass for progress.
    pub tasks: usize,
    /// Two or more, in the order that the versions first ran.
    pub points: Vec<TrendPoint>,
}

#[derive(Debug, Clone, Serialize)]
pub struct TrendPoint {
    pub harness_version: Text,
    /// Tells apart harnesses that were edited under one version.
    pub harness_hash: Hash,
    /// The labels of the runs that are pooled.
    pub runs: Vec<String>,
    pub pass_rate: Interval,
}

type Series<'a> = Vec<(&'a RunResult, &'a Subject)>;

/// The series that ran last comes first. Runs with no pass rate, or a mix of harnesses, are in none.
pub(super) fn all(runs: &[RunResult], alpha: Alpha) -> Vec<Trend> {
    let mut by_age: Vec<&RunResult> = runs.iter().filter(|run| run.pass_rate.is_some()).collect();
    by_age.sort_by_key(|run| run.created_at);
    let mut all = BTreeMap::<_, Series>::new();
    for run in by_age {
        if let [subject] = &run.under_test[..] {
            let key = (run.suites(), run.model_hash(), &subject.harness_kind);
            all.entry(key).or_default().push((run, subject));
        }
    }
    let mut all = Vec::from_iter(all.into_values());
    all.sort_by_key(|series| Reverse(series.last().map(|(run, _)| run.created_at)));
    all.iter().filter_map(|series| trend(series, alpha)).collect()
}

fn trend(series: &Series, alpha: Alpha) -> Option<Trend> {
    let &(latest, subject) = series.last()?;
    // Going back from the latest run, keep each run that leaves at least half of its tasks in common.
    let mut shared: Vec<(u32, Version)> =
        latest.tasks.iter().filter_map(|task| Some((task.number, task.version()?))).collect();
    let (whole, mut kept) = (shared.len(), Series::new());
    for &(run, subject) in series.iter().rev() {
        let has = |&(number, version): &(u32, Version)| {
            run.task(number).is_some_and(|task| task.version() == Some(version))
        };
        if 2 * shared.iter().filter(|task| has(task)).count() >= whole {
            shared.retain(has);
            kept.push((run, subject));
        }
    }

    let mut versions = Vec::<(&Subject, Vec<&RunResult>)>::new();
    for (run, subject) in kept.into_iter().rev() {
        match versions.iter_mut().find(|(seen, _)| seen.harness_hash == subject.harness_hash) {
            Some((_, runs)) => runs.push(run),
            None => versions.push((subject, vec![run])),
        }
    }
    let point = |(subject, runs): &(&Subject, Vec<&RunResult>)| {
        let pooled = |&(number, _): &(u32, Version)| {
            let results = runs.iter().filter_map(|run| run.task(number));
            results.fold(Counts::default(), |sum, task| sum + task.trials.counts())
        };
        Some(TrendPoint {
            harness_version: subject.harness_version.clone(),
            harness_hash: subject.harness_hash,
            runs: runs.iter().map(|run| run.label.clone()).collect(),
            pass_rate: pass_rate(&Vec::from_iter(shared.iter().map(pooled)), alpha)?.into(),
        })
    };
    let points: Vec<TrendPoint> = versions.iter().filter_map(point).collect();
    (points.len() > 1).then(|| Trend {
        targets: latest.targets.clone(),
        model: subject.model.clone(),
        scripted: series.iter().any(|(run, _)| run.scripted),
        tasks: shared.len(),
        points,
    })
}
