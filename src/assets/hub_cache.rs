//! One repository's folder in the Hugging Face cache, laid out as Python's `huggingface_hub` lays it out:
//! `refs/REVISION` holds a commit, `snapshots/COMMIT/FILE` links to `blobs/ETAG`, and an empty
//! `.no_exist/COMMIT/FILE` records that there is no such file.
//!
//! ONNX Runtime follows links, and takes external data only from the model's folder or from that of
//! the model's target. So the files of a snapshot must all be plain, or all end in `blobs/`.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::HubFile;
use crate::files;

pub(crate) struct Cache<'a> {
    folder: PathBuf,
    name: &'a HubFile,
}

pub(crate) fn is_commit(text: &str) -> bool {
    text.len() == 40 && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

impl<'a> Cache<'a> {
    pub(crate) fn new(root: &Path, name: &'a HubFile) -> Self {
        Self { folder: root.join(format!("models--{}", name.repo.replace('/', "--"))), name }
    }

    fn reference(&self) -> PathBuf {
        under(self.folder.join("refs"), &self.name.revision)
    }

    /// The commit that the revision stands for on this machine.
    pub(crate) fn commit(&self) -> Option<String> {
        if is_commit(&self.name.revision) {
            return Some(self.name.revision.clone());
        }
        Some(fs::read_to_string(self.reference()).ok()?.trim().to_owned()).filter(|commit| is_commit(commit))
    }

    pub(crate) fn blob(&self, etag: &str) -> PathBuf {
        self.folder.join("blobs").join(etag)
    }

    fn snapshot(&self, commit: &str) -> PathBuf {
        under(self.folder.join("snapshots").join(commit), &self.name.file)
    }

    fn absence(&self, commit: &str) -> PathBuf {
        under(self.folder.join(".no_exist").join(commit), &self.name.file)
    }

    pub(crate) fn file(&self, commit: &str) -> Option<PathBuf> {
        let path = Some(self.snapshot(commit)).filter(|path| path.is_file())?;
        // A read-only cache stays as it is, and still serves every model that is one file.
        keep_blob_in_repository(&path).ok();
        Some(path)
    }

    pub(crate) fn is_known_absent(&self, commit: &str) -> bool {
        self.absence(commit).is_file()
    }

    pub(crate) fn record_absence(&self, commit: &str) -> Result<()> {
        files::replace(&self.absence(commit), &[])?;
        // Python calls a repository without this folder corrupt.
        files::create_folder(&self.folder.join("snapshots").join(commit))
    }

    /// Gives a whole blob its name in the snapshot.
    pub(crate) fn record_file(&self, commit: &str, etag: &str) -> Result<PathBuf> {
        let path = self.snapshot(commit);
        let relative =
            under(PathBuf::new(), &format!("{}blobs/{etag}", "../".repeat(self.name.file.split('/').count() + 1)));
        let blob = self.blob(etag);
        let among_plain_files = path.parent().is_some_and(holds_plain_file);
        let linked = !among_plain_files && put(&path, |new| symlink(&relative, new)).is_ok();
        if !linked {
            let real = fs::canonicalize(&blob).unwrap_or(blob);
            put(&path, |new| fs::hard_link(&real, new).or_else(|_| fs::copy(&real, new).map(drop)))
                .map_err(|error| files::write_error(&path, error))?;
        }
        Ok(self.file(commit).unwrap_or(path))
    }

    /// Makes the revision stand for this commit, in runs that cannot ask the hub.
    pub(crate) fn record_commit(&self, commit: &str) -> Result<()> {
        if self.commit().as_deref() == Some(commit) {
            return Ok(());
        }
        files::replace(&self.reference(), commit.as_bytes())
    }
}

fn under(mut folder: PathBuf, name: &str) -> PathBuf {
    folder.extend(name.split('/'));
    folder
}

fn holds_plain_file(folder: &Path) -> bool {
    fs::read_dir(folder).into_iter().flatten().flatten().any(|entry| {
        !entry.file_name().to_string_lossy().starts_with('.') && entry.file_type().is_ok_and(|kind| kind.is_file())
    })
}

/// Python may make a blob a second link, into a store that repositories share, whose files lie in
/// many folders. A hard link in its place takes no more space, and is a valid blob to Python.
fn keep_blob_in_repository(snapshot: &Path) -> io::Result<()> {
    let blob = snapshot.with_file_name(fs::read_link(snapshot)?);
    if blob.is_symlink() && blob.parent().is_some_and(|folder| folder.ends_with("blobs")) {
        let real = fs::canonicalize(&blob)?;
        put(&blob, |new| fs::hard_link(&real, new))?;
    }
    Ok(())
}

/// Makes a file under a temporary name, then renames it, so that `path` is never half made.
fn put(path: &Path, make: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
    let temporary = files::temporary_beside(path)?.into_temp_path();
    fs::remove_file(&temporary)?;
    make(&temporary)?;
    fs::rename(&temporary, path)
}

#[cfg(unix)]
use std::os::unix::fs::symlink;

/// Windows lets few users make symbolic links.
#[cfg(not(unix))]
fn symlink(_target: &Path, _link: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
