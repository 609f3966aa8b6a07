//! What a run puts under test: the harness, its models and this build.

use std::collections::BTreeMap;

use proofmark_project::{Harness, Model, Selection};
use proofmark_record::{HarnessStamp, ModelStamp, Subject};

use crate::{Error, Records, RunRecord, plan::Plan};

pub const BUILD: &str = concat!(env!("CARGO_PKG_VERSION"), "+", env!("PROOFMARK_SOURCES"));

pub fn subject(selection: &Selection) -> Subject {
    stamp(&selection.harness, &selection.project.config.models, BUILD)
}

impl Records {
    pub async fn subject(&self, record: &RunRecord) -> Result<Subject, Error> {
        let plan = Plan::load(record.run.plan, &self.store).await?;
        let build = record.trials.first().map_or("", |trial| &trial.provenance.proofmark_version);
        Ok(stamp(&plan.harness, &plan.models, build))
    }
}

/// Fallbacks are left out: a trial that used one is not evidence.
fn stamp(harness: &Harness, models: &BTreeMap<String, Model>, build: &str) -> Subject {
    let model = |alias: &str| {
        let model = models.get(alias)?;
        let (alias, name) = (alias.to_owned(), model.name.clone());
        Some(ModelStamp { alias, name, hash: model.hash(), scripted: model.script.is_some() })
    };
    let (kind, version) = (harness.kind_name().to_owned(), harness.version.clone());
    Subject {
        build: build.to_owned(),
        harness: HarnessStamp { kind, version, hash: harness.hash() },
        models: harness.aliases().into_iter().filter_map(model).collect(),
    }
}
