//! Writes a chat completions request.

use std::borrow::Cow;

use proofmark_record::{Block, ToolCall};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{ECHO, IN_REASONING};
use crate::wire::{
    Outgoing,
    history::{self, NOTHING, Turn},
    is_blank,
};

type Fields = Map<String, Value>;

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    messages: Vec<Message<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    stream: bool,
    #[serde(flatten)]
    options: Fields,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum Message<'a> {
    System { content: &'a str },
    User { content: Cow<'a, str> },
    Assistant(Assistant<'a>),
    Tool { tool_call_id: &'a str, content: &'a str },
}

#[derive(Default, Serialize)]
struct Assistant<'a> {
    content: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_content: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<Call<'a>>,
    #[serde(flatten)]
    echo: Option<&'a Fields>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Call<'a> {
    id: &'a str,
    function: Invocation<'a>,
    #[serde(flatten)]
    echo: Option<&'a Fields>,
}

#[derive(Serialize)]
struct Invocation<'a> {
    name: Cow<'a, str>,
    arguments: &'a str,
}

#[derive(Serialize)]
#[serde(tag = "type", content = "function", rename_all = "snake_case")]
enum Tool<'a> {
    Function { name: &'a str, description: &'a str, parameters: &'a Value },
}

pub(in crate::wire) fn encode(outgoing: &Outgoing<'_>) -> serde_json::Result<Vec<u8>> {
    let request = outgoing.request;
    let mut messages = Vec::with_capacity(request.messages.len() + 1);
    if !is_blank(request.system) {
        messages.push(Message::System { content: request.system });
    }
    for turn in history::turns(request.messages) {
        match turn {
            Turn::Assistant(blocks) => messages.push(Message::Assistant(assistant(blocks))),
            Turn::User { results, texts } => {
                messages.extend(results.into_iter().map(|result| Message::Tool {
                    tool_call_id: &result.call_id,
                    content: &result.text,
                }));
                messages.extend(join(&texts).map(|content| Message::User { content }));
            }
        }
    }

    let tools = request.tools.iter().map(|tool| Tool::Function {
        name: &tool.name,
        description: &tool.description,
        parameters: &tool.parameters,
    });
    let mut options = outgoing.options(json!("none"));
    if outgoing.stream {
        options.entry("stream_options").or_insert(json!({ "include_usage": true }));
    }
    let Outgoing { model, stream, .. } = *outgoing;
    serde_json::to_vec(&Body { model, messages, tools: tools.collect(), stream, options })
}

fn assistant(blocks: &[Block]) -> Assistant<'_> {
    let mut message = Assistant::default();
    let (mut texts, mut thoughts, mut in_reasoning) = (Vec::new(), Vec::new(), false);
    for block in blocks {
        match block {
            Block::Text { text } if is_blank(text) => {}
            Block::Text { text } => texts.push(text.as_str()),
            Block::Thinking { text, signature: None } => thoughts.push(text.as_str()),
            // It came in the other format, so from another provider.
            Block::Thinking { signature: Some(_), .. } => {}
            Block::ToolCall(tool_call) => message.tool_calls.push(call(tool_call)),
            Block::Opaque { data } => {
                message.echo = data[ECHO].as_object().or(message.echo);
                in_reasoning |= data[IN_REASONING] == true;
            }
        }
    }
    message.content = join(&texts).or(message.tool_calls.is_empty().then_some(NOTHING.into()));
    if in_reasoning {
        message.reasoning = join(&thoughts);
    } else {
        message.reasoning_content = join(&thoughts);
    }
    message
}

fn call(call: &ToolCall) -> Call<'_> {
    // Many servers parse earlier arguments for their template, and fail the request if they cannot.
    let arguments = history::arguments(call).map_or("{}", |_| &call.arguments);
    Call {
        id: &call.id,
        function: Invocation { name: history::name(call), arguments },
        echo: call.extra.as_ref().and_then(Value::as_object),
    }
}

fn join<'a>(texts: &[&'a str]) -> Option<Cow<'a, str>> {
    match *texts {
        [] => None,
        [text] => Some(text.into()),
        _ => Some(texts.join("\n\n").into()),
    }
}
