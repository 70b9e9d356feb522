//! From records to ratios, verdicts and findings. Nothing here reads a file or a clock, or prints.

mod clock;
mod finding;
mod outcome;
mod units;

pub use clock::Clock;
pub use finding::Finding;
pub use outcome::{Check, Outcome, Verdict};
pub use units::{Estimate, Figure, Ratio, Share};
