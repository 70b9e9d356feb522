//! A farm of many hosts. Temporal queues, retries and remembers; the unit of work and the morning page are the
//! serverless farm's.
//!
//! A night is one workflow, with a child for each device, so that no history holds more than one device's entries. A
//! child runs its units one by one, as activities on its device's task queue. The caller reads the entries out of the
//! children's histories, which needs no worker and works as well after the night as during it.

mod activity;
mod fingerprint;
mod gather;
mod order;
mod schedule;
mod server;
mod worker;
mod workflows;

pub(crate) use fingerprint::inside;
pub(crate) use gather::Following;
pub(crate) use order::{NightRequest, Timeouts};
pub(crate) use schedule::Timetable;
pub(crate) use server::Server;
pub(crate) use worker::serve;

/// The task queue of the workflows. Every worker serves it, and so does a caller while it gathers.
const NIGHTS_QUEUE: &str = "benchctl";

fn device_queue(device: &str) -> String {
    format!("{NIGHTS_QUEUE}-device-{device}")
}

/// The id of the workflow of a night that `farm run` submitted.
pub(crate) fn workflow_id(night: &str) -> String {
    format!("{NIGHTS_QUEUE}-{night}")
}

/// A night's name comes from the server, and becomes a folder's.
fn ensure_is_a_name(night: &str) -> anyhow::Result<()> {
    let is_plain = (1..=100).contains(&night.len()) && night.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'-');
    anyhow::ensure!(is_plain, "{night:?} is not the name of a night");
    Ok(())
}
