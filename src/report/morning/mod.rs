//! The morning after a farm's night: its page, and JUnit XML.

mod junit;
mod night;
mod page;
mod unit;

pub use junit::junit;
pub use night::{Line, Morning, Regressed};
pub use page::{Readers, page};
pub use unit::{Cause, Gap, Unit};
