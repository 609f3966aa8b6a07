//! Carries the user's package mirrors, proxies and certificates into an environment's set-up.

use std::{env, fs, path::Path};

use proofmark_record::{Files, RelPath};

/// Beginnings of the variables that package managers read, compared without case.
const PREFIXES: &[&str] = &[
    "PIP_",
    "UV_",
    "NPM_CONFIG_",
    "YARN_",
    "COREPACK_",
    "CARGO_REGISTRIES_",
    "CARGO_HTTP_",
    "CARGO_NET_",
];
const NAMES: &[&str] = &[
    "ALL_PROXY",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "GONOSUMDB",
    "GOPRIVATE",
    "GOPROXY",
    "GOSUMDB",
    "HTTPS_PROXY",
    "HTTP_PROXY",
    "NODE_EXTRA_CA_CERTS",
    "NO_PROXY",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
];
/// Endings of variables that name a place to install or cache, which is the set-up's to choose.
const PLACES: &[&str] = &[
    "_CACHE",
    "_CACHE_DIR",
    "_CACHE_FOLDER",
    "_HOME",
    "_PREFIX",
    "_TARGET",
    "_USER",
    "_PYTHON",
    "_INSTALL_DIR",
    "_ENVIRONMENT",
];
/// Settings files, relative to the home folder.
const SETTINGS: &[&str] =
    &[".config/pip/pip.conf", ".pip/pip.conf", ".config/uv/uv.toml", ".npmrc", ".config/go/env"];
const MAX_FILE_BYTES: u64 = 4 << 20;

/// Variables for the set-up, and files for its home folder, which is at `home` in the sandbox.
pub fn collect(pass_env: &[String], home: &str) -> (Vec<(String, String)>, Files) {
    let mut files = Files::default();
    let mut copy = |from: &Path, to: &str| {
        let small = fs::metadata(from)
            .is_ok_and(|metadata| metadata.is_file() && metadata.len() <= MAX_FILE_BYTES);
        let copied = small.then(|| Some((RelPath::new(to).ok()?, fs::read(from).ok()?))).flatten();
        copied.map(|(path, content)| files.add(path, content, 0o600)).is_some()
    };
    if let Some(own_home) = env::home_dir() {
        for name in SETTINGS {
            copy(&own_home.join(name), name);
        }
    }
    let mut variables = Vec::new();
    for (name, value) in env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
    {
        if pass_env.contains(&name) || is_mirror_setting(&name) {
            // A certificate bundle often lies in a folder that the sandbox does not show.
            let copied =
                value.starts_with('/') && copy(Path::new(&value), &format!(".passed/{name}"));
            let value = if copied { format!("{home}/.passed/{name}") } else { value };
            variables.push((name, value));
        }
    }
    (variables, files)
}

fn is_mirror_setting(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let listed =
        NAMES.contains(&name.as_str()) || PREFIXES.iter().any(|prefix| name.starts_with(prefix));
    listed
        && !PLACES.iter().any(|place| name.ends_with(place))
        && !name.contains("PUBLISH")
        && !name.ends_with("_TOKEN")
}

#[cfg(test)]
mod tests {
    #[test]
    fn mirrors_and_proxies_pass_but_keys_and_install_places_do_not() {
        for name in ["PIP_INDEX_URL", "https_proxy", "npm_config_registry", "SSL_CERT_FILE"] {
            assert!(super::is_mirror_setting(name), "{name}");
        }
        for name in [
            "OPENAI_API_KEY",
            "GITHUB_TOKEN",
            "UV_PUBLISH_TOKEN",
            "PIP_TARGET",
            "npm_config_prefix",
            "HOME",
        ] {
            assert!(!super::is_mirror_setting(name), "{name}");
        }
    }
}
