//! Which runtime reads a file, by the ending of its name.

use std::path::Path;

use crate::wire::backend::{CPU, LITERT_CPU, RuntimeId};
use crate::wire::{Backend, Plugin};

const OF_LITERT: &[&str] = &[".tflite", ".litert"];
const OF_ONNX_RUNTIME: &[&str] = &[".onnx", ".ort"];

fn ends_in(file: &str, endings: &[impl AsRef<str>]) -> bool {
    endings.iter().any(|ending| file.to_lowercase().ends_with(ending.as_ref()))
}

pub(crate) fn is_read_by(file: &str, plugin: &Plugin) -> bool {
    ends_in(file, &plugin.formats)
}

/// The backend for a file of a kind that benchctl reads by itself, where the plan lists none for it.
pub(crate) fn reference(file: &str) -> Option<&'static Backend> {
    [(OF_LITERT, &LITERT_CPU), (OF_ONNX_RUNTIME, &CPU)]
        .into_iter()
        .find(|(endings, _)| ends_in(file, endings))
        .map(|(_, backend)| backend)
}

/// Whether `backend`, which is no plugin, reads what `reference` does.
pub(crate) fn reads_alike(backend: &Backend, reference: &Backend) -> bool {
    backend.runtime != RuntimeId::Plugin
        && (backend.runtime == RuntimeId::LiteRt) == (reference.runtime == RuntimeId::LiteRt)
}

/// ONNX Runtime goes by the ending too.
pub(crate) fn is_ort(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("ort"))
}
