//! The control: rerunning the base harness before failing.

use proofmark_stats::{
    Floor,
    gate::{Decision, Gate, Harness, Reason, Score, Settings},
};

use crate::support::{Played, pass_if, perfect, play, suite};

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

fn is_drift(decision: &Decision) -> bool {
    matches!(decision, Decision::Inconclusive(Reason::Drift(_)))
}

#[test]
fn a_provider_that_fails_at_random_is_seldom_blamed_on_the_author() {
    let mut rng = fastrand::Rng::with_seed(1);
    for tasks in [1, 3, 10, 40] {
        for rate in [0.16, 0.4, 0.6] {
            let gates = (0..400)
                .map(|_| play(&perfect(tasks, 5), settings(), |_, _| pass_if(rng.f64() < rate)));
            let blamed = gates.filter(|it| matches!(it.decision, Decision::Regressed(_))).count();
            assert!(blamed <= 20, "{blamed} of 400 gates on {tasks} tasks at {rate}");
        }
    }
}

#[test]
fn a_mixed_control_gets_more_trials_on_both_sides() {
    // The control passes two trials in five. The candidate fails five, then does as well, or not.
    for recovers in [true, false] {
        let (mut control, mut candidate) = (0..15, 0..15);
        let played = play(&perfect(3, 5), settings(), |harness, task| match (harness, task) {
            (Harness::Base, 0) => pass_if(control.next().is_some_and(|it| it % 5 < 2 || it > 11)),
            (Harness::Candidate, 0) => {
                pass_if(candidate.next().is_some_and(|it| recovers && it >= 5 && it % 5 < 2))
            }
            _ => Score::Pass,
        });
        assert!(control.is_empty() && candidate.is_empty());
        if recovers {
            assert!(is_drift(&played.decision), "{:?}", played.decision);
        } else {
            assert_eq!(played.regression().tasks, [0]);
        }
    }
}

#[test]
fn a_task_broken_amid_drift_is_named() {
    for (tasks, drifted) in [(8, 3), (10, 3), (10, 9), (80, 30)] {
        let played = controlled(tasks, 5, drifted + 1, drifted);
        let found = played.regression();
        assert_eq!((&found.broken, &found.tasks), (&vec![drifted], &vec![drifted]));
        assert_eq!(played.gate.report().candidate.trials, played.trials_of(Harness::Candidate));
    }
}

#[test]
fn drift_excuses_a_missed_floor_only_if_the_baseline_met_it() {
    let settings = Settings { floor: Some(Floor::new(0.95).unwrap()), ..settings() };
    for drifted in [1, 10] {
        let played = play(&perfect(10, 5), settings, |_, task| pass_if(task >= drifted));
        assert!(is_drift(&played.decision), "{:?}", played.decision);
    }

    let played = play(&suite(&[(5, 5), (5, 5), (0, 5)]), settings, |_, task| pass_if(task == 1));
    let found = played.regression();
    assert!(found.below_floor && !found.suite_drop && found.tasks.is_empty());

    let played = play(&perfect(10, 5), settings, |harness, task| {
        pass_if(harness == Harness::Base || task > 0)
    });
    assert!(played.regression().below_floor);
}
