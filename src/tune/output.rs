//! The files that tuning writes: the model, and the plan that makes it again.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::result::Tuned;
use super::subject::Subject;
use crate::assets::Store;
use crate::files::{self, Claim};
use crate::measure::PreparedArm;
use crate::onnx::{Layout, Whole};
use crate::plan::{Model, tuned};
use crate::wire::Hash;

/// Begins a plan's first line. The hashes of the files follow, by which a later run knows that it may replace them.
const MARK: &str = "# Written by benchctl tune:";

pub(crate) struct Output {
    plan: PathBuf,
    /// In the order of the variant's files.
    models: Vec<PathBuf>,
    /// What the command reads.
    inputs: Vec<PathBuf>,
}

impl Output {
    /// Fails before any work is done if writing would lose a file.
    pub(crate) fn claim(folder: &Path, model: &Model, inputs: Vec<PathBuf>, store: &Store) -> Result<Self> {
        ensure!(!folder.is_file(), "{} is a file; name a folder for the model and its plan", folder.display());
        let stem = model.name.replace(|letter: char| r#"/\:*?"<>|"#.contains(letter), "-");
        let models = model.arms[0].file_names(&folder.join(format!("{stem}.onnx")));
        let output = Self { plan: folder.join(format!("{stem}.toml")), models, inputs };
        output.check(store)?;
        files::temporary_beside(&output.plan).map_err(|error| files::write_error(folder, error))?;
        Ok(output)
    }

    fn check(&self, store: &Store) -> Result<()> {
        let inputs = Vec::from_iter(self.inputs.iter().map(PathBuf::as_path));
        let old = std::fs::read_to_string(&self.plan).unwrap_or_default();
        let (hashes, body) = old.strip_prefix(MARK).and_then(|rest| rest.split_once('\n')).unwrap_or_default();
        let is_listed = |hash: Hash| hashes.contains(&*hash.short().to_string());
        files::ensure_replaceable(&self.plan, Claim::Written(&|_| is_listed(Hash::of(body.as_bytes()))), &inputs)?;
        let is_ours = |path: &Path| store.hash(path).is_ok_and(is_listed);
        let mut all = self.models.iter().flat_map(|model| [model.clone(), model.with_added_extension("data")]);
        all.try_for_each(|path| files::ensure_replaceable(&path, Claim::Written(&is_ours), &inputs))
    }

    /// `arm` is the one that was confirmed.
    pub(crate) fn write(self, subject: &Subject, arm: &PreparedArm, tuned: &mut Tuned, store: &Store) -> Result<()> {
        self.check(store)?;
        let folder = self.plan.parent().unwrap_or(Path::new(""));
        let body = tuned::text(&subject.written, &subject.planned, &arm.planned, folder)?;
        let body = format!(
            "# `benchctl quantize` makes the same file from this plan, and `benchctl run` measures it.\n{body}"
        );
        let mut hashes = vec![Hash::of(body.as_bytes())];
        for (graph, path) in arm.graphs.iter().zip(&self.models) {
            for file in Whole::load(&graph.path)?.save(path, Layout::Inline)? {
                hashes.push(store.hash(&file)?);
                tuned.files.push(file);
            }
        }
        let hashes = Vec::from_iter(hashes.iter().map(|hash| hash.short().to_string())).join(" ");
        files::replace(&self.plan, format!("{MARK} {hashes}\n{body}").as_bytes())?;
        (tuned.file, tuned.plan) = (tuned.files.first().cloned(), Some(self.plan));
        Ok(())
    }
}
