//! From records to ratios, verdicts and findings. Nothing here reads a file or a clock, or prints.

mod advice;
pub(crate) mod broken;
mod fallback;
mod finding;
mod footprint;
mod frame_mode;
pub(crate) mod frames;
pub mod gate;
pub(crate) mod levers;
mod listing;
pub(crate) mod logged;
pub mod metric;
mod operators;
mod outcome;
pub mod require;
mod shares;
pub(crate) mod stats;
mod tally;
pub(crate) mod timing;
mod units;
mod verdict;

pub use fallback::Fallback;
pub use finding::Finding;
pub use footprint::memory_only_win;
pub use listing::{Cell, Listing, Row};
pub use metric::Metric;
pub use operators::Operators;
pub use outcome::{Check, Outcome};
pub use shares::Shares;
pub use tally::Tally;
pub use timing::Clock;
pub use units::{Estimate, Figure, Ratio, Share};
pub use verdict::Verdict;
