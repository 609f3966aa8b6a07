//! Retrying, on a clock that the tests move.

use super::*;

const SECOND: Duration = Duration::from_secs(1);
const MINUTE: Duration = Duration::from_secs(60);

/// The waits of a call that fails until it gives up.
fn waits_of(pace: &mut Pace, trouble: Trouble, asked: Option<Duration>) -> Vec<Duration> {
    let (mut tries, mut now, mut waits) = (Tries::default(), Instant::now(), Vec::new());
    while let Some(wait) = pace.failed(&mut tries, trouble, asked, now) {
        now += wait;
        waits.push(wait);
        assert!(waits.len() < 100, "it never gives up");
    }
    waits
}

#[test]
fn an_outage_gets_eight_attempts_with_growing_waits() {
    let waits = waits_of(&mut Pace::new(60 * MINUTE), Trouble::Outage, None);
    assert_eq!(waits.len(), 7);
    assert!(waits[0] < SECOND && waits.is_sorted(), "{waits:?}");
}

#[test]
fn retrying_ends_with_retry_for() {
    for trouble in [Trouble::Outage, Trouble::Throttled] {
        let total: Duration = waits_of(&mut Pace::new(5 * SECOND), trouble, None).iter().sum();
        assert!((5 * SECOND..=5 * SECOND + FIRST_WAIT).contains(&total), "{total:?}");
        assert_eq!(waits_of(&mut Pace::new(Duration::ZERO), trouble, Some(SECOND)), []);
    }
}

#[test]
fn an_address_gets_seconds_until_it_has_answered_once() {
    let waits = waits_of(&mut Pace::new(2 * MINUTE), Trouble::Unreachable, None);
    assert_eq!(waits.iter().sum::<Duration>(), 2 * SECOND);

    let mut known = Pace::new(2 * MINUTE);
    known.answered();
    assert_eq!(waits_of(&mut known, Trouble::Unreachable, None).len(), 7);
}

#[test]
fn an_asked_wait_is_honoured_beyond_retry_for() {
    let waits = |trouble| waits_of(&mut Pace::new(MINUTE), trouble, Some(10 * MINUTE));
    assert_eq!(waits(Trouble::Throttled), [10 * MINUTE; 2]);
    assert_eq!(waits(Trouble::Outage), [10 * MINUTE]);
}

#[test]
fn a_rate_limit_never_runs_out_while_other_calls_succeed() {
    let (mut pace, mut tries, mut now) = (Pace::new(SECOND), Tries::default(), Instant::now());
    for _ in 0..100 {
        now += pace.failed(&mut tries, Trouble::Throttled, Some(MINUTE), now).unwrap();
        pace.succeeded(now);
    }
}

#[test]
fn a_rate_limit_holds_every_call_and_an_outage_only_its_own() {
    let (mut pace, now) = (Pace::new(MINUTE), Instant::now());
    pace.failed(&mut Tries::default(), Trouble::Outage, None, now);
    assert_eq!(pace.hold(now), None);
    let wait = pace.failed(&mut Tries::default(), Trouble::Throttled, None, now).unwrap();
    assert_eq!((pace.hold(now), pace.hold(now + wait)), (Some(wait), None));
}

#[test]
fn calls_refused_together_wait_no_longer_than_one_would() {
    let (mut pace, now) = (Pace::new(MINUTE), Instant::now());
    for _ in 0..50 {
        let wait = pace.failed(&mut Tries::default(), Trouble::Throttled, None, now);
        assert!(wait.unwrap() <= 2 * FIRST_WAIT);
    }
}

#[test]
fn after_one_call_gives_up_the_others_fail_fast_until_a_success() {
    for trouble in [Trouble::Outage, Trouble::Throttled] {
        let mut pace = Pace::new(MINUTE);
        waits_of(&mut pace, trouble, None);
        assert_eq!(waits_of(&mut pace, trouble, None), []);
        pace.succeeded(Instant::now());
        assert!(pace.failed(&mut Tries::default(), trouble, None, Instant::now()).is_some());
    }
}

#[test]
fn a_server_that_comes_back_with_a_rate_limit_is_waited_for() {
    let mut pace = Pace::new(MINUTE);
    waits_of(&mut pace, Trouble::Outage, None);
    assert!(!waits_of(&mut pace, Trouble::Throttled, None).is_empty());
}
