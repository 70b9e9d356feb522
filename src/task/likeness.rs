//! How alike two arms' outputs are, where nothing says what their numbers mean.

use super::vectors::{self, is_probability};
use crate::wire::Tensor;

/// A slice whose values are this many times smaller than the rest adds under 2% as much to a cosine.
const GAP: f64 = 8.0;
/// With a smaller share of the slices, the small ones are a tail, such as nearly dead channels, and not a part.
const LEAST_PART: f64 = 1.0 / 8.0;
/// A slice of fewer numbers has no typical size of its own.
const LEAST_SLICE: usize = 16;
/// More short slices than this are not the fields of a record.
const MOST_FIELDS: usize = 4096;
/// Beside values of 1, this is what rounding in 32 bits leaves.
const ROUNDING: f64 = 5e-7;
/// Fields from 0 to 1 that reach this are scores, however few they are. Lower ones may be nearly dead channels.
const LEAST_SCORE: f64 = 0.25;
/// A lower cosine calls nothing alike, so it can stand whatever the sizes are.
const ALIKE: f64 = 0.9;
/// A lone number agrees while it differs by at most this share of itself, or of 1 if it is smaller.
const LONE_TOLERANCE: f64 = 0.05;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Likeness {
    Cosine(f64),
    /// One number has no direction, and so no cosine.
    Lone {
        agrees: bool,
    },
    /// A cosine is blind to scale, so outputs that point the same way but differ greatly in size have none.
    Rescaled,
    /// Both are empty, or all zeros.
    Blank,
}

/// The sums that make a cosine.
#[derive(Debug, Clone, Copy, Default)]
struct Sums {
    product: f64,
    baseline: f64,
    arm: f64,
}

impl Sums {
    fn plus(self, other: &Self) -> Self {
        Self {
            product: self.product + other.product,
            baseline: self.baseline + other.baseline,
            arm: self.arm + other.arm,
        }
    }
}

fn lone(baseline: f64, arm: f64) -> Likeness {
    Likeness::Lone { agrees: (baseline - arm).abs() <= LONE_TOLERANCE * baseline.abs().max(arm.abs()).max(1.0) }
}

/// The tensors have one shape. Integers name things, such as classes, so their cosine is that of their one-hot
/// encodings: the share that are equal. Floats get the lowest cosine of the whole and of any part that the rest would
/// swamp, as coordinates do a detector's scores.
pub(crate) fn of(baseline: &Tensor, arm: &Tensor) -> Likeness {
    let count = baseline.values().len();
    if !baseline.dtype().is_float() && count > 0 {
        let equal = vectors::differences(baseline, arm).filter(|&difference| difference == 0.0).count();
        return Likeness::Cosine(equal as f64 / count as f64);
    }
    let (expected, found): (Vec<f64>, Vec<f64>) = baseline.values().zip(arm.values()).unzip();
    if let ([expected], [found]) = (&expected[..], &found[..]) {
        return lone(*expected, *found);
    }
    let Some(mut lowest) = vectors::cosine(expected.iter().copied(), found.iter().copied()) else {
        return Likeness::Blank;
    };
    let squares = |values: &[f64]| values.iter().map(|value| value * value).sum();
    let mut is_rescaled = far_apart(squares(&expected), squares(&found));
    let shape = baseline.shape();
    for (axis, &length) in shape.iter().enumerate().filter(|(_, length)| **length > 1) {
        for part in swamped_parts(&expected, &found, length, shape[axis + 1..].iter().product()) {
            match part {
                Likeness::Cosine(cosine) => lowest = lowest.min(cosine),
                Likeness::Lone { agrees: false } => return part,
                _ => is_rescaled |= part == Likeness::Rescaled,
            }
        }
    }
    if is_rescaled && lowest > ALIKE { Likeness::Rescaled } else { Likeness::Cosine(lowest) }
}

/// Takes two sums of squares.
fn far_apart(baseline: f64, arm: f64) -> bool {
    baseline.max(arm) >= baseline.min(arm) * GAP * GAP
}

/// Along an axis of `length` slices, whose elements lie in runs of `run`: those below the first gap in size, and the
/// scores among those.
fn swamped_parts(expected: &[f64], found: &[f64], length: usize, run: usize) -> Vec<Likeness> {
    let each = expected.len() / length;
    if each < LEAST_SLICE && length > MOST_FIELDS {
        return Vec::new();
    }
    let (mut sums, mut ranges) = (vec![Sums::default(); length], vec![[0.0_f64; 2]; length]);
    for (at, (expected, found)) in expected.chunks(run).zip(found.chunks(run)).enumerate() {
        let (slice, [low, high]) = (&mut sums[at % length], &mut ranges[at % length]);
        for (a, b) in expected.iter().zip(found) {
            *slice = slice.plus(&Sums { product: a * b, baseline: a * a, arm: b * b });
            (*low, *high) = (low.min(*a), high.max(*a));
        }
    }
    let mut slices: Vec<usize> = (0..length).filter(|&slice| sums[slice].baseline > 0.0).collect();
    slices.sort_by(|&a, &b| sums[b].baseline.total_cmp(&sums[a].baseline));
    let Some(gap) = slices.windows(2).position(|pair| far_apart(sums[pair[0]].baseline, sums[pair[1]].baseline)) else {
        return Vec::new();
    };
    let (large, small) = (sums[slices[gap]].baseline / each as f64, &slices[gap + 1..]);
    let total = |part: &[usize]| part.iter().fold(Sums::default(), |total, &slice| total.plus(&sums[slice]));
    let scores: Vec<usize> =
        small.iter().copied().filter(|&slice| ranges[slice].into_iter().all(is_probability)).collect();

    let all = total(small);
    let is_rounding = all.baseline.max(all.arm) / ((small.len() * each) as f64) < large * ROUNDING * ROUNDING;
    let are_coordinates = large.sqrt() >= GAP;
    // Among few numbers, one may be small by chance. Only scores beside coordinates count as a part.
    let is_no_chance = each >= LEAST_SLICE || are_coordinates && scores.len() == small.len();
    let is_part = small.len() as f64 >= length as f64 * LEAST_PART && !is_rounding && is_no_chance;
    let are_scores = each > 1 && are_coordinates && scores.iter().any(|&slice| ranges[slice][1] >= LEAST_SCORE);
    let likeness = |part: &[usize]| {
        let sums = total(part);
        let cosine = (sums.product / (sums.baseline * sums.arm).sqrt()).clamp(-1.0, 1.0);
        match *part {
            [only] if each == 1 => lone(expected[only], found[only]),
            _ if sums.arm == 0.0 => Likeness::Cosine(0.0),
            _ if cosine > ALIKE && far_apart(sums.baseline, sums.arm) => Likeness::Rescaled,
            _ => Likeness::Cosine(cosine),
        }
    };
    is_part.then(|| likeness(small)).into_iter().chain(are_scores.then(|| likeness(&scores))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::DType;

    fn of_floats(shape: &[usize], baseline: impl Fn(usize) -> f64, arm: impl Fn(usize) -> f64) -> Likeness {
        let indices = 0..shape.iter().product();
        let tensor = |values: Vec<f64>| Tensor::from_values(DType::F32, shape.to_vec(), values).unwrap();
        of(&tensor(indices.clone().map(baseline).collect()), &tensor(indices.map(arm).collect()))
    }

    #[test]
    fn scores_are_held_apart_from_coordinates_along_either_axis() {
        for (shape, field) in
            [([1, 5, 32], (|at| at / 32) as fn(usize) -> usize), ([1, 32, 5], |at| at % 5), ([1, 2, 5], |at| at % 5)]
        {
            let boxes = |score: f64| move |at: usize| if field(at) < 4 { 100.0 + at as f64 } else { score };
            assert_eq!(of_floats(&shape, boxes(0.5), boxes(0.0)), Likeness::Cosine(0.0), "{shape:?}");
            assert_eq!(of_floats(&shape, boxes(0.5), boxes(0.5)), Likeness::Cosine(1.0), "{shape:?}");
            assert_eq!(of_floats(&shape, boxes(0.5), boxes(0.5 / 255.0)), Likeness::Rescaled, "{shape:?}");
        }
        let one = |score: f64| move |at: usize| if at < 4 { 100.0 } else { score };
        assert_eq!(of_floats(&[5], one(0.9), one(0.1)), Likeness::Lone { agrees: false });
    }

    #[test]
    fn scores_are_held_apart_from_landmarks_and_from_a_masks_coefficients() {
        let face = |score: f64| move |at: usize| if at % 15 == 4 { score } else { 100.0 + at as f64 };
        assert_eq!(of_floats(&[1, 30, 15], face(0.5), face(0.0)), Likeness::Cosine(0.0));
        let with_masks = |score: f64| {
            move |at: usize| match at / 64 {
                0..4 => 300.0,
                4..12 => score * if at == 4 * 64 { 0.9 } else { 0.001 },
                _ => (at % 3) as f64 - 1.0,
            }
        };
        assert_eq!(of_floats(&[1, 44, 64], with_masks(1.0), with_masks(0.0)), Likeness::Cosine(0.0));
        assert_eq!(of_floats(&[1, 44, 64], with_masks(1.0), with_masks(1.0)), Likeness::Cosine(1.0));
    }

    #[test]
    fn a_tail_of_small_values_is_no_part() {
        let is_near_one = |likeness| matches!(likeness, Likeness::Cosine(cosine) if cosine > 0.999);
        let softmax = |tail: f64| move |at: usize| if at == 0 { 0.99 } else { tail };
        assert!(is_near_one(of_floats(&[1, 100], softmax(1e-4), softmax(0.0))));
        let small_by_chance = |last: f64| move |at: usize| if at < 3 { 1.5 } else { last };
        assert!(is_near_one(of_floats(&[1, 4], small_by_chance(0.05), small_by_chance(0.12))));
        let one_dead_channel = |left: f64| move |at: usize| if at < 16 { left } else { 1.0 };
        assert!(is_near_one(of_floats(&[32, 16], one_dead_channel(1e-3), one_dead_channel(0.0))));
    }
}
