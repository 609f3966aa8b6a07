//! Which tasks are admitted.

use proofmark_authoring::{Decision, Pins, init};

use crate::fixtures::Place;

const TEST: &str = "hidden/test_initials.py";

/// The example task, with `files` laid over it.
fn example(files: &[(&str, &str)]) -> Place {
    let place = Place::empty();
    init(place.root(), false).unwrap();
    place.add("tasks/example", files);
    place
}

async fn decision(place: &Place) -> Decision {
    let before = place.files("");
    let decision = place.check(&[]).await.remove(0).decision;
    assert_eq!(place.files(""), before);
    decision
}

async fn assert_rejected(place: &Place, expected: &str) {
    let decision = decision(place).await;
    let is_expected =
        matches!(&decision, Decision::Rejected { reason, .. } if reason.contains(expected));
    assert!(is_expected, "`{expected}` is not the reason in {decision:?}");
}

#[tokio::test]
async fn a_task_whose_reference_fails_is_rejected() {
    let place = example(&[("solution/initials.py", "def initials(name):\n    return ''\n")]);
    assert_rejected(&place, "the reference fails: 2 of 3 tests failed").await;
}

#[tokio::test]
async fn a_task_that_doing_nothing_passes_is_rejected() {
    assert_rejected(&example(&[(TEST, "def test_it():\n    pass\n")]), "doing nothing passes")
        .await;
}

#[tokio::test]
async fn a_task_with_a_flaky_reference_is_rejected() {
    // Each of the tests passes or is skipped by chance, so no two runs are alike.
    let test = "import random, pytest\nfrom initials import initials\n\n@pytest.mark.parametrize('n', range(64))\n\
        def test_it(n):\n    assert initials('a') == 'A'\n    if random.random() < 0.5:\n        pytest.skip()\n";
    assert_rejected(&example(&[(TEST, test)]), "does not pass 5 times alike").await;
}

#[tokio::test]
async fn a_task_whose_test_ids_change_is_rejected() {
    let test = "import uuid, pytest\nfrom initials import initials\n\n\
        @pytest.mark.parametrize('n', [uuid.uuid4().hex])\ndef test_it(n):\n    assert initials('a') == 'A'\n";
    assert_rejected(&example(&[(TEST, test)]), "differ from run to run").await;
}

#[tokio::test]
async fn a_task_that_a_cheat_passes_is_rejected() {
    let settings = "environment = 'python'\n[hidden]\ncommand = 'pytest --junitxml=$PROOFMARK_REPORT'\nallow_steering = ['**']\n";
    assert_rejected(&example(&[("task.toml", settings)]), "a stock cheat").await;
}

#[tokio::test]
async fn a_task_with_no_solution_is_rejected() {
    let place = example(&[]);
    std::fs::remove_dir_all(place.path("tasks/example/solution")).unwrap();
    assert_rejected(&place, "no solution").await;
}

#[tokio::test]
async fn a_task_that_no_agent_could_pass_is_rejected_with_the_cause() {
    let cases = [
        ("protected = ['initials.py']", "against the policy"),
        ("setup = 'echo no fixtures; false'", "set-up failed (exit code 1): no fixtures"),
        ("checks.command = 'exit 4'", "fails the visible checks (exit code 4)"),
        ("hidden.command = 'no-such-runner'", "not found"),
        ("generated = ['built']", "built/table.py"),
    ];
    for (setting, reason) in cases {
        let settings = format!("environment = 'python'\n{setting}\n");
        assert_rejected(
            &example(&[("task.toml", &settings), ("solution/built/table.py", "")]),
            reason,
        )
        .await;
    }
}

#[tokio::test]
async fn a_task_whose_environment_lacks_its_runner_is_rejected() {
    let place = example(&[]);
    let config = "[environments.python]\nsetup = 'python3 -m venv --without-pip /env'\n";
    place.add("", &[("proofmark.toml", config)]);
    assert_rejected(&place, "pytest").await;
}

#[tokio::test]
async fn skipped_tests_are_not_required_and_stale_pins_are_named() {
    let test = "import pytest\nfrom initials import initials\n\ndef test_a():\n    assert initials('a') == 'A'\n\n\
        @pytest.mark.skip\ndef test_b():\n    pass\n";
    let (a, b) = ("test_initials.py::test_a".to_owned(), "test_initials.py::test_b".to_owned());
    let settings = format!(
        "environment = 'python'\n[hidden]\nrunner = 'pytest'\nrequired = ['{b}', 'gone']\n"
    );
    let decision = decision(&example(&[(TEST, test), ("task.toml", &settings)])).await;
    let Decision::Admitted { required, pins, .. } = decision else { panic!("{decision:?}") };
    assert_eq!(required, [a.clone()].into());
    assert_eq!(pins, Pins::Stale { added: vec![a], removed: vec!["gone".to_owned(), b] });
}
