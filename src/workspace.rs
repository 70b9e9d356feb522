//! Where a project keeps its ledger, reports, plans and device files.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

/// The device that is this machine. It needs no device file.
pub(crate) const LOCAL: &str = "local";

#[derive(Debug, Clone)]
pub struct Workspace {
    root: PathBuf,
}

/// In a worktree or a submodule, `.git` is a file.
pub(crate) fn is_repository_root(folder: &Path) -> bool {
    folder.join(".git").exists()
}

/// Source code and accounts are kept in folders called `ledger` too, and hold other things.
fn holds_ledger(folder: &Path) -> bool {
    let ledger = folder.join("ledger");
    let Ok(items) = std::fs::read_dir(&ledger) else { return false };
    let is_unused = || items.flatten().all(|item| item.file_name().as_encoded_bytes().starts_with(b"."));
    ledger.join("entries").is_dir() || folder.join("bench-plans").is_dir() || is_unused()
}

impl Workspace {
    /// The given folder, else the nearest at or above the current one that holds `ledger/`, else
    /// the current one. The search does not leave a git repository. Nothing is created.
    pub fn find(root: Option<&Path>) -> Result<Self> {
        if let Some(root) = root {
            ensure!(!root.is_file(), "--root {} is a file, not a folder", root.display());
            return Ok(Self { root: std::path::absolute(root).context("--root is not a usable path")? });
        }
        let current = std::env::current_dir().context("cannot read the current folder")?;
        let end = current.ancestors().find(|folder| holds_ledger(folder) || is_repository_root(folder));
        Ok(Self { root: end.filter(|folder| holds_ledger(folder)).unwrap_or(&current).to_owned() })
    }

    /// For a command that only reads, to which a mistyped `--root` would look like an empty ledger.
    pub(crate) fn ensure_exists(&self) -> Result<()> {
        ensure!(self.root.is_dir(), "there is no workspace at {}: the folder does not exist", self.root.display());
        Ok(())
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// A path as seen from the root, with forward slashes; as it was given if it lies elsewhere.
    pub fn relative(&self, path: &Path) -> String {
        let inside = || Some(path.canonicalize().ok()?.strip_prefix(self.root.canonicalize().ok()?).ok()?.to_owned());
        inside().as_deref().unwrap_or(path).to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
    }

    pub fn entries(&self) -> PathBuf {
        self.root.join("ledger").join("entries")
    }

    pub fn reports(&self) -> PathBuf {
        self.root.join("reports")
    }

    pub fn runs(&self) -> PathBuf {
        self.reports().join("runs")
    }

    /// Makes git pass over the run folders, whatever the project's own rules are.
    pub(crate) fn ignore_runs(&self) -> Result<()> {
        let (path, text) = (
            self.runs().join(".gitignore"),
            "# Absolute times hold for one machine on one day, so they stay out of git.\n*\n",
        );
        if path.exists() { Ok(()) } else { crate::files::replace(&path, text.as_bytes()) }
    }

    pub fn devices(&self) -> PathBuf {
        self.root.join("devices")
    }

    pub fn plugins(&self) -> PathBuf {
        self.root().join("plugins")
    }

    pub fn plans(&self) -> PathBuf {
        self.root.join("bench-plans")
    }
}
