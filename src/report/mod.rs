//! Reports, made from the ledger alone, and the wording that they share with the terminal.

pub mod conditions;
pub mod export;
mod figure;
mod file;
pub mod html;
pub mod morning;
mod pages;
pub mod phrase;
pub mod plot;
mod profile;
mod section;
pub mod series;
pub mod summary;
pub mod sweep;

pub use file::{Freshness, check, find_deleted, is_generated, path, regenerate, update};
