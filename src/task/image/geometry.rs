//! Where an image lands in its tensor. Sizes are width, then height.

use anyhow::{Result, ensure};

use crate::data::image::MAX_PIXELS;

/// How an image gets the size that a model takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fit {
    Stretch,
    /// Covers the tensor, and loses what sticks out.
    Crop,
    /// Fits inside the tensor, centred on grey.
    Letterbox,
    /// Fits inside the tensor, in its top left corner, on grey.
    Corner,
    /// The tensor takes the image's shape. Its short edge has the size, unless its long edge would pass `longest`.
    ShortEdge {
        longest: usize,
    },
}

/// A point of the upright image is at `point * scale + offset` in the tensor.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Placement {
    pub original: [usize; 2],
    pub tensor: [usize; 2],
    pub scale: [f64; 2],
    pub offset: [f64; 2],
}

impl Placement {
    /// The image's size after scaling, before it is cropped or padded.
    pub(super) fn scaled(&self) -> [usize; 2] {
        [0, 1].map(|axis| (self.original[axis] as f64 * self.scale[axis]).round() as usize)
    }
}

/// Makes a side a multiple of a number, which is above 0.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rounding {
    Down(usize),
    Up(usize),
}

impl Rounding {
    pub(crate) fn apply(self, side: usize) -> usize {
        match self {
            Self::Down(step) => (side / step).max(1) * step,
            Self::Up(step) => side.next_multiple_of(step),
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Geometry {
    pub fit: Fit,
    pub size: [usize; 2],
    /// At least the shorter of `size`. Where it is more, the image is scaled that much larger, and its rim is lost.
    pub short_edge: usize,
    /// For a tensor that takes the image's shape.
    pub rounding: Option<Rounding>,
}

impl Geometry {
    /// Rounds as the Python libraries do: Transformers for crops and short edges, Ultralytics for letterboxes,
    /// YOLOX for corners.
    pub(crate) fn place(&self, original: [usize; 2]) -> Result<Placement> {
        let [width, height] = original;
        let frame = self.size.map(|side| side * self.short_edge / self.size[0].min(self.size[1]));
        let is_wider = width * frame[1] > height * frame[0];
        let nearest =
            |side: usize, to: usize, from: usize| ((side * to) as f64 / from as f64).round_ties_even() as usize;
        let inside = |[across, down]: [usize; 2]| match is_wider {
            true => [across, nearest(height, across, width)],
            false => [nearest(width, down, height), down],
        };
        let covering =
            if is_wider { [width * frame[1] / height, frame[1]] } else { [frame[0], height * frame[0] / width] };
        let scaled = match self.fit {
            Fit::Stretch => frame,
            Fit::Letterbox => inside(frame),
            Fit::Corner if is_wider => [frame[0], height * frame[0] / width],
            Fit::Corner => [width * frame[1] / height, frame[1]],
            Fit::ShortEdge { longest } if covering[0].max(covering[1]) > longest => inside([longest; 2]),
            Fit::Crop | Fit::ShortEdge { .. } => covering,
        }
        .map(|side| self.rounding.map_or(side, |rounding| rounding.apply(side)).max(1));
        // Scaling goes down first and then across, through four floats a pixel.
        ensure!(
            scaled[0].max(width).saturating_mul(scaled[1]) <= MAX_PIXELS,
            "it is {width} × {height}, too long and thin to scale; crop it, or leave it out"
        );
        let tensor = if matches!(self.fit, Fit::ShortEdge { .. }) { scaled } else { self.size };
        let centred = |axis: usize| ((tensor[axis] as i64 - scaled[axis] as i64) / 2) as f64;
        Ok(Placement {
            original,
            tensor,
            scale: [0, 1].map(|axis| scaled[axis] as f64 / original[axis] as f64),
            offset: if self.fit == Fit::Corner { [0.0; 2] } else { [0, 1].map(centred) },
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn images_land_where_the_python_libraries_put_them() {
        let detr = Fit::ShortEdge { longest: 1333 };
        for (fit, side, short_edge, original, scaled, tensor, offset) in [
            (Fit::Stretch, 224, 224, [451, 300], [224, 224], [224, 224], [0.0, 0.0]),
            (Fit::Stretch, 224, 256, [451, 300], [256, 256], [224, 224], [-16.0, -16.0]),
            (Fit::Crop, 224, 256, [451, 300], [384, 256], [224, 224], [-80.0, -16.0]),
            (Fit::Crop, 224, 224, [400, 601], [224, 336], [224, 224], [0.0, -56.0]),
            (Fit::Letterbox, 640, 640, [600, 400], [640, 427], [640, 640], [0.0, 106.0]),
            (Fit::Letterbox, 640, 640, [1, 5000], [1, 640], [640, 640], [319.0, 0.0]),
            (Fit::Corner, 640, 640, [600, 400], [640, 426], [640, 640], [0.0, 0.0]),
            (detr, 800, 800, [451, 300], [1202, 800], [1202, 800], [0.0, 0.0]),
            (detr, 800, 800, [1080, 1920], [750, 1333], [750, 1333], [0.0, 0.0]),
        ] {
            let placement = Geometry { fit, size: [side; 2], short_edge, rounding: None }.place(original).unwrap();
            assert_eq!((placement.scaled(), placement.tensor, placement.offset), (scaled, tensor, offset), "{fit:?}");
        }
    }

    #[test]
    fn a_sliver_that_would_take_gigabytes_is_refused() {
        assert!(
            Geometry { fit: Fit::Crop, size: [224; 2], short_edge: 256, rounding: None }.place([1, 60_000]).is_err()
        );
    }
}
