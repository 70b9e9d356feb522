//! ONNX Runtime, with its execution providers as backends.

mod config;
pub(super) mod file;
mod ort_format;
pub(super) mod quantized;
pub(super) mod quantizer;
mod slices;
pub(super) mod webgpu;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use prost::Message;

use super::file::ModelFile;
use super::interface::{Describe, EmptyGraph, FileRequest, GraphTools, Recipe, Runtime, takes_no_provider_options};
use crate::assets::Store;
use crate::document::Place;
use crate::files;
use crate::onnx::proto::ModelProto;
use crate::onnx::{Graph, Quantized, RoundTrips, Whole, denormals, empty, recipe};
use crate::progress::Progress;
use crate::wire::backend::{CPU, WEBGPU};
use crate::wire::{
    Backend, DType, Described, Engine, FLUSH_DENORMALS, Feed, Hash, JobArm, JobGraph, Libraries, Options, Tensor,
    Tensors, Wanted,
};
pub use file::fetch_model;

pub(crate) struct OnnxRuntime;

impl Runtime for OnnxRuntime {
    fn read(&self, file: &FileRequest, store: &Store) -> Result<Result<ModelFile>> {
        Ok(file::read(file.source, file.path, store))
    }

    fn reference(&self, _: &'static Backend) -> &'static Backend {
        &CPU
    }

    fn add_libraries(
        &self,
        backend: &Backend,
        libraries: &mut Libraries,
        store: &Store,
        progress: &Progress,
    ) -> Result<()> {
        libraries.runtime = Some(store.runtime()?);
        if *backend == WEBGPU { webgpu::add_library(libraries, store, progress) } else { Ok(()) }
    }

    fn engine(&self, wanted: &Wanted, store: &Store) -> Result<Option<Engine>> {
        let path = match wanted {
            Wanted::Version(version) => store.runtime_of_version(version)?,
            Wanted::Library(path) => path.clone(),
            _ => return Ok(None),
        };
        Ok(Some(Engine::Library { path, version: None }))
    }

    fn check_version(&self, version: &str) -> Result<()> {
        let numbers = Vec::from_iter(version.split('.').filter_map(|number| number.parse::<u32>().ok()));
        anyhow::ensure!(
            numbers.len() == 3 && numbers[..] >= [1, 23][..],
            "name a whole version of ONNX Runtime from 1.23 on, such as \"1.23.2\""
        );
        Ok(())
    }

    fn check_options(&self, options: &Options, variant: &Place, store: &Store) -> Result<()> {
        config::check(options, variant, store)
    }

    fn check_provider(
        &self,
        backend: &Backend,
        options: &BTreeMap<String, String>,
        place: &Place,
        of_variant: bool,
    ) -> Result<()> {
        match *backend {
            CPU => Err(takes_no_provider_options(backend, place)),
            WEBGPU => webgpu::check(options, place, of_variant),
            _ => Ok(()),
        }
    }

    fn quantize(
        &self,
        file: &ModelFile,
        recipe: &Recipe,
        store: &Store,
        progress: &Progress,
    ) -> Result<Result<(ModelFile, Quantized)>> {
        quantized::copy(file, recipe, store, progress)
    }

    fn node_names(&self, file: &ModelFile) -> Result<Vec<String>> {
        Ok(Graph::read(&file.path)?.model.nodes().into_iter().map(|node| recipe::node_name(node).to_owned()).collect())
    }

    fn graph_tools(&self) -> Option<&'static dyn GraphTools> {
        Some(&Self)
    }
}

impl GraphTools for OnnxRuntime {
    fn denormals(&self, file: &Path) -> Result<Vec<(String, u64)>> {
        Ok(denormals(&Whole::load(file)?.model))
    }

    fn flushing_denormals(&self, options: &Options) -> Option<Options> {
        let mut flushing = options.clone();
        flushing.config.insert(FLUSH_DENORMALS.into(), "1".into());
        (flushing != *options).then_some(flushing)
    }

    fn folds_constants(&self, options: &Options) -> bool {
        config::folds_constants(options)
    }

    fn round_trips(&self, saved: &[u8]) -> Result<RoundTrips> {
        let model = ModelProto::decode(saved).context("cannot read the graph that the runtime saved")?;
        Ok(RoundTrips::of(&model.graph.unwrap_or_default()))
    }

    fn empty_graph(&self, store: &Store) -> Result<EmptyGraph> {
        let bytes = empty::bytes();
        let path = std::path::absolute(store.cache_dir().join(format!("empty-{}.onnx", Hash::of(&bytes).short())))?;
        if !path.is_file() {
            files::replace(&path, &bytes)?;
        }
        crate::assets::cache::touch(&path);
        let feeds = vec![Feed { input: empty::INPUT.into(), tensor: empty::INPUT.into() }];
        let graph = JobGraph { path, feeds, outputs: vec![empty::OUTPUT.into()], ..JobGraph::default() };
        let input = Tensors(vec![(empty::INPUT.into(), Tensor::from_values(DType::F32, vec![1], [1.0])?)]);
        Ok(EmptyGraph { graph, input })
    }

    fn slice(&self, arm: &JobArm, count: usize, folder: &Path, describe: Describe) -> Result<(JobArm, Vec<Described>)> {
        slices::cut(arm, count, folder, describe)
    }
}
