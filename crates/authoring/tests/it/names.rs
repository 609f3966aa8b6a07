//! The warning about names that only the solution gives.

use proofmark_authoring::ungiven_names;

use crate::fixtures::Place;

async fn warned(ending: &str, spec: &str, stub: &str, solution: &str, test: &str) -> Vec<String> {
    let place = Place::with(&[("proofmark.toml", "")]);
    let [stub_path, solution_path, test_path] =
        ["repo/lib", "solution/lib", "hidden/lib_test"].map(|path| format!("{path}.{ending}"));
    let parts = [(&*stub_path, stub), (&solution_path, solution), (&test_path, test)];
    place.add("tasks/t", &parts);
    place.add("tasks/t", &[("task.toml", "hidden.command = 'true'"), ("spec.md", spec)]);
    names_in(&place).await
}

async fn names_in(place: &Place) -> Vec<String> {
    let selection = place.select(&[]);
    let found = ungiven_names(&selection.tasks[0], &selection.sources).await.unwrap();
    found.into_iter().map(|found| found.name).collect()
}

#[tokio::test]
async fn a_name_is_reported_until_the_spec_or_the_workspace_gives_it() {
    let cases = [
        ("py", "def tally(x):\n    pass\n", "from lib import tally\n", "tally"),
        ("py", "\u{feff}LIMIT = 3\r\n", "import lib\nassert lib.LIMIT\n", "LIMIT"),
        ("py", "class _A:\n    def undo(self):\n        pass\n", "make().undo()\n", "undo"),
        ("ts", "export async function tally() {}\n", "import { tally } from './lib';\n", "tally"),
        ("rs", "impl A {\n    pub fn undo<'a>(&'a self) {}\n}\n", "fn t() { a.undo(); }\n", "undo"),
        ("rs", "enum _E {\n    TooLong,\n}\n", "fn t() { assert!(e == E::TooLong); }\n", "TooLong"),
        ("go", "func Tally() {}\n", "func TestA(t *testing.T) { Tally() }\n", "Tally"),
    ];
    for (ending, solution, test, name) in cases {
        assert_eq!(warned(ending, "Do it.", "", solution, test).await, [name], "{solution}");
        assert!(warned(ending, &format!("Add `{name}()`."), "", solution, test).await.is_empty());
        assert!(warned(ending, "Do it.", &format!("// {name}"), solution, test).await.is_empty());
    }
}

#[tokio::test]
async fn a_word_that_both_merely_share_is_not_reported() {
    let cases = [
        ("py", "def tally():\n    pass\n", "# tally\nprint('tally')\n\"\"\"\ntally\n\"\"\"\n"),
        ("py", "WORDS = 1\n", "WORDS = 2\nprint(WORDS)\n"),
        ("py", "def _f():\n    total = 1\n", "print(total)\n"),
        ("py", "class _A:\n    def append(self):\n        self.rows = 1\n", "[].append(rows)\n"),
        (
            "rs",
            "impl Iterator for A {\n    fn nth(&mut self) {}\n}\nfn helper() {}\n",
            "fn t() { a.nth(helper); }",
        ),
    ];
    for (ending, solution, test) in cases {
        assert_eq!(warned(ending, "Do it.", "", solution, test).await, [""; 0], "{solution}");
    }
}

#[tokio::test]
async fn a_new_module_counts_and_an_unreadable_file_gives_nothing() {
    let place = Place::with(&[
        ("proofmark.toml", ""),
        ("tasks/t/task.toml", "unreadable = ['notes.txt']"),
        ("tasks/t/spec.md", "Do it."),
        ("tasks/t/repo/notes.txt", "rounding"),
        ("tasks/t/solution/rounding.py", ""),
        ("tasks/t/hidden/test_it.py", "import rounding\n"),
    ]);
    assert_eq!(names_in(&place).await, ["rounding"]);
}
