//! Writes tensors as NumPy's `.npz`.

use std::io::{Cursor, Write};

use anyhow::Result;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::wire::{DType, Tensors};

/// NumPy has no bfloat16, so that becomes f32.
pub(crate) fn encode(tensors: &Tensors) -> Result<Vec<u8>> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, tensor) in &tensors.0 {
        let tensor = tensor.cast(if tensor.dtype() == DType::Bf16 { DType::F32 } else { tensor.dtype() })?;
        // Each type's name begins with NumPy's letter for it.
        let descr = format!("<{}{}", &tensor.dtype().to_string()[..1], tensor.dtype().size());
        let shape = String::from_iter(tensor.shape().iter().map(|size| format!("{size},")));
        let header = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': ({shape})}}\n");
        let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
        zip.start_file(format!("{name}.npy"), options.large_file(tensor.bytes().len() > i32::MAX as usize))?;
        let length = u16::try_from(header.len())?.to_le_bytes();
        [&b"\x93NUMPY\x01\x00"[..], &length, header.as_bytes(), tensor.bytes()]
            .iter()
            .try_for_each(|part| zip.write_all(part))?;
    }
    Ok(zip.finish()?.into_inner())
}
