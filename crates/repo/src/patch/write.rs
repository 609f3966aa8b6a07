//! Writes a change set as a patch.

use std::time::{Duration, Instant};

use proofmark_record::{Blobs, Changes, Entry, Hash, RelPath, Tree};

use super::{binary, hunks};
use crate::{
    Error,
    object::{Blob, Id, LINK_MODE},
};

/// How long a whole patch may search for the lines that files share. After that, the hunks are
/// larger than they need be, and still right.
const SEARCH_TIME: Duration = Duration::from_secs(2);

/// What to write for a file that holds a NUL or is not UTF-8.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Binary {
    /// Its bytes, so that the patch applies.
    Patch,
    /// One line, for a reader.
    Mention,
}

/// The contents that [`diff`] needs for an exact change set: old and new.
pub fn diff_inputs(base: &Tree, changes: &Changes) -> Vec<Hash> {
    let sides = changes.iter().flat_map(|(path, new)| [base.get(path), new]);
    sides.flatten().filter_map(Entry::hash).collect()
}

/// A patch that `git apply` turns into the exact change set `changes`, but for what git cannot
/// say: empty folders, and permissions other than the owner's right to execute.
pub fn diff(
    base: &Tree,
    changes: &Changes,
    blobs: &Blobs,
    binary: Binary,
) -> Result<String, Error> {
    let mut writer =
        Writer { patch: String::new(), binary, deadline: Instant::now() + SEARCH_TIME };
    for (path, new) in changes.files(base) {
        let side = |entry| Option::map_or(entry, Ok(None), |entry| Blob::of(entry, blobs));
        match (side(base.get(path))?, side(new)?) {
            (old, new) if old == new => {}
            (Some(old), Some(new)) if (old.mode == LINK_MODE) != (new.mode == LINK_MODE) => {
                writer.file(path, Some(old), None);
                writer.file(path, None, Some(new));
            }
            (old, new) => writer.file(path, old, new),
        }
    }
    Ok(writer.patch)
}

struct Writer {
    patch: String,
    binary: Binary,
    deadline: Instant,
}

impl Writer {
    fn file(&mut self, path: &RelPath, old: Option<Blob<'_>>, new: Option<Blob<'_>>) {
        let (a, b) = (quoted("a/", path), quoted("b/", path));
        self.patch += &format!("diff --git {a} {b}\n");
        let mut kept_mode = String::new();
        match (old.map(|old| old.mode), new.map(|new| new.mode)) {
            (Some(old), Some(new)) if old == new => kept_mode = format!(" {old:o}"),
            (Some(old), Some(new)) => {
                self.patch += &format!("old mode {old:o}\nnew mode {new:o}\n")
            }
            (Some(old), None) => self.patch += &format!("deleted file mode {old:o}\n"),
            (None, Some(new)) => self.patch += &format!("new file mode {new:o}\n"),
            (None, None) => {}
        }
        let [before, after] = [old, new].map(|side| side.map(|blob| blob.content));
        if before == after {
            return;
        }

        let (before, after) = (before.unwrap_or_default(), after.unwrap_or_default());
        let texts = as_text(before).zip(as_text(after));
        // Git applies a binary hunk only under whole ids.
        let digits = if texts.is_none() && self.binary == Binary::Patch { 40 } else { 7 };
        let [from, to] =
            [old, new].map(|side| side.map_or(Id::default(), |blob| blob.id()).to_string());
        self.patch += &format!("index {from:.digits$}..{to:.digits$}{kept_mode}\n");

        let a = old.map_or("/dev/null", |_| &a);
        let b = new.map_or("/dev/null", |_| &b);
        match (texts, self.binary) {
            (Some(("", "")), _) => {}
            (Some((before, after)), _) => {
                self.patch += &format!("--- {a}\n+++ {b}\n");
                hunks::write(&mut self.patch, before, after, self.deadline);
            }
            (None, Binary::Patch) => binary::write(&mut self.patch, before, after),
            (None, Binary::Mention) => self.patch += &format!("Binary files {a} and {b} differ\n"),
        }
    }
}

fn as_text(content: &[u8]) -> Option<&str> {
    str::from_utf8(content).ok().filter(|text| !text.contains('\0'))
}

/// Quotes a name as C would, if anything in it could be misread in a header line.
fn quoted(side: &str, path: &RelPath) -> String {
    let plain = |c: char| !(c.is_control() || c.is_whitespace() || c == '"' || c == '\\');
    if let Ok(name) = str::from_utf8(path.as_bytes())
        && name.chars().all(plain)
    {
        return format!("{side}{name}");
    }
    let escaped = path.as_bytes().iter().map(|&byte| match byte {
        b'"' | b'\\' => format!("\\{}", char::from(byte)),
        b' '..=b'~' => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    });
    format!("\"{side}{}\"", escaped.collect::<String>())
}
