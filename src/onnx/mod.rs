//! Reading and rewriting ONNX graphs.

mod access;
mod denormals;
mod destination;
mod diagnose;
pub mod edit;
pub mod element;
pub mod empty;
mod external;
mod indices;
mod narrow;
pub(crate) mod plain;
mod probabilities;
pub mod proto;
mod quantize;
mod random;
pub(crate) mod recipe;
mod round_trips;
mod signature;
mod skeleton;
pub mod slice;
mod weights;
mod whole;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::signature::Signature;
pub use denormals::denormals;
pub use destination::Destination;
use diagnose::read_error;
pub(crate) use narrow::Unfit;
pub use quantize::{Quantized, quantize};
pub use recipe::Quantization;
pub use round_trips::RoundTrips;
pub use signature::type_name;
pub use weights::weights;
pub use whole::{Layout, Whole};

/// What a model file says about itself, without its weights.
#[derive(Debug, Clone)]
pub struct Graph {
    /// The skeleton: the data of large tensors is left out, and counted in their `skipped_bytes`.
    pub model: proto::ModelProto,
    pub signature: Signature,
    path: PathBuf,
}

impl Graph {
    /// Reads a model, or says what the file is instead and what to do about it.
    pub fn read(path: &Path) -> Result<Self> {
        let kind = fs::metadata(path).map_err(|error| read_error(path, error))?;
        ensure!(!kind.is_dir(), "{} is a folder; name the .onnx file inside it", path.display());
        // Opening a named pipe would wait for ever.
        ensure!(kind.is_file(), "{} is not an ordinary file; save the model to one and name that", path.display());
        Self::from_reader(File::open(path).map_err(|error| read_error(path, error))?, path)
    }

    /// The same for a model from anywhere; `path` only names it in messages.
    pub fn from_reader(mut reader: impl Read + Seek, path: &Path) -> Result<Self> {
        let model = skeleton::read(&mut reader).map_err(|fault| diagnose::explain(&mut reader, path, fault))?;
        Ok(Self { signature: signature::of(&model), model, path: path.to_owned() })
    }

    /// The files that hold the model's external data: distinct, sorted, and relative to its folder.
    pub fn external_files(&self) -> Result<Vec<String>> {
        Ok(self.external_extents()?.into_keys().collect())
    }

    /// The same, each with the length that the model needs of it.
    pub(crate) fn external_extents(&self) -> Result<BTreeMap<String, u64>> {
        external::extents(&self.model, &self.path)
    }

    /// Checks that no link leads an external file out of the folder of `model_path`.
    pub(crate) fn confine_external(&self, model_path: &Path) -> Result<()> {
        self.external_files()?.iter().try_for_each(|location| external::confine(model_path, location))
    }

    /// Checks that each external file lies beside `model_path` and is as long as the model says.
    pub fn check_external(&self, model_path: &Path) -> Result<()> {
        let extents = external::extents(&self.model, model_path)?;
        extents.iter().try_for_each(|(location, &needed)| external::check(model_path, location, needed))
    }
}
