//! Turns an arm with one graph into an arm with its slices, as files in the cache.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result};
use prost::Message;

use crate::assets::cache;
use crate::files;
use crate::onnx::proto::ModelProto;
use crate::onnx::slice::Slicer;
use crate::onnx::{Layout, Whole};
use crate::runtime::interface::Describe;
use crate::wire::backend::CPU;
use crate::wire::{Described, Hash, JobArm, JobGraph, Optimization, Options, Program};

pub(crate) fn cut(arm: &JobArm, count: usize, folder: &Path, describe: Describe) -> Result<(JobArm, Vec<Described>)> {
    let graph = arm.graphs.first().context("the arm has no graph")?;
    let whole = Whole::load(&graph.path)?;
    let slicer = Slicer::new(&whole.model)?;
    files::create_folder(folder)?;
    let scratch = tempfile::tempdir_in(folder)?;
    // Types and shapes are the same on every backend, and optimizing would only take time.
    let values = describe(JobArm {
        backend: CPU.name.into(),
        options: Options { optimization: Optimization::None, provider: Default::default(), ..arm.options.clone() },
        graphs: vec![save(slicer.survey(), &scratch.path().join("survey.onnx"), graph, false)?],
        ..arm.clone()
    })?;
    let slices = slicer.slices(&values, count);
    let taken = slices.iter().flat_map(|slice| &slice.graph).flat_map(|graph| &graph.input);
    let wanted: HashSet<_> = taken.map(|input| input.name().to_owned()).chain(graph.outputs.clone()).collect();
    let mut graphs = slices.into_iter().map(|slice| cached(slice, folder, graph)).collect::<Result<Vec<_>>>()?;
    // What the whole graph leaves on a GPU stays there, but a run must ask for something.
    for slice in graphs.iter_mut().filter(|slice| slice.outputs.iter().any(|name| wanted.contains(name))) {
        slice.outputs.retain(|name| wanted.contains(name));
    }
    Ok((JobArm { graphs, program: Program::Sliced { outputs: graph.outputs.clone() }, ..arm.clone() }, values))
}

/// A slice's file is named by its content, so arms and runs share it.
fn cached(slice: ModelProto, folder: &Path, whole: &JobGraph) -> Result<JobGraph> {
    let path = folder.join(format!("{}.onnx", Hash::of(&slice.encode_to_vec())));
    let is_there = path.metadata().is_ok_and(|file| file.len() == slice.encoded_len() as u64);
    cache::touch(&path);
    save(slice, &path, whole, is_there)
}

/// Writes a model that was made from `whole`, unless it is there, and wires it to the same tensors.
fn save(model: ModelProto, path: &Path, whole: &JobGraph, is_there: bool) -> Result<JobGraph> {
    let outputs = model.graph.iter().flat_map(|graph| &graph.output).map(|output| output.name().to_owned()).collect();
    let written =
        if is_there { Vec::new() } else { Whole { model, sources: Vec::new() }.save(path, Layout::Inline)? };
    let external = written.iter().skip(1).filter_map(|file| Some(file.file_name()?.to_str()?.to_owned())).collect();
    Ok(JobGraph { path: path.to_owned(), external, outputs, built_in: None, ..whole.clone() })
}
