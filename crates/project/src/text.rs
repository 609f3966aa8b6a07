//! Reads the small files that people write by hand.

use std::{fs, io, path::Path};

use bytesize::MIB;

use crate::problems::{Problem, Sink};

const MAX_TEXT_BYTES: u64 = 4 * MIB;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// A file's bytes, less any byte-order mark. `if_missing` is the fix for a file that is not there.
pub(crate) fn read_bytes(path: &Path, max: u64, if_missing: &str, sink: &Sink) -> Option<Vec<u8>> {
    let refuse = |cause: &str, fix: &str| {
        sink.report(path, cause, fix);
        None
    };
    let read = match fs::metadata(path) {
        Ok(metadata) if !metadata.is_file() => return refuse("this is not a file", if_missing),
        Ok(metadata) if metadata.len() > max => {
            return refuse(&format!("the file is larger than {} MiB", max / MIB), "shorten it");
        }
        found => found.and_then(|_| fs::read(path)),
    };
    match read {
        Ok(bytes) => Some(bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&bytes).to_vec()),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            refuse("the file is missing", if_missing)
        }
        Err(error) => refuse(&format!("cannot read the file: {error}"), "check its permissions"),
    }
}

/// A file's text, the same whether it was saved with LF or CRLF.
pub(crate) fn read_text(path: &Path, if_missing: &str, sink: &Sink) -> Option<String> {
    read_text_up_to(path, MAX_TEXT_BYTES, if_missing, sink)
}

pub(crate) fn read_text_up_to(
    path: &Path,
    max: u64,
    if_missing: &str,
    sink: &Sink,
) -> Option<String> {
    let bytes = read_bytes(path, max, if_missing, sink)?;
    let bad_at = match str::from_utf8(&bytes).map(|text| (text, text.find('\0'))) {
        Ok((text, None)) => return Some(text.replace("\r\n", "\n")),
        Ok((_, Some(at))) => at,
        Err(error) => error.valid_up_to(),
    };
    let line = 1 + bytes[..bad_at].iter().filter(|&&byte| byte == b'\n').count();
    let problem = Problem::new(path, "the file is not UTF-8 text", "save it as UTF-8");
    sink.push(Problem { line: Some(line), ..problem });
    None
}
