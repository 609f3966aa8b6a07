//! A user's checkout with work in progress, and a colleague's clone that pushes beside the bot.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use proofmark_forge::{Error, Forge, Proposal, Proposed, PullRequest, Settings};
use proofmark_record::{Files, RelPath};
use tempfile::TempDir;

use crate::github::git;

pub struct Bench {
    pub dir: TempDir,
    pub user: PathBuf,
    pub person: PathBuf,
}

impl Bench {
    /// `origin` is an empty repository. With none, the colleague pushes to the user's own.
    pub fn new(origin: Option<&str>) -> Self {
        let dir = tempfile::Builder::new().prefix("dépôt ").tempdir().unwrap();
        let (user, person) = (dir.path().join("user"), dir.path().join("person"));
        git(dir.path(), &["init", "--initial-branch=main", "user"]);
        fs::write(user.join("notes.txt"), "one\ntwo\nthree\nfour\nfive\nsix\n").unwrap();
        git(&user, &["add", "."]);
        git(&user, &["commit", "-m", "Start"]);
        if let Some(origin) = origin {
            git(&user, &["remote", "add", "origin", origin]);
            git(&user, &["push", "origin", "main"]);
        }
        git(dir.path(), &["clone", origin.unwrap_or("user"), "person"]);

        git(&user, &["switch", "-c", "wip"]);
        fs::write(user.join("staged.txt"), "staged").unwrap();
        git(&user, &["add", "."]);
        fs::write(user.join("notes.txt"), "unsaved").unwrap();
        script(&user.join(".git/hooks/pre-push"), "exit 1");
        Self { dir, user, person }
    }

    pub fn open(&self, settings: &Settings, secret: &str) -> Result<Forge, Error> {
        let lookup = |name: &str| (name == "SECRET").then(|| secret.to_owned());
        Forge::open_with(&self.user, settings, &self.dir.path().join("pulls"), lookup)
    }

    /// The user's files, HEAD, index and settings, and the refs that are not the bot's to move.
    pub fn users_work(&self) -> (String, Vec<Vec<u8>>) {
        let refs =
            git(&self.user, &["for-each-ref", "refs/heads/wip", "refs/remotes", "refs/tags"]);
        let status = git(&self.user, &["--no-optional-locks", "status", "--porcelain"]);
        let files = ["notes.txt", ".git/HEAD", ".git/index", ".git/config", ".git/FETCH_HEAD"];
        (
            refs + &status,
            files.map(|name| fs::read(self.user.join(name)).unwrap_or_default()).into(),
        )
    }

    /// Runs git in the colleague's clone, having fetched.
    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        git(&self.person, &["fetch", "--prune", "origin"]);
        git(&self.person, arguments)
    }

    pub fn tip(&self, branch: &str) -> String {
        self.git(&["rev-parse", &format!("origin/{branch}")])
    }

    pub fn person_commits(&self, branch: &str, file: &str, content: &str) {
        self.git(&["switch", "--detach", &format!("origin/{branch}")]);
        fs::write(self.person.join(file), content).unwrap();
        git(&self.person, &["add", "."]);
        git(&self.person, &["commit", "-m", "By a person"]);
        git(&self.person, &["push", "origin", &format!("HEAD:refs/heads/{branch}")]);
    }

    pub fn person_squashes(&self, branch: &str) {
        self.git(&["switch", "--detach", "origin/main"]);
        git(&self.person, &["merge", "--squash", &format!("origin/{branch}")]);
        git(&self.person, &["commit", "-m", "Squashed"]);
        git(&self.person, &["push", "origin", "HEAD:refs/heads/main", &format!(":{branch}")]);
    }
}

pub fn script(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, format!("#!/bin/sh\n{text}\n")).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

pub fn proposal(branch: &str, file: &str, content: &str) -> Proposal {
    let mut files = Files::default();
    files.add(RelPath::new(file).unwrap(), content.to_owned(), 0o644);
    let (title, body) = ("Fix the café".to_owned(), "Why:\r\n\r\n- a reason\r\n".to_owned());
    Proposal { branch: branch.to_owned(), title, body, files, ..Proposal::default() }
}

#[track_caller]
pub fn opened(outcome: Result<Proposed, Error>) -> PullRequest {
    match outcome {
        Ok(Proposed::Opened(pull)) => pull,
        other => panic!("not opened: {other:?}"),
    }
}
