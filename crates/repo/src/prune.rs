//! Drops the folders that removals leave empty.

use std::collections::{BTreeSet, HashMap};

use proofmark_record::{Entry, RelPath, Tree};

/// Removes each folder above one of the `removed` paths that now holds nothing. Other empty
/// folders stay.
pub fn prune_folders<'a>(tree: &mut Tree, removed: impl IntoIterator<Item = &'a RelPath>) {
    let mut suspects: BTreeSet<_> = removed.into_iter().filter_map(RelPath::parent).collect();
    if suspects.is_empty() {
        return;
    }
    let mut children = HashMap::<_, usize>::new();
    for (path, _) in tree.iter() {
        *children.entry(path.parent()).or_default() += 1;
    }
    // Deepest first, as a folder sorts before all that it holds.
    while let Some(folder) = suspects.pop_last() {
        let is_empty = children.get(&Some(folder.clone())).is_none_or(|&count| count == 0);
        if is_empty && tree.get(&folder).is_some_and(Entry::is_dir) {
            tree.remove(&folder);
            children.entry(folder.parent()).and_modify(|count| *count -= 1);
            suspects.extend(folder.parent());
        }
    }
}
