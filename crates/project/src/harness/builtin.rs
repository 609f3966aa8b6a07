//! The settings of the built-in harness.

use std::{collections::BTreeMap, path::PathBuf};

use proofmark_record::Hash;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Builtin {
    /// An alias.
    pub model: String,
    pub tools: Vec<Tool>,
    pub plan: bool,
    pub review: Review,
    /// The overrides in `prompts/`, by file stem.
    pub prompts: BTreeMap<String, Prompt>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Prompt {
    /// For messages.
    pub file: PathBuf,
    pub text: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Review {
    pub enabled: bool,
    pub max_diff_chars: usize,
    /// An alias, where the reviewer is not the agent's own model.
    pub model: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tool {
    ListFiles,
    ReadFile,
    WriteFile,
    EditFile,
    Search,
    RunChecks,
    Bash,
}

impl Tool {
    pub const ALL: &[Self] = &[
        Self::ListFiles,
        Self::ReadFile,
        Self::WriteFile,
        Self::EditFile,
        Self::Search,
        Self::RunChecks,
        Self::Bash,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::ListFiles => "list_files",
            Self::ReadFile => "read_file",
            Self::WriteFile => "write_file",
            Self::EditFile => "edit_file",
            Self::Search => "search",
            Self::RunChecks => "run_checks",
            Self::Bash => "bash",
        }
    }
}

impl Default for Review {
    fn default() -> Self {
        Self { enabled: true, max_diff_chars: 200_000, model: None }
    }
}

impl Default for Builtin {
    fn default() -> Self {
        Self {
            model: "primary".into(),
            tools: Tool::ALL.iter().copied().filter(|&tool| tool != Tool::Bash).collect(),
            plan: true,
            review: Review::default(),
            prompts: BTreeMap::new(),
        }
    }
}

impl Builtin {
    pub(super) fn hash(&self) -> Hash {
        let Self { model, tools, plan, review, prompts } = self;
        let prompts: Vec<_> = prompts.iter().map(|(name, prompt)| (name, &prompt.text)).collect();
        Hash::of_json(&(model, tools, plan, review, prompts))
    }
}
