//! Finds secrets in text and JSON and replaces them with placeholders. Pure.

mod keys;
mod layer;

use std::{borrow::Cow, fmt, ops::Range, sync::Arc};

use serde_json::{Map, Value};

use crate::{keys::Keys, layer::Layer};

/// How many layers of escaping, one inside another, a secret is looked for under.
const MAX_LAYERS: usize = 4;

/// Replaces the values of configured keys by `[redacted:NAME]`. The default finds nothing.
#[derive(Clone, Default)]
pub struct Scrubber {
    keys: Option<Arc<Keys>>,
}

/// Where a secret lies, and what takes its place.
struct Found<'a> {
    range: Range<usize>,
    placeholder: &'a str,
}

impl Scrubber {
    /// Takes each variable's name and value. A value under 8 bytes is no secret, and is left alone.
    pub fn new(keys: impl IntoIterator<Item = (String, String)>) -> Self {
        Self { keys: Keys::new(keys).map(Arc::new) }
    }

    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let Some(keys) = &self.keys else { return Cow::Borrowed(text) };
        let found = find(keys, text.as_bytes(), MAX_LAYERS);
        if found.is_empty() {
            return Cow::Borrowed(text);
        }
        let mut scrubbed = String::with_capacity(text.len());
        let mut copied = 0;
        for Found { range, placeholder } in found {
            scrubbed.push_str(&text[copied..range.start]);
            scrubbed.push_str(placeholder);
            copied = range.end;
        }
        scrubbed.push_str(&text[copied..]);
        Cow::Owned(scrubbed)
    }

    /// Scrubs every string and object key, and says whether any changed.
    pub fn json(&self, value: &mut Value) -> bool {
        self.json_where(value, |_| true)
    }

    /// Like [`json`](Self::json), but asks `allowed` before changing each string that holds a secret.
    pub fn json_where(&self, value: &mut Value, mut allowed: impl FnMut(&str) -> bool) -> bool {
        if self.keys.is_none() {
            return false;
        }
        let mut changed = false;
        let mut scrub = |text: &str| match self.text(text) {
            Cow::Owned(scrubbed) if allowed(text) => {
                changed = true;
                Some(scrubbed)
            }
            _ => None,
        };
        let mut pending = vec![value];
        while let Some(value) = pending.pop() {
            match value {
                Value::String(text) => {
                    if let Some(scrubbed) = scrub(text) {
                        *text = scrubbed;
                    }
                }
                Value::Array(items) => pending.extend(items),
                Value::Object(object) => {
                    let names: Vec<_> = object.keys().map(|name| scrub(name)).collect();
                    if names.iter().any(Option::is_some) {
                        rename(object, names);
                    }
                    pending.extend(object.values_mut());
                }
                Value::Null | Value::Bool(_) | Value::Number(_) => {}
            }
        }
        changed
    }
}

impl fmt::Debug for Scrubber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scrubber").finish_non_exhaustive()
    }
}

/// The secrets in `text` or under up to `layers` of escaping, in order, with overlaps joined.
fn find<'a>(keys: &'a Keys, text: &[u8], layers: usize) -> Vec<Found<'a>> {
    let mut found = keys.find(text);
    for layer in Layer::ALL.into_iter().filter(|_| layers > 0) {
        let Some(decoded) = layer.decode(text) else { continue };
        let mut inner = find(keys, &decoded, if layer.is_innermost() { 0 } else { layers - 1 });
        layer.trace_back(text, inner.iter_mut().map(|found| &mut found.range));
        found.append(&mut inner);
    }
    found.sort_by_key(|found| (found.range.start, std::cmp::Reverse(found.range.end)));
    found.dedup_by(|later, earlier| {
        let overlaps = later.range.start < earlier.range.end;
        if overlaps {
            earlier.range.end = earlier.range.end.max(later.range.end);
        }
        overlaps
    });
    found
}

/// Gives members their new `names`. Two that end up alike are told apart, so that neither is lost.
fn rename(object: &mut Map<String, Value>, names: Vec<Option<String>>) {
    for (position, ((old, value), new)) in std::mem::take(object).into_iter().zip(names).enumerate()
    {
        let mut name = new.unwrap_or(old);
        while object.contains_key(&name) {
            name = format!("{name}#{position}");
        }
        object.insert(name, value);
    }
}
