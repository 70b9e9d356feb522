//! The arithmetic of weight quantization, which is that of Unity Sentis, and the tensors that it would ruin.

use std::fmt;

use half::f16;
use serde::{Deserialize, Serialize};

use super::recipe::Quantization;
use crate::wire::DType;

/// fp16 rounds an ordinary value by 0.05% at most, so an error of this share comes only from values near its smallest.
const MOST_HALF_ERROR: f64 = 0.01;

/// A tensor's values as they are stored.
pub(crate) struct Narrow {
    pub dtype: DType,
    pub bytes: Vec<u8>,
    /// The zero point and the scale, where a value is (stored − zero point) × scale.
    pub affine: Option<(f32, f32)>,
}

/// Why a tensor cannot be stored small.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Unfit {
    NotFinite,
    TooLarge,
    TooSmall,
    Outliers,
    Exact,
    Kept,
}

impl fmt::Display for Unfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NotFinite => "no finite scale spans its values",
            Self::TooLarge => "it holds a value beyond fp16's ±65504",
            Self::Exact => "its values become indices or sizes, which must be exact",
            Self::Kept => "the recipe keeps it",
            Self::TooSmall => "its values are too small for fp16",
            Self::Outliers => "on a scale that spans its largest values, most of the others would be zero",
        })
    }
}

/// As uint8 for `weights-u8`, else as fp16.
pub(super) fn narrow(to: Quantization, values: &[f32]) -> Result<Narrow, Unfit> {
    if to == Quantization::WeightsU8 { to_u8(values) } else { to_f16(values) }
}

/// Whether over half of the values that are not zero would become zero.
fn mostly_vanish(values: &[f32], vanishes: impl Fn(f32) -> bool) -> bool {
    let present = values.iter().filter(|value| **value != 0.0);
    present.clone().filter(|value| vanishes(**value)).count() * 2 > present.count()
}

fn to_f16(values: &[f32]) -> Result<Narrow, Unfit> {
    let (mut bytes, mut squares, mut squared_errors) = (Vec::with_capacity(values.len() * 2), 0.0, 0.0);
    for &value in values {
        let half = f16::from_f32(value);
        if value.is_finite() {
            if half.is_infinite() {
                return Err(Unfit::TooLarge);
            }
            squares += f64::from(value).powi(2);
            squared_errors += f64::from(value - half.to_f32()).powi(2);
        }
        bytes.extend_from_slice(&half.to_le_bytes());
    }
    let least = f16::MIN_POSITIVE_SUBNORMAL.to_f32();
    if squared_errors > squares * MOST_HALF_ERROR.powi(2) || mostly_vanish(values, |value| value.abs() <= least / 2.0) {
        return Err(Unfit::TooSmall);
    }
    Ok(Narrow { dtype: DType::F16, bytes, affine: None })
}

/// Every step is in fp32, and ties round to even.
fn to_u8(values: &[f32]) -> Result<Narrow, Unfit> {
    let widen = |(min, max): (f32, f32), &value: &f32| value.is_finite().then(|| (min.min(value), max.max(value)));
    let (min, max) = values.iter().try_fold((0.0, 0.0), widen).ok_or(Unfit::NotFinite)?;
    let scale = Some((max - min) / 255.0).filter(|scale| scale.is_finite()).ok_or(Unfit::NotFinite)?;
    if mostly_vanish(values, |value| value.abs() <= scale / 2.0) {
        return Err(Unfit::Outliers);
    }
    // With nothing but zeros the formula divides by zero, and any scale gives them back.
    let scale = if scale == 0.0 { 1.0 } else { scale };
    let zero_point = (min.abs() / scale).clamp(0.0, 255.0).round_ties_even();
    let bytes = values.iter().map(|value| ((value / scale).round_ties_even() + zero_point).clamp(0.0, 255.0) as u8);
    Ok(Narrow { dtype: DType::U8, bytes: bytes.collect(), affine: Some((zero_point, scale)) })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stored(values: &[f32]) -> Option<(Vec<u8>, (f32, f32))> {
        to_u8(values).ok().map(|narrow| (narrow.bytes, narrow.affine.unwrap()))
    }

    #[test]
    fn the_range_holds_zero_and_ties_go_to_even() {
        assert_eq!(stored(&[-2.5, 0.5, 1.5, 252.5]), Some((vec![0, 2, 4, 254], (2.0, 1.0))));
        assert_eq!(stored(&[-1.5, 253.5]), Some((vec![0, 255], (2.0, 1.0))));
        assert_eq!(stored(&[100.0, 510.0]), Some((vec![50, 255], (0.0, 2.0))));
        assert_eq!(stored(&[-100.0, -510.0]), Some((vec![205, 0], (255.0, 2.0))));
        assert_eq!(stored(&[0.0, -0.0, 1e-45]), Some((vec![0, 0, 0], (0.0, 1.0))));
    }

    #[test]
    fn no_scale_spans_what_is_not_finite() {
        for values in [[1.0, f32::NAN], [1.0, f32::NEG_INFINITY], [f32::MIN, f32::MAX]] {
            assert_eq!(stored(&values), None);
        }
    }

    #[test]
    fn halves_keep_infinity_and_nan() {
        let bytes = to_f16(&[65510.0, f32::NEG_INFINITY, 0.1, f32::NAN]).unwrap().bytes;
        let back: Vec<_> = bytes.as_chunks().0.iter().map(|&pair| f16::from_le_bytes(pair).to_f32()).collect();
        assert_eq!(back[..3], [65504.0, f32::NEG_INFINITY, 1638.0 / 16384.0]);
        assert!(back[3].is_nan());
    }

    #[test]
    fn what_would_be_ruined_is_unfit_and_zeros_do_not_count() {
        assert_eq!(to_f16(&[1.0, -65520.0]).err(), Some(Unfit::TooLarge));
        assert_eq!(to_f16(&[1.0, 1e-9, 1e-9]).err(), Some(Unfit::TooSmall));
        assert_eq!(to_f16(&[1e-7, 2e-7]).err(), Some(Unfit::TooSmall));
        assert_eq!(to_u8(&[1000.0, 1.0, -1.0]).err(), Some(Unfit::Outliers));
        let sparse = [1.0, 0.5, 1e-9, 0.0, 0.0, 0.0, 0.0];
        assert!(to_f16(&sparse).is_ok() && to_u8(&sparse).is_ok());
    }
}
