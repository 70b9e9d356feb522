//! The file that a user named for a rewritten model, and whether it and its data file may be replaced.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::skeleton::MAX_FILE_BYTES;
use super::whole::data_name;
use super::{Graph, Layout, Whole};
use crate::files::{Claim, Kind, ensure_replaceable};

const MODEL: Kind = Kind { name: "an ONNX model", recognise: &|path, _| Graph::read(path).is_ok() };

pub struct Destination {
    path: PathBuf,
    layout: Layout,
    /// The models that are read, and their external data.
    inputs: Vec<PathBuf>,
}

impl Destination {
    /// Fails before any work is done if saving a rewritten copy of one of `sources` as `path` would lose a file.
    pub fn claim(path: &Path, layout: Layout, sources: &[PathBuf]) -> Result<Self> {
        let mut inputs = sources.to_vec();
        for source in sources {
            inputs.extend(Graph::read(source)?.external_files()?.iter().map(|name| source.with_file_name(name)));
        }
        let bytes: u64 = inputs.iter().filter_map(|input| Some(input.metadata().ok()?.len())).sum();
        let destination = Self { path: path.into(), layout, inputs };
        destination.check(bytes <= MAX_FILE_BYTES)?;
        Ok(destination)
    }

    pub(crate) fn inputs(&self) -> &[PathBuf] {
        &self.inputs
    }

    /// Gives the files that were written, the model first.
    pub fn save(self, whole: Whole) -> Result<Vec<PathBuf>> {
        self.check(whole.fits_one_file())?;
        whole.save(&self.path, self.layout)
    }

    fn check(&self, fits_one_file: bool) -> Result<()> {
        let (path, inputs) = (&self.path, Vec::from_iter(self.inputs.iter().map(PathBuf::as_path)));
        ensure_replaceable(path, Claim::Named(&MODEL), &inputs)?;
        // A model is renamed into place, which would take the place of a pipe or a device too.
        ensure!(path.is_file() || !path.exists(), "{} is not an ordinary file; name a file to write", path.display());
        if self.layout == Layout::Inline && fits_one_file {
            return Ok(());
        }
        // The user did not name the data file, so it goes only with the model that it belongs to.
        let name = data_name(path)?;
        let belongs =
            |_: &Path| Graph::read(path).and_then(|old| old.external_files()).is_ok_and(|all| all.contains(&name));
        ensure_replaceable(&path.with_file_name(&name), Claim::Written(&belongs), &inputs)
    }
}
