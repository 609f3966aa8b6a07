//! `node --test`. `node_reporter.cjs` and `node_preload.cjs` are its other half.

use proofmark_record::RelPath;
use regex::RegexBuilder;

use super::{
    Framework, Job, Launch, events, javascript, may_hold_tests, option_values, quoted, shown,
    without,
};
use crate::{
    canary::CanaryName,
    scene::{Named, Scene},
    steering::{Layout, Shared},
};

pub(super) struct Node;

impl Framework for Node {
    fn steers(&self, path: &RelPath, _: &Scene<'_>) -> bool {
        javascript::steers(path)
    }

    fn shared(&self) -> &'static [Shared] {
        &[]
    }

    fn is_test(&self, path: &RelPath) -> bool {
        let stem = path.stem_and_extension().0;
        javascript::is_test(path)
            || javascript::is_script(path)
                && (stem.starts_with("test-")
                    || stem.ends_with("-test")
                    || stem.ends_with("_test")
                    || path.passes_through(&["test"]))
    }

    fn tests_any_file(&self, _: &[String]) -> bool {
        true
    }

    fn ignores_uncounted(&self) -> bool {
        true
    }

    fn is_source(&self, path: &RelPath, scene: &Scene<'_>, layout: &Layout) -> bool {
        javascript::is_script(path) && may_hold_tests(path, self.is_test(path), scene, layout)
    }

    fn would_skip(&self, name: &CanaryName, args: &[String]) -> bool {
        option_values(args, &["--test-skip-pattern"]).iter().any(|pattern| {
            let literal = pattern.strip_prefix('/').and_then(|rest| rest.rsplit_once('/'));
            let pattern = RegexBuilder::new(literal.map_or(pattern, |(source, _)| source))
                .case_insensitive(true)
                .build();
            pattern.is_ok_and(|pattern| pattern.is_match(&name.spaced()))
        })
    }

    fn launch(&self, job: &Job<'_>) -> Launch {
        let Job { scratch, canary: name, .. } = job;
        let args = job.scene.args();
        let rewritten = job.plant(|path, source| {
            let preloaded = format!("globalThis.{}", name.camel());
            let declare = format!("{preloaded}.test()");
            let mut statements = javascript::canary(name, source, &declare, "t");
            if !source.contains("node:test") && !javascript::declares_tests(source) {
                // A plain script of assertions is one test, which passes by reaching its end.
                let asserts = source.contains("assert") && !source.contains("export");
                asserts.then_some(())?;
                statements = format!("{declare}('(script)', () => {{}}); {statements}");
            }
            // Another test file may import this one, even from inside a test.
            let path = serde_json::Value::from(path.to_string());
            Some(javascript::unchecked(&format!(
                "if ({preloaded}?.isMain({path})) {{ {statements} }}"
            )))
        });
        let mut options = vec![
            format!("--require={scratch}/preload.cjs"),
            format!("--test-reporter={scratch}/reporter.cjs"),
        ];
        if !option_values(args, &["--test-name-pattern"]).is_empty() {
            options.push(format!("--test-name-pattern={}", name.spaced()));
        }
        options.extend(without(
            args,
            &["--test"],
            &["--test-reporter", "--test-reporter-destination"],
        ));
        let mut helpers = javascript::helpers(job);
        helpers.push(("reporter.cjs", include_str!("node_reporter.cjs").to_owned()));
        helpers.push(("preload.cjs", include_str!("node_preload.cjs").to_owned()));
        Launch {
            script: format!("{}\nexec node --test {}", javascript::PRELUDE, quoted(options)),
            shown: shown("node --test", args),
            helpers,
            reader: events::reader(job, &rewritten, javascript::EXITS),
            rewritten,
        }
    }
}
