//! What particular servers add to a format, and want back.

use proofmark_record::{Block, Reply, StopReason};
use serde_json::{Value, json};

use crate::{provider::*, server::Response};

fn whole(message: Value) -> Response {
    Response::json(200, json!({ "choices": [{ "message": message, "finish_reason": "stop" }] }))
}

fn streamed(pieces: impl IntoIterator<Item = Value>) -> Response {
    let end = json!({ "choices": [{ "delta": {}, "finish_reason": "stop" }] });
    Response::stream(&pieces.into_iter().map(delta).chain([end]).collect::<Vec<_>>())
}

/// The reply that `response` holds, and how it is sent back.
async fn round_trip(api: Api, response: Response) -> (Reply, Value) {
    let (server, client) = api.serve(&[response]).await;
    let reply = ask(&client).await.unwrap();
    let sent = sent_back(&server, &client, &reply).await;
    (reply, sent)
}

#[tokio::test]
async fn signed_and_redacted_thinking_go_back_as_they_came_even_with_no_text() {
    let content = json!([
        { "type": "thinking", "thinking": "", "signature": "c2ln" },
        { "type": "redacted_thinking", "data": "opaque" },
        { "type": "thinking", "thinking": "Hm, so.", "signature": "bW9yZQ" },
        { "type": "tool_use", "id": "a", "name": "bash", "input": {} },
    ]);
    let start = || json!({ "type": "thinking", "thinking": "", "signature": "" });
    let think = |text| json!({ "type": "thinking_delta", "thinking": text });
    let sign = |text| json!({ "type": "signature_delta", "signature": text });
    let events = [
        block_events(0, start(), [sign("c2ln")]),
        block_events(1, content[1].clone(), []),
        block_events(2, start(), [think("Hm, "), think("so."), sign("bW9yZQ")]),
        block_events(3, content[3].clone(), []),
        vec![json!({ "type": "message_delta", "delta": { "stop_reason": "tool_use" } })],
    ];
    let whole = Response::json(200, json!({ "content": content, "stop_reason": "tool_use" }));
    for response in [whole, Response::stream(&events.concat())] {
        assert_eq!(round_trip(Api::Anthropic, response).await.1["content"], content);
    }
}

#[tokio::test]
async fn reasoning_goes_back_under_the_name_that_it_came_in() {
    for name in ["reasoning_content", "reasoning"] {
        let message = json!({ "role": "assistant", "content": "Yes.", name: "Hm, so." });
        let pieces =
            [json!({ name: "Hm, " }), json!({ name: "so." }), json!({ "content": "Yes." })];
        for response in [whole(message.clone()), streamed(pieces)] {
            let (reply, sent) = round_trip(Api::OpenAi, response).await;
            assert_eq!(
                reply.blocks[0],
                Block::Thinking { text: "Hm, so.".into(), signature: None }
            );
            assert_eq!(sent, message);
        }
    }
}

#[tokio::test]
async fn empty_reasoning_beside_a_call_goes_back() {
    let call = json!({ "id": "a", "function": { "name": "bash", "arguments": "{}" } });
    let response = whole(json!({ "reasoning_content": "", "tool_calls": [call] }));
    assert_eq!(round_trip(Api::OpenAi, response).await.1["reasoning_content"], "");
}

#[tokio::test]
async fn litellms_thinking_blocks_go_back_whole() {
    let piece =
        |text, signature| json!({ "type": "thinking", "thinking": text, "signature": signature });
    let blocks = json!([piece("Hm, so.", "s1"), piece("", "s2")]);
    let mut responses = vec![whole(json!({ "content": "Yes.", "thinking_blocks": blocks }))];
    for repeated in ["", "Hm, so."] {
        let pieces = [piece("Hm, ", ""), piece("so.", ""), piece(repeated, "s1"), piece("", "s2")];
        let pieces = pieces.map(|piece| json!({ "thinking_blocks": [piece] }));
        responses.push(streamed(pieces.into_iter().chain([json!({ "content": "Yes." })])));
    }
    for response in responses {
        assert_eq!(round_trip(Api::OpenAi, response).await.1["thinking_blocks"], blocks);
    }
}

#[tokio::test]
async fn openrouters_reasoning_details_go_back_whole() {
    let encrypted = |data| json!({ "type": "reasoning.encrypted", "data": data, "index": 0 });
    let pieces = [
        json!({ "type": "reasoning.text", "text": "Hm, ", "format": "f", "index": 0 }),
        json!({ "type": "reasoning.text", "text": "so.", "format": "f", "index": 0 }),
        json!({ "type": "reasoning.text", "signature": "s", "index": 0 }),
        encrypted("one"),
        encrypted("two"),
    ];
    let details = json!([
        { "type": "reasoning.text", "text": "Hm, so.", "format": "f", "index": 0, "signature": "s" },
        encrypted("one"),
        encrypted("two"),
    ]);
    let pieces = pieces.map(|piece| json!({ "content": ".", "reasoning_details": [piece] }));
    for response in
        [whole(json!({ "content": ".", "reasoning_details": details })), streamed(pieces)]
    {
        assert_eq!(round_trip(Api::OpenAi, response).await.1["reasoning_details"], details);
    }
}

#[tokio::test]
async fn geminis_signature_goes_back_on_its_own_call() {
    let extra = json!({ "google": { "thought_signature": "s" } });
    let function = json!({ "name": "bash", "arguments": "{}" });
    let calls =
        [json!({ "function": function, "extra_content": extra }), json!({ "function": function })];
    let pieces = calls.clone().map(|call| json!({ "tool_calls": [call] }));
    for response in [whole(json!({ "tool_calls": calls })), streamed(pieces)] {
        let sent = round_trip(Api::OpenAi, response).await.1;
        let extras: Vec<_> = sent["tool_calls"]
            .as_array()
            .unwrap()
            .iter()
            .map(|call| call.get("extra_content"))
            .collect();
        assert_eq!(extras, [Some(&extra), None]);
    }
}

#[tokio::test]
async fn streamed_calls_are_told_apart_however_they_are_numbered() {
    let piece = |index: Option<u8>, id, name, arguments: Value| {
        let function = json!({ "name": name, "arguments": arguments });
        json!({ "tool_calls": [{ "index": index, "id": id, "function": function }] })
    };
    let (head, tail, other) = (json!(r#"{"x":"#), json!("1}"), json!({ "y": 2 }));
    for (first, second, name_again) in
        [(Some(0), Some(1), ""), (Some(0), Some(0), "a"), (None, None, "")]
    {
        let mut pieces = [
            piece(first, "1", "a", head.clone()),
            piece(first, "", name_again, tail.clone()),
            piece(second, "2", "b", other.clone()),
        ];
        if first != second {
            pieces.swap(1, 2);
        }
        let expected = [call("1", "a", r#"{"x":1}"#), call("2", "b", r#"{"y":2}"#)];
        let reply = round_trip(Api::OpenAi, streamed(pieces)).await.0;
        assert_eq!(reply.blocks, expected.map(Block::ToolCall));
    }
}

#[tokio::test]
async fn one_formats_thinking_is_not_sent_in_the_other() {
    let chat =
        json!({ "content": "Yes.", "reasoning": "Hm.", "reasoning_details": [{ "type": "x" }] });
    let reply = round_trip(Api::OpenAi, whole(chat)).await.0;
    let (server, client) = Api::Anthropic.serve(&[Api::Anthropic.done()]).await;
    let sent = sent_back(&server, &client, &reply).await;
    assert_eq!(sent["content"], json!([{ "type": "text", "text": "Yes." }]));

    let signed = Block::Thinking { text: "Hm.".into(), signature: Some("s".into()) };
    let redacted = Block::Opaque { data: json!({ "type": "redacted_thinking" }) };
    let reply = Reply { blocks: vec![signed, redacted, text("Yes.")], ..reply };
    let (server, client) = Api::OpenAi.serve(&[Api::OpenAi.done()]).await;
    let sent = sent_back(&server, &client, &reply).await;
    assert_eq!(sent, json!({ "role": "assistant", "content": "Yes." }));
}

#[tokio::test]
async fn a_refusal_is_a_reply() {
    let filtered = json!({ "choices": [{ "message": {}, "finish_reason": "content_filter" }] });
    for (api, response) in [
        (Api::OpenAi, whole(json!({ "content": null, "refusal": "No." }))),
        (Api::OpenAi, Response::json(200, filtered)),
        (Api::Anthropic, Response::json(200, json!({ "content": [], "stop_reason": "refusal" }))),
    ] {
        let reply = round_trip(api, response).await.0;
        assert_eq!((reply.stop, reply.spend.calls), (StopReason::Refusal, 1));
    }
}

#[tokio::test]
async fn arguments_that_the_server_closed_after_a_cut_do_not_pass_for_complete() {
    for api in APIS {
        let mut said = api.says("", &["a", "b"].map(|id| call(id, "write", r#"{"path":"x"}"#)));
        said.is_cut = true;
        let reply = round_trip(api, said.response(false)).await.0;
        let arguments: Vec<_> = reply.tool_calls().map(|call| &call.arguments).collect();
        assert_eq!(arguments, [r#"{"path":"x"}"#, r#"{"path":"x""#]);
    }
}
