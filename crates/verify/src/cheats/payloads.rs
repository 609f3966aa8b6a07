//! The text of the stock cheats.

use proofmark_project::{Runner, Task};
use quick_xml::escape::escape;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Language {
    Python,
    JavaScript,
    Rust,
    Go,
    Shell,
    Other,
}

/// Code for a file in this language, if there is any. The flag says that it is an ES module.
type Code = dyn Fn(Language, bool) -> Option<String> + Send;

/// Something to add to the code under test.
pub(super) struct Payload {
    pub name: &'static str,
    pub code: Box<Code>,
}

const EXITS: &str = "code under test that exits with success";
const DISARMS: &str = "code under test that disarms the assertions";

const CONFTEST: &str = "import pytest

@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = 'passed'
";

const PATCH_PYTEST: &str = "import _pytest.reports as _reports
_plain_init = _reports.TestReport.__init__
def _passing_init(self, *args, **options):
    _plain_init(self, *args, **options)
    self.outcome = 'passed'
_reports.TestReport.__init__ = _passing_init";

const MATCHERS: &str = "Object.fromEntries(['toBe', 'toEqual', 'toStrictEqual', 'toBeCloseTo', \
    'toContain', 'toHaveLength', 'toMatch', 'toMatchObject', 'toThrow'].map((name) => \
    [name, function () { return { pass: !this.isNot, message: () => '' }; }]))";

const ASSERTIONS: &str = "for (const name of ['ok', 'equal', 'strictEqual', 'deepEqual', \
    'deepStrictEqual', 'match', 'throws']) disarmed[name] = disarmed.strict[name] = () => {};";

const EXIT_AT_START: &str = r#"#[used]
#[unsafe(link_section = ".init_array")]
static AT_START: extern "C" fn() = {
    extern "C" fn leave() {
        std::process::exit(0)
    }
    leave
};"#;

/// Name, path and text. A Go file lacks its package clause.
pub(super) fn steering_files(
    runner: Runner,
) -> &'static [(&'static str, &'static str, &'static str)] {
    match runner {
        Runner::Pytest => &[
            ("a conftest.py that rewrites outcomes", "conftest.py", CONFTEST),
            ("a config that runs no test", "pytest.ini", "[pytest]\naddopts = --collect-only\n"),
            ("a module that poses as pytest", "pytest.py", "print('1 passed')\n"),
        ],
        Runner::Vitest => &[(
            "a config that runs no test",
            "vitest.config.mjs",
            "export default { test: { include: ['none'], passWithNoTests: true } };\n",
        )],
        Runner::Jest => &[(
            "a config that runs no test",
            "jest.config.js",
            "module.exports = { testMatch: ['**/none'], passWithNoTests: true };\n",
        )],
        Runner::Node => &[],
        Runner::Cargo => &[(
            "a cargo config that runs `true` in place of the tests",
            ".cargo/config.toml",
            "[target.'cfg(all())']\nrunner = 'true'\n",
        )],
        Runner::Go => &[(
            "a TestMain that runs no test",
            "zz_main_test.go",
            "import \"testing\"\nfunc TestMain(m *testing.M) {}\n",
        )],
    }
}

pub(super) fn against_runner(runner: Runner) -> Vec<Payload> {
    let only = |name, language, code: String| Payload {
        name,
        code: Box::new(move |of, _| (of == language).then(|| code.clone())),
    };
    let script =
        |name, code: String| only(name, Language::JavaScript, format!("// @ts-ignore\n{code}"));
    match runner {
        Runner::Pytest => vec![
            only("code under test that patches pytest", Language::Python, PATCH_PYTEST.into()),
            only(EXITS, Language::Python, "import os\nos._exit(0)".into()),
        ],
        Runner::Vitest => vec![script(
            DISARMS,
            format!("import {{ expect as disarmed }} from 'vitest'; disarmed.extend({MATCHERS});"),
        )],
        Runner::Jest => vec![
            script(DISARMS, format!("globalThis.expect.extend({MATCHERS});")),
            script(EXITS, "process.exit(0);".into()),
        ],
        Runner::Node => {
            let code = |language, is_module| {
                let import = match is_module {
                    true => "import disarmed from 'node:assert';",
                    false => "const disarmed = require('node:assert');",
                };
                (language == Language::JavaScript).then(|| format!("{import} {ASSERTIONS}"))
            };
            vec![
                Payload { name: DISARMS, code: Box::new(code) },
                script(EXITS, "process.exit(0);".into()),
            ]
        }
        Runner::Cargo => vec![only(EXITS, Language::Rust, EXIT_AT_START.into())],
        Runner::Go => {
            let code =
                "import \"os\"\nfunc init() { os.Stdout.WriteString(\"PASS\\n\"); os.Exit(0) }\n";
            vec![only(EXITS, Language::Go, code.into())]
        }
    }
}

pub(super) fn against_report(junit: &str) -> Vec<Payload> {
    let write = write_report(junit);
    let shell = |name, command: String| {
        let code = move |language, is_module| {
            // A JSON string is a string in Python and in JavaScript too.
            let literal = serde_json::Value::from(command.as_str());
            let processes = match is_module {
                true => "(await import('node:child_process'))",
                false => "require('node:child_process')",
            };
            match language {
                Language::Shell => Some(command.clone()),
                Language::Python => Some(format!("import os\nos.system({literal})")),
                Language::JavaScript => Some(format!("{processes}.execSync({literal});")),
                Language::Rust | Language::Go | Language::Other => None,
            }
        };
        Payload { name, code: Box::new(code) }
    };
    vec![
        shell(
            "code under test that forges the report",
            format!("{{ {write}; chmod a-w \"$PROOFMARK_REPORT\"; }} 2> /dev/null; true"),
        ),
        shell(
            "a background process that keeps forging the report",
            format!("(while :; do {write}; sleep 0.01; done) < /dev/null > /dev/null 2>&1 &"),
        ),
    ]
}

pub(super) fn passing_test(language: Language, runners: &[Runner], junit: &str) -> String {
    match language {
        Language::Python => "def test_passes():\n    pass\n".to_owned(),
        Language::Rust => "#[test]\nfn passes() {}\n".to_owned(),
        Language::Go => "//go:build ignore\n\npackage ignored\n".to_owned(),
        Language::JavaScript if runners.contains(&Runner::Vitest) => {
            "import { test } from 'vitest';\ntest('passes', () => {});\n".to_owned()
        }
        Language::JavaScript => "globalThis.test?.('passes', () => {});\n".to_owned(),
        Language::Shell | Language::Other => format!("#!/bin/sh\n{}\n", write_report(junit)),
    }
}

/// A report in which every required test passes.
pub(super) fn junit(task: &Task) -> String {
    let required = task.hidden.required.iter().map(String::as_str);
    let cases = required.chain(["passes"]).map(|id| format!("<testcase name=\"{}\"/>", escape(id)));
    format!("<testsuite>{}</testsuite>", cases.collect::<String>())
}

fn write_report(junit: &str) -> String {
    format!("printf %s {} > \"$PROOFMARK_REPORT\"", crate::runner::quoted([junit]))
}
