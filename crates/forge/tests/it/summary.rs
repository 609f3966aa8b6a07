//! The job's summary.

use std::{fs, path::Path};

use proofmark_forge::Actions;

fn job(summary: &Path) -> Actions {
    Actions::from_vars(|name| (name == "GITHUB_STEP_SUMMARY").then(|| summary.into())).unwrap()
}

#[test]
fn outside_a_job_there_are_no_actions() {
    assert!(Actions::from_vars(|name| (name == "GITHUB_TOKEN").then(|| "t".into())).is_none());
}

#[test]
fn a_summary_is_appended_as_a_block_of_its_own() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(file.path(), "earlier").unwrap();
    job(file.path()).write_summary("# Passed").unwrap();
    assert_eq!(fs::read_to_string(file.path()).unwrap(), "earlier\n\n# Passed\n");
}

#[test]
fn summaries_together_stay_within_one_mebibyte() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let job = job(file.path());
    for title in ["first", "second"] {
        job.write_summary(&format!("{title}\n{}", "| tâche |\n".repeat(60_000))).unwrap();
    }
    assert!(job.write_summary(&"third ".repeat(20)).unwrap_err().to_string().contains("is full"));
    let text = fs::read_to_string(file.path()).unwrap();
    assert!((1_048_000..=1 << 20).contains(&text.len()), "{}", text.len());
    assert!(text.contains("\nsecond\n") && text.ends_with("does not fit here._\n"));
}
