//! Makes the ids of tool calls unique across a conversation.

use std::collections::HashSet;

use proofmark_record::{Block, Message};

/// Gives a fresh id to each call of `reply` whose id is blank or was used before.
pub(crate) fn make_unique(reply: &mut [Block], history: &[Message]) {
    let earlier = history.iter().flat_map(|message| match message {
        Message::Assistant(blocks) => blocks.as_slice(),
        Message::User(_) | Message::Tool(_) => &[],
    });
    let mut taken: HashSet<&str> = earlier
        .filter_map(|block| match block {
            Block::ToolCall(call) => Some(call.id.as_str()),
            _ => None,
        })
        .collect();
    let first = taken.len() + 1;

    let mut unusable = Vec::new();
    for block in reply {
        let Block::ToolCall(call) = block else { continue };
        if call.id.trim().is_empty() || taken.contains(call.id.as_str()) {
            unusable.push(call);
        } else {
            taken.insert(&call.id);
        }
    }

    // Nine letters and digits, the only form that Mistral's chat templates accept.
    let fresh = (first..).map(|n| format!("call{n:05}")).filter(|id| !taken.contains(id.as_str()));
    for (call, id) in unusable.into_iter().zip(fresh) {
        call.id = id;
    }
}
