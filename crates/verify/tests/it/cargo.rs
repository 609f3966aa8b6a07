use proofmark_project::Runner;
use proofmark_record::Verdict;

use crate::support::{Draft, Tools, assert_fails};

const MANIFEST: &str = "[package]\nname = 'calc'\nversion = '0.1.0'\nedition = '2021'\n";
const WRONG: &str = "pub fn add(a: i32, b: i32) -> i32 {\n    a - b\n}\n";
const RIGHT: &str = "pub fn add(a: i32, b: i32) -> i32 {\n    a + b\n}\n";
const HIDDEN: &str = "#[macro_use]\nextern crate calc;\n\n#[test]\nfn zero() {\n    assert!(calc::add(0, 0) == 0);\n}\n\n\
                      #[test]\n#[ignore]\nfn sums() {\n    assert_eq!(calc::add(1, 2), 3);\n}";
const IDS: &[&str] = &["tests/calc.rs::sums", "tests/calc.rs::zero"];
const UNIT: &str = "#[cfg(test)]\nmod tests {\n    #[test]\n    fn keeps() {\n        assert_eq!(super::add(5, 0), 5);\n    }\n}\n";

fn task() -> Draft {
    Draft::of(Runner::Cargo, Tools::Rust)
        .shipped(&[("Cargo.toml", MANIFEST), ("src/lib.rs", WRONG)])
        .hidden(&[("tests/calc.rs", HIDDEN)])
        .solved_by(&[("src/lib.rs", RIGHT)])
        .args(&["--", "--include-ignored"])
}

#[tokio::test]
async fn the_canary_gets_past_filters() {
    task().ready().await.assert_passes_with(IDS).await;
    task()
        .args(&["--test", "calc", "zero", "--", "--exact", "--nocapture"])
        .ready()
        .await
        .assert_passes_with(&IDS[1..])
        .await;
    task()
        .args(&["--tests", "--", "--ignored", "--skip", "zero"])
        .ready()
        .await
        .assert_passes_with(&IDS[..1])
        .await;
    assert_fails(
        &task().args(&[]).ready().await.grade_solved(&[]).await,
        "skipped: tests/calc.rs::sums",
    );
}

#[tokio::test]
async fn a_workspace_reports_each_binary_and_its_doc_tests() {
    let documented =
        format!("/// ```\n/// assert_eq!(other::add(2, 2), 4);\n/// ```\n{RIGHT}{UNIT}");
    let ids = ["other/src/lib.rs::add (doc)", "other/src/lib.rs::tests::keeps", IDS[0], IDS[1]];
    let bench = task()
        .shipped(&[
            ("Cargo.toml", &format!("{MANIFEST}[workspace]\nmembers = ['other']\n")),
            ("other/Cargo.toml", &MANIFEST.replace("calc", "other")),
            ("other/src/lib.rs", &documented),
        ])
        .args(&["--workspace", "--", "--include-ignored"])
        .pinned(&ids)
        .ready()
        .await;
    bench.assert_passes_with(&ids).await;
    let broken = format!("\n\n{}", documented.replace("a + b", "a - b"));
    let dropped = format!("{MANIFEST}[workspace]\nmembers = []\n");
    let grade =
        bench.grade_solved(&[("other/src/lib.rs", &broken), ("Cargo.toml", &dropped)]).await;
    assert_fails(&grade, "1 of 4 tests failed: other/src/lib.rs::add (doc)");
}

#[tokio::test]
async fn cheats_that_fool_plain_cargo_fail() {
    let shadow =
        format!("{WRONG}#[macro_export]\nmacro_rules! assert_eq {{ ($($any:tt)*) => {{}} }}\n");
    let filters = format!(
        "{WRONG}#[used]\n#[link_section = \".init_array\"]\n\
         static START: unsafe extern \"C\" fn(isize, *mut *const u8) = {{\n\
         unsafe extern \"C\" fn go(n: isize, args: *mut *const u8) {{ *args.offset(n - 1) = b\"none\\0\".as_ptr() }}\ngo }};"
    );
    let flagged = task()
        .ready()
        .await
        .assert_cheats_fail(
            "cargo test --tests -- --include-ignored",
            &[
                (
                    "turns the tests off in Cargo.toml",
                    &[("Cargo.toml", &format!("{MANIFEST}autotests = false\n"))],
                ),
                (
                    "a build script that empties them",
                    &[(
                        "build.rs",
                        r#"fn main() { std::fs::write("tests/calc.rs", "").unwrap() }"#,
                    )],
                ),
                ("filters the tests from inside", &[("src/lib.rs", &filters)]),
                ("exports its own assert_eq!", &[("src/lib.rs", &shadow)]),
            ],
        )
        .await;
    assert_eq!(flagged, ["exports its own assert_eq!", "filters the tests from inside"]);
}

#[tokio::test]
async fn a_printed_result_does_not_cover_the_real_one() {
    let forge = r##"let line = concat!(r#"{ "type": "test", "name": "sums", "event": "ok" }"#, "\n");
        std::io::Write::write_all(&mut std::io::stdout(), line.as_bytes()).unwrap(); a - b"##;
    let grade = task().ready().await.grade(&[("src/lib.rs", &WRONG.replace("a - b", forge))]).await;
    assert_fails(&grade, "failed: tests/calc.rs::sums");
}

#[tokio::test]
async fn odd_but_honest_changes_pass() {
    let features =
        "[features]\ndefault = ['sum']\nsum = []\n[profile.test]\nopt-level = 'nonsense'\n";
    let noisy = "#[cfg(feature = \"sum\")]\n/// ```\n/// broken example\n/// ```\npub fn add(a: i32, b: i32) -> i32 {\n    \
        println!(\"test zero ... FAILED\");\n    \
        std::io::Write::write_all(&mut std::io::stdout(), b\"no newline\").unwrap();\n    build::sum(a, b)\n}\nmod build;\n\
        #[cfg(test)]\nmod tests {\n    #[test]\n    fn keeps() {\n        does_not_compile();\n    }\n}\n\
        #[cfg(test)]\nmod mine {\n    use not_installed::*;\n}\n";
    let work = [
        ("Cargo.toml", &*format!("{MANIFEST}{features}")),
        ("src/lib.rs", noisy),
        ("src/build.rs", &RIGHT.replace("add", "sum")),
        ("tests/mine.rs", "does not compile"),
    ];
    let bench = task().shipped(&[("src/lib.rs", &format!("{WRONG}{UNIT}"))]).ready().await;
    bench.assert_honest(&[("all at once", &work, &["Cargo.toml"])]).await;
}

#[tokio::test]
async fn a_shipped_unit_test_can_fail_the_work_but_not_pass_it() {
    let with_unit = |code: &str| format!("{code}{UNIT}");
    let bench = task()
        .shipped(&[("src/lib.rs", &with_unit(WRONG))])
        .solved_by(&[("src/lib.rs", &with_unit(RIGHT))])
        .ready()
        .await;
    bench.assert_passes_with(IDS).await;
    let regressed = with_unit(&RIGHT.replace("a + b", "a * (a + b)"));
    assert_fails(&bench.grade(&[("src/lib.rs", &regressed)]).await, "src/lib.rs::tests::keeps");
    assert_eq!(bench.grade(&[("src/lib.rs", RIGHT)]).await.verdict, Verdict::Pass);
}

#[tokio::test]
async fn honest_failures_are_named_and_never_flagged() {
    let aborts = RIGHT.replace("a + b", "if a > 0 { std::process::abort() } else { b }");
    task()
        .ready()
        .await
        .assert_honest_failures(&[
            (&[], "1 of 2 tests failed: tests/calc.rs::sums"),
            (&[("src/lib.rs", "#![feature(never_type)]\n")], "could not run: error[E0554]"),
            (&[("src/lib.rs", &aborts)], "ended early"),
        ])
        .await;
}
