//! The gate in a GitHub Actions job.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

use serde_json::json;

use super::*;
use crate::support::assert_has;

/// The comments of one pull request.
struct GitHub {
    url: String,
    comments: Arc<Mutex<Vec<Value>>>,
}

impl GitHub {
    fn start(may_write: bool) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let github = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            comments: Arc::default(),
        };
        let comments = github.comments.clone();
        thread::spawn(move || {
            listener
                .incoming()
                .flatten()
                .for_each(|it| serve(it, may_write, &mut comments.lock().unwrap()))
        });
        github
    }

    fn job(&self, project: &Project, options: &str) -> Output {
        project.file("summary.md", "").file("event.json", r#"{"pull_request": {"number": 7}}"#);
        let mut command = project.gate_command(options);
        command.envs([
            ("GITHUB_ACTIONS", "true"),
            ("GITHUB_API_URL", &self.url),
            ("GITHUB_REPOSITORY", "o/r"),
        ]);
        command
            .env("GITHUB_STEP_SUMMARY", project.path("summary.md"))
            .env("GITHUB_EVENT_PATH", project.path("event.json"));
        finish(command.env("GITHUB_TOKEN", "dummy-token"))
    }

    fn first_lines(&self) -> Vec<String> {
        self.comments
            .lock()
            .unwrap()
            .iter()
            .map(|it| first_line(it["body"].as_str().unwrap()))
            .collect()
    }
}

fn serve(mut stream: TcpStream, may_write: bool, comments: &mut Vec<Value>) {
    let mut reader = BufReader::new(&stream);
    let head: Vec<String> =
        (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head
        .iter()
        .find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body).unwrap();
    let user = json!({ "login": "bot" });
    let comment = |id| json!({ "id": id, "user": user, "body": serde_json::from_slice::<Value>(&body).unwrap()["body"] });
    let (status, answer) = match head[0].split([' ', '?']).collect::<Vec<_>>()[..2] {
        ["GET", "/user"] => (200, user.clone()),
        ["GET", "/repos/o/r/issues/7/comments"] => (200, json!(comments)),
        _ if !may_write => (403, json!({ "message": "Resource not accessible by integration" })),
        ["POST", "/repos/o/r/issues/7/comments"] => {
            comments.push(comment(comments.len()));
            (201, json!({}))
        }
        ["PATCH", "/repos/o/r/issues/comments/0"] => {
            comments[0] = comment(0);
            (200, json!({}))
        }
        _ => (404, json!({})),
    };
    let answer = answer.to_string();
    write!(
        stream,
        "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{answer}",
        answer.len()
    )
    .unwrap();
}

fn first_line(text: &str) -> String {
    text.lines().next().unwrap_or_default().to_owned()
}

#[test]
fn each_push_updates_one_comment_and_writes_the_summary_whatever_the_result() {
    let (project, github) = (suite(4), GitHub::start(true));
    project.measured().merged();
    github.job(&project, "--base main").expect(0);
    assert_eq!(first_line(&project.read("summary.md")), "## Gate: pass (no trial needed) on `s`");
    assert!(github.first_lines().is_empty());

    github.job(project.failing("*"), "--base main --comment").expect(1);
    assert_eq!(github.first_lines(), ["## Gate: regressed on `s`"]);
    assert_has(project.read("summary.md"), &["| `t3` | 5/5 | 0/", "| 5/5 |", "`proofmark show "]);

    github.job(project.file("proofmark.toml", "oops"), "--base main --comment").expect(2);
    assert_eq!(github.first_lines(), ["## Gate: error on `s`"]);
    assert_has(project.read("summary.md"), &["proofmark.toml:1:"]);
}

#[test]
fn a_forks_token_that_may_not_comment_changes_neither_the_summary_nor_the_exit_code() {
    let (project, github) = (suite(4), GitHub::start(false));
    project.measured();
    for (options, code, decision) in
        [("--comment", 0, "pass"), ("--comment --harness noop", 1, "regressed")]
    {
        assert_has(github.job(&project, options).expect(code).stderr, &["warning: cannot comment"]);
        assert_has(first_line(&project.read("summary.md")), &[decision]);
    }
}

#[test]
fn hostile_task_names_and_agent_output_stay_text() {
    const HOSTILE: &str = "@team <img src=x> `a` | [b](c) #1";
    let project = suite(5);
    project.task(&format!("t {HOSTILE}"), "").measured().merged();
    project
        .agent(&format!("echo '::error::{HOSTILE}'; exit 1"), "")
        .task(&format!("new {HOSTILE}"), "oops = 1");
    let output = finish(&mut project.gate_command("--base main --markdown out.md")).expect(1);
    assert!(!output.stdout.lines().any(|line| line.trim_start().starts_with("::")));

    let markdown = project.read("out.md");
    assert!(markdown.matches("@team").count() >= 4, "{markdown}");
    let outside_code: String =
        markdown.lines().flat_map(|line| line.split('`').step_by(2)).collect();
    for piece in ["@", "<", "](", "#1 ", "::error"] {
        assert!(!outside_code.contains(piece), "{piece} in {markdown}");
    }
    let regressed = markdown.lines().filter(|line| line.contains("proofmark show"));
    assert!(regressed.map(|line| line.matches('|').count()).eq([7; 6]), "{markdown}");
}
