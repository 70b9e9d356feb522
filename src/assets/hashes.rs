//! Hashing files, each once for as long as it stays the same.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use anyhow::{Result, anyhow};

use crate::progress::Progress;
use crate::wire::Hash;

/// The coarsest file time in use (FAT). A younger file could change again and keep its time.
const FILE_TIME_STEP: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(crate) struct Hashes(Mutex<HashMap<Version, Hash>>);

#[derive(PartialEq, Eq, Hash)]
struct Version {
    path: PathBuf,
    length: u64,
    modified: SystemTime,
}

impl Version {
    fn settled(path: &Path) -> Option<Self> {
        let metadata = fs::metadata(path).ok()?;
        let modified = metadata.modified().ok()?;
        let version = Self { path: fs::canonicalize(path).ok()?, length: metadata.len(), modified };
        (modified.elapsed().ok()? > FILE_TIME_STEP).then_some(version)
    }
}

impl Hashes {
    pub(crate) fn of(&self, path: &Path, progress: &Progress) -> Result<Hash> {
        let known = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(version) = Version::settled(path) else {
            return of_file(path, progress);
        };
        if let Some(hash) = known().get(&version) {
            return Ok(hash.clone());
        }
        let hash = of_file(path, progress)?;
        known().insert(version, hash.clone());
        Ok(hash)
    }
}

pub(crate) fn of_file(path: &Path, progress: &Progress) -> Result<Hash> {
    let hash = File::open(path).and_then(|file| Hash::of_reader(Stoppable { file, progress }));
    progress.check()?;
    hash.map_err(|error| anyhow!("cannot read {}: {error}", path.display()))
}

struct Stoppable<'a> {
    file: File,
    progress: &'a Progress,
}

impl Read for Stoppable<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.progress.check().map_err(io::Error::other)?;
        self.file.read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_changed_file_is_hashed_again() {
        let folder = tempfile::tempdir().unwrap();
        let (path, hashes) = (folder.path().join("m"), Hashes::default());
        for (content, age) in [("one", 100), ("two", 50), ("six", 0), ("ten", 0)] {
            fs::write(&path, content).unwrap();
            let modified = SystemTime::now() - Duration::from_secs(age);
            File::options().write(true).open(&path).unwrap().set_modified(modified).unwrap();
            for _ in 0..2 {
                assert_eq!(hashes.of(&path, &Progress::silent()).unwrap(), Hash::of(content.as_bytes()));
            }
        }
    }
}
