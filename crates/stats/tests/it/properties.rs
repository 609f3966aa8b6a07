//! Seeded properties that hold for any counts.

use proofmark_stats::{
    Alpha, Counts, Estimate, Floor,
    gate::{Decision, Gate, Score, Settings, Step},
    paired_family, pass_rate, test_drop, test_gain, wilson,
};
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

use crate::support::{counts, pass_if, play};

fn task() -> impl Strategy<Value = Counts> {
    prop_oneof![
        (0..8_u32, 0..8_u32).prop_map(|(passes, fails)| Counts { passes, fails }),
        (1..6_u32).prop_map(|repeats| counts(repeats, repeats)),
    ]
}

fn is_ordered(estimate: Estimate, least: f64) -> bool {
    [least, estimate.low, estimate.value, estimate.high, 1.0].is_sorted()
        && estimate.low < estimate.high
}

/// The chance of each number of passes.
fn binomial(repeats: u32, rate: f64) -> Vec<(Counts, f64)> {
    let mut ways = 1.0;
    let outcome = |passes: u32| {
        let fails = repeats - passes;
        let chance = ways * rate.powi(passes as i32) * (1.0 - rate).powi(fails as i32);
        ways *= f64::from(fails) / f64::from(passes + 1);
        (Counts { passes, fails }, chance)
    };
    (0..=repeats).map(outcome).collect()
}

/// The exact chance that a gate does not pass, by following every result of every trial.
fn alarm_chance(gate: Gate, rates: &[f64]) -> f64 {
    let round = match gate.step() {
        Step::Run(round) => round,
        Step::Done(decision) => return f64::from(decision != Decision::Pass),
    };
    let task = round.trials[0].0;
    let outcomes = [(Score::Pass, rates[task]), (Score::Fail, 1.0 - rates[task])];
    let alarms = outcomes.map(|(score, chance)| {
        let mut gate = gate.clone();
        gate.record(round.harness, task, score);
        chance * alarm_chance(gate, rates)
    });
    alarms.iter().sum()
}

#[test]
fn on_one_task_the_exact_false_alarm_rate_is_within_budget_at_any_pass_rate() {
    for repeats in [1, 2, 3, 5, 10, 30] {
        for rate in (1..20).map(|step| f64::from(step) / 20.0) {
            let alarms = binomial(repeats, rate).into_iter().map(|(baseline, chance)| {
                chance * alarm_chance(Gate::new(&[baseline], Settings::default()), &[rate])
            });
            let alarms: f64 = alarms.sum();
            assert!(0.0 < alarms && alarms <= 0.05, "{alarms} at {rate} x {repeats}");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn intervals_hold_their_value_and_have_width(tasks in vec(task(), 1..12)) {
        let intervals = [wilson(tasks[0], Alpha::default()), pass_rate(&tasks, Alpha::default())];
        prop_assert!(intervals.into_iter().flatten().all(|estimate| is_ordered(estimate, 0.0)));
    }

    #[test]
    fn a_corrected_interval_leaves_out_zero_just_when_its_test_rejects(
        runs in vec(vec(task(), 1..12), 2..5),
        level in 0.01..0.5,
    ) {
        let pairs: Vec<_> = runs[1..].iter().map(|run| (&runs[0][..], &run[..])).collect();
        for result in paired_family(&pairs, Alpha::new(level).unwrap()).into_iter().flatten() {
            let Estimate { low, high, .. } = result.difference;
            prop_assert!(is_ordered(result.difference, -1.0) && result.adjusted_p >= result.p_value);
            prop_assert_eq!(low > 0.0 || high < 0.0, result.adjusted_p <= level);
        }
    }

    #[test]
    fn pass_at_k_and_pass_hat_k_are_unbiased(rate in 0.0..1.0_f64, k in 1..6_u32, more in 0..6_u32) {
        let mean = |of: fn(Counts, u32) -> Option<f64>| -> f64 {
            binomial(k + more, rate).iter().map(|&(seen, chance)| chance * of(seen, k).unwrap()).sum()
        };
        prop_assert!((mean(Counts::pass_hat_k) - rate.powi(k as i32)).abs() < 1e-9);
        prop_assert!((1.0 - mean(Counts::pass_at_k) - (1.0 - rate).powi(k as i32)).abs() < 1e-9);
    }

    #[test]
    fn fixed_sample_tests_keep_their_level(rates in [0.0..1.0_f64, 0.0..1.0], level in 0.02..0.5) {
        let alpha = Alpha::new(level).unwrap();
        let samples = |repeats: u32| -> Vec<([Counts; 2], f64)> {
            let second = binomial(repeats + 1, rates[1]);
            (binomial(repeats, rates[0]).into_iter())
                .flat_map(|(a, p)| second.iter().map(move |&(b, q)| ([a, b], p * q)))
                .collect()
        };
        for test in [test_drop, test_gain] {
            let mut rejected = 0.0;
            for (before, p) in samples(2) {
                for (after, q) in samples(3) {
                    rejected += p * q * f64::from(test(&before, &after, alpha).unwrap().p_value <= level);
                }
            }
            prop_assert!(rejected <= level);
        }
    }

    #[test]
    fn a_gate_ends_and_resumes_to_the_same_decision(
        tasks in vec((task(), prop_oneof![Just(0.0), Just(1.0), 0.0..1.0]), 1..16),
        unscored in prop_oneof![Just(0.0), 0.0..0.8],
        floor in proptest::option::of(0.0..1.0),
        control: bool,
        seed: u64,
    ) {
        let baseline: Vec<Counts> = tasks.iter().map(|task| task.0).collect();
        let floor = floor.map(|rate| Floor::new(rate).unwrap());
        let settings = Settings { floor, control, ..Settings::default() };
        let mut rng = fastrand::Rng::with_seed(seed);
        let played = play(&baseline, settings, |_, task| {
            if rng.f64() < unscored { Score::Unscored } else { pass_if(rng.f64() < tasks[task].1) }
        });
        prop_assert!(played.gate.change().is_none_or(|change| is_ordered(change, -1.0)));

        let mut resumed = Gate::new(&baseline, settings);
        for &(harness, task, score) in &played.trials {
            // A suspect's first pass can settle a round early, but never hides a regression.
            let regressed = matches!(played.decision, Decision::Regressed(_));
            prop_assert!(!regressed || resumed.step() != Step::Done(Decision::Pass));
            resumed.record(harness, task, score);
        }
        prop_assert_eq!(resumed.step(), Step::Done(played.decision));
    }

    #[test]
    fn a_candidate_that_never_fails_never_regresses(baseline in vec(task(), 1..16), seed: u64) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let played = play(&baseline, Settings::default(), |_, _| {
            if rng.bool() { Score::Unscored } else { Score::Pass }
        });
        prop_assert!(!matches!(played.decision, Decision::Regressed(_)));
        prop_assert!(played.trials.len() <= 3 * baseline.len());
    }
}
