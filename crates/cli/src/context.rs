//! What every command is given.

use std::path::PathBuf;

use proofmark_project::Project;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::outcome::Failure;

pub struct Context {
    pub cwd: PathBuf,
}

impl Context {
    pub fn new() -> Result<Self, Failure> {
        let cwd = std::env::current_dir().map_err(|error| {
            Failure::bad_input(format!("cannot read the working directory: {error}"))
        })?;
        Ok(Self { cwd })
    }

    pub fn project(&self) -> Result<Project, Failure> {
        Ok(Project::find(&self.cwd)?)
    }

    /// From now on Ctrl-C or a termination signal cancels the token, and a second ends the process.
    /// Either way no finished step is lost and no sandbox is left.
    pub fn interruption(&self) -> Result<CancellationToken, Failure> {
        const INTERRUPTED: i32 = 130;
        let token = CancellationToken::new();
        let (mut interrupt, mut terminate) =
            (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        let cancel = token.clone();
        tokio::spawn(async move {
            loop {
                tokio::select! {
                    _ = interrupt.recv() => {}
                    _ = terminate.recv() => {}
                }
                if cancel.is_cancelled() {
                    std::process::exit(INTERRUPTED);
                }
                cancel.cancel();
            }
        });
        Ok(token)
    }
}
