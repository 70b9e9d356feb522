//! Plans: from TOML as written to a checked plan with every default filled in.

mod backends;
mod budget;
mod defaults;
mod draft;
mod frames;
mod logged;
mod model;
mod point;
mod providers;
mod recipe;
mod require;
mod resolve;
mod resolved;
mod scaffold;
mod scorer;
mod sentis;
mod settings;
mod shared;
mod sweep;
pub(crate) mod tuned;
mod variants;
mod written;

pub use draft::{Draft, stem};
pub use frames::Frames;
pub use logged::LoggedModel;
pub use point::Point;
pub use resolved::{Arm, Calibration, Model, Plan, Protocol};
pub use scaffold::Scaffold;
pub use scorer::Scorer;
pub use written::{MAX_MARGIN, schema};
