//! Paths inside a tree.

use std::{ffi::OsStr, fmt, os::unix::ffi::OsStrExt, path::Path};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// A non-empty relative path with no `.`, `..` or empty component. It need not be UTF-8.
///
/// Every way to make one checks this, deserialising included, so a path that came from a sandbox
/// cannot name anything outside its tree. A folder sorts before all that it holds.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RelPath(Vec<u8>);

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a plain relative path")]
pub struct BadPath(String);

impl RelPath {
    pub fn new(path: impl Into<Vec<u8>>) -> Result<Self, BadPath> {
        let path = path.into();
        let plain = |name: &[u8]| !matches!(name, b"" | b"." | b"..") && !name.contains(&0);
        if path.split(|&byte| byte == b'/').all(plain) {
            Ok(Self(path))
        } else {
            Err(BadPath(String::from_utf8_lossy(&path).into_owned()))
        }
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn as_path(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.0))
    }

    pub fn components(&self) -> impl DoubleEndedIterator<Item = &[u8]> {
        self.0.split(|&byte| byte == b'/')
    }

    pub fn file_name(&self) -> &[u8] {
        self.components().next_back().unwrap_or_default()
    }

    pub fn parent(&self) -> Option<Self> {
        self.0.iter().rposition(|&byte| byte == b'/').map(|slash| Self(self.0[..slash].to_vec()))
    }

    /// The folders above this path, nearest first.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::successors(self.parent(), Self::parent)
    }

    pub fn join(&self, below: &Self) -> Self {
        Self([&self.0[..], b"/", &below.0].concat())
    }

    /// Whether this path lies strictly inside `folder`.
    pub fn is_below(&self, folder: &Self) -> bool {
        self.0.strip_prefix(&folder.0[..]).is_some_and(|rest| rest.starts_with(b"/"))
    }

    /// The range of a sorted map that holds exactly the paths inside this folder.
    pub fn below(&self) -> std::ops::Range<Self> {
        // `0` follows `/` in ASCII. The bounds are only ever compared, so they need not be valid.
        Self([&self.0[..], b"/"].concat())..Self([&self.0[..], b"0"].concat())
    }
}

impl fmt::Display for RelPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&String::from_utf8_lossy(&self.0))
    }
}

impl fmt::Debug for RelPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\"", self.0.escape_ascii())
    }
}

impl Serialize for RelPath {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        os_bytes::serialize(&self.0, serializer)
    }
}

impl<'de> Deserialize<'de> for RelPath {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::new(os_bytes::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

/// Stores a file name or link target as a JSON string. No name holds a NUL, so NUL and two hex
/// digits can stand for a byte that is not UTF-8.
pub(crate) mod os_bytes {
    use std::fmt::Write;

    use super::{Deserialize, Deserializer, Serializer, de};

    pub fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        if let Ok(text) = str::from_utf8(bytes) {
            return serializer.serialize_str(text);
        }
        let mut text = String::new();
        for chunk in bytes.utf8_chunks() {
            text.push_str(chunk.valid());
            for byte in chunk.invalid() {
                let _ = write!(text, "\0{byte:02x}");
            }
        }
        serializer.serialize_str(&text)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
        let text = String::deserialize(deserializer)?;
        let mut pieces = text.split('\0');
        let mut bytes = pieces.next().unwrap_or_default().as_bytes().to_vec();
        for piece in pieces {
            let (byte, rest) = piece
                .split_at_checked(2)
                .and_then(|(hex, rest)| Some((u8::from_str_radix(hex, 16).ok()?, rest)))
                .ok_or_else(|| {
                    de::Error::custom("a NUL in a name must be followed by two hex digits")
                })?;
            bytes.push(byte);
            bytes.extend_from_slice(rest.as_bytes());
        }
        Ok(bytes)
    }
}
