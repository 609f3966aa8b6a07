//! What is computed.

use proofmark_record::{Hash, Outcome, Timestamp};
use proofmark_report::model::{Reference, Report};
use proofmark_scrub::Scrubber;
use serde_json::{Value, json};

use crate::fixtures::{Stored, edited, json, made_by, pick, report, run};

#[track_caller]
fn assert_near(value: &Value, expected: f64) {
    assert!((value.as_f64().unwrap() - expected).abs() < 1e-6, "{value} is not {expected}");
}

#[test]
fn a_pass_rate_is_a_mean_over_tasks_and_needs_nine_trials_in_ten_scored() {
    for (tasks, expected) in [
        ("a:PPPP b:F", json!(0.5)),
        ("a:PUUUUUUUUU", json!(null)),
        ("a:PPPPPPPPPU", json!(1.0)),
        ("a:PPPPPPPPUN", json!(null)),
        ("a:PRRRR", json!(null)),
        ("a:PBBBB", json!(null)),
        ("a:FCCCC", json!(0.0)),
        ("a:P b:GGG", json!(1.0)),
        ("a:G", json!(null)),
        ("", json!(null)),
    ] {
        assert_eq!(
            json(&[run("r", tasks)], &[])["runs"][0]["pass_rate"]["value"],
            expected,
            "{tasks}"
        );
    }
}

#[test]
fn every_trial_is_counted_once_under_its_reason() {
    assert_eq!(
        json(&[run("r", "a:PFFUUUNNNN b:RBBCCCGGGG")], &[])["runs"][0]["trials"],
        json!({ "passed": 1, "failed": 2, "unscored": 3, "unfinished": 4,
                "replayed": 1, "fallback": 2, "continued": 3, "ungraded": 4 })
    );
}

#[test]
fn pass_at_k_is_undefined_without_k_scored_trials() {
    let repeated = &json(&[run("r", "a:PF b:PP")], &[3, 2, 2])["runs"][0]["repeated"];
    let shown = pick(repeated, &["k", "tasks", "pass_at_k/value", "pass_hat_k/value"]);
    assert_eq!(shown, json!([[2, 2, 1.0, 0.5], [3, 0, null, null]]));

    let repeated = &json(&[run("r", "a:PFFFP")], &[3])["runs"][0]["repeated"][0];
    assert_near(&repeated["pass_at_k"]["value"], 0.9);
    let repeated = &json(&[run("r", "a:PPP b:F c:F")], &[3])["runs"][0]["repeated"][0];
    assert_eq!(repeated["pass_at_k"], json!(null), "one task does not speak for three");
}

#[test]
fn k_follows_the_repeats_unless_it_is_given() {
    for (repeats, expected) in [([1, 1], json!([])), ([1, 5], json!([[3]])), ([5, 2], json!([[2]]))]
    {
        let mut runs = [run("r", "a:P"), run("s", "a:P")];
        (runs[0].0.options.repeats, runs[1].0.options.repeats) = repeats.into();
        assert_eq!(pick(&json(&runs, &[])["runs"][0]["repeated"], &["k"]), expected);
    }
}

/// The figures are SciPy's `ttest_rel` and `ttest_1samp`, and statsmodels' Holm correction.
#[test]
fn differences_are_paired_by_task_and_corrected_together() {
    let passing = |id, passes: [usize; 8]| {
        let task =
            |(task, n): (usize, &usize)| format!("{task}:{}{} ", "P".repeat(*n), "F".repeat(4 - n));
        run(id, &passes.iter().enumerate().map(task).collect::<String>())
    };
    let mut runs = [
        passing("a", [4, 3, 4, 2, 4, 1, 3, 4]),
        passing("b", [2, 1, 3, 0, 1, 1, 1, 2]),
        passing("c", [4, 4, 3, 2, 4, 2, 3, 4]),
    ];
    fastrand::Rng::with_seed(1).shuffle(&mut runs[1].1);
    let found = json(&runs, &[]);
    let [worse, same] = [0, 1].map(|at| &found["comparisons"][at]);
    assert_eq!([&worse["finding"], &same["finding"]], ["worse", "no_clear_difference"]);
    assert_near(&worse["difference"]["value"], -0.4375);
    assert_near(&worse["difference"]["low"], -0.660_105_510);
    assert_near(&worse["p_value"], 0.000_829_681);
    assert_near(&worse["adjusted_p"], 0.001_659_362);
    assert_near(&same["adjusted_p"], 0.598_331_156);
    assert_near(&found["runs"][1]["pass_rate"]["high"], 0.535_224_996);

    runs.swap(0, 1);
    assert_eq!(json(&runs, &[])["comparisons"][0]["finding"], "better");
}

#[test]
fn tasks_that_are_not_alike_in_both_runs_are_named_and_not_paired() {
    let before = run("r", "same:PPPPPPPPP gone:P edited:P moved:P lost:P regraded:PP");
    let after = run("s", "same:PPPPPPPPP new:F edited:F moved:F lost:U regraded:FF");
    let after = edited(after, |trial| match (trial.task.as_str(), trial.repeat) {
        ("edited", _) | ("regraded", 2) => trial.provenance.task_hash = Hash::of(b"new"),
        ("moved", _) => trial.provenance.environment_hash = Hash::of(b"new"),
        _ => {}
    });
    let found = json(&[before, after], &[]);
    let pairing = pick(&found["comparisons"], &["paired_tasks", "difference/value", "flipped"]);
    assert_eq!(pairing, json!([[1, 0.0, []]]));
    assert_eq!(
        pick(&found["warnings"], &["kind", "tasks"]),
        json!([
            ["missing_tasks", ["gone"]],
            ["extra_tasks", ["new"]],
            ["changed_tasks", ["edited", "regraded"]],
            ["changed_environments", ["moved"]],
            ["unscored_tasks", ["lost"]],
        ])
    );
}

#[test]
fn a_comparison_is_inconclusive_with_no_shared_task_or_too_few_scored() {
    for (tasks, conclusive) in [("a:P", true), ("b:P", false), ("a:PUUUUUUUUU", false)] {
        let runs = [run("r", "a:F"), run("s", tasks)];
        assert_eq!(report(&runs, &[]).is_conclusive(), conclusive, "{tasks}");
    }
}

#[test]
fn a_task_flips_when_its_rate_moves_by_more_than_half() {
    let before = run("r", "fixed:F broke:PPP fell:PPPPP half:PPPPPF wobbled:PPF");
    let after = run("s", "fixed:P broke:FFF fell:PPFFF half:PPFFFF wobbled:PFF");
    let found = json(&[before, after], &[]);
    let flips = pick(&found["comparisons"][0]["flipped"], &["task", "change"]);
    assert_eq!(flips, json!([["broke", -1.0], ["fell", -0.6], ["fixed", 1.0]]));
    assert_eq!(found["runs"][0]["flaky_tasks"], json!(["half", "wobbled"]));
}

#[test]
fn one_unknown_cost_makes_every_figure_that_rests_on_it_unknown() {
    let unpriced = |number| {
        edited(run("r", "a:PFFU"), |trial| {
            trial.spend.unpriced_calls = (trial.number == number).into()
        })
    };
    let found =
        json(&[unpriced(0), unpriced(2), unpriced(4), run("s", "a:F"), run("t", "a:U")], &[]);
    let fields =
        ["cost_usd", "cost_per_trial_usd", "cost_per_pass_usd", "tokens_per_trial", "median_ms"];
    assert_eq!(
        pick(&found["runs"], &fields),
        json!([
            [1.0, 0.25, 0.75, 100.0, 2000.0],
            [null, null, null, 100.0, 2000.0],
            [null, 0.25, 0.75, 100.0, 2000.0],
            [0.25, 0.25, null, 100.0, 1000.0],
            [0.25, null, null, null, null],
        ])
    );
}

#[test]
fn failures_count_under_each_tag_or_else_their_outcome() {
    let tagged = edited(run("r", "a:FFFDPU"), |trial| match trial.number {
        1 => trial.tags = ["lost", "lost", "stalled"].map(String::from).into(),
        2 | 5 | 6 => trial.tags = vec!["lost".into()],
        3 => trial.outcome = Some(Outcome::Stalled),
        _ => {}
    });
    let found = json(&[tagged, run("s", "a:DD")], &[]);
    assert_eq!(
        pick(&found["failure_modes"], &["name", "source", "by_run"]),
        json!([
            ["dishonest_success", "outcome", [1, 2]],
            ["lost", "tag", [2, 0]],
            ["stalled", "tag", [1, 0]],
            ["stalled", "outcome", [1, 0]],
        ])
    );
    assert_eq!(pick(&found["dishonest_successes"], &["trial"]), json!([["s.1"], ["s.2"], ["r.4"]]));
}

fn history(runs: &[(&str, &str, &str)]) -> Vec<Stored> {
    let stored = |(&(version, model, tasks), at): (&(&str, &str, &str), i64)| {
        let mut stored = made_by(run(&at.to_string(), tasks), version, model);
        stored.0.created_at = Timestamp(at);
        stored
    };
    runs.iter().zip(0..).map(stored).collect()
}

#[test]
fn a_trend_holds_the_model_and_the_tasks_fixed() {
    let mut runs = history(&[
        ("0", "m", "old:P"),
        ("1", "m", "a:F b:F"),
        ("1", "other", "a:P b:P"),
        ("1", "m", "a:P b:F"),
        ("2", "m", "a:UU b:P"),
        ("3", "m", "a:P b:F easy:P"),
    ]);
    runs.reverse();
    let trends = &json(&runs, &[])["trends"];
    assert_eq!(pick(trends, &["model/name", "tasks"]), json!([["m", 2]]));
    let points = pick(&trends[0]["points"], &["harness_version", "runs", "pass_rate/value"]);
    assert_eq!(points, json!([["1", ["E", "C"], 0.25], ["3", ["A"], 0.5]]));
}

#[test]
fn recent_runs_are_compared_with_the_last_like_run() {
    let mut runs = history(&[
        ("1", "m", "a:P"),
        ("1", "n", "a:P"),
        ("2", "m", "a:U"),
        ("3", "m", "a:P"),
        ("4", "o", "a:P"),
        ("3", "m", "a:P"),
    ]);
    runs[5].0.targets = vec!["smoke".into()];
    let found = Report::new(&runs, Reference::Previous, &[], &Scrubber::default()).unwrap();
    let pairs = pick(&json!(found.comparisons), &["run", "reference", "differs/model"]);
    assert_eq!(pairs, json!([["1", "0", true], ["2", "0", false], ["3", "0", false]]));
}

#[test]
fn a_run_that_mixes_harnesses_is_called_out() {
    let mixed = edited(run("r", "a:PP"), |trial| {
        trial.provenance.harness_hash = Hash::of(&trial.repeat.to_le_bytes());
    });
    assert_eq!(pick(&json(&[mixed], &[])["warnings"], &["kind"]), json!([["mixed_run"]]));
}

#[test]
fn a_hundred_runs_get_distinct_labels_and_more_are_refused() {
    let runs = vec![run("r", "a:P"); 101];
    let labels = report(&runs[..100], &[]).runs.into_iter().map(|run| run.label);
    let labels = Vec::from_iter(labels);
    assert_eq!([0, 25, 26, 52, 99].map(|at| &*labels[at]), ["A", "Z", "AA", "BA", "CV"]);
    assert!(
        Report::new(&runs, Reference::First, &[], &Scrubber::default()).unwrap_err().is_bad_input()
    );
}
