//! A report's four files, and putting them in a folder without harm to anything else in it.

use std::{
    fs::{self, File, Permissions},
    io::{self, Read, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use serde::Serialize;

use crate::{Error, junit, model::Report, page};

/// Each file says this near its start, which is how we know that we may replace it.
pub(crate) const SIGNATURE: &str = "Written by proofmark report";
const START: u64 = 512;

pub struct Files([(&'static str, Vec<u8>); 4]);

impl Files {
    /// The same report always gives the same bytes.
    pub fn render(report: &Report) -> Result<Self, Error> {
        Ok(Self([
            ("report.html", page::html(report)?.into()),
            ("report.md", page::markdown(report)?.into()),
            ("report.json", json(report)?),
            ("junit.xml", junit::render(report)?),
        ]))
    }

    /// Replaces no file until all are written out, and each in one step. Returns their paths.
    pub fn write(&self, folder: &Path) -> Result<Vec<PathBuf>, Error> {
        let failed = |path: &Path, source| Error::Write { path: path.to_owned(), source };
        fs::create_dir_all(folder).map_err(|error| failed(folder, error))?;
        let mut staged = Vec::new();
        for (name, bytes) in &self.0 {
            let path = folder.join(name);
            if !may_replace(&path).map_err(|error| failed(&path, error))? {
                return Err(Error::NotOurs(path));
            }
            staged.push((stage(folder, bytes).map_err(|error| failed(&path, error))?, path));
        }
        let persist = |(file, path): (tempfile::NamedTempFile, PathBuf)| {
            file.persist(&path).map_err(|error| failed(&path, error.error))?;
            Ok(path)
        };
        staged.into_iter().map(persist).collect()
    }
}

fn json(report: &Report) -> Result<Vec<u8>, Error> {
    #[derive(Serialize)]
    struct Signed<'a> {
        generator: &'a str,
        #[serde(flatten)]
        report: &'a Report,
    }
    let signed = Signed { generator: SIGNATURE, report };
    let mut json = serde_json::to_vec_pretty(&signed).map_err(Error::render)?;
    json.push(b'\n');
    Ok(json)
}

/// We write no links, so a link is someone else's, wherever it leads.
fn may_replace(path: &Path) -> io::Result<bool> {
    match path.symlink_metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(true),
        Err(error) => Err(error),
        Ok(found) if !found.is_file() => Ok(false),
        Ok(_) => {
            let mut start = Vec::new();
            File::open(path)?.take(START).read_to_end(&mut start)?;
            Ok(String::from_utf8_lossy(&start).contains(SIGNATURE))
        }
    }
}

fn stage(folder: &Path, bytes: &[u8]) -> io::Result<tempfile::NamedTempFile> {
    // The umask applies, as to any new file.
    let readable = Permissions::from_mode(0o666);
    let mut file = tempfile::Builder::new().permissions(readable).tempfile_in(folder)?;
    file.write_all(bytes)?;
    // Else a power cut could leave an empty file, which we would not know for ours.
    file.as_file().sync_data()?;
    Ok(file)
}
