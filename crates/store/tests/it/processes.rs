//! Faults that need another process. Each test starts this program again to play the other part.

use std::{
    env,
    path::{Path, PathBuf},
    process::Stdio,
};

use proofmark_record::{Blobs, Contents, Hash, RunId, Timestamp, Usd};
use proofmark_scrub::Scrubber;
use proofmark_store::{Error, Step, Store};
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Command,
};

use crate::fixtures::*;

const STORE: &str = "PROOFMARK_TEST_STORE";

/// The folder that the parent handed over, if this process is the child.
fn as_child() -> Option<PathBuf> {
    env::var_os(STORE).map(PathBuf::from)
}

/// Runs the current test again as the child, behind the command `wrapper` if there is one.
fn child(dir: &Path, wrapper: &[&str]) -> Command {
    let mut command = Command::new("env");
    command.args(wrapper).arg(env::current_exe().unwrap());
    command.args([std::thread::current().name().unwrap(), "--exact", "--nocapture"]);
    command.env(STORE, dir).stdout(Stdio::piped()).kill_on_drop(true);
    command
}

async fn assert_passes(mut child: Command) {
    let output = child.output().await.unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && text.contains("1 passed"), "{text}");
}

fn content(step: usize) -> Vec<u8> {
    noise(step as u64, if step.is_multiple_of(10) { 40_000 } else { 100 })
}

fn numbered(step: usize) -> Step {
    let texts = [format!("{step}a"), format!("{step}b")];
    Step {
        blobs: blobs([&content(step)[..]]),
        charged: Usd::from_nanos(1),
        ..saying(&[&texts[0], &texts[1]])
    }
}

#[tokio::test]
async fn kill_9_loses_no_acknowledged_step_and_frees_the_run() {
    let own = trial("r", 1);
    if let Some(dir) = as_child() {
        let store = open(&dir).await;
        let _lock = store.lock_run(&own.run).await.unwrap();
        let mut log = store.log(&own.id).await.unwrap();
        for step in events(&store, &own.id).await.len() / 2.. {
            log.append(numbered(step)).await.unwrap();
            println!("\nacknowledged {step}");
        }
    }
    let (dir, store) = fresh().await;
    one_trial(&store).await;
    store.close().await;
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..8 {
        let mut writer = child(dir.path(), &[]).spawn().unwrap();
        let mut lines = BufReader::new(writer.stdout.take().unwrap()).lines();
        let (mut acknowledged, kill_after) = (Vec::new(), rng.usize(1..40));
        while let Some(line) = lines.next_line().await.unwrap() {
            let Some(step) = line.strip_prefix("acknowledged ") else { continue };
            acknowledged.push(step.parse::<usize>().unwrap());
            if acknowledged.len() == kill_after {
                let store = open(dir.path()).await;
                assert_eq!(store.is_live(&own.run).await, Ok(true));
                store.close().await;
                writer.kill().await.unwrap();
            }
        }
        assert!(acknowledged.len() >= kill_after);

        let store = open(dir.path()).await;
        let stored = events(&store, &own.id).await;
        let steps = stored.len() / 2;
        assert!(steps > *acknowledged.last().unwrap());
        assert_eq!(stored, (0..steps).flat_map(|step| numbered(step).events).collect::<Vec<_>>());
        store
            .fetch(&(0..steps).map(|step| Hash::of(&content(step))).collect::<Vec<_>>())
            .await
            .unwrap();
        assert_eq!(store.charged_since(Timestamp(0)).await, Ok(Usd::from_nanos(steps as i64)));
        assert_eq!(store.is_live(&own.run).await, Ok(false));
        assert_intact(&store).await;
        store.close().await;
    }
}

#[tokio::test]
async fn several_processes_create_and_use_one_store_at_once() {
    if let Some(dir) = as_child() {
        let store = open(&dir).await;
        let shared = blobs([&content(0)[..], &content(1)]);
        let own = add_run(&store, &std::process::id().to_string(), 1, &shared).await.remove(0);
        let mut log = store.log(&own.id).await.unwrap();
        for step in 0..25 {
            log.append(Step { trial: Some(own.clone()), ..numbered(step) }).await.unwrap();
        }
        store.gc().await.unwrap();
        return store.close().await;
    }
    let root = TempDir::new().unwrap();
    let dir = root.path().join("new");
    futures::future::join_all((0..6).map(|_| assert_passes(child(&dir, &[])))).await;
    let audit = open(&dir).await.audit().await.unwrap();
    assert_eq!((audit.runs, audit.events, audit.findings), (6, 300, Vec::new()));
}

#[tokio::test]
async fn a_full_disk_is_named_and_the_log_carries_on_once_there_is_room() {
    let Some(dir) = as_child() else {
        let dir = TempDir::new().unwrap();
        let small = [
            "bwrap",
            "--dev-bind",
            "/",
            "/",
            "--size",
            "4000000",
            "--tmpfs",
            dir.path().to_str().unwrap(),
        ];
        return assert_passes(child(dir.path(), &small)).await;
    };
    let store = open(&dir.join("store")).await;
    let own = one_trial(&store).await;
    let mut log = store.log(&own.id).await.unwrap();
    log.append(numbered(1)).await.unwrap();
    std::fs::write(dir.join("ballast"), vec![1; 4_000_000]).unwrap_err();
    for step in [2, 10] {
        assert!(matches!(log.append(numbered(step)).await, Err(Error::DiskFull(_))));
    }
    assert!(matches!(
        Store::open(&dir.join("second"), Scrubber::default()).await,
        Err(Error::DiskFull(_))
    ));

    std::fs::remove_file(dir.join("ballast")).unwrap();
    log.append(numbered(10)).await.unwrap();
    assert_eq!(events(&store, &own.id).await, ["1a", "1b", "10a", "10b"].map(say));
    assert_intact(&store).await;
    assert_eq!(open(&dir.join("second")).await.run(&RunId::new("r")).await, Ok(None));
}

#[tokio::test]
async fn a_read_only_disk_is_named() {
    if let Some(dir) = as_child() {
        for dir in [dir.join("new"), dir] {
            assert!(matches!(
                Store::open(&dir, Scrubber::default()).await,
                Err(Error::NotWritable(_))
            ));
        }
        return;
    }
    let (dir, store) = fresh().await;
    put_parent(&store, "plan", &Blobs::new()).await;
    store.close().await;
    assert_passes(child(dir.path(), &["bwrap", "--ro-bind", "/", "/", "--dev", "/dev"])).await;
}
