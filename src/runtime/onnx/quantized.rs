//! Quantized copies of model files, kept in the cache under a name that their source's content and their recipe decide.

use std::fs;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{file, quantizer};
use crate::assets::{Source, Store, cache};
use crate::files;
use crate::onnx::{self, Layout, Quantized, Whole};
use crate::progress::Progress;
use crate::runtime::file::{ModelFile, Stamp};
use crate::runtime::interface::Recipe;
use crate::wire::Hash;

/// Raised whenever the same source would give another copy, so that older copies are not used.
const RECIPE: u32 = 2;

/// Written last, beside a copy that is whole.
#[derive(Serialize, Deserialize)]
struct Receipt {
    hash: Hash,
    done: Quantized,
}

/// The outer error is the cache's, and the inner one says why this model cannot be quantized.
pub(crate) fn copy(
    source: &ModelFile,
    recipe: &Recipe,
    store: &Store,
    progress: &Progress,
) -> Result<Result<(ModelFile, Quantized)>> {
    let Recipe { to, keep, calibration } = recipe;
    let maker = if to.is_weights_only() { json!(RECIPE) } else { json!(quantizer::version()) };
    let rest = json!([maker, keep, calibration.map(|calibration| &calibration.hash)]).to_string();
    let folder = store.copies().join(format!("{}-{to}-{}", source.hash, Hash::of(rest.as_bytes()).short()));
    let (path, receipt_path) = (folder.join("model.onnx"), folder.join("receipt.json"));
    let read_back = || file::read(&Source::Path(path.clone()), &path, store);
    files::create_folder(&folder)?;
    // A copy that was made again would look changed to a run that is timing it.
    let _lock = files::lock(&folder.join("lock"), || progress.check())?;
    let receipt = fs::read(&receipt_path).ok().and_then(|bytes| serde_json::from_slice::<Receipt>(&bytes).ok());
    if let Some(receipt) = receipt
        && let Ok(copy) = read_back()
        && copy.hash == receipt.hash
    {
        cache::touch(&receipt_path);
        return Ok(Ok((copy, receipt.done)));
    }

    let made = match to.is_weights_only() {
        true => Whole::load(&source.path)
            .and_then(|mut whole| Ok((onnx::quantize(&mut whole.model, *to, keep, progress)?, whole))),
        false => quantizer::run(source, recipe, store, progress)?,
    };
    progress.check()?;
    source.stamps.iter().try_for_each(Stamp::ensure_unchanged)?;
    let (done, whole) = match made {
        Ok(made) => made,
        Err(error) => return Ok(Err(error)),
    };
    whole.save(&path, Layout::Inline)?;
    let copy = read_back()?;
    let receipt = Receipt { hash: copy.hash.clone(), done };
    files::replace(&receipt_path, &serde_json::to_vec(&receipt)?)?;
    store.trim_copies()?;
    Ok(Ok((copy, receipt.done)))
}
