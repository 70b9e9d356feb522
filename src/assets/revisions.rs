//! The commit that each branch or tag stands for during one command, so that no model is mixed
//! with the files of another commit.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::HubFile;
use super::hub_cache::is_commit;

/// By repository and revision.
type Commits = HashMap<(String, String), String>;

#[derive(Default)]
pub(crate) struct Revisions {
    commits: Mutex<Commits>,
    unreachable: AtomicBool,
}

impl Revisions {
    fn commits(&self) -> MutexGuard<'_, Commits> {
        self.commits.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn commit(&self, file: &HubFile) -> Option<String> {
        if is_commit(&file.revision) {
            return Some(file.revision.clone());
        }
        self.commits().get(&(file.repo.clone(), file.revision.clone())).cloned()
    }

    /// Of several threads, the first decides.
    pub(crate) fn settle(&self, file: &HubFile, commit: &str) {
        self.commits().entry((file.repo.clone(), file.revision.clone())).or_insert_with(|| commit.to_owned());
    }

    /// After this, no other cached repository waits for the hub.
    pub(crate) fn note_unreachable(&self) {
        self.unreachable.store(true, Ordering::Relaxed);
    }

    pub(crate) fn is_unreachable(&self) -> bool {
        self.unreachable.load(Ordering::Relaxed)
    }
}
