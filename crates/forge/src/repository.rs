//! A repository's name on a forge.

use crate::Error;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct RepositoryName {
    pub owner: String,
    pub name: String,
}

impl RepositoryName {
    pub fn parse(text: &str) -> Result<Self, Error> {
        let is_name = |part: &str| {
            !matches!(part, "" | "." | "..")
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        match text.split_once('/') {
            Some((owner, name)) if is_name(owner) && is_name(name) => {
                Ok(Self { owner: owner.to_owned(), name: name.to_owned() })
            }
            _ => Err(Error::input(
                format!("{text:?} is not a repository's name"),
                "write it as OWNER/NAME",
            )),
        }
    }

    /// The API's route to `rest` in this repository.
    pub fn route(&self, rest: &str) -> String {
        format!("repos/{}/{}/{rest}", self.owner, self.name)
    }
}
