//! Decides whether to ask for a stream.
//!
//! A stream shows that a slow model is still working, so it is the better choice. But LiteLLM sends
//! its cost header only with whole responses, and nothing but a response reveals that it is there.

use std::sync::{
    OnceLock,
    atomic::{AtomicBool, Ordering},
};

pub(crate) struct Streaming {
    chosen: Option<bool>,
    behind_litellm: OnceLock<bool>,
    refused: AtomicBool,
}

impl Streaming {
    /// `chosen` is the user's setting.
    pub fn new(chosen: Option<bool>, is_public_address: bool) -> Self {
        let behind_litellm = if is_public_address { false.into() } else { OnceLock::new() };
        Self { chosen, behind_litellm, refused: AtomicBool::new(false) }
    }

    pub fn is_on(&self) -> bool {
        self.chosen.unwrap_or_else(|| {
            self.behind_litellm.get() == Some(&false) && !self.refused.load(Ordering::Relaxed)
        })
    }

    /// The first reply settles who answers.
    pub fn learn(&self, from_litellm: bool) {
        self.behind_litellm.get_or_init(|| from_litellm);
    }

    /// The server refused a stream. False if the user insists on one.
    pub fn give_up(&self) -> bool {
        self.refused.store(true, Ordering::Relaxed);
        self.chosen.is_none()
    }
}
