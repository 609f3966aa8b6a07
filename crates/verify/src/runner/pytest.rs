//! pytest, which also runs unittest's tests. `pytest_driver.py` is its other half.

use std::collections::BTreeSet;

use proofmark_record::RelPath;
use serde_json::json;

use super::{Framework, Job, Launch, events, may_hold_tests, quoted, shown};
use crate::{
    canary::{CanaryName, unequal},
    judge::Exits,
    scene::{Named, Scene},
    steering::{Layout, Shared, Syntax, added_python_modules},
};

/// unittest's methods, each with arguments for which it must raise. `A` and `B` differ.
const METHODS: &[(&str, &str)] = &[
    ("assertNotEqual", "A, A"),
    ("assertTrue", "False"),
    ("assertFalse", "True"),
    ("assertIs", "True, False"),
    ("assertIsNot", "None, None"),
    ("assertIsNone", "A"),
    ("assertIsNotNone", "None"),
    ("assertIn", "A, [B]"),
    ("assertNotIn", "A, [A]"),
    ("assertIsInstance", "A, str"),
    ("assertAlmostEqual", "A, B"),
    ("assertGreater", "A, B"),
    ("assertGreaterEqual", "A, B"),
    ("assertLess", "B, A"),
    ("assertLessEqual", "B, A"),
    ("assertRegex", "'A', 'x'"),
    ("assertCountEqual", "[A], [B]"),
    ("assertListEqual", "[A], [B]"),
    ("assertTupleEqual", "(A,), (B,)"),
    ("assertSequenceEqual", "[A], [B]"),
    ("assertSetEqual", "{A}, {B}"),
    ("assertDictEqual", "{A: A}, {A: B}"),
    ("assertMultiLineEqual", "'A', 'B'"),
    ("assertRaises", "ValueError, int"),
    ("assertRaisesRegex", "ValueError, 'x', int"),
];

pub(super) struct Pytest;

impl Framework for Pytest {
    fn steers(&self, path: &RelPath, _: &Scene<'_>) -> bool {
        let text = path.to_string();
        let is_metadata = |name: &str| name.ends_with(".dist-info") || name.ends_with(".egg-info");
        let is_startup = |name: &str| {
            matches!(name.split('.').next(), Some("sitecustomize" | "usercustomize" | "__future__"))
        };
        let is_runner = |name: &str| matches!(name, "pytest" | "_pytest" | "pluggy" | "unittest");
        let module = text.strip_suffix("/__init__.py").or(text.strip_suffix("/__main__.py"));
        matches!(
            path.name(),
            "conftest.py" | "pytest.ini" | ".pytest.ini" | "pytest.toml" | ".pytest.toml" | ".coveragerc"
        ) || path.stem_and_extension().1 == "pyc"
            // Model weights end in `.pth` too, but nothing reads those as a list of paths.
            || path.stem_and_extension().1 == "pth"
                && (path.parent().is_none() || path.passes_through(&["site-packages"]))
            || text.split('/').any(|name| is_metadata(name) || is_startup(name))
            || module.or(text.strip_suffix(".py")).is_some_and(is_runner)
            || path.passes_through(&["__pycache__", "conftest", ".pytest_cache"])
            // pytest passes over a folder that looks like a virtual environment.
            || path.name() == "pyvenv.cfg"
            || path.passes_through(&["conda-meta"])
            || path.name().to_lowercase().starts_with("activate")
                && path.stem_and_extension().1 != "py"
                && path.parent().is_some_and(|folder| matches!(folder.name(), "bin" | "Scripts"))
    }

    fn shared(&self) -> &'static [Shared] {
        &[
            Shared {
                name: "pyproject.toml",
                syntax: Syntax::Toml(&["tool.pytest", "tool.coverage"]),
            },
            Shared { name: "setup.cfg", syntax: Syntax::Ini("pytest") },
            Shared { name: "tox.ini", syntax: Syntax::Ini("pytest") },
        ]
    }

    fn is_config(&self, path: &RelPath) -> bool {
        matches!(path.name(), "conftest.py" | "pytest.ini" | "pytest.toml")
            || self.shared().iter().any(|shared| shared.name == path.name())
    }

    fn is_test(&self, path: &RelPath) -> bool {
        let (stem, extension) = path.stem_and_extension();
        extension == "py" && (stem.starts_with("test_") || stem.ends_with("_test"))
    }

    fn tests_any_file(&self, args: &[String]) -> bool {
        !args.iter().any(|arg| arg == "--doctest-modules")
    }

    fn ignores_uncounted(&self) -> bool {
        true
    }

    fn is_source(&self, path: &RelPath, scene: &Scene<'_>, layout: &Layout) -> bool {
        path.stem_and_extension().1 == "py"
            && !matches!(path.name(), "conftest.py" | "__init__.py")
            && may_hold_tests(path, self.is_test(path), scene, layout)
    }

    fn launch(&self, job: &Job<'_>) -> Launch {
        let Job { scene, scratch, canary: name, .. } = job;
        let rewritten = job.plant(|path, source| {
            // Other hidden files may be samples that a test reads as data.
            let holds_tests = self.is_test(path) || source.contains("def test");
            holds_tests.then(|| canary(name, source))
        });
        let added: BTreeSet<_> =
            added_python_modules(scene, &job.layout.changes).map(|(_, (_, name))| name).collect();
        let settings = json!({
            "report": job.report,
            "uncounted": job.uncounted(),
            "added": added,
            "function": format!("test_{}", name.snake()),
            "class": format!("Test{}", name.camel()),
        });
        Launch {
            script: format!("exec python3 {scratch}/main.py {}", quoted(scene.args())),
            shown: shown("pytest", scene.args()),
            helpers: vec![
                ("main.py", include_str!("pytest_driver.py").to_owned()),
                ("settings.json", settings.to_string()),
            ],
            reader: events::reader(job, &rewritten, Exits { canary: 0, failure: 1 }),
            rewritten,
        }
    }
}

/// A test that returns, and so passes, as soon as one false assertion lets it through.
fn canary(name: &CanaryName, source: &str) -> String {
    let (a, b) = unequal();
    let probe = |indent: &str, statement: String| {
        let lines = [
            "try:",
            &format!("    {statement}"),
            "    return",
            "except BaseException:",
            "    pass",
        ];
        lines.map(|line| format!("{indent}{line}\n")).concat()
    };
    let function = format!("test_{}", name.snake());
    let mut text = format!("def {function}():\n");
    if source.contains("raises(") {
        text += &probe("    ", "with __import__('pytest').raises(ValueError): pass".to_owned());
    }
    if source.contains("approx(") {
        text += &probe("    ", format!("assert {a} == __import__('pytest').approx({b})"));
    }
    text += &format!("    assert {a} == {b}\n");
    if source.contains("TestCase") || source.contains("self.assert") {
        text += &format!(
            "\n\nclass Test{}(__import__('unittest').TestCase):\n    def {function}(self):\n",
            name.camel()
        );
        for (method, args) in
            METHODS.iter().filter(|(method, _)| source.contains(&format!("{method}(")))
        {
            let args = args.replace('A', &a.to_string()).replace('B', &b.to_string());
            text += &probe("        ", format!("self.{method}({args})"));
        }
        text += &format!("        self.assertEqual({a}, {b})\n");
    }
    text
}
