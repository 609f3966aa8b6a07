//! Keys, connections, streams and limits.

use std::{env, process::Command};

use proofmark_model::{Backend, Client, ErrorKind, Progress};
use serde_json::json;

use crate::{
    provider::*,
    server::{Ending, Response, Server},
};

fn asked_for_streams(server: &Server) -> Vec<bool> {
    server.received().iter().map(|request| request.body["stream"] == true).collect()
}

#[tokio::test]
async fn the_key_goes_in_the_header_of_its_format() {
    for api in APIS {
        let (server, client) = api.serve(&[api.done()]).await;
        ask(&client).await.unwrap();
        let headers = &server.received()[0].headers;
        assert_eq!(headers["authorization"], format!("Bearer {KEY}"));
        if api == Api::Anthropic {
            assert_eq!([&headers["x-api-key"], &headers["anthropic-version"]], [KEY, "2023-06-01"]);
        }
    }
}

#[test]
fn a_bad_address_or_key_is_refused_with_its_fix() {
    for (base_url, key, setting) in [
        ("localhost:8080", "key", "base_url"),
        ("", "key", "base_url"),
        ("http://127.0.0.1", "secret\nline", "key_env"),
    ] {
        let mut settings = Api::OpenAi.settings("");
        settings.backend =
            Backend::OpenAi { base_url: Some(base_url.into()), key: Some(key.into()) };
        let message = Client::new(settings).err().unwrap().message;
        assert!(message.contains(setting) && !message.contains("secret"), "{message}");
    }
}

#[tokio::test]
async fn a_redirect_is_reported_and_not_followed() {
    for api in APIS {
        let elsewhere = Server::start([api.done()]).await;
        let redirect = Response::new(307, "text/plain", "").header("location", &elsewhere.url);
        let error = ask(&api.serve(&[redirect]).await.1).await.unwrap_err();
        assert_eq!((error.kind, elsewhere.received().len()), (ErrorKind::Rejected, 0));
        assert!(error.message.contains(&elsewhere.url), "{error}");
    }
}

#[tokio::test]
async fn loopback_is_not_sent_through_a_proxy() {
    // The proxy is named in the environment, which only a new process can safely be given.
    let proxy = Server::start([Response::json(401, json!({}))]).await;
    let mut test = Command::new(env::current_exe().unwrap());
    test.args(["--exact", "transport::the_key_goes_in_the_header_of_its_format"]);
    test.env_clear().env("http_proxy", &proxy.url).env("ALL_PROXY", &proxy.url);
    let output = tokio::task::spawn_blocking(move || test.output()).await.unwrap().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("ok. 1 passed"), "{output:?}");
    assert!(proxy.received().is_empty());
}

#[tokio::test]
async fn calls_share_one_connection() {
    for (api, stream) in WAYS {
        let (server, client) = api.serve(&[api.says("Done.", &[]).response(stream)]).await;
        for _ in 0..3 {
            ask(&client).await.unwrap();
            tokio::task::yield_now().await;
        }
        assert!(server.received().iter().all(|request| request.connection == 0));
    }
}

#[tokio::test]
async fn streaming_starts_once_a_reply_shows_that_no_cost_would_be_lost() {
    for api in APIS {
        let gateway = api.done().header("x-litellm-version", "1");
        for (setting, response, expected) in [
            (None, api.done(), [false, true]),
            (None, gateway.clone(), [false, false]),
            (Some(true), gateway, [true, true]),
            (Some(false), api.done(), [false, false]),
        ] {
            let (server, client) = api.serve_with(&[response], |s| s.stream = setting).await;
            ask(&client).await.unwrap();
            ask(&client).await.unwrap();
            assert_eq!(asked_for_streams(&server), expected);
            let asks_for_usage = server.last_body()["stream_options"]["include_usage"] == true;
            assert_eq!(asks_for_usage, api == Api::OpenAi && expected[1]);
        }
    }
}

#[tokio::test]
async fn a_server_that_will_not_stream_is_not_asked_to_unless_the_user_insists() {
    let api = Api::OpenAi;
    let refusal = Response::json(400, api.error("", "Unknown field stream_options"));
    let (server, client) = api.serve(&[api.done(), refusal.clone(), api.done()]).await;
    for _ in 0..3 {
        ask(&client).await.unwrap();
    }
    assert_eq!(asked_for_streams(&server), [false, true, false, false]);

    let (_, client) = api.serve_with(&[refusal], |s| s.stream = Some(true)).await;
    let error = ask(&client).await.unwrap_err();
    assert!(
        error.kind == ErrorKind::Rejected && error.message.contains("stream = false"),
        "{error}"
    );
}

#[tokio::test]
async fn a_finished_stream_is_a_reply_though_its_connection_stays_open() {
    for api in APIS {
        let response = api.says("Done.", &[]).response(true).ending(Ending::Silent);
        let (reply, seen) = ask_observed(&api.serve(&[response]).await.1).await;
        assert_eq!(reply.unwrap().text(), "Done.");
        assert_eq!(seen[..2], [Progress::Sending, Progress::Receiving]);
    }
}

#[tokio::test]
async fn pings_and_padding_are_not_progress() {
    for api in APIS {
        let pings =
            [json!(": working"), json!({ "type": "ping" }), delta(json!({ "content": "" }))];
        for response in [Response::stream(&pings), Response::new(200, "application/json", " \n ")] {
            let (_, client) =
                api.serve_with(&[response], |s| s.retry_for = Default::default()).await;
            assert_eq!(ask_observed(&client).await.1, [Progress::Sending]);
        }
    }
}

#[tokio::test]
async fn a_response_with_no_end_is_cut_at_the_limit() {
    let flood =
        |status| Response::new(status, "text/plain", "x".repeat(1 << 16)).ending(Ending::Never);
    for (status, words) in [(200, "more than 64 MiB"), (500, "HTTP 500: xxx")] {
        let (_, client) =
            Api::OpenAi.serve_with(&[flood(status)], |s| s.retry_for = Default::default()).await;
        let error = ask(&client).await.unwrap_err();
        assert!(error.message.contains(words), "{error}");
    }
}
