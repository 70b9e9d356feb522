//! The append-only record of results.

mod canonical;
mod entry;
mod git;
mod id;
mod measurement;
mod store;

pub use entry::{Body, Entry};
pub use git::git_commit;
pub use id::EntryId;
pub use measurement::*;
pub use store::Ledger;
