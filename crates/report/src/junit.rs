//! JUnit XML: a suite for each run and a case for each trial.

use std::time::Duration;

use proofmark_record::Outcome;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use crate::{
    Error,
    files::SIGNATURE,
    model::{Case, Report, RunResult, Standing},
    words,
};

const NAME: usize = 300;
const MESSAGE: usize = 500;

pub fn render(report: &Report) -> Result<Vec<u8>, Error> {
    let mut junit = quick_junit::Report::new(SIGNATURE);
    junit.add_test_suites(report.runs.iter().map(suite));
    let mut xml = Vec::new();
    junit.serialize(&mut xml).map_err(Error::render)?;
    Ok(xml)
}

fn suite(run: &RunResult) -> TestSuite {
    let scripted = if run.scripted { " (scripted)" } else { "" };
    let name = format!("{}{scripted}", run.id.line(NAME));
    let mut suite = TestSuite::new(&name);
    let mut property = |name: &str, value: &str| _ = suite.add_property((name, value));
    property("scripted", &run.scripted.to_string());
    property("pass_rate", &words::pass_rate(run));
    property("trials", &words::scored(run.trials));
    for subject in &run.under_test {
        property("harness_version", &subject.harness_version.line(NAME));
        property("harness_hash", &subject.harness_hash.to_string());
        subject.model.iter().for_each(|model| property("model", &model.name.line(NAME)));
    }
    let ms = run.cases.iter().fold(0, |sum, case| case.ms.saturating_add(sum));
    suite.set_time(Duration::from_millis(ms));
    // CI services match cases across builds by class and name, so neither holds the run's id.
    let class = quick_junit::XmlString::new(format!("proofmark{scripted}"));
    suite.add_test_cases(run.cases.iter().map(|case| {
        let name = format!("{} [{}]", case.task.line(NAME), case.repeat);
        let mut test = TestCase::new(name, status(case));
        (test.classname, test.time) = (Some(class.clone()), Some(Duration::from_millis(case.ms)));
        test
    }));
    suite
}

fn status(case: &Case) -> TestCaseStatus {
    let mut status = match case.standing {
        Standing::Passed => return TestCaseStatus::success(),
        Standing::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Standing::Unscored => TestCaseStatus::non_success(NonSuccessKind::Error),
        Standing::Unfinished
        | Standing::Replayed
        | Standing::Fallback
        | Standing::Continued
        | Standing::Ungraded => TestCaseStatus::skipped(),
    };
    let why = case.standing.words();
    match (case.standing, &case.cause) {
        (Standing::Failed, Some(cause)) => status.set_message(cause.line(MESSAGE)),
        (_, Some(cause)) => status.set_message(format!("{why}: {}", cause.line(MESSAGE))),
        (_, None) => status.set_message(why),
    };
    if matches!(case.standing, Standing::Failed | Standing::Unscored) {
        status.set_type(case.outcome.unwrap_or(Outcome::Error).as_str());
        status.set_description(format!("proofmark show {}", case.trial.line(NAME)));
    }
    status
}
