//! Plugins: programs that run models, and speak a few lines of JSON.

mod arm;
mod process;
pub(crate) mod protocol;
mod steps;

pub(crate) use arm::Plugins;
pub(crate) use process::Process;
