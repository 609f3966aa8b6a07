//! Reads a folder on disk as a tree.

use std::{
    fs::{self, File, Metadata},
    io,
    os::unix::{
        ffi::{OsStrExt, OsStringExt},
        fs::MetadataExt,
    },
    path::{Path, PathBuf},
};

use proofmark_record::{Entry, Hash, RelPath, Tree};

use crate::{Error, Sources, limits::Tally, object::permissions, parallel, sources::Source};

/// Reads all below `dir`, but for every `.git` and each path that `skip` picks, with all that it
/// holds. Links inside are kept as links. Modes become `0o644` or `0o755`, so that a tree's hash
/// does not depend on anyone's umask.
pub fn read_folder(
    dir: &Path,
    skip: &dyn Fn(&RelPath) -> bool,
    sources: &mut Sources,
) -> Result<Tree, Error> {
    let mut tree = Tree::default();
    let mut files = Vec::new();
    let mut tally = Tally::default();
    let mut folders = vec![(std::path::absolute(dir).map_err(Error::io(dir))?, None::<RelPath>)];
    while let Some((folder, prefix)) = folders.pop() {
        for child in fs::read_dir(&folder).map_err(Error::io(&folder))? {
            let child = child.map_err(Error::io(&folder))?;
            let name = RelPath::new(child.file_name().into_vec())?;
            let path = prefix.as_ref().map_or_else(|| name.clone(), |prefix| prefix.join(&name));
            if name.as_bytes() == b".git" || skip(&path) {
                continue;
            }
            let place = child.path();
            let metadata = child.metadata().map_err(Error::io(&place))?;
            tally.add(&path, if metadata.is_file() { metadata.len() } else { 0 })?;
            if metadata.is_file() {
                files.push((path, place, metadata));
            } else if metadata.is_dir() {
                tree.insert(path.clone(), Entry::DIR);
                folders.push((place, Some(path)));
            } else if metadata.is_symlink() {
                let target = fs::read_link(&place).map_err(Error::io(&place))?;
                tree.insert(path, Entry::Link(target.into_os_string().into_vec()));
            } else {
                return Err(Error::Special(place));
            }
        }
    }
    let hashes = parallel::map_shares(&files, |share| {
        share.iter().map(|(_, place, metadata)| hash_file(place, metadata)).collect()
    })?;
    for ((path, place, metadata), hash) in files.into_iter().zip(hashes) {
        tree.insert(path, noted(place, &metadata, hash, sources));
    }
    Ok(tree)
}

/// Reads one file as [`read_folder`] would, except that a link to it is followed.
pub fn read_file(path: &Path, sources: &mut Sources) -> Result<Entry, Error> {
    let place = fs::canonicalize(path).map_err(Error::io(path))?;
    let metadata = fs::metadata(&place).map_err(Error::io(path))?;
    if !metadata.is_file() {
        return Err(Error::Special(place));
    }
    let name = RelPath::new(place.file_name().unwrap_or_default().as_bytes())?;
    Tally::default().add(&name, metadata.len())?;
    let hash = hash_file(&place, &metadata)?;
    Ok(noted(place, &metadata, hash, sources))
}

fn noted(place: PathBuf, metadata: &Metadata, hash: Hash, sources: &mut Sources) -> Entry {
    sources.note(hash, Source::File(place));
    Entry::File { hash, size: metadata.len(), mode: permissions(metadata.mode()) }
}

fn hash_file(place: &Path, metadata: &Metadata) -> Result<Hash, Error> {
    let read = || -> io::Result<_> {
        let mut hasher = blake3::Hasher::new();
        hasher.update_reader(File::open(place)?)?;
        Ok((hasher.finalize().into(), hasher.count()))
    };
    match read().map_err(Error::io(place))? {
        (hash, size) if size == metadata.len() => Ok(hash),
        _ => Err(Error::Changed(place.to_owned())),
    }
}
