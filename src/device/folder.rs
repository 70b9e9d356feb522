//! The host's copy of a job's folder: the job, its inputs, and the files that the agent leaves.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::files::{create_folder, write_error};
use crate::wire::{Hash, Job, Tensors};

/// Deleted when dropped.
pub struct JobFolder(TempDir);

impl JobFolder {
    pub fn new() -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("benchctl-job-").tempdir();
        Ok(Self(folder.map_err(|error| write_error(&std::env::temp_dir(), error))?))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    fn write(&self, name: impl AsRef<Path>, bytes: &[u8]) -> Result<()> {
        let path = self.path().join(name);
        create_folder(path.parent().unwrap_or(self.path()))?;
        fs::write(&path, bytes).map_err(|error| write_error(&path, error))
    }

    pub fn write_job(&self, job: &Job) -> Result<()> {
        self.write(Job::FILE, &serde_json::to_vec(job).context("a path in the job is not valid Unicode")?)
    }

    pub fn write_input(&self, input: &Tensors) -> Result<Hash> {
        let bytes = input.encode()?;
        let hash = Hash::of(&bytes);
        self.write(PathBuf::from(Job::INPUTS).join(hash.as_str()), &bytes)?;
        Ok(hash)
    }

    pub fn read_output(&self, file: &Hash) -> Result<Vec<u8>> {
        let path = self.path().join(Job::OUTPUTS).join(file.as_str());
        let bytes = fs::read(&path).with_context(|| format!("cannot read the agent's file {}", path.display()))?;
        ensure!(Hash::of(&bytes) == *file, "the agent's file {} does not match its hash", path.display());
        Ok(bytes)
    }
}
