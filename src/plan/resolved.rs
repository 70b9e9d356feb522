//! A plan after checking: every default is filled in and every name refers to something.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::scorer::Scorer;
use super::{Frames, Point};
use crate::analysis::Metric;
use crate::analysis::budget::Budget;
use crate::analysis::choice::Goal;
use crate::analysis::require::{Requirement, Subject};
use crate::assets::Source;
use crate::data::Named;
use crate::document::Place;
use crate::onnx::Quantization;
use crate::runtime::wgsl::keys::{DispatchKeys, KernelKeys};
use crate::task::{Keys, Kind, Spec, kernel};
use crate::wire::{Backend, Layout, Options, Wanted};

#[derive(Debug, Clone)]
pub struct Plan {
    pub place: Place,
    pub title: Option<String>,
    pub backends: Vec<&'static Backend>,
    pub devices: Vec<String>,
    pub protocol: Protocol,
    /// A model that is swept is here once for each point.
    pub models: Vec<Model>,
    /// The models that an app times by itself.
    pub logged: Vec<super::LoggedModel>,
    /// Each default that was filled in, as `key = value` with the key's full dotted name.
    pub defaults: Vec<String>,
}

impl Plan {
    /// The files on this machine that it names.
    pub(crate) fn local_files(&self) -> Vec<&Path> {
        self.models
            .iter()
            .flat_map(Model::files)
            .filter_map(|named| if let Source::Path(path) = &named.source { Some(path.as_path()) } else { None })
            .collect()
    }

    /// Whether it needs the Unity probe. Its backends are all Sentis's, or none is.
    pub(crate) fn is_for_sentis(&self) -> bool {
        self.backends.iter().any(|backend| backend.is_in_player())
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Protocol {
    /// Ratios within this fraction of 1 are equivalent.
    pub margin: f64,
    /// Intervals must come within this fraction of their ratios.
    pub precision: Option<f64>,
    pub warmup: u32,
    /// Whether the plan gives `warmup`. If not, slow arms get fewer passes.
    pub sets_warmup: bool,
    /// Whether to score accuracy alone, and time nothing.
    pub only_accuracy: bool,
    /// Whether a large difference may be settled from two loads. An entry is cited and gated, so it never is.
    pub may_be_quick: bool,
    /// Whether every arm's outputs go into the run's folder.
    pub saves_outputs: bool,
    /// Idle time before every pass.
    pub pause: Duration,
    pub time_limit: Duration,
    pub step_timeout: Duration,
    pub seed: Option<u64>,
    /// The GPU to use: a power preference, or part of its name.
    pub adapter: Option<String>,
    pub frames: Option<Frames>,
}

impl Default for Protocol {
    fn default() -> Self {
        let five_minutes = Duration::from_secs(300);
        Self {
            margin: 0.02,
            warmup: 8,
            sets_warmup: false,
            precision: None,
            only_accuracy: false,
            may_be_quick: false,
            saves_outputs: false,
            pause: Duration::ZERO,
            time_limit: five_minutes,
            step_timeout: five_minutes,
            seed: None,
            adapter: None,
            frames: None,
        }
    }
}

/// One comparison.
#[derive(Debug, Clone)]
pub struct Model {
    pub name: String,
    pub point: Point,
    pub task: &'static Kind,
    /// Variants × backends, the baseline first.
    pub arms: Vec<Arm>,
    /// Files, folders and globs, in the order given.
    pub inputs: Vec<Named>,
    /// The positions of the inputs to use, if not all.
    pub only_inputs: Option<Vec<usize>>,
    /// Whether made-up inputs count as evidence for a requirement on accuracy.
    pub random_will_do: bool,
    /// What it says with the keys of its task.
    pub keys: Keys,
    /// The sizes of free dimensions, at this point of its sweep.
    pub dims: BTreeMap<String, usize>,
    /// What a kernel's model says of its dispatch.
    pub dispatch: DispatchKeys,
    pub require: Vec<Requirement>,
    pub scorer: Option<Scorer>,
    /// Where set, requirements on accuracy must hold at the worse end of an interval of this level.
    pub confidence: Option<f64>,
    /// As written, or as a budget implies it.
    pub choose: Option<Goal>,
    pub budget: Vec<Budget>,
    pub place: Place,
}

impl Model {
    /// Its name, with its point if it is one of a sweep.
    pub fn label(&self) -> String {
        self.point.label(&self.name)
    }

    pub(crate) fn kernel_keys(&self, arm: &Arm) -> KernelKeys<'_> {
        let bindings = self.keys.cloned(&kernel::BINDINGS).unwrap_or_default();
        KernelKeys { dims: &self.dims, bindings, dispatch: arm.dispatch.over(&self.dispatch), place: &self.place }
    }

    /// Every file that it names.
    pub fn files(&self) -> impl Iterator<Item = &Named> {
        let calibration = self.arms.iter().flat_map(|arm| &arm.calibration).flat_map(|one| &one.inputs);
        self.arms
            .iter()
            .flat_map(Arm::files)
            .chain(&self.inputs)
            .chain(calibration)
            .chain(&self.keys.files)
            .chain(self.scorer.iter().flat_map(|scorer| &scorer.files))
    }

    /// Its figures of accuracy. The scorer's come first, and lead.
    pub(crate) fn metrics(&self) -> Vec<&'static Metric> {
        self.scorer.iter().flat_map(|scorer| &scorer.figures).chain(self.task.metrics).copied().collect()
    }

    /// What its task needs to know of it.
    pub fn spec(&self) -> Spec {
        Spec {
            task: self.task.name,
            files: self.arms.iter().map(|arm| arm.file.source.clone()).collect(),
            inputs: self.inputs.clone(),
            random_will_do: self.random_will_do,
            keys: self.keys.clone(),
            dims: self.dims.clone(),
            dispatches: self.arms.iter().map(|arm| &arm.dispatch).chain([&self.dispatch]).cloned().collect(),
            require: self.require.clone(),
            place: self.place.clone(),
        }
    }

    /// Whether timing must settle more than each arm's verdict.
    pub(crate) fn asks_more(&self, protocol: &Protocol) -> bool {
        self.choose.is_some() || self.require.iter().any(|one| one.subject.is_time()) || protocol.precision.is_some()
    }

    /// The limit of `time_max`, if that is required.
    pub fn time_max(&self) -> Option<f64> {
        self.require.iter().find(|one| one.subject == Subject::Time).map(|one| one.limit)
    }
}

#[derive(Debug, Clone)]
pub struct Arm {
    pub variant: String,
    pub backend: &'static Backend,
    /// The only graph, or the decoder.
    pub file: Named,
    pub encoder: Option<Named>,
    pub decoder_with_past: Option<Named>,
    /// The variant whose files and options it started from.
    pub from: Option<String>,
    /// Where set, it runs quantized copies of its files.
    pub quantize: Option<Quantization>,
    /// The names of the nodes that stay fp32, or patterns for them.
    pub keep: Vec<String>,
    pub calibration: Option<Calibration>,
    pub options: Options,
    pub wanted: Wanted,
    pub layout: Option<Layout>,
    /// Whether its threads are its own, and not the protocol's.
    pub sets_threads: bool,
    /// What a kernel's variant says, over what its model does.
    pub dispatch: DispatchKeys,
}

/// The inputs that show a quantizer the ranges of a model's values.
#[derive(Debug, Clone)]
pub struct Calibration {
    pub inputs: Vec<Named>,
    /// How many of them to take, if not all.
    pub count: Option<usize>,
}

impl Arm {
    pub fn files(&self) -> impl Iterator<Item = &Named> {
        std::iter::once(&self.file).chain(&self.encoder).chain(&self.decoder_with_past)
    }

    /// Where copies of its files go, if the first goes to `main`.
    pub(crate) fn file_names(&self, main: &Path) -> Vec<PathBuf> {
        let others = [(&self.encoder, "encoder.onnx"), (&self.decoder_with_past, "decoder_with_past.onnx")];
        let others =
            others.into_iter().filter(|(file, _)| file.is_some()).map(|(_, ending)| main.with_extension(ending));
        std::iter::once(main.to_owned()).chain(others).collect()
    }

    pub fn name(&self) -> String {
        format!("{}@{}", self.variant, self.backend)
    }
}
