//! What differs between Exercism's tracks.

use std::{path::Path, sync::LazyLock};

use proofmark_project::Runner;
use regex::bytes::Regex;

use crate::toolchain::{self, Toolchain};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Language {
    Go,
    JavaScript,
    Python,
    Rust,
}

/// What a file is for, as far as its name tells.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// A test, or something that only tests use.
    Test,
    /// Part of what is compiled with the solution.
    Source,
    /// A manifest, a tool's settings or a licence.
    Project,
    Unknown,
}

const OTHERS: &[(&str, &str)] = &[
    ("c", "C"),
    ("cpp", "C++"),
    ("cs", "C#"),
    ("ex", "Elixir"),
    ("java", "Java"),
    ("kt", "Kotlin"),
    ("php", "PHP"),
    ("rb", "Ruby"),
    ("swift", "Swift"),
    ("ts", "TypeScript"),
];

impl Language {
    /// From the files that a student edits; else the reason for skipping the exercise.
    pub fn of(solution: &[String]) -> Result<Self, String> {
        let endings: Vec<&str> = solution.iter().map(|path| extension(path)).collect();
        let ours = endings.iter().find_map(|ending| match *ending {
            "go" => Some(Self::Go),
            "js" => Some(Self::JavaScript),
            "py" => Some(Self::Python),
            "rs" => Some(Self::Rust),
            _ => None,
        });
        let first = endings.first().ok_or("its config lists no file under `files.solution`")?;
        ours.ok_or_else(|| {
            let other = OTHERS.iter().find(|(ending, _)| endings.contains(ending));
            let name = other
                .map_or(format!("the language of .{first} files"), |(_, name)| (*name).to_owned());
            format!(
                "there is no test runner for {name}; Go, JavaScript, Python and Rust are imported"
            )
        })
    }

    /// As its track is called. None has a `-`, so ids that start with one cannot collide.
    pub fn name(self) -> &'static str {
        match self {
            Self::Go => "go",
            Self::JavaScript => "javascript",
            Self::Python => "python",
            Self::Rust => "rust",
        }
    }

    pub fn runner(self) -> Runner {
        match self {
            Self::Go => Runner::Go,
            Self::JavaScript => Runner::Jest,
            Self::Python => Runner::Pytest,
            Self::Rust => Runner::Cargo,
        }
    }

    pub fn toolchain(self) -> Toolchain {
        match self {
            Self::Go => toolchain::GO,
            Self::JavaScript => toolchain::EXERCISM_JEST,
            Self::Python => toolchain::PYTHON,
            Self::Rust => toolchain::RUST_WITH_CRATES,
        }
    }

    pub fn role(self, path: &str) -> Role {
        let name = path.rsplit('/').next().unwrap_or(path);
        let top = path.split('/').next().unwrap_or(path);
        match self {
            Self::Go if name.ends_with("_test.go") => Role::Test,
            Self::Go if name.ends_with(".go") => Role::Source,
            Self::Go if matches!(path, "go.mod" | "go.sum") => Role::Project,
            Self::JavaScript if name.contains(".spec.") || name.contains(".test.") => Role::Test,
            Self::JavaScript if path == "package.json" || name.contains(".config.") => {
                Role::Project
            }
            Self::Python
                if name.split(['_', '.']).any(|word| matches!(word, "test" | "conftest")) =>
            {
                Role::Test
            }
            Self::Rust if matches!(top, "tests" | "benches") => Role::Test,
            Self::Rust if top == "src" || path == "build.rs" => Role::Source,
            Self::Rust if matches!(name, "Cargo.toml" | "Cargo.lock") => Role::Project,
            _ if path == "LICENSE" || path.starts_with('.') => Role::Project,
            _ => Role::Unknown,
        }
    }

    /// Whether `code` declares a test.
    pub fn has_test(self, code: &[u8]) -> bool {
        let signs: &[&str] = match self {
            Self::Go => &["func Test", "func Example"],
            Self::JavaScript => &["test(", "it(", "test.each", "it.each"],
            Self::Python => &["def test"],
            Self::Rust => &["test]"],
        };
        let code = String::from_utf8_lossy(code);
        signs.iter().any(|sign| code.contains(sign))
    }

    /// A test file in which no test is skipped, since a skip would fail every solution.
    ///
    /// JavaScript's track crosses out all tests but the first, for a student to switch on. Tests
    /// that a track skips for good are extras, and are no longer declared as tests.
    pub fn without_skips(self, test: Vec<u8>) -> Vec<u8> {
        static EDITS: LazyLock<[(Language, Regex, &str); 3]> = LazyLock::new(|| {
            let (script, python) = (Language::JavaScript, Language::Python);
            let edits = [
                (
                    script,
                    r"(?m)^(\s*)(?:test|it|describe)\.skip\(",
                    "$1/* skipped */ Function.prototype(",
                ),
                (script, r"(?m)(^|[^\w.$])x(test|it|describe)(\s*[.(])", "$1$2$3"),
                (
                    python,
                    r"(?m)(^[ \t]*@(?:unittest|pytest\.mark)\.skip\b(?s:.*?)\bdef +)test",
                    "${1}skipped_test",
                ),
            ];
            edits.map(|(language, old, new)| {
                (language, Regex::new(old).expect("a valid pattern"), new)
            })
        });
        let edits = EDITS.iter().filter(|(language, ..)| *language == self);
        edits.fold(test, |test, (_, old, new)| old.replace_all(&test, new.as_bytes()).into_owned())
    }

    /// The runner's arguments. They keep tests that a solution brings along from being graded.
    pub fn args(self, listed: &[String], hidden: &[&str]) -> Vec<String> {
        match self {
            Self::Go => Vec::new(),
            // Jest allows a test five seconds, which a busy machine turns into a failure.
            Self::JavaScript => [listed, &["--testTimeout=120000".to_owned()]].concat(),
            Self::Python => listed.to_vec(),
            Self::Rust => {
                // Cargo makes a target of each of these, whether or not the config lists it.
                let targets = hidden.iter().filter_map(|path| {
                    let inside = path.strip_prefix("tests/")?;
                    let name = inside.strip_suffix("/main.rs").or(inside.strip_suffix(".rs"))?;
                    (!name.contains('/')).then_some(["--test", name])
                });
                targets.flatten().chain(["--", "--include-ignored"]).map(str::to_owned).collect()
            }
        }
    }
}

pub fn extension(path: &str) -> &str {
    Path::new(path).extension().and_then(|ending| ending.to_str()).unwrap_or_default()
}
