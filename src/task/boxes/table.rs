//! An output as rows of numbers, one for each box.

use anyhow::{Context, Result, bail};

use super::Corners;
use super::layout::SIDES;
use crate::wire::{Tensor, Tensors};

/// A box in fractions of the image may stick out of it, but not by this much.
const LARGEST_FRACTION: f64 = 2.0;

/// With fewer boxes, all may happen to be wider and higher than their centres are far from the corner.
const ENOUGH_FOR_CORNERS: usize = 16;

/// The batch's first item.
pub(crate) struct Table {
    values: Vec<f64>,
    pub width: usize,
}

impl Table {
    pub(crate) fn new(name: &str, tensor: &Tensor) -> Result<Self> {
        let (&[(1..), rows, width @ (1..)] | &[rows, width @ (1..)]) = tensor.shape() else {
            bail!("`{name}` is {:?}, which is no list of boxes; check `boxes` and `output`", tensor.shape());
        };
        Ok(Self { values: tensor.values().take(rows * width).collect(), width })
    }

    pub(crate) fn find(name: &str, outputs: &Tensors) -> Result<Self> {
        Self::new(name, outputs.get(name).with_context(|| format!("there is no numeric output `{name}`"))?)
    }

    pub(crate) fn rows(&self) -> std::slice::Chunks<'_, f64> {
        self.values.chunks(self.width)
    }

    pub(crate) fn transposed(&self) -> Self {
        let columns = (0..self.width).flat_map(|column| self.values.iter().skip(column).step_by(self.width));
        Self { values: columns.copied().collect(), width: self.rows().len().max(1) }
    }

    /// Whether the boxes that start the rows are in fractions of the image, and not in pixels.
    pub(crate) fn is_in_fractions(&self) -> bool {
        let sides = || self.rows().flat_map(|row| &row[..SIDES]);
        sides().all(|value| value.abs() <= LARGEST_FRACTION) && sides().any(|&value| value != 0.0)
    }

    /// Whether the rows plainly start with two corners, and not with a centre and a size.
    pub(crate) fn holds_corners(&self) -> bool {
        let boxes = || self.rows().filter(|row| row[..SIDES] != [0.0; SIDES]);
        boxes().count() >= ENOUGH_FOR_CORNERS && boxes().all(|row| row[2] > row[0] && row[3] > row[1])
    }
}

/// `row` starts with the centre, the width and the height.
pub(super) fn around_centre(row: &[f64]) -> Corners {
    let (across, down) = (row[2] / 2.0, row[3] / 2.0);
    [row[0] - across, row[1] - down, row[0] + across, row[1] + down]
}

/// The first of the highest scores, and its class.
pub(super) fn best(scores: &[f64]) -> (i64, f64) {
    (0..)
        .zip(scores.iter().copied())
        .fold((0, f64::NEG_INFINITY), |best, next| if next.1 > best.1 { next } else { best })
}
