//! The gate's answers to scripted candidates.

use proofmark_stats::{
    Alpha, Counts, Floor,
    gate::{Decision, Gate, Harness, Note, Reason, Score, Settings, Step, Tally},
};

use crate::support::{counts, deterministic, pass_if, perfect, play, suite};

const SIZES: [usize; 7] = [1, 2, 3, 5, 10, 30, 80];

fn with_floor(rate: f64) -> Settings {
    Settings { floor: Some(Floor::new(rate).unwrap()), ..Settings::default() }
}

#[test]
fn an_unchanged_deterministic_suite_passes_in_one_round() {
    for (tasks, repeats) in SIZES.into_iter().flat_map(|tasks| [1, 2, 5, 20].map(|n| (tasks, n))) {
        let played = deterministic(&perfect(tasks, repeats), |_| true);
        assert_eq!(
            (played.decision, played.rounds, played.trials.len()),
            (Decision::Pass, 1, tasks)
        );

        let mixed = [perfect(tasks, repeats), vec![counts(0, repeats); tasks]].concat();
        let played = deterministic(&mixed, |task| task < tasks);
        let expected = if repeats < 3 { 2 * tasks } else { tasks };
        assert_eq!((played.decision, played.trials.len()), (Decision::Pass, expected));
    }
}

#[test]
fn when_every_task_breaks_every_task_is_named() {
    for (tasks, repeats) in SIZES.into_iter().flat_map(|tasks| [1, 2, 3, 5].map(|n| (tasks, n))) {
        let played = deterministic(&perfect(tasks, repeats), |_| false);
        assert_eq!(played.regression().tasks, Vec::from_iter(0..tasks), "{tasks} x {repeats}");
        assert!(played.trials.len() <= (4 * tasks).max(80), "{tasks} x {repeats}");
    }
}

#[test]
fn any_number_of_broken_tasks_is_named_exactly() {
    for (tasks, repeats) in SIZES.into_iter().flat_map(|tasks| [1, 2, 3, 5].map(|n| (tasks, n))) {
        for broken in 1..=tasks.min(12) {
            let played = deterministic(&perfect(tasks, repeats), |task| task >= broken);
            let named = &played.regression().tasks;
            assert_eq!(*named, Vec::from_iter(0..broken), "{broken} of {tasks} x {repeats}");
        }
    }
}

#[test]
fn a_suspect_needs_more_failures_among_many_flaky_tasks() {
    let failures = |flaky: usize| {
        let baseline = [perfect(1, 5), vec![counts(3, 5); flaky]].concat();
        let played = deterministic(&baseline, |task| task > 0);
        assert_eq!(played.regression().broken, [0]);
        played.trials.iter().filter(|trial| trial.1 == 0).count()
    };
    assert_eq!([0, 50, 500].map(failures), [5, 12, 20]);
}

#[test]
fn a_baseline_too_thin_to_prove_a_break_is_said_to_be_and_not_chased() {
    let baseline = [perfect(10, 1), vec![counts(0, 1); 10]].concat();
    let played = deterministic(&baseline, |task| (1..10).contains(&task));
    assert_eq!(played.decision, Decision::Pass);
    assert!(played.trials.iter().filter(|trial| trial.1 == 0).count() <= 8);
    assert_eq!(played.gate.report().notes, [Note::ThinBaseline(Vec::from_iter(0..10))]);
}

#[test]
fn a_stricter_budget_asks_for_more_evidence() {
    let trials = |alpha: f64| {
        let settings = Settings { alpha: Alpha::new(alpha).unwrap(), ..Settings::default() };
        let played = play(&perfect(1, 5), settings, |_, _| Score::Fail);
        assert_eq!(played.regression().tasks, [0]);
        played.trials.len()
    };
    assert!(trials(0.001) > trials(0.05));
}

#[test]
fn losses_that_gains_outweigh_are_not_a_drop() {
    let baseline = [perfect(30, 5), vec![counts(0, 5); 30]].concat();
    let mut seen = [0; 60];
    let played = play(&baseline, Settings::default(), |_, task| {
        seen[task] += 1;
        pass_if(task >= 15 || seen[task] % 2 == 0)
    });
    let report = played.gate.report();
    assert_eq!((report.decision, report.notes), (Decision::Pass, vec![Note::OffsetByGains]));
    assert!(report.change.unwrap().low > 0.0);
}

#[test]
fn gains_do_not_excuse_a_broken_task() {
    let baseline = [perfect(20, 5), vec![counts(0, 5); 30]].concat();
    let played = deterministic(&baseline, |task| task >= 10);
    assert!(!played.regression().suite_drop);
    assert_eq!(played.regression().broken, Vec::from_iter(0..10));
}

#[test]
fn a_baseline_in_which_nothing_passed_is_run_once_and_passes_with_a_note() {
    for repeats in [1, 5] {
        let report = deterministic(&[counts(0, repeats); 4], |task| task == 0).gate.report();
        assert_eq!((report.decision, report.notes), (Decision::Pass, vec![Note::NothingPassed]));
        assert_eq!((report.candidate.trials, report.pass_rate), (4, Some(0.25)));
        assert_eq!(report.detectable_drop, None);
    }
}

#[test]
fn without_a_scored_baseline_nothing_is_run_and_nothing_passes() {
    let cases = [(&[][..], 0), (&[(0, 0), (0, 0)], 0), (&[(5, 5), (0, 0), (0, 0)], 1)];
    for (baseline, covered) in cases {
        let played = deterministic(&suite(baseline), |_| true);
        let reason = Reason::NoBaseline { covered, tasks: baseline.len() };
        assert!(played.trials.is_empty());
        let report = played.gate.report();
        assert_eq!(
            (report.decision, report.detectable_drop),
            (Decision::Inconclusive(reason), None)
        );
    }
}

#[test]
fn a_task_without_a_baseline_is_listed_and_counts_only_for_the_floor() {
    let baseline = suite(&[(5, 5), (5, 5), (5, 5), (0, 0)]);
    let report = deterministic(&baseline, |task| task < 3).gate.report();
    assert_eq!((report.decision, report.notes), (Decision::Pass, vec![Note::NoBaseline(vec![3])]));
    assert!(play(&baseline, with_floor(0.8), |_, task| pass_if(task < 3)).regression().below_floor);
}

#[test]
fn one_pass_and_nine_unscored_is_inconclusive() {
    let mut gate = Gate::new(&perfect(1, 5), Settings::default());
    gate.record(Harness::Candidate, 0, Score::Pass);
    (0..9).for_each(|_| gate.record(Harness::Candidate, 0, Score::Unscored));
    let Step::Done(Decision::Inconclusive(reason)) = gate.step() else { panic!("{gate:?}") };
    assert!(reason.to_string().contains("1 of 10 scored"), "{reason}");
}

#[test]
fn an_unscored_trial_is_asked_for_again_and_is_no_failure() {
    let mut first = true;
    let played = play(&perfect(5, 5), Settings::default(), |_, _| {
        if std::mem::take(&mut first) { Score::Unscored } else { Score::Pass }
    });
    assert_eq!((played.decision, played.trials.len()), (Decision::Pass, 6));
}

#[test]
fn a_dead_provider_is_given_up_on_after_three_tries() {
    let report = play(&perfect(10, 5), with_floor(0.5), |_, _| Score::Unscored).gate.report();
    let reason = Reason::TooFewScored(Tally { trials: 30, scored: 0 });
    assert_eq!(report.decision, Decision::Inconclusive(reason));
    assert_eq!((report.change, report.pass_rate, report.detectable_drop), (None, None, None));
}

#[test]
fn a_reliable_task_that_cannot_be_scored_blocks_a_pass() {
    for failures_first in [0, 1, 3] {
        let mut seen = 0;
        let played = play(&perfect(40, 5), Settings::default(), |_, task| {
            seen += usize::from(task == 7);
            match task {
                7 if seen <= failures_first => Score::Fail,
                7 => Score::Unscored,
                _ => Score::Pass,
            }
        });
        assert_eq!(played.decision, Decision::Inconclusive(Reason::ReliableUnscored(vec![7])));
    }
}

#[test]
fn an_unscored_task_does_not_hide_a_broken_one() {
    let played = play(&perfect(3, 5), Settings::default(), |_, task| {
        [Score::Unscored, Score::Fail, Score::Pass][task]
    });
    assert_eq!(played.regression().tasks, [1]);
}

#[test]
fn stopping_early_is_inconclusive_and_widens_the_interval_by_what_was_not_run() {
    let mut gate = Gate::new(&perfect(20, 5), Settings::default());
    (0..10).for_each(|task| gate.record(Harness::Candidate, task, Score::Pass));
    let report = gate.report();
    assert_eq!(report.decision, Decision::Inconclusive(Reason::Stopped));
    assert!(report.change.unwrap().low < -0.5);
    assert_eq!(report.detectable_drop, None);
}

#[test]
fn stopping_early_keeps_a_drop_that_was_already_shown() {
    let mut gate = Gate::new(&perfect(20, 5), Settings::default());
    (0..20).for_each(|task| gate.record(Harness::Candidate, task, Score::Fail));
    assert!(matches!(gate.step(), Step::Run(_)));
    assert!(matches!(gate.report().decision, Decision::Regressed(found) if found.suite_drop));
}

#[test]
fn the_floor_is_met_at_exactly_its_rate() {
    let baseline = [perfect(7, 5), vec![counts(0, 5); 3]].concat();
    let at = |floor| play(&baseline, with_floor(floor), |_, task| pass_if(task < 7));
    assert_eq!((at(0.7).decision, at(0.7).trials.len()), (Decision::Pass, 7));
    let below = at(0.71);
    assert!(below.regression().below_floor && !below.regression().suite_drop);
}

#[test]
fn tasks_that_never_passed_can_lift_a_candidate_over_the_floor() {
    let baseline = [perfect(5, 5), vec![counts(0, 5); 5]].concat();
    let report = play(&baseline, with_floor(0.9), |_, _| Score::Pass).gate.report();
    assert_eq!((report.decision, report.pass_rate), (Decision::Pass, Some(1.0)));
}

#[test]
fn a_larger_suite_states_a_smaller_detectable_drop() {
    let drop = |tasks| deterministic(&perfect(tasks, 5), |_| true).gate.report().detectable_drop;
    let [one, ten, eighty] = [1, 10, 80].map(|tasks| drop(tasks).unwrap());
    assert!(one > 0.7 && ten < one && eighty < ten && eighty > 0.01, "{one} {ten} {eighty}");
}

#[test]
fn two_thousand_regressed_tasks_are_all_named() {
    let report = deterministic(&perfect(2000, 5), |_| false).gate.report();
    assert!(matches!(report.decision, Decision::Regressed(found) if found.tasks.len() == 2000));
}

#[test]
fn the_largest_counts_do_not_overflow() {
    let baseline =
        [Counts { passes: u32::MAX, fails: 0 }, Counts { passes: u32::MAX, fails: u32::MAX }];
    assert_eq!(deterministic(&baseline, |task| task == 1).regression().tasks, [0]);
}

#[test]
fn settings_out_of_range_are_refused() {
    assert!([0.0, -0.1, 0.51, 5.0, f64::NAN].into_iter().all(|alpha| Alpha::new(alpha).is_err()));
    assert!([-0.1, 80.0, f64::NAN].into_iter().all(|rate| Floor::new(rate).is_err()));
}
