//! Copies tensors into and out of ONNX Runtime's values.

use anyhow::{Context, Result, ensure};
use ort::memory::Allocator;
use ort::session::SessionInputValue;
use ort::value::{DynTensor, DynTensorValueType, DynValue, TensorElementType, ValueType};

use super::error::plain;
use crate::agent::session::Value;
use crate::wire::{DType, Tensor};

const TYPES: [(DType, TensorElementType); 13] = [
    (DType::Bool, TensorElementType::Bool),
    (DType::U8, TensorElementType::Uint8),
    (DType::I8, TensorElementType::Int8),
    (DType::U16, TensorElementType::Uint16),
    (DType::I16, TensorElementType::Int16),
    (DType::U32, TensorElementType::Uint32),
    (DType::I32, TensorElementType::Int32),
    (DType::U64, TensorElementType::Uint64),
    (DType::I64, TensorElementType::Int64),
    (DType::F16, TensorElementType::Float16),
    (DType::Bf16, TensorElementType::Bfloat16),
    (DType::F32, TensorElementType::Float32),
    (DType::F64, TensorElementType::Float64),
];

pub(crate) fn dtype(element: TensorElementType) -> Option<DType> {
    TYPES.iter().find(|(_, own)| *own == element).map(|&(dtype, _)| dtype)
}

fn element(dtype: DType) -> TensorElementType {
    TYPES.iter().find(|(own, _)| *own == dtype).map_or(TensorElementType::Undefined, |&(_, element)| element)
}

impl Value for DynValue {
    type Input<'a> = SessionInputValue<'a>;

    fn new(tensor: &Tensor) -> Result<DynValue> {
        let shape: Vec<i64> = tensor.shape().iter().map(|&dim| dim as i64).collect();
        let mut value = DynTensor::new(&Allocator::default(), element(tensor.dtype()), shape).map_err(plain)?;
        let bytes = tensor.bytes();
        if !bytes.is_empty() {
            // SAFETY: the value was just allocated on the host with this type and shape, so it has as many bytes.
            unsafe { value.data_ptr_mut().cast::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        }
        Ok(value.into_dyn())
    }

    fn lend(&self) -> SessionInputValue<'_> {
        self.into()
    }

    fn give<'a>(self) -> SessionInputValue<'a> {
        self.into()
    }

    fn form(&self) -> Option<(DType, &[i64])> {
        let ValueType::Tensor { ty, shape, .. } = self.dtype() else { return None };
        Some((dtype(*ty)?, shape))
    }

    fn bytes(&self) -> Result<&[u8]> {
        let (dtype, shape) = self.form().context("a value is not a numeric tensor")?;
        let length = shape.iter().product::<i64>() as usize * dtype.size();
        if length == 0 {
            return Ok(&[]);
        }
        let view = self.view().downcast::<DynTensorValueType>().map_err(plain)?;
        ensure!(view.memory_info().is_cpu_accessible(), "an output was left on the device");
        // SAFETY: the value is a tensor in host memory that outlives the slice, and `length` is its type's size
        // times its elements.
        Ok(unsafe { std::slice::from_raw_parts(view.data_ptr().cast::<u8>(), length) })
    }
}
