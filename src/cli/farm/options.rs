//! The arguments that several of the farm's commands take.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context as _, Result};
use indexmap::IndexSet;

use crate::cli::context::Context;
use crate::farm::Policy;
use crate::plan::Plan;

#[derive(clap::Args)]
pub(crate) struct Devices {
    /// A device file's name, or `local`; may be repeated [default: every file in devices/]
    #[arg(long, value_name = "NAME")]
    pub device: Vec<String>,
    /// The devices whose files have this among their `labels`; may be repeated
    #[arg(long, value_name = "LABEL")]
    pub label: Vec<String>,
}

/// How hard a night tries.
#[derive(clap::Args)]
pub(crate) struct Limits {
    /// Stop measuring this long after the command starts
    #[arg(long, value_name = "TIME", default_value = "8h", value_parser = duration)]
    deadline: Duration,
    /// Set a device aside after this many failures in a row
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..=100))]
    attempts: u32,
    /// The wait after a device fails; it doubles with each failure in a row
    #[arg(long, value_name = "TIME", default_value = "5s", value_parser = duration)]
    backoff: Duration,
    /// The longest total wait for this machine to be idle before benchmarks run on it
    #[arg(long, value_name = "TIME", default_value = "1m", value_parser = duration)]
    wait_quiet: Duration,
}

impl Limits {
    pub(crate) fn policy(&self) -> Policy {
        Policy { attempts: self.attempts, backoff: self.backoff, deadline: self.deadline, quiet: self.wait_quiet }
    }
}

pub(crate) fn duration(text: &str) -> Result<Duration> {
    crate::document::duration(&text.into(), "TIME", &Default::default())
}

/// As entries name them. One broken plan becomes a gap, but with none that works there is no night.
pub(crate) fn plan_names(plans: &[PathBuf], context: &Context) -> Result<Vec<String>> {
    if let Some(Err(error)) = plans.first().map(|path| Plan::load(path, &context.workspace.plugins()))
        && plans[1..].iter().all(|path| Plan::load(path, &context.workspace.plugins()).is_err())
    {
        return Err(error);
    }
    let root = context.workspace.root();
    let name = |path: &PathBuf| {
        let path = std::path::absolute(path).with_context(|| format!("`{}` is not a path", path.display()))?;
        Ok(context.workspace.relative(path.strip_prefix(root).ok().filter(|_| !path.exists()).unwrap_or(&path)))
    };
    Ok(Vec::from_iter(plans.iter().map(name).collect::<Result<IndexSet<_>>>()?))
}
