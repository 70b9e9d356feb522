//! What the exporters of Ultralytics and of YOLOv5 write into a model's metadata.

use std::sync::LazyLock;

use regex::Regex;

use super::keys::{Fitting, ImageKeys, PerChannel, Size};
use crate::signature::Signature;

const TASKS: [&str; 7] = ["detect", "segment", "semantic", "depth", "classify", "pose", "obb"];

/// Its values are written as Python prints them.
#[derive(Clone, Copy)]
pub struct Export<'a>(&'a Signature);

impl<'a> Export<'a> {
    pub fn of(signature: &'a Signature) -> Self {
        Self(signature)
    }

    fn get(self, key: &str) -> Option<&'a str> {
        self.0.metadata.get(key).map(String::as_str)
    }

    pub fn task(self) -> Option<&'a str> {
        self.get("task").filter(|task| TASKS.contains(task))
    }

    /// From `names`, as in `{0: 'person', 1: 'bicycle'}`.
    pub fn classes(self) -> Option<usize> {
        static KEY: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"[{,]\s*"?\d+"?:\s*['"]"#).expect("the pattern is valid"));
        Some(KEY.find_iter(self.get("names")?).count()).filter(|&count| count > 0)
    }

    /// Whether the graph gives finished boxes, and not candidates.
    pub(crate) fn is_end_to_end(self) -> bool {
        self.get("end2end") == Some("True") || self.get("args").is_some_and(|args| args.contains("'nms': True"))
    }

    pub(crate) fn is_rt_detr(self) -> bool {
        self.get("head") == Some("RTDETRDecoder")
    }

    /// How the exporter's own predictor prepares an image.
    pub(super) fn image(self) -> Option<ImageKeys> {
        // YOLOv5 writes no task, and its classifiers, whose output has two axes, take other values than its detectors.
        let gives_rows = self.0.outputs.first()?.shape.as_ref().is_some_and(|shape| shape.len() == 3);
        let is_yolov5 = gives_rows && self.get("stride").is_some() && self.get("names").is_some();
        let task = self.task().filter(|_| self.get("names").is_some()).or(is_yolov5.then_some("detect"))?;
        let size = self.get("imgsz").and_then(|pair| serde_json::from_str::<[usize; 2]>(pair).ok());
        let fit = match task {
            "classify" => Fitting::Crop,
            _ if self.is_rt_detr() => Fitting::Stretch,
            _ => Fitting::Letterbox,
        };
        Some(ImageKeys { size: size.map(|[height, width]| Size::Pair([width, height])), fit: Some(fit), ..fractions() })
    }
}

/// Values from 0 to 1.
pub fn fractions() -> ImageKeys {
    ImageKeys { mean: Some(PerChannel::All(0.0)), std: Some(PerChannel::All(1.0)), ..ImageKeys::default() }
}
