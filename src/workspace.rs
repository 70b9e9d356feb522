//! Where a project keeps its ledger, reports, plans and device files.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

#[derive(Debug, Clone)]
pub struct Workspace {
    root: PathBuf,
}

impl Workspace {
    /// The given folder, else the nearest at or above the current one that holds `ledger/`, else
    /// the current one. Nothing is created.
    pub fn find(root: Option<&Path>) -> Result<Self> {
        if let Some(root) = root {
            ensure!(!root.is_file(), "--root {} is a file, not a folder", root.display());
            return Ok(Self { root: std::path::absolute(root).context("--root is not a usable path")? });
        }
        let current = std::env::current_dir().context("cannot read the current folder")?;
        let root = current.ancestors().find(|folder| folder.join("ledger").is_dir()).unwrap_or(&current);
        Ok(Self { root: root.to_owned() })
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
    pub fn ignore_runs(&self) -> Result<()> {
        let (path, text) = (
            self.runs().join(".gitignore"),
            "# Absolute times hold for one machine on one day, so they stay out of git.\n*\n",
        );
        if path.exists() { Ok(()) } else { crate::files::replace(&path, text.as_bytes()) }
    }

    pub fn devices(&self) -> PathBuf {
        self.root.join("devices")
    }

    pub fn plans(&self) -> PathBuf {
        self.root.join("bench-plans")
    }
}
