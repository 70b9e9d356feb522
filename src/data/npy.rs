//! NumPy's `.npy` files and `.npz` archives. Nothing is allocated on a header's word alone.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use npyz::{Endianness, NpyHeader, Order};
use zip::ZipArchive;

use crate::data::fit;
use crate::signature::Port;
use crate::wire::{DType, Tensor};

/// NumPy's own limit.
const MAX_HEADER: u64 = 10_000;

/// Real inputs above this size do not shrink a hundredfold; an archive that was made to exhaust memory does.
const LARGE_BYTES: u64 = 256 << 20;
const MAX_SHRINKING: u64 = 100;

const TO_SAVE: &str = "save an array of numbers with `numpy.save`, or several with `numpy.savez`";

struct Header {
    dtype: DType,
    big_endian: bool,
    fortran_order: bool,
    shape: Vec<usize>,
}

pub(crate) fn read_file(path: &Path, port: &Port) -> Result<Tensor> {
    read(BufReader::new(crate::files::open_data(path)?), port)
}

/// The arrays' names, each with its position in the archive.
pub(crate) fn members(path: &Path) -> Result<Vec<(String, usize)>> {
    let mut archive = archive(path)?;
    let mut members = Vec::new();
    for index in 0..archive.len() {
        let member = archive.by_index_raw(index)?;
        let name = member.name()?;
        if !member.is_dir() && !name.starts_with("__MACOSX/") {
            members.push((name.strip_suffix(".npy").unwrap_or(&name).to_owned(), index));
        }
    }
    Ok(members)
}

pub(crate) fn read_member(path: &Path, index: usize, port: &Port) -> Result<Tensor> {
    let mut archive = archive(path)?;
    let member = archive.by_index(index).context("cannot unpack it")?;
    let (size, packed) = (member.size(), member.compressed_size());
    ensure!(
        size <= LARGE_BYTES || size / MAX_SHRINKING <= packed,
        "it would unpack from {packed} bytes to {size}, as a zip bomb does; if it is real, save it with `numpy.savez`"
    );
    read(member.take(size), port)
}

fn archive(path: &Path) -> Result<ZipArchive<BufReader<File>>> {
    let file = BufReader::new(crate::files::open_data(path)?);
    ZipArchive::new(file).map_err(|error| anyhow!("it is cut short, or not an .npz archive ({error}); {TO_SAVE}"))
}

pub fn read(mut reader: impl Read, port: &Port) -> Result<Tensor> {
    let (Header { dtype, big_endian, fortran_order, shape }, ahead) = header(&mut reader)?;
    let length = fit::claimed_bytes(dtype, &shape)?;
    fit::shape(port, &shape)?;
    let mut data = Vec::new();
    // Asking for one byte more reaches the end, where an archive checks its sum.
    ahead.as_slice().chain(reader).take(length as u64 + 1).read_to_end(&mut data).context("it is damaged")?;
    ensure!(data.len() >= length, "it is cut short: {dtype} {shape:?} takes {length} bytes, and it has {}", data.len());
    ensure!(data.len() == length, "more follows its array; save one array in each .npy file");
    if big_endian {
        data.chunks_exact_mut(dtype.size()).for_each(<[u8]>::reverse);
    }
    if dtype == DType::Bool {
        data.iter_mut().for_each(|byte| *byte = (*byte != 0).into());
    }
    if fortran_order {
        data = row_major(&data, &shape, dtype.size());
    }
    Tensor::from_bytes(dtype, shape, data)
}

/// Also gives the bytes that were read past it.
fn header(reader: &mut impl Read) -> Result<(Header, Vec<u8>)> {
    let mut start = Vec::new();
    reader.take(MAX_HEADER).read_to_end(&mut start).context("it is damaged")?;
    ensure!(!start.starts_with(b"PK"), "it is a zip archive; if `numpy.savez` wrote it, end its name with .npz");
    // The library's parser recurses without a limit, and a header of numbers has only two pairs of brackets.
    let stated = start.get(8..10).map_or(0, |length| usize::from(length[0]) | usize::from(length[1]) << 8);
    let brackets = start.iter().skip(10).take(stated).filter(|byte| b"([{".contains(byte)).count();
    ensure!(brackets <= 3 || !start.starts_with(b"\x93NUMPY"), "it holds records with fields; {TO_SAVE}");
    let mut rest = &start[..];
    let read = NpyHeader::from_reader(&mut rest)
        .map_err(|_| anyhow!("it is not a NumPy array, or its header is damaged or cut short; {TO_SAVE}"))?;
    let npyz::DType::Plain(code) = read.dtype() else { bail!("it holds records with fields; {TO_SAVE}") };
    let header = Header {
        dtype: element(&code.to_string()[1..])?,
        big_endian: code.endianness() == Endianness::Big,
        fortran_order: read.order() == Order::Fortran,
        shape: read.shape().iter().map(|&size| usize::try_from(size)).collect::<Result<_, _>>()?,
    };
    Ok((header, rest.to_vec()))
}

fn element(code: &str) -> Result<DType> {
    Ok(match code {
        "b1" => DType::Bool,
        "u1" => DType::U8,
        "i1" => DType::I8,
        "u2" => DType::U16,
        "i2" => DType::I16,
        "u4" => DType::U32,
        "i4" => DType::I32,
        "u8" => DType::U64,
        "i8" => DType::I64,
        "f2" => DType::F16,
        "f4" => DType::F32,
        "f8" => DType::F64,
        _ if code.starts_with('O') => bail!("it holds pickled Python objects, which benchctl never loads; {TO_SAVE}"),
        _ if code.starts_with(['U', 'S']) => bail!("it holds strings; {TO_SAVE}"),
        _ => bail!("its elements are of NumPy's type {code:?}; convert it with `.astype(\"float32\")`"),
    })
}

/// Reorders elements of `size` bytes whose first axis runs fastest.
fn row_major(data: &[u8], shape: &[usize], size: usize) -> Vec<u8> {
    let mut ordered = Vec::with_capacity(data.len());
    for mut index in 0..data.len() / size {
        let mut from = 0;
        for &length in shape.iter().rev() {
            from = from * length + index % length;
            index /= length;
        }
        ordered.extend_from_slice(&data[from * size..][..size]);
    }
    ordered
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn any_shape() -> Port {
        Port { name: "x".into(), dtype: Some(DType::F32), type_name: "f32".into(), shape: None, index_limit: None }
    }

    fn file(header: &str, data: &[u8]) -> Vec<u8> {
        [&b"\x93NUMPY\x01\0"[..], &(header.len() as u16).to_le_bytes(), header.as_bytes(), data].concat()
    }

    #[test]
    fn fortran_order_is_undone_at_rank_3() {
        let header = "{'descr': '|u1', 'fortran_order': True, 'shape': (2, 3, 2), }";
        let tensor = read(&file(header, &[0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11])[..], &any_shape()).unwrap();
        assert_eq!((tensor.shape(), tensor.bytes()), (&[2, 3, 2][..], &Vec::from_iter(0..12)[..]));
    }

    proptest! {
        #[test]
        fn a_damaged_file_is_refused_or_keeps_its_size(at in 0..80_usize, byte: u8, cut in 0..90_usize) {
            let mut bytes = file("{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), }", &[1; 12]);
            prop_assert_eq!(read(&bytes[..cut.min(bytes.len())], &any_shape()).is_ok(), cut >= bytes.len());
            let at = at % bytes.len();
            bytes[at] = byte;
            prop_assert!(read(&bytes[..], &any_shape()).ok().is_none_or(|tensor| tensor.bytes().len() == 12));
        }
    }
}
