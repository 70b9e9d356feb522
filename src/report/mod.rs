//! Results and entries as blocks; blocks as text, Markdown and HTML; plots; and the pages in `reports/`.

pub mod block;
pub(crate) mod conditions;
pub(crate) mod export;
mod figure;
mod file;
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

pub use file::{Freshness, check, find_deleted, is_generated, path, regenerate, update};
