//! A variant's files: fetched, checked, quantized where the plan says so, sized and hashed.

use std::path::Path;

use anyhow::{Context, Result};

use crate::assets::Store;
use crate::data::Named;
use crate::plan::{Arm, Model};
use crate::progress::Progress;
use crate::runtime::{self, FileRequest, ModelFile, Stamp};
use crate::task::wiring::Signatures;
use crate::text::Redactable;
use crate::wire::Hash;

pub(crate) struct VariantFiles {
    /// In the order of [`Arm::files`].
    pub files: Vec<ModelFile>,
    /// Where they are quantized copies, the hash of their sources.
    pub source_hash: Option<Hash>,
}

impl VariantFiles {
    /// A file that cannot be had is a mistake in the plan, and the outer error. One that is damaged
    /// fails only its own arm, and is the inner one.
    pub(crate) fn read(
        model: &Model,
        arm: &Arm,
        store: &Store,
        progress: &Progress,
    ) -> Result<Result<Self, Redactable>> {
        let (runtime, kernel) = (runtime::of(arm.backend), &model.kernel_keys(arm));
        let (mut files, mut sources) = (Vec::new(), Vec::new());
        for named @ Named { written, source, place } in arm.files() {
            let path = &store.fetch(source).map_err(|error| place.blame(error))?;
            let request = FileRequest { written, source, path, kernel };
            let mut file = runtime.read(&request, store).map_err(|error| place.blame(error))?;
            if let (Ok(original), Some(to)) = (&file, arm.quantize) {
                sources.push(original.hash.clone());
                let made = runtime.quantize(original, to, store, progress)?;
                file = made.context(written.clone()).map(|(copy, warnings)| {
                    warnings.iter().for_each(|warning| progress.warn(format!("{}: {warning}", arm.name())));
                    copy
                });
            }
            files.push(file.map_err(|error| as_written(&format!("{error:#}").into(), path, named)));
        }
        let source_hash = arm.quantize.map(|_| Hash::combine(&sources));
        Ok(files.into_iter().collect::<Result<_, _>>().map(|files| Self { files, source_hash }))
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
