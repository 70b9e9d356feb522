//! Reports, made from the ledger alone, and the wording that they share with the terminal.

pub mod conditions;
pub mod escape;
mod figure;
mod file;
mod measurements;
pub mod number;
pub mod phrase;
mod profile;
pub mod sweep;

pub use file::{Freshness, check, path, regenerate};
