//! A disposable index, so that a run need not read a ledger of years. It is kept out of git, may be
//! deleted at any time, and is never used to verify.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Card;
use crate::files::{self, Stamp};
use crate::wire::Hash;
use crate::workspace::Workspace;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Index {
    /// Of the program that wrote it: another may word the reports differently.
    program: Stamp,
    pub cards: Vec<Card>,
    /// For each generated page, a hash of the ids that it was made from, and its file as it was left.
    pub pages: BTreeMap<String, (Hash, Stamp)>,
}

fn path(workspace: &Workspace) -> PathBuf {
    workspace.runs().join(".index.json")
}

fn program() -> Stamp {
    std::env::current_exe().and_then(|path| Stamp::of(&path)).unwrap_or_default()
}

impl Index {
    /// Empty where there is none that can be used.
    pub fn load(workspace: &Workspace) -> Self {
        let stored = std::fs::read(path(workspace)).ok().and_then(|bytes| serde_json::from_slice::<Self>(&bytes).ok());
        stored.filter(|index| index.program == program()).unwrap_or_default()
    }

    /// Failing to save it costs only time.
    pub fn save(workspace: &Workspace, cards: Vec<Card>, pages: BTreeMap<String, (Hash, Stamp)>) {
        /// A smaller ledger is read in a moment, and every entry is then checked every time.
        const WORTH_IT: usize = 500;
        if cards.len() >= WORTH_IT && workspace.ignore_runs().is_ok() {
            let bytes = serde_json::to_vec(&Self { program: program(), cards, pages });
            let _ = bytes.map(|bytes| files::replace(&path(workspace), &bytes));
        }
    }
}
