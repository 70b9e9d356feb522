//! Stands in for `temporal.rs` in a build without the feature.

use anyhow::{Result, bail};

use super::remote::{Gather, Schedule, Waits, Worker};
use crate::cli::context::Context;
use crate::farm::{Night, Policy};
use crate::report::morning::{Morning, Unit};
use crate::run::Status;

pub enum Server {}

fn absent<T>() -> Result<T> {
    bail!(
        "this benchctl was built without Temporal; in its source folder, run \
         `cargo install --path . --locked --features temporal`"
    )
}

pub(crate) fn connect(_: &str, _: &[std::path::PathBuf], _: &Context) -> Result<Server> {
    absent()
}

pub fn night(server: &Server, _: &Night, _: Vec<Unit>, _: Policy, _: &Waits, _: &Context) -> Result<Morning> {
    match *server {}
}

pub fn worker(_: &Worker, _: &Context) -> Result<Status> {
    absent()
}

pub fn schedule(_: &Schedule, _: &Context) -> Result<Status> {
    absent()
}

pub fn gather(_: &Gather, _: &Context) -> Result<Status> {
    absent()
}
