//! Moves one request and its response over HTTP.

use std::{
    error::Error,
    iter,
    net::IpAddr,
    time::{Duration, SystemTime},
};

use reqwest::{
    Response, StatusCode, Url,
    header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue},
    redirect,
};

use crate::wire::{Complaint, Decoder, Draft, Flaw, Format, Headers};

/// Room for the longest replies, streamed with a few hundred bytes of framing for each token.
pub(crate) const MAX_RESPONSE_MIB: usize = 64;
const MAX_ERROR_BYTES: usize = 1 << 20;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long to wait for the end of a body whose reply is complete. Only a connection that was read
/// to its end can be used again.
const LINGER: Duration = Duration::from_millis(50);
/// Anything shorter is a placeholder, and hiding it would only garble the words that contain it.
const SHORTEST_SECRET: usize = 4;

pub(crate) struct Endpoint {
    pub format: Format,
    /// Whether it is the provider's own address, which no gateway stands behind.
    pub is_public: bool,
    http: reqwest::Client,
    url: Url,
    key: Option<String>,
}

/// How one request went.
pub(crate) enum Exchange {
    /// No response began.
    Unanswered {
        cause: String,
        connected: bool,
    },
    /// The status is not a success.
    Refused {
        status: StatusCode,
        headers: Headers,
        complaint: Complaint,
    },
    Answered {
        headers: Headers,
        draft: Draft,
        flaw: Option<Flaw>,
    },
    /// The body passed the limit on size.
    Endless {
        headers: Headers,
        draft: Draft,
    },
}

impl Endpoint {
    /// The error names the setting that is wrong, and its fix.
    pub fn new(format: Format, base_url: Option<&str>, key: Option<&str>) -> Result<Self, String> {
        let public = match format {
            Format::OpenAi => "https://api.openai.com/v1",
            Format::Anthropic => "https://api.anthropic.com",
        };
        let url = locate(format, base_url.unwrap_or(public))?;
        let is_public = Url::parse(public).is_ok_and(|public| public.origin() == url.origin());
        let key = key.map(str::trim).filter(|key| !key.is_empty());

        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("proofmark/", env!("CARGO_PKG_VERSION")))
            .default_headers(headers(format, key, is_public)?)
            // A redirect would carry the key to wherever it points.
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .tcp_nodelay(true);
        if is_local(&url) {
            builder = builder.no_proxy();
        }
        if url.scheme() == "http" {
            // Spares reading the system's certificates.
            builder = builder.tls_certs_only([]);
        }
        let http = builder.build().map_err(|error| {
            let cause = root_cause(&error);
            format!("cannot set up HTTPS: {cause} (fix: install the system's CA certificates)")
        })?;
        Ok(Self { format, is_public, http, url, key: key.map(str::to_owned) })
    }

    /// The address without a password or a query, either of which can be a secret.
    pub fn address(&self) -> String {
        format!("{}{}", self.url.origin().ascii_serialization(), self.url.path())
    }

    /// Servers quote the key that they refuse.
    pub fn hide_key(&self, text: &str) -> String {
        match self.key.as_deref().filter(|key| key.len() >= SHORTEST_SECRET) {
            Some(key) => text.replace(key, "[key]"),
            None => text.to_owned(),
        }
    }

    /// Calls `receiving` as content arrives, with whether it is part of a stream.
    pub async fn exchange(&self, body: Vec<u8>, receiving: impl Fn(bool)) -> Exchange {
        let mut response = match self.http.post(self.url.clone()).body(body).send().await {
            Ok(response) => response,
            Err(error) => {
                let connected = !error.is_connect();
                return Exchange::Unanswered { cause: root_cause(&error.without_url()), connected };
            }
        };
        let status = response.status();
        let headers = Headers::read(response.headers(), SystemTime::now());
        if !status.is_success() {
            let complaint = Complaint::read(&error_body(response).await);
            return Exchange::Refused { status, headers, complaint };
        }

        // A broken connection needs no report of its own: the decoder knows if the reply is whole.
        let mut decoder = Decoder::new(self.format, headers.is_stream);
        let mut size = 0;
        while let Ok(Some(chunk)) = response.chunk().await {
            size += chunk.len();
            if size > MAX_RESPONSE_MIB << 20 {
                return Exchange::Endless { headers, draft: decoder.finish().0 };
            }
            if decoder.push(&chunk) {
                receiving(headers.is_stream);
            }
            if decoder.has_ended() {
                let drain = async { while let Ok(Some(_)) = response.chunk().await {} };
                let _ = tokio::time::timeout(LINGER, drain).await;
                break;
            }
        }
        let (draft, flaw) = decoder.finish();
        Exchange::Answered { headers, draft, flaw }
    }
}

async fn error_body(mut response: Response) -> String {
    let mut body = Vec::new();
    while body.len() < MAX_ERROR_BYTES
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend_from_slice(&chunk);
    }
    String::from_utf8_lossy(&body).into_owned()
}

/// The address to post to. A base that already ends in part or all of the route is understood.
fn locate(format: Format, base_url: &str) -> Result<Url, String> {
    let is_web = |url: &Url| matches!(url.scheme(), "http" | "https");
    let mut url = Url::parse(base_url).ok().filter(is_web).ok_or(
        "`base_url` is not an http or https address (fix: write it like \"http://127.0.0.1:8080/v1\")",
    )?;
    let base = url.path().trim_end_matches('/');
    let path = match format {
        Format::OpenAi => {
            format!("{}/chat/completions", base.trim_end_matches("/chat/completions"))
        }
        Format::Anthropic => {
            format!("{}/v1/messages", base.trim_end_matches("/messages").trim_end_matches("/v1"))
        }
    };
    url.set_path(&path);
    Ok(url)
}

fn headers(format: Format, key: Option<&str>, is_public: bool) -> Result<HeaderMap, String> {
    let mut headers = HeaderMap::new();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    if format == Format::Anthropic {
        headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
    }
    let Some(key) = key else { return Ok(headers) };
    let secret = |text: &str| {
        let mut value = HeaderValue::from_str(text).ok().filter(|_| text.is_ascii()).ok_or(
            "the key holds a line break or another character that no key has \
             (fix: set the variable that `key_env` names to the key alone)",
        )?;
        value.set_sensitive(true);
        Ok::<_, String>(value)
    };
    if format == Format::Anthropic {
        headers.insert("x-api-key", secret(key)?);
    }
    // Other servers of the messages format, such as vLLM, read only this one.
    if format == Format::OpenAi || !is_public {
        headers.insert(AUTHORIZATION, secret(&format!("Bearer {key}"))?);
    }
    Ok(headers)
}

/// Whether the address means this machine, so that it would mean another to a proxy.
fn is_local(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']', '.']);
    match host.parse::<IpAddr>() {
        Ok(ip) => ip.to_canonical().is_loopback() || ip.is_unspecified(),
        Err(_) => host == "localhost" || host.ends_with(".localhost"),
    }
}

fn root_cause(error: &(dyn Error + 'static)) -> String {
    let causes = iter::successors(Some(error), |&error| error.source());
    causes.last().unwrap_or(error).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_base_url_is_understood_however_it_ends() {
        for (format, base, url) in [
            (Format::OpenAi, "http://h/v1", "http://h/v1/chat/completions"),
            (Format::OpenAi, "http://h/v1/", "http://h/v1/chat/completions"),
            (Format::OpenAi, "http://h/v1/chat/completions", "http://h/v1/chat/completions"),
            (Format::OpenAi, "https://h/x?version=1", "https://h/x/chat/completions?version=1"),
            (Format::Anthropic, "http://h", "http://h/v1/messages"),
            (Format::Anthropic, "http://h/", "http://h/v1/messages"),
            (Format::Anthropic, "http://h/v1", "http://h/v1/messages"),
            (Format::Anthropic, " http://h/x/v1/ ", "http://h/x/v1/messages"),
            (Format::Anthropic, "http://h/v1/messages", "http://h/v1/messages"),
        ] {
            assert_eq!(locate(format, base).unwrap().as_str(), url);
        }
    }

    #[test]
    fn no_base_url_means_the_providers_own() {
        let address = |format| Endpoint::new(format, None, None).unwrap().address();
        assert_eq!(address(Format::OpenAi), "https://api.openai.com/v1/chat/completions");
        assert_eq!(address(Format::Anthropic), "https://api.anthropic.com/v1/messages");
    }

    #[test]
    fn every_spelling_of_this_machine_is_local() {
        let is_local = |host: &str| is_local(&format!("http://{host}:1/").parse().unwrap());
        for host in
            ["LocalHost", "a.localhost", "127.9.0.1", "[::1]", "[::ffff:127.0.0.1]", "0.0.0.0"]
        {
            assert!(is_local(host), "{host}");
        }
        for host in ["localhost.example", "192.0.2.1", "[2001:db8::1]"] {
            assert!(!is_local(host), "{host}");
        }
    }
}
