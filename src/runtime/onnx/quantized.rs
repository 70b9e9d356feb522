//! Quantized copies of model files, kept in the cache under a name that their source's content decides.

use std::fs;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::file;
use crate::assets::{Source, Store};
use crate::files;
use crate::onnx::{self, Layout, Quantization, Quantized, Whole};
use crate::progress::Progress;
use crate::runtime::file::{ModelFile, Stamp};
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
    to: Quantization,
    store: &Store,
    progress: &Progress,
) -> Result<Result<(ModelFile, Quantized)>> {
    let folder = store.cache_dir().join("quantized").join(format!("{}-{to}-{RECIPE}", source.hash));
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
        return Ok(Ok((copy, receipt.done)));
    }

    let made = Whole::load(&source.path).and_then(|mut whole| {
        let done = onnx::quantize(&mut whole.model, to, progress)?;
        done.ensure_any().map(|()| (done, whole))
    });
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
    Ok(Ok((copy, receipt.done)))
}
