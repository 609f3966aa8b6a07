//! Sees a sandbox's process out, clears up after it, and keeps what it said.

use std::time::Duration;

use tokio::{io::AsyncReadExt, process::Child, sync::watch};

use super::cgroup::Cgroup;

const MAX_MESSAGE_BYTES: u64 = 8 << 10;
/// A sandbox whose stream has closed is gone within milliseconds.
const PATIENCE: Duration = Duration::from_secs(5);

pub struct Remains(watch::Receiver<Option<LastWords>>);

#[derive(Clone, Default)]
pub struct LastWords {
    pub message: String,
    pub out_of_memory: bool,
}

impl Remains {
    /// Holds `live` until the process has ended and its cgroup is gone.
    pub fn watch(mut child: Child, cgroup: Option<Cgroup>, live: watch::Receiver<()>) -> Self {
        let (words, heard) = watch::channel(None);
        tokio::spawn(async move {
            let mut said = Vec::new();
            if let Some(stderr) = child.stderr.take() {
                let _ = stderr.take(MAX_MESSAGE_BYTES).read_to_end(&mut said).await;
            }
            let status = child.wait().await;
            let message = match (String::from_utf8_lossy(&said).trim(), &status) {
                ("", Ok(status)) => format!("bubblewrap ended with {status}"),
                (said, _) => said.to_owned(),
            };
            let failed = !status.is_ok_and(|status| status.success());
            let out_of_memory = failed && cgroup.as_ref().is_some_and(Cgroup::ran_out_of_memory);
            drop(cgroup);
            words.send_replace(Some(LastWords { message, out_of_memory }));
            drop(live);
        });
        Self(heard)
    }

    pub async fn last_words(&self) -> LastWords {
        let mut heard = self.0.clone();
        let words = crate::awake::timeout(PATIENCE, async {
            heard.wait_for(Option::is_some).await.ok()?.clone()
        })
        .await;
        words.flatten().unwrap_or_default()
    }
}
