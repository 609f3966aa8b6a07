//! How Python and JavaScript imports find files.

use proofmark_record::RelPath;

use crate::{runner::javascript, scene::Named};

/// A module as an import sees it: its folder and its name.
pub(crate) type Module = (Option<RelPath>, String);

/// Whether the file is Python, and the module that it would be imported as.
pub(crate) fn module(path: &RelPath) -> Option<(bool, Module)> {
    let (stem, extension) = path.stem_and_extension();
    let python = matches!(extension, "py" | "pyc" | "so");
    if !python && !javascript::EXTENSIONS.contains(&extension) {
        return None;
    }
    // An extension module's name goes on to say which Python it is for.
    let stem = if python && extension != "py" { stem.split('.').next()? } else { stem };
    Some(match path.parent().filter(|_| stem == if python { "__init__" } else { "index" }) {
        Some(package) => (python, (package.parent(), package.name().to_owned())),
        None => (python, (path.parent(), stem.to_owned())),
    })
}

/// Of two files that are the same [`module`], an import finds the lower one first.
pub(crate) fn precedence(path: &RelPath) -> u8 {
    let (stem, extension) = path.stem_and_extension();
    let form = match stem.split('.').next() {
        Some("__init__") => 0,
        Some("index") if javascript::is_script(path) => 6,
        _ => 3,
    };
    form + match extension {
        "so" | "js" | "mjs" => 0,
        "pyc" | "cjs" | "cts" => 2,
        _ => 1,
    }
}

/// Whether some line of `text` looks like an import of the module at `path`.
pub(crate) fn imports(text: &str, path: &RelPath) -> bool {
    let Some((_, (_, name))) = module(path) else { return false };
    let is_part = |c: char| c.is_alphanumeric() || c == '_' || c == '-';
    text.lines()
        .filter(|line| ["import", "require(", "} from"].iter().any(|word| line.contains(word)))
        .any(|line| {
            line.match_indices(&name).any(|(start, _)| {
                !line[..start].ends_with(is_part)
                    && !line[start + name.len()..].starts_with(is_part)
            })
        })
}
