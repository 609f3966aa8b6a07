//! Rust keeps unit tests in the files under test. This turns off those that are not the task's.

use std::sync::LazyLock;

use proofmark_record::RelPath;
use regex::{Captures, Regex};

use crate::scene::Scene;

/// Never true, so the item after it is neither type-checked nor run.
const OFF: &str = "#[cfg(any())]";

/// From `#[test]`, or the likes of `#[tokio::test]`, to the function's name.
static TEST: LazyLock<Regex> = LazyLock::new(|| {
    let attribute = r"#\[(?:[a-z_0-9]+::)*(?:test|rstest)(?:\([^\]\n]*\))?\]";
    let between = r"(?:[ \t\r\n]|#\[[^\n]*?\]|//[^\n]*)*(?:pub )?(?:async )?fn +";
    Regex::new(&format!(r"(?m)^([ \t]*){attribute}{between}([^ (<]+)"))
        .expect("the pattern is valid")
});

static TEST_MODULE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern =
        r"(?m)^([ \t]*)#\[cfg\(test\)\]((?:[ \t\r\n]|#\[[^\n]*?\])*(?:pub )?mod +([a-zA-Z_0-9]+))";
    Regex::new(pattern).expect("the pattern is valid")
});

pub(super) fn any_in(source: &str) -> bool {
    TEST.is_match(source)
}

/// `source` with only the tests that are pinned, or that were shipped word for word and that the
/// reference keeps. Line numbers stay as they are.
pub(super) fn only_the_tasks(scene: &Scene<'_>, path: &RelPath, source: &str) -> String {
    let (shipped, solved) = (scene.text(scene.base.get(path)), scene.text(scene.solved(path)));
    if shipped == source && solved == source || scene.task.hidden.allow_steering.matches(path) {
        return source.to_owned();
    }
    let is_pinned = |name: &str| {
        let pins = &scene.task.hidden.required;
        pins.iter().any(|id| id.contains("src/") && id.ends_with(&format!("::{name}")))
    };
    let tests = TEST.replace_all(source, |found: &Captures<'_>| {
        let (whole, indent) = (found.get_match(), &found[1]);
        let test = function(&source[whole.start()..], whole.len(), indent);
        if shipped.contains(test) && solved.contains(test) || is_pinned(&found[2]) {
            whole.as_str().to_owned()
        } else {
            format!("{indent}{OFF} {}", &whole.as_str()[indent.len()..])
        }
    });
    let modules = TEST_MODULE.replace_all(&tests, |found: &Captures<'_>| {
        let (indent, rest, declaration) = (&found[1], &found[2], format!("mod {}", &found[3]));
        let after = tests[found.get_match().end()..].trim_start();
        // One that lives in a file of its own may be hidden, and the agent is to declare it.
        let is_the_tasks = shipped.contains(&declaration) || after.starts_with(';');
        // The tests that are off may have been the only users of an import.
        let attributes = if is_the_tasks { "#[cfg(test)] #[allow(unused)]" } else { OFF };
        format!("{indent}{attributes}{rest}")
    });
    modules.into_owned()
}

/// The test at the start of `text`, through the brace that closes it: on the line of its name, or
/// else the first at its own indentation.
fn function<'a>(text: &'a str, name_end: usize, indent: &str) -> &'a str {
    let line_end = text[name_end..].find('\n').map_or(text.len(), |end| name_end + end);
    if text[..line_end].trim_end().ends_with('}') {
        return text[..line_end].trim_end();
    }
    let close = format!("\n{indent}}}");
    text.find(&close).map_or(text, |end| &text[..end + close.len()])
}
