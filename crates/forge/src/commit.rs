//! Makes the bot's commits. It writes objects only: no working tree, index or HEAD is involved.

use std::{collections::BTreeSet, panic, path::PathBuf};

use git2::{Commit, Index, IndexEntry, IndexTime, Oid, Repository, Signature, Tree};
use proofmark_record::{Entry, Files, RelPath};

use crate::Error;

const BOT_NAME: &str = "Proofmark";
const BOT_EMAIL: &str = "bot@proofmark.invalid";

/// A repository, by its `.git` folder.
#[derive(Clone)]
pub(crate) struct Objects(pub PathBuf);

impl Objects {
    /// Runs `work` where it may block.
    pub async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Repository) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let dir = self.0.clone();
        let task = tokio::task::spawn_blocking(move || work(&Repository::open(dir)?));
        task.await.unwrap_or_else(|error| panic::resume_unwind(error.into_panic()))
    }
}

pub(crate) struct Change {
    pub files: Files,
    pub message: String,
    pub made_on: Option<String>,
    /// The tips of the base branch and of the proposal's.
    pub base: Oid,
    pub branch: Option<Oid>,
    /// Whether it has an open pull request. If so, being behind the base is no reason to push.
    pub is_open: bool,
}

pub(crate) enum Plan {
    /// The branch holds this change already.
    Keep(Oid),
    Push(Oid),
    TakenOver,
    Conflict(Vec<String>),
    Empty,
}

impl Change {
    pub fn plan(&self, repository: &Repository) -> Result<Plan, Error> {
        let base = repository.find_commit(self.base)?;
        let old = match self.branch {
            Some(tip) if !contains(repository, self.base, tip)? => {
                Some(repository.find_commit(tip)?)
            }
            _ => None,
        };
        if old.as_ref().is_some_and(|old| !is_ours(old)) {
            return Ok(Plan::TakenOver);
        }

        let start = match &self.made_on {
            Some(name) => repository
                .revparse_single(name)
                .and_then(|found| found.peel_to_commit())
                .map_err(|_| {
                    Error::input(format!("{name:?} is not a commit here"), "fetch the base first")
                })?,
            None => base.clone(),
        };
        let changed = apply(repository, &start.tree()?, &self.files)?;
        let tree = match merge(repository, &start.tree()?, &changed, &base.tree()?)? {
            Ok(tree) if tree == base.tree_id() => return Ok(Plan::Empty),
            Ok(tree) => tree,
            Err(paths) => return Ok(Plan::Conflict(paths)),
        };
        if let Some(old) = old
            && (self.is_open || old.parent_id(0)? == self.base)
            && replay(repository, &old, &base)? == Some(tree)
        {
            return Ok(Plan::Keep(old.id()));
        }
        let bot = Signature::now(BOT_NAME, BOT_EMAIL)?;
        let (message, tree) = (format!("{}\n", self.message), repository.find_tree(tree)?);
        Ok(Plan::Push(repository.commit(None, &bot, &bot, &message, &tree, &[&base])?))
    }
}

/// The bot only ever puts one commit on the base, so the tip tells. Whoever amends or rebases that
/// commit becomes its committer.
fn is_ours(commit: &Commit) -> bool {
    let is_bot = |person: Signature| person.email_bytes() == BOT_EMAIL.as_bytes();
    commit.parent_count() == 1 && is_bot(commit.author()) && is_bot(commit.committer())
}

pub(crate) fn contains(repository: &Repository, tip: Oid, commit: Oid) -> Result<bool, Error> {
    Ok(tip == commit || repository.graph_descendant_of(tip, commit)?)
}

/// The tree that picking `commit` onto another would leave. `None` if they conflict.
pub(crate) fn replay(
    repository: &Repository,
    commit: &Commit,
    onto: &Commit,
) -> Result<Option<Oid>, Error> {
    Ok(merge(repository, &commit.parent(0)?.tree()?, &commit.tree()?, &onto.tree()?)?.ok())
}

/// The merged tree, or the paths in conflict.
fn merge(
    repository: &Repository,
    start: &Tree,
    changed: &Tree,
    onto: &Tree,
) -> Result<Result<Oid, Vec<String>>, Error> {
    if start.id() == onto.id() {
        return Ok(Ok(changed.id()));
    }
    let mut index = repository.merge_trees(start, onto, changed, None)?;
    if !index.has_conflicts() {
        return Ok(Ok(index.write_tree_to(repository)?));
    }
    let mut paths = BTreeSet::new();
    for conflict in index.conflicts()? {
        let conflict = conflict?;
        let sides = [conflict.ancestor, conflict.our, conflict.their].into_iter().flatten();
        paths.extend(sides.map(|side| String::from_utf8_lossy(&side.path).into_owned()));
    }
    Ok(Err(paths.into_iter().collect()))
}

fn apply<'r>(repository: &'r Repository, tree: &Tree, files: &Files) -> Result<Tree<'r>, Error> {
    // An index in memory. It keeps no empty folder, as git keeps none.
    let mut index = Index::new()?;
    index.read_tree(tree)?;
    for (path, entry) in files.changes.iter() {
        if path.components().any(|name| name.eq_ignore_ascii_case(b".git")) {
            return Err(Error::input(format!("{path:?} cannot be committed"), "leave `.git` out"));
        }
        if entry.is_some() {
            path.ancestors().try_for_each(|folder| index.remove_path(folder.as_path()))?;
        }
        let (content, mode) = match entry {
            Some(Entry::Dir { .. }) => {
                index.remove_path(path.as_path())?;
                continue;
            }
            None => {
                index.remove_path(path.as_path())?;
                index.remove_dir(path.as_path(), 0)?;
                continue;
            }
            Some(Entry::Link(target)) => (&target[..], 0o120_000),
            Some(Entry::File { hash, mode, .. }) => {
                let content = files.blobs.get(hash).ok_or_else(|| {
                    Error::input(
                        format!("{path:?} came without its content"),
                        "add it to the blobs",
                    )
                })?;
                (&content[..], if mode & 0o100 == 0 { 0o100_644 } else { 0o100_755 })
            }
        };
        index.remove_dir(path.as_path(), 0)?;
        index.add(&index_entry(path, repository.blob(content)?, mode))?;
    }
    Ok(repository.find_tree(index.write_tree_to(repository)?)?)
}

fn index_entry(path: &RelPath, id: Oid, mode: u32) -> IndexEntry {
    let never = IndexTime::new(0, 0);
    IndexEntry {
        ctime: never,
        mtime: never,
        dev: 0,
        ino: 0,
        mode,
        uid: 0,
        gid: 0,
        file_size: 0,
        id,
        flags: 0,
        flags_extended: 0,
        path: path.as_bytes().to_vec(),
    }
}
