//! The `.pb` files of ONNX test data, each of which is one `TensorProto`.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use prost::Message;

use crate::data::fit;
use crate::onnx::element;
use crate::onnx::proto::TensorProto;
use crate::wire::{DType, Tensor};

/// A tensor's name alone. It also decodes from a sequence or an optional, which test data may hold.
#[derive(Message)]
struct Named {
    #[prost(string, tag = "8")]
    name: String,
}

fn decode<T: Message + Default>(path: &Path) -> Result<T> {
    let mut file = crate::files::open_data(path)?;
    ensure!(file.metadata()?.len() <= Tensor::MAX_BYTES as u64, "it is over the limit of 2 GiB");
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).context("cannot read it")?;
    T::decode(Bytes::from(bytes)).map_err(|_| anyhow!("it is cut short, or not an ONNX tensor"))
}

pub(crate) fn name(path: &Path) -> Result<Option<String>> {
    Ok(Some(decode::<Named>(path)?.name).filter(|name| !name.is_empty()))
}

pub(crate) fn read(path: &Path) -> Result<Tensor> {
    let proto: TensorProto = decode(path)?;
    let dtype = element::dtype(proto.data_type())
        .with_context(|| format!("its type is {}, not a number or bool", element::name(proto.data_type())))?;
    ensure!(proto.data_location() != element::EXTERNAL, "its data lies in another file; save it with its data");
    let shape = proto.dims.iter().map(|&size| usize::try_from(size)).collect::<Result<Vec<_>, _>>();
    let shape = shape.ok().context("its shape has a negative size")?;
    fit::claimed_bytes(dtype, &shape)?;
    // Narrow types, and the bits of 16-bit floats, are stored in the low bytes of wider numbers.
    let size = dtype.size();
    let mut data: Vec<u8> = match (proto.raw_data.filter(|raw| !raw.is_empty()), dtype) {
        (Some(raw), _) => raw.into(),
        (None, DType::F32) => proto.float_data.iter().flat_map(|value| value.to_le_bytes()).collect(),
        (None, DType::F64) => proto.double_data.iter().flat_map(|value| value.to_le_bytes()).collect(),
        (None, DType::I64) => proto.int64_data.iter().flat_map(|value| value.to_le_bytes()).collect(),
        (None, DType::U32 | DType::U64) => {
            proto.uint64_data.iter().flat_map(|value| value.to_le_bytes().into_iter().take(size)).collect()
        }
        (None, _) => proto.int32_data.iter().flat_map(|value| value.to_le_bytes().into_iter().take(size)).collect(),
    };
    if dtype == DType::Bool {
        data.iter_mut().for_each(|byte| *byte = (*byte != 0).into());
    }
    Tensor::from_bytes(dtype, shape, data)
}
