//! How a tensor differs between a task and one arm's port: in the order of its axes, or by being quantized.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::{DType, Tensor};

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Conversion {
    /// The port's layout, where the task has the other.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub layout: Option<Layout>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scale: Option<Scale>,
}

/// The order of an image's axes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "host", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Layout {
    #[serde(alias = "NCHW")]
    Nchw,
    #[serde(alias = "NHWC")]
    Nhwc,
}

/// A value is (stored − `zero_point`) × `step`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Scale {
    pub dtype: DType,
    pub step: f32,
    pub zero_point: i64,
}

impl Layout {
    pub(crate) fn other(self) -> Self {
        if self == Self::Nchw { Self::Nhwc } else { Self::Nchw }
    }

    /// For each of its axes, where the other layout has it.
    pub(crate) fn axes(self) -> [usize; 4] {
        if self == Self::Nchw { [0, 3, 1, 2] } else { [0, 2, 3, 1] }
    }

    /// From the other layout.
    fn arrange(self, tensor: &Tensor) -> Result<Tensor> {
        let (from, size) = (tensor.shape(), tensor.dtype().size());
        ensure!(from.len() == 4, "a tensor of the shape {from:?} has no layout; an image has four axes");
        let shape = self.axes().map(|axis| from[axis]);
        let strides = self.axes().map(|axis| from[axis + 1..].iter().product::<usize>() * size);
        let mut data = Vec::with_capacity(tensor.bytes().len());
        for row in 0..shape[0] * shape[1] * shape[2] {
            let start = row / (shape[1] * shape[2]) * strides[0]
                + row / shape[2] % shape[1] * strides[1]
                + row % shape[2] * strides[2];
            (0..shape[3]).for_each(|last| data.extend_from_slice(&tensor.bytes()[start + last * strides[3]..][..size]));
        }
        Tensor::from_bytes(tensor.dtype(), shape.into(), data)
    }
}

impl Conversion {
    pub(crate) fn to_port(self, tensor: &Tensor) -> Result<Tensor> {
        let tensor = self.layout.map_or_else(|| Ok(tensor.clone()), |layout| layout.arrange(tensor))?;
        let Some(Scale { dtype, step, zero_point }) = self.scale else { return Ok(tensor) };
        let span = 2_f64.powi(dtype.size() as i32 * 8);
        let least = if matches!(dtype, DType::I8 | DType::I16 | DType::I32 | DType::I64) { -span / 2.0 } else { 0.0 };
        let stored = |value: f64| {
            (f64::from((value as f32 / step).round()) + zero_point as f64).clamp(least, least + span - 1.0)
        };
        Tensor::from_values(dtype, tensor.shape().into(), tensor.values().map(stored))
    }

    pub(crate) fn to_task(self, mut tensor: Tensor) -> Result<Tensor> {
        if let Some(Scale { step, zero_point, .. }) = self.scale {
            let values = tensor.values().map(|stored| (stored - zero_point as f64) * f64::from(step));
            tensor = Tensor::from_values(DType::F32, tensor.shape().into(), values)?;
        }
        self.layout.map_or(Ok(tensor.clone()), |layout| layout.other().arrange(&tensor))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_image_goes_to_the_other_layout_and_back_and_a_large_value_is_clamped() {
        let image = Tensor::from_values(DType::F32, vec![1, 2, 1, 3], [0.0, 1.0, 2.0, 3.0, 4.0, 500.0]).unwrap();
        let scale = Some(Scale { dtype: DType::I8, step: 0.5, zero_point: -100 });
        let conversion = Conversion { layout: Some(Layout::Nhwc), scale };
        let stored = conversion.to_port(&image).unwrap();
        assert_eq!(
            (stored.shape(), Vec::from_iter(stored.values())),
            (&[1, 1, 3, 2][..], vec![-100.0, -94.0, -98.0, -92.0, -96.0, 127.0])
        );
        assert_eq!(Vec::from_iter(conversion.to_task(stored).unwrap().values()), [0.0, 1.0, 2.0, 3.0, 4.0, 113.5]);
    }
}
