//! Holds the user's arrays against a model's signature, and says how they differ from it.

use anyhow::{Context, Result, bail, ensure};

use crate::signature::{Dim, Port};
use crate::wire::{DType, Tensor};

/// NumPy's own limit.
const MAX_RANK: usize = 64;

pub(crate) fn dtype(port: &Port) -> Result<DType> {
    port.dtype.with_context(|| {
        format!("the input `{}` is of type {}; benchctl feeds only numeric and bool tensors", port.name, port.type_name)
    })
}

/// The bytes of an array whose shape a file claims. Even an empty one may not claim absurd axes.
pub(crate) fn claimed_bytes(dtype: DType, shape: &[usize]) -> Result<usize> {
    ensure!(shape.len() <= MAX_RANK, "it has {} axes, over the limit of {MAX_RANK}", shape.len());
    let filled: Vec<usize> = shape.iter().map(|&size| size.max(1)).collect();
    ensure!(Tensor::byte_len(dtype, &filled).is_ok(), "it claims to be {dtype} {shape:?}, over the limit of 2 GiB");
    Tensor::byte_len(dtype, shape)
}

fn allows(dims: &[Dim], shape: &[usize]) -> bool {
    let fits = |(dim, size): (&Dim, &usize)| !matches!(dim, Dim::Fixed(fixed) if fixed != size);
    dims.len() == shape.len() && dims.iter().zip(shape).all(fits)
}

pub(crate) fn shape(port: &Port, shape: &[usize]) -> Result<()> {
    let Some(dims) = port.shape.as_deref().filter(|dims| !allows(dims, shape)) else { return Ok(()) };
    let batched = [&[1], shape].concat();
    let advice = match *shape {
        _ if allows(dims, &batched) => format!("; add the missing batch axis, to make it {batched:?}"),
        [1, ref rest @ ..] if allows(dims, rest) => "; drop its first axis".into(),
        [_, ref rest @ ..] if allows(dims, rest) || allows(dims, &[&[1], rest].concat()) => {
            "; if its first axis counts inputs, save each in a file of its own".into()
        }
        [n, h, w, c] if allows(dims, &[n, c, h, w]) => "; move its channels from the last axis to the second".into(),
        [n, c, h, w] if allows(dims, &[n, h, w, c]) => "; move its channels from the second axis to the last".into(),
        _ => String::new(),
    };
    bail!("its shape is {shape:?}, but the model takes `{port}`{advice}")
}

/// The array in the input's own type. For a 16-bit float it stays f32, since another arm may take more bits.
pub(crate) fn convert(port: &Port, tensor: Tensor) -> Result<Tensor> {
    let to = dtype(port)?;
    if to == tensor.dtype() {
        return Ok(tensor);
    }
    let takes = || format!("the model takes `{port}`");
    let cast = tensor.cast(to).with_context(takes)?;
    if let Some((value, _)) = tensor.values().zip(cast.values()).find(|(was, is)| was.is_finite() && !is.is_finite()) {
        bail!("{}: {value:e} does not fit the type {to}", takes());
    }
    if matches!(to, DType::F16 | DType::Bf16) { tensor.cast(DType::F32) } else { Ok(cast) }
}

/// A model's inputs or outputs, for a message.
pub(crate) fn listed<'a>(ports: impl IntoIterator<Item = &'a Port>) -> String {
    /// A decoder has a hundred.
    const SHOWN: usize = 8;
    let mut ports: Vec<String> = ports.into_iter().map(|port| format!("`{port}`")).collect();
    if ports.len() > SHOWN {
        let more = ports.split_off(SHOWN).len();
        ports.push(format!("and {more} more"));
    }
    if ports.is_empty() { "none".into() } else { ports.join(", ") }
}
