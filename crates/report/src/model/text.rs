//! Text that came from a user, an agent or a test.

use std::sync::Arc;

use proofmark_scrub::Scrubber;
use serde::Serialize;

use crate::text::one_line;

/// The only way for such text to enter a report. It is scrubbed whole, because a key that was cut
/// short or escaped first might not be found.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(transparent)]
pub struct Text(Arc<str>);

impl Text {
    pub(super) fn new(text: &str, scrubber: &Scrubber) -> Self {
        Self(scrubber.text(text).into())
    }

    /// On one line of at most `width` characters, each of them legal in HTML and XML.
    pub fn line(&self, width: usize) -> String {
        one_line(&self.0, width).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
    }
}
