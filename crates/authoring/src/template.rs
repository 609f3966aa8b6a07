//! Fills in the templates that files are made from.

use minijinja::{AutoEscape, Environment, Value, syntax::SyntaxConfig};

/// The text of a file under `templates/`.
macro_rules! template {
    ($($part:literal),+) => {
        include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/templates", $("/", $part),+))
    };
}
pub(crate) use template;

pub fn render(template: &str, values: Value) -> String {
    let mut jinja = Environment::new();
    let syntax = SyntaxConfig::builder().trim_blocks(true).build();
    jinja.set_syntax(syntax.expect("the syntax is valid"));
    jinja.set_auto_escape_callback(|_| AutoEscape::None);
    let text = jinja.render_str(template, values).expect("our own templates are valid");
    format!("{}\n", text.trim_end())
}
