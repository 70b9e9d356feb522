//! The agent: the only code that touches a runtime or times anything. It follows a job's steps and
//! decides nothing, and it runs in a process of its own, so that a crash costs one arm.

mod denormals;
mod frames;
mod gpu;
mod helpers;
mod link;
mod litert;
mod loader;
mod machine;
mod memory;
mod ort;
mod passes;
mod pipe;
pub(crate) mod plugin;
mod reference;
mod runtimes;
mod session;
mod steps;
mod system;
#[cfg(test)]
mod toy;

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use crate::clock::{Clock, Monotonic};
use crate::wire::{Hello, Job, Record};
pub use helpers::SUBCOMMAND;
pub use link::Link;
pub use loader::{Apart, Loaded, Loader, Profiled, Profiling, Split};
use pipe::Pipe;
pub use runtimes::Runtimes;
pub use steps::follow;
#[cfg(feature = "host")]
pub(crate) use system::Group;

/// What `benchctl agent --version` prints. A host works only with an agent that prints its own.
pub fn version() -> String {
    format!("benchctl agent {}, job format {}", env!("CARGO_PKG_VERSION"), Job::FORMAT)
}

/// Follows the job in `folder`, writing records to stdout.
pub fn main(folder: &Path) -> ExitCode {
    match read_job(folder).and_then(|job| serve(job, folder)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(2)
        }
    }
}

fn read_job(folder: &Path) -> Result<Job> {
    let path = folder.join(Job::FILE);
    let text = std::fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
    let job: Job = serde_json::from_slice(&text).with_context(|| format!("{} is not a job", path.display()))?;
    ensure!(job.format == Job::FORMAT, "this agent reads jobs of format {}, not {}", Job::FORMAT, job.format);
    Ok(job)
}

fn serve(mut job: Job, folder: &Path) -> Result<()> {
    let asked = helpers::become_one(&mut job);
    let job = &job;
    let clock = Monotonic::default();
    let mut pipe = Pipe::open(&job.id, folder, clock);
    let mut watch = machine::Watch::start()?;
    let result = Runtimes::open(job, folder).and_then(|mut runtimes| {
        pipe.emit(Record::Hello(Hello {
            agent: env!("CARGO_PKG_VERSION").into(),
            runtime: runtimes.version().unwrap_or_default(),
            tick_ns: clock.tick().as_nanos() as u64,
            available_bytes: watch.available_bytes(),
            machine: watch.machine(),
            probe: None,
        }))?;
        let mut helpers = helpers::Helpers::start(job, folder)?;
        match asked {
            Some(asked) => steps::follow_some(job, asked, &mut helpers, &mut runtimes, &clock, &mut pipe),
            None => steps::follow_some(job, 0..job.steps.len(), &mut helpers, &mut runtimes, &clock, &mut pipe),
        }
    });
    if let Err(error) = result {
        pipe.emit(Record::Failed { message: format!("{error:#}"), fatal: pipe.broken })?;
    }
    pipe.end(watch.others())
}
