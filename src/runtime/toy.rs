//! A runtime that only the tests have, on the host. Its files hold a formula's name and a number, such as `scale 2`.

use anyhow::{Result, bail};

use super::file::{ModelFile, Stamp};
use super::interface::{FileRequest, Runtime};
use crate::assets::Store;
use crate::signature::{Dim, Port, Signature};
use crate::wire::backend::TOY;
use crate::wire::{Backend, DType};

pub(crate) struct Toy;

fn port(name: &str, dtype: DType, shape: &[i64]) -> Port {
    let shape = Some(shape.iter().copied().map(Dim::sized).collect());
    Port { name: name.into(), dtype: Some(dtype), type_name: dtype.to_string(), shape, index_limit: None }
}

impl Runtime for Toy {
    fn read(&self, file: &FileRequest, store: &Store) -> Result<Result<ModelFile>> {
        let floats = |name, shape| port(name, DType::F32, shape);
        let (inputs, outputs) = match std::fs::read_to_string(file.path)?.split(' ').next() {
            Some("scale") => (vec![floats("x", &[1, 4])], vec![floats("y", &[1, 4])]),
            Some("sum") => (
                vec![floats("input", &[1, 160]), floats("state_in", &[1])],
                vec![floats("output", &[1]), floats("state_out", &[1])],
            ),
            Some("count") => (
                vec![port("input_ids", DType::I64, &[1, -1]), floats("past.0", &[1, -1])],
                vec![floats("logits", &[1, -1, 8]), floats("present.0", &[1, -1])],
            ),
            _ => bail!("{} holds no formula", file.written),
        };
        Ok(ModelFile::new(vec![Stamp::of(file.path)?], Signature { inputs, outputs, ..Signature::default() }, store))
    }

    fn reference(&self, _: &'static Backend) -> &'static Backend {
        &TOY
    }
}
