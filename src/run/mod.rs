//! The one place where a comparison is measured, recorded and reported, and its folder written.

pub mod folder;
