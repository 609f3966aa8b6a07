//! The HTML page and its Markdown twin: two templates over one view of the report.

mod charts;
mod grid;
mod view;

use minijinja::{Environment, UndefinedBehavior, Value, context, syntax::SyntaxConfig};

use self::view::Limits;
use crate::{Error, model::Report};

pub fn html(report: &Report) -> Result<String, Error> {
    let limits = Limits { grid_cells: 6000, grid_rows: 500, rows: 50, names: 12 };
    let values = context! {
        style => Value::from_safe_string(include_str!("../../templates/report.css").to_owned()),
        cost_chart => charts::cost(report)?.map(Value::from_safe_string),
        trend_charts => view::trends_shown(report)
            .map(|(_, points)| charts::trend(points).map(Value::from_safe_string))
            .collect::<Result<Vec<_>, _>>()?,
        ..view::of(report, limits)
    };
    render(&environment()?, "report.html", include_str!("../../templates/report.html"), values)
}

/// Shorter than the page, to fit in a CI job's summary.
pub fn markdown(report: &Report) -> Result<String, Error> {
    let limits = Limits { grid_cells: 1500, grid_rows: 100, rows: 20, names: 5 };
    let mut templates = environment()?;
    // As in HTML, a string is escaped unless the view marks it as our own.
    templates.set_formatter(|out, _, value| {
        Ok(match value.as_str().filter(|_| !value.is_safe()) {
            Some(text) => out.write_str(&crate::markdown(text)),
            None => write!(out, "{value}"),
        }?)
    });
    let source = include_str!("../../templates/report.md");
    render(&templates, "report.md", source, view::of(report, limits))
}

fn environment() -> Result<Environment<'static>, Error> {
    let mut syntax = SyntaxConfig::builder();
    let syntax = syntax.trim_blocks(true).lstrip_blocks(true).keep_trailing_newline(true);
    let mut templates = Environment::new();
    templates.set_syntax(syntax.build().map_err(Error::render)?);
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    Ok(templates)
}

fn render(templates: &Environment, name: &str, text: &str, values: Value) -> Result<String, Error> {
    templates.render_named_str(name, text, values).map_err(Error::render)
}
