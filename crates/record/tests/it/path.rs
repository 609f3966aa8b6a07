use proofmark_record::{Entry, RelPath};
use proptest::{collection::vec, prelude::*, sample::select};

/// Rich in the bytes that escaping could confuse: hex digits, broken UTF-8, slashes and dots.
fn bytes() -> impl Strategy<Value = Vec<u8>> {
    vec(prop_oneof![select(&b"0f/.\\\"\xc3\xa9\xff\xe2\x80"[..]), 1..=u8::MAX], 1..12)
}

fn path() -> impl Strategy<Value = RelPath> {
    bytes().prop_filter_map("not a plain path", |bytes| RelPath::new(bytes).ok())
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn any_path_and_link_survive_json(path in path(), target in bytes()) {
        let pair = (path, Entry::Link(target));
        let json = serde_json::to_string(&pair).unwrap();
        prop_assert_eq!(serde_json::from_str::<(RelPath, Entry)>(&json).unwrap(), pair);
    }

    #[test]
    fn the_range_below_a_folder_holds_exactly_what_is_inside(folder in path(), more in bytes()) {
        if let Ok(other) = RelPath::new([folder.as_bytes(), &more].concat()) {
            prop_assert_eq!(folder.below().contains(&other), more[0] == b'/');
            prop_assert_eq!(other.is_below(&folder), more[0] == b'/');
        }
    }
}

#[test]
fn json_cannot_name_a_path_outside_the_tree() {
    // A NUL and two hex digits stand for one byte: 2e is a dot, and 2f a slash.
    let escaped = ["\x002e\x002e/a", "\x002fa", "a\x0000", "a\0", "a\0zz", "a\0é"];
    for text in ["", ".", "..", "/a", "a/", "a//b", "a/../b", "./a"].into_iter().chain(escaped) {
        assert!(serde_json::from_value::<RelPath>(text.into()).is_err(), "{text:?}");
    }
}
