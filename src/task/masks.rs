//! Masks: from an output to a class for each pixel, and the overlap of each class in two arms.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Result, bail, ensure};

use super::image::{Export, Placement};
use super::vectors::is_probability;
use crate::signature::{Port, Signature};
use crate::wire::Tensor;

/// The class that stands for no object. It fills most images, so its overlap would flatter any mask.
const BACKGROUND: i64 = 0;

/// No logit of a class comes near this, and the brightest pixels of most pictures pass it.
const BRIGHT: f64 = 100.0;

/// How many times wider or narrower than its image a mask may be.
const MOST_SKEW: f64 = 3.0;

/// What the model's names and metadata say that `output` holds, where that is no mask of classes.
pub(super) fn other_purpose(signature: &Signature, output: &Port) -> Option<&'static str> {
    let has = |port: &Port, words: &[&str]| words.iter().any(|word| port.name.to_lowercase().contains(word));
    match Export::of(signature).task() {
        Some("depth") => Some("depths"),
        Some("classify") => Some("a score for each class"),
        Some(task) if task != "semantic" => Some("a list of objects"),
        _ if has(output, &["depth", "disparity"]) => Some("depths"),
        _ if has(output, &["reconstruction"]) => Some("an image"),
        _ if has(output, &["hidden_state", "embed"]) => Some("features"),
        _ if signature.outputs.iter().any(|port| has(port, &["queries", "pred_boxes"])) => Some("a list of objects"),
        _ => None,
    }
}

/// The part of the tensor that shows the image, across and down.
pub(crate) fn unpadded(placement: &Placement) -> [Range<f64>; 2] {
    [0, 1].map(|axis| {
        let (start, length) = (placement.offset[axis], placement.original[axis] as f64 * placement.scale[axis]);
        start.max(0.0)..(start + length).min(placement.tensor[axis] as f64)
    })
}

/// What an output's numbers mean.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reading {
    Argmax,
    Labels,
    Probabilities,
    Logits,
}

/// How to read one image's masks. The baseline's output decides it for every arm.
pub struct Reader {
    pub reading: Reading,
    /// Whether the baseline could have called a pixel background. As logits, depths and pictures never do.
    pub has_background: bool,
    channels: usize,
    channel_step: usize,
    /// Where the first channel lies, for each pixel that shows the image and not its padding.
    pixels: Vec<usize>,
}

impl Reader {
    pub fn new(name: &str, baseline: &Tensor, placement: &Placement) -> Result<Self> {
        let [across, down] = placement.tensor.map(|side| side as f64);
        let skew = |height: usize, width: usize| (width as f64 / height as f64 * down / across).ln().abs();
        let (channels, height, width, channels_last) = match *baseline.shape() {
            ref shape if shape.contains(&0) => bail!("`{name}` is empty: {shape:?}"),
            [_, height, width, channels] if skew(height, width) < skew(width, channels) => {
                (channels, height, width, true)
            }
            [_, channels, height, width] => (channels, height, width, false),
            [_, height, width] | [height @ (2..), width] => (1, height, width, false),
            ref shape => bail!("`{name}` is {shape:?}, not a mask such as [1, classes, height, width]; check `output`"),
        };
        ensure!(
            skew(height, width) <= MOST_SKEW.ln() || height == width,
            "`{name}` is {:?}, not a mask: it has not the shape of the image; check `output`",
            baseline.shape()
        );
        let (pixel_step, channel_step) = if channels_last { (channels, 1) } else { (1, height * width) };
        let frame = &unpadded(placement);
        let shown = |axis: usize, cells: usize| {
            let size = placement.tensor[axis] as f64 / cells as f64;
            (0..cells).filter(move |&cell| frame[axis].contains(&((cell as f64 + 0.5) * size)))
        };
        let pixels = shown(1, height).flat_map(|y| shown(0, width).map(move |x| (y * width + x) * pixel_step));
        let values = baseline.values();
        let reading = match channels {
            2.. => Reading::Argmax,
            _ if !baseline.dtype().is_float() => Reading::Labels,
            _ if values.clone().all(is_probability) => Reading::Probabilities,
            _ if values.clone().all(|value| value >= 0.0 && value.fract() == 0.0) => Reading::Labels,
            _ => Reading::Logits,
        };
        if channels > 1 && baseline.dtype().is_float() {
            let highest = values.clone().fold(0.0, f64::max);
            let is_picture = channels == 3
                && (width as f64 > across || highest > BRIGHT && values.clone().all(|value| value >= 0.0));
            let pixel_total = values.clone().sum::<f64>() / (values.clone().count() / channels) as f64;
            let stands_alone = highest > 0.0 && values.clone().all(is_probability) && (pixel_total - 1.0).abs() > 0.25;
            ensure!(
                !is_picture && !stands_alone,
                "the channels of `{name}` are neither logits nor probabilities that add up to 1, so the highest is no \
                 class: it may be a picture, or a mask for each channel. Use task = \"tensors\""
            );
        }
        let has_background = reading != Reading::Logits || values.clone().any(|value| value < 0.0);
        Ok(Self { reading, has_background, channels, channel_step, pixels: pixels.collect() })
    }

    /// The class of each pixel. `output` has the baseline's shape.
    pub fn classes(&self, output: &Tensor, threshold: f64) -> Vec<i64> {
        let values: Vec<f64> = output.values().collect();
        let least_logit = (threshold / (1.0 - threshold)).ln();
        let class = |&at: &usize| match self.reading {
            Reading::Argmax => {
                let score = |channel: usize| values[at + channel * self.channel_step];
                (1..self.channels).fold(0, |best, next| if score(next) > score(best) { next } else { best }) as i64
            }
            Reading::Labels => values[at].round() as i64,
            Reading::Probabilities => (values[at] > threshold).into(),
            Reading::Logits => (values[at] > least_logit).into(),
        };
        self.pixels.iter().map(class).collect()
    }
}

/// The pixels of one class.
#[derive(Debug, Clone, Copy, Default)]
pub struct Overlap {
    pub baseline: usize,
    pub arm: usize,
    shared: usize,
}

impl Overlap {
    pub fn iou(self) -> f64 {
        self.shared as f64 / (self.baseline + self.arm - self.shared) as f64
    }
}

/// For each class but the background that either mask has.
pub fn overlaps(baseline: &[i64], arm: &[i64]) -> BTreeMap<i64, Overlap> {
    let mut classes = BTreeMap::<i64, Overlap>::new();
    for (&expected, &found) in baseline.iter().zip(arm) {
        classes.entry(found).or_default().arm += 1;
        let class = classes.entry(expected).or_default();
        class.baseline += 1;
        class.shared += usize::from(expected == found);
    }
    classes.remove(&BACKGROUND);
    classes
}
