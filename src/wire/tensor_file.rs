//! The file in which tensors travel: one line of JSON that lists them, then their bytes in that order.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::{DType, Tensor, Tensors};

#[derive(Serialize, Deserialize)]
struct Listed {
    name: String,
    dtype: DType,
    shape: Vec<usize>,
}

impl Tensors {
    pub fn encode(&self) -> Result<Vec<u8>> {
        let describe = |(name, tensor): &(String, Tensor)| Listed {
            name: name.clone(),
            dtype: tensor.dtype(),
            shape: tensor.shape().to_vec(),
        };
        let mut bytes = serde_json::to_vec(&self.0.iter().map(describe).collect::<Vec<_>>())?;
        bytes.reserve(1 + self.byte_len());
        bytes.push(b'\n');
        self.0.iter().for_each(|(_, tensor)| bytes.extend_from_slice(tensor.bytes()));
        Ok(bytes)
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let end = bytes.iter().position(|&byte| byte == b'\n').context("a tensor file has no list of tensors")?;
        let list: Vec<Listed> = serde_json::from_slice(&bytes[..end]).context("a tensor file's list is damaged")?;
        let mut rest = &bytes[end + 1..];
        let mut tensors = Vec::new();
        for Listed { name, dtype, shape } in list {
            let length = Tensor::byte_len(dtype, &shape)?;
            let data = rest.split_off(..length).with_context(|| format!("a tensor file ends inside `{name}`"))?;
            tensors.push((name, Tensor::from_bytes(dtype, shape, data.to_vec())?));
        }
        ensure!(rest.is_empty(), "a tensor file has {} bytes after its last tensor", rest.len());
        Ok(Self(tensors))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scalars_and_empty_tensors_survive_and_a_cut_file_does_not() {
        let tensors = Tensors(vec![
            ("line\nbreak".into(), Tensor::from_values(DType::I64, vec![], [10.0]).unwrap()),
            ("empty".into(), Tensor::from_values(DType::F16, vec![1, 0, 4], []).unwrap()),
            ("flags".into(), Tensor::from_values(DType::Bool, vec![2], [1.0, 0.0]).unwrap()),
        ]);
        let bytes = tensors.encode().unwrap();
        assert_eq!(Tensors::decode(&bytes).unwrap(), tensors);
        assert!((0..bytes.len()).all(|end| Tensors::decode(&bytes[..end]).is_err()));
    }
}
