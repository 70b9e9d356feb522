//! Every arm's outputs, on disk, as NumPy's files.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::comparison::Comparison;
use crate::data::npz;
use crate::device::JobFolder;
use crate::files::{create_folder, write_error};
use crate::wire::Tensors;

/// It is removed when dropped.
#[derive(Debug)]
pub struct Saved(JobFolder);

impl Saved {
    /// `None` where nothing wants the outputs.
    pub(super) fn begin(comparison: &Comparison) -> Result<Option<Self>> {
        if comparison.model.scorer.is_none() && !comparison.protocol.saves_outputs {
            return Ok(None);
        }
        // The system's temporary folder may lie in memory.
        let saved = Self(comparison.cache.as_deref().map_or_else(JobFolder::new, JobFolder::within)?);
        for folder in (0..comparison.arms.len()).map(|arm| saved.of(arm)) {
            create_folder(&folder)?;
            let mut writer = csv::Writer::from_path(folder.join("inputs.csv"))?;
            writer.write_record(["number", "name"])?;
            (0..comparison.total())
                .try_for_each(|input| writer.write_record([input.to_string(), comparison.task.name(input)]))?;
            writer.flush().map_err(|error| write_error(&folder, error))?;
        }
        Ok(Some(saved))
    }

    pub(super) fn path(&self) -> &Path {
        self.0.path()
    }

    /// The folder of one arm.
    pub(crate) fn of(&self, arm: usize) -> PathBuf {
        self.path().join(arm.to_string())
    }

    pub(super) fn add(&self, arm: usize, input: usize, outputs: &Tensors) -> Result<()> {
        let path = self.of(arm).join(format!("{input}.npz"));
        std::fs::write(&path, npz::encode(outputs)?).map_err(|error| write_error(&path, error))
    }
}
