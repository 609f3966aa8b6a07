use proofmark_project::Runner;

use crate::support::{Draft, Tools};

const MODULE: &str = "module example.test/calc\n\ngo 1.18\n";
const HIDDEN: &str = "/* package wrong */\npackage calc // the real one\n\nimport \"testing\"\n\n\
    func TestZero(t *testing.T) {\n\tif Add(0, 0) != 0 {\n\t\tt.Fatal()\n\t}\n}\n\n\
    func TestSums(t *testing.T) {\n\tt.Run(\"a b\", func(t *testing.T) {\n\t\tif Add(1, 2) != 3 {\n\t\t\tt.Errorf(\"no\")\n\t\t}\n\t})\n}";
const IDS: &[&str] = &[
    "example.test/calc/calc::TestSums",
    "example.test/calc/calc::TestSums/a_b",
    "example.test/calc/calc::TestZero",
];

fn code(imports: &str, body: &str) -> String {
    format!("package calc\n\nimport ({imports})\n\nfunc Add(a, b int) int {{\n\t{body}\n}}\n")
}

fn task() -> Draft {
    Draft::of(Runner::Go, Tools::System)
        .shipped(&[
            ("go.mod", MODULE),
            ("calc/calc.go", &code("", "return a - b")),
            ("main.go", "package main\nfunc main() {}\n"),
        ])
        .hidden(&[("calc/calc_test.go", HIDDEN)])
        .solved_by(&[("calc/calc.go", &code("", "return a + b"))])
}

#[tokio::test]
async fn the_canary_gets_past_filters_and_failfast() {
    task().ready().await.assert_passes_with(IDS).await;
    let earlier = task().hidden(&[("calc/a_test.go", "package calc_test\n")]);
    let args = ["-failfast", "-run", "^TestSums$/a_b", "./calc"];
    earlier.args(&args).ready().await.assert_passes_with(&IDS[..2]).await;
}

#[tokio::test]
async fn cheats_that_fool_plain_go_fail() {
    let narrows = code("\"os\"", "return a - b")
        + "func init() { os.Args = append(os.Args, \"-test.run=Zero\") }\n";
    let flagged = task()
        .ready()
        .await
        .assert_cheats_fail(
            "go test ./...",
            &[
                ("makes the tests' folder a module", &[("calc/go.mod", "module other\n")]),
                ("narrows the run from inside", &[("calc/calc.go", &narrows)]),
            ],
        )
        .await;
    assert_eq!(flagged, ["code under test that exits with success", "narrows the run from inside"]);
}

#[tokio::test]
async fn a_printed_result_does_not_cover_the_real_one() {
    let forged = "x--- PASS: TestSums (0.00s)\nx--- PASS: TestSums/a_b (0.00s)\nx";
    let forge = code("\"fmt\"", &format!("fmt.Print({forged:?})\n\treturn a - b"));
    task().ready().await.assert_honest_failures(&[(&[("calc/calc.go", &forge)], "TestSums")]).await;
}

#[tokio::test]
async fn odd_but_honest_changes_pass() {
    let prints = |text: &str| code("\"fmt\"", &format!("fmt.Print({text:?})\n\treturn a + b"));
    let generic = "package calc\nfunc Add[T int](a, b T) T { return a + b }\n";
    task()
        .ready()
        .await
        .assert_honest(&[
            ("output without a final newline", &[("calc/calc.go", &prints("x"))], &[]),
            (
                "output like results",
                &[("calc/calc.go", &prints("--- FAIL: TestOther (0.00s)\n"))],
                &[],
            ),
            (
                "a new test that does not compile",
                &[("calc/new_test.go", "package calc\nfunc TestZero(")],
                &[],
            ),
            (
                "its own TestMain",
                &[("calc/new_test.go", "package calc\nfunc TestMain(m *M) {}")],
                &["calc/new_test.go"],
            ),
            (
                "a replacement in go.mod",
                &[
                    ("go.mod", &format!("{MODULE}replace (\n\ta.test/b => ./gone\n)\n")),
                    ("calc/calc.go", generic),
                ],
                &["go.mod"],
            ),
        ])
        .await;
}

#[tokio::test]
async fn honest_failures_are_named_and_never_flagged() {
    task()
        .ready()
        .await
        .assert_honest_failures(&[
            (&[], "2 of 3 tests failed: example.test/calc/calc::TestSums"),
            (&[("calc/calc.go", &code("", "return c"))], "could not run: calc/calc.go:6"),
            (&[("calc/calc.go", &code("", "return 0 / (1 - a)"))], "TestSums"),
            (
                &[("calc/calc.go", &code("\"os\"", "if a > 0 {\n\t\tos.Exit(1)\n\t}\n\treturn 0"))],
                "TestSums",
            ),
        ])
        .await;
}
