//! Makes the quantized copies of a variant's files.

use std::collections::BTreeSet;

use anyhow::{Context, Result};

use super::calibration::Feeds;
use crate::assets::Store;
use crate::onnx::{Quantization, Quantized};
use crate::plan::{Arm, Model};
use crate::progress::Progress;
use crate::runtime::{self, ModelFile, Recipe};
use crate::text::closest;

/// One result for each of `files`. The outer error is a mistake in the plan, or the cache's.
pub(super) fn copies(
    model: &Model,
    (arm, to): (&Arm, Quantization),
    files: &[ModelFile],
    feeds: Option<&Feeds>,
    store: &Store,
    progress: &Progress,
) -> Result<Vec<Result<(ModelFile, Quantized)>>> {
    let runtime = runtime::of(arm.backend);
    let names = files.iter().filter(|_| !arm.keep.is_empty()).map(|file| runtime.node_names(file));
    let names = names.collect::<Result<Vec<_>>>()?;
    let place = model.place.key("variants").key(&arm.variant).key("keep");
    let kept = expand(&arm.keep, &names.concat()).map_err(|error| place.blame(error))?;
    let copy = |(index, (file, named)): (usize, (&ModelFile, &crate::data::Named))| {
        let calibration = feeds.filter(|feeds| feeds.graph == index).map(|feeds| &feeds.files);
        // A decoder's inputs depend on its own earlier outputs, so only its encoder is calibrated.
        let to = if feeds.is_some() && calibration.is_none() { Quantization::Int8Dynamic } else { to };
        let keep = names.get(index).into_iter().flatten().filter(|name| kept.contains(*name)).cloned().collect();
        Ok(runtime.quantize(file, &Recipe { to, keep, calibration }, store, progress)?.context(named.written.clone()))
    };
    files.iter().zip(arm.files()).enumerate().map(copy).collect()
}

/// The nodes that these names or patterns stand for.
fn expand(patterns: &[String], nodes: &[String]) -> Result<BTreeSet<String>> {
    let (all, mut kept) = (BTreeSet::from_iter(nodes), BTreeSet::new());
    for pattern in patterns {
        if all.contains(pattern) {
            kept.insert(pattern.clone());
            continue;
        }
        let parts = Vec::from_iter(pattern.split('*').map(regex::escape));
        let regex = regex::Regex::new(&format!("(?s)^{}$", parts.join(".*")))?;
        let mut named = nodes.iter().filter(|name| regex.is_match(name)).cloned().peekable();
        named.peek().with_context(|| match closest(pattern, nodes) {
            Some(meant) => format!("`keep` has `{pattern}`, which names no node; did you mean `{meant}`?"),
            None => format!("`keep` has `{pattern}`, which names no node; `*` stands for any characters"),
        })?;
        kept.extend(named);
    }
    Ok(kept)
}
