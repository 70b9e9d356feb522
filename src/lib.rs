//! benchctl is a command-line tool. This library exists for its binary, tests and benchmarks, and
//! is not an interface for other programs: use `benchctl --json`.

#[doc(hidden)]
pub mod agent;
#[doc(hidden)]
pub mod clock;
#[doc(hidden)]
pub mod wire;

#[cfg(feature = "host")]
#[doc(hidden)]
pub mod analysis;
#[cfg(feature = "host")]
#[doc(hidden)]
pub mod assets;
#[cfg(feature = "host")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "host")]
#[doc(hidden)]
pub mod data;
#[cfg(feature = "host")]
#[doc(hidden)]
pub mod device;
#[cfg(feature = "host")]
#[doc(hidden)]
pub mod document;
#[cfg(feature = "host")]
#[doc(hidden)]
pub mod farm;
#[cfg(feature = "host")]
#[doc(hidden)]
pub mod files;
#[cfg(feature = "host")]
#[doc(hidden)]
pub mod ledger;
#[cfg(feature = "host")]
#[doc(hidden)]
pub mod measure;
#[cfg(feature = "host")]
#[doc(hidden)]
pub mod onnx;
#[cfg(feature = "host")]
#[doc(hidden)]
pub mod plan;
#[cfg(feature = "host")]
#[doc(hidden)]
pub mod progress;
#[cfg(feature = "host")]
#[doc(hidden)]
pub mod report;
#[cfg(feature = "host")]
#[doc(hidden)]
pub mod run;
#[cfg(feature = "host")]
#[doc(hidden)]
pub mod runtime;
#[cfg(feature = "host")]
#[doc(hidden)]
pub mod scan;
#[cfg(feature = "host")]
#[doc(hidden)]
pub mod scrape;
#[cfg(feature = "host")]
#[doc(hidden)]
pub mod signature;
#[cfg(feature = "host")]
#[doc(hidden)]
pub mod task;
#[cfg(feature = "host")]
#[doc(hidden)]
pub mod text;
#[cfg(feature = "host")]
#[doc(hidden)]
pub mod unity;
#[cfg(feature = "host")]
#[doc(hidden)]
pub mod workspace;
