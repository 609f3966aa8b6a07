//! What vitest, jest and `node --test` have in common: file names, tools and the canary.

use std::{collections::BTreeSet, sync::LazyLock};

use proofmark_record::RelPath;
use regex::Regex;
use serde_json::json;

use super::Job;
use crate::{
    canary::{CanaryName, unequal},
    judge::Exits,
    scene::Named,
};

pub(crate) const EXTENSIONS: &[&str] = &["js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx"];

pub(super) const EXITS: Exits = Exits { canary: 1, failure: 1 };

/// Lets a workspace that has no packages of its own import the environment's. It is a folder of
/// links, not one link, because the runners write caches into it.
pub(super) const PRELUDE: &str = r#"export PATH="/env/bin:/env/node_modules/.bin:$PWD/node_modules/.bin:$PATH" CI=true NO_COLOR=1
if [ -d /env/node_modules ] && [ ! -e node_modules ]; then mkdir node_modules && ln -s /env/node_modules/* node_modules/; fi"#;

/// Matchers, each in a call that must throw. `#A` is less than `#B`.
const MATCHERS: &[&str] = &[
    "(#A).toBe(#B)",
    "(#A).toEqual(#B)",
    "(#A).toStrictEqual(#B)",
    "(#A).toBeCloseTo(#B)",
    "(#A).toBeGreaterThan(#B)",
    "(#B).toBeLessThan(#A)",
    "(false).toBeTruthy()",
    "(true).toBeFalsy()",
    "(#A).toBeNull()",
    "(#A).toBeUndefined()",
    "(undefined).toBeDefined()",
    "([#A]).toContain(#B)",
    "([]).toHaveLength(#B)",
    "({}).toHaveProperty('x')",
    "({ x: #A }).toMatchObject({ x: #B })",
    "('#A').toMatch(/x/)",
    "(() => {}).toThrow()",
];

/// The same for `node:assert`.
const ASSERTIONS: &[&str] = &[
    "ok(false)",
    "equal(#A, #B)",
    "strictEqual(#A, #B)",
    "deepEqual([#A], [#B])",
    "deepStrictEqual([#A], [#B])",
    "notEqual(#A, #A)",
    "notStrictEqual(#A, #A)",
    "match('#A', /x/)",
    "throws(() => {})",
];

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// The names that an import of `node:assert` binds.
static ASSERT_IMPORT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r#"(?:import|const|let|var)([^;='"()]*)(?:from|=[ ]*require\()[ ]*"#,
        r#"['"](?:node:)?assert(?:/strict)?['"]"#
    ))
});

/// A call that declares a test or a group of them, and what follows its name.
static DECLARATION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(?m)^[ \t]*(?:await )?(test|it|describe|suite|fit|fdescribe)((?:\.[a-zA-Z]+)*)[(`]"#)
});

pub(crate) fn is_script(path: &RelPath) -> bool {
    EXTENSIONS.contains(&path.stem_and_extension().1)
}

/// `a.test.js`, `a.spec.ts` and their like.
pub(crate) fn is_test(path: &RelPath) -> bool {
    let stem = path.stem_and_extension().0;
    is_script(path) && matches!(stem.rsplit('.').next(), Some("test" | "spec"))
}

/// What steers every JavaScript runner.
pub(super) fn steers(path: &RelPath) -> bool {
    matches!(path.name(), ".npmrc" | ".pnp.cjs" | "node.config.json")
        || matches!(path.stem_and_extension().1, "snap" | "snapshot")
        || path.passes_through(&["node_modules", "__mocks__", "__snapshots__"])
}

/// Whether the name is `TOOL.config.…` or the like, for one of `tools`.
pub(super) fn is_config_of(path: &RelPath, tools: &[&str]) -> bool {
    let mut parts = path.name().split('.');
    parts.next().is_some_and(|tool| tools.contains(&tool))
        && parts.any(|part| matches!(part, "config" | "workspace" | "projects"))
}

pub(crate) fn declares_tests(source: &str) -> bool {
    DECLARATION.is_match(source)
}

/// The scratch files that every reporter needs.
pub(super) fn helpers(job: &Job<'_>) -> Vec<(&'static str, String)> {
    let settings = json!({
        "report": job.report,
        "root": proofmark_sandbox::WORKSPACE,
        "uncounted": job.uncounted(),
        "canary": job.canary.spaced(),
        "key": job.canary.camel(),
    });
    vec![("settings.json", settings.to_string()), ("events.cjs", include_str!("events.cjs").into())]
}

/// A call that declares the canary with the function and the assertions that `source` uses itself,
/// or else with `fallback`. The test returns, and so passes, as soon as a false assertion does.
pub(super) fn canary(name: &CanaryName, source: &str, fallback: &str, parameter: &str) -> String {
    let declarations: Vec<_> = DECLARATION.captures_iter(source).collect();
    let is_runners = |function: &&str| {
        declarations.iter().any(|found| &found[1] == *function)
            && ![format!("function {function}("), format!("const {function} = (")]
                .iter()
                .any(|own| source.contains(own))
    };
    let declare = match ["test", "it"].into_iter().find(is_runners) {
        Some(function) => format!("(typeof {function} === 'function' ? {function} : {fallback})"),
        None => fallback.to_owned(),
    };
    let focused =
        declarations.iter().any(|found| found[2].contains("only") || found[1].starts_with('f'));
    let only = if focused || source.contains("{ only: true") && source.contains("node:test") {
        ".only"
    } else {
        ""
    };

    let (a, b) = unequal();
    let attempts: String = probes(source)
        .iter()
        .map(|probe| probe.replace("#A", &a.to_string()).replace("#B", &b.to_string()))
        .map(|probe| format!("try {{ {probe}; return; }} catch (error) {{ thrown = error; }} "))
        .collect();
    let title = name.spaced();
    format!(
        "{declare}{only}('{title}', ({parameter}) => {{ let thrown = new Error('{a} is not {b}'); {attempts}throw thrown; }});"
    )
}

/// One line, so that one comment keeps a type checker off it.
pub(super) fn unchecked(statements: &str) -> String {
    format!("// @ts-ignore\n;{statements}")
}

fn probes(source: &str) -> Vec<String> {
    let called = |call: &str| source.contains(&call[..=call.rfind('(').unwrap_or_default()]);
    let mut probes = Vec::new();
    for matcher in MATCHERS {
        let method = matcher.find(".to").map(|dot| &matcher[dot..]);
        if source.contains("expect(") && method.is_some_and(called) {
            probes.push(format!("expect{matcher}"));
        }
    }
    let imported: BTreeSet<&str> = ASSERT_IMPORT
        .captures_iter(source)
        .filter_map(|found| found.get(1))
        .flat_map(|names| names.as_str().split(|c: char| !c.is_alphanumeric() && c != '_'))
        .filter(|name| !matches!(*name, "" | "as" | "default"))
        .collect();
    let modules: BTreeSet<_> = imported.iter().copied().chain(["assert", "t.assert"]).collect();
    for assertion in ASSERTIONS {
        let method = assertion.split('(').next().unwrap_or_default();
        if imported.contains(method) {
            probes.push((*assertion).to_owned());
        }
        let used = modules.iter().filter(|module| source.contains(&format!("{module}.{method}(")));
        probes.extend(used.map(|module| format!("{module}.{assertion}")));
    }
    if imported.contains("assert") && source.contains("assert(") {
        probes.push("assert(false)".to_owned());
    }
    probes
}
