//! Many plans on many devices, overnight.

mod executor;
mod fleet;
mod lanes;
mod morning;
mod night;
mod quiet;
mod resume;
#[cfg(feature = "temporal")]
pub(crate) mod temporal;

pub use executor::Executor;
pub use fleet::{Fleet, Member};
pub use lanes::{Policy, run};
pub use morning::{gather, recorded};
pub use night::{Night, WORKFLOW_FILE, prune};
pub use quiet::wait_until_quiet;
pub use resume::check_resumable;
