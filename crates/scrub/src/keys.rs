//! The configured keys, and every spelling of them that is searched for.

use std::collections::BTreeMap;

use aho_corasick::AhoCorasick;
use base64::{Engine, engine::general_purpose::STANDARD};

use crate::Found;

/// Anything shorter, such as `1` or `EMPTY`, would match ordinary text.
const MIN_BYTES: usize = 8;

pub(crate) struct Keys {
    spellings: AhoCorasick,
    /// One for each spelling.
    placeholders: Vec<String>,
}

impl Keys {
    /// `None` if there is nothing to look for.
    pub fn new(keys: impl IntoIterator<Item = (String, String)>) -> Option<Self> {
        let mut keys: Vec<_> = keys.into_iter().collect();
        // Of two variables with one value, the same one names it every time.
        keys.sort();
        let mut placeholders = BTreeMap::new();
        for (name, value) in &keys {
            // A value read from a file often ends in a line break that is no part of the key.
            let value = value.trim();
            if value.len() >= MIN_BYTES {
                for spelling in spellings(value) {
                    placeholders.entry(spelling).or_insert_with(|| placeholder(name));
                }
            }
        }
        (!placeholders.is_empty()).then(|| Self {
            spellings: AhoCorasick::new(placeholders.keys())
                .expect("environment variables are far below the automaton's size limit"),
            placeholders: placeholders.into_values().collect(),
        })
    }

    /// Every occurrence, overlapping ones too: replacing only one would leave part of the other.
    pub fn find(&self, text: &[u8]) -> Vec<Found<'_>> {
        let found = self.spellings.find_overlapping_iter(text).map(|found| Found {
            range: found.range(),
            placeholder: &self.placeholders[found.pattern()],
        });
        found.collect()
    }
}

/// Holds nothing that needs escaping, so JSON text stays valid around it.
fn placeholder(name: &str) -> String {
    format!("[redacted:{}]", name.replace(|c: char| !c.is_alphanumeric(), "_"))
}

fn spellings(value: &str) -> Vec<String> {
    // Forms write a space as `+`.
    let mut spellings = vec![value.to_owned(), value.replace(' ', "+")];
    // Base64 works in groups of three bytes, so the spelling depends on where in a group it starts.
    for offset in 0..3 {
        let encoded = STANDARD.encode([&[0; 2][..offset], value.as_bytes()].concat());
        let first = (offset * 8).div_ceil(6);
        let followed = &encoded[first..(offset + value.len()) * 8 / 6];
        let last = &encoded[first..];
        for standard in [followed, last, last.trim_end_matches('=')] {
            spellings.push(standard.to_owned());
            spellings.push(standard.replace('+', "-").replace('/', "_"));
        }
    }
    spellings
}
