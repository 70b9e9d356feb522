//! Seeded inputs that a model will accept, for when the user has none.

use anyhow::{Context, Result};
use rand::RngExt;
use rand_chacha::ChaCha8Rng;

use super::dims::Sizes;
use crate::data::fit;
use crate::signature::Port;
use crate::wire::{DType, Tensor};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Fill {
    Constant(i64),
    /// 0, 1, 2… along the last axis, starting again at the limit.
    Positions(usize),
    /// Whole numbers, with both ends included.
    Between(i64, i64),
    /// From −1 to 1: both signs, or a missing `Relu` would go unseen.
    Signed,
}

/// How to make up one of a model's inputs.
pub(crate) struct Recipe {
    pub name: String,
    dtype: DType,
    shape: Vec<usize>,
    fill: Fill,
}

impl Recipe {
    pub(crate) fn new(port: &Port, sizes: &Sizes) -> Result<Self> {
        let dtype = fit::dtype(port)?;
        let shape = sizes.shape(port)?;
        Tensor::byte_len(dtype, &shape).with_context(|| format!("input `{}`", port.name))?;
        Ok(Self { name: port.name.clone(), dtype, shape, fill: fill(port, dtype) })
    }

    pub(crate) fn describe(&self) -> String {
        let values = match self.fill {
            Fill::Constant(value) => format!("all {value}"),
            Fill::Positions(_) => "0, 1, 2…".into(),
            Fill::Between(low, high) => format!("random from {low} to {high}"),
            Fill::Signed => "random from -1 to 1".into(),
        };
        format!("{} {:?}, {values}", self.dtype, self.shape)
    }

    pub(crate) fn make(&self, rng: &mut ChaCha8Rng) -> Result<Tensor> {
        let row = self.shape.last().copied().unwrap_or(1);
        let values = (0..self.shape.iter().product()).map(|index: usize| match self.fill {
            Fill::Constant(value) => value as f64,
            Fill::Positions(limit) => (index % row % limit) as f64,
            Fill::Between(low, high) => rng.random_range(low..=high) as f64,
            Fill::Signed => rng.random_range(-1.0..1.0),
        });
        Tensor::from_values(self.dtype, self.shape.clone(), values)
    }
}

fn fill(port: &Port, dtype: DType) -> Fill {
    let name = port.name.to_lowercase();
    let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
    let largest = match dtype {
        DType::I8 => i8::MAX.into(),
        DType::U8 => u8::MAX.into(),
        DType::I16 => i16::MAX.into(),
        DType::U16 => u16::MAX.into(),
        _ => i64::from(i32::MAX),
    };
    match (dtype, port.index_limit) {
        _ if has(&["mask"]) => Fill::Constant(1),
        _ if dtype.is_float() => Fill::Signed,
        _ if has(&["use_cache", "token_type", "segment_id"]) => Fill::Constant(0),
        (DType::Bool, _) => Fill::Between(0, 1),
        (_, limit) if has(&["position"]) => Fill::Positions(limit.unwrap_or(usize::MAX).max(1)),
        (_, Some(limit)) => Fill::Between(0, (limit as i64 - 1).clamp(0, largest)),
        // Bytes are nearly always pixels or quantized values.
        (DType::U8, None) => Fill::Between(0, largest),
        (DType::I8, None) => Fill::Between(-largest, largest),
        // Small and never zero: the likeliest to be valid as an index, a size or a divisor.
        (_, None) => Fill::Between(1, 9),
    }
}
