//! The seam between the step loop and whatever runs a model.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use super::reference::Reference;
use crate::wire::{Adapter, Described, JobArm, Phases, Profile, Tensors};

/// One runtime, in the agent. One that runs graphs only has to make a `Session` of each, for `passes::start`.
pub trait Loader {
    /// The runtime's name and version, for entries. `None` for one that is part of benchctl.
    fn version(&self) -> Option<String> {
        None
    }

    /// The same for one arm's.
    fn version_for(&self, _arm: &JobArm) -> Option<String> {
        self.version()
    }

    /// Makes a new session, sharing nothing that it can avoid with earlier ones.
    fn load(&mut self, arm: &JobArm) -> Result<Box<dyn Loaded>>;

    /// Runs the arm in a session of its own under a profiler. `None` where there is none.
    fn profile(&mut self, _arm: &JobArm, _asked: &Profiling) -> Result<Option<Profiled>> {
        Ok(None)
    }

    /// The GPU that a loaded arm runs on, where that is known.
    fn adapter(&self, _arm: &JobArm) -> Option<Adapter> {
        None
    }
}

pub struct Profiling<'a> {
    pub input: &'a Tensors,
    /// After the warm-up.
    pub passes: u32,
    /// A folder for temporary files.
    pub scratch: &'a Path,
    /// Called as each pass begins, so that each has the whole of the step's timeout.
    pub begin: &'a dyn Fn(),
}

pub struct Profiled {
    pub profile: Profile,
    /// The files of [`crate::wire::Record::Profile`].
    pub graphs: Vec<Vec<u8>>,
    /// What the load and the passes took.
    pub ns: u64,
}

/// An arm that is ready to run. Dropping it frees its memory.
pub trait Loaded {
    /// Makes `input` the input of later passes. It is not timed, so all preparing belongs here.
    fn feed(&mut self, input: &Tensors) -> Result<()>;

    /// One pass, which ends when its outputs are on the host and it has left no work queued.
    fn pass(&mut self) -> Result<()>;

    /// `count` passes and their nanoseconds, where the arm times itself. `None`, and no pass, where the agent must.
    fn timed_passes(&mut self, _count: u32) -> Option<Result<u64>> {
        None
    }

    /// What an arm in a process of its own says of its load.
    fn apart(&self) -> Option<Apart> {
        None
    }

    /// The resident bytes that such an arm has added to its process, now and at the peak; zeros where that is unknown.
    fn memory(&self) -> Option<(u64, u64)> {
        None
    }

    /// Its turn is over, until the next call.
    fn rest(&mut self) {}

    /// How many slices a pass has.
    fn slices(&self) -> usize {
        1
    }

    /// One slice of a pass. They are run in order.
    fn slice(&mut self, _index: usize) -> Result<()> {
        self.pass()
    }

    /// One pass that gives the types and shapes of its outputs.
    fn describe(&mut self) -> Result<Vec<Described>> {
        anyhow::bail!("this backend cannot describe a graph's values")
    }

    /// For a decode loop, how its latest pass divides.
    fn split(&self) -> Option<Split> {
        None
    }

    /// One pass that is fenced after each phase. `None` where transfers cannot be told from compute.
    fn phases(&mut self) -> Result<Option<Phases>> {
        Ok(None)
    }

    /// One pass that keeps its outputs.
    fn outputs(&mut self) -> Result<Tensors>;

    /// The same for a decoder, with its logits' divergence from the baseline's.
    fn scored(&mut self, _reference: &mut Reference) -> Result<Tensors> {
        anyhow::bail!("this backend has no logits to score")
    }
}

#[derive(Clone)]
pub struct Apart {
    pub load_ns: u64,
    /// Its name and version.
    pub runtime: String,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Split {
    /// Until the first token was chosen.
    pub first: Duration,
    /// For all later tokens; zero where there was none.
    pub later: Duration,
}
