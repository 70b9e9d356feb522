//! Unity Sentis, which runs ONNX files that were built into a player.

use anyhow::Result;

use super::file::ModelFile;
use super::interface::{FileRequest, Recipe, Runtime};
use super::onnx::{file, quantized};
use crate::assets::Store;
use crate::onnx::{Quantization, Quantized};
use crate::progress::Progress;
use crate::wire::backend::{CPU, SENTIS_PIXEL};
use crate::wire::{Backend, Program};

pub(crate) struct Sentis;

impl Runtime for Sentis {
    fn read(&self, file: &FileRequest, store: &Store) -> Result<Result<ModelFile>> {
        Ok(file::read(file.source, file.path, store))
    }

    fn reference(&self, _: &'static Backend) -> &'static Backend {
        &CPU
    }

    /// The player quantizes by itself. This copy, made with the same arithmetic, is what its outputs are checked against.
    fn quantize(
        &self,
        file: &ModelFile,
        recipe: &Recipe,
        store: &Store,
        progress: &Progress,
    ) -> Result<Result<(ModelFile, Quantized)>> {
        quantized::copy(file, recipe, store, progress)
    }

    fn refusal(&self, backend: &Backend, quantize: Option<Quantization>, program: &Program) -> Option<String> {
        if *backend == SENTIS_PIXEL && quantize.is_some() {
            return Some("GPUPixel does not run quantized models".into());
        }
        (*program != Program::Single).then(|| "the Unity probe cannot run a decode loop or a stream".into())
    }
}
