//! The files beside a model that hold its weights.

use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::diagnose::{self, read_error};
use super::element;
use super::proto::{ModelProto, TensorProto};

/// Each external file, and how many bytes it must have.
pub(crate) fn extents(model: &ModelProto, path: &Path) -> Result<BTreeMap<String, u64>> {
    let mut extents = BTreeMap::new();
    for tensor in model.tensors().into_iter().filter(|tensor| tensor.data_location() == element::EXTERNAL) {
        let (location, Range { end, .. }) = extent(tensor)
            .with_context(|| format!("{} has bad external data for the tensor {:?}", path.display(), tensor.name()))?;
        let needed = extents.entry(location).or_insert(0);
        *needed = end.max(*needed);
    }
    Ok(extents)
}

/// The file that holds a tensor's data, and which of its bytes.
pub(crate) fn extent(tensor: &TensorProto) -> Result<(String, Range<u64>)> {
    let value = |key: &str| tensor.external_data.iter().rfind(|entry| entry.key() == key).map(|entry| entry.value());
    let number = |key: &str| {
        let parse = |text: &str| {
            text.parse::<u64>().ok().with_context(|| format!("its {key} is {text:?}; export the model again"))
        };
        value(key).filter(|text| !text.is_empty()).map(parse).transpose()
    };
    let length = number("length")?.filter(|&length| length > 0).unwrap_or_else(|| tensor.declared_bytes());
    let offset = number("offset")?.unwrap_or(0);
    Ok((relative(value("location").unwrap_or(""))?, offset..offset.saturating_add(length)))
}

/// One spelling for each file. What is refused is the same on every system, since models travel between them.
fn relative(location: &str) -> Result<String> {
    let absolute = location.starts_with(['/', '\\']) || location.as_bytes().get(1) == Some(&b':');
    ensure!(
        !absolute && !location.split(['/', '\\']).any(|part| part == ".."),
        "{location:?} is outside the model's folder; save the model again with a plain file name as its location"
    );
    let parts: Vec<_> = location.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    ensure!(!parts.is_empty() && !location.contains(char::is_control), "it names no file; export the model again");
    Ok(parts.join("/"))
}

pub(crate) fn check(model_path: &Path, location: &str, needed: u64) -> Result<()> {
    let path = model_path.parent().unwrap_or(Path::new("")).join(location);
    let (model, shown) = (model_path.display(), path.display());
    ensure!(
        path.is_file(),
        "the external data of {model} is missing: there is no file {shown}; put it there, under exactly that name"
    );
    let (head, length) =
        File::open(&path).and_then(|mut file| diagnose::head(&mut file)).map_err(|error| read_error(&path, error))?;
    match diagnose::placeholder(&head) {
        Some(what) if needed > 0 => bail!("{shown}, the external data of {model}, {what}"),
        _ if length < needed => bail!(
            "{shown}, the external data of {model}, is too short: it has {length} bytes of at least {needed}; \
             download or copy it again, from the same export as the model"
        ),
        _ => Ok(()),
    }
}

/// As in ONNX Runtime, the data may also lie beside the target of a model that is a link, as in the hub's cache.
pub(crate) fn confine(model_path: &Path, location: &str) -> Result<()> {
    let beside = |name: &str| model_path.with_file_name(name).canonicalize().ok();
    let Some(real) = beside(location) else { return Ok(()) };
    let folders = [beside("."), model_path.canonicalize().ok().and_then(|model| Some(model.parent()?.to_owned()))];
    ensure!(
        folders.iter().flatten().any(|folder| real.starts_with(folder)),
        "{} has bad external data: {location:?} is a link that leads outside the model's folder; copy the file there",
        model_path.display()
    );
    Ok(())
}
