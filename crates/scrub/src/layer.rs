//! Undoes one layer of escaping, and maps what is found under it back to the original text.
//!
//! Encoders disagree on what they escape and how (`/`, `\/`, `\u002f`, `%2F`, `%2f`), so decoding
//! the text finds more than any list of encoded keys would.

use std::ops::Range;

/// No encoder wraps base64 into lines shorter than this.
const MIN_WRAPPED_LINE: usize = 32;

#[derive(Clone, Copy)]
pub(crate) enum Layer {
    Json,
    Url,
    /// The line breaks in wrapped base64.
    Wrapping,
}

/// Some bytes of the text, and the few or none that they stand for.
struct Escape {
    range: Range<usize>,
    meaning: [u8; 4],
    meaning_len: usize,
}

/// Reads the escape whose marker is at an offset, if it is one.
type ReadEscape = fn(&[u8], usize) -> Option<Escape>;

impl Layer {
    pub const ALL: [Self; 3] = [Self::Json, Self::Url, Self::Wrapping];

    /// Whether no other layer can lie under this one.
    pub fn is_innermost(self) -> bool {
        matches!(self, Self::Wrapping)
    }

    /// `None` if `text` has no escape of this kind.
    pub fn decode(self, text: &[u8]) -> Option<Vec<u8>> {
        let mut escapes = self.escapes(text).peekable();
        escapes.peek()?;
        let mut decoded = Vec::with_capacity(text.len());
        let mut copied = 0;
        for escape in escapes {
            decoded.extend_from_slice(&text[copied..escape.range.start]);
            decoded.extend_from_slice(&escape.meaning[..escape.meaning_len]);
            copied = escape.range.end;
        }
        decoded.extend_from_slice(&text[copied..]);
        Some(decoded)
    }

    /// Turns ascending, disjoint ranges of the decoded text into ranges of `text`.
    pub fn trace_back<'a>(self, text: &[u8], ranges: impl Iterator<Item = &'a mut Range<usize>>) {
        let mut ranges = ranges.peekable();
        if ranges.peek().is_none() {
            return;
        }
        let mut escapes = self.escapes(text).peekable();
        let mut shrunk = 0;
        for range in ranges {
            // A dropped line break at either edge of a range stays outside it.
            for (edge, reach) in [(&mut range.start, 0), (&mut range.end, 1)] {
                while let Some(escape) = escapes.next_if(|escape| {
                    escape.range.start - shrunk + escape.meaning_len.max(reach) <= *edge
                }) {
                    shrunk += escape.range.len() - escape.meaning_len;
                }
                *edge += shrunk;
            }
        }
    }

    fn escapes(self, text: &[u8]) -> impl Iterator<Item = Escape> {
        let (marker, read): (u8, ReadEscape) = match self {
            Self::Json => (b'\\', json_escape),
            Self::Url => (b'%', url_escape),
            Self::Wrapping => (b'\n', wrapping_break),
        };
        let mut from = 0;
        std::iter::from_fn(move || {
            let mut markers = memchr::memchr_iter(marker, &text[from..]);
            let escape = markers.find_map(|at| read(text, from + at))?;
            from = escape.range.end;
            Some(escape)
        })
    }
}

fn json_escape(text: &[u8], at: usize) -> Option<Escape> {
    let (character, len) = match *text.get(at + 1)? {
        byte @ (b'"' | b'\\' | b'/') => (char::from(byte), 2),
        b'b' => ('\u{8}', 2),
        b'f' => ('\u{c}', 2),
        b'n' => ('\n', 2),
        b'r' => ('\r', 2),
        b't' => ('\t', 2),
        _ => {
            let unit = |at: usize| hex(text.get(at..at + 6)?.strip_prefix(b"\\u")?);
            let units = [at, at + 6].into_iter().map_while(unit);
            let character = char::decode_utf16(units).next()?.ok()?;
            (character, 6 * character.len_utf16())
        }
    };
    let mut meaning = [0; 4];
    let meaning_len = character.encode_utf8(&mut meaning).len();
    Some(Escape { range: at..at + len, meaning, meaning_len })
}

fn url_escape(text: &[u8], at: usize) -> Option<Escape> {
    let byte = hex(text.get(at + 1..at + 3)?)? as u8;
    Some(Escape { range: at..at + 3, meaning: [byte, 0, 0, 0], meaning_len: 1 })
}

fn wrapping_break(text: &[u8], at: usize) -> Option<Escape> {
    let start = at - usize::from(text[..at].ends_with(b"\r"));
    let line = &text[start.checked_sub(MIN_WRAPPED_LINE)?..start];
    let base64 = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/-_".contains(byte);
    line.iter().all(base64).then_some(Escape {
        range: start..at + 1,
        meaning: [0; 4],
        meaning_len: 0,
    })
}

fn hex(digits: &[u8]) -> Option<u16> {
    digits.iter().try_fold(0, |sum, &digit| Some(sum * 16 + char::from(digit).to_digit(16)? as u16))
}
