//! The passes in the records of benchctl's own jobs, as a saved log holds them.

use anyhow::{Context, Result, bail, ensure};
use indexmap::{IndexMap, IndexSet};

use super::clean::excerpt;
use super::found::MOST_ARMS;
use super::pattern::EXAMPLE;
use super::scraped::MOST_TIMINGS;
use super::{Gathered, names};
use crate::analysis::logged::{Log, Pass};
use crate::wire::{Line, Record};

/// Records are held in memory until all are in, since a log may repeat them.
const MOST_BYTES: usize = 32 << 20;
const MOST_JOBS: usize = 50_000;

#[derive(Default)]
pub(crate) struct Jobs {
    jobs: IndexMap<String, Gathered>,
    bytes: usize,
}

impl Jobs {
    pub(crate) fn add(&mut self, message: &str) -> Result<()> {
        let Some(parsed) = Line::parse(message) else { return Ok(()) };
        self.bytes += message.len();
        ensure!(self.bytes <= MOST_BYTES, "its records are over the limit of 32 MiB; use a part of it");
        if let Ok(line) = parsed {
            self.jobs.entry(line.job.clone()).or_default().add(line);
            ensure!(self.jobs.len() <= MOST_JOBS, "it is over the limit of {MOST_JOBS} jobs; use a part of it");
        }
        Ok(())
    }

    /// Each set of loads counts as a launch.
    pub(crate) fn log(&self) -> Result<Log> {
        ensure!(
            self.bytes > 0,
            "it holds none of benchctl's records; to read an app's own timings, give --pattern, as in '{EXAMPLE}'"
        );
        let (mut arms, mut passes, mut launch, mut tick) = (IndexSet::new(), Vec::<Pass>::new(), 0, 0);
        for (job, gathered) in &self.jobs {
            let job = excerpt(job);
            ensure!(
                gathered.has_end(),
                "job {job} has no end record, so the log is cut short or the app did not finish"
            );
            for line in gathered
                .without_gaps()
                .with_context(|| format!("job {job}; ingest the app's records.log, which has them all"))?
            {
                match &line.record {
                    Record::Hello(hello) => tick = tick.max(hello.tick_ns),
                    Record::Failed { message, .. } => bail!("job {job} failed: {}", excerpt(message)),
                    Record::Long { has_burst: true, .. } => {
                        bail!("job {job} left a record in a file, so the log alone is not enough")
                    }
                    Record::Loaded { .. }
                        if passes.last().is_some_and(|pass| pass.launch == launch && !pass.warm_up) =>
                    {
                        launch += 1
                    }
                    Record::Samples { ns, burst: Some(burst), .. } => {
                        let (arm, _) = arms.insert_full(burst.arm.as_str());
                        ensure!(
                            arm < MOST_ARMS,
                            "its records name over {MOST_ARMS} arms; use the log of one comparison"
                        );
                        ensure!(
                            passes.len() + ns.len() <= MOST_TIMINGS,
                            "it is over the limit of {MOST_TIMINGS} timings; use a part of it"
                        );
                        let pass = |(at, &ns): (usize, &u64)| Pass {
                            launch,
                            arm,
                            ns: ns as f64 / f64::from(burst.batch.max(1)),
                            warm_up: at < burst.dropped as usize,
                        };
                        passes.extend(ns.iter().enumerate().map(pass));
                    }
                    _ => {}
                }
            }
            launch += 1;
        }
        ensure!(passes.iter().any(|pass| !pass.warm_up), "its records hold no timed pass");
        let steps_ns = vec![tick as f64; arms.len()];
        Ok(Log { arms: names::fit_to_publish(arms.iter().copied())?, passes, steps_ns, left_out: None })
    }
}
