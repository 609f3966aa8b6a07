//! The one way to call a model, whoever answers.

use proofmark_record::Reply;

use crate::{Backend, Error, ErrorKind, Price, Progress, Request, Script, Settings};

/// One model. All trials share it, so that a rate limit which one meets slows them all.
pub struct Client {
    alias: String,
    script: Script,
    price: Option<Price>,
}

impl Client {
    pub fn new(settings: Settings) -> Result<Self, Error> {
        let Backend::Script(script) = settings.backend else {
            let cause = "only `api = \"script\"` is supported";
            return Err(Error::new(ErrorKind::Rejected, &settings.alias, cause));
        };
        Ok(Self { alias: settings.alias, script, price: settings.price })
    }

    pub fn alias(&self) -> &str {
        &self.alias
    }

    pub async fn complete(
        &self,
        request: &Request<'_>,
        observe: &(dyn Fn(Progress) + Send + Sync),
    ) -> Result<Reply, Error> {
        observe(Progress::Sending);
        self.script.answer(request, self.price.as_ref()).ok_or_else(|| {
            Error::new(ErrorKind::Malformed, &self.alias, "no rule of the script matches")
        })
    }
}
