//! Lists the crates that Rust exercises depend on, for the environment to vendor.

use proofmark_project::Project;
use proofmark_record::Hash;
use toml::{Table, Value};

use crate::{Error, disk, toolchain::CRATE_LISTS};

const SECTIONS: [&str; 4] = ["dependencies", "dev-dependencies", "build-dependencies", "target"];

/// The part of `manifest` that names crates from elsewhere, if it has one.
pub fn listed(manifest: &[u8]) -> Result<Option<String>, String> {
    let manifest: Table = toml::from_slice(manifest)
        .map_err(|error| format!("a Cargo manifest is not valid: {}", error.message()))?;
    let mut list = Table::new();
    for (section, value) in manifest.into_iter().filter(|(key, _)| SECTIONS.contains(&&**key)) {
        let Value::Table(mut crates) = value else { continue };
        crates.retain(|_, wanted| wanted.get("path").is_none());
        if !crates.is_empty() {
            list.insert(section, crates.into());
        }
    }
    Ok((!list.is_empty()).then(|| list.to_string()))
}

/// Named by its content, so that a later import only ever adds files.
pub fn save(project: &Project, list: &str) -> Result<(), Error> {
    let name = format!("exercism-{:.12}.toml", Hash::of(list.as_bytes()).to_string());
    disk::create_file(&project.root.join(CRATE_LISTS).join(name), list).map(drop)
}
