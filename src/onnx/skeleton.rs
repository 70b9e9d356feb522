//! Reads a model without its weights. The file's protobuf fields are copied one by one, the data of large tensors is
//! stepped over by its length prefix, and only the small copy is decoded.

use std::io::{self, BufReader, Read, Seek, SeekFrom};

use prost::Message;
use prost::encoding::encode_varint;

use super::proto::ModelProto;

/// Protobuf's own limit, which is why larger models keep their weights in external files.
pub(crate) const MAX_FILE_BYTES: u64 = i32::MAX as u64;
/// Tensors up to this size are kept: shapes, axes and scalars, which say what a graph does.
const KEPT_TENSOR_BYTES: u64 = 1024;
/// Leaves room for the largest tree ensembles, whose weights are attributes and not tensors.
const MAX_SKELETON_BYTES: u64 = 512 << 20;
/// Two bytes in the file can become hundreds in memory, so parts are counted too. Large models have under a million.
const MAX_PARTS: u32 = 4_000_000;
/// Each subgraph is three messages deep, and ONNX Runtime's protobuf parser stops at 100.
const MAX_DEPTH: u32 = 96;
/// The tag of `TensorProto::skipped_bytes`.
const SKIPPED_TAG: u64 = 100_000;
/// The tags of `TensorProto::skipped_int32` and `TensorProto::int32_data`.
const SKIPPED_INT32_TAG: u64 = 100_001;
const INT32_TAG: u64 = 5;

const VARINT: u64 = 0;
const FIXED64: u64 = 1;
const DELIMITED: u64 = 2;
const FIXED32: u64 = 5;

#[derive(Debug)]
pub(crate) enum Fault {
    Io(io::Error),
    /// The file ends early; a length prefix may say how long it should be at least.
    Cut {
        needed: Option<u64>,
    },
    Malformed(String),
    TooLarge,
    OverLimit(String),
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

/// The messages through which a tensor can be reached.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    Model,
    Training,
    Function,
    Graph,
    Node,
    Attribute,
    Sparse,
    Tensor,
}

impl Part {
    fn child(self, tag: u64) -> Option<Self> {
        use Part::*;
        match (self, tag) {
            (Model, 7) | (Training, 1 | 2) | (Attribute, 6 | 11) => Some(Graph),
            (Model, 20) => Some(Training),
            (Model, 25) => Some(Function),
            (Graph, 1) | (Function, 7) => Some(Node),
            (Node, 5) | (Function, 11) => Some(Attribute),
            (Graph, 15) | (Attribute, 22 | 23) => Some(Sparse),
            (Graph, 5) | (Attribute, 5 | 10) | (Sparse, 1 | 2) => Some(Tensor),
            _ => None,
        }
    }

    fn is_data(self, tag: u64) -> bool {
        self == Self::Tensor && matches!(tag, 4..=7 | 9..=11)
    }
}

pub(crate) fn read(mut source: impl Read + Seek) -> Result<ModelProto, Fault> {
    let length = source.seek(SeekFrom::End(0))?;
    if length > MAX_FILE_BYTES {
        return Err(Fault::TooLarge);
    }
    source.rewind()?;
    let mut reader = Reader { source: BufReader::new(source), at: 0, skipped: 0, parts: 0 };
    let copy = reader.message(Part::Model, length, 0)?;
    let model = ModelProto::decode(&copy[..]).map_err(|error| Fault::Malformed(error.to_string()))?;
    // A cut between two fields leaves valid protobuf. Operator sets follow the graph, and IR 3 made them compulsory.
    if model.graph.is_none() || (model.opset_import.is_empty() && !(1..3).contains(&model.ir_version())) {
        return Err(Fault::Cut { needed: None });
    }
    Ok(model)
}

struct Reader<R> {
    source: BufReader<R>,
    at: u64,
    skipped: u64,
    parts: u32,
}

impl<R: Read + Seek> Reader<R> {
    /// A copy of the message that runs from here to `end`.
    fn message(&mut self, part: Part, end: u64, depth: u32) -> Result<Vec<u8>, Fault> {
        if depth > MAX_DEPTH {
            return Err(Fault::OverLimit(format!("its graphs are nested {} or more deep", MAX_DEPTH / 3)));
        }
        let (mut copy, mut data, mut data_bytes, mut has_int32) = (Vec::new(), Vec::new(), 0, false);
        while self.at < end {
            let key = self.varint(end, depth)?;
            let (tag, wire) = (key >> 3, key & 7);
            // The key, and the number or length after it.
            let mut head = Vec::new();
            encode_varint(key, &mut head);
            let key_bytes = head.len();
            let length = match wire {
                _ if tag == 0 => return Err(self.malformed()),
                VARINT | DELIMITED => {
                    let value = self.varint(end, depth)?;
                    encode_varint(value, &mut head);
                    if wire == DELIMITED { value } else { 0 }
                }
                FIXED64 => 8,
                FIXED32 => 4,
                _ => return Err(self.malformed()),
            };
            if length > end - self.at {
                return Err(self.overrun(depth, Some(self.at.saturating_add(length))));
            }
            if let Some(child) = part.child(tag).filter(|_| wire == DELIMITED) {
                self.count_part()?;
                let inner = self.message(child, self.at + length, depth + 1)?;
                encode_varint(key, &mut copy);
                encode_varint(inner.len() as u64, &mut copy);
                copy.extend(inner);
            } else if part.is_data(tag) {
                has_int32 |= tag == INT32_TAG;
                data_bytes += if wire == VARINT { (head.len() - key_bytes) as u64 } else { length };
                if data_bytes > KEPT_TENSOR_BYTES {
                    self.skip(length)?;
                } else {
                    self.keep(&head, length, &mut data)?;
                }
            } else if part == Part::Tensor && matches!(tag, SKIPPED_TAG | SKIPPED_INT32_TAG) {
                self.skip(length)?;
            } else {
                if wire == DELIMITED && part != Part::Attribute {
                    self.count_part()?;
                }
                self.keep(&head, length, &mut copy)?;
            }
        }
        if data_bytes > KEPT_TENSOR_BYTES {
            encode_varint(SKIPPED_TAG << 3 | VARINT, &mut copy);
            encode_varint(data_bytes, &mut copy);
            if has_int32 {
                encode_varint(SKIPPED_INT32_TAG << 3 | VARINT, &mut copy);
                encode_varint(1, &mut copy);
            }
        } else {
            copy.extend(data);
        }
        Ok(copy)
    }

    fn count_part(&mut self) -> Result<(), Fault> {
        self.parts += 1;
        if self.parts > MAX_PARTS {
            return Err(Fault::OverLimit(format!("it has over {MAX_PARTS} nodes, names and attributes")));
        }
        Ok(())
    }

    fn keep(&mut self, head: &[u8], length: u64, copy: &mut Vec<u8>) -> Result<(), Fault> {
        if self.at + length - self.skipped > MAX_SKELETON_BYTES {
            return Err(Fault::OverLimit(format!("it holds over {} MiB besides tensors", MAX_SKELETON_BYTES >> 20)));
        }
        copy.extend(head);
        let start = copy.len();
        copy.resize(start + length as usize, 0);
        self.at += length;
        Ok(self.source.read_exact(&mut copy[start..])?)
    }

    fn skip(&mut self, length: u64) -> io::Result<()> {
        self.at += length;
        self.skipped += length;
        self.source.seek_relative(length as i64)
    }

    fn varint(&mut self, end: u64, depth: u32) -> Result<u64, Fault> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            if self.at == end {
                return Err(self.overrun(depth, None));
            }
            let mut byte = [0];
            self.source.read_exact(&mut byte)?;
            self.at += 1;
            value |= u64::from(byte[0] & 0x7f) << shift;
            if byte[0] < 0x80 {
                return Ok(value);
            }
        }
        Err(self.malformed())
    }

    /// A field that runs past the end of the file was cut; one that runs past its parent is damaged.
    fn overrun(&self, depth: u32, needed: Option<u64>) -> Fault {
        if depth == 0 && needed.is_none_or(|bytes| bytes <= MAX_FILE_BYTES) {
            Fault::Cut { needed }
        } else {
            self.malformed()
        }
    }

    fn malformed(&self) -> Fault {
        Fault::Malformed(format!("no valid field near byte {}", self.at))
    }
}
