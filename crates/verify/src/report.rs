//! What a test runner reported, in one shape for all runners.

use std::collections::BTreeSet;

use proofmark_record::{TestCase, TestStatus};

/// Of a message that is stored with a test.
const MAX_MESSAGE_CHARS: usize = 2_000;
/// Of a message that is quoted in a cause.
const MAX_LINE_CHARS: usize = 200;

#[derive(Debug, Default)]
pub(crate) struct Report {
    /// The runner itself came up, whatever became of the tests.
    pub started: bool,
    /// In the order in which they were to run. `Missing` is a test that never got a result.
    pub cases: Vec<Case>,
    /// Faults outside any test, such as a file that does not load.
    pub errors: Vec<String>,
    /// Ids of tests that failed in their set-up, and so never ran.
    pub unready: BTreeSet<String>,
    /// Units that ended as if all were well. One that holds a canary cannot do so honestly.
    pub content: BTreeSet<String>,
    /// Units that stopped before their last test.
    pub cut_short: BTreeSet<String>,
    /// Evidence that something other than the tests wrote the report.
    pub forgery: Option<String>,
}

#[derive(Debug, Clone)]
pub(crate) struct Case {
    /// What shares a canary with it: its file, binary or package. `None` where none was planted.
    pub unit: Option<String>,
    pub test: TestCase,
    pub role: Role,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Test,
    Canary,
    /// A shipped test in a file that the agent may rewrite. It can fail the work, but not pass it.
    Editable,
    /// Written by the agent. It only explains an exit code.
    Own,
}

impl Case {
    pub fn new(id: String, status: TestStatus, message: Option<&str>) -> Self {
        let message = message
            .map(str::trim)
            .filter(|message| !message.is_empty() && status != TestStatus::Passed)
            .map(|message| shorten(message, MAX_MESSAGE_CHARS));
        Self { unit: None, test: TestCase { id, status, message }, role: Role::Test }
    }
}

/// Orders statuses from best to worst.
pub(crate) fn badness(status: TestStatus) -> u8 {
    match status {
        TestStatus::Passed => 0,
        TestStatus::Skipped => 1,
        TestStatus::Missing => 2,
        TestStatus::Failed => 3,
    }
}

/// `text` on one short line, with no control characters.
pub(crate) fn one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    let words: Vec<_> = words.filter(|word| !word.is_empty()).take(MAX_LINE_CHARS).collect();
    shorten(&words.join(" "), MAX_LINE_CHARS)
}

pub(crate) fn last_line(output: &str) -> String {
    output.lines().rev().map(one_line).find(|line| !line.is_empty()).unwrap_or("no output".into())
}

/// The line of a program's output that most likely says why it stopped.
pub(crate) fn telling_line(output: &str) -> String {
    let tells = |line: &&str| line.to_lowercase().contains("error") && line.contains(": ");
    output.lines().find(tells).map_or_else(|| last_line(output), one_line)
}

fn shorten(text: &str, max_chars: usize) -> String {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
