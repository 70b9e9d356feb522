//! Many plans on many devices, overnight.

mod executor;
mod fleet;
mod lanes;
mod morning;
mod night;
mod quiet;
mod resume;
#[cfg(feature = "temporal")]
pub mod temporal;
mod unit;

pub use executor::Executor;
pub use fleet::{Fleet, Member};
pub use lanes::{Policy, run};
pub use morning::{Line, Morning, Regressed, recorded};
pub use night::{Night, WORKFLOW_FILE, prune};
pub use quiet::wait_until_quiet;
pub use resume::check_resumable;
pub use unit::{Cause, Gap, Unit};
