//! The seam between the host and a runtime.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, anyhow};

use super::file::ModelFile;
use super::wgsl::keys::KernelKeys;
use crate::assets::{Source, Store};
use crate::document::Place;
use crate::onnx::{Quantization, Quantized, RoundTrips};
use crate::progress::Progress;
use crate::wire::{
    Backend, Described, Engine, Hash, JobArm, JobGraph, Layout, Libraries, Options, Program, Tensors, Wanted,
};

/// One file of an arm.
pub struct FileRequest<'a> {
    /// As the plan names it.
    pub written: &'a str,
    pub source: &'a Source,
    /// Where `source` was fetched to.
    pub path: &'a Path,
    /// What the plan says of buffers and dispatch, which a shader's own text leaves open.
    pub kernel: &'a KernelKeys<'a>,
    pub options: &'a Options,
    pub wanted: &'a Wanted,
    /// For a runtime that must start a program to read it.
    pub timeout: Duration,
    pub progress: &'a Progress,
}

/// How to quantize one file.
pub struct Recipe<'a> {
    pub to: Quantization,
    /// The nodes that stay fp32, by their whole names.
    pub keep: BTreeSet<String>,
    pub calibration: Option<&'a CalibrationFiles>,
}

/// Tensor files, each of which holds what a graph takes for one pass.
pub struct CalibrationFiles {
    pub files: Vec<PathBuf>,
    pub hash: Hash,
}

/// Where a method gives one result within another, the outer error ends the run and the inner one fails a single arm.
pub trait Runtime: Sync {
    /// Checks that a file is whole, and reads what it takes and gives.
    fn read(&self, file: &FileRequest, store: &Store) -> Result<Result<ModelFile>>;

    /// The backend on which the host runs an arm, to check a device's outputs against.
    fn reference(&self, backend: &'static Backend) -> &'static Backend;

    /// What runs an arm on this machine, fetched if need be. `None` for the job's own libraries.
    fn engine(&self, _: &Wanted, _: &Store) -> Result<Option<Engine>> {
        Ok(None)
    }

    /// What its files mostly have.
    fn usual_layout(&self) -> Layout {
        Layout::Nchw
    }

    /// Refuses a variant's `runtime` that names a version which cannot be used.
    fn check_version(&self, _: &str) -> Result<()> {
        Ok(())
    }

    /// Adds what the agent must load on this machine to run `backend`.
    fn add_libraries(&self, _: &Backend, _: &mut Libraries, _: &Store, _: &Progress) -> Result<()> {
        Ok(())
    }

    /// Refuses a variant's setting that the runtime would ignore.
    fn check_options(&self, _: &Options, _variant: &Place, _: &Store) -> Result<()> {
        Ok(())
    }

    /// The same for a table of `providers`, which is a variant's own or the whole plan's.
    fn check_provider(
        &self,
        backend: &Backend,
        _: &BTreeMap<String, String>,
        place: &Place,
        _of_variant: bool,
    ) -> Result<()> {
        Err(takes_no_provider_options(backend, place))
    }

    /// A quantized copy of a file, and what became of its weights.
    fn quantize(
        &self,
        _: &ModelFile,
        recipe: &Recipe,
        _: &Store,
        _: &Progress,
    ) -> Result<Result<(ModelFile, Quantized)>> {
        Ok(Err(anyhow!("benchctl cannot make `{}` from this kind of file", recipe.to)))
    }

    /// The names by which `keep` can know a file's nodes.
    fn node_names(&self, _: &ModelFile) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// Why it cannot run such an arm, if that is known beforehand.
    fn refusal(&self, _: &Backend, _: Option<Quantization>, _: &Program) -> Option<String> {
        None
    }

    fn graph_tools(&self) -> Option<&'static dyn GraphTools> {
        None
    }
}

pub(super) fn takes_no_provider_options(backend: &Backend, place: &Place) -> anyhow::Error {
    place.name().error(format!("`{backend}` takes no provider options"))
}

/// A model whose pass is one round trip to a GPU and nothing else.
pub struct EmptyGraph {
    pub graph: JobGraph,
    pub input: Tensors,
}

/// Runs an arm once, and gives the types and shapes of its outputs.
pub(crate) type Describe<'a> = &'a mut dyn FnMut(JobArm) -> Result<Vec<Described>>;

/// Looking into a runtime's graphs, and cutting them. The diagnostics that need these pass over a runtime without.
pub trait GraphTools: Sync {
    /// How many denormal numbers each of a file's weights holds, where it holds any.
    fn denormals(&self, file: &Path) -> Result<Vec<(String, u64)>>;

    /// These options with denormal numbers flushed to zero; `None` if they are already.
    fn flushing_denormals(&self, options: &Options) -> Option<Options>;

    /// Whether the runtime is sure to compute, at load, what depends on constants alone.
    fn folds_constants(&self, options: &Options) -> bool;

    /// Where data goes to the host and back, in a graph that the runtime saved with its copies.
    fn round_trips(&self, saved: &[u8]) -> Result<RoundTrips>;

    fn empty_graph(&self, store: &Store) -> Result<EmptyGraph>;

    /// The arm in at most `count` slices, whose files go in `folder`, and the values in its graph.
    fn slice(&self, arm: &JobArm, count: usize, folder: &Path, describe: Describe) -> Result<(JobArm, Vec<Described>)>;
}
