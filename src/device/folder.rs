//! The host's copy of a job's folder: the job, its inputs, and the files that the agent leaves.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::files::{self, create_folder, write_error};
use crate::wire::{Hash, Job, Tensors};

const PREFIX: &str = "benchctl-job-";
/// Locked for as long as its folder is in use.
const IN_USE: &str = crate::assets::cache::OWN_FOLDER;

/// It holds the user's inputs, so nobody else may read it. It is deleted when dropped, or by the
/// next run if this process is killed.
#[derive(Debug)]
pub(crate) struct JobFolder {
    /// Before the folder, so that it is closed first.
    _lock: Option<File>,
    folder: TempDir,
}

fn live() -> MutexGuard<'static, Vec<PathBuf>> {
    static LIVE: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
    LIVE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// For a process that is about to exit without dropping its devices.
pub fn remove_job_folders() {
    live().drain(..).for_each(|folder| _ = fs::remove_dir_all(folder));
}

fn remove_abandoned(parent: &Path) {
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    for folder in entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX)) {
        let lock = folder.path().join(IN_USE);
        if lock.is_file() && matches!(files::try_lock(&lock), Ok(Some(_))) {
            fs::remove_dir_all(folder.path()).ok();
        }
    }
}

impl Drop for JobFolder {
    fn drop(&mut self) {
        live().retain(|folder| folder != self.path());
    }
}

impl JobFolder {
    pub(crate) fn new() -> Result<Self> {
        static FIRST: Once = Once::new();
        let parent = std::env::temp_dir();
        FIRST.call_once(|| remove_abandoned(&parent));
        Self::create(&parent).map_err(|error| write_error(&parent, error))
    }

    /// One that does not lie in the system's temporary folder.
    pub(crate) fn within(parent: &Path) -> Result<Self> {
        create_folder(parent)?;
        remove_abandoned(parent);
        Self::create(parent).map_err(|error| write_error(parent, error))
    }

    fn create(parent: &Path) -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder.prefix(PREFIX).tempdir_in(parent)?;
        // It gets its name once it is locked, or another run could take the folder for abandoned.
        let unnamed = folder.path().join("lock.new");
        let lock = files::try_lock(&unnamed).ok().flatten();
        if lock.is_some() {
            fs::rename(unnamed, folder.path().join(IN_USE))?;
        }
        live().push(folder.path().to_owned());
        Ok(Self { _lock: lock, folder })
    }

    pub(crate) fn path(&self) -> &Path {
        self.folder.path()
    }

    fn write(&self, name: impl AsRef<Path>, bytes: &[u8]) -> Result<()> {
        let path = self.path().join(name);
        create_folder(path.parent().unwrap_or(self.path()))?;
        fs::write(&path, bytes).map_err(|error| write_error(&path, error))
    }

    pub(crate) fn write_job(&self, job: &Job) -> Result<()> {
        self.write(Job::FILE, &serde_json::to_vec(job).context("a path in the job is not valid Unicode")?)
    }

    pub(crate) fn write_input(&self, input: &Tensors) -> Result<Hash> {
        let bytes = input.encode()?;
        let hash = Hash::of(&bytes);
        self.write(PathBuf::from(Job::INPUTS).join(hash.as_str()), &bytes)?;
        Ok(hash)
    }

    pub(crate) fn read_output(&self, file: &Hash) -> Result<Vec<u8>> {
        let path = self.path().join(Job::OUTPUTS).join(file.as_str());
        let bytes = fs::read(&path).with_context(|| format!("cannot read the agent's file {}", path.display()))?;
        ensure!(Hash::of(&bytes) == *file, "the agent's file {} does not match its hash", path.display());
        Ok(bytes)
    }
}
