//! The name of the planted test that must fail.

use std::collections::BTreeSet;

const WORDS: usize = 5;
/// How much test code is read for words.
const SAMPLE_BYTES: usize = 8 << 10;
/// A pattern such as `.` rules out every name, and then skips every real test too.
const ATTEMPTS: usize = 50;

/// Makes up for tests that have few words of their own.
const COMMON: &[&str] = &[
    "accepts", "after", "before", "default", "empty", "first", "given", "handles", "input",
    "keeps", "large", "last", "missing", "order", "rejects", "result", "returns", "single",
    "small", "twice", "valid", "value", "when", "without",
];

/// Words drawn at random from the tests around it, so that nothing marks it out from them.
#[derive(Debug, Clone)]
pub(crate) struct CanaryName(Vec<String>);

impl CanaryName {
    /// Picks a name that no test in `sources` has, and that is not `unusable`.
    pub fn among(sources: &[&[u8]], unusable: impl Fn(&Self) -> bool) -> Self {
        let sample: Vec<u8> =
            sources.iter().copied().flatten().copied().take(SAMPLE_BYTES).collect();
        let own = sample
            .split(|byte| !byte.is_ascii_lowercase())
            .filter(|word| (3..10).contains(&word.len()))
            .filter_map(|word| str::from_utf8(word).ok());
        let words: BTreeSet<&str> = own.chain(COMMON.iter().copied()).collect();
        let draw = || {
            let mut picked = fastrand::choose_multiple(words.iter(), WORDS);
            fastrand::shuffle(&mut picked);
            Self(picked.into_iter().map(|&word| word.to_owned()).collect())
        };
        let usable =
            |name: &Self| !unusable(name) && !sources.iter().any(|source| name.is_in(source));
        std::iter::repeat_with(draw).take(ATTEMPTS).find(usable).unwrap_or_else(draw)
    }

    pub fn snake(&self) -> String {
        self.0.join("_")
    }

    pub fn spaced(&self) -> String {
        self.0.join(" ")
    }

    pub fn camel(&self) -> String {
        self.0.iter().map(|word| word[..1].to_uppercase() + &word[1..]).collect()
    }

    /// Whether `text` holds this name, in any of its spellings.
    pub fn is_in(&self, text: &[u8]) -> bool {
        let text = String::from_utf8_lossy(text);
        [self.snake(), self.spaced(), self.camel()].iter().any(|name| text.contains(name))
    }
}

/// Two different numbers, for an assertion that they are equal.
pub(crate) fn unequal() -> (u32, u32) {
    let low = fastrand::u32(2..500);
    (low, low + fastrand::u32(1..500))
}
