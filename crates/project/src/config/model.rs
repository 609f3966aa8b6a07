//! `[models.ALIAS]`: where a model is and what it costs.

use std::time::Duration;

use proofmark_record::Hash;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Api {
    #[default]
    OpenAi,
    Anthropic,
    Script,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Model {
    pub api: Api,
    pub base_url: Option<String>,
    pub name: String,
    /// The name of the variable that holds the key; never the key.
    pub key_env: Option<String>,
    pub params: Map<String, Value>,
    pub price: Option<Price>,
    pub stream: Option<bool>,
    /// Another alias.
    pub fallback: Option<String>,
    pub retry_for: Duration,
    /// Present exactly when `api` is [`Api::Script`].
    pub script: Option<Script>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Script {
    /// Relative to the project's root.
    pub file: String,
    pub text: String,
}

/// US dollars per million tokens.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    pub cache_read: Option<f64>,
    pub cache_write: Option<f64>,
}

impl Default for Model {
    fn default() -> Self {
        Self {
            api: Api::default(),
            base_url: None,
            name: String::new(),
            key_env: None,
            params: Map::new(),
            price: None,
            stream: None,
            fallback: None,
            retry_for: Duration::from_mins(2),
            script: None,
        }
    }
}

impl Model {
    /// Of what decides the replies; not of the address, the key or the price.
    pub fn hash(&self) -> Hash {
        let mut params = Value::Object(self.params.clone());
        params.sort_all_objects();
        let script = self.script.as_ref().map(|script| &script.text);
        Hash::of_json(&(self.api, &self.name, params, script))
    }
}
