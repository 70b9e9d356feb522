//! Reads timings out of logs: logcat's lines, an app's own timings by a pattern, and benchctl's records.

mod clean;
mod found;
mod jobs;
mod lines;
pub mod logcat;
mod names;
mod nearest;
mod numbers;
mod passes;
mod pattern;
mod quantity;
mod records;
mod saved;
mod scraped;
mod shape;
mod step;
mod studio;

pub use pattern::{ArmPattern, Pattern};
pub use records::Gathered;
pub use saved::read_saved;
pub use scraped::Scraped;
