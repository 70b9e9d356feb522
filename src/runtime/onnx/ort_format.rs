//! The signature of an `.ort` file, by ONNX Runtime's `ort.fbs`.

use std::collections::HashSet;

use anyhow::{Context, Result};

use crate::onnx::element;
use crate::runtime::flatbuffer::Table;
use crate::signature::{Dim, Port, Signature};

pub(super) fn signature(bytes: &[u8]) -> Result<Signature> {
    let session = Table::root(bytes, b"ORTM").context("it is not in ONNX Runtime's own format")?;
    let graph = session.table(1)?.map(|model| model.table(7)).transpose()?.flatten().context("it has no graph")?;
    let stored = graph.tables(0)?.into_iter().map(|tensor| tensor.numbers::<1>(4).and(tensor.text(0)));
    let (stored, values) = (stored.collect::<Result<HashSet<_>>>()?, graph.tables(1)?);
    let port = |name: String| {
        let value = values.iter().find(|value| value.text(0).is_ok_and(|own| own == name));
        port(&name, *value.with_context(|| format!("it does not describe `{name}`"))?)
    };
    Ok(Signature {
        inputs: graph.texts(5)?.into_iter().filter(|name| !stored.contains(name)).map(port).collect::<Result<_>>()?,
        outputs: graph.texts(6)?.into_iter().map(port).collect::<Result<_>>()?,
        ..Signature::default()
    })
}

fn port(name: &str, value: Table) -> Result<Port> {
    let kind = value.table(2)?.filter(|kind| kind.scalar(1).is_ok_and(|which| which == [1]));
    let tensor = kind.map(|kind| kind.table(2)).transpose()?.flatten();
    let element = tensor.map_or(Ok(0), |tensor| tensor.scalar(0).map(i32::from_le_bytes))?;
    let dims = tensor.map(|tensor| tensor.table(1)).transpose()?.flatten().map(|shape| shape.tables(0)).transpose()?;
    let dim = |dim: Table| {
        let Some(size) = dim.table(0)? else { return Ok(Dim::Unknown) };
        anyhow::Ok(match size.scalar(0)? {
            [1] => Dim::sized(i64::from_le_bytes(size.scalar(1)?)),
            [2] => Dim::Named(size.text(2)?),
            _ => Dim::Unknown,
        })
    };
    let shape = dims.map(|dims| dims.into_iter().map(dim).collect()).transpose()?;
    Ok(Port {
        name: name.into(),
        dtype: element::dtype(element),
        type_name: element::name(element),
        shape,
        index_limit: None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mutants::fuzz;

    #[test]
    fn a_damaged_file_is_read_or_refused() {
        fuzz(include_bytes!("../../../tests/fixtures/flatbuffers/conv.ort"), |bytes| signature(bytes).is_ok());
    }
}
