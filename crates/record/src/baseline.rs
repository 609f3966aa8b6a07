//! `baselines/SUITE.json`: how often each task passed, and what that was measured with.

use std::collections::{BTreeMap, btree_map::Entry};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{Hash, ModelStamp, TaskId, Usd};

const BASELINE_FORMAT: u32 = 1;
const RESTORE: &str = "restore the file, or delete it and run `proofmark baseline update`";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Baseline {
    pub subject: Subject,
    /// The `--harness` that it was measured with, from the project's root. `None` for a folder
    /// outside the project.
    pub source: Option<String>,
    pub repeats: u32,
    pub tasks: BTreeMap<TaskId, TaskBaseline>,
}

/// All that is under test.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Subject {
    /// Proofmark's version, and a hash of those of its sources that can alter a result.
    pub build: String,
    pub harness: HarnessStamp,
    /// The agent's first.
    pub models: Vec<ModelStamp>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct HarnessStamp {
    pub kind: String,
    pub version: String,
    pub hash: Hash,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct TaskBaseline {
    pub passes: u32,
    /// Scored ones.
    pub trials: u32,
    /// The mean of a trial. `None` if any trial's cost is unknown.
    pub cost_usd: Option<Usd>,
    pub task_hash: Hash,
    pub environment_hash: Hash,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {cause} (fix: {fix})")]
pub struct BadBaseline {
    pub line: usize,
    pub cause: String,
    pub fix: &'static str,
}

/// Read alone first, because a newer format may have any other shape.
#[derive(Deserialize)]
struct Versioned<'a> {
    #[serde(borrow)]
    format: &'a RawValue,
}

/// Values stay raw where a problem with them needs their line.
#[derive(Deserialize)]
struct File<'a> {
    build: String,
    source: Option<String>,
    harness: HarnessStamp,
    models: Vec<ModelStamp>,
    #[serde(borrow)]
    repeats: &'a RawValue,
    #[serde(borrow)]
    tasks: Vec<&'a RawValue>,
}

#[derive(Serialize, Deserialize)]
struct Row {
    id: TaskId,
    #[serde(flatten)]
    task: TaskBaseline,
}

impl Subject {
    pub fn is_scripted(&self) -> bool {
        self.models.iter().any(|model| model.scripted)
    }

    /// Whether the harness and the models are the same, whatever the build.
    pub fn is_same_agent(&self, other: &Self) -> bool {
        let hash = |model: &ModelStamp| model.hash;
        self.harness.hash == other.harness.hash
            && self.models.iter().map(hash).eq(other.models.iter().map(hash))
    }
}

impl Baseline {
    pub const MAX_REPEATS: u32 = 1000;

    pub fn parse(text: &str) -> Result<Self, BadBaseline> {
        if let Some(index) = text.lines().position(|line| line.starts_with("<<<<<<<")) {
            let cause = "the baseline has a merge conflict".to_owned();
            let fix = "keep one side whole, then run `proofmark baseline update`";
            return Err(BadBaseline { line: index + 1, cause, fix });
        }
        let format = read::<Versioned<'_>>(text, text)?.format.get();
        match read(text, format)? {
            BASELINE_FORMAT => {}
            0 => return Err(bad(text, format, "there is no format 0")),
            newer => {
                let cause = format!("the baseline has the newer format {newer}");
                return Err(BadBaseline { fix: "upgrade Proofmark", ..bad(text, format, cause) });
            }
        }

        let File { build, source, harness, models, repeats, tasks: rows } = read(text, text)?;
        let most = Self::MAX_REPEATS;
        let repeats = match read(text, repeats.get())? {
            number @ 1..=Self::MAX_REPEATS => number,
            _ => return Err(bad(text, repeats.get(), format!("`repeats` must be 1 to {most}"))),
        };
        let mut tasks = BTreeMap::new();
        for raw in rows.into_iter().map(RawValue::get) {
            let Row { id, task } = read(text, raw)?;
            let TaskBaseline { passes, trials, cost_usd, .. } = task;
            let flaw = match tasks.entry(id.clone()) {
                Entry::Occupied(_) => "is listed twice".to_owned(),
                _ if passes > trials => format!("has {passes} passes in {trials} trials"),
                _ if trials > most => format!("has more than {most} trials"),
                _ if cost_usd.is_some_and(|cost| cost < Usd::ZERO) => "has a negative cost".into(),
                Entry::Vacant(slot) => {
                    slot.insert(task);
                    continue;
                }
            };
            return Err(bad(text, raw, format!("the task `{id}` {flaw}")));
        }
        Ok(Self { subject: Subject { build, harness, models }, source, repeats, tasks })
    }

    /// One line a task, so that a diff shows just the tasks that moved.
    pub fn to_json(&self) -> String {
        let Subject { build, harness, models } = &self.subject;
        let rows = self.tasks.iter().map(|(id, &task)| Row { id: id.clone(), task });
        let fields = [
            ("format", json(&BASELINE_FORMAT)),
            ("build", json(build)),
            ("source", json(&self.source)),
            ("harness", json(harness)),
            ("models", lines(models.iter())),
            ("repeats", json(&self.repeats)),
            ("tasks", lines(rows)),
        ];
        let fields = fields.map(|(key, value)| format!("  \"{key}\": {value}"));
        format!("{{\n{}\n}}\n", fields.join(",\n"))
    }
}

fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("record types serialise to JSON")
}

fn lines(items: impl Iterator<Item = impl Serialize>) -> String {
    let items: Vec<_> = items.map(|item| format!("\n    {}", json(&item))).collect();
    format!("[{}{}]", items.join(","), if items.is_empty() { "" } else { "\n  " })
}

/// `part` is a slice of `text`.
fn read<'a, T: Deserialize<'a>>(text: &str, part: &'a str) -> Result<T, BadBaseline> {
    serde_json::from_str(part).map_err(|error| {
        let message = error.to_string();
        let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
        let start = bad(text, part, format!("the baseline is malformed: {cause:.200}"));
        BadBaseline { line: start.line + error.line().saturating_sub(1), ..start }
    })
}

/// A problem at the start of `part`, a slice of `text`.
fn bad(text: &str, part: &str, cause: impl Into<String>) -> BadBaseline {
    let before = &text[..part.as_ptr().addr() - text.as_ptr().addr()];
    BadBaseline { line: 1 + before.matches('\n').count(), cause: cause.into(), fix: RESTORE }
}
