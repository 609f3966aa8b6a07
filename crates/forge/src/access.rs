//! Gets the token to act with: from a variable, or from GitHub for an App's installation.

use aws_lc_rs::{
    rand::SystemRandom,
    signature::{RSA_PKCS1_SHA256, RsaKeyPair},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use proofmark_record::Timestamp;
use reqwest::Method;
use rustls_pki_types::{PrivateKeyDer, pem::PemObject};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use crate::{
    App, Error,
    http::{Api, Time},
    repository::RepositoryName,
    retry::persist,
    settings::{Login, Lookup, Site},
    token::Token,
};

/// A token with less than this left is replaced, so that it outlasts the wait for a rate limit.
const MARGIN_MILLIS: i64 = 20 * 60 * 1000;

pub(crate) enum Access {
    Token(Api),
    App(Box<Installation>),
}

pub(crate) struct Installation {
    api: Api,
    app: String,
    key: RsaKeyPair,
    repository: RepositoryName,
    granted: Mutex<Option<(Token, Timestamp)>>,
}

#[derive(Deserialize)]
struct Found {
    id: u64,
}

#[derive(Deserialize)]
struct Grant {
    token: String,
    expires_at: Time,
}

impl Access {
    pub fn new(site: &Site, env: Lookup) -> Result<Self, Error> {
        let read = |variable: &str, what: &str| {
            let fix = format!("set it to {what}");
            env(variable).ok_or_else(|| Error::input(format!("{variable} is not set"), fix))
        };
        match &site.login {
            Login::Token { variable } => {
                let text = read(variable, "a token that may push and open pull requests")?;
                Ok(Self::Token(Api::new(site.api.clone(), Token::new(&text, variable)?)?))
            }
            Login::App(App { id, key_env }) => {
                let key = parse_key(&read(key_env, "the App's private key")?).ok_or_else(|| {
                    let fix = "set it to all that the App's .pem file holds";
                    Error::input(format!("{key_env} is not an RSA private key"), fix)
                })?;
                Ok(Self::App(Box::new(Installation {
                    api: Api::new(site.api.clone(), jwt(id, &key)?)?,
                    app: id.clone(),
                    key,
                    repository: site.repository.clone(),
                    granted: Mutex::default(),
                })))
            }
        }
    }

    pub async fn api(&self) -> Result<Api, Error> {
        let installation = match self {
            Self::Token(api) => return Ok(api.clone()),
            Self::App(installation) => installation,
        };
        let mut granted = installation.granted.lock().await;
        let (token, _) = match &*granted {
            Some(grant) if grant.1.0 > Timestamp::now().0 + MARGIN_MILLIS => grant,
            _ => granted.insert(persist(|| installation.grant()).await?),
        };
        Ok(installation.api.with_token(token.clone()))
    }
}

impl Installation {
    /// Asks for no more than is used, whatever else the App is allowed.
    async fn grant(&self) -> Result<(Token, Timestamp), Error> {
        let as_app = self.api.with_token(jwt(&self.app, &self.key)?);
        let found: Found = match as_app.get(&self.repository.route("installation")).await {
            Err(Error::NotFound { request }) => {
                let cause =
                    format!("{request} got 404: the App is not installed on the repository");
                return Err(Error::input(cause, "install it there"));
            }
            found => found?,
        };
        let scope = json!({
            "repositories": [self.repository.name],
            "permissions": { "contents": "write", "pull_requests": "write" },
        });
        let route = format!("app/installations/{}/access_tokens", found.id);
        let grant: Grant = as_app.write(Method::POST, &route, &scope).await?;
        Ok((Token::new(&grant.token, "the App's token")?, grant.expires_at.0))
    }
}

/// Many stores of secrets hold one line, so keys are often kept with `\n` spelt out.
fn parse_key(pem: &str) -> Option<RsaKeyPair> {
    let pem = pem.trim_start_matches('\u{feff}').trim().replace("\\n", "\n");
    match PrivateKeyDer::from_pem_slice(pem.as_bytes()).ok()? {
        PrivateKeyDer::Pkcs1(key) => RsaKeyPair::from_der(key.secret_pkcs1_der()).ok(),
        key => RsaKeyPair::from_pkcs8(key.secret_der()).ok(),
    }
}

/// GitHub allows ten minutes. A minute at each end is left for clocks that differ.
fn jwt(app: &str, key: &RsaKeyPair) -> Result<Token, Error> {
    let now = Timestamp::now().0 / 1000;
    let part = |value: Value| BASE64_URL_SAFE_NO_PAD.encode(value.to_string());
    let header = part(json!({ "alg": "RS256", "typ": "JWT" }));
    let claims = part(json!({ "iat": now - 60, "exp": now + 540, "iss": app }));
    let message = format!("{header}.{claims}");
    let mut signature = vec![0; key.public_modulus_len()];
    key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), message.as_bytes(), &mut signature)
        .map_err(|_| Error::input("the App's key cannot sign", "generate a new one"))?;
    Token::new(&format!("{message}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)), "the App's JWT")
}
