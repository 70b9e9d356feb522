//! Transcripts of the real binary, held against the files in `tests/snapshots/`.
//!
//! After a change that is meant to alter the output, rewrite those files and read their diff:
//!
//! ```sh
//! SNAPSHOTS=overwrite cargo test --test it snapshots::
//! ```
//!
//! Runs use the real agent and runtime, with the times and the machine replaced by fixed ones (see [`steady`]). So
//! only ids, dates, folders and benchctl's version are masked, and numbers are rounded to nine decimals. To keep the
//! files small, JSON is folded into fewer lines, and a digest stands for bulk that another file shows in full.
#![cfg(target_os = "linux")]

mod commands;
mod ledgers;
mod mistakes;
mod runs;
mod steady;
mod stored;
mod transcript;
