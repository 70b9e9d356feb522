//! Results and entries as blocks; blocks as text, Markdown and HTML; plots; and the pages in `reports/`.

pub mod block;
mod choice;
pub(crate) mod conditions;
mod details;
pub(crate) mod export;
mod figure;
mod file;
pub(crate) mod fleet;
pub mod json;
pub mod morning;
mod pages;
pub mod phrase;
pub mod plot;
mod profile;
pub mod render;
pub mod result;
mod section;
pub(crate) mod series;
pub mod summary;
pub(crate) mod sweep;
pub(crate) mod worst;

pub use file::{Freshness, check, find_deleted, is_generated, path, regenerate, update};
