//! The append-only record of results.

mod canonical;
mod catalog;
pub mod citations;
mod damage;
mod durations;
mod entry;
pub mod gate;
mod git;
mod headings;
mod id;
mod import;
mod index;
mod lever;
mod measurement;
pub mod series;
mod store;
mod traits;
#[cfg(feature = "temporal")]
mod transfer;

pub use catalog::{Card, Catalog, Kind};
pub use damage::{Damage, Damaged, Harm};
pub use durations::durations;
pub use entry::{Body, Entry, Imported, Remark};
pub use git::{git_commit, ids_in_git};
pub use id::EntryId;
pub use import::sections;
pub use index::Index;
pub use lever::Lever;
pub use measurement::*;
pub use store::{Ledger, month};
