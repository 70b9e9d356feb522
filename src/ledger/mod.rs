//! The append-only record of results.

mod measurement;

pub use measurement::*;
