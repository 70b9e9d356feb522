//! Reading files, writing them so that no reader ever sees half of one, and saying why either failed.

mod decode;
mod guard;

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Error, Result, anyhow, ensure};
use tempfile::NamedTempFile;

pub use decode::{LFS_POINTER, decode, is_lfs_pointer, read_text};
pub use guard::{Claim, Kind, ensure_replaceable, opening};

/// Opens a file that must hold something. The caller names it in the error.
pub(crate) fn open_data(path: &Path) -> Result<fs::File> {
    let kind = fs::metadata(path).context("cannot read it")?;
    // Opening a named pipe would wait for ever.
    ensure!(kind.is_file(), "it is not an ordinary file");
    ensure!(kind.len() > 0, "the file is empty");
    fs::File::open(path).context("cannot read it")
}

/// Explains a failed write to `path`, with what to do about the common causes.
pub(crate) fn write_error(path: &Path, error: io::Error) -> Error {
    let path = path.display();
    match error.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
            anyhow!("cannot write {path}: the disk is full; free some space and run again")
        }
        io::ErrorKind::ReadOnlyFilesystem | io::ErrorKind::PermissionDenied => {
            anyhow!("cannot write {path}: its folder is read-only for this user ({error})")
        }
        _ => anyhow!("cannot write {path}: {error}"),
    }
}

pub(crate) fn create_folder(path: &Path) -> Result<()> {
    fs::create_dir_all(path).map_err(|error| write_error(path, error))
}

/// A hidden file beside `path`, deleted when dropped unless it is renamed into place.
pub(crate) fn temporary_beside(path: &Path) -> io::Result<NamedTempFile> {
    let folder = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let mut builder = tempfile::Builder::new();
    builder.prefix(".benchctl-").suffix(".tmp");
    // Temporary files are private by default, but this one becomes an ordinary file.
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    builder.tempfile_in(folder)
}

fn staged(path: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
    let mut file = temporary_beside(path)?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    Ok(file)
}

/// Writes `path` whole or not at all, replacing what is there.
pub fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    staged(path, bytes).and_then(|file| Ok(file.persist(path).map(drop)?)).map_err(|error| write_error(path, error))
}

/// Writes `path` whole or not at all. Returns `false`, and changes nothing, if it exists.
pub(crate) fn create_new(path: &Path, bytes: &[u8]) -> Result<bool> {
    match staged(path, bytes).map_err(|error| write_error(path, error))?.persist_noclobber(path) {
        Ok(_) => Ok(true),
        Err(failure) if failure.error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        Err(failure) => Err(write_error(path, failure.error)),
    }
}

/// Locks `path`, which is made if need be. `None` while another process holds it. The system lets go when the file is
/// dropped or the process dies.
pub(crate) fn try_lock(path: &Path) -> io::Result<Option<fs::File>> {
    let file = fs::File::options().write(true).create(true).truncate(false).open(path)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(fs::TryLockError::WouldBlock) => Ok(None),
        Err(fs::TryLockError::Error(error)) => Err(error),
    }
}

/// The same, waiting for the holder. `go_on` is asked now and then, and may end the wait with an error.
pub fn lock(path: &Path, go_on: impl Fn() -> Result<()>) -> Result<fs::File> {
    loop {
        if let Some(file) = try_lock(path).map_err(|error| write_error(path, error))? {
            return Ok(file);
        }
        go_on()?;
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
}

/// A file's length and time, which change when it is written.
#[derive(Debug, Clone, Copy, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Stamp(u64, u64);

impl Stamp {
    pub fn of(path: &Path) -> io::Result<Self> {
        path.metadata().map(Self::from)
    }

    pub fn bytes(self) -> u64 {
        self.0
    }
}

impl From<fs::Metadata> for Stamp {
    fn from(metadata: fs::Metadata) -> Self {
        let modified = metadata.modified().ok().and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
        Self(metadata.len(), modified.map_or(0, |since| since.as_nanos() as u64))
    }
}
