//! The arguments of the farm's commands for Temporal, which every build shows and only some can follow.
#![cfg_attr(not(feature = "temporal"), allow(dead_code))]

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::morning::Outputs;
use super::options::{Devices, Limits, duration};
use crate::farm::{Night, WORKFLOW_FILE};

const SCHEDULE: &str = "benchctl-nightly";

#[derive(clap::Args)]
pub(crate) struct Address {
    /// The Temporal server, as HOST:PORT [default: TEMPORAL_ADDRESS, else the profile's]
    #[arg(long, value_name = "ADDRESS")]
    pub temporal: Option<String>,
}

#[derive(clap::Args)]
pub(crate) struct Waits {
    /// On Temporal, retry a comparison whose worker has been silent this long
    #[arg(long, value_name = "TIME", default_value = "1m", value_parser = a_second_or_more)]
    pub worker_timeout: Duration,
    /// On Temporal, set a device aside when no worker has taken its comparison for this long
    #[arg(long, value_name = "TIME", default_value = "15m", value_parser = a_second_or_more)]
    pub wait_worker: Duration,
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  benchctl farm worker --temporal 127.0.0.1:7233 --label rack-1")]
pub(crate) struct Worker {
    #[command(flatten)]
    pub address: Address,
    #[command(flatten)]
    pub(super) devices: Devices,
    /// Delete the folders of nights older than the newest N; their entries stay
    #[arg(long, value_name = "N", default_value_t = 14, value_parser = clap::value_parser!(u32).range(1..))]
    pub keep_nights: u32,
    /// Serve plans that run a command of their own, or load a library that they name
    #[arg(long)]
    pub allow_commands: bool,
}

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  benchctl farm schedule bench-plans/*.toml --temporal 127.0.0.1:7233 --cron '0 1 * * *'"
)]
pub(crate) struct Schedule {
    /// The plans, TOML files in the workspace
    #[arg(value_name = "PLAN", required = true)]
    pub plans: Vec<PathBuf>,
    #[command(flatten)]
    pub address: Address,
    /// The schedule to create or update
    #[arg(long, default_value = SCHEDULE)]
    pub name: String,
    /// When nights start: minute, hour, day, month and weekday
    #[arg(long, value_name = "FIELDS", default_value = "0 2 * * *")]
    pub cron: String,
    /// The zone of those times, such as Europe/Berlin
    #[arg(long, value_name = "ZONE", default_value = "UTC")]
    pub time_zone: String,
    #[command(flatten)]
    pub(super) devices: Devices,
    /// Fixes the order of arms and any random inputs, for plans with no seed [default: a new one each night]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    #[command(flatten)]
    pub(super) limits: Limits,
    #[command(flatten)]
    pub waits: Waits,
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  benchctl farm gather --temporal 127.0.0.1:7233 --junit night.xml")]
pub(crate) struct Gather {
    /// The id of a night's workflow [default: the schedule's latest]
    pub workflow: Option<String>,
    #[command(flatten)]
    pub address: Address,
    /// The schedule whose latest night is wanted
    #[arg(long, default_value = SCHEDULE, conflicts_with = "workflow")]
    pub name: String,
    #[command(flatten)]
    pub outputs: Outputs,
}

/// Workers may still be measuring such a night, so that measuring it here too would record units twice.
pub(crate) fn ensure_serverless(night: &Night) -> Result<()> {
    let is_remote = night.folder().join(WORKFLOW_FILE).exists();
    ensure!(!is_remote, "the night {} ran on Temporal; resume it with --temporal ADDRESS", night.name);
    Ok(())
}

fn a_second_or_more(text: &str) -> Result<Duration> {
    let time = duration(text)?;
    anyhow::ensure!(time.as_secs() > 0, "it must be at least 1s");
    Ok(time)
}
