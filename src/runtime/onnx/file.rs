//! An ONNX file with its external data.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::assets::{Source, Store};
use crate::onnx::Graph;
use crate::runtime::file::{ModelFile, Stamp};

/// `path` is where `source` was fetched to.
pub(crate) fn read(source: &Source, path: &Path, store: &Store) -> Result<ModelFile> {
    let mut stamps = vec![Stamp::of(path)?];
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
