//! From a plan's model to a comparison: reads the variants' files, opens the task, and wires the arms.

use anyhow::Result;

use super::variant::{Checked, Files, Stamp};
use super::{Comparison, Entrant, config};
use crate::assets::Store;
use crate::plan::{Arm, Model, Protocol};
use crate::progress::Progress;
use crate::task::Setup;
use crate::task::wiring::{Ports, Wiring};
use crate::wire::{Hash, JobGraph};

pub struct Prepared {
    /// Where the baseline's file is unusable, each arm's error instead, if it has one.
    pub comparison: Result<Comparison, Vec<Option<String>>>,
    /// The defaults that the task chose, as `key = value`.
    pub defaults: Vec<String>,
    stamps: Vec<Stamp>,
}

impl Prepared {
    pub fn ensure_unchanged(&self) -> Result<()> {
        self.stamps.iter().try_for_each(Stamp::ensure_unchanged)
    }
}

/// A mistake in the plan or the inputs is an `Err`. A damaged model file fails only its own arm.
pub fn prepare(model: &Model, protocol: &Protocol, seed: u64, store: &Store, progress: &Progress) -> Result<Prepared> {
    progress.phase(format!("{}: reading the models", model.name));
    let mut variants = Vec::new();
    for arm in &model.arms {
        variants.push(Files::read(arm, store)?);
        progress.check()?;
    }
    let Some(Ok(baseline)) = variants.first() else {
        let errors = variants.into_iter().map(Result::err).collect();
        return Ok(Prepared { comparison: Err(errors), defaults: Vec::new(), stamps: Vec::new() });
    };

    progress.phase(format!("{}: reading the inputs", model.name));
    let baseline = &baseline.0[0].signature;
    let others = variants[1..].iter().flatten().map(|files| &files.0[0].signature).collect();
    let mut setup = Setup { model, baseline, others, store, seed, defaults: Vec::new(), warnings: Vec::new() };
    let task = (model.task.open)(&mut setup).map_err(|error| model.place.blame(error))?;
    setup.warnings.iter().for_each(|warning| progress.warn(format!("{}: {warning}", model.name)));
    let mut comparison = Comparison::new(model.clone(), protocol.clone(), seed, task, Vec::new(), progress)?;

    let tensors: Vec<String> = comparison.inputs.shapes.iter().map(|shape| shape.name.clone()).collect();
    for (arm, files) in model.arms.iter().zip(&variants) {
        let wired = files.as_ref().map_err(String::clone).and_then(|files| {
            let wiring = comparison
                .task
                .wire(&files.signatures(arm), baseline, &tensors)
                .map_err(|error| format!("{error:#}"))?;
            Ok(entrant(arm, files, wiring))
        });
        comparison.entrants.push(wired.unwrap_or_else(|error| Entrant { error: Some(error), ..Entrant::default() }));
    }
    let stamps = variants.iter().flatten().flat_map(Files::stamps).cloned().collect();
    Ok(Prepared { comparison: Ok(comparison), defaults: setup.defaults, stamps })
}

fn entrant(arm: &Arm, files: &Files, wiring: Wiring) -> Entrant {
    let graph = |(file, Ports { feeds, outputs }): (&Checked, Ports)| JobGraph {
        path: file.path.clone(),
        external: file.external.clone(),
        feeds,
        outputs,
    };
    Entrant {
        graphs: files.0.iter().zip(wiring.graphs).map(graph).collect(),
        program: wiring.program,
        outputs: wiring.outputs,
        bytes: files.stamps().map(|stamp| stamp.bytes).sum(),
        hash: Some(Hash::combine(files.0.iter().map(|file| &file.hash))),
        caveats: wiring.caveats.into_iter().chain(config::doubts(&arm.options)).collect(),
        error: None,
    }
}
