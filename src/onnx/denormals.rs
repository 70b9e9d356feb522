//! Counts the denormal numbers among a model's weights.

use super::element;
use super::proto::{ModelProto, TensorProto};
use crate::wire::DType;

/// Each fp32 tensor that holds any, with how many. Those of fp16 become normal numbers when a CPU widens them.
pub fn denormals(model: &ModelProto) -> Vec<(String, u64)> {
    let floats = model.tensors().into_iter().filter(|tensor| tensor.data_type() == element::number(DType::F32));
    floats.map(|tensor| (tensor.name().to_owned(), count(tensor))).filter(|&(_, count)| count > 0).collect()
}

fn count(tensor: &TensorProto) -> u64 {
    let mut count = tensor.float_data.iter().filter(|value| value.is_subnormal()).count() as u64;
    let mut bytes = tensor.raw_data.as_deref().unwrap_or_default();
    while let [a, b, c, high, rest @ ..] = bytes {
        // The first test rules out nearly every weight.
        if *high & 0x7f == 0 && f32::from_le_bytes([*a, *b, *c, *high]).is_subnormal() {
            count += 1;
        }
        bytes = rest;
    }
    count
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn zeros_and_the_smallest_normal_number_do_not_count() {
        let values = [0.0, -0.0, f32::MIN_POSITIVE, 1.0, f32::NAN, 1e-40, -1e-45, 1.1e-38];
        let raw_data = Some(values.map(f32::to_le_bytes).concat().into());
        assert_eq!(count(&TensorProto { raw_data, ..Default::default() }), 3);
        assert_eq!(count(&TensorProto { float_data: values.into(), ..Default::default() }), 3);
    }
}
