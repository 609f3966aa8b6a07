//! Finds the shipped modules that serve the tests alone, wherever they are kept.

use std::{collections::BTreeSet, io};

use proofmark_record::RelPath;

use super::Arranger;
use crate::{
    modules::{imports, module},
    scene::Named,
};

/// Words in a path that mark a helper of the tests.
const TESTING: &[&str] =
    &["test", "testing", "testutil", "testhelper", "testlib", "assert", "assertion"];
/// Words that do so only if the module also asserts.
const HELPING: &[&str] = &["helper", "util", "support", "common", "check", "matcher"];

impl Arranger<'_, '_> {
    /// Sets aside changes to a module that tests import, that no product code imports, that the
    /// solution leaves alone, and whose name or assertions say that it judges code.
    pub(super) async fn set_helpers_aside(
        &mut self,
        is_testing: impl Fn(&RelPath) -> bool,
    ) -> io::Result<()> {
        let changed = self.undecided();
        let touched: BTreeSet<_> = changed.iter().filter_map(module).collect();
        let scene = &*self.scene;
        let is_testing = |path: &RelPath| {
            is_testing(path) || scene.is_hidden(path) || path.name() == "conftest.py"
        };
        let (tests, others): (Vec<_>, Vec<_>) = scene
            .given_files()
            .filter(|path| {
                !path.passes_through(&["node_modules", "site-packages"]) && module(path).is_some()
            })
            .cloned()
            .partition(is_testing);
        let is_subject = |path: &RelPath| match scene.task.solution {
            Some(_) => scene.reference.contains(path),
            None => scene.task.spec.contains(path.name()),
        };
        let mut helpers = others.clone();
        helpers
            .retain(|path| module(path).is_some_and(|m| touched.contains(&m)) && !is_subject(path));
        self.scene.load_paths(&helpers).await?;
        helpers.retain(|path| self.looks_like_a_helper(path));
        if helpers.is_empty() {
            return Ok(());
        }

        self.scene.load_paths(&[&tests[..], &others[..]].concat()).await?;
        let scene = &*self.scene;
        helpers.retain(|helper| {
            let uses =
                |path: &RelPath| path != helper && imports(&scene.text(scene.given(path)), helper);
            tests.iter().any(uses)
                && !others.iter().any(|path| uses(path) && !path.has_word(TESTING))
        });
        // A new package of the same name would replace the helper just as an edit does.
        let helpers: BTreeSet<_> = helpers.iter().filter_map(module).collect();
        for path in changed.iter().filter(|path| module(path).is_some_and(|m| helpers.contains(&m)))
        {
            self.set_aside(path);
        }
        Ok(())
    }

    fn looks_like_a_helper(&self, path: &RelPath) -> bool {
        let scene = &*self.scene;
        let text = scene.text(scene.base.get(path));
        let asserts = ["assert", "AssertionError", "expect(", "pytest.fail"]
            .iter()
            .any(|mark| text.contains(mark));
        // Product code asserts too, so under any other name it must stand alone.
        let is_apart = || {
            scene.task.solution.is_some() && !scene.given_files().any(|other| imports(&text, other))
        };
        path.has_word(TESTING) || asserts && (path.has_word(HELPING) || is_apart())
    }
}
