//! Arithmetic on outputs that several tasks share.

use anyhow::{Context, Result, ensure};

use crate::wire::{DType, Tensor, Tensors};

/// One output of both arms, checked to have one shape.
pub fn pair<'a>(name: &str, baseline: &'a Tensors, arm: &'a Tensors) -> Result<(&'a Tensor, &'a Tensor)> {
    let find = |outputs: &'a Tensors| outputs.get(name).with_context(|| format!("there is no numeric output `{name}`"));
    let (baseline, arm) = (find(baseline)?, find(arm)?);
    ensure!(arm.shape() == baseline.shape(), "`{name}` is {:?}, not {:?}", arm.shape(), baseline.shape());
    Ok((baseline, arm))
}

/// Only the first row of an output is read, which is right only if its rows are those of the `batch` that was fed.
pub(crate) fn ensure_batch_first(name: &str, output: &Tensor, batch: usize) -> Result<()> {
    let shape = output.shape();
    ensure!(
        shape.len() < 2 || shape[0] <= 1 || shape[0] == batch,
        "`{name}` is {shape:?} for a batch of {batch}, so its first axis is not the batch; export it with the batch \
         first, or use the task `tensors`"
    );
    Ok(())
}

/// `None` for two zero vectors, which have no direction to agree on. A zero vector against any other scores 0.
pub fn cosine(baseline: impl Iterator<Item = f64>, arm: impl Iterator<Item = f64>) -> Option<f64> {
    let (mut dot, mut baseline_square, mut arm_square) = (0.0, 0.0, 0.0);
    for (a, b) in baseline.zip(arm) {
        dot += a * b;
        baseline_square += a * a;
        arm_square += b * b;
    }
    // One root of the product, so that equal vectors give exactly 1.
    let cosine =
        if baseline_square == 0.0 || arm_square == 0.0 { 0.0 } else { dot / f64::sqrt(baseline_square * arm_square) };
    (baseline_square > 0.0 || arm_square > 0.0).then_some(cosine.clamp(-1.0, 1.0))
}

/// Whether a value lies from 0 to 1, give or take what rounding and quantizing add.
pub(crate) fn is_probability(value: f64) -> bool {
    (-0.01..=1.01).contains(&value)
}

/// How far apart each pair of elements is. Integers are subtracted as such, since a float cannot hold all 64 bits.
pub(crate) fn differences<'a>(a: &'a Tensor, b: &'a Tensor) -> impl Iterator<Item = f64> + 'a {
    let whole = |tensor: &Tensor, at: usize, value: f64| {
        let bytes = || tensor.bytes().as_chunks().0[at];
        match tensor.dtype() {
            DType::I64 => i128::from(i64::from_le_bytes(bytes())),
            DType::U64 => i128::from(u64::from_le_bytes(bytes())),
            _ => value as i128,
        }
    };
    let are_integers = !a.dtype().is_float() && !b.dtype().is_float();
    a.values().zip(b.values()).enumerate().map(move |(at, (x, y))| match are_integers {
        true => whole(a, at, x).abs_diff(whole(b, at, y)) as f64,
        false => (x - y).abs(),
    })
}

/// `None` for empty tensors.
pub fn max_abs_diff(a: &Tensor, b: &Tensor) -> Option<f64> {
    differences(a, b).reduce(f64::max)
}

/// How far an arm's floats are from the baseline's: their squared error as a share of the baseline's, at most 1. It is
/// smooth where a task's own figures count, and so can rank changes that are too small to flip an answer.
pub(crate) fn drift(baseline: &Tensors, arm: &Tensors) -> f64 {
    let floats = baseline.0.iter().filter(|(_, tensor)| tensor.dtype().is_float());
    let shares = floats.filter_map(|(name, theirs)| {
        let pairs = theirs.values().zip(arm.get(name)?.values()).filter(|(a, b)| (a - b).is_finite());
        let (error, size) = pairs.fold((0.0, 0.0), |(error, size), (a, b)| (error + (a - b).powi(2), size + a * a));
        (size > 0.0).then(|| f64::min(error / size, 1.0))
    });
    shares.fold(0.0, f64::max)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(a: &[f64], b: &[f64]) -> Option<f64> {
        cosine(a.iter().copied(), b.iter().copied())
    }

    #[test]
    fn cosines_of_known_angles() {
        assert_eq!(of(&[0.1, 0.7, -0.3], &[0.1, 0.7, -0.3]), Some(1.0));
        assert_eq!(of(&[3.0, 4.0], &[4.0, 3.0]), Some(0.96));
        assert_eq!(of(&[1.0, 0.0], &[-2.0, 0.0]), Some(-1.0));
    }

    #[test]
    fn a_zero_vector_is_never_a_match() {
        assert_eq!(of(&[0.0, 0.0], &[0.0, 0.0]), None);
        assert_eq!(of(&[1.0, 0.0], &[0.0, 0.0]), Some(0.0));
        assert_eq!(of(&[0.0, 0.0], &[1.0, 0.0]), Some(0.0));
    }
}
