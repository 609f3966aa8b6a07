//! Turns what a provider reported of one call into what the call spent.

use proofmark_record::{Spend, Usage, Usd};

/// A little under what code and prose average, so that estimates err on the high side.
const BYTES_PER_TOKEN: usize = 3;

/// US dollars for a million tokens. Cached tokens with no price of their own cost as `input`.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    pub cache_read: Option<f64>,
    pub cache_write: Option<f64>,
}

impl Price {
    fn rates(&self) -> [f64; 4] {
        let cached = |rate: Option<f64>| rate.unwrap_or(self.input);
        [self.input, self.output, cached(self.cache_read), cached(self.cache_write)]
    }

    pub(crate) fn is_free(&self) -> bool {
        self.rates() == [0.0; 4]
    }

    fn of(&self, usage: Usage) -> Usd {
        let tokens = [usage.input, usage.output, usage.cache_read, usage.cache_write];
        let costs = tokens.into_iter().zip(self.rates()).map(|(count, rate)| count as f64 * rate);
        Usd::from(costs.sum::<f64>() / 1e6)
    }
}

/// What a provider reported of one call. `None` is unknown.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Meter {
    /// Without the cached tokens.
    pub input: Option<u64>,
    pub output: Option<u64>,
    pub cache_read: u64,
    pub cache_write: u64,
    pub cost: Option<Usd>,
}

impl Meter {
    /// The sizes, in bytes, stand in for counts that are unknown.
    pub fn spend(
        &self,
        price: Option<&Price>,
        prompt_size: impl FnOnce() -> usize,
        reply_size: usize,
    ) -> Spend {
        let usage = Usage {
            input: self.input.unwrap_or(0),
            output: self.output.unwrap_or(0),
            cache_read: self.cache_read,
            cache_write: self.cache_write,
        };
        let cached = self.cache_read.saturating_add(self.cache_write);
        let guessed = Usage {
            input: self
                .input
                .map_or_else(|| tokens_in(prompt_size()).saturating_sub(cached), |_| 0),
            output: self.output.map_or(tokens_in(reply_size), |_| 0),
            ..Usage::default()
        };
        let is_counted = self.input.is_some() && self.output.is_some();
        let mut spend =
            Spend { calls: 1, usage, estimated_tokens: guessed.total(), ..Spend::default() };
        match (self.cost, price) {
            (Some(cost), _) => spend.known_cost = cost,
            (None, Some(price)) if is_counted || price.is_free() => {
                spend.known_cost = price.of(usage);
            }
            (None, price) => {
                spend.unpriced_calls = 1;
                spend.estimated_cost =
                    price.map_or(Usd::ZERO, |price| price.of(usage) + price.of(guessed));
            }
        }
        spend
    }
}

pub(crate) fn tokens_in(bytes: usize) -> u64 {
    bytes.div_ceil(BYTES_PER_TOKEN) as u64
}

/// A cost that a server stated, unless it is nonsense.
pub(crate) fn dollars(amount: f64) -> Option<Usd> {
    (amount.is_finite() && amount >= 0.0).then(|| amount.into())
}
