//! A secret that cannot be printed by accident.

use std::fmt;

use crate::{Error, markdown::one_line};

pub(crate) const MAX_QUOTED_CHARS: usize = 1000;

#[derive(Clone)]
pub(crate) struct Token(String);

impl Token {
    /// `origin` says where the text came from, for the error.
    pub fn new(text: &str, origin: &str) -> Result<Self, Error> {
        let text = text.trim();
        if text.is_empty() || !text.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error::input(
                format!("{origin} is empty, or holds a character that no token has"),
                "set it to the token alone",
            ));
        }
        Ok(Self(text.to_owned()))
    }

    pub fn expose(&self) -> &str {
        &self.0
    }

    /// Makes a server's words fit for a message. They may quote the token, and a line of their own
    /// in a job's log could be a command to the runner.
    pub fn quote(&self, text: &str) -> String {
        one_line(&text.replace(&self.0, "[token]"), MAX_QUOTED_CHARS)
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[token]")
    }
}
