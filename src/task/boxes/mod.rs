//! Boxes that a detector found: how they overlap, and which of two arms' boxes are the same.

pub(super) mod detr;
pub(super) mod layout;
mod table;
pub(super) mod yolo;

use std::cmp::Ordering;

/// The least IoU at which two boxes are one object, as in PASCAL VOC and COCO's AP50.
pub(crate) const MATCH_IOU: f64 = 0.5;

/// The most boxes that suppression keeps for an image, as in Ultralytics' own predictor.
const MOST_KEPT: usize = 300;

/// How a detector's outputs hold its boxes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Deserialize, schemars::JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Boxes {
    #[serde(alias = "yolov7")]
    Yolov5,
    Yolov8,
    Yolov10,
    Yolox,
    Detr,
    #[serde(alias = "rt-detr")]
    DetrSigmoid,
}

impl Boxes {
    /// Whether the model gives candidates, of which several cover each object.
    pub(super) fn needs_suppression(self) -> bool {
        matches!(self, Self::Yolov5 | Self::Yolov8 | Self::Yolox)
    }
}

/// Left, top, right and bottom.
type Corners = [f64; 4];

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Found {
    pub class: i64,
    pub score: f64,
    pub corners: Corners,
}

/// One of the baseline's boxes and one of the arm's, by position.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Pair {
    pub baseline: usize,
    pub arm: usize,
    pub iou: f64,
}

fn area([left, top, right, bottom]: Corners) -> f64 {
    (right - left).max(0.0) * (bottom - top).max(0.0)
}

pub fn iou(a: Corners, b: Corners) -> f64 {
    let shared = area([a[0].max(b[0]), a[1].max(b[1]), a[2].min(b[2]), a[3].min(b[3])]);
    if shared > 0.0 { shared / (area(a) + area(b) - shared) } else { 0.0 }
}

/// The boxes that score over `threshold` and have an area, best first. The order in which they came leaves no trace.
pub(crate) fn ranked(mut boxes: Vec<Found>, threshold: f64) -> Vec<Found> {
    boxes.retain(|found| found.score > threshold && area(found.corners) > 0.0);
    let key = |found: &Found| (-found.score, found.class, found.corners);
    boxes.sort_by(|a, b| key(a).partial_cmp(&key(b)).unwrap_or(Ordering::Equal));
    boxes
}

/// Drops each box that overlaps a better one of its class by more than `most_iou`.
pub(crate) fn suppress(ranked: Vec<Found>, most_iou: f64) -> Vec<Found> {
    let mut kept: Vec<Found> = Vec::new();
    for found in ranked {
        let repeats = |better: &Found| better.class == found.class && iou(better.corners, found.corners) > most_iou;
        if kept.len() < MOST_KEPT && !kept.iter().any(repeats) {
            kept.push(found);
        }
    }
    kept
}

/// Pairs ranked boxes one to one within a class, those that overlap most first.
pub fn pair(baseline: &[Found], arm: &[Found]) -> Vec<Pair> {
    let mut pairs = Vec::new();
    for (at, expected) in baseline.iter().enumerate() {
        let alike = arm.iter().enumerate().filter(|(_, found)| found.class == expected.class);
        let alike = alike.map(|(arm, found)| Pair { baseline: at, arm, iou: iou(expected.corners, found.corners) });
        pairs.extend(alike.filter(|pair| pair.iou >= MATCH_IOU));
    }
    pairs.sort_by(|a, b| b.iou.total_cmp(&a.iou));
    let (mut baseline_free, mut arm_free) = (vec![true; baseline.len()], vec![true; arm.len()]);
    pairs.retain(|pair| {
        let free = baseline_free[pair.baseline] && arm_free[pair.arm];
        if free {
            (baseline_free[pair.baseline], arm_free[pair.arm]) = (false, false);
        }
        free
    });
    pairs
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn strip(class: i64, left: f64) -> Found {
        Found { class, score: 0.9, corners: [left, 0.0, left + 10.0, 1.0] }
    }

    #[test]
    fn a_box_is_matched_once_within_its_class_and_to_its_nearest() {
        let pairs =
            pair(&[strip(0, 0.0), strip(0, 2.0), strip(0, 50.0)], &[strip(0, 2.0), strip(1, 0.0), strip(0, 54.0)]);
        assert_eq!(pairs, [Pair { baseline: 1, arm: 0, iou: 1.0 }]);
    }

    /// On a coarse grid and with one score, so that ties are common.
    fn strips() -> impl Strategy<Value = Vec<Found>> {
        prop::collection::vec((0..2i64, 0..8u8).prop_map(|(class, left)| strip(class, left.into())), 0..8)
    }

    proptest! {
        #[test]
        fn order_changes_nothing((arm, shuffled) in strips().prop_flat_map(|arm| (Just(arm.clone()), Just(arm).prop_shuffle())), baseline in strips()) {
            let baseline = ranked(baseline, 0.5);
            let pairs = |arm| pair(&baseline, &suppress(ranked(arm, 0.5), 0.7));
            prop_assert_eq!(pairs(arm), pairs(shuffled));
        }

        #[test]
        fn boxes_match_themselves(boxes in strips()) {
            let ious: Vec<f64> = pair(&boxes, &boxes).iter().map(|pair| pair.iou).collect();
            prop_assert_eq!(ious, vec![1.0; boxes.len()]);
        }
    }
}
