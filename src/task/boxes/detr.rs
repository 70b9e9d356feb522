//! Reads boxes, in the input tensor's pixels, from the two outputs of DETR and its kin.

use std::ops::Range;

use anyhow::{Result, ensure};

use super::layout::SIDES;
use super::table::{Table, around_centre, best};
use super::{Boxes, Found};
use crate::wire::Tensors;

/// Transformers' `model_type`s that take a softmax whose last class means none.
const SOFTMAX_MODELS: [&str; 3] = ["detr", "yolos", "table-transformer"];

/// Those that have the same outputs, and take a sigmoid of each class.
const SIGMOID_MODELS: [&str; 9] = [
    "conditional_detr",
    "d_fine",
    "dab-detr",
    "deformable_detr",
    "deimv2",
    "lw_detr",
    "rf_detr",
    "rt_detr",
    "rt_detr_v2",
];

/// The layout of a `model_type` of Transformers.
pub(crate) fn layout_of(model_type: &str) -> Option<Boxes> {
    let softmax = SOFTMAX_MODELS.contains(&model_type).then_some(Boxes::Detr);
    softmax.or(SIGMOID_MODELS.contains(&model_type).then_some(Boxes::DetrSigmoid))
}

pub(crate) struct Detr {
    /// The logits and the boxes.
    pub outputs: [String; 2],
    pub boxes: Boxes,
    /// Whether the plan or the model's config gives the layout. If not, the values must show it.
    pub is_stated: bool,
}

impl Detr {
    /// The baseline's boxes and the arm's. Theirs are fractions of `frame`, across and down.
    pub(crate) fn read(&self, [baseline, arm]: [&Tensors; 2], frame: &[Range<f64>; 2]) -> Result<[Vec<Found>; 2]> {
        let tables = [self.tables(baseline)?, self.tables(arm)?];
        self.confirm(&tables[0])?;
        let found = |(logits, row): (&[f64], &[f64])| {
            let fractions = around_centre(row);
            let corner = |at: usize| frame[at % 2].start + fractions[at] * (frame[at % 2].end - frame[at % 2].start);
            let corners = std::array::from_fn(corner);
            self.scores(logits).into_iter().map(move |(class, score)| Found { class, score, corners })
        };
        Ok(tables.map(|[logits, boxes]| logits.rows().zip(boxes.rows()).flat_map(found).collect()))
    }

    /// The classes that one query may stand for, with their scores.
    fn scores(&self, logits: &[f64]) -> Vec<(i64, f64)> {
        if self.boxes == Boxes::DetrSigmoid {
            return (0..).zip(logits.iter().map(|logit| (1.0 + (-logit).exp()).recip())).collect();
        }
        let (class, logit) = best(&logits[..logits.len() - 1]);
        vec![(class, logits.iter().map(|other| (other - logit).exp()).sum::<f64>().recip())]
    }

    fn tables(&self, outputs: &Tensors) -> Result<[Table; 2]> {
        let [logits_name, boxes_name] = &self.outputs;
        let (logits, boxes) = (Table::find(logits_name, outputs)?, Table::find(boxes_name, outputs)?);
        let (least, classes) = if self.boxes == Boxes::Detr { (2, "classes + 1") } else { (1, "classes") };
        ensure!(
            logits.width >= least && boxes.width == SIDES && logits.rows().len() == boxes.rows().len(),
            "boxes = \"{}\" needs `{logits_name}` to be [1, N, {classes}] and `{boxes_name}` to be [1, N, 4]",
            self.boxes
        );
        Ok([logits, boxes])
    }

    fn confirm(&self, [logits, boxes]: &[Table; 2]) -> Result<()> {
        let [logits_name, boxes_name] = &self.outputs;
        let values = || logits.rows().flatten();
        ensure!(
            values().any(|value| !(0.0..=1.0).contains(value)) || values().all(|&value| value == 0.0),
            "`{logits_name}` holds probabilities, as SSD gives them, where DETR gives logits; use task = \"tensors\""
        );
        ensure!(
            boxes.rows().flatten().all(|value| (-0.5..=1.5).contains(value)) && !boxes.holds_corners(),
            "`{boxes_name}` does not hold a centre and a size in fractions of the image, as DETR gives them; use \
             task = \"tensors\""
        );
        // A query that found nothing has a high last logit under a softmax, and only low ones under a sigmoid.
        let bests = || logits.rows().map(best);
        let as_softmax = bests().filter(|&(class, logit)| class as usize == logits.width - 1 && logit > 0.0).count();
        let as_sigmoid = bests().filter(|&(_, logit)| logit < 0.0).count();
        ensure!(
            self.is_stated || as_softmax > as_sigmoid,
            "nothing shows that the last class of `{logits_name}` means none. Put the model's config.json beside it, or \
             set boxes = \"detr\" for a softmax with such a class, or \"detr-sigmoid\" for a sigmoid of each class"
        );
        Ok(())
    }
}
