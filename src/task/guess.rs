//! Guesses a model's task from the names and shapes of its inputs and outputs.

use super::boxes::layout::is_detector;
use super::image::Export;
use super::masks::other_purpose;
use crate::signature::{Dim, Port, Signature};
use crate::wire::DType;

/// What a model seems to be for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Guess {
    pub task: &'static str,
    pub takes: Takes,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Takes {
    Text,
    Images,
    Recordings,
}

impl Takes {
    pub fn words(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Images => "images",
            Self::Recordings => "recordings",
        }
    }
}

fn rank(port: &Port) -> Option<usize> {
    port.shape.as_ref().map(Vec::len)
}

fn named(ports: &[Port], words: &[&str]) -> bool {
    ports.iter().any(|port| words.iter().any(|word| port.name.to_lowercase().contains(word)))
}

fn is_image(port: &Port) -> bool {
    let channels = |dim: &Dim| matches!(dim, Dim::Fixed(1 | 3));
    let by_shape = matches!(port.shape.as_deref(), Some([_, first, _, last]) if channels(first) || channels(last));
    rank(port) == Some(4) && (by_shape || named(std::slice::from_ref(port), &["pixel", "image"]))
}

/// A denoiser or an upscaler gives as many channels as it takes, and only a name tells a mask from that.
fn may_be_picture(input: &Port, output: &Port) -> bool {
    let size = |port: &Port, axis: usize| port.shape.as_ref().and_then(|shape| shape.get(axis).cloned());
    let keeps_channels =
        |axis| matches!(size(input, axis), Some(Dim::Fixed(1 | 3))) && size(input, axis) == size(output, axis);
    [1, 3].into_iter().any(keeps_channels) && !named(std::slice::from_ref(output), &["mask", "seg", "logit", "label"])
}

/// `None` where only `tensors` fits.
pub fn guess(signature: &Signature) -> Option<Guess> {
    let Signature { inputs, outputs, .. } = signature;
    let first = outputs.first()?;
    let gives_vectors = named(outputs, &["embed", "hidden_state", "pooler", "feature"]) && first.name != "logits";
    let takes_ids = inputs.iter().any(|port| port.name == "input_ids" && !port.dtype.is_some_and(DType::is_float));
    let has_cache = named(inputs, &["past"]) || named(outputs, &["present"]);
    let has_state = inputs.iter().any(|port| matches!(&*port.name, "state" | "h" | "c" | "h0" | "c0"));
    let (task, takes) = if named(inputs, &["input_features", "encoder_hidden_states"]) {
        ("speech", Takes::Recordings)
    } else if takes_ids && has_cache && (!gives_vectors || named(outputs, &["logit"])) {
        ("generation", Takes::Text)
    } else if takes_ids && gives_vectors {
        ("embedding", Takes::Text)
    } else if takes_ids && rank(first) == Some(2) && outputs.len() == 1 {
        ("classification", Takes::Text)
    } else if has_state && inputs.iter().any(|port| rank(port) == Some(2)) {
        ("stream", Takes::Recordings)
    } else if inputs.first().is_some_and(is_image) {
        let task = match rank(first)? {
            _ if is_detector(signature) => "detection",
            _ if Export::of(signature).task().is_some_and(|task| !["classify", "semantic"].contains(&task)) => {
                return None;
            }
            _ if named(outputs, &["boxes"]) => return None,
            _ if gives_vectors => "embedding",
            2 => "classification",
            _ if other_purpose(signature, first).is_some() => return None,
            3 if named(outputs, &["mask", "label"]) || Export::of(signature).task().is_some() => "segmentation",
            4 if may_be_picture(&inputs[0], first) && Export::of(signature).task().is_none() => return None,
            4 => "segmentation",
            _ => return None,
        };
        (task, Takes::Images)
    } else {
        return None;
    };
    Some(Guess { task, takes })
}
