//! Reports from inside a GitHub Actions job: its summary, and a comment on its pull request.

use std::{
    env,
    ffi::OsString,
    fs::{self, OpenOptions},
    io::{self, Write},
    path::PathBuf,
};

use serde_json::Value;

use crate::{
    Error,
    comment::Thread,
    http::{Api, parse_root},
    markdown::fit,
    repository::RepositoryName,
    token::Token,
};

/// The runner drops a step's whole summary if it is any larger.
const MAX_SUMMARY_BYTES: usize = 1 << 20;
/// Names the pull request where the event has none, as in a workflow that was dispatched.
const PULL_REQUEST: &str = "PROOFMARK_PULL_REQUEST";

/// The job that this process runs in.
pub struct Actions {
    summary: Option<PathBuf>,
    event: Option<PathBuf>,
    api: Option<String>,
    repository: Option<String>,
    token: Option<String>,
    pull_request: Option<String>,
}

impl Actions {
    /// `None` outside a job.
    pub fn from_env() -> Option<Self> {
        Self::from_vars(|name| env::var_os(name))
    }

    /// As [`from_env`](Self::from_env), with the variables that `lookup` gives.
    pub fn from_vars(lookup: impl Fn(&str) -> Option<OsString>) -> Option<Self> {
        let set = |name| lookup(name).filter(|value| !value.is_empty());
        let text = |name| set(name).map(|value| value.to_string_lossy().into_owned());
        let job = Self {
            summary: set("GITHUB_STEP_SUMMARY").map(PathBuf::from),
            event: set("GITHUB_EVENT_PATH").map(PathBuf::from),
            api: text("GITHUB_API_URL"),
            repository: text("GITHUB_REPOSITORY"),
            token: text("GITHUB_TOKEN"),
            pull_request: text(PULL_REQUEST),
        };
        let is_job = text("GITHUB_ACTIONS").is_some_and(|value| value == "true");
        (is_job || job.summary.is_some() || job.event.is_some()).then_some(job)
    }

    /// Appends to the step's summary, cutting the text to the room that is left.
    pub fn write_summary(&self, markdown: &str) -> Result<(), Error> {
        let path = from_runner(&self.summary, "GITHUB_STEP_SUMMARY")?;
        let append = || {
            let mut file = OpenOptions::new().create(true).append(true).open(path)?;
            let used = usize::try_from(file.metadata()?.len()).unwrap_or(usize::MAX);
            let gap = if used == 0 { "" } else { "\n\n" };
            let text = fit(markdown, (MAX_SUMMARY_BYTES - gap.len()).saturating_sub(used));
            if text.is_empty() {
                return Err(io::Error::other("the step's summary is full, at 1 MiB"));
            }
            file.write_all([gap, &text].concat().as_bytes())
        };
        append().map_err(Error::file(path))
    }

    /// Posts `markdown` on the event's pull request, or puts it in the comment that an earlier call
    /// with this `key` posted.
    pub async fn comment(&self, key: &str, markdown: &str) -> Result<(), Error> {
        let number = self.number()?;
        let token = self.token.as_deref().ok_or_else(|| {
            let fix = "give the step `GITHUB_TOKEN: ${{ github.token }}` under `env`";
            Error::input("GITHUB_TOKEN is not set", fix)
        })?;
        let root = parse_root(from_runner(&self.api, "GITHUB_API_URL")?, "GITHUB_API_URL")?;
        let api = Api::new(root, Token::new(token, "GITHUB_TOKEN")?)?;
        let repository =
            RepositoryName::parse(from_runner(&self.repository, "GITHUB_REPOSITORY")?)?;
        Thread { api: &api, repository: &repository, number }.comment(key, markdown).await
    }

    fn number(&self) -> Result<u64, Error> {
        let fix = format!("set {PULL_REQUEST} to the pull request's number");
        if let Some(text) = &self.pull_request {
            let cause = format!("{PULL_REQUEST} is {text:?}");
            return text.trim().parse().map_err(|_| Error::input(cause, fix));
        }
        let path = from_runner(&self.event, "GITHUB_EVENT_PATH")?;
        let read = || Ok(serde_json::from_slice::<Value>(&fs::read(path)?)?);
        let event = read().map_err(Error::file(path))?;
        let issue = Some(&event["issue"]).filter(|issue| issue["pull_request"].is_object());
        let number = issue.unwrap_or(&event["pull_request"])["number"].as_u64();
        number.ok_or_else(|| Error::input("this job's event has no pull request", fix))
    }
}

fn from_runner<'a, T>(value: &'a Option<T>, name: &str) -> Result<&'a T, Error> {
    let fix = "run this in a job, whose runner sets it";
    value.as_ref().ok_or_else(|| Error::input(format!("{name} is not set"), fix))
}
