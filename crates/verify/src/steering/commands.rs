//! Reads a shell command for the scripts and test runners that it evidently calls.

use std::{
    collections::{BTreeSet, HashMap},
    io,
    sync::LazyLock,
};

use proofmark_project::Runner;
use proofmark_record::RelPath;
use regex::{Captures, Regex};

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
const TESTING: &[&str] = &[
    "test",
    "testing",
    "tester",
    "runtest",
    "alltest",
    "testall",
    "testsuite",
    "pytest",
    "unittest",
    "selftest",
    "check",
    "checker",
    "typecheck",
    "lint",
    "linter",
    "verify",
    "verifier",
    "grade",
    "grader",
    "judge",
];
/// Stands for the folder of the script that is being read.
const HERE: &str = "$_here";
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
    written: String,
    /// The working folder at the time.
    folder: Option<RelPath>,
    /// Its tool reads it by convention, so it cannot be the code under test.
    conventional: bool,
}

impl Call {
    /// The files that it may mean, read from the working folder, its script's folder and the root.
    fn paths(&self, home: Option<&RelPath>, files: &BTreeSet<&RelPath>) -> Vec<RelPath> {
        if self.conventional {
            return path_from(self.folder.as_ref(), &self.written).into_iter().collect();
        }
        let known = known_end(&self.written);
        let mut paths = Vec::new();
        for folder in [self.folder.as_ref(), home, None] {
            let Some(path) = path_from(folder, known) else { continue };
            if known.contains(['*', '?']) {
                let glob =
                    regex::escape(&path.to_string()).replace(r"\*", "[^/]*").replace(r"\?", "[^/]");
                let Ok(glob) = Regex::new(&format!("^{glob}$")) else { continue };
                paths.extend(
                    files
                        .iter()
                        .filter(|file| glob.is_match(&file.to_string()))
                        .map(|&file| file.clone()),
                );
            } else if files.contains(&path) {
                paths.push(path);
            }
            if !paths.is_empty() && known == self.written {
                break;
            }
        }
        paths
    }
}

/// The components of a path that follow the last one with a variable or a command in it.
fn known_end(written: &str) -> &str {
    match written.rfind(['$', '`', '}', ')']) {
        Some(last) => written[last..].split_once('/').map_or("", |(_, end)| end),
        None => written,
    }
}

/// Turns the commands that work out a folder into variables, so that a path stays one word.
fn with_folders_as_variables(text: &str) -> String {
    static SUBSTITUTION: LazyLock<Regex> = LazyLock::new(|| {
        let program = "(?:dirname|cd|pwd|git|realpath|readlink)";
        Regex::new(&format!(r"\$\( *{program}(?:[^()\n]|\([^()\n]*\))*\)|` *{program}[^`\n]*`"))
            .expect("the pattern is valid")
    });
    let variable = |found: &Captures<'_>| {
        let command = &found[0];
        let names_itself = ["$0", "${0", "BASH_SOURCE"].iter().any(|own| command.contains(own));
        match command.matches("dirname").count().checked_sub(1) {
            Some(ups) if names_itself => {
                format!("{HERE}{}", "/..".repeat(ups + command.matches("/..").count()))
            }
            _ if command.contains("pwd") || command.contains("--show-toplevel") => {
                "$PWD".to_owned()
            }
            _ => command.to_owned(),
        }
    };
    SUBSTITUTION.replace_all(text, variable).replace("${0%/*}", HERE)
}

/// Hidden files count as scripts only if `with_hidden`.
pub(crate) async fn trace(
    scene: &mut Scene<'_>,
    command: &str,
    with_hidden: bool,
) -> io::Result<Calls> {
    let mut calls = Calls::default();
    let mut texts = vec![(command.to_owned(), None::<RelPath>, None::<RelPath>)];
    let files: BTreeSet<_> = scene
        .given_files()
        .filter(|path| with_hidden || scene.base.get(path).is_some_and(|entry| !entry.is_dir()))
        .collect();
    let mut seen = BTreeSet::new();
    while let Some((text, folder, source)) = texts.pop() {
        let (is_top, home) = (source.is_none(), source.and_then(|script| script.parent()));
        calls.note_runners(&text);
        let mut found = Vec::new();
        let text = with_folders_as_variables(&text);
        scan(&text, folder, home.as_ref(), MAX_NESTING, &mut found);
        let is_alone = simple_commands(&text).len() == 1;
        let resolved = found.iter().flat_map(|call| {
            let paths = call.paths(home.as_ref(), &files);
            paths.into_iter().map(|path| (path, call.folder.clone(), call.conventional))
        });
        for (path, folder, conventional) in resolved.collect::<Vec<_>>() {
            let entry = if with_hidden { scene.given(&path) } else { scene.base.get(&path) };
            if seen.len() >= MAX_SCRIPTS || !seen.insert(path.clone()) {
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
                texts.push((lines.join("\n"), folder, Some(path)));
                continue;
            }
            // With no reference to say which files are the work, only clear signs count.
            let is_tooling = conventional
                || with_hidden && scene.is_hidden(&path)
                || is_top && (is_alone || scene.task.solution.is_some())
                || script.contains("PROOFMARK_REPORT")
                || path.has_word(TESTING);
            if is_tooling {
                calls.scripts.insert(path.clone());
                texts.push((script, folder, Some(path)));
            }
        }
    }
    Ok(calls)
}

fn scan(
    text: &str,
    mut folder: Option<RelPath>,
    home: Option<&RelPath>,
    nesting: usize,
    found: &mut Vec<Call>,
) {
    let mut variables: HashMap<String, Vec<String>> = HashMap::new();
    for words in simple_commands(text) {
        for (name, value) in words.iter().map_while(|word| word.split_once('=')) {
            variables.insert(name.to_owned(), vec![value.to_owned()]);
        }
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
        if let ("for", [variable, _, list @ ..]) = (name, args) {
            variables.insert(variable.clone(), list.to_vec());
        }
        let mut call = |folder: &Option<RelPath>, written: &str, conventional| {
            let written = written.trim_start_matches("$PWD/");
            let (before, last) = written.split_at(written.rfind('/').map_or(0, |slash| slash + 1));
            let values = last
                .strip_prefix('$')
                .and_then(|name| variables.get(name.trim_matches(['{', '}'])));
            let forms = match values {
                Some(values) => values.iter().map(|value| format!("{before}{value}")).collect(),
                None => vec![written.to_owned()],
            };
            found.extend(forms.into_iter().map(|written| Call {
                written,
                folder: folder.clone(),
                conventional,
            }));
        };
        if program.contains(['/', '$']) {
            call(&folder, program, false);
        }
        let is_python = name.starts_with("python");
        let inline =
            args.iter().position(|arg| matches!(arg.as_str(), "-c" | "-ec" | "-lc" | "-euc"));
        match (name, inline) {
            ("cd", _) if args.last().is_some_and(|arg| arg.starts_with(HERE)) => {
                folder = args.last().and_then(|arg| path_from(home, known_end(arg)));
            }
            // Any other variable most likely leaves it where it is.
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
                    scan(inner, folder.clone(), home, nesting, found);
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
fn script_argument(args: &[String]) -> Option<&str> {
    let mut args = args.iter();
    while let Some(arg) = args.next() {
        match arg.as_str() {
            "--test" | "--check" | "-n" => return None,
            "<" => {}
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
            _ => return Some(arg.strip_prefix('<').unwrap_or(arg)),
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
