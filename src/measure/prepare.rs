//! From a plan's model to a comparison: reads the variants' files, opens the task, and wires the arms.

use crate::analysis::Finding;
use crate::wire::Program;
use anyhow::Result;
use indexmap::IndexSet;

use super::comparison::{Comparison, PreparedArm};
use super::opening::{self, Opened};
use super::variant::VariantFiles;
use super::{built_in, calibration, scorer};
use crate::assets::Store;
use crate::plan::{Arm, Model, Protocol};
use crate::progress::Progress;
use crate::runtime::{self, ModelFile, Stamp};
use crate::task::guess::{Guess, guess};
use crate::task::wiring::{Ports, Wiring};
use crate::wire::{Hash, JobGraph};

pub struct Prepared {
    /// Where the baseline's file is unusable, each arm's error instead, if it has one.
    pub comparison: Result<Comparison, Vec<Option<String>>>,
    /// The defaults that the task chose, as `key = value`.
    pub defaults: Vec<String>,
    /// What the baseline seems to be for.
    pub guessed: Option<Guess>,
    stamps: Vec<Stamp>,
}

impl Prepared {
    pub(crate) fn ensure_unchanged(&self) -> Result<()> {
        self.stamps.iter().try_for_each(Stamp::ensure_unchanged)
    }
}

/// A mistake in the plan or the inputs is an `Err`. A damaged model file fails only its own arm.
pub fn prepare(model: &Model, protocol: &Protocol, seed: u64, store: &Store, progress: &Progress) -> Result<Prepared> {
    progress.phase(format!("{}: reading the models", model.label()));
    for arm in &model.arms {
        runtime::of(arm.backend).check_options(&arm.options, &model.place.key("variants").key(&arm.variant), store)?;
    }
    let mut variants = Vec::new();
    for arm in &model.arms {
        let files = VariantFiles::read(model, arm, protocol.step_timeout, store, progress)?;
        let baseline = variants.first().and_then(|files: &Result<VariantFiles, _>| files.as_ref().ok());
        let baseline = baseline.map(|files| (&model.arms[0], &files.files[0].signature));
        variants.push(files.and_then(|mut files| {
            files
                .ensure_quantized()
                .and_then(|()| files.align(arm, baseline))
                .map(|()| files)
                .map_err(|error| format!("{error:#}").into())
        }));
        progress.check()?;
    }
    let Some(Ok(baseline)) = variants.first() else {
        let errors = variants.into_iter().map(|files| Some(files.err()?.to_string())).collect();
        return Ok(Prepared { comparison: Err(errors), defaults: Vec::new(), guessed: None, stamps: Vec::new() });
    };

    progress.phase(format!("{}: reading the inputs", model.label()));
    let baseline = &baseline.files[0].signature;
    let others = variants[1..].iter().flatten().map(|variant| &variant.files[0].signature).collect();
    let guessed = guess(baseline).filter(|_| !model.task.is_kernel());
    let Opened { model, task, defaults, guesses, warnings } = opening::open(model, baseline, others, seed, store)?;
    warnings.iter().for_each(|warning| progress.warn(format!("{}: {warning}", model.label())));
    let mut comparison = Comparison::new(model, protocol.clone(), seed, task, progress)?;
    (comparison.inputs.guesses, comparison.random_outputs) = (guesses, baseline.random.clone());
    let tensors: Vec<String> = comparison.inputs.shapes.iter().map(|shape| shape.name.clone()).collect();
    let mut arms = std::mem::take(&mut comparison.arms);
    for (prepared, files) in arms.iter_mut().zip(&variants) {
        let (arm, runtime) = (&prepared.planned, runtime::of(prepared.planned.backend));
        let wired = files.as_ref().map_err(Clone::clone).and_then(|files| {
            let wiring = comparison.task.wire(&files.signatures(arm), baseline, &tensors);
            let wiring = wiring.map_err(|error| format!("{error:#}"))?;
            let converts =
                !files.conversions.is_empty() && (wiring.program != Program::Single || arm.backend.is_in_player());
            let refusal = runtime.refusal(arm.backend, arm.quantize, &wiring.program);
            let refusal = refusal.or(converts.then(|| {
                "its ports are quantized or in another layout, which a loop or a player cannot convert".into()
            }));
            refusal.map_or_else(|| Ok(wired(&comparison, arm, files, wiring, store)), |why| Err(why.into()))
        });
        *prepared = wired.unwrap_or_else(|error| PreparedArm { error: Some(error), ..PreparedArm::new(arm) });
        if let Some(used) = files.as_ref().ok().and_then(|files| files.calibrated.as_ref()) {
            calibration::leave_out(&comparison, used, prepared)?;
        }
        let tools = runtime.graph_tools().filter(|_| !prepared.planned.backend.is_on_cpu);
        prepared.empty_graph = tools.map(|tools| tools.empty_graph(store)).transpose()?;
    }
    comparison.arms = arms;
    comparison.cache = Some(std::path::absolute(store.cache_dir())?);
    comparison.scorer = comparison.model.scorer.as_ref().map(|own| scorer::describe(own, store)).transpose()?;
    let stamps = variants.iter().flatten().flat_map(VariantFiles::stamps).cloned().collect();
    Ok(Prepared { comparison: Ok(comparison), defaults, guessed, stamps })
}

fn wired(comparison: &Comparison, arm: &Arm, variant: &VariantFiles, wiring: Wiring, store: &Store) -> PreparedArm {
    let fixes_dims = arm.backend.needs_fixed_dims && wiring.program == Program::Single;
    let graph = |(file, Ports { feeds, outputs }): (&ModelFile, Ports)| JobGraph {
        path: file.path.clone(),
        external: file.external.clone(),
        built_in: arm.backend.is_in_player().then(|| built_in::name(&comparison.model, arm)),
        dims: if fixes_dims { comparison.steady_dims(&file.signature.inputs, &feeds) } else { Default::default() },
        feeds,
        conversions: variant.conversions.clone(),
        outputs,
    };
    PreparedArm {
        graphs: variant.files.iter().zip(wiring.graphs).map(graph).collect(),
        program: variant.files[0].program.clone().unwrap_or(wiring.program),
        outputs: wiring.outputs,
        bytes: variant.stamps().map(|stamp| stamp.was.bytes()).sum(),
        hash: Some(Hash::combine(variant.files.iter().map(|file| &file.hash))),
        source_hash: variant.source_hash.clone(),
        calibration: variant.calibrated.as_ref().map(|used| used.record.clone()),
        commits: Vec::from_iter(arm.files().filter_map(|named| store.commit(&named.source)).collect::<IndexSet<_>>()),
        caveats: wiring
            .caveats
            .into_iter()
            .chain(variant.files[0].note.clone().map(|text| Finding::RuntimeNote { text }))
            .collect(),
        ..PreparedArm::new(arm)
    }
}
