//! The places where an agent can run.

pub mod adb;
pub mod android;
pub mod file;
mod folder;
mod follow;
mod interface;
mod local;
mod open;
mod player;
mod reader;

pub use android::app::App;
pub(crate) use folder::JobFolder;
pub use folder::remove_job_folders;
pub use interface::{Batch, Device, Ending, Host, Launch};
pub use local::Local;
pub use open::{Opened, Target, files, published_name};
