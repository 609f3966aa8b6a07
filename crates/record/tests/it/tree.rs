use std::collections::BTreeMap;

use proofmark_record::{Changes, Entry, RelPath, Tree};
use proptest::{collection::vec, prelude::*, sample::select};

type Edit = (RelPath, Option<Entry>);

/// `a.` and `a0` sort just before and just after all that `a` holds.
fn edits() -> impl Strategy<Value = Vec<Edit>> {
    let names = select(vec![&b"a"[..], b"a", b"a.", b"a0", b"\xff"]);
    let path = vec(names, 1..4).prop_map(|names| RelPath::new(names.join(&b'/')).unwrap());
    let entry = select(vec![
        None,
        Some(Entry::DIR),
        Some(Entry::Dir { mode: 0o700 }),
        Some(Entry::file(b"one", 0o644)),
        Some(Entry::file(b"one", 0o755)),
        Some(Entry::file(b"two", 0o644)),
        Some(Entry::Link(b"a".to_vec())),
    ]);
    vec((path, entry), 0..12)
}

fn edited(base: &Tree, edits: &[Edit]) -> Tree {
    let mut tree = base.clone();
    edits.iter().for_each(|edit| tree.apply(&Changes::from_iter([edit.clone()])));
    tree
}

fn tree() -> impl Strategy<Value = Tree> {
    edits().prop_map(|edits| edited(&Tree::default(), &edits))
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_tree_behaves_as_a_plain_model_of_folders_does(edits in edits()) {
        let mut model = BTreeMap::<RelPath, Entry>::new();
        for (path, entry) in &edits {
            if !entry.as_ref().is_some_and(Entry::is_dir) {
                model.retain(|other, _| other != path && !other.is_below(path));
            }
            let Some(entry) = entry else { continue };
            for folder in path.ancestors() {
                if !model.get(&folder).is_some_and(Entry::is_dir) {
                    model.insert(folder, Entry::DIR);
                }
            }
            model.insert(path.clone(), entry.clone());
        }
        let tree = edited(&Tree::default(), &edits);
        prop_assert_eq!(tree.iter().collect::<Vec<_>>(), model.iter().collect::<Vec<_>>());
    }

    #[test]
    fn the_changes_between_two_trees_turn_one_into_the_other(before in tree(), after in tree()) {
        let mut tree = before.clone();
        tree.apply(&before.changes_to(&after));
        prop_assert_eq!(tree, after);
    }

    #[test]
    fn changes_stay_exact_after_each_edit(base in tree(), edits in edits()) {
        let mut changes = Changes::default();
        for (done, (path, entry)) in edits.iter().enumerate() {
            changes.set(&base, path, entry.clone());
            let tree = edited(&base, &edits[..=done]);
            prop_assert_eq!(&changes, &base.changes_to(&tree));
            for (path, _) in &edits {
                prop_assert_eq!(changes.lookup(&base, path), tree.get(path));
            }
        }
    }

    #[test]
    fn extending_with_loose_changes_agrees_with_applying_them(
        base in tree(),
        mut tree in tree(),
        later in edits().prop_map(Changes::from_iter),
    ) {
        let mut changes = base.changes_to(&tree);
        changes.extend(&base, &later);
        tree.apply(&later);
        prop_assert_eq!(changes, base.changes_to(&tree));
    }

    #[test]
    fn trees_and_changes_survive_json(base in tree(), after in tree()) {
        let pair = (base.changes_to(&after), base);
        let json = serde_json::to_string(&pair).unwrap();
        prop_assert_eq!(serde_json::from_str::<(Changes, Tree)>(&json).unwrap(), pair);
    }
}
