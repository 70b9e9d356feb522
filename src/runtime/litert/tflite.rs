//! The signature of a `.tflite` file, by LiteRT's `schema.fbs`.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};

use crate::runtime::flatbuffer::Table;
use crate::signature::{Dim, Port, Signature};
use crate::text::{listed, unknown};
use crate::wire::{DType, Scale};

/// The signature that TensorFlow's converter names by default.
const USUAL: &str = "serving_default";

/// A quantized port is given as the floats that it stands for, with its scale beside it.
pub(super) fn signature(bytes: &[u8], wanted: Option<&str>) -> Result<(Signature, BTreeMap<String, Scale>)> {
    let model = Table::root(bytes, b"TFL3").context("it is not a LiteRT model")?;
    for buffer in model.tables(4)? {
        // Beyond 2 GiB, weights follow the FlatBuffer.
        let [offset, size] = [1, 2].map(|field| buffer.scalar(field).map(u64::from_le_bytes));
        buffer.numbers::<1>(0)?;
        ensure!(offset?.saturating_add(size?) <= bytes.len() as u64, "it is cut short; download or export it again");
    }
    model.tables(1)?.into_iter().try_for_each(|code| code.scalar::<4>(3).and(code.text(1)).map(drop))?;
    let chosen = choose(&model.tables(7)?, wanted)?;
    let index = chosen.map_or(Ok(0), |chosen| chosen.scalar(4).map(u32::from_le_bytes))?;
    let graph = *model.tables(2)?.get(index as usize).context("it has no graph")?;
    let (tensors, mut scales) = (graph.tables(0)?, BTreeMap::new());
    tensors.iter().try_for_each(|tensor| tensor.numbers::<4>(0).and(tensor.text(3)).map(drop))?;

    let mut ports = |side: usize| -> Result<Vec<Port>> {
        let aliases = chosen.map_or(Ok(Vec::new()), |chosen| chosen.tables(side))?;
        let mut ports = Vec::new();
        for index in graph.numbers(1 + side)? {
            let tensor = *tensors.get(u32::from_le_bytes(*index) as usize).context("it is damaged")?;
            let name = match aliases.iter().find(|alias| alias.scalar(1).is_ok_and(|own| own == *index)) {
                Some(alias) => alias.text(0)?,
                None if chosen.is_some() => continue,
                None => tensor.text(3)?,
            };
            let (port, scale) = port(name, tensor)?;
            scales.extend(scale.map(|scale| (port.name.clone(), scale)));
            ports.push(port);
        }
        Ok(ports)
    };
    Ok((Signature { inputs: ports(0)?, outputs: ports(1)?, ..Signature::default() }, scales))
}

fn choose<'a>(signatures: &[Table<'a>], wanted: Option<&str>) -> Result<Option<Table<'a>>> {
    let keys = signatures.iter().map(|signature| signature.text(2)).collect::<Result<Vec<_>>>()?;
    match (keys.iter().position(|key| key == wanted.unwrap_or(USUAL)), wanted) {
        (Some(position), _) => Ok(Some(signatures[position])),
        (None, None) if keys.len() <= 1 => Ok(signatures.first().copied()),
        (None, None) => bail!("it has several signatures; add config = {{ signature = … }} with {}", listed(&keys)),
        (None, Some(_)) if keys.is_empty() => bail!("it has no signatures to choose among"),
        (None, Some(wanted)) => bail!(unknown("signature", wanted, &keys)),
    }
}

fn port(name: String, tensor: Table) -> Result<(Port, Option<Scale>)> {
    use DType::*;
    let numbered = [
        (0, F32),
        (1, F16),
        (2, I32),
        (3, U8),
        (4, I64),
        (6, Bool),
        (7, I16),
        (9, I8),
        (10, F64),
        (12, U64),
        (15, U32),
        (16, U16),
        (18, Bf16),
    ];
    let [number] = tensor.scalar(1)?;
    let stored = numbered.into_iter().find(|(own, _)| *own == number).map(|(_, dtype)| dtype);
    // `shape` has 1 for a free size, and `shape_signature` has -1.
    let sizes = Some(tensor.numbers(7)?).filter(|sizes| !sizes.is_empty()).unwrap_or(tensor.numbers(0)?);
    let shape = Some(sizes.iter().map(|size| Dim::sized(i32::from_le_bytes(*size).into())).collect());

    let mut scale = None;
    if let (Some(dtype), Some(quantization)) = (stored.filter(|dtype| !dtype.is_float()), tensor.table(4)?) {
        let (steps, zero_points) = (quantization.numbers(2)?, quantization.numbers(3)?);
        ensure!(steps.len() <= 1, "`{name}` has a scale for each channel, which benchctl cannot feed or read");
        let zero_point = zero_points.first().map_or(0, |zero_point| i64::from_le_bytes(*zero_point));
        let step = steps.first().map(|step| f32::from_le_bytes(*step)).filter(|step| step.is_finite() && *step > 0.0);
        scale = step.map(|step| Scale { dtype, step, zero_point });
    }
    let dtype = if scale.is_some() { Some(F32) } else { stored };
    let type_name = dtype.map_or_else(|| format!("LiteRT's type {number}"), |dtype| dtype.to_string());
    Ok((Port { name, dtype, type_name, shape, index_limit: None }, scale))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mutants::fuzz;

    #[test]
    fn a_damaged_file_is_read_or_refused() {
        fuzz(include_bytes!("../../../tests/fixtures/flatbuffers/int8.tflite"), |bytes| signature(bytes, None).is_ok());
        fuzz(include_bytes!("../../../tests/fixtures/flatbuffers/two.tflite"), |bytes| {
            signature(bytes, Some("square")).is_ok()
        });
    }
}
