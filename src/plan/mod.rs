//! Plans: from TOML as written to a checked plan with every default filled in.

mod resolved;

pub use resolved::*;
