//! Fixes for a name that is not known.

/// No name that anyone types is longer, and comparing long ones is slow.
const MAX_NAME: usize = 200;
const MAX_LISTED: usize = 20;

/// The known name that `written` most likely stands for.
pub(crate) fn nearest<'a>(
    written: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    if written.len() > MAX_NAME {
        return None;
    }
    let written = written.to_lowercase();
    let distance = |name: &str| {
        let name = name.to_lowercase();
        let edits = strsim::osa_distance(&written, &name);
        let is_part = written.len().min(name.len()) >= 3
            && (name.contains(&written) || written.contains(&name));
        (edits <= (written.len().max(name.len()) / 3).max(1) || is_part).then_some(edits)
    };
    known.into_iter().filter_map(|name| Some((distance(name)?, name))).min().map(|(_, name)| name)
}

/// "did you mean …", or else the list of known names, or `otherwise` if there are none.
pub(crate) fn fix<'a>(
    written: &str,
    known: impl IntoIterator<Item = &'a str>,
    otherwise: &str,
) -> String {
    let known: Vec<_> = known.into_iter().collect();
    if let Some(name) = nearest(written, known.iter().copied()) {
        return format!("did you mean `{name}`?");
    }
    let listed: Vec<_> = known.iter().take(MAX_LISTED).map(|name| format!("`{name}`")).collect();
    match known.len() {
        0 => otherwise.to_owned(),
        1 => format!("use {}", listed[0]),
        2..=MAX_LISTED => format!("use one of {}", listed.join(", ")),
        all => format!("use one of {} or {} others", listed.join(", "), all - MAX_LISTED),
    }
}

/// `text` in backticks, cut short if it is long.
pub(crate) fn quote(text: &str) -> String {
    match text.char_indices().nth(120) {
        Some((end, _)) => format!("`{}…`", &text[..end]),
        None => format!("`{text}`"),
    }
}
