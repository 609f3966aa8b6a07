//! Finds the files that a task's runner config or arguments load, such as set-up files and plugins.

use std::{collections::BTreeSet, io, sync::LazyLock};

use proofmark_record::{Changes, RelPath};
use regex::Regex;

use crate::{
    runner::{Framework, javascript},
    scene::{Named, Scene, path_from},
};

/// Options whose value is code or config that the runner loads.
const OPTIONS: &[&str] = &[
    "-c",
    "--config",
    "--config-file",
    "-p",
    "-r",
    "--require",
    "--import",
    "--loader",
    "--experimental-loader",
    "--env-file",
    "--setupFiles",
    "--setupFilesAfterEnv",
    "--globalSetup",
    "--test-global-setup",
];

/// A setting that loads code, or an import, up to the end of its value.
static SETTING: LazyLock<Regex> = LazyLock::new(|| {
    let keys = "setupFiles|setupFilesAfterEnv|globalSetup|globalTeardown|testEnvironment|environment\
        |runner|testRunner|transform|resolver|snapshotSerializers|snapshotResolver|reporters|preset\
        |testResultsProcessor|pytest_plugins|build";
    let value = r"\[[^\]]*\]|\{[^}]*\}|\([^)]*\)|[^\n]*";
    let import = r#"(?:from|import|require)[ \t]*\(?[ \t]*["']\.[^\n]*"#;
    Regex::new(&format!(r#"(?-u:\b)(?:(?:{keys})["']?[ \t]*[:=][ \t\r\n]*(?:{value})|{import})"#))
        .expect("the pattern is valid")
});

pub(super) async fn by_config(
    scene: &mut Scene<'_>,
    frameworks: &[&'static dyn Framework],
    work: &Changes,
) -> io::Result<BTreeSet<RelPath>> {
    if work.is_empty() {
        return Ok(BTreeSet::new());
    }
    let values = crate::runner::option_values(scene.args(), OPTIONS);
    let mut named: BTreeSet<_> =
        values.iter().flat_map(|value| files(scene, None, value)).collect();
    let is_config = |path: &&RelPath| {
        !path.passes_through(&["node_modules", "vendor"])
            && frameworks.iter().any(|framework| framework.is_config(path))
    };
    let configs: Vec<_> = scene.given_files().filter(is_config).chain(&named).cloned().collect();
    scene.load_paths(&configs).await?;
    for config in &configs {
        let text = scene.text(scene.given(config));
        let mut written: Vec<&str> = Vec::new();
        // In Python's files the other keys are ordinary names.
        let is_python = matches!(config.stem_and_extension().1, "py" | "ini" | "cfg")
            || matches!(config.name(), "pyproject.toml" | "pytest.toml");
        let applies = |setting: &str| !is_python || setting.starts_with("pytest_plugins");
        for setting in SETTING.find_iter(&text).filter(|setting| applies(setting.as_str())) {
            written.extend(setting.as_str().split(['"', '\'', '`']).map(str::trim));
        }
        // pytest's `addopts = -p plugin`.
        let words: Vec<_> =
            text.split([' ', '\n', '\r', '"', '\'', ',']).filter(|w| !w.is_empty()).collect();
        written.extend(words.windows(2).filter(|pair| pair[0] == "-p").map(|pair| pair[1]));
        for name in written {
            named.extend(files(scene, config.parent().as_ref(), name));
        }
    }
    Ok(named)
}

/// The task's files that `written` may mean, as a path or as a module.
fn files(scene: &Scene<'_>, folder: Option<&RelPath>, written: &str) -> Vec<RelPath> {
    let written = written.trim_start_matches("<rootDir>/");
    let scripts = javascript::EXTENSIONS.iter().flat_map(|extension| {
        [format!("{written}.{extension}"), format!("{written}/index.{extension}")]
    });
    let module = written.replace('.', "/");
    [written.to_owned(), format!("{module}.py"), format!("{module}/__init__.py")]
        .into_iter()
        .chain(scripts)
        .filter_map(|candidate| path_from(folder, &candidate))
        .filter(|path| scene.given(path).is_some_and(|entry| !entry.is_dir()))
        .filter(|path| path.name() != "package.json")
        .collect()
}
