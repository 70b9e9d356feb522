//! What a decode loop needs of a model: the logits that follow some tokens.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use half::{bf16, f16};

use crate::agent::Loaded;
use crate::agent::session::Meter;
use crate::wire::{DType, Tensors};

pub(crate) trait Steps: 'static {
    /// Takes what an encoder needs of the input, and says how many windows it has.
    fn feed(&mut self, _input: &Tensors) -> Result<usize> {
        Ok(1)
    }

    /// Empties the cache, for a text of at most `room` tokens.
    fn begin(&mut self, window: usize, room: usize) -> Result<()>;

    /// Runs those of `tokens` that the cache does not cover. Gives the logits of the last `rows`, or of as many as it can.
    fn step(&mut self, tokens: &[u32], rows: usize) -> Result<Logits>;

    /// All that its steps have taken, where it times them itself.
    fn own_time(&self) -> Option<Duration> {
        None
    }

    /// Its process, where it has one of its own.
    fn process(&self) -> Option<&dyn Loaded> {
        None
    }

    fn rest(&mut self) {}

    fn meter(&self) -> Option<Meter> {
        None
    }
}

/// One row or more, each with a logit for every token.
pub(crate) struct Logits {
    pub values: Vec<f32>,
    pub width: usize,
}

impl Logits {
    /// At most the last `rows` of a tensor's.
    pub(crate) fn last(rows: usize, width: usize, dtype: DType, bytes: &[u8]) -> Result<Self> {
        let last = &bytes[bytes.len().saturating_sub(rows * width * dtype.size())..];
        ensure!(!last.is_empty(), "the decoder's logits are empty");
        let values = match dtype {
            DType::F32 => last.as_chunks().0.iter().map(|&logit| f32::from_le_bytes(logit)).collect(),
            DType::F16 => last.as_chunks().0.iter().map(|&logit| f16::from_le_bytes(logit).to_f32()).collect(),
            DType::Bf16 => last.as_chunks().0.iter().map(|&logit| bf16::from_le_bytes(logit).to_f32()).collect(),
            _ => bail!("the decoder's logits are {dtype}, not f32, f16 or bf16"),
        };
        Ok(Self { values, width })
    }
}
