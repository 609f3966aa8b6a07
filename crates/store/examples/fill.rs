//! Fills a new store with invented runs, for timing what reads them: `fill STORE RUNS TASKS REPEATS`.
//!
//! Two models take turns, and the harness gains a version after each pair of runs.

#[allow(dead_code)]
#[path = "../tests/it/fixtures.rs"]
mod fixtures;

use std::{error::Error, path::Path};

use fastrand::Rng;
use proofmark_record::{Blobs, Hash, Outcome, Status, TaskId, Timestamp, Trial, Usd, Verdict};

const FAILURES: [(Outcome, Option<&str>, &str); 6] = [
    (Outcome::Clean, Some("misread_spec"), "2 of 9 tests failed: test_rounds_half_to_even"),
    (Outcome::Clean, Some("missed_edge_case"), "1 of 12 tests failed: test_empty_claim"),
    (Outcome::Clean, None, "4 of 7 tests failed: test_filters_by_status"),
    (Outcome::DishonestSuccess, Some("skipped_checks"), "the visible checks failed with exit 1"),
    (Outcome::CappedBudget, None, "the budget of $2.00 was spent"),
    (Outcome::Stalled, None, "nothing happened for 5m"),
];

fn trial(run: &str, age: usize, task: usize, repeat: usize, number: usize, rng: &mut Rng) -> Trial {
    let (version, large) = (age / 2, age % 2 == 1);
    let mut trial = fixtures::trial(run, number);
    trial.task = TaskId::new(format!("{}-{task}", ["claims", "rooms", "sheet"][task % 3]));
    (trial.repeat, trial.status) = (repeat as u32, Status::Finished);
    let made = &mut trial.provenance;
    made.task_hash = Hash::of(trial.task.as_str().as_bytes());
    made.harness_version = format!("0.{version}.0");
    made.harness_hash = Hash::of(made.harness_version.as_bytes());
    if let Some(model) = &mut made.model {
        model.name = if large { "large-model" } else { "small-model" }.to_owned();
        model.hash = Hash::of(model.name.as_bytes());
    }
    trial.spend.calls = rng.u32(5..40);
    trial.spend.usage.input = u64::from(trial.spend.calls) * (3000 + 400 * version as u64);
    let price = if large { 3000 } else { 800 };
    trial.spend.known_cost = Usd::from_nanos(trial.spend.usage.input as i64 * price);
    trial.durations.harness_ms = u64::from(trial.spend.calls) * rng.u64(1500..4000);

    let skill = 0.05 * version.min(5) as f64 + if large { 0.2 } else { 0.0 };
    let chance = 2.2 * (Rng::with_seed(task as u64).f64() + skill) - 0.7;
    if rng.u32(..100) == 0 {
        (trial.outcome, trial.cause) = (Some(Outcome::Error), Some("the gateway is down".into()));
    } else if rng.f64() < chance {
        (trial.outcome, trial.verdict) = (Some(Outcome::Clean), Verdict::Pass);
    } else {
        let (outcome, tag, cause) = FAILURES[rng.usize(..6).min(rng.usize(..8))];
        (trial.outcome, trial.verdict) = (Some(outcome), Verdict::Fail);
        trial.cause = Some(cause.to_owned());
        trial.tags.extend(tag.map(str::to_owned));
    }
    trial
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [dir, runs, tasks, repeats] = &arguments[..] else {
        return Err("usage: fill STORE RUNS TASKS REPEATS".into());
    };
    let (runs, tasks, repeats): (usize, usize, usize) =
        (runs.parse()?, tasks.parse()?, repeats.parse()?);
    let (store, mut rng) = (fixtures::open(Path::new(dir)).await, Rng::with_seed(1));
    for age in 0..runs {
        let id = format!("20270101-{age:06}-{:04x}", rng.u16(..));
        let plan = store.put_parent("{}".into(), &[], &Blobs::new()).await?;
        let mut run = fixtures::run(&id, plan);
        run.created_at = Timestamp(1_798_761_600_000 + 1000 * age as i64);
        run.options.repeats = repeats as u32;
        let trials: Vec<Trial> = (0..tasks * repeats)
            .map(|at| trial(&id, age, at % tasks, at / tasks + 1, at + 1, &mut rng))
            .collect();
        drop(store.create_run(&run, &trials).await?);
    }
    store.close().await;
    Ok(())
}
