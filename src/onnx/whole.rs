//! A model with all of its weights in memory, to be rewritten and saved.

use std::collections::HashMap;
use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use prost::Message;
use tempfile::NamedTempFile;

use super::proto::{ModelProto, StringStringEntryProto};
use super::skeleton::MAX_FILE_BYTES;
use super::{Graph, element, external, read_error};
use crate::files::{temporary_beside, write_error};

/// Smaller tensors stay in the model's own file, where shape inference can read them.
const LEAST_EXTERNAL_BYTES: usize = 1024;
/// A runtime may compute on a mapped file in place, and the widest vectors are 64 bytes.
const ALIGNMENT: usize = 64;

/// No tensor of `model` refers to another file.
pub struct Whole {
    pub model: ModelProto,
    /// The files that it was read from.
    pub sources: Vec<PathBuf>,
}

/// Where a saved model keeps its weights.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// In its own file if they fit, and else as `External`.
    Inline,
    /// In one file beside it, named as it is with `.data` added.
    External,
}

/// The name of the file beside `path` that holds its weights in the external layout.
pub(super) fn data_name(path: &Path) -> Result<String> {
    let name = path.file_name().and_then(|name| name.to_str());
    Ok(format!("{}.data", name.with_context(|| format!("{} is not Unicode", path.display()))?))
}

impl Whole {
    pub fn load(path: &Path) -> Result<Self> {
        // The skeleton comes first, for its limits and for what it says of a file that is no model.
        let graph = Graph::read(path)?;
        graph.check_external(path)?;
        let read = |path: &Path| fs::read(path).map(Bytes::from).map_err(|error| read_error(path, error));
        let mut model = ModelProto::decode(read(path)?)
            .with_context(|| format!("{} is a damaged ONNX model; download or export it again", path.display()))?;
        let (mut sources, mut files) = (vec![path.to_owned()], HashMap::new());
        for location in graph.external_files()? {
            let path = path.with_file_name(&location);
            files.insert(location, read(&path)?);
            sources.push(path);
        }
        for tensor in model.tensors_mut().into_iter().filter(|tensor| tensor.data_location() == element::EXTERNAL) {
            let (location, extent) = external::extent(tensor)?;
            let file = files.get(&location).filter(|file| extent.end <= file.len() as u64);
            let file = file.with_context(|| format!("{} changed while it was read; run again", path.display()))?;
            tensor.raw_data = Some(file.slice(extent.start as usize..extent.end as usize));
            (tensor.external_data, tensor.data_location) = (Vec::new(), None);
        }
        Ok(Self { model, sources })
    }

    pub(crate) fn fits_one_file(&self) -> bool {
        self.model.encoded_len() as u64 <= MAX_FILE_BYTES
    }

    /// Gives the files that were written, the model first. None is put in its place until all are whole. It replaces
    /// what is there, so a path that the user named goes through a [`Destination`](super::Destination).
    pub fn save(mut self, path: &Path, layout: Layout) -> Result<Vec<PathBuf>> {
        let stage = |path: &Path| temporary_beside(path).map_err(|error| write_error(path, error));
        let mut staged = vec![(stage(path)?, path.to_owned())];
        if layout == Layout::External || !self.fits_one_file() {
            let location = data_name(path)?;
            let data = path.with_file_name(&location);
            let file = stage(&data)?;
            let length = self.move_out(&location, &file).map_err(|error| write_error(&data, error))?;
            staged.extend((length > 0).then_some((file, data)));
        }
        ensure!(
            self.fits_one_file(),
            "cannot write {}: it is over ONNX's limit of 2 GiB even with external data; export it with raw tensors",
            path.display()
        );
        staged[0].0.write_all(&self.model.encode_to_vec()).map_err(|error| write_error(path, error))?;
        for (file, path) in &staged {
            file.as_file().sync_all().map_err(|error| write_error(path, error))?;
        }
        let written = staged.iter().map(|(_, path)| path.clone()).collect();
        // The model goes last, so that it never names data that is not there yet.
        for (file, path) in staged.into_iter().rev() {
            file.persist(&path).map_err(|failure| write_error(&path, failure.error))?;
        }
        Ok(written)
    }

    /// Moves the data of large tensors to `file`, and gives its length.
    fn move_out(&mut self, location: &str, file: &NamedTempFile) -> io::Result<usize> {
        let (mut writer, mut end) = (BufWriter::new(file), 0usize);
        for tensor in self.model.tensors_mut() {
            let Some(data) = tensor.raw_data.take_if(|data| data.len() >= LEAST_EXTERNAL_BYTES) else { continue };
            let offset = end.next_multiple_of(ALIGNMENT);
            writer.write_all(&[0; ALIGNMENT][..offset - end])?;
            writer.write_all(&data)?;
            end = offset + data.len();
            tensor.data_location = Some(element::EXTERNAL);
            tensor.external_data =
                [("location", location.to_owned()), ("offset", offset.to_string()), ("length", data.len().to_string())]
                    .map(|(key, value)| StringStringEntryProto { key: Some(key.into()), value: Some(value) })
                    .into();
        }
        writer.flush().map(|()| end)
    }
}
