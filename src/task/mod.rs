//! Tasks: from users' files to tensors, and from outputs to figures of accuracy.

mod arrays;
pub mod boxes;
mod classification;
mod columns;
mod decoder;
mod detection;
pub(crate) mod dims;
pub mod embedding;
mod feed;
pub(crate) mod generation;
pub mod guess;
pub mod image;
mod items;
pub(crate) mod kernel;
mod keys;
mod kind;
mod labels;
pub(crate) mod likeness;
pub mod masks;
mod mel;
mod random;
mod recordings;
mod retrieval;
mod segmentation;
mod setup;
pub(crate) mod speech;
mod stream;
pub(crate) mod subset;
mod tensors;
mod text;
pub mod vectors;
pub(crate) mod wiring;
pub mod words;

pub use decoder::TRANSCRIPTS;
pub use keys::{AnyKey, Keys};
pub use kind::{Forcing, Kind, Task};
pub use setup::{Setup, Spec};

/// Every task. The first is the default.
pub static KINDS: &[&Kind] = &[
    &tensors::KIND,
    &embedding::KIND,
    &retrieval::KIND,
    &classification::KIND,
    &detection::KIND,
    &segmentation::KIND,
    &speech::KIND,
    &generation::KIND,
    &stream::KIND,
    &kernel::KIND,
];

/// The keys of all tasks. One that several tasks take comes once for each.
pub(crate) fn all_keys() -> impl Iterator<Item = &'static dyn AnyKey> {
    KINDS.iter().flat_map(|kind| kind.keys).copied()
}
