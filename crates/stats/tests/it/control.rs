//! The control: rerunning the base harness before failing.

use proofmark_stats::{
    Floor,
    gate::{Decision, Gate, Harness, Reason, Score, Settings},
};

use crate::support::{Played, pass_if, perfect, play};

fn settings() -> Settings {
    Settings { control: true, ..Settings::default() }
}

/// The candidate fails the first `broken` tasks, and the base harness now the first `drifted`.
fn controlled(tasks: usize, repeats: u32, broken: usize, drifted: usize) -> Played {
    play(&perfect(tasks, repeats), settings(), |harness, task| {
        pass_if(task >= if harness == Harness::Base { drifted } else { broken })
    })
}

fn cases() -> impl Iterator<Item = (usize, u32, usize)> {
    let sizes =
        [(1, 1), (2, 1), (2, 2), (5, 2), (5, 5), (10, 1), (10, 3), (10, 10), (80, 6), (80, 80)];
    sizes.into_iter().flat_map(|(tasks, broken)| [1, 5].map(|repeats| (tasks, repeats, broken)))
}

#[test]
fn a_pass_needs_no_control() {
    let played = controlled(10, 5, 0, 0);
    assert_eq!((played.trials_of(Harness::Base), played.decision), (0, Decision::Pass));
}

#[test]
fn a_regression_stands_when_the_base_harness_still_passes() {
    for (tasks, repeats, broken) in cases() {
        let played = controlled(tasks, repeats, broken, 0);
        assert_eq!(played.regression().tasks, Vec::from_iter(0..broken));
        assert_eq!(played.trials_of(Harness::Base), 5 * broken.min(20), "{tasks} x {repeats}");
    }
}

#[test]
fn a_regression_that_the_base_harness_shares_is_drift() {
    for (tasks, repeats, broken) in cases() {
        let decision = controlled(tasks, repeats, broken, broken).decision;
        let drift = matches!(decision, Decision::Inconclusive(Reason::Drift(_)));
        assert!(drift, "{broken} of {tasks} x {repeats}: {decision:?}");
    }
}

#[test]
fn a_drifted_task_is_not_blamed_along_with_broken_ones() {
    assert_eq!(controlled(30, 5, 2, 1).regression().tasks, [1]);
    assert_eq!(controlled(30, 5, 12, 1).regression().tasks, Vec::from_iter(1..12));
}

#[test]
fn a_control_that_cannot_be_scored_is_inconclusive() {
    for broken in [1, 10] {
        let played = play(&perfect(10, 5), settings(), |harness, task| match harness {
            Harness::Candidate => pass_if(task >= broken),
            Harness::Base => Score::Unscored,
        });
        assert!(matches!(played.decision, Decision::Inconclusive(Reason::Uncontrolled(_))));
        assert_eq!(played.trials_of(Harness::Base), 15 * broken);
    }
}

#[test]
fn stopping_before_the_control_blames_nobody() {
    let mut gate = Gate::new(&perfect(20, 5), settings());
    (0..40).for_each(|trial| gate.record(Harness::Candidate, trial / 2, Score::Fail));
    assert!(matches!(gate.report().decision, Decision::Inconclusive(Reason::Uncontrolled(_))));
}

#[test]
fn drift_does_not_lift_the_floor() {
    let settings = Settings { floor: Some(Floor::new(0.5).unwrap()), ..settings() };
    let played = play(&perfect(10, 5), settings, |_, _| Score::Fail);
    let found = played.regression();
    assert!(found.below_floor && !found.suite_drop && found.tasks.is_empty());
}
