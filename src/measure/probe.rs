//! Asks a device what it is, and how steady.

use std::time::Duration;

use anyhow::{Result, bail};

use super::answers::sort;
use super::runner::new_job;
use crate::analysis::stats::{median, quantile};
use crate::device::Device;
use crate::wire::{Hello, Step, Surveyed};

/// A survey takes about a second for each adapter, so only a driver that hangs reaches this.
const SURVEY_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Probe {
    pub hello: Hello,
    /// The share of the CPU that other processes used.
    pub others: Option<f64>,
    /// How far apart the quick (p10) and slow (p90) timings of one fixed piece of work were, ÷ their median.
    pub spread: f64,
}

pub fn probe(device: &mut dyn Device, duration: Duration) -> Result<Probe> {
    let steps = vec![Step::Probe { ns: duration.as_nanos() as u64 }];
    let timeout = duration * 10;
    let launch = device.run(new_job(Vec::new(), steps.clone(), Duration::ZERO), timeout)?;
    let (answers, hello, failure) = sort(launch, &steps, timeout)?;
    if let Some(message) = failure {
        bail!("{message}");
    }
    let samples = answers.samples(0)?.iter().map(|&ns| ns as f64);
    let spread = (quantile(samples.clone(), 0.9) - quantile(samples.clone(), 0.1)) / median(samples);
    Ok(Probe { hello, others: answers.others, spread })
}

/// The device's GPU adapters, each with its floors.
pub fn survey(device: &mut dyn Device) -> Result<Vec<Surveyed>> {
    let launch = device.run(new_job(Vec::new(), vec![Step::Survey], Duration::ZERO), SURVEY_TIMEOUT)?;
    match sort(launch, &[Step::Survey], SURVEY_TIMEOUT)? {
        (_, _, Some(message)) => bail!("{message}"),
        (answers, ..) => Ok(answers.surveyed(0)?.to_vec()),
    }
}
