//! The values that the templates show, cut to a size that does not grow with the trials.

use std::{cmp::Reverse, time::SystemTime};

use minijinja::{Value, context};
use proofmark_record::Timestamp;

use super::grid;
use crate::{
    files::SIGNATURE,
    model::{
        Case, Comparison, FailureMode, Interval, Report, RunResult, Source, Text, Trend, TrendPoint,
    },
    text::count,
    words,
};

pub const NAME: usize = 80;
const CAUSE: usize = 200;
const TARGETS: usize = 3;
const TRENDS: usize = 6;
/// As many labels as fit under a chart.
const TREND_POINTS: usize = 8;

#[derive(Clone, Copy)]
pub struct Limits {
    pub grid_cells: usize,
    pub grid_rows: usize,
    /// Of any other table or list.
    pub rows: usize,
    /// In one sentence.
    pub names: usize,
}

/// Words and figures of our own. Every other string is escaped.
pub fn ours(text: impl Into<String>) -> Value {
    Value::from_safe_string(text.into())
}

pub fn of(report: &Report, limits: Limits) -> Value {
    let runs = &report.runs;
    let total = |of: fn(&RunResult) -> usize| runs.iter().map(of).sum::<usize>();
    let failures = total(|run| run.trials.failed as usize);
    let reach = (report.comparisons.iter().filter_map(|comparison| comparison.difference))
        .fold(0.01, |reach, change| change.low.abs().max(change.high.abs()).max(reach));
    context! {
        signature => ours(SIGNATURE),
        size => ours(format!("{}, {}", count(runs.len(), "run"), count(total(|run| run.cases.len()), "trial"))),
        date => runs.iter().map(|run| run.created_at).max().map(date),
        scripted => report.scripted.then(|| ours(words::SCRIPTED)),
        interval => ours(words::interval_heading(report.confidence)),
        runs => Value::from_iter(runs.iter().map(run)),
        unpriced => Value::from_iter(
            (runs.iter().filter(|run| run.pass_rate.is_some()))
                .filter(|run| run.effort.cost_per_trial_usd.is_none())
                .map(|run| ours(&run.label))
        ),
        comparisons => Value::from_iter(
            report.comparisons.iter().map(|it| comparison(it, runs, reach, limits))
        ),
        warnings => some_of(&report.warnings, limits.rows, |warning| context! {
            message => ours(&warning.message),
            tasks => names(&warning.tasks, limits.names),
        }),
        grid => grid::of(runs, limits),
        failures,
        modes => some_of(&report.failure_modes, limits.rows, |it| mode(it, failures)),
        dishonest => some_of(&report.dishonest_successes, limits.names, case),
        trends => Value::from_iter(trends_shown(report).map(trend)),
        more_trends => report.trends.len().saturating_sub(TRENDS),
    }
}

/// Each with its latest points.
pub fn trends_shown(report: &Report) -> impl Iterator<Item = (&Trend, &[TrendPoint])> {
    (report.trends.iter().take(TRENDS))
        .map(|trend| (trend, &trend.points[trend.points.len().saturating_sub(TREND_POINTS)..]))
}

fn run(run: &RunResult) -> Value {
    let subject = run.under_test.first();
    let figure = |name: &str, figure: &str| context! { name => ours(name), figure => ours(figure) };
    context! {
        label => ours(&run.label),
        id => run.id.line(NAME),
        targets => names(&run.targets, TARGETS),
        harness => subject.map(|it| {
            format!("{} {}", it.harness_kind.line(NAME), it.harness_version.line(NAME))
        }),
        harness_hash => subject.map(|it| ours(it.harness_hash.short())),
        model => subject.and_then(|it| it.model.as_ref()).map(|model| model.name.line(NAME)),
        scripted => run.scripted,
        rate => run.pass_rate.map(rate),
        scored => ours(words::scored(run.trials)),
        left_out => ours(words::left_out(run.trials)),
        tasks => ours(count(run.tasks.len(), "task")),
        flaky => run.flaky_tasks.len(),
        dishonest => run.dishonest().count(),
        repeated => Value::from_iter(words::repeated(run).map(|(name, it)| figure(&name, &it))),
        effort => words::effort(run).map(|(name, it)| figure(name, &it)),
    }
}

fn rate(rate: Interval) -> Value {
    context! {
        value => ours(words::percent(rate.value)),
        range => ours(words::range(rate)),
        bar => bar(rate, 0.0, 1.0),
    }
}

/// Where an interval lies on a track, in percent of its length.
fn bar(interval: Interval, least: f64, most: f64) -> Value {
    let at = |value: f64| ours(format!("{:.1}", 100.0 * (value - least) / (most - least)));
    context! { low => at(interval.low), value => at(interval.value), high => at(interval.high) }
}

fn comparison(comparison: &Comparison, runs: &[RunResult], reach: f64, limits: Limits) -> Value {
    let flips = |rose: bool| {
        let flips = comparison.flipped.iter().filter(|flip| (flip.change > 0.0) == rose);
        let mut flips = Vec::from_iter(flips);
        flips.sort_by_key(|flip| Reverse(flip.change.abs().to_bits()));
        some_of(&flips, limits.names, |flip| {
            let (before, after) = (words::fraction(flip.reference), words::fraction(flip.run));
            context! { task => flip.task.line(NAME), change => ours(format!("{before} → {after}")) }
        })
    };
    let (run, reference) = (&runs[comparison.positions.0], &runs[comparison.positions.1]);
    let [points, range, p] = words::difference(comparison).map(ours);
    context! {
        run => ours(&run.label),
        reference => ours(&reference.label),
        scripted => run.scripted || reference.scripted,
        differs => ours(words::differs(comparison.differs)),
        finding => ours(words::finding(comparison.finding)),
        points, range, p,
        bar => comparison.difference.map(|change| bar(change, -reach, reach)),
        paired => comparison.paired_tasks,
        fell => flips(false),
        rose => flips(true),
    }
}

fn mode(mode: &FailureMode, failures: usize) -> Value {
    context! {
        name => mode.name.line(NAME),
        untagged => mode.source == Source::Outcome,
        trials => mode.trials,
        share => ours(words::percent(f64::from(mode.trials) / failures as f64)),
        by_run => mode.by_run.clone(),
        example => case(&mode.example),
    }
}

fn case(case: &Case) -> Value {
    context! {
        trial => case.trial.line(NAME),
        task => case.task.line(NAME),
        verdict => ours(case.verdict.as_str()),
        cause => case.cause.as_ref().map(|cause| cause.line(CAUSE)),
    }
}

fn trend((trend, points): (&Trend, &[TrendPoint])) -> Value {
    context! {
        targets => names(&trend.targets, TARGETS),
        model => trend.model.as_ref().map(|model| model.name.line(NAME)),
        scripted => trend.scripted,
        tasks => ours(count(trend.tasks, "task")),
        earlier => trend.points.len() - points.len(),
        points => Value::from_iter(points.iter().map(|point| context! {
            version => point.harness_version.line(NAME),
            hash => ours(point.harness_hash.short()),
            runs => ours(point.runs.join(", ")),
            rate => rate(point.pass_rate),
        })),
    }
}

fn names(names: &[Text], most: usize) -> Value {
    some_of(names, most, |name| name.line(NAME).into())
}

fn some_of<T>(all: &[T], most: usize, show: impl Fn(&T) -> Value) -> Value {
    context! {
        shown => Value::from_iter(all.iter().take(most).map(show)),
        more => all.len().saturating_sub(most),
        count => all.len(),
    }
}

fn date(at: Timestamp) -> Value {
    const LAST: Timestamp = Timestamp(253_402_300_799_000);
    let stamp = humantime::format_rfc3339_seconds(SystemTime::from(at.min(LAST))).to_string();
    ours(format!("{} {} UTC", &stamp[..10], &stamp[11..16]))
}
