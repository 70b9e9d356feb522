//! The one place where a comparison is measured, recorded and reported, and its folder written.

pub(crate) mod folder;
mod recorder;
mod status;

pub use recorder::{Failure, Recorded, Recorder, update_reports};
pub use status::Status;
