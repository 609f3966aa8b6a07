//! Restores the runner's settings in a file that holds other things too.

use serde_json::{Map, Value};

/// A file in which only some parts steer the runner.
#[derive(PartialEq)]
pub(crate) struct Shared {
    pub name: &'static str,
    pub syntax: Syntax,
}

/// In a key, `.` goes down into a table, `*` stands for each named table of an array, and a
/// leading `+` marks a list that may grow but not shrink.
#[derive(PartialEq)]
pub(crate) enum Syntax {
    Toml(&'static [&'static str]),
    Json(&'static [&'static str]),
    /// Sections whose name holds this word.
    Ini(&'static str),
    /// These directives.
    GoMod(&'static [&'static str]),
}

pub(super) const PACKAGE_SCRIPTS: Shared =
    Shared { name: "package.json", syntax: Syntax::Json(&["scripts", "config"]) };

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Restored {
    /// The agent left the steering parts alone, so its file goes in byte for byte.
    Untouched,
    Merged(String),
    /// The parts cannot be told apart, so the whole file is restored.
    Impossible,
}

impl Syntax {
    /// A file that is absent counts as empty.
    pub(super) fn restore(&self, shipped: &str, edited: &str) -> Restored {
        let [shipped, edited] = [shipped, edited].map(|text| text.trim_start_matches('\u{feff}'));
        if shipped == edited {
            return Restored::Untouched;
        }
        match self {
            Self::Toml(keys) => restore_keys(
                keys,
                [shipped, edited].map(|text| toml::from_str(text).ok()),
                |value| toml::to_string(value).ok(),
            ),
            Self::Json(keys) => restore_keys(
                keys,
                [shipped, edited].map(|text| match text {
                    "" => Some(Value::Object(Map::new())),
                    text => serde_json::from_str(text).ok(),
                }),
                |value| serde_json::to_string_pretty(value).ok(),
            ),
            Self::Ini(_) if edited.lines().any(|line| line.contains(is_odd_space)) => {
                Restored::Impossible
            }
            Self::Ini(word) => restore_lines([shipped, edited].map(|text| split_ini(text, word))),
            Self::GoMod(_) if shipped.is_empty() => Restored::Untouched,
            Self::GoMod(directives) => {
                restore_lines([shipped, edited].map(|text| split_go_mod(text, directives)))
            }
        }
    }
}

/// Python may end a line at one of these, which could hide a section from us.
fn is_odd_space(c: char) -> bool {
    c.is_control() && c != '\t' || matches!(c, '\u{2028}' | '\u{2029}')
}

fn restore_keys(
    keys: &[&str],
    documents: [Option<Value>; 2],
    write: impl Fn(&Value) -> Option<String>,
) -> Restored {
    let [shipped, Some(edited)] = documents else { return Restored::Impossible };
    let mut merged = edited.clone();
    for key in keys {
        let path: Vec<_> = key.trim_start_matches('+').split('.').collect();
        restore_key(&mut merged, shipped.as_ref(), &path, key.starts_with('+'));
    }
    if merged == edited {
        return Restored::Untouched;
    }
    write(&merged).map_or(Restored::Impossible, Restored::Merged)
}

fn restore_key(edited: &mut Value, shipped: Option<&Value>, path: &[&str], may_grow: bool) {
    let Some((&key, rest)) = path.split_first() else { return };
    if key == "*" {
        let tables = shipped.and_then(Value::as_array);
        for table in edited.as_array_mut().into_iter().flatten() {
            let same =
                tables.into_iter().flatten().find(|old| old.get("name") == table.get("name"));
            restore_key(table, same, rest, may_grow);
        }
        return;
    }
    let (Some(table), shipped) = (edited.as_object_mut(), shipped.and_then(|old| old.get(key)))
    else {
        return;
    };
    match (table.get_mut(key), shipped) {
        (Some(inner), _) if !rest.is_empty() => restore_key(inner, shipped, rest, may_grow),
        (None, _) if !rest.is_empty() => {
            let mut inner = Value::Object(Map::new());
            restore_key(&mut inner, shipped, rest, may_grow);
            if inner.as_object().is_some_and(|inner| !inner.is_empty()) {
                table.insert(key.to_owned(), inner);
            }
        }
        (Some(Value::Array(items)), Some(Value::Array(old))) if may_grow => {
            let dropped: Vec<_> =
                old.iter().filter(|item| !items.contains(item)).cloned().collect();
            items.extend(dropped);
        }
        (_, Some(old)) => drop(table.insert(key.to_owned(), old.clone())),
        (_, None) if may_grow => {}
        (_, None) => drop(table.shift_remove(key)),
    }
}

/// A file's lines: those that steer, and the others.
type Split<'a> = (Vec<&'a str>, Vec<&'a str>);

fn restore_lines([(shipped, _), (edited, others)]: [Split<'_>; 2]) -> Restored {
    let said = |line: &&str| Some(line.trim_end().to_owned()).filter(|line| !line.is_empty());
    if shipped.iter().filter_map(said).eq(edited.iter().filter_map(said)) {
        return Restored::Untouched;
    }
    Restored::Merged([others, shipped].concat().join("\n") + "\n")
}

fn split_ini<'a>(text: &'a str, word: &str) -> Split<'a> {
    let mut steering = false;
    text.lines().partition(|line| {
        let header = line.split(['#', ';']).next().unwrap_or_default().trim_end();
        if header.starts_with('[') && header.ends_with(']') {
            steering = header.contains(word) && !header.starts_with("[testenv");
        }
        steering
    })
}

fn split_go_mod<'a>(text: &'a str, directives: &[&str]) -> Split<'a> {
    // Inside a `( … )` block: whether its directive steers.
    let mut block = None;
    text.lines().partition(|line| {
        let code = line.split("//").next().unwrap_or_default().trim();
        let verb = code.split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default();
        let steers = block.unwrap_or(directives.contains(&verb));
        if code.starts_with(')') {
            block = None;
        } else if code.ends_with('(') {
            block = Some(steers);
        }
        steers
    })
}
