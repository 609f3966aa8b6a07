//! One comment on a pull request, kept up to date.

use std::{collections::HashMap, fs};

use proofmark_forge::{Actions, Error};
use serde_json::json;
use tempfile::TempDir;
use wiremock::{MockServer, ResponseTemplate};

use crate::github::{
    APP_TOKEN, Effect, FORK_TOKEN, GitHub, JOB_LOGIN, JOB_TOKEN, PERSON_TOKEN, REPOSITORY, refusal,
};

const POST: &str = "POST /repos/octo/agent/issues/7/comments";

struct Job {
    github: GitHub,
    vars: HashMap<&'static str, String>,
    dir: TempDir,
}

impl Job {
    async fn new(token: &str) -> Self {
        let dir = TempDir::new().unwrap();
        let github = GitHub::start(dir.path()).await;
        let event = dir.path().join("event.json");
        fs::write(&event, json!({ "pull_request": { "number": 7 } }).to_string()).unwrap();
        let vars = HashMap::from([
            ("GITHUB_API_URL", github.api()),
            ("GITHUB_EVENT_PATH", event.display().to_string()),
            ("GITHUB_REPOSITORY", REPOSITORY.to_owned()),
            ("GITHUB_TOKEN", token.to_owned()),
        ]);
        Self { github, vars, dir }
    }

    async fn comment(&self, key: &str, text: &str) -> Result<(), Error> {
        let actions = Actions::from_vars(|name| self.vars.get(name).map(Into::into)).unwrap();
        let (key, text) = (key.to_owned(), text.to_owned());
        tokio::spawn(async move { actions.comment(&key, &text).await }).await.unwrap()
    }

    async fn error(&self) -> String {
        self.comment("gate", "text").await.unwrap_err().to_string()
    }

    fn first_lines(&self) -> Vec<String> {
        let state = self.github.state();
        state.comments.iter().map(|comment| comment.body.lines().next().unwrap().into()).collect()
    }
}

#[tokio::test]
async fn each_key_has_one_comment_which_is_updated_in_place() {
    for token in [JOB_TOKEN, PERSON_TOKEN, APP_TOKEN] {
        let job = Job::new(token).await;
        job.comment("gate", "Regressed\n\nmore").await.unwrap();
        job.comment("gate --> @all", "Other").await.unwrap();
        job.comment("gate", "Passed").await.unwrap();
        job.comment("gate", "Passed").await.unwrap();
        assert_eq!(job.first_lines(), ["Passed", "Other"]);
        assert_eq!((job.github.count(POST), job.github.count("PATCH")), (2, 1));
        assert!(!job.github.state().comments[1].body.contains("@all"));
    }
}

#[tokio::test]
async fn a_huge_comment_is_cut_and_found_again() {
    let job = Job::new(JOB_TOKEN).await;
    let rows: String =
        (0..2000).map(|task| format!("| `{task}-{}` |\n", "é🦀".repeat(20))).collect();
    for push in ["first", "second"] {
        job.comment("gate", &format!("Regressed on the {push} push\n\n{rows}")).await.unwrap();
    }
    assert_eq!(job.first_lines(), ["Regressed on the second push"]);
    let body = job.github.state().comments[0].body.clone();
    assert!((60_000..65_536).contains(&body.len()) && body.contains("` |\n\n_The rest is cut off"));
}

#[tokio::test]
async fn ours_is_found_pages_in_and_copies_by_others_are_left_alone() {
    let job = Job::new(JOB_TOKEN).await;
    job.comment("gate", "Old").await.unwrap();
    let ours = job.github.state().comments.pop().unwrap().body;
    for login in ["stranger", "ghost", "other[bot]", "github-actions"].repeat(60) {
        job.github.state().add_comment(7, login, &ours);
    }
    job.github.state().add_comment(7, JOB_LOGIN, &format!("{ours}\nquoted by another workflow"));
    job.comment("gate", "New").await.unwrap();
    job.comment("gate", "Newer").await.unwrap();
    assert_eq!(job.first_lines(), [vec!["Old"; 241], vec!["Newer"]].concat());
}

#[tokio::test]
async fn a_post_that_fails_leaves_one_comment_whether_or_not_it_landed() {
    for (effect, posts) in [(Effect::None, 2), (Effect::Done, 1), (Effect::Late, 2)] {
        let job = Job::new(JOB_TOKEN).await;
        job.github.fail(POST, effect, ResponseTemplate::new(502).set_body_string("<html>"));
        job.comment("gate", "Passed").await.unwrap();
        assert_eq!((job.first_lines(), job.github.count(POST)), (vec!["Passed".into()], posts));
    }
}

#[tokio::test]
async fn rate_limits_are_waited_out() {
    let job = Job::new(JOB_TOKEN).await;
    let spent = refusal(403, "API rate limit exceeded").insert_header("x-ratelimit-remaining", "0");
    job.github.fail("GET", Effect::None, spent.insert_header("x-ratelimit-reset", "1"));
    job.github.fail(
        POST,
        Effect::None,
        refusal(429, "Slow down").insert_header("retry-after", "0"),
    );
    job.comment("gate", "Passed").await.unwrap();
    assert_eq!(job.first_lines(), ["Passed"]);
}

#[tokio::test]
async fn a_rate_limit_that_is_long_or_does_not_end_is_reported() {
    for (seconds, times) in [("3600", 1), ("0", 5)] {
        let job = Job::new(JOB_TOKEN).await;
        for _ in 0..times {
            job.github.fail(
                "GET",
                Effect::None,
                refusal(403, "").insert_header("retry-after", seconds),
            );
        }
        assert!(job.error().await.contains("is rate limited"));
        assert_eq!(job.github.count(""), times);
    }
}

#[tokio::test]
async fn a_forks_403_says_what_it_means_and_is_not_tried_again() {
    let job = Job::new(FORK_TOKEN).await;
    let said = job.error().await;
    assert!(
        ["403", "fork", "pull-requests: write"].iter().all(|word| said.contains(word)),
        "{said}"
    );
    assert_eq!(job.github.count(POST), 1);
}

#[tokio::test]
async fn an_error_never_holds_the_token_or_a_second_line() {
    let job = Job::new(JOB_TOKEN).await;
    let echo = format!("bad {JOB_TOKEN}\n::error::forged");
    for answer in [refusal(401, &echo), ResponseTemplate::new(200).set_body_json(&echo)] {
        job.github.fail("GET", Effect::None, answer);
        let error = job.comment("gate", "text").await.unwrap_err();
        let said = format!("{error} {error:?}");
        assert!(
            said.contains("bad [token]") && !said.contains(JOB_TOKEN) && !said.contains('\n'),
            "{said}"
        );
    }
}

#[tokio::test]
async fn a_redirect_is_followed_only_within_the_api() {
    let mut job = Job::new(JOB_TOKEN).await;
    let elsewhere = MockServer::builder().start().await;
    let moved = |to: &str| ResponseTemplate::new(301).insert_header("location", to);
    job.github.fail("GET", Effect::None, moved(&elsewhere.uri()));
    assert!(job.error().await.contains("the token is not meant for"));
    assert!(elsewhere.received_requests().await.unwrap().is_empty());

    job.vars.insert("GITHUB_REPOSITORY", "octo/renamed".into());
    for method in ["GET", "POST"] {
        job.github.fail(method, Effect::None, moved("/api/v3/repos/octo/agent/issues/7/comments"));
    }
    job.comment("gate", "Passed").await.unwrap();
    assert_eq!(job.first_lines(), ["Passed"]);
}

#[tokio::test]
async fn a_job_with_no_pull_request_is_told_how_to_name_one() {
    let mut job = Job::new(JOB_TOKEN).await;
    fs::write(job.dir.path().join("event.json"), r#"{"issue": {"number": 3}}"#).unwrap();
    assert!(job.error().await.contains("set PROOFMARK_PULL_REQUEST"));
    job.vars.insert("PROOFMARK_PULL_REQUEST", "9".into());
    job.comment("gate", "Passed").await.unwrap();
    assert_eq!(job.github.state().comments[0].issue, 9);
    job.vars.insert("GITHUB_TOKEN", String::new());
    assert!(job.error().await.contains("GITHUB_TOKEN is not set"));
}
