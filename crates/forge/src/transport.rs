//! Fetches and pushes with the `git` program. It adds objects to the repository and moves no ref
//! of it.

use std::{
    env,
    path::PathBuf,
    process::{Output, Stdio},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use git2::Oid;
use tokio::process::Command;

use crate::{
    Error,
    markdown::one_line,
    token::{MAX_QUOTED_CHARS, Token},
};

pub(crate) struct Remote {
    pub git_dir: PathBuf,
    /// What a relative `url` starts from.
    pub root: PathBuf,
    pub url: String,
    /// Whether `url` is on the forge that the token is for.
    pub takes_token: bool,
}

/// A remote, and the token of the moment.
pub(crate) struct Transport<'a> {
    pub remote: &'a Remote,
    pub token: Token,
}

impl Transport<'_> {
    pub async fn default_branch(&self) -> Result<Option<String>, Error> {
        let refs = self.run("ls-remote", &["--symref"], "HEAD").await?;
        let target =
            refs.lines().find_map(|line| line.strip_suffix("\tHEAD")?.strip_prefix("ref: "));
        Ok(target.and_then(|target| target.strip_prefix("refs/heads/")).map(str::to_owned))
    }

    /// The tip of a branch of the remote, fetched.
    pub async fn fetch(&self, branch: &str) -> Result<Option<Oid>, Error> {
        let Some(tip) = self.tip(branch).await? else { return Ok(None) };
        let options = ["--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"];
        self.run("fetch", &options, &tip.to_string()).await?;
        Ok(Some(tip))
    }

    /// Moves `branch` from `old` to `new`. Returns `false` if someone else has moved it meanwhile.
    pub async fn push(&self, branch: &str, old: Option<Oid>, new: Oid) -> Result<bool, Error> {
        let expected = old.map(|old| old.to_string()).unwrap_or_default();
        let lease = format!("--force-with-lease=refs/heads/{branch}:{expected}");
        let options =
            ["--quiet", "--no-follow-tags", "--no-recurse-submodules", "--no-signed", &lease];
        match self.run("push", &options, &format!("{new}:refs/heads/{branch}")).await {
            Ok(_) => Ok(true),
            Err(error) => match self.tip(branch).await {
                Ok(now) if now != old => Ok(now == Some(new)),
                _ => Err(error),
            },
        }
    }

    async fn tip(&self, branch: &str) -> Result<Option<Oid>, Error> {
        let name = format!("refs/heads/{branch}");
        // The pattern also matches any longer name that ends the same way.
        let refs = self.run("ls-remote", &[], &name).await?;
        let tip = refs.lines().filter_map(|line| line.split_once('\t')).find(|tip| tip.1 == name);
        Ok(tip.map(|(id, _)| id.parse()).transpose()?)
    }

    async fn run(
        &self,
        action: &'static str,
        options: &[&str],
        what: &str,
    ) -> Result<String, Error> {
        let mut git = self.git();
        git.arg(action).args(options).args(["--", "proofmark-forge", what]);
        let said = match git.output().await {
            Ok(Output { status, stdout, .. }) if status.success() => {
                return Ok(String::from_utf8_lossy(&stdout).into_owned());
            }
            Ok(Output { stderr, .. }) => String::from_utf8_lossy(&stderr).into_owned(),
            Err(error) => format!("the `git` program did not start: {error}"),
        };
        let said = said.replace(&self.basic(), "[token]").replace(self.token.expose(), "[token]");
        Err(Error::Git { action, said: one_line(&said, MAX_QUOTED_CHARS) })
    }

    fn basic(&self) -> String {
        BASE64_STANDARD.encode(format!("x-access-token:{}", self.token.expose()))
    }

    /// Settings go in the environment, where neither another user nor the disk sees them. So does
    /// the address, which may hold the user's own password.
    fn git(&self) -> Command {
        let Remote { git_dir, root, url, takes_token } = self.remote;
        let mut git = Command::new("git");
        // Git sets the first four for its hooks. A trace could write the token to a file.
        let unwanted = [
            "GIT_COMMON_DIR",
            "GIT_NAMESPACE",
            "GIT_OBJECT_DIRECTORY",
            "GIT_WORK_TREE",
            "GIT_TRACE",
            "GIT_CURL_VERBOSE",
        ];
        for (name, _) in env::vars_os() {
            if unwanted.iter().any(|start| name.as_encoded_bytes().starts_with(start.as_bytes())) {
                git.env_remove(name);
            }
        }
        let mut settings = vec![
            ("remote.proofmark-forge.url".to_owned(), url.clone()),
            ("core.hooksPath".to_owned(), "/dev/null".to_owned()),
            ("maintenance.auto".to_owned(), "false".to_owned()),
            ("gc.auto".to_owned(), "0".to_owned()),
            ("http.lowSpeedLimit".to_owned(), "1".to_owned()),
            ("http.lowSpeedTime".to_owned(), "300".to_owned()),
        ];
        if *takes_token {
            // An empty value drops the user's own. After a redirect git would send the header on.
            settings.extend([
                ("credential.helper".to_owned(), String::new()),
                (format!("http.{url}.followRedirects"), "false".to_owned()),
                (format!("http.{url}.extraHeader"), String::new()),
                (
                    format!("http.{url}.extraHeader"),
                    format!("Authorization: Basic {}", self.basic()),
                ),
            ]);
            git.env("GIT_ASKPASS", "");
        }
        let given = env::var("GIT_CONFIG_COUNT").ok().and_then(|count| count.parse().ok());
        let given: usize = given.unwrap_or(0);
        git.env("GIT_CONFIG_COUNT", (given + settings.len()).to_string());
        for (index, (key, value)) in (given..).zip(settings) {
            git.env(format!("GIT_CONFIG_KEY_{index}"), key);
            git.env(format!("GIT_CONFIG_VALUE_{index}"), value);
        }
        git.env("GIT_DIR", git_dir).env("GIT_TERMINAL_PROMPT", "0").current_dir(root);
        git.stdin(Stdio::null()).kill_on_drop(true);
        git
    }
}
