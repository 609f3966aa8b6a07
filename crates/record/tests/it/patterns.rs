use proofmark_record::{Patterns, RelPath};

#[test]
fn patterns_match_as_a_gitignore_would() {
    let table: &[(&str, &[&str], &[&str])] = &[
        (
            "payments/**",
            &["payments", "payments/a", "payments/a/b"],
            &["payments2", "x/payments/a"],
        ),
        ("payments", &["payments", "payments/a", "x/payments/a"], &["payments.py", "Payments"]),
        ("payments/", &["payments/a", "x/payments/a"], &["payments2/a"]),
        ("/target", &["target", "target/a"], &["src/target/mod.rs"]),
        ("./a.py", &["a.py"], &["x/a.py"]),
        ("src/a.py", &["src/a.py"], &["x/src/a.py", "src"]),
        ("*.lock", &["a.lock", ".lock", "x/a.lock", "a.lock/b", "new\nline.lock"], &["a.locks"]),
        ("src/*.py", &["src/a.py"], &["src/x/a.py", "a.py"]),
        ("src/**/*.py", &["src/a.py", "src/x/y/a.py", "src/new\nline/a.py"], &["a.py", "src/a.rs"]),
        ("**/tests/**", &["tests", "x/tests/a"], &["tests2/a"]),
        ("**", &["a", "a/b"], &[]),
        ("/**", &["a", "a/b"], &[]),
        ("./**", &["a", "a/b"], &[]),
        ("*.{js,ts}", &["a.js", "x/a.ts"], &["a.rs"]),
        ("a?[0-9]", &["ab1"], &["a/1", "abc"]),
        (r"app/\[id\]", &["app/[id]/page.tsx"], &["app/i"]),
        ("café/**", &["café/a"], &["cafe/a"]),
    ];
    for (pattern, matched, unmatched) in table {
        let patterns = Patterns::new([*pattern]).unwrap();
        let matches = |path: &str| patterns.matches(&RelPath::new(path).unwrap());
        matched.iter().for_each(|path| assert!(matches(path), "{pattern} misses {path:?}"));
        unmatched.iter().for_each(|path| assert!(!matches(path), "{pattern} matches {path:?}"));
    }
}

#[test]
fn a_name_that_is_not_utf8_does_not_escape_a_pattern() {
    let patterns = Patterns::new(["payments/**", "*.lock"]).unwrap();
    for path in [&b"payments/\xff"[..], b"\xff/\xfe.lock"] {
        assert!(patterns.matches(&RelPath::new(path).unwrap()));
    }
}

#[test]
fn a_pattern_that_could_never_match_is_refused() {
    for pattern in ["", "/", "!a", "../a", "a/../b", "[a", "{a"] {
        assert_eq!(Patterns::new(["fine", pattern]).unwrap_err().pattern, pattern);
    }
}

#[test]
fn patterns_are_stored_as_written_and_still_match() {
    let json = serde_json::to_string(&Patterns::new(["b/", "*.a"]).unwrap()).unwrap();
    assert_eq!(json, r#"["b/","*.a"]"#);
    let read: Patterns = serde_json::from_str(&json).unwrap();
    assert!(read.matches(&RelPath::new("b/c").unwrap()));
}
