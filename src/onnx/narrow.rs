//! The arithmetic of weight quantization, which is that of Unity Sentis.

use std::fmt;

use half::f16;
use serde::{Deserialize, Serialize};

use crate::wire::DType;

/// How weights are stored. Arithmetic stays fp32.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Quantization {
    WeightsF16,
    WeightsU8,
}

impl fmt::Display for Quantization {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::WeightsF16 => "weights-f16",
            Self::WeightsU8 => "weights-u8",
        })
    }
}

/// A tensor's values as they are stored.
pub struct Narrow {
    pub dtype: DType,
    pub bytes: Vec<u8>,
    /// The zero point and the scale, where a value is (stored − zero point) × scale.
    pub affine: Option<(f32, f32)>,
}

impl Quantization {
    /// `None` where no finite scale spans the values.
    pub(super) fn narrow(self, values: &[f32]) -> Option<Narrow> {
        match self {
            Self::WeightsF16 => Some(to_f16(values)),
            Self::WeightsU8 => to_u8(values),
        }
    }
}

fn to_f16(values: &[f32]) -> Narrow {
    let (most, mut bytes) = (f16::MAX.to_f32(), Vec::with_capacity(values.len() * 2));
    for value in values {
        bytes.extend_from_slice(&f16::from_f32(value.clamp(-most, most)).to_le_bytes());
    }
    Narrow { dtype: DType::F16, bytes, affine: None }
}

/// Every step is in fp32, and ties round to even.
fn to_u8(values: &[f32]) -> Option<Narrow> {
    let widen = |(min, max): (f32, f32), &value: &f32| value.is_finite().then(|| (min.min(value), max.max(value)));
    let (min, max) = values.iter().try_fold((0.0, 0.0), widen)?;
    let scale = Some((max - min) / 255.0).filter(|scale| scale.is_finite())?;
    // With nothing but zeros the formula divides by zero, and any scale gives them back.
    let scale = if scale == 0.0 { 1.0 } else { scale };
    let zero_point = (min.abs() / scale).clamp(0.0, 255.0).round_ties_even();
    let bytes = values.iter().map(|value| ((value / scale).round_ties_even() + zero_point).clamp(0.0, 255.0) as u8);
    Some(Narrow { dtype: DType::U8, bytes: bytes.collect(), affine: Some((zero_point, scale)) })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stored(values: &[f32]) -> Option<(Vec<u8>, (f32, f32))> {
        to_u8(values).map(|narrow| (narrow.bytes, narrow.affine.unwrap()))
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
    fn halves_are_clamped_and_nan_stays() {
        let bytes = to_f16(&[1e9, f32::NEG_INFINITY, 0.1, f32::NAN]).bytes;
        let back: Vec<_> = bytes.as_chunks().0.iter().map(|&pair| f16::from_le_bytes(pair).to_f32()).collect();
        assert_eq!(back[..3], [65504.0, -65504.0, 1638.0 / 16384.0]);
        assert!(back[3].is_nan());
    }
}
