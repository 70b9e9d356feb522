//! The append-only record of results.

mod canonical;
mod card;
mod catalog;
pub(crate) mod citations;
mod damage;
mod durations;
mod entry;
pub(crate) mod gate;
mod git;
mod headings;
mod id;
mod import;
mod index;
mod lever;
mod measurement;
pub(crate) mod series;
mod store;
mod traits;
#[cfg(feature = "temporal")]
mod transfer;

pub use card::{Card, Kind};
pub use catalog::Catalog;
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
