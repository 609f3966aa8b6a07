//! Keeps earlier turns valid for every server, whatever the model wrote in them.

use std::borrow::Cow;

use proofmark_record::{Block, Message, ToolCall, ToolResult};
use serde_json::{Map, Value};

use super::is_blank;

/// Stands in where servers refuse an empty text. Leaving the whole turn out would not do: many
/// chat templates need the roles to alternate.
pub(super) const NOTHING: &str = "(empty)";

const LONGEST_NAME: usize = 64;

pub(super) enum Turn<'a> {
    Assistant(&'a [Block]),
    /// All that came between two replies. Servers want the results first.
    User {
        results: Vec<&'a ToolResult>,
        texts: Vec<&'a str>,
    },
}

pub(super) fn turns(messages: &[Message]) -> impl Iterator<Item = Turn<'_>> {
    let is_reply = |message: &Message| matches!(message, Message::Assistant(_));
    messages.chunk_by(move |a, b| !is_reply(a) && !is_reply(b)).map(|run| {
        let (mut results, mut texts) = (Vec::new(), Vec::new());
        for message in run {
            match message {
                Message::Assistant(blocks) => return Turn::Assistant(blocks),
                Message::Tool(result) => results.push(result),
                Message::User(text) if is_blank(text) => {}
                Message::User(text) => texts.push(text.as_str()),
            }
        }
        if results.is_empty() && texts.is_empty() {
            texts.push(NOTHING);
        }
        Turn::User { results, texts }
    })
}

/// `None` if they were cut off, or are anything else that is not a JSON object.
pub(super) fn arguments(call: &ToolCall) -> Option<Map<String, Value>> {
    serde_json::from_str(&call.arguments).ok()
}

/// The name of a called tool. A model can make one up that the servers' pattern does not allow.
pub(super) fn name(call: &ToolCall) -> Cow<'_, str> {
    match call.name.as_str() {
        "" => "unnamed".into(),
        name if name.len() <= LONGEST_NAME && name.chars().all(is_plain) => name.into(),
        name => {
            let plain = name.chars().map(|c| if is_plain(c) { c } else { '_' });
            plain.take(LONGEST_NAME).collect()
        }
    }
}

/// Whether tool names and Anthropic's call ids may hold this character.
pub(super) fn is_plain(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}
