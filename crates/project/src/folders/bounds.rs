//! Keeps the paths that a file names inside the project, links included.

use std::path::{Path, PathBuf};

use proofmark_repo::without_dots;

use crate::{
    document::Value,
    loader::{Loader, Reading},
    project::root_above,
    suggest::quote,
};

impl Loader<'_> {
    /// Whether a file in the folder `owner` may name `place`. Neither path has a link in it.
    ///
    /// A task or harness outside the project may also name what is in its own project, and the
    /// shared folders beside it, whose names start with `_`.
    pub fn may_name(&self, owner: &Path, place: &Path) -> bool {
        let is_shared_beside = || {
            let below = owner.parent().and_then(|parent| place.strip_prefix(parent).ok());
            below.is_some_and(|below| below.as_os_str().as_encoded_bytes().starts_with(b"_"))
        };
        let is_near = place.starts_with(self.root)
            || place.starts_with(owner)
            || !owner.starts_with(self.root)
                && (is_shared_beside()
                    || root_above(owner).is_some_and(|own| place.starts_with(own)));
        is_near && !self.leaves_checkout(owner, place)
    }

    /// Whether a proposal's own `path` leads to a `place` outside its checkout.
    pub fn leaves_checkout(&self, path: &Path, place: &Path) -> bool {
        let Reading::Proposal { base, .. } = self.reading else { return false };
        without_dots(path).starts_with(&base.top) && !place.starts_with(&base.top)
    }

    /// Where `written`, which is relative to `owner`, really lies. Problems go to `value`.
    pub fn locate(&self, owner: &Path, written: &str, value: &Value<'_>) -> Option<PathBuf> {
        let shown = quote(written);
        match owner.join(written).canonicalize() {
            Ok(place) if self.may_name(owner, &place) => Some(place),
            Ok(_) => value.report(format!("{shown} lies outside the project"), "move it inside"),
            Err(error) => value.report(
                format!("cannot find {shown}: {error}"),
                format!("write a path that starts from {}", owner.display()),
            ),
        }
    }

    /// As [`locate`](Self::locate), for something that an agent will see.
    pub fn locate_shared(&self, owner: &Path, written: &str, value: &Value<'_>) -> Option<PathBuf> {
        let place = self.locate(owner, written, value)?;
        if self.private.covers(&place) {
            let cause =
                "is part of the store, git's history or a task's answer, which no agent may see";
            return value.report(format!("{} {cause}", quote(written)), "name something else");
        }
        Some(place)
    }

    /// Where `path`, a part of `owner` that may be a link, really lies. A part that is not there is
    /// left for its reader to report.
    pub fn locate_part(&self, owner: &Path, path: &Path) -> Option<PathBuf> {
        let place = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        if !self.may_name(owner, &place) {
            let fix = "copy it in, or link to something inside the project";
            self.sink.report(path, "this is a link that leaves the project", fix);
            return None;
        }
        Some(place)
    }
}
