//! What an entry records about one comparison. Measured figures are [`Outcome`]s, which hold
//! ratios only; all else here is a setting or a description.

mod publish;

use std::path::PathBuf;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::analysis::Outcome;
use crate::analysis::choice::{Choice, Goal};
use crate::analysis::metric::{Better, METRICS, Metric};
use crate::onnx::Quantization;
use crate::plan::Point;
use crate::text::is_absolute;
use crate::wire::{Adapter, DType, Dispatch, Hash, Machine, Options, Origin, Phone};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Measurement {
    /// The name of the run's folder in `reports/runs/`.
    pub run: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// The plan that a farm ran, as seen from the workspace's root.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan: Option<String>,
    pub model: String,
    /// Which comparison of a sweep this is.
    #[serde(default, skip_serializing_if = "Point::is_empty")]
    pub point: Point,
    pub task: String,
    pub device: String,
    /// The name of the baseline arm.
    pub baseline: String,
    /// The baseline first.
    pub arms: Vec<MeasuredArm>,
    /// Absent for a lone arm with no budget, and in entries of 0.2.0 and before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub choice: Option<Choice>,
    /// The requirements and budgets that need timing, where there was none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<String>,
    /// Absent, like `inputs`, where an app timed itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seed: Option<u64>,
    pub protocol: ProtocolUsed,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inputs: Option<InputsUsed>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scorer: Option<ScorerUsed>,
    pub environment: Environment,
    /// The words of a command that repeats the run from the workspace's root.
    pub command: Vec<String>,
    /// Whether it is one of a routine's, which go on the monthly pages.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub nightly: bool,
    /// The entry whose finding prompted this measurement.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub follows: Option<super::EntryId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lever: Option<super::Lever>,
}

impl Measurement {
    pub(crate) fn arm(&self, name: &str) -> Option<&MeasuredArm> {
        self.arms.iter().find(|arm| arm.outcome.name == name)
    }

    /// Every figure that it may have. Those that lead come first.
    pub(crate) fn metrics(&self) -> Vec<&'static Metric> {
        let own =
            self.scorer.iter().flat_map(|scorer| &scorer.figures).map(|(name, &better)| Metric::own(name, better));
        own.chain(METRICS.iter().copied()).collect()
    }

    pub(crate) fn metric(&self, name: &str) -> Option<&'static Metric> {
        let own = self.scorer.as_ref().and_then(|scorer| scorer.figures.get(name));
        own.map(|&better| Metric::own(name, better)).or_else(|| Metric::named(name))
    }

    /// The figures that its requirements bound.
    pub(crate) fn required(&self) -> Vec<&'static Metric> {
        let (all, checks) = (self.metrics(), self.arms.iter().flat_map(|arm| &arm.outcome.requirements));
        checks.filter_map(|check| check.metric(&all)).collect()
    }

    /// False where only accuracy was asked for. Such a result is never recorded.
    pub(crate) fn is_timed(&self) -> bool {
        self.protocol.replicates > 0 || self.protocol.loading == Loading::Logged
    }

    /// Whether the plan asks for a choice, so that an arm which loses fails nothing.
    pub(crate) fn is_choosing(&self) -> bool {
        self.protocol.choose.is_some()
    }

    /// Whether a choice was asked for, and no arm qualifies.
    pub(crate) fn lacks_candidate(&self) -> bool {
        self.is_choosing() && self.choice.as_ref().is_some_and(|choice| choice.arm.is_none())
    }

    /// The folder of the baseline of `compare`: as recorded, else as an entry from before that key had it in its command.
    pub fn folder(&self) -> Option<String> {
        let typed = || match &self.command[..] {
            [_, verb, baseline, ..] if verb == "compare" => MeasuredArm::name_folder(baseline.rsplit_once('/')?.0),
            _ => None,
        };
        self.arms.first()?.folder.clone().or_else(typed)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MeasuredArm {
    #[serde(flatten)]
    pub outcome: Outcome,
    pub variant: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub backend: String,
    /// The name and version of what loaded it, as that reported them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runtime: Option<String>,
    /// For a kernel, what was dispatched.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dispatch: Option<Dispatch>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub options: Option<Options>,
    /// The variant's files as the plan named them.
    pub sources: Vec<String>,
    /// Where each of those lies on this machine, unless it is on the hub. Never stored.
    #[serde(skip)]
    pub paths: Vec<Option<PathBuf>>,
    /// The hub's commit of each repository that its files came from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub commits: Vec<String>,
    /// For the baseline of `compare`, which has no plan to tell one model.onnx from another: the folder that it lay in,
    /// from the workspace's root, or a hash of it if it lay elsewhere. Absent for the root itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
    /// The variant whose files and options this one started from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// Where set, the arm ran copies of `sources` that benchctl, or on its own backends Sentis, quantized in this way.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quantize: Option<Quantization>,
    /// The nodes that stayed fp32, as the plan named them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub keep: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub calibration: Option<CalibrationUsed>,
    /// The name and version of the quantizer, unless it was benchctl's or Sentis's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quantizer: Option<String>,
    /// Of the files that were quantized. `hash` is then that of the copies.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source_hash: Option<Hash>,
    /// Of all the variant's files, external weights included. `None` if they could not be read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hash: Option<Hash>,
    /// Passes dropped at the start of each of its bursts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dropped: Option<u32>,
}

/// The user's own scorer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ScorerUsed {
    /// Of its command and its files.
    pub hash: Hash,
    pub figures: IndexMap<String, Better>,
}

/// The inputs that calibrated an arm.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CalibrationUsed {
    pub count: usize,
    pub hash: Hash,
}

impl MeasuredArm {
    /// The value of `folder`, for one that is named from the workspace's root unless it lies elsewhere.
    pub(crate) fn name_folder(folder: &str) -> Option<String> {
        match folder.trim_end_matches('/') {
            "" | "." => None,
            folder if is_absolute(folder) => Some(format!("…/{}", Hash::of(folder.as_bytes()).short())),
            folder => Some(folder.to_owned()),
        }
    }

    /// An arm that is known only by its name in a log.
    pub fn logged(outcome: Outcome) -> Self {
        let (variant, backend, sources) = (outcome.name.clone(), String::new(), Vec::new());
        let (options, dispatch, from, quantize, source_hash, hash, dropped, paths, commits, folder) =
            Default::default();
        Self {
            outcome,
            variant,
            backend,
            options,
            dispatch,
            sources,
            from,
            quantize,
            runtime: None,
            keep: Vec::new(),
            calibration: None,
            quantizer: None,
            source_hash,
            hash,
            dropped,
            paths,
            commits,
            folder,
        }
    }
}

fn is_zero(count: &u32) -> bool {
    *count == 0
}

/// The plan's protocol, and what the pilot chose within it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProtocolUsed {
    pub margin: f64,
    pub replicates: usize,
    /// Warm-up passes after each load.
    pub warmup: u32,
    /// Round-robin rounds in a replicate.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub rounds: u32,
    /// How many replicates had `rounds`, and the rounds of those after them. Absent where all had the same.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub later_rounds: Option<(usize, u32)>,
    /// Timed samples in a burst.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub timed: u32,
    /// Passes timed together as one sample.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub batch: u32,
    pub loading: Loading,
    /// The chance that one interval misses, after splitting 5% among looks and arms.
    pub error_rate: f64,
    /// The plan's setting, such as `5m`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub time_limit: String,
    /// The plan's setting.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pause: Option<String>,
    /// The pace of the frame-budget test.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fps: Option<f64>,
    /// The plan's settings. A budget implies `choose`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub choose: Option<Goal>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub precision: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub confidence: Option<f64>,
}

/// When the arms' sessions were made.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Loading {
    /// All arms, afresh for each replicate.
    Fresh,
    /// Once for several replicates, to fit the time limit.
    Shared,
    /// Twice in all, which settled a large difference. Never recorded.
    Quick,
    /// Afresh, but never two arms together, to fit the memory.
    OneAtATime,
    /// As an app chose, which timed itself. Such an entry has no `rounds`, `timed`, `batch` or `time_limit`.
    Logged,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct InputsUsed {
    /// Of those that can be timed.
    pub count: usize,
    /// What was scored, in words, where that is more than those.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scored: Option<String>,
    /// Whether benchctl made them up from the seed.
    pub random: bool,
    /// Of the tensors that the model was given.
    pub hash: Hash,
    pub shapes: Vec<InputShape>,
    /// The settings that neither the plan nor the model's own files gave, and that the figures rest on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub guesses: Vec<String>,
}

impl InputsUsed {
    pub(crate) fn counted(&self) -> String {
        self.scored.clone().unwrap_or_else(|| crate::text::number::count(self.count, "input", "inputs"))
    }
}

/// The range of shapes that one of the model's inputs took.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct InputShape {
    pub name: String,
    pub dtype: DType,
    pub smallest: Vec<usize>,
    pub largest: Vec<usize>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Environment {
    /// benchctl's version.
    pub benchctl: String,
    /// The kind of device, such as `local`.
    pub kind: String,
    /// Such as `onnxruntime 1.32.0`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub runtime: String,
    #[serde(flatten)]
    pub machine: Option<Machine>,
    /// The GPU, where an arm used one through WebGPU or wgpu.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub adapter: Option<Adapter>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub phone: Option<Phone>,
    /// Where the Unity probe ran, if it did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub player: Option<Origin>,
    /// The git commit that the workspace was at.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
}
