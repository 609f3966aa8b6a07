//! Splits a stream of server-sent events, however its bytes are chunked.

use std::mem;

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Event {
    pub name: String,
    pub data: String,
}

#[derive(Default)]
pub(super) struct Splitter {
    line: Vec<u8>,
    after_return: bool,
    event: Event,
}

impl Splitter {
    /// The events that `chunk` completes.
    pub fn push(&mut self, chunk: &[u8]) -> Vec<Event> {
        let mut events = Vec::new();
        for piece in chunk.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')) {
            let after_return = mem::replace(&mut self.after_return, piece.ends_with(b"\r"));
            match piece {
                b"\n" if after_return => {}
                [rest @ .., b'\n' | b'\r'] => {
                    self.line.extend_from_slice(rest);
                    events.extend(self.end_line());
                }
                rest => self.line.extend_from_slice(rest),
            }
        }
        events
    }

    /// The last event, if no blank line followed it.
    pub fn finish(&mut self) -> Option<Event> {
        self.end_line().or_else(|| self.end_line())
    }

    fn end_line(&mut self) -> Option<Event> {
        if self.line.is_empty() {
            return Some(mem::take(&mut self.event)).filter(|event| !event.data.is_empty());
        }
        let line = String::from_utf8_lossy(&self.line);
        let (field, value) = line.split_once(':').unwrap_or((&line, ""));
        let value = value.strip_prefix(' ').unwrap_or(value);
        match field.trim_start_matches('\u{feff}') {
            "event" => self.event.name = value.to_owned(),
            "data" if self.event.data.is_empty() => self.event.data.push_str(value),
            "data" => self.event.data.extend(["\n", value]),
            // Not in the standard, but how older llama.cpp servers report a failure.
            "error" => self.event = Event { name: "error".into(), data: value.to_owned() },
            _ => {}
        }
        self.line.clear();
        None
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn events_survive_any_chunking_and_line_ending(
            sent in prop::collection::vec(("[a-z]{0,5}", "[^\r\n]{1,9}(\n[^\r\n]{1,9})?"), 1..5),
            ending in prop::sample::select(vec!["\n", "\r\n", "\r"]),
            chunk_size in 1..30usize,
        ) {
            let framed = sent.iter().map(|(name, data)| {
                format!("event:{name}\n: comment\ndata: {}", data.replace('\n', "\ndata: "))
            });
            let stream = framed.collect::<Vec<_>>().join("\n\n").replace('\n', ending);
            let stream = format!("\u{feff}{stream}");

            let mut splitter = Splitter::default();
            let chunks = stream.as_bytes().chunks(chunk_size);
            let mut events: Vec<_> = chunks.flat_map(|chunk| splitter.push(chunk)).collect();
            events.extend(splitter.finish());

            let sent: Vec<_> = sent.into_iter().map(|(name, data)| Event { name, data }).collect();
            prop_assert_eq!(events, sent);
        }
    }
}
