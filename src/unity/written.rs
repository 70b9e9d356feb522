//! The record of what `stage` wrote into a project, by which it tells its own files from the user's.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::files::{self, Claim, ensure_replaceable};
use crate::wire::Hash;

/// Unity imports nothing from this folder, and projects keep it under version control.
const RECORD: &str = "ProjectSettings/Benchctl.json";

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Written {
    /// By path in the project.
    staged_files: BTreeMap<String, Hash>,
}

/// The same for either kind of line ending, which git may change.
pub(crate) fn hash_of_text(bytes: &[u8]) -> Hash {
    Hash::of(&Vec::from_iter(bytes.iter().copied().filter(|byte| *byte != b'\r')))
}

impl Written {
    pub(crate) fn read(project: &Path) -> Result<Self> {
        let path = project.join(RECORD);
        let found: Option<Self> = fs::read(&path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        ensure_replaceable(&path, Claim::Written(&|_| found.is_some()), &[])?;
        Ok(found.unwrap_or_default())
    }

    pub(crate) fn save(&self, project: &Path) -> Result<()> {
        files::replace(&project.join(RECORD), serde_json::to_string_pretty(self)?.as_bytes())
    }

    pub(crate) fn hash(&self, file: &str) -> Option<&Hash> {
        self.staged_files.get(file)
    }

    pub(crate) fn note(&mut self, file: String, hash: Hash) {
        self.staged_files.insert(file, hash);
    }

    pub(crate) fn forget(&mut self, file: &str) {
        self.staged_files.remove(file);
    }
}
