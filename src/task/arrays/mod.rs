//! Inputs, and the true outputs, from files of tensors: `.npy`, `.npz` and ONNX test data.

mod group;

use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::data::{fit, npy, pb};
use crate::signature::Port;
use crate::wire::{Tensor, Tensors};
pub(crate) use group::sets;

/// Where one input's arrays lie. They are read each time that they are needed.
pub(crate) struct Set {
    pub label: String,
    /// Parallel to the inputs that files must give.
    inputs: Vec<Array>,
    /// By the output's name.
    truth: Vec<(String, Array)>,
}

#[derive(Clone)]
struct Array {
    path: PathBuf,
    /// Which part of its set it is, unless it is the whole.
    part: Option<String>,
    format: Format,
}

#[derive(Clone, Copy)]
enum Format {
    Npy,
    /// With the array's position in the archive.
    Npz(usize),
    Pb,
}

impl Array {
    fn blame<T>(&self, result: Result<T>) -> Result<T> {
        match &self.part {
            Some(part) => result.with_context(|| part.clone()),
            None => result,
        }
    }

    fn read(&self, port: &Port) -> Result<Tensor> {
        let tensor = match self.format {
            Format::Npy => npy::read_file(&self.path, port)?,
            Format::Npz(index) => npy::read_member(&self.path, index, port)?,
            Format::Pb => pb::read(&self.path)?,
        };
        fit::shape(port, tensor.shape())?;
        fit::convert(port, tensor)
    }
}

impl Set {
    /// `ports` are those that the set was gathered for.
    pub(crate) fn inputs(&self, ports: &[Port]) -> Result<Tensors> {
        let read = |(array, port): (&Array, &Port)| Ok((port.name.clone(), array.blame(array.read(port))?));
        self.inputs.iter().zip(ports).map(read).collect::<Result<_>>().map(Tensors)
    }

    /// The stored outputs, if there are any.
    pub(crate) fn truth(&self) -> Result<Tensors> {
        let read = |(name, array): &(String, Array)| Ok((name.clone(), array.blame(pb::read(&array.path))?));
        self.truth.iter().map(read).collect::<Result<_>>().map(Tensors).with_context(|| self.label.clone())
    }

    pub(crate) fn has_truth(&self) -> bool {
        !self.truth.is_empty()
    }
}
