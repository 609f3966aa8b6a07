//! `task import exercism`, on exercises written for these tests.

use std::os::unix::fs::symlink;

use proofmark_authoring::{Decision, Import, import_exercism, pin};

use crate::fixtures::Place;

const PYTHON: &[(&str, &str)] = &[
    (
        ".meta/config.json",
        r#"{"files": {"solution": ["twice.py"], "test": ["twice_test.py"], "example": [".meta/example.py"], "editor": ["twice_test_data.py"]}}"#,
    ),
    (
        ".meta/example.py",
        "from factors import TWO\n\ndef twice(n):\n    return n * TWO  # ANSWER\n",
    ),
    (".approaches/introduction.md", "ANSWER"),
    (".articles/speed/code/bench.py", "ANSWER"),
    (".docs/hints.md", "ANSWER"),
    (".docs/introduction.md", "\u{feff}# Première\r\n"),
    (".docs/instructions.md", "# Second {{ x }}\n"),
    (".docs/instructions.append.md", "# Third"),
    ("twice.py", "def twice(n):\n    pass\n"),
    ("factors.py", "from units import ONE\nTWO = ONE + ONE\n"),
    ("units.py", "ONE = 1\n"),
    ("expected.txt", "4"),
    ("twice_test_data.py", "INPUT = 2\n"),
    (
        "twice_test.py",
        "import unittest\nfrom twice import twice\nfrom twice_test_data import INPUT\n\nclass T(unittest.TestCase):\n    def test_it(self):\n        self.assertEqual(str(twice(INPUT)), open('expected.txt').read())\n\n    @unittest.skip('extra')\n    def test_extra(self):\n        self.fail()\n",
    ),
];

const RUST: &[(&str, &str)] = &[
    (
        ".meta/config.json",
        r#"{"files": {"solution": ["src/lib.rs", "Cargo.toml"], "test": ["tests/twice.rs"], "example": [".meta/example.rs"]}}"#,
    ),
    (
        ".meta/example.rs",
        "mod given;\npub fn twice(n: u8) -> String { itoa::Buffer::new().format(n * given::TWO).to_owned() }\n#[test]\nfn of_the_example() {}\n",
    ),
    (
        ".meta/Cargo-example.toml",
        "[package]\nname = 'twice'\nedition = '2021'\n[dependencies]\nitoa = '=1.0.15'\n",
    ),
    (".docs/instructions.md", "Double it."),
    ("Cargo.toml", "[package]\nname = 'twice'\nedition = '2021'\n"),
    ("src/lib.rs", "mod given;\npub fn twice(n: u8) -> String { n.to_string() }\n"),
    ("src/given.rs", "pub const TWO: u8 = 2;\n"),
    (
        "tests/twice.rs",
        "#[test]\nfn zero() { assert_eq!(twice::twice(0), \"0\") }\n#[test]\n#[ignore]\nfn one() { assert_eq!(twice::twice(1), \"2\") }\n",
    ),
    ("tests/unlisted.rs", "#[test]\n#[ignore]\nfn two() { assert_eq!(twice::twice(2), \"4\") }\n"),
];

const GO: &[(&str, &str)] = &[
    (
        ".meta/config.json",
        r#"{"files": {"solution": ["twice.go"], "test": ["twice_test.go"], "example": [".meta/example.go"], "editor": ["cases_test.go"]}}"#,
    ),
    (".meta/example.go", "package twice\n\nfunc Twice(n int) int { return 2 * n }\n"),
    (".docs/instructions.md", "Write `Twice`."),
    ("go.mod", "module twice\n\ngo 1.18\n"),
    ("twice.go", "package twice\n"),
    ("cases_test.go", "package twice\n\nconst four = 4\n"),
    (
        "twice_test.go",
        "package twice\n\nimport \"testing\"\n\nfunc TestIt(t *testing.T) {\n\tif Twice(2) != four {\n\t\tt.Fail()\n\t}\n}\n",
    ),
];

const JAVASCRIPT: &[(&str, &str)] = &[
    (
        ".meta/config.json",
        r#"{"files": {"solution": ["twice.js"], "test": ["twice.spec.js"], "example": [".meta/proof.ci.js"]}}"#,
    ),
    (".meta/proof.ci.js", "export const twice = (n) => 2 * n;\n"),
    (".docs/instructions.md", "Double it."),
    ("package.json", "{}"),
    ("babel.config.js", "module.exports = { presets: ['@exercism/babel-preset-javascript'] };\n"),
    ("twice.js", "export const twice = (n) => n;\n"),
    (
        "twice.spec.js",
        "import { expect, test, xtest } from '@jest/globals';\nimport { twice } from './twice';\ntest('zero', () => expect(twice(0)).toBe(0));\nxtest('one', () => expect(twice(1)).toBe(2));\nxdescribe('more', () => { xit.each([2])('of %i', (n) => expect(twice(n)).toBe(4)); });\ntest.skip(\n  'extra',\n  () => never(),\n);\nconst never = () => process.exit(1);\n",
    ),
];

const TWICE: &str = "python/exercises/practice/twice";

fn project() -> Place {
    Place::with(&[("proofmark.toml", "")])
}

fn tracks() -> Place {
    let tracks = Place::empty();
    tracks.add(TWICE, PYTHON);
    tracks
}

fn import(project: &Place, tracks: &Place, folder: &str) -> Import {
    import_exercism(&project.project(), &tracks.path(folder)).unwrap()
}

#[test]
fn files_are_sorted_so_that_the_agent_sees_no_answer_and_no_test() {
    let project = project();
    import(&project, &tracks(), "");
    assert_eq!(project.names("tasks/python-twice/repo"), ["factors.py", "twice.py", "units.py"]);
    assert_eq!(project.names("tasks/python-twice/solution"), ["twice.py"]);
    assert_eq!(
        project.names("tasks/python-twice/hidden"),
        ["expected.txt", "factors.py", "twice_test.py", "twice_test_data.py", "units.py"]
    );
    let answers: Vec<_> = project
        .files("")
        .into_iter()
        .filter(|(_, text)| text.contains("ANSWER"))
        .map(|(path, _)| path)
        .collect();
    assert_eq!(answers, ["tasks/python-twice/solution/twice.py"]);

    let task = project.select(&["exercism-python"]).tasks.remove(0);
    let start = "# Première\n\n# Second {{ x }}\n\n# Third\n\n# What to change\n\nWrite your solution in `twice.py`.";
    assert!(task.spec.starts_with(start), "{}", task.spec);
    assert_eq!(task.license.unwrap(), "MIT");
    assert_eq!(task.source.unwrap(), "exercism/python, exercises/practice/twice");
}

#[test]
fn any_folder_from_the_root_down_to_the_exercise_gives_the_same_project() {
    let tracks = tracks();
    tracks.add(
        "python",
        &[
            ("concepts/loops/.meta/config.json", "{}"),
            ("exercises/shared/.docs/help.md", ""),
            ("LICENSE", "\nZlib licence\n"),
        ],
    );
    let results =
        ["", "python", "python/exercises", "python/exercises/practice", TWICE].map(|folder| {
            let project = project();
            let import = import(&project, &tracks, folder);
            assert!(import.imported == ["python-twice"] && import.skipped.is_empty(), "{import:?}");
            project.files("")
        });
    assert!(results.iter().all(|files| *files == results[0]));
    assert!(results[0]["tasks/python-twice/task.toml"].contains("license = \"Zlib licence\""));
}

#[test]
fn importing_again_changes_nothing_even_after_pinning() {
    let (project, tracks) = (project(), tracks());
    import(&project, &tracks, "");
    pin(&project.select(&[]).tasks[0], &["a test".to_owned()].into()).unwrap();
    project.add("tasks/python-twice", &[("repo/__pycache__/twice.pyc", "")]);
    let before = project.files("");
    let again = import(&project, &tracks, "");
    assert!(
        again.unchanged == ["python-twice"]
            && again.imported.is_empty()
            && again.environments_added.is_empty()
    );
    assert_eq!(project.files(""), before);
}

#[test]
fn a_task_that_differs_is_kept_and_reported() {
    for (path, text) in [("spec.md", "Mine."), ("hidden/more_test.py", ""), ("task.toml", "")] {
        let (project, tracks) = (project(), tracks());
        import(&project, &tracks, "");
        project.add("tasks/python-twice", &[(path, text)]);
        let before = project.files("");
        let reason = import(&project, &tracks, "").skipped.remove(0).reason;
        assert!(reason.ends_with(&format!("was kept: it differs in {path}")), "{reason}");
        assert_eq!(project.files(""), before);
    }
}

#[test]
fn a_later_import_adds_to_the_suite_and_leaves_refactoring_out_of_it() {
    let (project, tracks) = (project(), tracks());
    project.add("", &[("suites/exercism-python.toml", "# Mine\ntasks = ['mine']\n")]);
    tracks.add("python/exercises/practice/tidy", PYTHON);
    let config = PYTHON[0].1.replacen('{', r#"{"blurb": "Refactor it.", "#, 1);
    tracks.add("python/exercises/practice/tidy", &[(PYTHON[0].0, &config)]);
    let import = import(&project, &tracks, "");
    assert!(
        import.imported == ["python-tidy", "python-twice"] && import.refactoring == ["python-tidy"]
    );
    assert_eq!(
        project.read("suites/exercism-python.toml"),
        "# Mine\ntasks = ['mine',\n    \"python-twice\",\n]\n"
    );
}

#[test]
fn a_broken_exercise_is_skipped_with_its_reason_and_leaves_nothing() {
    let (config, listing) = PYTHON[0];
    let cases = [
        (config, "{".to_owned(), "is not valid"),
        (config, listing.replace("twice.py", "Twice.java"), "no test runner for Java"),
        (config, listing.replace("twice_test.py", "gone.py"), "gone.py is missing"),
        (config, listing.replace("twice_test.py", "/etc/hostname"), "not a plain relative path"),
        (
            config,
            listing.replace(".meta/example.py", "../other/twice.py"),
            "not a plain relative path",
        ),
        (config, listing.replace("\"twice.py", "\".meta/example.py"), "no agent may see"),
        (config, listing.replace("\".meta/example.py\"", ""), "no example solution"),
        ("twice_test.py", "# To do".to_owned(), "no tests"),
    ];
    for (path, text, reason) in cases {
        let (project, tracks) = (project(), tracks());
        tracks.add(TWICE, &[(path, &text)]);
        let skipped = import(&project, &tracks, "").skipped.remove(0);
        assert!(
            skipped.exercise.ends_with(TWICE) && skipped.reason.contains(reason),
            "{skipped:?}"
        );
        assert_eq!(project.files(""), [("proofmark.toml".to_owned(), String::new())].into());
    }
}

#[test]
fn no_link_is_followed() {
    let outside = tracks();
    for link in [
        "",
        "/twice.py",
        "/units.py",
        "/.meta",
        "/.meta/example.py",
        "/.docs",
        "/.docs/introduction.md",
    ] {
        let (project, tracks) = (project(), tracks());
        let link = format!("{TWICE}{link}");
        std::fs::rename(tracks.path(&link), tracks.path(".moved")).unwrap();
        symlink(outside.path(&link), tracks.path(&link)).unwrap();
        let import = import(&project, &tracks, "");
        assert!(
            import.imported.is_empty() && import.skipped[0].reason.contains("is a link"),
            "{import:?}"
        );
    }
}

#[test]
fn a_folder_with_no_exercise_is_bad_input() {
    let project = project();
    for folder in ["", "missing", "proofmark.toml"] {
        assert!(
            import_exercism(&project.project(), &project.path(folder)).unwrap_err().is_bad_input()
        );
    }
}

#[tokio::test]
async fn an_exercise_of_each_language_is_admitted_with_its_switched_off_tests_required() {
    let (project, tracks) = (project(), tracks());
    for (language, files) in [("go", GO), ("javascript", JAVASCRIPT), ("rust", RUST)] {
        tracks.add(&format!("{language}/exercises/practice/twice"), files);
    }
    import(&project, &tracks, "");
    let checked = project.check(&[]).await;
    let required = checked.iter().map(|task| match &task.decision {
        Decision::Admitted { required, .. } => (task.task.as_str(), required.len()),
        other => panic!("{}: {other:?}", task.task),
    });
    let expected =
        [("go-twice", 1), ("javascript-twice", 3), ("python-twice", 1), ("rust-twice", 3)];
    assert_eq!(required.collect::<Vec<_>>(), expected);
}
