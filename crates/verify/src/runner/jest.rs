//! jest. `jest_reporter.cjs` and `jest_sequencer.cjs` are its other half.

use proofmark_record::RelPath;

use super::{Framework, Job, Launch, events, javascript, may_hold_tests, quoted, shown, without};
use crate::{
    scene::{Named, Scene},
    steering::{Layout, Shared, Syntax},
};

/// Lets the canary through a name filter. That may come from a config file, which a reporter cannot
/// change, but it ends up in the state that jest keeps on each test file's global object.
const WIDEN_FILTER: &str = "for (const key of Object.getOwnPropertySymbols(globalThis)) { \
    const state = key.description === 'JEST_STATE_SYMBOL' && globalThis[key]; \
    if (state && state.testNamePattern) \
    state.testNamePattern = new RegExp('TITLE|' + state.testNamePattern.source, 'i'); }";

pub(super) struct Jest;

impl Framework for Jest {
    fn steers(&self, path: &RelPath, _: &Scene<'_>) -> bool {
        javascript::steers(path)
            || javascript::is_config_of(path, &["jest", "babel"])
            || path.name().starts_with(".babelrc")
            || path.name() == ".swcrc"
    }

    fn shared(&self) -> &'static [Shared] {
        &[Shared { name: "package.json", syntax: Syntax::Json(&["jest", "babel"]) }]
    }

    fn is_config(&self, path: &RelPath) -> bool {
        javascript::is_config_of(path, &["jest", "babel"]) || path.name() == "package.json"
    }

    fn is_test(&self, path: &RelPath) -> bool {
        javascript::is_test(path)
            || javascript::is_script(path) && path.passes_through(&["__tests__"])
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
        let Job { scratch, canary: name, .. } = job;
        let rewritten = job.plant(|path, source| {
            (javascript::is_test(path) || javascript::declares_tests(source)).then(|| {
                let canary = javascript::canary(name, source, "globalThis.test", "");
                javascript::unchecked(&(WIDEN_FILTER.replace("TITLE", &name.spaced()) + &canary))
            })
        });
        let mut args = job.scene.args().to_vec();
        // `--bail` may or may not have a number after it.
        if let Some(bail) = args.iter().position(|arg| arg == "--bail" || arg == "-b")
            && args.get(bail + 1).is_some_and(|count| count.parse::<u32>().is_ok())
        {
            args.remove(bail + 1);
        }
        let args = without(&args, &["--bail", "-b", "--ci", "--json"], &["--reporters"]);
        let mut helpers = javascript::helpers(job);
        helpers.push(("reporter.cjs", include_str!("jest_reporter.cjs").to_owned()));
        helpers.push(("sequencer.cjs", include_str!("jest_sequencer.cjs").to_owned()));
        Launch {
            script: format!(
                "{}\nexec jest {} --ci --bail=0 --watchman=false \
                 --testSequencer={scratch}/sequencer.cjs --reporters={scratch}/reporter.cjs",
                javascript::PRELUDE,
                quoted(args),
            ),
            shown: shown("jest", job.scene.args()),
            helpers,
            reader: events::reader(job, &rewritten, javascript::EXITS),
            rewritten,
        }
    }
}
