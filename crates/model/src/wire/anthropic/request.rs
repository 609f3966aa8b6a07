//! Writes a messages request, with breakpoints for the prompt cache.

use std::{borrow::Cow, fmt::Write};

use proofmark_record::{Block, ToolResult};
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::wire::{
    Outgoing,
    history::{self, NOTHING, Turn},
    is_blank,
};

/// The API has no default. A thinking budget comes on top, since it counts against the limit.
const MAX_TOKENS: u64 = 16_384;

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    system: Vec<Cached<Part<'a>>>,
    messages: Vec<Message<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Cached<Tool<'a>>>,
    stream: bool,
    #[serde(flatten)]
    options: Map<String, Value>,
}

#[derive(Serialize)]
#[serde(tag = "role", content = "content", rename_all = "snake_case")]
enum Message<'a> {
    User(Vec<Cached<Part<'a>>>),
    Assistant(Vec<Part<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Part<'a> {
    Text {
        text: &'a str,
    },
    Thinking {
        thinking: &'a str,
        signature: &'a str,
    },
    ToolUse {
        id: Cow<'a, str>,
        name: Cow<'a, str>,
        input: Map<String, Value>,
    },
    ToolResult {
        tool_use_id: Cow<'a, str>,
        content: &'a str,
        is_error: bool,
    },
    #[serde(untagged)]
    Verbatim(&'a Value),
}

#[derive(Serialize)]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: &'a Value,
}

/// Something that a cached prefix can end with.
#[derive(Serialize)]
struct Cached<T> {
    #[serde(flatten)]
    item: T,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<Breakpoint>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Breakpoint {
    Ephemeral,
}

pub(in crate::wire) fn encode(outgoing: &Outgoing<'_>) -> serde_json::Result<Vec<u8>> {
    let request = outgoing.request;
    let messages = history::turns(request.messages).map(|turn| match turn {
        Turn::Assistant(blocks) => Message::Assistant(assistant(blocks)),
        Turn::User { results, texts } => {
            let texts = texts.into_iter().map(|text| Part::Text { text });
            Message::User(unmarked(results.into_iter().map(result).chain(texts)))
        }
    });
    let tools = request.tools.iter().map(|tool| Tool {
        name: &tool.name,
        description: &tool.description,
        input_schema: &tool.parameters,
    });

    let mut options = outgoing.options(json!({ "type": "none" }));
    let thinking = options.get("thinking").and_then(|thinking| thinking["budget_tokens"].as_u64());
    options.entry("max_tokens").or_insert(MAX_TOKENS.saturating_add(thinking.unwrap_or(0)).into());

    let mut body = Body {
        model: outgoing.model,
        system: unmarked(
            (!is_blank(request.system)).then_some(Part::Text { text: request.system }),
        ),
        messages: messages.collect(),
        tools: unmarked(tools),
        stream: outgoing.stream,
        options,
    };
    // The user's own setting may have a lifetime that cannot be mixed with ours.
    if !body.options.contains_key("cache_control") {
        body.mark_for_caching();
    }
    serde_json::to_vec(&body)
}

impl Body<'_> {
    /// Marks the start that all trials share, the end of this request, and the end of the one
    /// before: the server looks back only 20 blocks for that, and parallel calls can add more.
    fn mark_for_caching(&mut self) {
        if self.system.is_empty() {
            mark_last(&mut self.tools);
        }
        mark_last(&mut self.system);
        let prompts = self.messages.iter_mut().rev().filter_map(|message| match message {
            Message::User(parts) => Some(parts),
            Message::Assistant(_) => None,
        });
        prompts.take(2).for_each(|parts| mark_last(parts));
    }
}

fn unmarked<T>(items: impl IntoIterator<Item = T>) -> Vec<Cached<T>> {
    items.into_iter().map(|item| Cached { item, cache_control: None }).collect()
}

fn mark_last<T>(items: &mut [Cached<T>]) {
    if let Some(last) = items.last_mut() {
        last.cache_control = Some(Breakpoint::Ephemeral);
    }
}

fn assistant(blocks: &[Block]) -> Vec<Part<'_>> {
    let parts = blocks.iter().filter_map(|block| match block {
        Block::Text { text } => (!is_blank(text)).then_some(Part::Text { text }),
        Block::Thinking { text, signature } => {
            signature.as_deref().map(|signature| Part::Thinking { thinking: text, signature })
        }
        Block::ToolCall(call) => Some(Part::ToolUse {
            id: id(&call.id),
            name: history::name(call),
            input: history::arguments(call).unwrap_or_default(),
        }),
        // One with no type came in the other format.
        Block::Opaque { data } => data.get("type").map(|_| Part::Verbatim(data)),
    });
    let mut parts: Vec<_> = parts.collect();
    // A turn may neither be empty nor end with thinking.
    if !matches!(parts.last(), Some(Part::Text { .. } | Part::ToolUse { .. })) {
        if parts.iter().any(|part| matches!(part, Part::ToolUse { .. })) {
            // Text after a call would part it from its result.
            let is_thought =
                |part: &mut _| matches!(part, Part::Thinking { .. } | Part::Verbatim(_));
            while parts.pop_if(is_thought).is_some() {}
        } else {
            parts.push(Part::Text { text: NOTHING });
        }
    }
    parts
}

fn result(result: &ToolResult) -> Part<'_> {
    Part::ToolResult {
        tool_use_id: id(&result.call_id),
        content: if is_blank(&result.text) { NOTHING } else { &result.text },
        is_error: result.is_error,
    }
}

/// Escapes what the API does not allow in an id, as in those that other providers give out.
fn id(id: &str) -> Cow<'_, str> {
    if id.chars().all(history::is_plain) {
        return id.into();
    }
    let mut escaped = String::new();
    for c in id.chars() {
        if history::is_plain(c) {
            escaped.push(c);
        } else {
            let _ = write!(escaped, "_{:x}_", u32::from(c));
        }
    }
    escaped.into()
}
