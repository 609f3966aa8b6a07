//! Fixed cases. Long decimals come from SciPy 1.17.1 and statsmodels 0.15.0, by the call named.

use proofmark_stats::{
    Alpha, Counts, Estimate, holm, mean_over_tasks, paired, paired_family, pass_rate, test_drop,
    test_gain, wilson,
};

use crate::support::{counts, perfect, suite};

const A: [(u32, u32); 8] = [(5, 5), (3, 5), (0, 5), (4, 5), (1, 2), (7, 10), (2, 5), (5, 5)];
const B: [(u32, u32); 8] = [(4, 5), (1, 5), (0, 5), (2, 5), (0, 3), (6, 10), (2, 5), (3, 5)];
const C: [(u32, u32); 8] = [(5, 5), (4, 5), (1, 5), (3, 5), (2, 2), (7, 10), (1, 5), (5, 5)];

fn alpha(level: f64) -> Alpha {
    Alpha::new(level).unwrap()
}

#[track_caller]
fn close(actual: &[f64], expected: &[f64]) {
    let near = actual.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-8);
    assert!(near && actual.len() == expected.len(), "{actual:?} is not {expected:?}");
}

fn parts(estimate: Estimate) -> [f64; 3] {
    [estimate.value, estimate.low, estimate.high]
}

#[test]
fn wilson_agrees_with_proportion_confint() {
    for (passes, scored, level, expected) in [
        (0, 5, 0.05, [0.0, 0.4344824648]),
        (5, 5, 0.05, [0.5655175352, 1.0]),
        (1, 1, 0.05, [0.2065493144, 1.0]),
        (3, 10, 0.05, [0.1077912674, 0.6032218525]),
        (81, 263, 0.01, [0.2401369027, 0.3852825023]),
        (1, 29, 0.2, [0.01037216906, 0.108495069]),
    ] {
        close(&parts(wilson(counts(passes, scored), alpha(level)).unwrap())[1..], &expected);
    }
}

#[test]
fn the_pass_rate_agrees_with_ttest_1samp() {
    for (tasks, level, expected) in [
        (A, 0.05, [0.625, 0.3468244361, 0.9031755639]),
        (A, 0.2, [0.625, 0.4585476509, 0.7914523491]),
        (B, 0.05, [0.375, 0.1312601111, 0.6187398889]),
    ] {
        close(&parts(pass_rate(&suite(&tasks), alpha(level)).unwrap()), &expected);
    }
}

#[test]
fn paired_differences_agree_with_ttest_rel() {
    for (first, second, expected, p_value) in [
        (A, B, [-0.25, -0.4172041843, -0.08279581567], 0.009526780548),
        (A, C, [0.0625, -0.1319663427, 0.2569663427], 0.4720858166),
        (B, C, [0.3125, 0.01127546833, 0.6137245317], 0.04390483634),
    ] {
        let result = paired(&suite(&first), &suite(&second), alpha(0.05)).unwrap();
        close(&parts(result.difference), &expected);
        close(&[result.p_value, result.adjusted_p], &[p_value; 2]);
    }
}

#[test]
fn holm_agrees_with_multipletests() {
    close(&holm(&[0.01, 0.04, 0.03, 0.005]), &[0.03, 0.06, 0.06, 0.02]);
    close(&holm(&[0.2, 0.2, 0.9]), &[0.6, 0.6, 0.9]);
    close(&holm(&[0.001, 0.5, 0.012, 0.012, 0.3]), &[0.005, 0.6, 0.048, 0.048, 0.6]);
}

#[test]
fn a_family_widens_each_interval_to_its_holm_level() {
    let [a, b, c] = [A, B, C].map(|run| suite(&run));
    let family = paired_family(&[(&a, &b), (&a, &[]), (&a, &c), (&b, &c)], alpha(0.05));
    assert_eq!(family[1], None);
    let expected = [
        [0.02858034164, -0.4711513422, -0.02884865784],
        [0.4720858166, -0.1711634996, 0.2961634996],
        [0.08780967269, -0.049440155, 0.674440155],
    ];
    for (result, expected) in family.into_iter().flatten().zip(expected) {
        close(&[result.adjusted_p, result.difference.low, result.difference.high], &expected);
    }
}

#[test]
fn pass_at_k_and_pass_hat_k_agree_with_hypergeom() {
    for (passes, scored, k, expected) in [
        (2, 5, 3, [0.9, 0.0]),
        (3, 10, 1, [0.3, 0.3]),
        (7, 10, 4, [1.0, 0.1666666667]),
        (13, 200, 50, [0.979277923, 0.0]),
    ] {
        let task = counts(passes, scored);
        close(&[task.pass_at_k(k).unwrap(), task.pass_hat_k(k).unwrap()], &expected);
    }
}

#[test]
fn pass_at_three_from_two_scored_trials_is_undefined() {
    let task = counts(2, 2);
    assert_eq!([task.pass_at_k(3), task.pass_hat_k(3), task.pass_at_k(0)], [None; 3]);
}

#[test]
fn on_one_task_a_drop_and_a_gain_agree_with_fisher_exact() {
    for (better, worse, p_value) in [
        ((5, 5), (0, 5), 0.003968253968),
        ((4, 5), (2, 8), 0.08624708625),
        ((18, 20), (11, 20), 0.01547515257),
        ((1, 1), (0, 1), 0.5),
        ((700, 1000), (640, 1000), 0.002500764661),
    ] {
        let (better, worse) = (suite(&[better]), suite(&[worse]));
        let drop = test_drop(&better, &worse, alpha(0.05)).unwrap();
        let gain = test_gain(&worse, &better, alpha(0.05)).unwrap();
        close(&[drop.p_value, gain.p_value], &[p_value; 2]);
        assert_eq!([drop.significant, gain.significant], [p_value <= 0.05; 2]);
    }
}

#[test]
fn a_gain_on_many_tasks_agrees_with_convolved_hypergeom_laws() {
    let gain = |level| test_gain(&suite(&B), &suite(&A), alpha(level)).unwrap();
    close(&[gain(0.05).p_value, gain(0.05).change.value], &[0.02069255438, 0.25]);
    assert!(gain(0.05).significant && !gain(0.01).significant);
}

#[test]
fn a_baseline_that_loses_one_solid_task_has_dropped_unless_it_gains_more() {
    let dropped = |before: &[(u32, u32)], after: &[(u32, u32)]| {
        test_drop(&suite(before), &suite(after), alpha(0.05)).unwrap().significant
    };
    assert!(dropped(&[(5, 5), (5, 5), (0, 5)], &[(0, 5), (5, 5), (0, 5)]));
    assert!(!dropped(&[(5, 5), (0, 5), (0, 5)], &[(0, 5), (3, 5), (3, 5)]));
}

#[test]
fn equal_values_give_a_wide_interval_not_certainty() {
    // 0.6915028922 is the Clopper-Pearson lower bound for 10 of 10.
    close(&parts(pass_rate(&perfect(10, 5), alpha(0.05)).unwrap()), &[1.0, 0.6915028922, 1.0]);
    let all_lost =
        |tasks| paired(&perfect(tasks, 5), &vec![counts(0, 5); tasks], alpha(0.05)).unwrap();
    close(&[1, 3, 10].map(|tasks| all_lost(tasks).p_value), &[1.0, 0.25, 2.0 / 1024.0]);
    assert!(all_lost(1).difference.high > 0.9 && all_lost(10).difference.high < 0.0);

    // These differences are all 0.2, apart from rounding.
    let rounded =
        paired(&suite(&[(1, 5), (2, 5), (3, 5)]), &suite(&[(2, 5), (3, 5), (4, 5)]), alpha(0.05));
    assert!(rounded.unwrap().p_value > 0.5);
}

#[test]
fn tasks_without_a_scored_trial_are_left_out() {
    let (first, second) = (suite(&[(0, 0), (1, 2), (2, 2)]), suite(&[(1, 1), (2, 2), (0, 0)]));
    assert_eq!(paired(&first, &second, alpha(0.05)).unwrap().tasks, 1);
    assert_eq!(test_drop(&first, &second, alpha(0.05)).unwrap().tasks, 1);
    assert_eq!(pass_rate(&first, alpha(0.05)).unwrap().value, 0.75);
    assert_eq!(pass_rate(&first[..1], alpha(0.05)), None);
    assert_eq!(test_gain(&first[..1], &second, alpha(0.05)), None);
    assert_eq!(wilson(Counts::default(), alpha(0.05)), None);
    assert_eq!(mean_over_tasks(&[0.5, f64::NAN], alpha(0.05)), None);
}
