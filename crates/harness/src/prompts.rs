//! The built-in harness's prompts: ours, with a harness folder's laid over them.

use std::{collections::BTreeMap, path::PathBuf};

use minijinja::{AutoEscape, Environment, UndefinedBehavior, Value, context, syntax::SyntaxConfig};
use proofmark_project::Prompt;

macro_rules! prompts {
    ($($name:literal),+) => {
        /// Each prompt's name and default text.
        pub const DEFAULT_PROMPTS: &[(&str, &str)] = &[$(($name, include_str!(concat!("../prompts/", $name, ".jinja")))),+];
    };
}
prompts!(
    "system",
    "task",
    "implement",
    "cut_off",
    "fix_checks",
    "fix_review",
    "review_system",
    "review"
);

/// Enough for any honest prompt, and an end to one that loops.
const FUEL: u64 = 1_000_000;

pub struct Prompts(Environment<'static>);

#[derive(Debug)]
pub struct PromptError {
    pub file: PathBuf,
    pub line: Option<usize>,
    pub cause: String,
    pub fix: String,
}

impl Prompts {
    /// Renders each override once, so that a mistake shows before anything is spent.
    /// One whose name starts with `_` is only there to be included.
    pub fn new(overrides: &BTreeMap<String, Prompt>) -> Result<Self, Vec<PromptError>> {
        let mut templates = Environment::new();
        templates.set_syntax(
            SyntaxConfig::builder()
                .trim_blocks(true)
                .lstrip_blocks(true)
                .build()
                .expect("the syntax is valid"),
        );
        templates.set_auto_escape_callback(|_| AutoEscape::None);
        templates.set_undefined_behavior(UndefinedBehavior::Strict);
        templates.set_fuel(Some(FUEL));
        for (name, text) in DEFAULT_PROMPTS {
            templates.add_template(name, text).expect("the default prompts are valid");
        }

        let mut errors = Vec::new();
        let mut report = |prompt: &Prompt, line, cause: String, fix: String| {
            errors.push(PromptError { file: prompt.file.clone(), line, cause, fix })
        };
        let cause = |error: &minijinja::Error| {
            error.detail().map_or_else(
                || error.kind().to_string(),
                |detail| format!("{}: {detail}", error.kind()),
            )
        };
        let names: Vec<&str> = DEFAULT_PROMPTS.iter().map(|(name, _)| *name).collect();
        let mut parsed = Vec::new();
        for (name, prompt) in overrides {
            if !names.contains(&name.as_str()) && !name.starts_with('_') {
                let fix = format!(
                    "name it one of {}, or start its name with `_` to include it from those",
                    names.join(", ")
                );
                report(prompt, None, format!("there is no prompt called `{name}`"), fix);
            } else if let Err(error) =
                templates.add_template_owned(name.clone(), prompt.text.clone())
            {
                report(prompt, error.line(), cause(&error), "correct the Jinja syntax".to_owned());
            } else if !name.starts_with('_') {
                parsed.push((name, prompt));
            }
        }
        for (name, prompt) in parsed {
            // Both ways, to reach both sides of most conditions.
            let rendered = [true, false].map(|full| {
                templates
                    .get_template(name)
                    .and_then(|template| template.render(sample(name, full)))
            });
            if let Some(error) = rendered.into_iter().find_map(Result::err) {
                let known: Vec<String> = sample(name, true)
                    .try_iter()
                    .into_iter()
                    .flatten()
                    .map(|key| key.to_string())
                    .collect();
                let at = error.name().and_then(|name| overrides.get(name)).unwrap_or(prompt);
                report(
                    at,
                    error.line(),
                    cause(&error),
                    format!("the `{name}` prompt can use {}", known.join(", ")),
                );
            }
        }
        if errors.is_empty() { Ok(Self(templates)) } else { Err(errors) }
    }

    pub(crate) fn render(&self, name: &str, values: Value) -> Result<String, minijinja::Error> {
        self.0.get_template(name)?.render(values).map(|text| text.trim_end().to_owned())
    }
}

/// Values of the kinds that the prompt `name` is given.
fn sample(name: &str, full: bool) -> Value {
    let list = || Value::from(if full { vec!["a"] } else { Vec::new() });
    let common = context! {
        task => "a", spec => "a", checks => full.then_some("a"), protected => list(), allowed => list(), tools => list(), plan => full
    };
    match name {
        "task" => context! { files => list(), ..common },
        "fix_checks" => context! { exit => "a", output => "a", ..common },
        "fix_review" => context! { feedback => "a", ..common },
        "review" => context! { diff => "a", cut_chars => usize::from(full), ..common },
        _ => common,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(overrides: &[(&str, &str)]) -> Result<Prompts, Vec<PromptError>> {
        let prompt = |(name, text): &(&str, &str)| {
            (name.to_string(), Prompt { file: name.into(), text: text.to_string() })
        };
        Prompts::new(&overrides.iter().map(prompt).collect())
    }

    #[test]
    fn the_defaults_pass_the_check_that_overrides_get() {
        assert!(with(DEFAULT_PROMPTS).is_ok());
    }

    #[test]
    fn an_override_replaces_only_its_own_prompt_and_may_include_a_part() {
        let prompts =
            with(&[("system", "{% include '_tone' %} <{{ spec }}>"), ("_tone", "Be brief.")])
                .unwrap();
        assert_eq!(
            prompts.render("system", context! { spec => "{{ a & b }}" }).unwrap(),
            "Be brief. <{{ a & b }}>"
        );
        assert_eq!(prompts.render("implement", context! {}).unwrap(), "Now carry out your plan.");
    }

    #[test]
    fn every_mistake_is_reported_with_its_file_and_line() {
        let errors = with(&[("review", "\n{% if %}"), ("sytem", ""), ("task", "\n\n{{ spek }}")])
            .err()
            .unwrap();
        let places: Vec<_> =
            errors.iter().map(|error| (error.file.to_str().unwrap(), error.line)).collect();
        assert_eq!(places, [("review", Some(2)), ("sytem", None), ("task", Some(3))]);
        assert!(errors[2].fix.contains("spec"), "{errors:?}");
    }
}
