//! Tensors as LiteRT's sessions take and give them.

use std::borrow::Cow;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::Result;

use crate::agent::session::Value;
use crate::wire::{DType, Tensor};

#[derive(Clone)]
pub(super) struct Array {
    pub tensor: Tensor,
    shape: Vec<i64>,
    /// No other values have it, so a session can tell that its buffer holds these already.
    pub id: u64,
}

impl From<Tensor> for Array {
    fn from(tensor: Tensor) -> Self {
        static MADE: AtomicU64 = AtomicU64::new(0);
        let shape = tensor.shape().iter().map(|&size| size as i64).collect();
        Self { tensor, shape, id: MADE.fetch_add(1, Ordering::Relaxed) }
    }
}

impl Value for Array {
    type Input<'a> = Cow<'a, Self>;

    fn new(tensor: &Tensor) -> Result<Self> {
        Ok(tensor.clone().into())
    }

    fn lend(&self) -> Cow<'_, Self> {
        Cow::Borrowed(self)
    }

    fn give<'a>(self) -> Cow<'a, Self> {
        Cow::Owned(self)
    }

    fn form(&self) -> Option<(DType, &[i64])> {
        Some((self.tensor.dtype(), &self.shape))
    }

    fn bytes(&self) -> Result<&[u8]> {
        Ok(self.tensor.bytes())
    }
}

/// From the C API's number, which is not the file's.
pub(super) fn dtype(element: i32) -> Option<DType> {
    use DType::*;
    let numbered = [
        (1, F32),
        (2, I32),
        (3, U8),
        (4, I64),
        (6, Bool),
        (7, I16),
        (9, I8),
        (10, F16),
        (11, F64),
        (13, U64),
        (16, U32),
        (17, U16),
        (19, Bf16),
    ];
    numbered.into_iter().find(|(number, _)| *number == element).map(|(_, dtype)| dtype)
}
