//! A job: the arms, and the steps that one launch of the agent follows in order.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{Conversion, Engine, Hash, Options, Pace, Program, Tensor, Tensors, Wanted};

/// Read from a folder that also holds `in/`, its tensor files, and `out/`, where the agent leaves files.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Job {
    pub format: u32,
    /// Letters and digits that mark this job's records in a shared log.
    pub id: String,
    #[serde(default)]
    pub libraries: Libraries,
    /// The GPU to use: a power preference, or part of its name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub adapter: Option<String>,
    /// Idle time before every pass.
    pub pause_ns: u64,
    pub arms: Vec<JobArm>,
    pub steps: Vec<Step>,
}

/// Paths on the agent's machine.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Libraries {
    /// ONNX Runtime.
    pub runtime: Option<PathBuf>,
    /// Its WebGPU provider, unless that is built in.
    pub webgpu: Option<PathBuf>,
}

impl Job {
    pub(crate) const FORMAT: u32 = 1;
    pub(crate) const FILE: &str = "job.json";
    pub(crate) const INPUTS: &str = "in";
    pub(crate) const OUTPUTS: &str = "out";

    /// The arms that its steps use.
    pub(crate) fn used_arms(&mut self) -> impl Iterator<Item = &mut JobArm> {
        let used: BTreeSet<usize> = self.steps.iter().filter_map(Step::arm).collect();
        self.arms.iter_mut().enumerate().filter(move |(index, _)| used.contains(index)).map(|(_, arm)| arm)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct JobArm {
    pub name: String,
    pub backend: String,
    pub options: Options,
    pub graphs: Vec<JobGraph>,
    #[serde(default)]
    pub program: Program,
    /// The device fills it in, from `wanted`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub engine: Option<Engine>,
    #[serde(skip)]
    pub wanted: Wanted,
}

/// One model file, and how it is wired to the job's tensors.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct JobGraph {
    pub path: PathBuf,
    /// Files of weights, relative to the folder of `path`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub external: Vec<String>,
    /// A player cannot read `path`. It runs the model of this name that is built into it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub built_in: Option<String>,
    /// Free dimensions to fix at these sizes as it loads.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub dims: BTreeMap<String, usize>,
    pub feeds: Vec<Feed>,
    /// For the inputs and outputs that need one, by name. They are no part of a pass.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub conversions: BTreeMap<String, Conversion>,
    /// The outputs that a pass brings to the host, in the order in which they are dumped.
    pub outputs: Vec<String>,
}

impl JobGraph {
    /// What the wiring gives to one input, out of the job's `tensors`.
    pub(crate) fn fed(&self, input: &str, tensors: &Tensors) -> Result<Tensor> {
        let feed = self.feeds.iter().find(|feed| feed.input == input);
        let tensor = feed.and_then(|feed| tensors.get(&feed.tensor));
        let tensor = tensor.with_context(|| format!("nothing feeds the input `{input}`"))?;
        self.conversions.get(input).copied().unwrap_or_default().to_port(tensor)
    }
}

/// Gives the graph's `input` the tensor of this name, converted to the input's own type.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Feed {
    pub input: String,
    pub tensor: String,
}

/// `arm` is an index into the job's arms, and `input` names a tensor file in `in/`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "do", rename_all = "kebab-case")]
pub enum Step {
    Load {
        arm: usize,
    },
    /// Reports each of `passes` passes.
    Warm {
        arm: usize,
        input: Hash,
        passes: u32,
    },
    /// A burst. Reports `dropped + timed` samples, each the total of `batch` passes.
    Time {
        arm: usize,
        input: Hash,
        dropped: u32,
        timed: u32,
        batch: u32,
    },
    /// Runs `passes` ordinary passes, and as many that are fenced after each phase, in turns.
    Phases {
        arm: usize,
        input: Hash,
        passes: u32,
    },
    /// Runs passes in a paced loop: on a worker thread, or else in the frame thread, one slice a frame.
    Frames {
        arm: usize,
        input: Hash,
        pace: Pace,
        worker: bool,
        /// For the probe: how many frames to spread a pass's layers over.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        slices: Option<usize>,
    },
    /// Runs one untimed pass and reports the types and shapes of its outputs.
    Describe {
        arm: usize,
        input: Hash,
    },
    /// Loads the arm anew under the runtime's profiler, warms it up, runs `passes` passes and unloads it.
    Profile {
        arm: usize,
        input: Hash,
        passes: u32,
    },
    /// Runs one untimed pass and stores its outputs.
    Dump {
        arm: usize,
        input: Hash,
    },
    /// A dump that also holds a decoder's logits against the baseline's. The arm that `leads` leaves its own on the
    /// device, under the name `reference`.
    Score {
        arm: usize,
        input: Hash,
        reference: Hash,
        leads: bool,
    },
    Unload {
        arm: usize,
    },
    /// Reports the process's memory.
    Memory,
    /// Lists the GPU adapters, and measures the floors of each.
    Survey,
    /// Times one fixed piece of work over and over for this long, to show how steady the machine is.
    Probe {
        ns: u64,
    },
}

impl Step {
    pub fn input(&self) -> Option<&Hash> {
        match self {
            Self::Warm { input, .. }
            | Self::Time { input, .. }
            | Self::Frames { input, .. }
            | Self::Describe { input, .. }
            | Self::Phases { input, .. }
            | Self::Profile { input, .. }
            | Self::Score { input, .. }
            | Self::Dump { input, .. } => Some(input),
            _ => None,
        }
    }

    pub fn arm(&self) -> Option<usize> {
        match *self {
            Self::Load { arm }
            | Self::Warm { arm, .. }
            | Self::Time { arm, .. }
            | Self::Frames { arm, .. }
            | Self::Describe { arm, .. }
            | Self::Phases { arm, .. }
            | Self::Profile { arm, .. }
            | Self::Dump { arm, .. }
            | Self::Score { arm, .. }
            | Self::Unload { arm } => Some(arm),
            Self::Memory | Self::Survey | Self::Probe { .. } => None,
        }
    }
}
