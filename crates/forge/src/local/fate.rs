//! Tells from the repository what became of a local pull request.

use git2::{Commit, DiffFormat, Oid, Repository, Sort};
use proofmark_record::Timestamp;

use super::{sheet::Sheet, tip};
use crate::{
    Error, PullRequest, State,
    commit::{contains, replay},
};

/// `next` is the pull request that followed it on the same branch.
pub(super) fn describe(
    repository: &Repository,
    sheet: &Sheet,
    next: Option<&Sheet>,
) -> Result<PullRequest, Error> {
    let Sheet { number, path, text, facts } = sheet;
    let branch = if next.is_some() { None } else { tip(repository, &facts.branch)? };
    let proposed: Oid = facts.commit.parse()?;
    // The next may hold the same change, and its merge is not this one's.
    let until = next.and_then(|next| {
        repository.find_commit(next.facts.commit.parse().ok()?).ok()?.parent_id(0).ok()
    });
    // Git drops the commit of a deleted branch in time.
    let merged = match (repository.find_commit(proposed), until.or(tip(repository, &facts.base)?)) {
        (Ok(commit), Some(base)) => merged_at(repository, &commit, base)?,
        _ => None,
    };
    let state = match (merged, branch) {
        (Some(_), _) => State::Merged,
        (None, Some(_)) => State::Open,
        (None, None) => State::Closed,
    };
    Ok(PullRequest {
        number: *number,
        url: path.display().to_string(),
        title: text.title.clone(),
        body: text.body.clone(),
        branch: facts.branch.clone(),
        base: facts.base.clone(),
        commit: branch.filter(|_| state == State::Open).unwrap_or(proposed).to_string(),
        state,
        created: facts.created,
        updated: facts.updated,
        ended: merged,
    })
}

/// When `base` first held the change: by a merge, or by a squash or a rebase, which leave another
/// commit.
fn merged_at(
    repository: &Repository,
    proposed: &Commit,
    base: Oid,
) -> Result<Option<Timestamp>, Error> {
    let parent = proposed.parent(0)?;
    let changes =
        repository.diff_tree_to_tree(Some(&parent.tree()?), Some(&proposed.tree()?), None)?;
    let Some(path) = changes.deltas().find_map(|delta| delta.new_file().path()) else {
        return Ok(None);
    };
    let at_path = |commit: &Commit| {
        let entry = commit.tree().and_then(|tree| tree.get_path(path)).ok();
        entry.map(|entry| (entry.id(), entry.filemode()))
    };
    let is_ancestor = contains(repository, base, proposed.id())?;

    let mut walk = repository.revwalk()?;
    walk.set_sorting(Sort::TOPOLOGICAL | Sort::REVERSE)?;
    walk.simplify_first_parent()?;
    walk.push(base)?;
    walk.hide(parent.id())?;
    let mut before = at_path(&parent);
    for id in walk {
        let commit = repository.find_commit(id?)?;
        let now = at_path(&commit);
        let holds_it = match is_ancestor {
            true => contains(repository, commit.id(), proposed.id())?,
            // A merge is slow, so only a commit that touches the same file is tried.
            false => {
                now != before && replay(repository, proposed, &commit)? == Some(commit.tree_id())
            }
        };
        if holds_it {
            return Ok(Some(Timestamp(commit.time().seconds().saturating_mul(1000))));
        }
        before = now;
    }
    Ok(None)
}

pub(super) fn diff(repository: &Repository, pull: &PullRequest) -> Result<String, Error> {
    let head = repository.find_commit(pull.commit.parse()?)?;
    let start = match tip(repository, &pull.base)?.filter(|_| pull.state == State::Open) {
        Some(base) => repository.find_commit(repository.merge_base(base, head.id())?)?,
        None => head.parent(0)?,
    };
    let diff = repository.diff_tree_to_tree(Some(&start.tree()?), Some(&head.tree()?), None)?;
    let mut patch = Vec::new();
    diff.print(DiffFormat::Patch, |_, _, line| {
        if let mark @ ('+' | '-' | ' ') = line.origin() {
            patch.push(mark as u8);
        }
        patch.extend_from_slice(line.content());
        true
    })?;
    Ok(String::from_utf8_lossy(&patch).into_owned())
}
