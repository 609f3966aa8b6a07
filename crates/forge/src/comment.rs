//! Keeps one comment for each key on a pull request.

use std::sync::atomic::{AtomicU32, Ordering};

use proofmark_record::Hash;
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    Error,
    http::Api,
    markdown::{MAX_BODY_BYTES, fit},
    repository::RepositoryName,
    retry::persist,
};

const ACTIONS_BOT: &str = "github-actions[bot]";

#[derive(Deserialize)]
struct Comment {
    id: u64,
    body: Option<String>,
    /// Null once the account is deleted.
    user: Option<User>,
}

#[derive(Deserialize)]
struct User {
    login: String,
}

pub(crate) struct Thread<'a> {
    pub api: &'a Api,
    pub repository: &'a RepositoryName,
    pub number: u64,
}

impl Thread<'_> {
    pub async fn comment(&self, key: &str, markdown: &str) -> Result<(), Error> {
        // A hash, so that no key can end the HTML comment or take up the room.
        let marker = format!("<!-- proofmark {} -->", Hash::of(key.as_bytes()));
        let text =
            fit(markdown.trim_start_matches(['\r', '\n']), MAX_BODY_BYTES - marker.len() - 1);
        let body = format!("{text}\n{marker}");
        let posts = AtomicU32::new(0);
        let settle = || self.settle(&marker, &body, &posts);
        persist(settle).await?;
        if posts.load(Ordering::Relaxed) > 1 {
            // A post that seemed to fail can still land late.
            persist(settle).await?;
        }
        Ok(())
    }

    /// Leaves exactly one comment of ours with this marker, and `body` in it.
    async fn settle(&self, marker: &str, body: &str, posts: &AtomicU32) -> Result<(), Error> {
        let route = self.repository.route(&format!("issues/{}/comments", self.number));
        let is_marked = |comment: &Comment| {
            comment.body.as_deref().is_some_and(|body| body.trim_end().ends_with(marker))
        };
        let mut ours = self.api.list(&route, &[], is_marked).await?;
        if !ours.is_empty() {
            let login = own_login(self.api).await?;
            ours.retain(|comment| comment.user.as_ref().is_some_and(|user| user.login == login));
        }
        let content = json!({ "body": body });
        let Some((first, extras)) = ours.split_first() else {
            posts.fetch_add(1, Ordering::Relaxed);
            return self.api.send(Method::POST, &route, Some(&content)).await.map(drop);
        };
        let route = |id: u64| self.repository.route(&format!("issues/comments/{id}"));
        if first.body.as_deref() != Some(body) {
            self.api.send(Method::PATCH, &route(first.id), Some(&content)).await?;
        }
        for extra in extras {
            match self.api.send(Method::DELETE, &route(extra.id), None).await {
                Ok(_) | Err(Error::NotFound { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

/// Who the token's comments are from. GitHub refuses `/user` to an App's token, of which a job's
/// is one, but tells it through GraphQL.
async fn own_login(api: &Api) -> Result<String, Error> {
    match api.get::<User>("user").await {
        Err(Error::Forbidden { .. } | Error::NotFound { .. }) => {}
        answer => return Ok(answer?.login),
    }
    let route = if api.root().path().ends_with("/v3/") { "../graphql" } else { "graphql" };
    let query = json!({ "query": "{ viewer { login } }" });
    let answer = match api.write(Method::POST, route, &query).await {
        Err(Error::Forbidden { .. } | Error::NotFound { .. }) => Value::Null,
        answer => answer?,
    };
    let login = answer["data"]["viewer"]["login"].as_str().unwrap_or(ACTIONS_BOT);
    Ok(format!("{}[bot]", login.trim_end_matches("[bot]")))
}
