//! `workspace`: a starting tree that several tasks share.

use std::path::Path;

use proofmark_record::Tree;
use proofmark_repo::{is_remote, read_revision};
use url::Url;

use crate::{
    Project,
    document::{Table, Value},
    folders::without_private,
    loader::{Loader, Origin, Reading},
};

/// `dir` is the task's folder. Each workspace is read once, however many tasks name it.
pub(super) fn read(loader: &mut Loader<'_>, dir: &Path, value: &Value<'_>) -> Option<Tree> {
    let origin = if value.raw.is_table() {
        value.table(|table| git_origin(loader.reading, dir, table))?
    } else {
        match value.text()? {
            url if is_remote(&url) && !dir.join(&url).exists() => {
                let fix = r#"write workspace = { git = "URL", rev = "COMMIT" }"#;
                return value.refuse("is an address, not a folder", fix);
            }
            folder => Origin::Folder(loader.locate_shared(dir, &folder, value)?),
        }
    };
    if let (Origin::Git { url_or_path, .. }, Reading::Proposal { repositories, .. }) =
        (&origin, loader.reading)
        && !repositories.contains(url_or_path)
    {
        loader.unfetched = true;
        return None;
    }
    if !loader.workspaces.contains_key(&origin) {
        let tree = match &origin {
            Origin::Folder(place) => loader.shared(place, None, &|_| false),
            Origin::Git { url_or_path, rev } => {
                let root = match loader.reading {
                    Reading::Revision(revision) => &revision.working_root,
                    Reading::Own | Reading::Proposal { .. } => loader.root,
                };
                let cache = Project::store_dir_of(root).join("git");
                let tree = read_revision(url_or_path, rev, &cache, &mut loader.sources);
                tree.map(|tree| without_private(&tree))
            }
        };
        loader
            .workspaces
            .insert(origin.clone(), tree.map_err(|error| (error.to_string(), error.fix())));
    }
    match &loader.workspaces[&origin] {
        Ok(tree) => Some(tree.clone()),
        Err((cause, fix)) => value.report(cause, fix),
    }
}

fn git_origin(reading: Reading<'_>, dir: &Path, table: &Table<'_>) -> Option<Origin> {
    let needed = |key, fix| {
        let value = table.get(key);
        if value.is_none() {
            table.report(format!("`workspace` has no `{key}`"), fix);
        }
        value
    };
    let git = needed("git", "add the repository's URL or path");
    let rev = needed("rev", "add the commit or tag to start from").and_then(|value| value.text());
    let git = git?;
    let written = git.text()?;
    if let (Reading::Revision(revision), false) = (reading, is_remote(&written)) {
        return match revision.repository(dir, &written, &rev?) {
            Ok((place, rev)) => {
                Some(Origin::Git { url_or_path: place.to_string_lossy().into(), rev })
            }
            Err(error) => git.report(error.to_string(), error.fix()),
        };
    }
    let url_or_path = if !is_remote(&written) {
        // Like a URL, a repository's path may lead anywhere: only what was committed is read.
        match dir.join(&written).canonicalize() {
            Ok(place) => place.to_string_lossy().into_owned(),
            Err(error) => {
                let fix = format!("write a path that starts from {}", dir.display());
                return git.refuse(format!("cannot be found: {error}"), fix);
            }
        }
    } else if Url::parse(&written).is_ok_and(|url| url.password().is_some()) {
        return git.refuse("holds a password", "remove it, and use git's credential helper or SSH");
    } else {
        written
    };
    Some(Origin::Git { url_or_path, rev: rev? })
}
