//! Reads boxes, in the input tensor's pixels, from the outputs of each family of detectors.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};

use super::{Boxes, Corners, Found};
use crate::onnx::{Dim, Port, Signature};
use crate::task::vectors::{self, is_probability};
use crate::wire::{Tensor, Tensors};

/// The numbers of a box, which come before its scores.
const SIDES: usize = 4;

/// A box, its score and its class.
const YOLOV10_FIELDS: usize = 6;

/// YOLOv5 and v7 give three rows for each cell of grids with these strides; their largest models add the last.
const STRIDES: [usize; 4] = [8, 16, 32, 64];

/// The layout that a model's outputs suggest, if they are a detector's.
pub fn guess(signature: &Signature) -> Option<Boxes> {
    if detr_outputs(signature).is_some() {
        return Some(Boxes::Detr);
    }
    let [output] = &signature.outputs[..] else { return None };
    match output.shape.as_deref()? {
        [_, _, Dim::Fixed(YOLOV10_FIELDS)] => Some(Boxes::Yolov10),
        // A vision transformer's hidden states have this rank too.
        _ if output.name.contains("hidden") => None,
        [_, Dim::Fixed(a), Dim::Fixed(b)] if *a.max(b) <= SIDES => None,
        [_, _, _] => Some(Boxes::Yolov8),
        _ => None,
    }
}

/// The names of the class scores and of the boxes.
pub fn detr_outputs(signature: &Signature) -> Option<[String; 2]> {
    let outputs = &signature.outputs;
    let named = |names: &[&str]| outputs.iter().find(|port| names.contains(&port.name.as_str()));
    let holds_boxes = |port: &Port| matches!(port.shape.as_deref(), Some([_, _, Dim::Fixed(SIDES)]));
    let holds_scores = |port: &Port| matches!(port.shape.as_deref(), Some([_, _, _])) && !holds_boxes(port);
    let ports = match (named(&["logits", "pred_logits"]), named(&["pred_boxes"]), &outputs[..]) {
        (Some(logits), Some(boxes), _) => [logits, boxes],
        (.., [logits, boxes] | [boxes, logits]) if holds_boxes(boxes) && holds_scores(logits) => [logits, boxes],
        _ => return None,
    };
    Some(ports.map(|port| port.name.clone()))
}

/// The batch's first item, as rows.
struct Table {
    values: Vec<f64>,
    width: usize,
}

impl Table {
    fn new(name: &str, tensor: &Tensor) -> Result<Self> {
        let (&[(1..), rows, width @ (1..)] | &[rows, width @ (1..)]) = tensor.shape() else {
            bail!("`{name}` is {:?}, which is no list of boxes; check `boxes` and `output`", tensor.shape());
        };
        Ok(Self { values: tensor.values().take(rows * width).collect(), width })
    }

    fn find(name: &str, outputs: &Tensors) -> Result<Self> {
        Self::new(name, outputs.get(name).with_context(|| format!("there is no numeric output `{name}`"))?)
    }

    fn rows(&self) -> std::slice::Chunks<'_, f64> {
        self.values.chunks(self.width)
    }

    fn transposed(&self) -> Self {
        let columns = (0..self.width).flat_map(|column| self.values.iter().skip(column).step_by(self.width));
        Self { values: columns.copied().collect(), width: self.rows().len().max(1) }
    }
}

/// `row` starts with the centre, the width and the height.
fn around_centre(row: &[f64]) -> Corners {
    let (across, down) = (row[2] / 2.0, row[3] / 2.0);
    [row[0] - across, row[1] - down, row[0] + across, row[1] + down]
}

/// The first of the highest scores, and its class.
fn best(scores: &[f64]) -> (i64, f64) {
    (0..)
        .zip(scores.iter().copied())
        .fold((0, f64::NEG_INFINITY), |best, next| if next.1 > best.1 { next } else { best })
}

/// The baseline's candidates and the arm's. The baseline decides which axis lists the boxes.
pub fn yolov8(name: &str, [baseline, arm]: [&Tensors; 2], size: [usize; 2]) -> Result<[Vec<Found>; 2]> {
    let (baseline, arm) = vectors::pair(name, baseline, arm)?;
    let shape = baseline.shape();
    let as_given = [Table::new(name, baseline)?, Table::new(name, arm)?];
    let fitting = [as_given.each_ref().map(Table::transposed), as_given].into_iter().filter(|[baseline, _]| {
        baseline.width > SIDES && baseline.rows().all(|row| row[SIDES..].iter().copied().all(is_probability))
    });
    let tables = fitting.min_by_key(|[baseline, _]| baseline.width).with_context(|| {
        format!(
            "`{name}` is {shape:?}, and along neither axis is it a box and then scores from 0 to 1, as \
             boxes = \"yolov8\" needs; for poses, masks or turned boxes, use task = \"tensors\""
        )
    })?;
    let cells = |strides: &[usize]| strides.iter().map(|stride| (size[0] / stride) * (size[1] / stride)).sum::<usize>();
    let rows = tables[0].rows().len();
    ensure!(
        rows <= tables[0].width || ![&STRIDES[..3], &STRIDES].iter().any(|strides| rows == 3 * cells(strides)),
        "`{name}` is {shape:?}, as YOLOv5 and v7 give it, with an objectness that boxes = \"yolov8\" would take for \
         a class; use task = \"tensors\""
    );
    let found = |row: &[f64]| {
        let (class, score) = best(&row[SIDES..]);
        Found { class, score, corners: around_centre(row) }
    };
    Ok(tables.map(|table| table.rows().map(found).collect()))
}

/// Only the baseline is held to whole classes: quantizing an output moves them a little.
pub fn yolov10(name: &str, outputs: [&Tensors; 2]) -> Result<[Vec<Found>; 2]> {
    let tables = [Table::find(name, outputs[0])?, Table::find(name, outputs[1])?];
    ensure!(
        tables.iter().all(|table| table.width == YOLOV10_FIELDS)
            && tables[0].rows().all(|row| is_probability(row[4]) && row[5].fract() == 0.0),
        "the rows of `{name}` are not four corners, a score from 0 to 1 and a whole class, as boxes = \"yolov10\" \
         needs; try boxes = \"yolov8\""
    );
    let found =
        |row: &[f64]| Found { class: row[5].round() as i64, score: row[4], corners: [row[0], row[1], row[2], row[3]] };
    Ok(tables.map(|table| table.rows().map(found).collect()))
}

/// Its boxes are fractions of `frame`, across and down.
pub fn detr([logits_name, boxes_name]: &[String; 2], outputs: &Tensors, frame: &[Range<f64>; 2]) -> Result<Vec<Found>> {
    let (logits, boxes) = (Table::find(logits_name, outputs)?, Table::find(boxes_name, outputs)?);
    ensure!(
        logits.width > 1 && boxes.width == SIDES && logits.rows().len() == boxes.rows().len(),
        "boxes = \"detr\" needs `{logits_name}` to be [1, N, classes + 1] and `{boxes_name}` to be [1, N, 4]"
    );
    let found = |(logits, row): (&[f64], &[f64])| {
        let (class, logit) = best(&logits[..logits.len() - 1]);
        let score = logits.iter().map(|other| (other - logit).exp()).sum::<f64>().recip();
        let fractions = around_centre(row);
        let corner = |at: usize| frame[at % 2].start + fractions[at] * (frame[at % 2].end - frame[at % 2].start);
        Found { class, score, corners: std::array::from_fn(corner) }
    };
    Ok(logits.rows().zip(boxes.rows()).map(found).collect())
}
