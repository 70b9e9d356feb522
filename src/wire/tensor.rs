//! Tensors as plain bytes, and conversion between their element types.

use anyhow::{Result, ensure};
use half::{bf16, f16};
use serde::{Deserialize, Serialize};

/// The element types that benchctl can feed to a model and read back.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum DType {
    Bool,
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    U64,
    I64,
    F16,
    Bf16,
    F32,
    F64,
}

impl DType {
    /// Bytes in one element.
    pub fn size(self) -> usize {
        match self {
            Self::Bool | Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 | Self::F16 | Self::Bf16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
        }
    }

    pub(crate) fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::Bf16 | Self::F32 | Self::F64)
    }

    fn read(self, bytes: &[u8]) -> f64 {
        match self {
            Self::F16 => f16::from_le_bytes(array(bytes)).to_f64(),
            Self::Bf16 => bf16::from_le_bytes(array(bytes)).to_f64(),
            Self::F32 => f32::from_le_bytes(array(bytes)).into(),
            Self::F64 => f64::from_le_bytes(array(bytes)),
            _ => self.read_whole(bytes) as f64,
        }
    }

    /// An integer element, exactly: `f64` cannot hold every 64-bit one.
    fn read_whole(self, bytes: &[u8]) -> i128 {
        match self {
            Self::Bool => (bytes[0] != 0).into(),
            Self::U8 => bytes[0].into(),
            Self::I8 => (bytes[0] as i8).into(),
            Self::U16 => u16::from_le_bytes(array(bytes)).into(),
            Self::I16 => i16::from_le_bytes(array(bytes)).into(),
            Self::U32 => u32::from_le_bytes(array(bytes)).into(),
            Self::I32 => i32::from_le_bytes(array(bytes)).into(),
            Self::U64 => u64::from_le_bytes(array(bytes)).into(),
            Self::I64 => i64::from_le_bytes(array(bytes)).into(),
            Self::F16 | Self::Bf16 | Self::F32 | Self::F64 => self.read(bytes) as i128,
        }
    }

    fn write(self, value: f64, out: &mut Vec<u8>) {
        match self {
            Self::F16 => out.extend(f16::from_f64(value).to_le_bytes()),
            Self::Bf16 => out.extend(bf16::from_f64(value).to_le_bytes()),
            Self::F32 => out.extend((value as f32).to_le_bytes()),
            Self::F64 => out.extend(value.to_le_bytes()),
            Self::Bool => out.push((value != 0.0).into()),
            _ => self.write_whole(value as i128, out),
        }
    }

    fn write_whole(self, value: i128, out: &mut Vec<u8>) {
        if self.is_float() || self == Self::Bool {
            self.write(value as f64, out);
        } else {
            out.extend(&value.to_le_bytes()[..self.size()]);
        }
    }
}

fn array<const N: usize>(bytes: &[u8]) -> [u8; N] {
    std::array::from_fn(|i| bytes[i])
}

/// A dense row-major tensor of little-endian elements.
#[derive(Debug, Clone, PartialEq)]
pub struct Tensor {
    dtype: DType,
    shape: Vec<usize>,
    data: Vec<u8>,
}

impl Tensor {
    /// The most that one tensor may hold: 2 GiB, which is also protobuf's limit.
    pub(crate) const MAX_BYTES: usize = 1 << 31;

    /// The bytes that a tensor of this type and shape takes, refused past [`Self::MAX_BYTES`].
    pub(crate) fn byte_len(dtype: DType, shape: &[usize]) -> Result<usize> {
        let bytes = shape.iter().fold(dtype.size(), |n, &dim| n.saturating_mul(dim));
        ensure!(bytes <= Self::MAX_BYTES, "a tensor of {dtype} {shape:?} is over the limit of 2 GiB");
        Ok(bytes)
    }

    pub fn from_bytes(dtype: DType, shape: Vec<usize>, data: Vec<u8>) -> Result<Self> {
        let expected = Self::byte_len(dtype, &shape)?;
        ensure!(
            data.len() == expected,
            "a tensor of {dtype} {shape:?} takes {expected} bytes, but {} were given",
            data.len()
        );
        Ok(Self { dtype, shape, data })
    }

    /// Converts each value to `dtype`; integer types drop the fraction.
    pub fn from_values(dtype: DType, shape: Vec<usize>, values: impl IntoIterator<Item = f64>) -> Result<Self> {
        let mut data = Vec::with_capacity(Self::byte_len(dtype, &shape)?);
        values.into_iter().for_each(|value| dtype.write(value, &mut data));
        Self::from_bytes(dtype, shape, data)
    }

    pub fn dtype(&self) -> DType {
        self.dtype
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub fn bytes(&self) -> &[u8] {
        &self.data
    }

    pub fn values(&self) -> impl ExactSizeIterator<Item = f64> + Clone + '_ {
        self.data.chunks_exact(self.dtype.size()).map(|bytes| self.dtype.read(bytes))
    }

    /// One tensor for each index of the first axis, which each keeps with a size of 1.
    pub fn rows(&self) -> Result<Vec<Self>> {
        ensure!(!self.shape.is_empty() && !self.data.is_empty(), "a scalar or an empty tensor has no rows");
        let shape = [&[1], &self.shape[1..]].concat();
        let rows = self.data.chunks_exact(self.data.len() / self.shape[0]);
        rows.map(|row| Self::from_bytes(self.dtype, shape.clone(), row.to_vec())).collect()
    }

    /// The same values as another type. Floats are rounded to the nearest that it has; a value that
    /// an integer type cannot hold is an error, since the model would get another input.
    pub(crate) fn cast(&self, to: DType) -> Result<Self> {
        if to == self.dtype {
            return Ok(self.clone());
        }
        let mut data = Vec::with_capacity(Self::byte_len(to, &self.shape)?);
        for bytes in self.data.chunks_exact(self.dtype.size()) {
            let value = self.dtype.read(bytes);
            if to.is_float() {
                to.write(value, &mut data);
                continue;
            }
            let whole = self.dtype.read_whole(bytes);
            to.write_whole(whole, &mut data);
            let stored = to.read_whole(&data[data.len() - to.size()..]);
            ensure!(value.fract() == 0.0 && stored == whole, "{value} does not fit the type {to}");
        }
        Self::from_bytes(to, self.shape.clone(), data)
    }
}

/// Named tensors in a fixed order: one input of a model, or its outputs.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Tensors(pub Vec<(String, Tensor)>);

impl Tensors {
    pub fn get(&self, name: &str) -> Option<&Tensor> {
        self.0.iter().find(|(own, _)| own == name).map(|(_, tensor)| tensor)
    }

    pub(crate) fn byte_len(&self) -> usize {
        self.0.iter().map(|(_, tensor)| tensor.data.len()).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tensor(dtype: DType, values: &[f64]) -> Tensor {
        Tensor::from_values(dtype, vec![values.len()], values.iter().copied()).unwrap()
    }

    #[test]
    fn every_type_holds_zero_and_one() {
        use DType::*;
        for dtype in [Bool, U8, I8, U16, I16, U32, I32, U64, I64, F16, Bf16, F32, F64] {
            let cast = tensor(F32, &[0.0, 1.0]).cast(dtype).unwrap();
            assert_eq!(cast.values().collect::<Vec<_>>(), [0.0, 1.0], "{dtype}");
        }
    }

    #[test]
    fn a_cast_that_would_change_an_integer_is_refused() {
        assert!(tensor(DType::I64, &[300.0]).cast(DType::U8).is_err());
        assert!(tensor(DType::I64, &[-1.0]).cast(DType::U64).is_err());
        assert!(tensor(DType::F32, &[0.5]).cast(DType::I64).is_err());
        assert!(tensor(DType::F32, &[f64::NAN]).cast(DType::I32).is_err());
    }

    #[test]
    fn large_integers_keep_every_bit() {
        let bytes = (i64::MAX - 1).to_le_bytes().to_vec();
        let large = Tensor::from_bytes(DType::I64, vec![], bytes.clone()).unwrap();
        assert_eq!(large.cast(DType::U64).unwrap().bytes(), bytes);
    }

    #[test]
    fn an_absurd_shape_is_refused_before_anything_is_allocated() {
        assert!(Tensor::from_values(DType::F32, vec![usize::MAX, 3], []).is_err());
    }
}
