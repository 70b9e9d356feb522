//! Many plans on many devices, overnight.

mod resume;
mod lanes;
mod morning;
mod night;
mod quiet;
mod fleet;
mod executor;
#[cfg(feature = "temporal")]
pub mod temporal;
mod unit;

pub use resume::check_resumable;
pub use lanes::{Policy, run};
pub use morning::{Line, Morning, Regressed, recorded};
pub use night::{Night, WORKFLOW_FILE, prune};
pub use quiet::wait_until_quiet;
pub use fleet::{Member, Fleet};
pub use executor::Executor;
pub use unit::{Cause, Gap, Unit};
