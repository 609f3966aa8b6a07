//! A short, seeded version of the `simulate` example, held to the gate's promises.

use std::slice;

use crate::{
    study::{self, Cause, Totals},
    world::{self, Change, Suite},
};

fn profiles() -> Vec<Suite> {
    world::profiles(world::PROFILES).unwrap()
}

fn run(change: Change, cause: Cause) -> Totals {
    study::gates(&profiles(), change, cause, 200)
}

fn caught(change: Change, cause: Cause) -> f64 {
    let totals = run(change, cause);
    totals.per_gate(totals.caught)
}

#[test]
fn a_change_with_no_effect_passes_cheaply_and_is_estimated_near_zero() {
    let totals = run(Change::None, Cause::Author);
    assert!(totals.per_gate(totals.passed) >= 0.95);
    assert!(totals.per_gate(totals.trials) <= 80.0, "{}", totals.per_gate(totals.trials));
    assert!(totals.per_gate(totals.covered) >= 0.95);
    assert!(totals.error.abs() / (totals.gates as f64) < 0.006);
}

#[test]
fn regressions_are_caught_with_the_control_on() {
    for (change, least) in
        [(Change::Drop(0.10), 0.95), (Change::Drop(0.05), 0.8), (Change::Break, 0.95)]
    {
        let caught = caught(change, Cause::AuthorWithControl);
        assert!(caught >= least, "{caught} is under {least}");
    }
}

#[test]
fn drift_is_seldom_blamed_on_the_author() {
    assert!(caught(Change::Drop(0.10), Cause::Drift) < 0.15);
    assert!(caught(Change::Break, Cause::Drift) < 0.01);
}

#[test]
fn false_alarms_stay_within_budget_on_other_shapes() {
    for shape in world::shapes(&profiles()[0]) {
        let totals = study::gates(slice::from_ref(&shape), Change::None, Cause::Author, 1000);
        assert!(totals.per_gate(totals.passed) >= 0.95, "{}", shape.name);
    }
}

#[test]
fn the_stated_detectable_drop_is_caught_about_four_times_in_five() {
    let (_, totals) = study::stated_drops(&profiles(), 2);
    let caught = totals.per_gate(totals.caught);
    assert!((0.7..0.9).contains(&caught), "{caught}");
}

#[test]
fn a_profiles_file_may_come_from_a_spreadsheet_but_must_hold_counts() {
    let saved = world::profiles("\u{feff}system,0,1\r\n\"é, v2\", 3, 4\r\n").unwrap();
    assert_eq!(saved[0].name, "é, v2");
    for bad in
        ["", "system,0,1\n", "system,0,1\na,0,0\n", "system,0,1\na,1,x\n", "system,0,1\na,1\n"]
    {
        assert!(world::profiles(bad).is_err(), "{bad:?}");
    }
}
