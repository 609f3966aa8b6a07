//! A trial's workspace, rebuilt from its checkpoints.

use std::{io, sync::Arc};

use crate::{Changes, Contents, Event, Hash, Tree};

#[derive(Debug, Clone)]
pub struct Worktree {
    /// What the task's set-up changed; exact against the task's workspace.
    pub setup: Changes,
    /// The task's workspace after set-up.
    pub base: Arc<Tree>,
    /// The agent's work; exact against `base`.
    pub changes: Changes,
}

impl Worktree {
    /// `setup` need not be exact.
    pub fn prepared(workspace: &Arc<Tree>, setup: &Changes) -> Self {
        let mut exact = Changes::default();
        exact.extend(workspace, setup);
        let mut base = workspace.clone();
        if !exact.is_empty() {
            Arc::make_mut(&mut base).apply(&exact);
        }
        Self { setup: exact, base, changes: Changes::default() }
    }

    /// The blob of each checkpoint since the workspace was last prepared: step 1 comes first.
    pub fn steps(events: &[Event]) -> Vec<Option<Hash>> {
        let since_prepared = events
            .rsplit(|event| matches!(event, Event::Prepared { .. }))
            .next()
            .unwrap_or_default();
        let checkpoints = since_prepared.iter().filter_map(|event| match event {
            Event::Checkpoint { changes, .. } => Some(*changes),
            _ => None,
        });
        checkpoints.collect()
    }

    /// The workspace after `step`, or after the last one. `None` if it was never prepared.
    pub async fn replay(
        workspace: &Arc<Tree>,
        events: &[Event],
        step: Option<usize>,
        contents: &dyn Contents,
    ) -> io::Result<Option<Self>> {
        let prepared = events.iter().rev().find_map(|event| match event {
            Event::Prepared { changes } => Some(*changes),
            _ => None,
        });
        let Some(setup) = prepared else { return Ok(None) };
        let steps: Vec<Hash> =
            Self::steps(events).into_iter().take(step.unwrap_or(usize::MAX)).flatten().collect();
        let blobs = contents.fetch(&[setup.as_slice(), &steps].concat()).await?;
        let read = |hash: &Hash| serde_json::from_slice::<Changes>(&blobs[hash]);

        let mut worktree =
            Self::prepared(workspace, &setup.as_ref().map(read).transpose()?.unwrap_or_default());
        for hash in &steps {
            worktree.changes.extend(&worktree.base, &read(hash)?);
        }
        Ok(Some(worktree))
    }

    pub fn tree(&self) -> Tree {
        let mut tree = (*self.base).clone();
        tree.apply(&self.changes);
        tree
    }
}
