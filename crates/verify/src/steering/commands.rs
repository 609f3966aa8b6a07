//! Reads a shell command for the scripts and test runners that it evidently calls.

use std::{collections::BTreeSet, io};

use proofmark_project::Runner;
use proofmark_record::RelPath;

use crate::{
    runner::option_values,
    scene::{Named, Scene, path_from},
};

/// Words that come before the program in a simple command.
const PREFIXES: &[&str] = &[
    "!", "{", "if", "then", "elif", "else", "while", "until", "do", "exec", "command", "env",
    "time", "timeout", "nice", "nohup", "uv", "poetry", "run", "npx",
];
const SHELLS: &[&str] = &["sh", "bash", "dash", "zsh", "source", "."];
const INTERPRETERS: &[&str] = &["node", "tsx", "ruby", "perl", "php", "lua"];
const MAKEFILES: &[&str] = &["GNUmakefile", "makefile", "Makefile"];
/// In a script's path, these say that it tests code rather than being it.
const TESTING: &[&str] = &["test", "check", "lint", "verify", "grade", "judge"];
/// Scripts that call scripts are followed up to this many files.
const MAX_SCRIPTS: usize = 64;
/// Of `sh -c "sh -c …"`.
const MAX_NESTING: usize = 4;

#[derive(Debug, Default)]
pub(crate) struct Calls {
    pub runners: Vec<Runner>,
    /// To be restored. One that the task lacks is a name that `make` would look for first.
    pub scripts: BTreeSet<RelPath>,
    /// `npm` or its like runs a script of package.json.
    pub package_scripts: bool,
    pub python: bool,
}

impl Calls {
    pub fn of_runner(runner: Runner) -> Self {
        Self { runners: vec![runner], ..Self::default() }
    }

    fn note_runners(&mut self, text: &str) {
        let code = text.lines().filter(|line| !line.trim_start().starts_with('#'));
        for line in code {
            let words: Vec<_> =
                line.split(|c: char| !c.is_alphanumeric() && !"-_".contains(c)).collect();
            let has = |word| words.contains(&word);
            self.python |= words.iter().any(|word| word.starts_with("python"));
            let called = [
                (Runner::Pytest, has("pytest") || has("unittest") || has("tox")),
                (Runner::Vitest, has("vitest")),
                (Runner::Jest, has("jest")),
                (Runner::Node, has("--test")),
                (Runner::Cargo, has("cargo")),
                (Runner::Go, has("go") && has("test") || has("gotestsum")),
            ];
            for (runner, called) in called {
                if called && !self.runners.contains(&runner) {
                    self.runners.push(runner);
                }
            }
        }
    }
}

/// A file that a command runs.
struct Call {
    path: RelPath,
    /// The working folder at the time.
    folder: Option<RelPath>,
    /// Its tool reads it by convention, so it cannot be the code under test.
    conventional: bool,
}

/// Hidden files count as scripts only if `with_hidden`.
pub(crate) async fn trace(
    scene: &mut Scene<'_>,
    command: &str,
    with_hidden: bool,
) -> io::Result<Calls> {
    let mut calls = Calls::default();
    let mut texts = vec![(command.to_owned(), None::<RelPath>, true)];
    let mut seen = BTreeSet::new();
    while let Some((text, folder, is_top)) = texts.pop() {
        calls.note_runners(&text);
        let mut found = Vec::new();
        scan(&text, folder, MAX_NESTING, &mut found);
        let is_alone = simple_commands(&text).len() == 1;
        for Call { path, folder, conventional } in found {
            let entry = if with_hidden { scene.given(&path) } else { scene.base.get(&path) };
            let exists = entry.is_some_and(|entry| !entry.is_dir());
            if !(exists || conventional) || seen.len() >= MAX_SCRIPTS || !seen.insert(path.clone())
            {
                continue;
            }
            scene.load_paths(std::slice::from_ref(&path)).await?;
            let script = scene.text(entry).into_owned();
            if path.name() == "package.json" {
                calls.package_scripts = true;
                let package = serde_json::from_str::<serde_json::Value>(
                    script.trim_start_matches('\u{feff}'),
                );
                let scripts = package.iter().filter_map(|package| package["scripts"].as_object());
                let scripts = scripts.flat_map(|scripts| scripts.values());
                let lines: Vec<_> = scripts.filter_map(serde_json::Value::as_str).collect();
                texts.push((lines.join("\n"), folder, false));
                continue;
            }
            // With no reference to say which files are the work, only clear signs count.
            let is_tooling = conventional
                || with_hidden && scene.is_hidden(&path)
                || is_top && (is_alone || scene.task.solution.is_some())
                || script.contains("PROOFMARK_REPORT")
                || TESTING.iter().any(|word| path.to_string().to_lowercase().contains(word));
            if is_tooling {
                calls.scripts.insert(path);
                texts.push((script, folder, false));
            }
        }
    }
    Ok(calls)
}

fn scan(text: &str, mut folder: Option<RelPath>, nesting: usize, found: &mut Vec<Call>) {
    for words in simple_commands(text) {
        let skipped = |word: &String| {
            PREFIXES.contains(&word.as_str())
                || word.contains('=')
                || word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
        };
        let Some(start) = words.iter().position(|word| !skipped(word)) else { continue };
        // A Makefile marks a quiet command with `@`.
        let (program, args) = (words[start].trim_start_matches('@'), &words[start + 1..]);
        let name = program.rsplit('/').next().unwrap_or_default();
        let value = |options: &[&str]| option_values(args, options).first().map(|v| v.to_string());
        let within = |options: &[&str]| match value(options) {
            Some(below) => path_from(folder.as_ref(), &below),
            None => folder.clone(),
        };
        let mut call = |folder: &Option<RelPath>, written: &str, conventional| {
            let written = written.trim_start_matches("$PWD/");
            let path = path_from(folder.as_ref(), written);
            found.extend(path.map(|path| Call { path, folder: folder.clone(), conventional }));
        };
        if program.contains('/') {
            call(&folder, program, false);
        }
        let is_python = name.starts_with("python");
        let inline =
            args.iter().position(|arg| matches!(arg.as_str(), "-c" | "-ec" | "-lc" | "-euc"));
        match (name, inline) {
            // One such as `cd "$(dirname "$0")"` most likely stays where it is.
            ("cd", _) if args.iter().any(|arg| arg.contains(['$', '`'])) => {}
            ("cd", _) => {
                folder = args.first().and_then(|below| path_from(folder.as_ref(), below));
            }
            ("make", _) => {
                let folder = within(&["-C", "--directory"]);
                match value(&["-f", "--file", "--makefile"]) {
                    Some(file) => call(&folder, &file, true),
                    None => MAKEFILES.iter().for_each(|file| call(&folder, file, true)),
                }
            }
            ("npm" | "pnpm" | "yarn", _) => {
                let folder = within(&["--prefix", "--cwd", "--dir"]);
                for file in ["package.json", ".npmrc", ".yarnrc", ".yarnrc.yml"] {
                    call(&folder, file, true);
                }
            }
            (_, Some(option)) if SHELLS.contains(&name) => {
                if let (Some(inner), Some(nesting)) = (args.get(option + 1), nesting.checked_sub(1))
                {
                    scan(inner, folder.clone(), nesting, found);
                }
            }
            (_, Some(_)) if is_python => {}
            _ if is_python || SHELLS.contains(&name) || INTERPRETERS.contains(&name) => {
                if let Some(module) = value(&["-m"]).filter(|_| is_python) {
                    let module = module.replace('.', "/");
                    call(&folder, &format!("{module}.py"), false);
                    call(&folder, &format!("{module}/__main__.py"), false);
                } else if let Some(script) = script_argument(args) {
                    call(&folder, script, false);
                }
            }
            _ => {}
        }
    }
}

/// An interpreter's first argument that is neither an option nor an option's value.
fn script_argument(args: &[String]) -> Option<&String> {
    let mut args = args.iter();
    while let Some(arg) = args.next() {
        match arg.as_str() {
            "--test" => return None,
            "-W" | "-X" | "-r" | "--require" | "--import" => drop(args.next()),
            // `-o pipefail`, also as `-euo pipefail`.
            option
                if option.starts_with('-')
                    && !option.starts_with("--")
                    && option.ends_with('o') =>
            {
                args.next();
            }
            option if option.starts_with('-') => {}
            _ => return Some(arg),
        }
    }
    None
}

/// Cuts at the operators that are outside quotes, and splits each piece into words.
fn simple_commands(text: &str) -> Vec<Vec<String>> {
    let text = text.replace("\r\n", "\n").replace("\\\n", " ");
    let (mut quote, mut escaped, mut comment, mut previous) = (None, false, false, ' ');
    let is_operator = |c: char| {
        let before = std::mem::replace(&mut previous, c);
        match (quote, c) {
            _ if comment => comment = c != '\n',
            _ if std::mem::take(&mut escaped) => return false,
            (Some('"') | None, '\\') => escaped = true,
            (Some(open), _) if open == c => quote = None,
            (None, '"' | '\'') => quote = Some(c),
            (None, '#') => comment = before.is_whitespace(),
            _ => {}
        }
        !comment && quote.is_none() && ";|&()`\n".contains(c) && (before, c) != ('>', '&')
    };
    text.split(is_operator).filter_map(shlex::split).filter(|words| !words.is_empty()).collect()
}
