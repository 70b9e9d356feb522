//! A variant's files: fetched, checked, quantized where the plan says so, sized and hashed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

use super::answers::failure;
use super::calibration::{self, Calibrated};
use super::quantizing;
use crate::assets::Store;
use crate::data::Named;
use crate::onnx::Quantized;
use crate::plan::{Arm, Calibration, Model};
use crate::progress::Progress;
use crate::runtime::ports::{self, Hint};
use crate::runtime::{self, FileRequest, ModelFile, Stamp};
use crate::signature::Signature;
use crate::task::wiring::Signatures;
use crate::text::Redactable;
use crate::wire::{Conversion, Hash};

pub(crate) struct VariantFiles {
    /// In the order of [`Arm::files`].
    pub files: Vec<ModelFile>,
    /// Where they are quantized copies, the hash of their sources.
    pub source_hash: Option<Hash>,
    /// What became of each copy's weights.
    pub quantized: Vec<Quantized>,
    pub calibrated: Option<Calibrated>,
    /// For the ports of the first file.
    pub conversions: BTreeMap<String, Conversion>,
}

impl VariantFiles {
    /// A file that cannot be had is a mistake in the plan, and the outer error. One that is damaged
    /// fails only its own arm, and is the inner one.
    pub(crate) fn read(
        model: &Model,
        arm: &Arm,
        timeout: Duration,
        store: &Store,
        progress: &Progress,
    ) -> Result<Result<Self, Redactable>> {
        let (runtime, kernel) = (runtime::of(arm.backend), &model.kernel_keys(arm));
        let (mut files, mut paths) = (Vec::new(), Vec::new());
        for Named { written, source, place } in arm.files() {
            let path = store.fetch(source).map_err(|error| place.blame(error))?;
            let request = FileRequest {
                written,
                source,
                path: &path,
                kernel,
                options: &arm.options,
                wanted: &arm.wanted,
                timeout,
                progress,
            };
            files.push(runtime.read(&request, store).map_err(|error| place.blame(error))?);
            paths.push(path);
        }
        let originals = match all_of(files, &paths, arm) {
            Ok(files) => {
                Self { files, source_hash: None, quantized: Vec::new(), calibrated: None, conversions: BTreeMap::new() }
            }
            Err(error) => return Ok(Err(error)),
        };
        let Some(to) = arm.quantize else { return Ok(Ok(originals)) };

        let calibrate = |wanted: &Calibration| {
            let prepared = calibration::prepare(model, wanted, &originals.signatures(arm), store, progress);
            prepared.map_err(|error| model.place.key("variants").key(&arm.variant).key("calibration").blame(error))
        };
        let (calibrated, feeds) = arm.calibration.as_ref().map(calibrate).transpose()?.unzip();
        let copies = quantizing::copies(model, (arm, to), &originals.files, feeds.as_ref(), store, progress)?;
        Ok(all_of(copies, &paths, arm).map(|copies| {
            let (files, quantized): (_, Vec<Quantized>) = copies.into_iter().unzip();
            let warnings = quantized.iter().flat_map(|done| match arm.backend.is_in_player() {
                true => Vec::from_iter(done.warnings_for_sentis()),
                false => Vec::from_iter(done.warnings()),
            });
            warnings.for_each(|warning| progress.warn(format!("{}: {warning}", arm.name())));
            let source_hash = Some(Hash::combine(originals.files.iter().map(|file| &file.hash)));
            Self { files, source_hash, quantized, calibrated, conversions: BTreeMap::new() }
        }))
    }

    /// A quantized variant in which every weight stayed fp32 would be measured under a false name.
    pub(crate) fn ensure_quantized(&self) -> Result<()> {
        if self.source_hash.is_some() { Quantized::ensure_any(&self.quantized) } else { Ok(()) }
    }

    /// Presents its ports as the `baseline` has them. The baseline itself gets `None`.
    pub(crate) fn align(&mut self, arm: &Arm, baseline: Option<(&Arm, &Signature)>) -> Result<()> {
        let hint = |arm: &Arm| Hint { stated: arm.layout, usual: runtime::of(arm.backend).usual_layout() };
        let file = &mut self.files[0];
        if file.is_like_baseline {
            file.signature = baseline
                .context("the baseline's plugin needs a `command`, to read its file on this machine")?
                .1
                .clone();
        }
        anyhow::ensure!(
            !file.is_like_baseline || file.signature.vocabulary.is_none(),
            "its plugin needs a `command`, so that its vocabulary can be checked on this machine"
        );
        let ports = baseline.map_or([&[][..]; 2], |(_, signature)| [&signature.inputs, &signature.outputs]);
        self.conversions = ports::align(file, hint(arm), ports, hint(baseline.map_or(arm, |(arm, _)| arm)))?;
        Ok(())
    }

    pub(crate) fn signatures(&self, arm: &Arm) -> Signatures<'_> {
        let mut rest = self.files[1..].iter().map(|file| &file.signature);
        let encoder = arm.encoder.as_ref().and_then(|_| rest.next());
        Signatures { main: &self.files[0].signature, encoder, with_past: rest.next() }
    }

    pub(crate) fn stamps(&self) -> impl Iterator<Item = &Stamp> {
        self.files.iter().flat_map(|file| &file.stamps)
    }
}

/// What came of each of an arm's files, or the first error.
fn all_of<T>(results: Vec<Result<T>>, paths: &[PathBuf], arm: &Arm) -> Result<Vec<T>, Redactable> {
    let each = results.into_iter().zip(paths).zip(arm.files());
    each.map(|((result, path), named)| result.map_err(|error| as_written(&failure(format!("{error:#}")), path, named)))
        .collect()
}

/// Calls the file at `path` as the plan does, and in public by its own name alone.
pub(crate) fn as_written(message: &Redactable, path: &Path, named: &Named) -> Redactable {
    let folder = path.parent().filter(|folder| folder.is_absolute() && folder.parent().is_some());
    let rename = |message: &str, name: &str| {
        // The plan's name may itself be the path, so the folder is taken out of the rest alone.
        let parts = message
            .split(&*path.to_string_lossy())
            .map(|part| match folder {
                Some(folder) => part.replace(&format!("{}{}", folder.display(), std::path::MAIN_SEPARATOR), ""),
                None => part.to_owned(),
            })
            .collect::<Vec<_>>();
        parts.join(name)
    };
    let file_name = named.written.rsplit(['/', '\\']).next().unwrap_or_default();
    let beside = named.written.strip_suffix(file_name).filter(|folder| folder.contains(".."));
    let public = |message: &str| {
        let message = rename(message, file_name);
        beside.map_or(message.clone(), |folder| message.replace(folder, ""))
    };
    message.map_each(|whole| rename(whole, &named.written), public)
}
