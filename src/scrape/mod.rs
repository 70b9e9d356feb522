//! Reads timings out of logs: logcat's lines, an app's own timings by a pattern, and benchctl's records.

pub mod logcat;
mod numbers;
mod pattern;
mod records;
mod saved;

pub use pattern::{Pattern, Scraped};
pub use records::Gathered;
pub use saved::read_saved;
