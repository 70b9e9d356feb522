//! Stages models and the probe's package into a Unity project, where the editor script takes them up.

mod package;
mod written;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use prost::Message;
use serde::{Deserialize, Serialize};

pub use package::Probe;

use crate::files::{self, Claim, ensure_replaceable};
use crate::onnx::{self, Quantization, Whole};
use crate::wire::Hash;
use written::{Written, hash_of_text};

/// `unity/Editor/Importer.cs` reads these two.
const LIST: &str = "Assets/Benchctl/staged.json";
const MODELS: &str = "Assets/Benchctl/Models";

/// One model that a player is to hold.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Staged {
    /// In the project's folder of models.
    pub file: String,
    pub source: Hash,
    pub quantize: Option<Quantization>,
}

#[derive(Default, Serialize, Deserialize)]
struct List {
    models: BTreeMap<String, Staged>,
}

impl List {
    fn text(&self) -> Result<String> {
        Ok(serde_json::to_string_pretty(self)?)
    }
}

impl Staged {
    pub fn new(source: Hash, quantize: Option<Quantization>) -> Self {
        Self { file: format!("{}.onnx", source.short()), source, quantize }
    }
}

pub struct Project(PathBuf);

impl Project {
    pub fn open(folder: &Path) -> Result<Self> {
        ensure!(
            folder.join("Assets").is_dir() && folder.join("ProjectSettings").is_dir(),
            "{} is not a Unity project; name the folder that holds Assets and ProjectSettings",
            folder.display()
        );
        Ok(Self(folder.into()))
    }

    /// Takes the place of what was staged before, and installs the probe unless the project takes it from elsewhere.
    /// `originals` has the ONNX file of each source hash. Nothing is written if a file of the user's is in the way.
    pub fn stage(
        &self,
        models: BTreeMap<String, Staged>,
        originals: &BTreeMap<Hash, PathBuf>,
    ) -> Result<Option<Probe>> {
        let mut written = Written::read(&self.0)?;
        let (probe, before) = (Probe::check(&self.0, &written)?, self.earlier_list(&written)?);
        let inputs = Vec::from_iter(originals.values().map(PathBuf::as_path));
        for (source, original) in originals {
            self.check_model(source, Some(original), &written, &inputs)?;
        }

        for (source, original) in originals {
            let (bytes, path) = (importable(original)?, self.0.join(model_file(source)));
            let hash = Hash::of(&bytes);
            // Unity would import it again.
            if hash_of(&path).as_ref() != Some(&hash) {
                files::replace(&path, &bytes)?;
            }
            written.note(model_file(source), hash);
        }
        let list = List { models }.text()?;
        files::replace(&self.0.join(LIST), list.as_bytes())?;
        written.note(LIST.into(), hash_of_text(list.as_bytes()));
        for stale in before.models.values().map(|old| &old.source).filter(|old| !originals.contains_key(old)) {
            // One that stays only takes room. Unity deletes the .meta file that it made.
            if self.check_model(stale, None, &written, &inputs).is_ok() {
                fs::remove_file(self.0.join(model_file(stale))).ok();
            }
            written.forget(&model_file(stale));
        }
        probe.iter().try_for_each(|probe| probe.install(&self.0, &mut written))?;
        written.save(&self.0)?;
        Ok(probe)
    }

    /// What was staged before. Fails if the list is not benchctl's to replace.
    fn earlier_list(&self, written: &Written) -> Result<List> {
        let path = self.0.join(LIST);
        let bytes = fs::read(&path).unwrap_or_default();
        let (list, hash) = (serde_json::from_slice::<List>(&bytes).unwrap_or_default(), hash_of_text(&bytes));
        // A list with no record is known by having benchctl's form and nothing else.
        let is_ours = written.hash(LIST) == Some(&hash) || hash_of_text(list.text()?.as_bytes()) == hash;
        ensure_replaceable(&path, Claim::Written(&|_| is_ours), &[])?;
        Ok(list)
    }

    /// Fails unless the staged copy of `source` is absent or as benchctl wrote it. One with no record is known by
    /// being the source itself, or what staging makes of `original` with or without the repairs.
    fn check_model(&self, source: &Hash, original: Option<&Path>, written: &Written, inputs: &[&Path]) -> Result<()> {
        let file = model_file(source);
        let is_ours = |path: &Path| {
            let Some(found) = hash_of(path) else { return false };
            let is_made_of = |original: &Path| {
                Whole::load(original).is_ok_and(|whole| Hash::of(&whole.model.encode_to_vec()) == found)
                    || importable(original).is_ok_and(|bytes| Hash::of(&bytes) == found)
            };
            written.hash(&file) == Some(&found) || found == *source || original.is_some_and(is_made_of)
        };
        ensure_replaceable(&self.0.join(&file), Claim::Written(&is_ours), inputs)
    }
}

fn model_file(source: &Hash) -> String {
    format!("{MODELS}/{}", Staged::new(source.clone(), None).file)
}

fn hash_of(path: &Path) -> Option<Hash> {
    File::open(path).and_then(Hash::of_reader).ok()
}

/// A model as one file, in the forms that Sentis's importer reads.
fn importable(original: &Path) -> Result<Vec<u8>> {
    let mut whole = Whole::load(original)?;
    onnx::plain::rewrite(&mut whole.model).with_context(|| original.display().to_string())?;
    ensure!(
        whole.fits_one_file(),
        "{} is over the cap of 2 GiB for one file; scan it for the repair",
        original.display()
    );
    Ok(whole.model.encode_to_vec())
}
