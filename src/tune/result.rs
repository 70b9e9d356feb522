//! What tuning one model came to.

use std::fmt;
use std::path::PathBuf;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::analysis::choice::Goal;
use crate::analysis::{Check, Estimate, Figure, Metric, Ratio};
use crate::onnx::Quantization;
use crate::text::number::count;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Recipe {
    pub quantize: Quantization,
    pub keep: Vec<String>,
}

impl fmt::Display for Recipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.keep.len() {
            0 => self.quantize.fmt(f),
            kept => write!(f, "{} with {} kept", self.quantize, count(kept, "node", "nodes")),
        }
    }
}

/// One recipe, scored on the search's inputs.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Trial {
    pub recipe: Recipe,
    pub accuracy: IndexMap<String, Figure>,
    pub size_ratio: Option<Ratio>,
    /// Those on accuracy and size, and the budget for size.
    pub requirements: Vec<Check>,
    /// The most that it uses of any of those limits: over 1, it fails.
    pub used: Option<f64>,
    /// Whether its accuracy passes by enough to be likely to pass on other inputs.
    pub has_margin: bool,
    /// By a smooth figure.
    pub loss: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// On the device, where it was timed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<Estimate>,
}

impl Trial {
    pub(super) fn passes(&self) -> bool {
        self.error.is_none() && self.requirements.iter().all(|check| check.holds)
    }

    pub(super) fn passes_well(&self) -> bool {
        self.passes() && self.has_margin
    }
}

/// The loss when only this node is quantized.
#[derive(Debug, Clone, Serialize)]
pub(crate) struct Sensitivity {
    pub node: String,
    pub loss: f64,
    /// How many nodes were quantized together, and share their loss evenly.
    pub group: usize,
    pub quantize: Quantization,
}

#[derive(Serialize)]
pub(crate) struct InputCounts {
    pub calibration: usize,
    pub search: usize,
    pub confirmation: usize,
}

#[derive(Serialize)]
pub(crate) struct Tuned {
    pub model: String,
    pub by: Goal,
    /// The first of `files`.
    pub file: Option<PathBuf>,
    pub files: Vec<PathBuf>,
    pub plan: Option<PathBuf>,
    /// The one that was confirmed.
    pub recipe: Option<Recipe>,
    /// Why there is none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nearest: Option<Trial>,
    pub inputs: InputCounts,
    pub ran_out_of_time: bool,
    /// For each family whose nodes were ranked, the worst first.
    pub sensitivity: Vec<Sensitivity>,
    pub tried: Vec<Trial>,
    /// The model's figures.
    #[serde(skip)]
    pub metrics: Vec<&'static Metric>,
}

impl Tuned {
    pub(super) fn new(model: String, by: Goal, inputs: InputCounts, metrics: Vec<&'static Metric>) -> Self {
        let (file, files, plan, recipe, reason, nearest, ran_out_of_time, sensitivity, tried) = Default::default();
        Self {
            model,
            by,
            file,
            files,
            plan,
            recipe,
            reason,
            nearest,
            inputs,
            ran_out_of_time,
            sensitivity,
            tried,
            metrics,
        }
    }
}
