//! benchctl is a command-line tool. This library exists for its binary, tests and benchmarks, and
//! is not an interface for other programs: use `benchctl --json`.
#![doc(hidden)]
// The smaller builds leave out callers, so it is the whole build that finds what nothing uses.
#![cfg_attr(not(feature = "temporal"), allow(dead_code, unused_imports, unreachable_pub))]

pub mod agent;
pub mod clock;
pub mod wire;

#[cfg(feature = "host")]
pub mod analysis;
#[cfg(feature = "host")]
pub mod assets;
#[cfg(feature = "host")]
pub mod cli;
#[cfg(feature = "host")]
pub mod data;
#[cfg(feature = "host")]
pub mod device;
#[cfg(feature = "host")]
pub mod document;
#[cfg(feature = "host")]
pub mod farm;
#[cfg(feature = "host")]
pub mod files;
#[cfg(feature = "host")]
pub mod ledger;
#[cfg(feature = "host")]
pub mod measure;
#[cfg(all(test, feature = "host"))]
mod mutants;
#[cfg(feature = "host")]
pub mod onnx;
#[cfg(feature = "host")]
mod parallel;
#[cfg(feature = "host")]
pub mod plan;
#[cfg(feature = "host")]
pub mod progress;
#[cfg(feature = "host")]
pub mod report;
#[cfg(feature = "host")]
pub mod run;
#[cfg(feature = "host")]
pub mod runtime;
#[cfg(feature = "host")]
pub mod scan;
#[cfg(feature = "host")]
pub mod scrape;
#[cfg(feature = "host")]
pub mod signature;
#[cfg(feature = "host")]
pub mod task;
#[cfg(feature = "host")]
pub mod text;
#[cfg(feature = "host")]
mod tune;
#[cfg(feature = "host")]
pub mod unity;
#[cfg(feature = "host")]
pub mod workspace;
