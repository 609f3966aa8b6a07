//! One model call, under the trial's clock and the run's allowance.

use std::{collections::BTreeMap, pin::pin, sync::Arc};

use proofmark_model::{Client, Error, ErrorKind, Progress, Request};
use proofmark_record::{Event, Outcome, Reply, Stop};
use proofmark_sandbox::awake::TICK;
use tokio::sync::mpsc;

use crate::{Allowance, Halt, Session};

/// The clients that a run's trials share.
pub struct Models {
    pub clients: BTreeMap<String, Client>,
    /// From an alias to its fallback's.
    pub fallbacks: BTreeMap<String, String>,
    pub allowance: Arc<Allowance>,
}

impl Models {
    pub(crate) async fn call(
        &self,
        session: &mut Session<'_>,
        alias: &str,
        request: &Request<'_>,
    ) -> Result<Result<Reply, Error>, Halt> {
        if let Some(stop) = self.allowance.refusal().await? {
            return Err(stop.into());
        }
        let client = self
            .clients
            .get(alias)
            .ok_or_else(|| Stop::ours(Outcome::Error, format!("there is no model `{alias}`")))?;
        let (progress, mut heard) = mpsc::unbounded_channel();
        let observe = move |update| drop(progress.send(update));
        let mut call = pin!(client.complete(request, &observe));
        session.stopwatch.hear();
        let answer = loop {
            let update = tokio::select! {
                biased;
                Some(update) = heard.recv() => Some(update),
                answer = &mut call => break answer,
                () = tokio::time::sleep(TICK) => None,
            };
            match update {
                Some(Progress::Sending | Progress::Receiving) => session.stopwatch.hear(),
                Some(Progress::Waiting { wait, error }) => {
                    session.stopwatch.pause();
                    if let Some(error) = error {
                        session.journal.add(Event::Retrying {
                            alias: alias.to_owned(),
                            error,
                            wait_ms: wait.as_millis() as u64,
                        });
                        session.journal.commit().await?;
                    }
                }
                // No agent can make its provider fall silent.
                None if session.stopwatch.silence() >= session.limits.stall => {
                    let window = humantime::format_duration(session.limits.stall);
                    return Err(Stop::ours(
                        Outcome::Stalled,
                        format!("model `{alias}` sent nothing for {window}"),
                    )
                    .into());
                }
                None => {}
            }
            if let Some(stop) = session.out_of_time() {
                return Err(stop.into());
            }
        };
        session.stopwatch.hear();
        self.allowance.charge(
            answer.as_ref().map_or_else(|error| error.spend, |reply| reply.spend).charged(),
        );
        Ok(answer)
    }

    /// Where to turn after `error`, if anywhere.
    pub(crate) fn fallback(&self, alias: &str, error: &Error) -> Option<&String> {
        self.fallbacks
            .get(alias)
            .filter(|_| matches!(error.kind, ErrorKind::Unavailable | ErrorKind::Quota))
    }

    /// What a failed call means for its trial, and for the run.
    pub(crate) fn stop_for(&self, error: Error) -> Stop {
        match error.kind {
            ErrorKind::Quota => {
                self.allowance.halt(Stop::ours(Outcome::CappedRateLimit, error.message))
            }
            ErrorKind::Rejected => self.allowance.halt(Stop::ours(Outcome::Error, error.message)),
            ErrorKind::Unavailable => Stop::ours(Outcome::Error, error.message),
            ErrorKind::Overflow | ErrorKind::Malformed => {
                Stop::harness(Outcome::Error, error.message)
            }
        }
    }
}
