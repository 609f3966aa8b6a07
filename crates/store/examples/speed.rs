//! Measures the store: `cargo run --release -p proofmark-store --example speed [FOLDER]`.

#[allow(dead_code)]
#[path = "../tests/it/fixtures.rs"]
mod fixtures;

use std::{
    fs::File,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use proofmark_record::{Blobs, Contents, Hash, RunId, Trial, Verdict};
use proofmark_scrub::Scrubber;
use proofmark_store::{Pack, PackOptions, Step, Store};

use crate::fixtures::*;

async fn timed<T>(what: &str, work: impl Future<Output = T>) -> T {
    let start = Instant::now();
    let result = work.await;
    println!("{what:<46} {:.2?}", start.elapsed());
    result
}

/// Two events of about 300 bytes, as a tool call has.
fn step(trial: &Trial, number: u64, with_blobs: bool) -> Step {
    let text = format!("{number} {}", "test_fizz.py::test_case PASSED\n".repeat(8));
    let contents = [0, 1].map(|file| format!("{} {file} {text}", trial.id));
    let blobs =
        if with_blobs { blobs(contents.iter().map(String::as_bytes)) } else { Blobs::new() };
    Step { blobs, ..saying(&[&text, &text]) }
}

async fn latency(store: &Store, what: &str, trial: &Trial, step: impl Fn(u64) -> Step) {
    let mut log = store.log(&trial.id).await.unwrap();
    let mut times = Vec::new();
    for step in (0..2000).map(step) {
        let start = Instant::now();
        log.append(step).await.unwrap();
        times.push(start.elapsed());
    }
    times.sort();
    let (median, mean, slow) = (times[1000], times.iter().sum::<Duration>() / 2000, times[1980]);
    println!("{what:<46} median {median:.0?}, mean {mean:.0?}, 99th percentile {slow:.1?}");
}

async fn throughput(store: &Store) {
    let trials = add_run(store, "many", 200, &Blobs::new()).await;
    let start = Instant::now();
    let mut writers = tokio::task::JoinSet::new();
    for trial in trials {
        let mut log = store.log(&trial.id).await.unwrap();
        writers.spawn(async move {
            for number in 0..50 {
                log.append(step(&trial, number, number % 4 == 0)).await.unwrap();
            }
        });
    }
    writers.join_all().await;
    let rate = 200.0 * 50.0 * 2.0 / start.elapsed().as_secs_f64();
    println!("{:<46} {rate:.0} events a second", "200 writers, blobs in every fourth step");
}

/// Each trial has ten events, one of them with an outline, and two files.
async fn transfer(parent: &Path, count: usize) {
    let dir = tempfile::tempdir_in(parent).unwrap();
    let (there, here) = (open(&dir.path().join("a")).await, open(&dir.path().join("b")).await);
    for trial in add_run(&there, "r", count, &Blobs::new()).await {
        let mut step = step(&trial, 0, true);
        step.events = step.events.iter().cycle().take(9).cloned().collect();
        step.events.push(say(trial.id.as_str()));
        step.outlines.insert(9, say("outline"));
        step.trial = Some(finished(&trial, Verdict::Pass));
        there.log(&trial.id).await.unwrap().append(step).await.unwrap();
    }
    let (path, runs) = (dir.path().join("pack"), [RunId::new("r")]);
    let options = PackOptions { only: Some(Default::default()), ..PackOptions::default() };
    let file = File::create(&path).unwrap();
    timed(&format!("pack {count} trials"), there.pack(&runs, &options, file)).await.unwrap();
    for what in ["  verify and merge them", "  the same again"] {
        timed(what, async { here.merge(vec![Pack::verify(&path)?]).await }).await.unwrap();
    }
}

#[tokio::main]
async fn main() {
    let parent = std::env::args_os().nth(1).map_or_else(std::env::temp_dir, PathBuf::from);
    let dir = tempfile::tempdir_in(&parent).unwrap();
    let scrubber = Scrubber::new([("KEY".to_owned(), format!("sk-{}", Hash::of(b"key")))]);
    timed("create", Store::open(dir.path(), scrubber.clone())).await.unwrap().close().await;
    let store = timed("open", Store::open(dir.path(), scrubber)).await.unwrap();

    let [plain, with_blobs, summed] = &add_run(&store, "one", 3, &Blobs::new()).await[..] else {
        return;
    };
    latency(&store, "append two events", plain, |number| step(plain, number, false)).await;
    latency(&store, "append two events and two blobs", with_blobs, |number| {
        step(with_blobs, number, true)
    })
    .await;
    let summary = |number| Step {
        trial: Some(finished(summed, Verdict::Pass)),
        ..step(summed, number, false)
    };
    latency(&store, "append two events and a summary", summed, summary).await;
    throughput(&store).await;

    let contents: Vec<_> =
        (0..50_000).map(|file| format!("def f{file}():\n    return {file}\n").repeat(20)).collect();
    let files = blobs(contents.iter().map(String::as_bytes));
    let hashes: Vec<_> = files.keys().copied().collect();
    for what in ["put_parent, 50,000 new files", "put_parent, the same again"] {
        timed(what, store.put_parent("plan".into(), &hashes, &files)).await.unwrap();
    }
    timed(
        "put_parent, new but with stored files",
        store.put_parent("other".into(), &hashes, &files),
    )
    .await
    .unwrap();
    timed("fetch 50,000 files", store.fetch(&hashes)).await.unwrap();
    timed("create a run of 10,000 trials", add_run(&store, "large", 10_000, &Blobs::new())).await;
    timed("list the runs", store.runs(20)).await.unwrap();
    let audit = timed("audit", store.audit()).await.unwrap();
    println!("  of {} trials, {} events and {} blobs", audit.trials, audit.events, audit.blobs);
    timed("gc", store.gc()).await.unwrap();
    timed("close", store.close()).await;
    for count in [2_500, 10_000] {
        transfer(&parent, count).await;
    }
}
