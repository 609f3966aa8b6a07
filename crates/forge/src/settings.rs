//! Which forge to use: what is set, and what can safely be inferred from the remote.

use serde::{Deserialize, Serialize};
use url::Url;

use crate::{Error, address::Address, http::parse_root, repository::RepositoryName};

const GITHUB_API: &str = "https://api.github.com/";
const DEFAULT_TOKEN: &str = "GITHUB_TOKEN";

/// Reads an environment variable. An empty one counts as not set.
pub(crate) type Lookup<'a> = &'a dyn Fn(&str) -> Option<String>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    GitHub,
    Gitea,
    /// A branch in the repository itself, and a Markdown file.
    Local,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Inferred for github.com, for the forge whose job this runs in, and where there is no remote.
    pub kind: Option<Kind>,
    /// By default the remote's host, at the usual path.
    pub api_url: Option<String>,
    /// `OWNER/NAME`; by default the end of the remote's address.
    pub repository: Option<String>,
    /// The variable that holds the token. By default `GITHUB_TOKEN`, on the forge that it is for.
    pub token_env: Option<String>,
    /// A GitHub App to act as, in place of a token.
    pub app: Option<App>,
    /// By default `origin`, or the only one.
    pub remote: Option<String>,
    /// By default the remote's default branch. With no remote: `main`, `master` or the current one.
    pub base: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct App {
    /// Its client id or its numeric id.
    pub id: String,
    /// The variable that holds its private key, as PEM.
    pub key_env: String,
}

/// A forge on a server.
#[derive(Debug)]
pub(crate) struct Site {
    pub kind: Kind,
    pub api: Url,
    pub repository: RepositoryName,
    pub login: Login,
    /// Where git is to show the token. `None` leaves git to the user's own credentials.
    pub token_remote: Option<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Login {
    Token { variable: String },
    App(App),
}

impl Settings {
    /// `remote` is the address of the repository's remote. `None` means the local kind.
    pub(crate) fn site(&self, remote: Option<&str>, env: Lookup) -> Result<Option<Site>, Error> {
        let address = remote.and_then(Address::parse);
        let job_api = env("GITHUB_API_URL").and_then(|api| parse_root(&api, "").ok());
        let api = match &self.api_url {
            Some(api) => Some(parse_root(api, "`api_url`")?),
            None => job_api.clone().filter(|api| address.as_ref().is_some_and(|at| at.is_on(api))),
        };
        let kind = match (self.kind, &api, &address) {
            (Some(kind), ..) => kind,
            (None, Some(api), _) if api.path().ends_with("/api/v1/") => Kind::Gitea,
            (None, Some(_), _) => Kind::GitHub,
            (None, None, Some(address)) if address.is_github() => Kind::GitHub,
            (None, None, Some(address)) => {
                let cause = format!("the remote's host, {}, is not a known forge", address.host());
                return Err(Error::input(
                    cause,
                    "set `kind` to \"github\", \"gitea\" or \"local\"",
                ));
            }
            (None, None, None) => Kind::Local,
        };
        if kind == Kind::Local {
            return Ok(None);
        }
        if remote.is_none() {
            let fix = "add one with `git remote add`, or set `kind` to \"local\"";
            return Err(Error::input("the repository has no remote to push to", fix));
        }
        let api = match (api, address.as_ref().and_then(|address| address.api(kind))) {
            (Some(api), _) => api,
            (None, Some(api)) => parse_root(&api, "the remote's address")?,
            (None, None) => {
                let cause = "the remote's address gives no safe address for the API";
                return Err(Error::input(cause, "set `api_url`"));
            }
        };
        let repository = match &self.repository {
            Some(name) => RepositoryName::parse(name)?,
            None => address.as_ref().and_then(Address::repository).ok_or_else(|| {
                Error::input("the remote's address names no repository", "set `repository`")
            })?,
        };
        let login = self.login(kind, &api, job_api.as_ref())?;
        let token_remote = address.and_then(|address| address.for_token_of(&api));
        Ok(Some(Site { kind, api, repository, login, token_remote }))
    }

    fn login(&self, kind: Kind, api: &Url, job_api: Option<&Url>) -> Result<Login, Error> {
        match (&self.app, &self.token_env) {
            (Some(_), Some(_)) => {
                Err(Error::input("both `app` and `token_env` are set", "keep one"))
            }
            (Some(_), None) if kind == Kind::Gitea => {
                Err(Error::input("Gitea has no Apps", "set `token_env` instead of `app`"))
            }
            (Some(app), None) => Ok(Login::App(app.clone())),
            (None, Some(variable)) => Ok(Login::Token { variable: variable.clone() }),
            (None, None) if api.as_str() == job_api.map_or(GITHUB_API, Url::as_str) => {
                Ok(Login::Token { variable: DEFAULT_TOKEN.to_owned() })
            }
            (None, None) => Err(Error::input(
                format!("{DEFAULT_TOKEN} is not meant for {api}"),
                "set `token_env` to the name of the variable that holds a token for it",
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `settings` is JSON. Gives the kind, API, repository and where git shows the token.
    fn infer(remote: &str, settings: &str, job_api: Option<&str>) -> String {
        let settings: Settings = serde_json::from_str(settings).unwrap();
        let env = |name: &str| job_api.filter(|_| name == "GITHUB_API_URL").map(str::to_owned);
        match settings.site(Some(remote).filter(|remote| !remote.is_empty()), &env) {
            Ok(Some(Site { kind, api, repository, token_remote, .. })) => {
                let RepositoryName { owner, name } = repository;
                format!("{kind:?} {api} {owner}/{name} {}", token_remote.as_deref().unwrap_or("-"))
            }
            Ok(None) => "local".to_owned(),
            Err(error) => error.to_string(),
        }
    }

    const GITEA: &str = r#"{"kind": "gitea", "token_env": "T"}"#;
    const GITHUB: &str = r#"{"kind": "github", "token_env": "T"}"#;

    #[test]
    #[rustfmt::skip]
    fn the_forge_is_inferred_from_any_spelling_of_the_remote() {
        for (remote, settings, expected) in [
            ("https://github.com/o/r.git", "{}", "GitHub https://api.github.com/ o/r https://github.com/o/r.git"),
            ("https://me:secret@GitHub.com/o/r.js/", "{}", "GitHub https://api.github.com/ o/r.js https://github.com/o/r.js/"),
            ("git@github.com:o/r.git", "{}", "GitHub https://api.github.com/ o/r -"),
            ("ssh://git@ssh.github.com:443/o/r", "{}", "GitHub https://api.github.com/ o/r -"),
            ("https://code.example/o/r", GITHUB, "GitHub https://code.example/api/v3/ o/r https://code.example/o/r"),
            ("https://x.ghe.com/o/r", GITHUB, "GitHub https://api.x.ghe.com/ o/r https://x.ghe.com/o/r"),
            ("https://code.example:8443/git/o/r.git", GITEA, "Gitea https://code.example:8443/git/api/v1/ o/r https://code.example:8443/git/o/r.git"),
            ("ssh://git@code.example:2222/o/r.git", GITEA, "Gitea https://code.example/api/v1/ o/r -"),
            ("", "{}", "local"),
            ("../a:b/r.git", "{}", "local"),
            ("file:///srv/o/r.git", "{}", "local"),
            ("https://github.com/o/r", r#"{"kind": "local"}"#, "local"),
        ] {
            assert_eq!(infer(remote, settings, None), expected, "{remote}");
        }
    }

    #[test]
    #[rustfmt::skip]
    fn a_token_goes_only_to_the_host_that_it_is_meant_for() {
        let elsewhere = r#"{"api_url": "https://code.example/api/v1", "token_env": "T"}"#;
        let job = Some("https://code.example/api/v3");
        for (remote, settings, job_api, expected) in [
            ("https://github.com.example/o/r", "{}", None, "not a known forge"),
            ("https://github.com@code.example/o/r", "{}", None, "code.example, is not a known forge"),
            ("https://code.example/o/r", r#"{"kind": "github"}"#, None, "GITHUB_TOKEN is not meant for"),
            ("https://github.com/o/r", r#"{"api_url": "https://code.example"}"#, None, "GITHUB_TOKEN is not meant for"),
            ("https://github.com/o/r", "{}", job, "GITHUB_TOKEN is not meant for"),
            ("https://code.example/o/r", "{}", job, "api/v3/ o/r https://code.example/o/r"),
            ("http://code.example/o/r", GITEA, None, "set `api_url`"),
            ("http://github.com/o/r", "{}", None, "o/r -"),
            ("http://code.example/o/r", elsewhere, None, "o/r -"),
            ("https://code.example:444/o/r", elsewhere, None, "o/r -"),
            ("https://mirror.example/o/r", elsewhere, None, "o/r -"),
        ] {
            let inferred = infer(remote, settings, job_api);
            assert!(inferred.contains(expected), "{remote} {settings}: {inferred}");
        }
    }

    #[test]
    #[rustfmt::skip]
    fn settings_that_cannot_work_say_what_to_set() {
        for (remote, settings, expected) in [
            ("", GITEA, "git remote add"),
            ("https://github.com/o", "{}", "set `repository`"),
            ("https://github.com/o/r", r#"{"repository": "o/../r"}"#, "OWNER/NAME"),
            ("https://github.com/o/r", r#"{"api_url": "https://me:secret@code.example"}"#, "no password"),
            ("https://code.example/o/r", r#"{"kind": "gitea", "app": {"id": "1", "key_env": "K"}}"#, "no Apps"),
            ("https://github.com/o/r", r#"{"token_env": "T", "app": {"id": "1", "key_env": "K"}}"#, "keep one"),
        ] {
            let said = infer(remote, settings, None);
            assert!(said.contains(expected) && !said.contains("secret"), "{settings}: {said}");
        }
    }
}
