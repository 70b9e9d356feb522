//! An ONNX file with its external data.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::ort_format;
use crate::assets::{Source, Store};
use crate::onnx::Graph;
use crate::runtime::file::{ModelFile, Stamp, read_whole};
use crate::runtime::formats;

/// `path` is where `source` was fetched to.
pub(crate) fn read(source: &Source, path: &Path, store: &Store) -> Result<ModelFile> {
    let mut stamps = vec![Stamp::of(path)?];
    if formats::is_ort(path) {
        let signature = read_whole(path).and_then(|bytes| ort_format::signature(&bytes));
        return ModelFile::new(stamps, signature.with_context(|| format!("cannot read {}", path.display()))?, store);
    }
    let graph = Graph::read(path)?;
    let external = fetch_external(&graph, source, store)?;
    graph.check_external(path)?;
    for location in &external {
        stamps.push(Stamp::of(&path.with_file_name(location))?);
    }
    Ok(ModelFile { external, ..ModelFile::new(stamps, graph.signature, store)? })
}

/// A model's path on this machine, with its external data beside it.
pub fn fetch_model(source: &Source, store: &Store) -> Result<PathBuf> {
    let path = store.fetch(source)?;
    fetch_external(&Graph::read(&path)?, source, store)?;
    Ok(path)
}

fn fetch_external(graph: &Graph, source: &Source, store: &Store) -> Result<Vec<String>> {
    let external = graph.external_files()?;
    if matches!(source, Source::Hub(_)) {
        for location in &external {
            store.fetch(&source.sibling(location)).context("cannot fetch the model's external data")?;
        }
    }
    Ok(external)
}
