//! What is proposed, and what becomes of it.

use proofmark_record::{Files, Timestamp};
use serde::Serialize;

use crate::{
    Error,
    markdown::{MAX_BODY_BYTES, fit, one_line},
};

/// Under the limits of both GitHub and Gitea.
const MAX_TITLE_CHARS: usize = 200;

/// A change to offer for a person's review.
#[derive(Debug, Clone, Default)]
pub struct Proposal {
    /// Identifies the proposal: the same branch is the same pull request.
    pub branch: String,
    /// Also the commit's message.
    pub title: String,
    pub body: String,
    /// By their paths from the repository's root.
    pub files: Files,
    /// The commit that `files` were made against. What the base branch has gained since is merged
    /// in, not undone. `None` lays them over its tip.
    pub made_on: Option<String>,
    /// Open a new pull request even if the branch's last one was closed or merged.
    pub again: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Proposed {
    Opened(PullRequest),
    /// Its commit or its text was replaced.
    Updated(PullRequest),
    Unchanged(PullRequest),
    /// The branch's last pull request was closed or merged, and [`Proposal::again`] was not set.
    Ended(PullRequest),
    /// A person has committed to the branch, or pointed its pull request at another base. Nothing
    /// was touched.
    TakenOver(Option<PullRequest>),
    /// The base branch has changed these paths too since [`Proposal::made_on`].
    Conflict(Vec<String>),
    /// The base branch holds the change already.
    Empty,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct PullRequest {
    pub number: u64,
    /// Its page, or the path of its Markdown file.
    pub url: String,
    pub title: String,
    pub body: String,
    pub branch: String,
    pub base: String,
    /// Its head.
    pub commit: String,
    pub state: State,
    pub created: Timestamp,
    pub updated: Timestamp,
    /// When it was closed or merged, where that is known.
    pub ended: Option<Timestamp>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Open,
    Closed,
    Merged,
}

/// The base branch, as it is now.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Base {
    pub branch: String,
    pub commit: String,
}

/// A title and a body as a forge would keep them, so that the same text compares as the same.
#[derive(Debug, Clone)]
pub(crate) struct Text {
    pub title: String,
    pub body: String,
}

impl Text {
    pub fn new(title: &str, body: &str) -> Result<Self, Error> {
        let title = one_line(title, MAX_TITLE_CHARS);
        if title.is_empty() {
            return Err(Error::input("the pull request has no title", "give it one"));
        }
        let body = body.replace("\r\n", "\n").replace('\0', "\u{fffd}");
        Ok(Self { title, body: fit(&body, MAX_BODY_BYTES).trim_end().to_owned() })
    }

    pub fn is_on(&self, pull: &PullRequest) -> bool {
        self.title == pull.title && self.body.trim() == pull.body.trim()
    }
}
