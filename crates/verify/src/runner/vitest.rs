//! vitest. `vitest_reporter.mjs` is its other half.

use proofmark_record::RelPath;

use super::{Framework, Job, Launch, events, javascript, may_hold_tests, quoted, shown, without};
use crate::{
    scene::{Named, Scene},
    steering::{Layout, Shared, Syntax},
};

pub(super) struct Vitest;

impl Framework for Vitest {
    fn steers(&self, path: &RelPath, _: &Scene<'_>) -> bool {
        // Vite runs a PostCSS config in the process that writes the report.
        javascript::steers(path)
            || javascript::is_config_of(path, &["vitest", "vite", "postcss"])
            || path.name().starts_with(".postcssrc")
    }

    fn shared(&self) -> &'static [Shared] {
        &[Shared { name: "package.json", syntax: Syntax::Json(&["vitest", "postcss"]) }]
    }

    fn is_config(&self, path: &RelPath) -> bool {
        javascript::is_config_of(path, &["vitest", "vite"])
    }

    fn is_test(&self, path: &RelPath) -> bool {
        javascript::is_test(path)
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

    fn launch(&self, job: &Job<'_>) -> Launch {
        let rewritten = job.plant(|path, source| {
            (self.is_test(path) || javascript::declares_tests(source)).then(|| {
                let alias = job.canary.camel();
                let canary = javascript::canary(&job.canary, source, &alias, "");
                javascript::unchecked(&format!(
                    "import {{ test as {alias} }} from 'vitest'; {canary}"
                ))
            })
        });
        let args = job.scene.args();
        let args = args.strip_prefix(&["run".to_owned()]).unwrap_or(args);
        let kept = quoted(without(args, &["--allowOnly", "--run"], &["--reporter", "--bail"]));
        let mut helpers = javascript::helpers(job);
        // Vite refuses a file outside the project, but leaves one under `node_modules` to Node.
        helpers.push(("node_modules/reporter.mjs", include_str!("vitest_reporter.mjs").to_owned()));
        Launch {
            script: format!(
                "{}\nexec vitest run {kept} --allowOnly --reporter={}/node_modules/reporter.mjs",
                javascript::PRELUDE,
                job.scratch
            ),
            shown: shown("vitest run", args),
            helpers,
            reader: events::reader(job, &rewritten, javascript::EXITS),
            rewritten,
        }
    }
}
