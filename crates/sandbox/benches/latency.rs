//! Prints, as JSON, the median milliseconds of a sandbox's basic operations. `scripts/bench` reads it.

use std::time::{Duration, Instant};

use proofmark_sandbox::{Care, Exec, NativeOptions, Provider, Template};

const ROUNDS: usize = 200;

async fn median_ms(mut operation: impl AsyncFnMut() -> Duration) -> f64 {
    let mut times = Vec::new();
    for _ in 0..ROUNDS {
        times.push(operation().await);
    }
    times.sort();
    times[ROUNDS / 2].as_secs_f64() * 1e3
}

async fn timed<T>(future: impl Future<Output = T>) -> Duration {
    let started = Instant::now();
    let _kept = future.await;
    started.elapsed()
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let provider = Provider::native(NativeOptions::default()).await?;
    let template = Template::new(&provider);
    let start = median_ms(async || {
        provider.settle().await;
        timed(async { template.start().await.expect("a sandbox starts") }).await
    })
    .await;

    let sandbox = template.start().await?;
    let nothing = || Exec::new("true", Duration::from_secs(10));
    let exec = median_ms(async || {
        timed(async { sandbox.exec(nothing()).await.expect("a command runs") }).await
    })
    .await;
    let snapshot = median_ms(async || {
        timed(async { sandbox.snapshot(Care::Quick).await.expect("a snapshot") }).await
    })
    .await;
    let bare = || {
        std::process::Command::new("/bin/bash")
            .args(["-c", "true"])
            .env_clear()
            .env("LANG", "C.UTF-8")
            .output()
    };
    let bare = median_ms(async || timed(async { bare().expect("bash runs") }).await).await;
    println!(
        r#"{{"start": {start}, "exec": {exec}, "bare_exec": {bare}, "snapshot": {snapshot}}}"#
    );
    drop(sandbox);
    provider.settle().await;
    Ok(())
}
