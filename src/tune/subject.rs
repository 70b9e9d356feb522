//! The model to tune: checked before anything is tried, and the comparisons that can be made of it.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use indexmap::IndexMap;

use super::result::Recipe;
use super::split::Split;
use crate::analysis::budget::Resource;
use crate::analysis::choice::Goal;
use crate::analysis::require;
use crate::device::{Device, Host};
use crate::measure::{self, Measured, Provenance};
use crate::onnx::recipe::{self, Weighted};
use crate::onnx::{Graph, Quantization};
use crate::plan::{Arm, Calibration, Model, Protocol};
use crate::runtime;
use crate::wire::{Backend, Hash, Options, Program};

/// Less would leave a verdict unresolved on any model.
const LEAST_TIMING: Duration = Duration::from_secs(5);

pub(crate) struct Subject {
    /// As the plan has it.
    pub planned: Model,
    /// With the baseline's variant alone, and a goal.
    pub model: Model,
    pub protocol: Protocol,
    pub seed: u64,
    pub split: Split,
    /// The name of the variant that is made.
    pub variant: String,
    /// The recipes that apply, those that are usually fastest first.
    pub(super) families: Vec<Quantization>,
    pub(super) nodes: Vec<Weighted>,
    /// The size of the baseline's files.
    pub(super) bytes: u64,
    pub(super) all_inputs: Hash,
    /// The plan as it is written.
    pub(super) written: toml::Table,
}

impl Subject {
    pub(crate) fn new(
        planned: &Model,
        protocol: &Protocol,
        written: &toml::Table,
        seed: u64,
        host: &Host,
    ) -> Result<Self> {
        let model = checked(planned)?;
        let prepared = measure::prepare(&model, protocol, seed, &host.store, &host.progress)?;
        let comparison = prepared.comparison.map_err(|errors| baseline_failed(&errors))?;
        let (baseline, mut nodes) = (&comparison.arms[0], IndexMap::new());
        baseline.error.as_ref().map_or(Ok(()), |error| Err(baseline_failed(&[Some(String::from(&**error))])))?;
        for (graph, named) in baseline.graphs.iter().zip(baseline.planned.files()) {
            let graph = Graph::read(&graph.path).and_then(|graph| recipe::ensure_fp32(&graph.model).map(|()| graph));
            let graph = graph
                .with_context(|| format!("cannot tune {}", named.written))
                .map_err(|error| named.place.blame(error))?;
            nodes.extend(recipe::weighted(&graph.model).into_iter().map(|node| (node.name.clone(), node)));
        }
        let split = Split::of(&*comparison.task, seed).map_err(|error| model.place.key("inputs").blame(error))?;

        use Quantization::*;
        let nodes = Vec::from_iter(nodes.into_values());
        let mut families = match planned.arms[0].backend.is_in_player() {
            true => vec![WeightsU8, WeightsF16],
            false => vec![Int8Dynamic, Int8Static, Int8Blocks, Int4Blocks, Fp16],
        };
        let can_calibrate = baseline.program == Program::Single || baseline.planned.encoder.is_some();
        families
            .retain(|&family| (can_calibrate || family != Int8Static) && nodes.iter().any(|node| family.changes(node)));
        if !families.iter().all(|family| family.is_weights_only()) {
            runtime::install_quantizer(&host.store)?;
        }
        let is_free = |name: &String| planned.arms.iter().all(|arm| arm.variant != *name);
        let variant = (1..)
            .map(|count| "tuned-".repeat(count).trim_end_matches('-').to_owned())
            .find(is_free)
            .unwrap_or_default();
        let (planned, protocol, written) = (planned.clone(), protocol.clone(), written.clone());
        Ok(Self {
            planned,
            model,
            protocol,
            seed,
            split,
            variant,
            families,
            nodes,
            written,
            bytes: baseline.bytes,
            all_inputs: comparison.inputs.hash.clone(),
        })
    }

    pub(super) fn goal(&self) -> Goal {
        self.model.choose.unwrap_or_default()
    }

    /// The baseline's `arm`, quantized.
    pub(super) fn derive(&self, arm: &Arm, variant: String, recipe: &Recipe) -> Arm {
        let calibration = Calibration { inputs: self.model.inputs.clone(), count: Some(self.split.calibration) };
        Arm {
            variant,
            from: Some(arm.variant.clone()),
            quantize: Some(recipe.quantize),
            keep: recipe.keep.clone(),
            calibration: Some(calibration).filter(|_| recipe.quantize == Quantization::Int8Static),
            ..arm.clone()
        }
    }

    /// The baseline against these variants, on each of the plan's backends.
    pub(super) fn with_arms<'a>(
        &self,
        variants: impl IntoIterator<Item = (String, &'a Recipe)>,
        inputs: &[usize],
    ) -> Model {
        let mut model = Model { only_inputs: Some(inputs.to_vec()), ..self.model.clone() };
        for (name, recipe) in variants {
            model.arms.extend(self.model.arms.iter().map(|arm| self.derive(arm, name.clone(), recipe)));
        }
        model
    }

    /// Measures a comparison that is not recorded. Also gives the defaults that its task chose.
    pub(super) fn measure(
        &self,
        model: &Model,
        protocol: &Protocol,
        device: &mut dyn Device,
        host: &Host,
    ) -> Result<(Measured, Vec<String>)> {
        let prepared = measure::prepare(model, protocol, self.seed, &host.store, &host.progress)?;
        let comparison = prepared.comparison.as_ref().map_err(|errors| baseline_failed(errors))?;
        let ended = measure::measure(comparison, device, &Provenance::default(), host)?;
        let measured = ended.result.map_err(|errors| baseline_failed(&errors))?;
        match measured.measurement.arms.iter().find_map(|arm| arm.outcome.scorer_error()) {
            Some(error) => Err(anyhow!("the scorer gave no figures: {error}")),
            None => Ok((measured, prepared.defaults)),
        }
    }

    pub(super) fn timed_for(&self, longest: Duration) -> Protocol {
        let longest = Duration::from_secs(longest.max(LEAST_TIMING).as_secs());
        Protocol { time_limit: self.protocol.time_limit.min(longest), ..self.protocol.clone() }
    }
}

/// The same arm on the backend with which the host checks it.
pub(super) fn on_host(arm: &Arm) -> Arm {
    let backend: &Backend = runtime::of(arm.backend).reference(arm.backend);
    Arm {
        backend,
        wanted: arm.wanted.on_host(),
        options: Options { provider: Default::default(), ..arm.options.clone() },
        ..arm.clone()
    }
}

fn baseline_failed(errors: &[Option<String>]) -> anyhow::Error {
    anyhow!("the baseline failed: {}", errors.iter().flatten().next().map_or("", String::as_str))
}

fn checked(planned: &Model) -> Result<Model> {
    let (place, baseline) = (&planned.place, &planned.arms[0]);
    place.key("task").ensure(!planned.task.is_kernel(), "a kernel cannot be tuned")?;
    place.ensure(planned.point.is_empty(), "a sweep cannot be tuned; give each size and `threads` one value")?;
    place.key("variants").key(&baseline.variant).key("quantize").ensure(
        baseline.quantize.is_none(),
        "the baseline is quantized already; tune from a variant with fp32 weights",
    )?;
    place.key("inputs").ensure(
        !planned.inputs.is_empty() || !planned.task.makes_up_inputs(),
        "tuning needs real `inputs`; random ones say nothing of accuracy",
    )?;
    place.key("require").ensure(
        planned.require.iter().any(|one| matches!(one.subject, require::Subject::Figure(_))),
        "tuning needs a floor on accuracy in `require`, or any file would do",
    )?;
    let mut model = Model { choose: planned.choose.or(Some(Goal::Time)), ..planned.clone() };
    model.arms.retain(|arm| arm.variant == baseline.variant);
    if baseline.backend.is_in_player() {
        let needs_player = planned.choose.is_some_and(|goal| goal != Goal::Size) && planned.budget.is_empty()
            || planned.budget.iter().any(|budget| budget.resource != Resource::Size)
            || planned
                .require
                .iter()
                .any(|one| !matches!(one.subject, require::Subject::Figure(_) | require::Subject::Size));
        place.ensure(
            !needs_player,
            "a Unity player runs only the models that were built into it, so for Sentis only size can be tuned; \
             tune with choose = \"size\", then stage and run the plan that it writes",
        )?;
        (model.choose, model.arms) = (Some(Goal::Size), vec![on_host(baseline)]);
    }
    Ok(model)
}
