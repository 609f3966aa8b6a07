//! Pull requests and comments on a real Gitea, which the test starts on loopback.

use std::{
    collections::HashMap,
    fs::{self, File},
    net::TcpListener,
    os::unix::fs::PermissionsExt,
    process::{Child, Command},
    time::Duration,
};

use proofmark_forge::{Actions, Error, Kind, Settings, State};
use proofmark_record::Timestamp;
use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    bench::{Bench, proposal},
    github::git,
    lifecycle,
};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/services/gitea");

struct Gitea {
    process: Child,
    host: String,
    dir: TempDir,
}

impl Gitea {
    fn start() -> Self {
        let dir = tempfile::Builder::new()
            .permissions(fs::Permissions::from_mode(0o755))
            .tempdir()
            .unwrap();
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let log = File::create(dir.path().join("log")).unwrap();
        let mut command = Command::new(SCRIPT);
        command.arg(dir.path().join("gitea")).arg(address.port().to_string());
        let process = command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
        Self { process, host: address.to_string(), dir }
    }

    fn token(&self) -> String {
        fs::read_to_string(self.dir.path().join("gitea/token"))
            .unwrap_or_default()
            .trim()
            .to_owned()
    }

    async fn try_call(&self, method: Method, route: &str, body: &Value) -> reqwest::Result<Value> {
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
        let request = client.request(method, format!("http://{}/api/v1/{route}", self.host));
        let request = request.bearer_auth(self.token()).header("content-type", "application/json");
        let answer = request.body(body.to_string()).send().await?.error_for_status()?;
        Ok(serde_json::from_slice(&answer.bytes().await?).unwrap_or_default())
    }

    /// Keeps trying, because Gitea takes a while to start, and to find a pull request mergeable.
    async fn call(&mut self, method: Method, route: &str, body: Value) -> Value {
        let mut tries = 0;
        loop {
            let error = match self.try_call(method.clone(), route, &body).await {
                Ok(answer) => return answer,
                Err(error) => error,
            };
            tries += 1;
            if tries > 900 || self.process.try_wait().unwrap().is_some() {
                panic!("{error}\n{}", fs::read_to_string(self.dir.path().join("log")).unwrap());
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    }
}

impl Drop for Gitea {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[tokio::test]
async fn pull_requests_are_opened_updated_and_found_again_on_a_real_gitea() {
    let mut gitea = Gitea::start();
    gitea.call(Method::POST, "user/repos", json!({ "name": "agent", "private": true })).await;
    let (host, token) = (gitea.host.clone(), gitea.token());
    let bench = Bench::new(Some(&format!("http://bot:{token}@{host}/bot/agent.git")));
    git(&bench.user, &["remote", "set-url", "origin", &format!("http://{host}/bot/agent.git")]);
    // Gitea takes a moment to see that the repository is no longer empty.
    gitea.call(Method::GET, "repos/bot/agent/pulls", Value::Null).await;
    let settings = Settings {
        kind: Some(Kind::Gitea),
        token_env: Some("SECRET".into()),
        ..Settings::default()
    };
    let forge = bench.open(&settings, &token).unwrap();

    let gitea = tokio::sync::Mutex::new(gitea);
    lifecycle::check(&bench, &forge, async |pull, state| {
        let route = format!("repos/bot/agent/pulls/{}", pull.number);
        let (method, route, body) = match state {
            State::Merged => (
                Method::POST,
                route + "/merge",
                json!({ "Do": "squash", "delete_branch_after_merge": true }),
            ),
            _ => (Method::PATCH, route, json!({ "state": "closed" })),
        };
        gitea.lock().await.call(method, &route, body).await;
    })
    .await;
    let age = Timestamp::now().0 - forge.read(1).await.unwrap().created.0;
    assert!(age.abs() < 3_600_000, "the server's zone was misread by {age} ms");

    let vars = HashMap::from([
        ("GITHUB_ACTIONS", "true".to_owned()),
        ("GITHUB_API_URL", format!("http://{host}/api/v1")),
        ("GITHUB_REPOSITORY", "bot/agent".to_owned()),
        ("GITHUB_TOKEN", token),
        ("PROOFMARK_PULL_REQUEST", "3".to_owned()),
    ]);
    let actions = Actions::from_vars(|name| vars.get(name).map(Into::into)).unwrap();
    for text in ["Regressed", "Passed"] {
        actions.comment("gate", text).await.unwrap();
    }
    let comments = gitea
        .lock()
        .await
        .call(Method::GET, "repos/bot/agent/issues/3/comments", Value::Null)
        .await;
    let [comment] = &comments.as_array().unwrap()[..] else { panic!("{comments}") };
    assert!(comment["body"].as_str().unwrap().starts_with("Passed\n"));

    let stranger = bench.open(&settings, "wrong-token").unwrap();
    let error = stranger.propose(&proposal("bot/x", "x.txt", "x")).await.unwrap_err();
    assert!(
        matches!(error, Error::Git { .. }) && !error.to_string().contains("wrong-token"),
        "{error}"
    );
}
