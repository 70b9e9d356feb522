//! Plans: from TOML as written to a checked plan with every default filled in.

mod defaults;
mod draft;
mod frames;
mod image;
mod logged;
mod model;
mod providers;
mod require;
mod resolve;
mod resolved;
mod scaffold;
mod sentis;
mod settings;
mod sweep;
mod variants;
mod written;

pub use draft::{Draft, stem};
pub use frames::Frames;
pub use image::{Channels, Filter, Fitting, ImageKeys, Layout, MAX_EDGE, PerChannel, Size};
pub use logged::LoggedModel;
pub use resolved::*;
pub use scaffold::Scaffold;
pub use settings::{MAX_MARGIN, duration};
pub use sweep::Point;
pub use written::{schema, schema_for};
