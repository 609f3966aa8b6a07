//! Any other agent: one program, run in the sandbox until it ends.

use proofmark_record::{Event, Exit, Outcome, Phase, Purpose, Resource, Stop};
use proofmark_sandbox::Exec;

use crate::{Halt, Session};

const SPEC: &str = "/tmp/proofmark/spec.md";
/// Its output is all the transcript that such an agent has.
const KEEP_OUTPUT: usize = 1 << 20;

pub async fn run_command(session: &mut Session<'_>, command: &str) -> Result<Stop, Halt> {
    session.journal.add(Event::Entered { phase: Phase::Implement });
    session.journal.commit().await?;
    let spec = session.assignment.spec.clone().into();
    session
        .sandbox
        .write(SPEC, spec)
        .await?
        .map_err(|error| Stop::ours(Outcome::Error, format!("cannot write the spec: {error}")))?;

    let exec = Exec::new(command, session.limits.time)
        .env("PROOFMARK_TASK", session.assignment.id.as_str())
        .env("PROOFMARK_SPEC", SPEC);
    let run = session
        .exec(Exec { silence: Some(session.limits.stall), keep_output: KEEP_OUTPUT, ..exec })
        .await?;
    let stop = match run.stats.exit {
        Exit::Code(0) => Stop::finished(0),
        Exit::Limit(Resource::Silence) => session.stalled(),
        exit => session.out_of_time().unwrap_or_else(|| {
            let last = run.output.lines().rev().map(str::trim).find(|line| !line.is_empty());
            let last: String = last
                .into_iter()
                .flat_map(|line| ": ".chars().chain(line.chars().take(200)))
                .collect();
            Stop::harness(Outcome::Error, format!("the agent failed ({exit}){last}"))
        }),
    };
    session.journal.add(Event::Command { purpose: Purpose::Agent, run });
    Ok(stop)
}
