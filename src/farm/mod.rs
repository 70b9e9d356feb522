//! Many plans on many devices, overnight.

mod basis;
mod lanes;
mod morning;
mod night;
mod quiet;
mod shelf;
mod station;
#[cfg(feature = "temporal")]
pub mod temporal;
mod unit;

pub use basis::settle_basis;
pub use lanes::{Policy, run};
pub use morning::{Line, Morning, Regressed, recorded};
pub use night::{Night, WORKFLOW_FILE, prune};
pub use quiet::wait_until_quiet;
pub use shelf::{Member, Shelf};
pub use station::Station;
pub use unit::{Cause, Gap, Unit};
