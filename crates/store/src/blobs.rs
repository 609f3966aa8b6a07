//! Contents by hash: each has a row, which holds a small one and stands for the file of a large one.
//! The row of a withheld blob has a hash and no more, until its content is stored.

use std::{collections::HashSet, io::Write};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::{ObjectStoreExt, path::Path};
use proofmark_record::{Blobs, Contents, Fetch, Hash};
use sqlx::{AnyConnection, Row, any::AnyRow};

use crate::{
    Error, Result, Store,
    packing::{self, Unpacker},
    sql::{Cell, Statement, cells, parse_hash},
};

/// The folder of the object store that holds blobs.
pub(crate) const PREFIX: &str = "blobs";

/// The most that a row holds, after compression.
const MAX_INLINE: usize = 32 << 10;

/// Up to this many bytes are compressed or decoded in less time than a change of thread takes.
const MAX_ON_RUNTIME: usize = 64 << 10;

/// How much of a file is read at a time.
const PIECE: u64 = 4 << 20;

const FILES_AT_ONCE: usize = 8;

const UNLESS_HELD: &str = "ON CONFLICT (hash) DO UPDATE SET size = excluded.size, data = excluded.data WHERE blobs.size IS NULL";

pub(crate) fn path(hash: Hash) -> Path {
    let name = hash.to_string();
    Path::from_iter([PREFIX, &name[..2], &name])
}

/// Those of `hashes` whose content the store does not hold, in the same order.
pub(crate) async fn missing(connection: &mut AnyConnection, hashes: &[Hash]) -> Result<Vec<Hash>> {
    let held = having(connection, "size IS NOT NULL", hashes).await?;
    Ok(hashes.iter().filter(|hash| !held.contains(hash)).copied().collect())
}

/// Those of `hashes` that are neither held nor withheld, in the same order.
pub(crate) async fn unknown(connection: &mut AnyConnection, hashes: &[Hash]) -> Result<Vec<Hash>> {
    let known = having(connection, "TRUE", hashes).await?;
    Ok(hashes.iter().filter(|hash| !known.contains(hash)).copied().collect())
}

pub(crate) async fn withheld(
    connection: &mut AnyConnection,
    hashes: &[Hash],
) -> Result<HashSet<Hash>> {
    having(connection, "size IS NULL", hashes).await
}

/// Those of `hashes` that have a row which meets `condition`.
async fn having(
    connection: &mut AnyConnection,
    condition: &str,
    hashes: &[Hash],
) -> Result<HashSet<Hash>> {
    let mut stored = HashSet::new();
    for query in
        Statement::among(&format!("SELECT hash FROM blobs WHERE {condition} AND hash IN"), hashes)
    {
        for hash in query.column::<String>(connection).await? {
            stored.insert(parse_hash(&hash)?);
        }
    }
    Ok(stored)
}

/// The blob that `path` is the file of, if it is named as one.
pub(crate) fn named_by(file: &Path) -> Option<Hash> {
    file.filename()?.parse().ok().filter(|&hash| path(hash) == *file)
}

/// Whether a row stands for `file`.
pub(crate) async fn has_row(connection: &mut AnyConnection, file: &Path) -> Result<bool> {
    let Some(hash) = named_by(file) else { return Ok(false) };
    let query = Statement::new(
        "SELECT size FROM blobs WHERE hash = $1 AND size IS NOT NULL AND data IS NULL",
        cells![hash],
    );
    Ok(query.first(connection).await?.is_some())
}

impl Store {
    /// Those of `hashes` that a pack left out, and that nothing has supplied since.
    pub async fn withheld(&self, hashes: &[Hash]) -> Result<HashSet<Hash>> {
        withheld(&mut *self.connection().await?, hashes).await
    }

    /// Writes the files of large blobs, and returns the statements that add the rows. The caller
    /// keeps `gc` away until those are committed.
    pub(crate) async fn stage(&self, mut blobs: Blobs) -> Result<Vec<Statement>> {
        // A small blob costs less to insert in vain than to ask about.
        let large = blobs.iter().filter(|(_, content)| content.len() > MAX_INLINE);
        let large: Vec<_> = large.map(|(hash, _)| *hash).collect();
        if !large.is_empty() {
            let new: HashSet<_> =
                missing(&mut *self.connection().await?, &large).await?.into_iter().collect();
            blobs.retain(|hash, content| content.len() <= MAX_INLINE || new.contains(hash));
        }
        let bytes = blobs.values().map(Bytes::len).sum();
        let Packed { rows, files } = compute(bytes, move || pack_all(blobs)).await?;
        let put = |(hash, packed): (Hash, Vec<u8>)| async move {
            self.objects.put(&path(hash), packed.into()).await
        };
        let mut puts = stream::iter(files).map(put).buffer_unordered(FILES_AT_ONCE);
        while puts.try_next().await?.is_some() {}
        Ok(Statement::insert("blobs", &["hash", "size", "data"], rows, UNLESS_HELD))
    }

    /// Every one of `hashes`, checked.
    pub(crate) async fn load(
        &self,
        connection: &mut AnyConnection,
        hashes: &[Hash],
    ) -> Result<Blobs> {
        let mut hashes = hashes.to_vec();
        hashes.sort_unstable();
        hashes.dedup();
        let mut blobs = Blobs::with_capacity(hashes.len());
        for query in Statement::among("SELECT * FROM blobs WHERE hash IN", &hashes) {
            for row in query.rows(connection).await? {
                let content = self.unpack(&row, Vec::new()).await?;
                blobs.insert(parse_hash(row.try_get("hash")?)?, content.into());
            }
        }
        match hashes.into_iter().find(|hash| !blobs.contains_key(hash)) {
            Some(hash) => Err(Error::NoSuchBlob(hash)),
            None => Ok(blobs),
        }
    }

    /// Decodes and checks the blob of a row of `blobs`.
    pub(crate) async fn unpack<W: Write + Send + 'static>(
        &self,
        row: &AnyRow,
        output: W,
    ) -> Result<W> {
        let hash = parse_hash(row.try_get("hash")?)?;
        let size = row.try_get::<Option<i64>, _>("size")?.ok_or(Error::Withheld(hash))?;
        let mut unpacker = Unpacker::new(hash, Some(size), output)?;
        match row.try_get::<Option<&[u8]>, _>("data")? {
            Some(packed) => unpacker.feed(packed).and_then(|()| unpacker.finish()),
            None => self.unpack_file(hash, unpacker).await,
        }
    }

    pub(crate) async fn unpack_file<W>(&self, hash: Hash, mut unpacker: Unpacker<W>) -> Result<W>
    where
        W: Write + Send + 'static,
    {
        let file = path(hash);
        let size = match self.objects.head(&file).await {
            Err(object_store::Error::NotFound { .. }) => {
                Err(packing::damaged(hash, "its file is missing"))?
            }
            found => found?.size,
        };
        for start in (0..size).step_by(PIECE as usize) {
            let piece = self.objects.get_range(&file, start..size.min(start + PIECE)).await?;
            unpacker =
                compute(piece.len(), move || unpacker.feed(&piece).map(|()| unpacker)).await?;
        }
        unpacker.finish()
    }
}

impl Contents for Store {
    fn fetch<'a>(&'a self, hashes: &'a [Hash]) -> Fetch<'a> {
        Box::pin(async move {
            if hashes.is_empty() {
                return Ok(Blobs::new());
            }
            Ok(self.load(&mut *self.connection().await?, hashes).await?)
        })
    }
}

#[derive(Default)]
struct Packed {
    rows: Vec<Vec<Cell>>,
    files: Vec<(Hash, Vec<u8>)>,
}

fn pack_all(blobs: Blobs) -> Result<Packed> {
    let mut all = Packed::default();
    for (hash, content) in blobs {
        if Hash::of(&content) != hash {
            return Err(Error::Invalid(format!("the content given for {hash} has another hash")));
        }
        let packed = packing::pack(&content)?;
        let inline = if packed.len() <= MAX_INLINE {
            Some(packed)
        } else {
            all.files.push((hash, packed));
            None
        };
        all.rows.push(cells![hash, content.len() as i64, inline]);
    }
    Ok(all)
}

/// Does work that grows with `bytes`, on another thread if it would hold up other trials.
async fn compute<T: Send + 'static>(
    bytes: usize,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    if bytes <= MAX_ON_RUNTIME { work() } else { tokio::task::spawn_blocking(work).await? }
}
