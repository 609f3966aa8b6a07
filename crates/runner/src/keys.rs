//! The providers' keys: reading them, and keeping them out of the store and the sandboxes.

use std::{collections::BTreeSet, env, io};

use proofmark_project::Config;
use proofmark_record::{Contents, Fetch, Hash, Tree};
use proofmark_scrub::Scrubber;

/// A shorter value is a placeholder for a local server, and may well occur in a file by chance.
const SHORTEST_REAL_KEY: usize = 20;

/// `None` if the variable is unset or blank. A key read from a file often ends in a newline.
pub fn read(variable: &str) -> Option<String> {
    env::var(variable).ok().map(|key| key.trim().to_owned()).filter(|key| !key.is_empty())
}

fn configured(config: &Config) -> impl Iterator<Item = (String, String)> {
    config
        .models
        .values()
        .filter_map(|model| model.key_env.clone())
        .filter_map(|name| read(&name).map(|key| (name, key)))
}

pub fn scrubber(config: &Config) -> Scrubber {
    Scrubber::new(configured(config))
}

/// Finds no placeholder.
pub fn real(config: &Config) -> Scrubber {
    Scrubber::new(configured(config).filter(|(_, key)| key.len() >= SHORTEST_REAL_KEY))
}

/// The configured variables that have no value here.
pub fn unset(config: &Config) -> BTreeSet<&str> {
    let variables = config.models.values().filter_map(|model| model.key_env.as_deref());
    variables.filter(|variable| read(variable).is_none()).collect()
}

/// Refuses to hand over a file that holds a key, such as a `.env` in a workspace.
pub struct Guarded<'a> {
    contents: &'a dyn Contents,
    keys: Vec<(String, String)>,
    /// For naming the file.
    trees: Vec<&'a Tree>,
}

impl<'a> Guarded<'a> {
    pub fn new(config: &Config, contents: &'a dyn Contents, trees: Vec<&'a Tree>) -> Self {
        Self {
            contents,
            keys: configured(config).filter(|(_, key)| key.len() >= SHORTEST_REAL_KEY).collect(),
            trees,
        }
    }

    /// The variable whose value is in `bytes`.
    pub fn key_in(&self, bytes: &[u8]) -> Option<&str> {
        self.keys
            .iter()
            .find(|(_, key)| memchr::memmem::find(bytes, key.as_bytes()).is_some())
            .map(|(name, _)| name.as_str())
    }
}

impl Contents for Guarded<'_> {
    fn fetch<'a>(&'a self, hashes: &'a [Hash]) -> Fetch<'a> {
        Box::pin(async move {
            let blobs = self.contents.fetch(hashes).await?;
            let Some((hash, variable)) =
                blobs.iter().find_map(|(hash, bytes)| Some((*hash, self.key_in(bytes)?)))
            else {
                return Ok(blobs);
            };
            let holder = self
                .trees
                .iter()
                .flat_map(|tree| tree.iter())
                .find(|(_, entry)| entry.hash() == Some(hash));
            let file = holder
                .map_or_else(|| "a task's solution".to_owned(), |(path, _)| format!("`{path}`"));
            Err(io::Error::other(format!(
                "{file} holds the value of ${variable}, which must never reach a sandbox (fix: take it out)"
            )))
        })
    }
}
