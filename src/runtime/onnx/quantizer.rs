//! ONNX Runtime's own quantizer, which is Python. `quantizer.py` holds the recipes.

use anyhow::{Context, Result};
use indexmap::IndexSet;
use serde_json::json;

use crate::assets::{Python, Store};
use crate::files;
use crate::onnx::{Graph, Quantized, Unfit, Whole, recipe};
use crate::progress::Progress;
use crate::runtime::file::ModelFile;
use crate::runtime::interface::Recipe;
use crate::wire::Hash;

/// As an entry names it.
pub(crate) const QUANTIZER: &str = "onnxruntime 1.32.0";

const PINS: &[&str] = &[
    "onnxruntime==1.32.0",
    "onnx==1.24.0",
    "onnx_ir==1.2.0",
    "numpy==2.4.6",
    "ml_dtypes==0.7.0",
    "protobuf==7.37.1",
    "sympy==1.14.0",
    "mpmath==1.3.0",
    "packaging==26.4",
    "flatbuffers==26.12.11",
    "typing_extensions==4.16.0",
];

const SCRIPT: &str = include_str!("quantizer.py");

/// Of all that decides what it makes of a request.
pub(crate) fn version() -> Hash {
    Hash::of((PINS.concat() + SCRIPT).as_bytes())
}

pub(crate) fn install(store: &Store) -> Result<Python> {
    store.python("quantizer", PINS)
}

/// The inner error says why this model cannot be quantized.
pub(super) fn run(
    source: &ModelFile,
    wanted: &Recipe,
    store: &Store,
    progress: &Progress,
) -> Result<Result<(Quantized, Whole)>> {
    let before = Graph::read(&source.path)?.model;
    if let Err(error) = recipe::ensure_fp32(&before) {
        return Ok(Err(error));
    }
    let (python, scratch) = (install(store)?, store.scratch()?);
    progress.phase(format!("quantizing to {}", wanted.to));
    // ONNX refuses external data behind a link, which is how the hub's cache holds it.
    let plain = scratch.path().join("source.onnx");
    let path = match source.external.is_empty() {
        true => &source.path,
        false => Whole::load(&source.path)?.save(&plain, crate::onnx::Layout::External).map(|_| &plain)?,
    };
    let calibration = wanted.calibration.map(|calibration| &calibration.files);
    let request = json!({ "source": path, "output": "output.onnx", "to": wanted.to, "keep": wanted.keep, "calibration": calibration });
    files::replace(&scratch.path().join("request.json"), request.to_string().as_bytes())?;
    let ran = store.run_python(&python, SCRIPT, scratch.path(), progress)?.context("ONNX Runtime's quantizer failed");
    Ok(ran.and_then(|()| Whole::load(&scratch.path().join("output.onnx"))).map(|whole| {
        let tensors = recipe::narrow_matrices(&whole.model).saturating_sub(recipe::narrow_matrices(&before));
        let weights =
            |model| IndexSet::<_>::from_iter(recipe::weighted(model).into_iter().flat_map(|node| node.weights));
        let left = (&weights(&before) & &weights(&whole.model)).into_iter();
        (Quantized { tensors, left: left.map(|(name, _)| (name, Unfit::Kept)).collect() }, whole)
    }))
}
