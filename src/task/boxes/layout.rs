//! Which layout of boxes a model's signature points to. The readers then hold that against the values.

use super::Boxes;
use crate::signature::{Dim, Port, Signature};
use crate::task::image::{self, Export};

/// The numbers of a box, which come before its scores.
pub(super) const SIDES: usize = 4;

/// A finished box, its score and its class.
pub(super) const FINISHED: usize = 6;

/// The classes of COCO, on which nearly every published detector is trained.
pub(super) const COCO: usize = 80;

/// The strides of the grids that YOLO's heads predict on: the usual ones, and those of the P6 and P2 models.
const PYRAMIDS: [&[usize]; 3] = [&[8, 16, 32], &[8, 16, 32, 64], &[4, 8, 16, 32]];

/// What a count of candidates says of the head that gave them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Anchors {
    /// One for each cell of the grids with these strides, as YOLOv6, YOLOv8 and YOLOX have.
    One(&'static [usize]),
    /// Three for each cell, as YOLOv5 and v7 have.
    Three,
}

/// The columns and rows of a grid.
pub(super) fn grid(size: [usize; 2], stride: usize) -> [usize; 2] {
    size.map(|side| side.div_ceil(stride))
}

fn cells(size: [usize; 2], stride: usize) -> usize {
    let [across, down] = grid(size, stride);
    across.saturating_mul(down)
}

impl Anchors {
    pub(super) fn of(count: usize, size: [usize; 2]) -> Option<Self> {
        PYRAMIDS.iter().find_map(|strides| {
            match strides.iter().map(|&stride| cells(size, stride)).fold(0, usize::saturating_add) {
                all if all == count => Some(Self::One(strides)),
                all => (all.saturating_mul(3) == count).then_some(Self::Three),
            }
        })
    }
}

/// The sizes of an output's last two axes, where it has three.
fn axes(port: &Port) -> Option<[Option<usize>; 2]> {
    let [_, first, last] = port.shape.as_deref()? else { return None };
    Some([first, last].map(|dim| if let Dim::Fixed(size) = dim { Some(*size) } else { None }))
}

/// Whether the signature alone shows a detector. Many other models have an output of three axes.
pub(crate) fn is_detector(signature: &Signature) -> bool {
    if let Some(task) = Export::of(signature).task() {
        return task == "detect";
    }
    let is_yolo = |output: &Port| {
        let ([first, last], size) = (axes(output)?, image::fixed_size(signature));
        let counts_anchors = |count: Option<usize>| Anchors::of(count?, size?);
        let one_grid = size.zip(first.zip(last)).is_some_and(|(size, (fields, count))| {
            (SIDES + 1..count).contains(&fields) && PYRAMIDS[0].iter().any(|&stride| cells(size, stride) == count)
        });
        let by_fields = first == Some(SIDES + COCO) || last == Some(SIDES + 1 + COCO) || last == Some(FINISHED);
        Some(
            counts_anchors(first).or(counts_anchors(last)).is_some()
                || one_grid
                || (by_fields && output.name.starts_with("output")),
        )
    };
    named_detr_outputs(signature).is_some() || only_output(signature).and_then(is_yolo) == Some(true)
}

/// The output with YOLO's boxes, where no other could hold a part of them.
pub(crate) fn only_output(signature: &Signature) -> Option<&Port> {
    // YOLOv5 and v7 may give each grid's raw values too, with five axes.
    let mut outputs = signature.outputs.iter().filter(|port| port.shape.as_ref().is_none_or(|shape| shape.len() != 5));
    outputs.next().filter(|_| outputs.next().is_none())
}

/// The only YOLO layout that `output` could have without the plan's saying so.
pub(crate) fn yolo(signature: &Signature, output: &Port) -> Option<Boxes> {
    let (export, [first, last]) = (Export::of(signature), axes(output)?);
    let anchors = |count: Option<usize>| Anchors::of(count?, image::fixed_size(signature)?);
    let plain = Some(SIDES + export.classes().unwrap_or(COCO));
    Some(match (anchors(first), anchors(last)) {
        _ if export.is_end_to_end() => Boxes::Yolov10,
        (Some(Anchors::Three), _) | (_, Some(Anchors::Three)) => Boxes::Yolov5,
        (Some(_), _) if last == plain.map(|fields| fields + 1) => Boxes::Yolox,
        (_, Some(_)) if first < last => Boxes::Yolov8,
        (Some(_), _) if last == plain => Boxes::Yolov8,
        (Some(_), None) if last < first => Boxes::Yolox,
        _ if last == Some(FINISHED) => Boxes::Yolov10,
        _ if first.is_none() && last.is_some() && last != plain => Boxes::Yolov5,
        _ => Boxes::Yolov8,
    })
}

/// The class scores and the boxes, by the names that DETR gave them.
pub(crate) fn named_detr_outputs(signature: &Signature) -> Option<[&Port; 2]> {
    let named = |names: &[&str]| signature.outputs.iter().find(|port| names.contains(&port.name.as_str()));
    Some([named(&["logits", "pred_logits"])?, named(&["pred_boxes"])?])
}

/// The same, or else by their shapes, which SSD's outputs have too.
pub(crate) fn detr_outputs(signature: &Signature) -> Option<[&Port; 2]> {
    let holds_boxes = |port: &Port| axes(port).map(|[_, last]| last == Some(SIDES));
    named_detr_outputs(signature).or(match &signature.outputs[..] {
        [logits, boxes] | [boxes, logits] if [logits, boxes].map(holds_boxes) == [Some(false), Some(true)] => {
            Some([logits, boxes])
        }
        _ => None,
    })
}
