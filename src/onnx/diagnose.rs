//! Says what a file is when it is not a whole ONNX model, and what to do about it.

use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use anyhow::{Error, anyhow};

use super::skeleton::Fault;
use crate::files::{LFS_POINTER, is_lfs_pointer};

/// Enough for every magic number, and for the blank lines before a web page's first tag.
const HEAD_BYTES: u64 = 1024;

pub(crate) fn explain(reader: &mut (impl Read + Seek), path: &Path, fault: Fault) -> Error {
    let (head, length) = match head(reader) {
        Ok(found) => found,
        Err(error) => return read_error(path, error),
    };
    // Every exporter writes the IR version first.
    let starts_as_onnx = matches!(head[..], [0x08] | [0x08, 1..=63, ..]);
    let other_format = placeholder(&head).or_else(|| other_format(&head, starts_as_onnx));
    let what = match (fault, other_format) {
        (Fault::Io(error), _) => return read_error(path, error),
        (_, Some(what)) => what.to_owned(),
        (Fault::OverLimit(limit), _) => format!("is past what benchctl reads: {limit}; export a simpler graph"),
        _ if !starts_as_onnx => "is not an ONNX model; check that the path names the .onnx file".to_owned(),
        (Fault::TooLarge, _) => "is over ONNX's limit of 2 GiB for one file; save it with external data".to_owned(),
        (Fault::Cut { needed: Some(needed) }, _) => {
            format!("is truncated: it has {length} bytes of at least {needed}; download or copy it again")
        }
        (Fault::Cut { needed: None }, _) => format!(
            "is truncated: it ends after {length} bytes, without a whole graph and its operator sets; \
             download or export it again"
        ),
        (Fault::Malformed(detail), _) => format!("is a damaged ONNX model ({detail}); download or export it again"),
    };
    anyhow!("{} {what}", path.display())
}

/// The first bytes of a file, and its length.
pub(crate) fn head(reader: &mut (impl Read + Seek)) -> io::Result<(Vec<u8>, u64)> {
    let length = reader.seek(SeekFrom::End(0))?;
    reader.rewind()?;
    let mut head = Vec::new();
    reader.take(HEAD_BYTES).read_to_end(&mut head)?;
    Ok((head, length))
}

/// What a failed download or clone leaves in a file's place, as the rest of a sentence about that file.
pub(crate) fn placeholder(head: &[u8]) -> Option<&'static str> {
    let text = encoding_rs::UTF_8.decode(head).0.trim_start().to_ascii_lowercase();
    if head.is_empty() {
        Some("is empty (0 bytes); download or export it again")
    } else if is_lfs_pointer(head) {
        Some(LFS_POINTER)
    } else if text.starts_with('<') && ["<!doctype html", "<html", "<head", "<body"].iter().any(|t| text.contains(t)) {
        Some(
            "is an HTML page, not a model; download the raw file (on Hugging Face, a link with /resolve/ in place \
             of /blob/), or name it as hf:OWNER/REPO/FILE",
        )
    } else {
        None
    }
}

fn other_format(head: &[u8], starts_as_onnx: bool) -> Option<&'static str> {
    let has = |at: usize, magic: &[u8]| head.get(at..).is_some_and(|rest| rest.starts_with(magic));
    Some(if has(0, b"PK\x03\x04") {
        "is a zip archive or a PyTorch checkpoint, not an ONNX model; unpack it, or export it with torch.onnx.export"
    } else if matches!(head, [0x80, 2..=5, ..]) && !has(8, b"{") {
        "is a Python pickle, such as a PyTorch checkpoint, not an ONNX model; export it with torch.onnx.export"
    } else if has(4, b"\0\0\0\0{") {
        "is a safetensors file, which holds weights but no graph; export the model with `optimum-cli export onnx`"
    } else if has(4, b"TFL3") {
        "is a TFLite model, not an ONNX model; convert it with tf2onnx"
    } else if has(4, b"ORTM") {
        "is in ONNX Runtime's .ort format, which benchctl does not read; name the .onnx file that it was made from"
    } else if has(0, b"GGUF") {
        "is a GGUF file, not an ONNX model; export the original model with `optimum-cli export onnx`"
    } else if has(0, b"\x1f\x8b") {
        "is compressed with gzip; unpack it and name the .onnx file"
    } else if has(0, b"\x89HDF") {
        "is an HDF5 file, such as a Keras model, not an ONNX model; convert it with tf2onnx"
    } else if !starts_as_onnx && head.iter().all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace()) {
        "is text, not an ONNX model; open it to see whether a failed download left its error there"
    } else {
        return None;
    })
}

pub(crate) fn read_error(path: &Path, error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::NotFound => anyhow!("{} does not exist; check the path", path.display()),
        _ => anyhow!("cannot read {}: {error}", path.display()),
    }
}
