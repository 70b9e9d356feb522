//! The two ways in which a plan names a file.

use std::path::PathBuf;

/// A file as the user named it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Source {
    /// Already joined to the folder of the file that named it.
    Path(PathBuf),
    Hub(HubFile),
}

/// `hf:OWNER/REPO[@REVISION]/FILE`
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HubFile {
    /// `OWNER/REPO`
    pub repo: String,
    pub revision: String,
    pub file: String,
}

impl Source {
    /// Reads a path, relative to `base`, or an `hf:` name.
    pub fn parse(text: &str, base: &std::path::Path) -> anyhow::Result<Self> {
        let Some(name) = text.strip_prefix("hf:") else {
            return Ok(Self::Path(base.join(text)));
        };
        let [owner, repo, file] = name.splitn(3, '/').collect::<Vec<_>>()[..] else {
            anyhow::bail!("`{text}` is not of the form hf:OWNER/REPO[@REVISION]/FILE");
        };
        let (repo, revision) = repo.split_once('@').unwrap_or((repo, "main"));
        Ok(Self::Hub(HubFile { repo: format!("{owner}/{repo}"), revision: revision.into(), file: file.into() }))
    }
}
