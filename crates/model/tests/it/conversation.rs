//! Replies are read as written, and go back in a form that every server accepts.

use std::collections::HashSet;

use proofmark_model::{Client, ErrorKind, Request};
use proofmark_record::{Block, Message, StopReason};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use crate::provider::*;

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24, rng_seed: RngSeed::Fixed(1), ..Default::default()
    })]

    #[test]
    fn a_reply_reads_the_same_in_every_way(
        words in "x(?s:.){0,12}",
        calls in prop::collection::vec(("[a-z]{1,6}", "(?s:.){0,8}"), 0..4),
    ) {
        let calls: Vec<_> = (calls.iter().enumerate())
            .map(|(n, (name, a))| call(&format!("id{n}"), name, &json!({ "a": { "b": a } }).to_string()))
            .collect();
        let blocks: Vec<_> =
            [text(&words)].into_iter().chain(calls.iter().cloned().map(Block::ToolCall)).collect();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        for (api, stream) in WAYS {
            let reply = runtime.block_on(async {
                ask(&api.serve(&[api.says(&words, &calls).response(stream)]).await.1).await.unwrap()
            });
            prop_assert_eq!(&reply.blocks, &blocks);
            prop_assert_eq!(reply.stop, StopReason::Complete);
            prop_assert_eq!(reply.served_by.as_deref(), Some("m-1"));
        }
    }
}

fn two_calls_and_their_results() -> [Message; 6] {
    let calls = [call("a", "bash", r#"{"x":1}"#), call("b", "bash", "{}")].map(Block::ToolCall);
    let turn = Message::Assistant(calls.into());
    [user("One."), user("Two."), turn, result("a", "1"), user("Three."), result("b", "2")]
}

#[tokio::test]
async fn a_chat_request_puts_results_right_after_their_calls() {
    let (server, client) = Api::OpenAi.serve(&[Api::OpenAi.done()]).await;
    send(&client, &two_calls_and_their_results()).await.unwrap();
    let call = |id, arguments| json!({ "type": "function", "id": id, "function": { "name": "bash", "arguments": arguments } });
    let tool =
        json!({ "name": "bash", "description": "Runs it.", "parameters": { "type": "object" } });
    let expected = json!({
        "model": "some-model",
        "stream": false,
        "tools": [{ "type": "function", "function": tool }],
        "messages": [
            { "role": "system", "content": "Be brief." },
            { "role": "user", "content": "One.\n\nTwo." },
            { "role": "assistant", "content": null, "tool_calls": [call("a", r#"{"x":1}"#), call("b", "{}")] },
            { "role": "tool", "tool_call_id": "a", "content": "1" },
            { "role": "tool", "tool_call_id": "b", "content": "2" },
            { "role": "user", "content": "Three." },
        ],
    });
    assert_eq!(server.last_body(), expected);
}

#[tokio::test]
async fn a_messages_request_merges_turns_and_marks_the_cache() {
    let (server, client) = Api::Anthropic.serve(&[Api::Anthropic.done()]).await;
    send(&client, &two_calls_and_their_results()).await.unwrap();
    let marked =
        |text| json!({ "type": "text", "text": text, "cache_control": { "type": "ephemeral" } });
    let expected = json!({
        "model": "some-model",
        "stream": false,
        "max_tokens": 16384,
        "system": [marked("Be brief.")],
        "tools": [{ "name": "bash", "description": "Runs it.", "input_schema": { "type": "object" } }],
        "messages": [
            { "role": "user", "content": [{ "type": "text", "text": "One." }, marked("Two.")] },
            { "role": "assistant", "content": [
                { "type": "tool_use", "id": "a", "name": "bash", "input": { "x": 1 } },
                { "type": "tool_use", "id": "b", "name": "bash", "input": {} },
            ] },
            { "role": "user", "content": [
                { "type": "tool_result", "tool_use_id": "a", "content": "1", "is_error": false },
                { "type": "tool_result", "tool_use_id": "b", "content": "2", "is_error": false },
                marked("Three."),
            ] },
        ],
    });
    assert_eq!(server.last_body(), expected);
}

#[tokio::test]
async fn a_long_conversation_stays_within_the_limit_on_breakpoints() {
    let turns = (0..9).flat_map(|_| [user("Go."), Message::Assistant(vec![text("No.")])]);
    let (server, client) = Api::Anthropic.serve(&[Api::Anthropic.done()]).await;
    send(&client, &turns.chain([user("Go.")]).collect::<Vec<_>>()).await.unwrap();
    assert_eq!(server.last_body().to_string().matches("cache_control").count(), 3);
}

#[tokio::test]
async fn arguments_that_are_no_object_are_kept_as_written_and_go_back_empty() {
    for (api, stream) in WAYS {
        for written in [r#"{"command": "ech"#, "[1]", r#"{"a":"\ud83d"}"#, ""] {
            let mut said = api.says("", &[call("a", "bash", written)]);
            said.is_cut = true;
            let (server, client) = api.serve(&[said.response(stream)]).await;
            let reply = ask(&client).await.unwrap();
            assert_eq!(reply.blocks, [Block::ToolCall(call("a", "bash", written))]);
            assert_eq!(reply.stop, StopReason::Length);

            let sent = sent_back(&server, &client, &reply).await;
            match api {
                Api::OpenAi => assert_eq!(sent["tool_calls"][0]["function"]["arguments"], "{}"),
                Api::Anthropic => assert_eq!(sent["content"][0]["input"], json!({})),
            }
        }
    }
}

#[tokio::test]
async fn a_finished_call_with_no_arguments_has_an_empty_object() {
    for (api, stream) in WAYS {
        let (_, client) = api.serve(&[api.says("", &[call("a", "ls", "")]).response(stream)]).await;
        assert_eq!(ask(&client).await.unwrap().blocks, [Block::ToolCall(call("a", "ls", "{}"))]);
    }
}

/// How an assistant turn of these blocks is sent.
async fn sent(api: Api, blocks: &[Block]) -> Value {
    let (server, client) = api.serve(&[api.done()]).await;
    let mut reply = ask(&client).await.unwrap();
    reply.blocks = blocks.into();
    sent_back(&server, &client, &reply).await
}

#[tokio::test]
async fn blank_text_beside_a_call_is_left_out() {
    let blocks = [text(""), text("\n"), Block::ToolCall(call("a", "bash", "{}"))];
    assert_eq!(sent(Api::OpenAi, &blocks).await["content"], Value::Null);
    assert_eq!(sent(Api::Anthropic, &blocks).await["content"].as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn a_turn_with_nothing_to_send_ends_in_a_stand_in() {
    let thinking = |signature| Block::Thinking { text: "Hm.".into(), signature };
    for blocks in [vec![], vec![text(" ")], vec![thinking(None)], vec![thinking(Some("s".into()))]]
    {
        assert_eq!(sent(Api::OpenAi, &blocks).await["content"], "(empty)");
        let turn = sent(Api::Anthropic, &blocks).await;
        assert_eq!(turn["content"].as_array().unwrap().last().unwrap()["text"], "(empty)");
    }
}

#[tokio::test]
async fn names_and_ids_that_a_server_would_refuse_are_made_plain() {
    let blocks = [Block::ToolCall(call("functions.x:0", "read file!", "{}"))];
    assert_eq!(sent(Api::OpenAi, &blocks).await["tool_calls"][0]["function"]["name"], "read_file_");

    let (server, client) = Api::Anthropic.serve(&[Api::Anthropic.done()]).await;
    let turn = Message::Assistant(blocks.into());
    send(&client, &[user("Go."), turn, result("functions.x:0", "")]).await.unwrap();
    let messages = &server.last_body()["messages"];
    let (call, result) = (&messages[1]["content"][0], &messages[2]["content"][0]);
    assert_eq!([&call["id"], &result["tool_use_id"]], ["functions_2e_x_3a_0"; 2]);
    assert_eq!([&call["name"], &result["content"]], ["read_file_", "(empty)"]);
}

#[tokio::test]
async fn call_ids_are_unique_across_the_conversation() {
    for (api, stream) in WAYS {
        let calls = ["", "same", "same", "call00001"].map(|id| call(id, "bash", "{}"));
        let (_, client) = api.serve(&[api.says("", &calls).response(stream)]).await;
        let (mut messages, mut ids) = (vec![user("Go.")], HashSet::new());
        for _ in 0..3 {
            let reply = send(&client, &messages).await.unwrap();
            ids.extend(reply.tool_calls().map(|call| call.id.clone()));
            messages.push(Message::Assistant(reply.blocks));
        }
        assert!(ids.len() == 12 && ids.contains("same") && !ids.contains(""), "{ids:?}");
    }
}

#[tokio::test]
async fn the_choice_of_tool_follows_the_request_over_the_params() {
    for (api, none) in [(Api::OpenAi, json!("none")), (Api::Anthropic, json!({ "type": "none" }))] {
        let (server, client) = api
            .serve_with(&[api.done()], |s| {
                _ = s.params.insert("tool_choice".into(), json!("theirs"))
            })
            .await;
        let (messages, tools) = ([user("Go.")], tools());
        for (tools, may_call_tools, choice) in [
            (&tools[..], true, Some(json!("theirs"))),
            (&tools, false, Some(none)),
            (&[], false, None),
        ] {
            let request = Request { system: "", messages: &messages, tools, may_call_tools };
            client.complete(&request, &|_| {}).await.unwrap();
            let body = server.last_body();
            assert_eq!(body.get("tool_choice"), choice.as_ref());
            assert_eq!(body.get("tools").is_some(), !tools.is_empty());
        }
    }
}

#[tokio::test]
async fn params_are_passed_on_and_replace_defaults() {
    for (api, params, max_tokens) in [
        (Api::OpenAi, json!({ "max_tokens": 5, "temperature": 0.5 }), 5),
        (Api::Anthropic, json!({ "max_tokens": 5, "temperature": 0.5 }), 5),
        (Api::Anthropic, json!({ "thinking": { "budget_tokens": 30_000 } }), 46_384),
    ] {
        let params = params.as_object().unwrap();
        let (server, client) = api.serve_with(&[api.done()], |s| s.params = params.clone()).await;
        ask(&client).await.unwrap();
        let body = server.last_body();
        assert!(params.iter().all(|(name, value)| body[name] == *value), "{body}");
        assert_eq!(body["max_tokens"], max_tokens);
    }
}

#[test]
fn params_cannot_replace_the_request_itself() {
    for name in ["model", "messages", "system", "tools", "stream"] {
        let mut settings = Api::OpenAi.settings("http://127.0.0.1");
        settings.params.insert(name.into(), json!(true));
        let error = Client::new(settings).err().unwrap();
        assert_eq!(error.kind, ErrorKind::Rejected);
        assert!(error.message.contains(&format!("cannot set `{name}`")), "{error}");
    }
}
