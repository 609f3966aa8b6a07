//! A scratch project to run the command in.

mod server;

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use serde_json::Value;
pub use server::{Response, Server, bash, calls, says, turns, write};

pub const KEY: &str = "sk-test-0123456789abcdefghijklmnop";

/// Passes if `answer.txt` says `right`.
const GRADER: &str = r#"grep -qx right answer.txt || failure='<failure message="the answer is wrong"/>'
echo "<testsuite><testcase name='answer'>$failure</testcase></testsuite>" > "$PROOFMARK_REPORT"
"#;

pub struct Project {
    dir: tempfile::TempDir,
}

pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Project {
    /// Has nothing in it, not even `proofmark.toml`.
    pub fn bare() -> Self {
        let mut folder = tempfile::Builder::new();
        Self {
            dir: folder
                .prefix("projet é ")
                .permissions(fs::Permissions::from_mode(0o755))
                .tempdir()
                .unwrap(),
        }
    }

    /// Has the one task `t`.
    pub fn new() -> Self {
        let project = Self::bare();
        project.file("proofmark.toml", "").task("t", "");
        project
    }

    /// As [`new`](Self::new), with a built-in harness that neither plans nor reviews, on a model at $1 a thousand tokens.
    pub fn with_model(server: &Server) -> Self {
        let project = Self::new();
        project.model(server, "price = { input = 1000, output = 1000 }").harness("");
        project
    }

    pub fn model(&self, server: &Server, more: &str) -> &Self {
        let url = &server.url;
        self.file(
            "proofmark.toml",
            &format!(
                "[models.primary]\nbase_url = '{url}'\nname = 'm'\nkey_env = 'TEST_KEY'\n{more}\n"
            ),
        )
    }

    /// `limits` goes in that table.
    pub fn harness(&self, limits: &str) -> &Self {
        let tools = "tools = ['read_file', 'write_file', 'edit_file', 'run_checks', 'bash']";
        self.file(
            "harness/harness.toml",
            &format!("{tools}\nplan = false\nreview.enabled = false\n[limits]\n{limits}\n"),
        )
    }

    /// Makes the harness a shell script.
    pub fn agent(&self, script: &str, limits: &str) -> &Self {
        self.file("harness/agent.sh", script);
        self.file(
            "harness/harness.toml",
            &format!("kind = 'command'\ncommand = 'bash /harness/agent.sh'\n[limits]\n{limits}\n"),
        )
    }

    /// A task to write `right` into `answer.txt`. `settings` goes at the top of its file.
    pub fn task(&self, id: &str, settings: &str) -> &Self {
        let file = |name: &str, text: &str| self.file(&format!("tasks/{id}/{name}"), text);
        file("task.toml", &format!("{settings}\n[hidden]\ncommand = 'sh grade.sh'\n"));
        file("spec.md", &format!("Task {id}: put the answer in answer.txt.\n"));
        file("repo/answer.txt", "wrong\n");
        file("hidden/grade.sh", GRADER);
        file("solution/answer.txt", "right\n")
    }

    pub fn file(&self, name: &str, text: &str) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The words of `arguments` are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_proofmark"));
        command
            .args(arguments.split_whitespace())
            .current_dir(self.dir.path())
            .env("TEST_KEY", KEY)
            .env_remove("CLICOLOR_FORCE");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn run(&self, arguments: &str) -> Output {
        Output::of(self.spawn(arguments))
    }

    pub fn spawn(&self, arguments: &str) -> Child {
        self.command(arguments).spawn().unwrap()
    }

    /// The JSON of a command that must end with `code`.
    pub fn json(&self, arguments: &str, code: i32) -> Value {
        self.run(&format!("{arguments} --json")).expect(code).json()
    }

    /// Runs `t` once, and returns that trial with its events and diff.
    pub fn trial(&self, code: i32) -> Value {
        self.show(&self.json("run t", code)["trials"][0])
    }

    pub fn show(&self, trial: &Value) -> Value {
        self.json(&format!("show {}", id(trial)), 0)
    }

    /// The bytes of every file in the store.
    pub fn stored_bytes(&self) -> Vec<u8> {
        fn gather(path: &Path) -> Vec<u8> {
            match fs::read_dir(path) {
                Ok(entries) => entries.flat_map(|entry| gather(&entry.unwrap().path())).collect(),
                Err(_) => fs::read(path).unwrap(),
            }
        }
        gather(&self.path(".proofmark"))
    }
}

impl Output {
    pub fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    #[track_caller]
    pub fn expect(self, code: i32) -> Self {
        assert_eq!(self.code, code, "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}: {}", self.stdout))
    }
}

pub fn id(trial: &Value) -> &str {
    trial["id"].as_str().unwrap()
}

/// A trial's outcome and verdict, such as `clean pass`.
pub fn result(trial: &Value) -> String {
    format!(
        "{} {}",
        trial["outcome"].as_str().unwrap_or("none"),
        trial["verdict"].as_str().unwrap()
    )
}

pub fn results(run: &Value) -> Vec<String> {
    run["trials"].as_array().unwrap().iter().map(result).collect()
}

pub fn events<'a>(trial: &'a Value, kind: &str) -> Vec<&'a Value> {
    trial["events"].as_array().unwrap().iter().filter(|event| event["type"] == kind).collect()
}

#[track_caller]
pub fn assert_has(text: impl ToString, pieces: &[&str]) {
    let text = text.to_string();
    for piece in pieces {
        assert!(text.contains(piece), "`{piece}` is not in:\n{text}");
    }
}

#[track_caller]
pub fn wait_until(what: &str, holds: impl Fn() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(60), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// The processes on this machine with `marker` in their command line.
pub fn processes_with(marker: &str) -> Vec<i32> {
    let marked = |entry: fs::DirEntry| {
        let command = fs::read(entry.path().join("cmdline")).ok()?;
        String::from_utf8_lossy(&command)
            .contains(marker)
            .then(|| entry.file_name().to_str()?.parse().ok())?
    };
    fs::read_dir("/proc").unwrap().flatten().filter_map(marked).collect()
}

pub fn signal(child: &Child, signal: rustix::process::Signal) {
    rustix::process::kill_process(rustix::process::Pid::from_child(child), signal).unwrap();
}
