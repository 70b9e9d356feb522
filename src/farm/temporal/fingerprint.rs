//! The hashes by which a worker knows that its checkout holds what the submitter saw.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::assets::{Source, Store};
use crate::data::Named;
use crate::document;
use crate::onnx::Graph;
use crate::plan::{Arm, Model, Plan, Point};
use crate::report::morning::Unit;
use crate::text::is_absolute;
use crate::wire::{Hash, Wanted};
use crate::workspace::Workspace;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Fingerprint {
    plan: Hash,
    /// By the names that the plan gives them. A hub's files are checked as they are fetched.
    models: BTreeMap<String, Hash>,
}

/// A plan of this workspace, read once for all of its models.
pub(crate) struct Checkout {
    plan: Plan,
    text: Hash,
}

impl Checkout {
    pub(crate) fn read(workspace: &Workspace, name: &str) -> Result<Self> {
        let path = inside(workspace, name)?;
        let text = document::load(&path)?;
        let plan = Plan::parse(&text, name, path.parent().unwrap_or(workspace.root()), &workspace.plugins())?;
        // Git gives each system its own line ends.
        Ok(Self { plan, text: Hash::of(text.replace("\r\n", "\n").as_bytes()) })
    }

    pub(crate) fn fingerprint(&self, model: &str, point: &Point, store: &Store) -> Result<Fingerprint> {
        let chosen = self.plan.models.iter().filter(|one| one.name == model && one.point == *point);
        let mut models = BTreeMap::new();
        for named in chosen.flat_map(shared_files) {
            if matches!(named.source, Source::Path(_)) && !models.contains_key(&named.written) {
                let hash = store.fetch(&named.source).and_then(|path| with_external_data(&path, store));
                models.insert(named.written.clone(), hash.map_err(|error| named.place.blame(error))?);
            }
        }
        Ok(Fingerprint { plan: self.text.clone(), models })
    }

    /// Whether measuring this model runs code that the plan names.
    pub(crate) fn runs_commands(&self, model: &str) -> bool {
        let loads = |arm: &Arm| matches!(arm.wanted, Wanted::Library(_));
        self.plan.models.iter().any(|one| one.name == model && (one.scorer.is_some() || one.arms.iter().any(loads)))
    }

    /// Fails with the first file that is not what the submitter saw.
    pub(crate) fn ensure_is(&self, unit: &Unit, seen: &Fingerprint, store: &Store) -> Result<()> {
        let differs = |file: &str, here: &Hash, seen: &Hash| {
            bail!(
                "the worker's {file} has the hash {}, and the submitter's had {}; bring both to the same commit, and \
                 run `farm schedule` again if the night is a scheduled one",
                here.short(),
                seen.short()
            )
        };
        if self.text != seen.plan {
            return differs(&unit.plan, &self.text, &seen.plan);
        }
        for (file, here) in &self.fingerprint(&unit.model, &unit.point, store)?.models {
            let seen = seen.models.get(file).with_context(|| format!("the submitter gave no hash for {file}"))?;
            if here != seen {
                return differs(file, here, seen);
            }
        }
        Ok(())
    }
}

/// A scorer's file that is named by its whole path, such as its interpreter, is each host's own.
fn shared_files(model: &Model) -> impl Iterator<Item = &Named> {
    let of_scorer = model.scorer.iter().flat_map(|scorer| &scorer.files).filter(|file| !is_absolute(&file.written));
    model.arms.iter().flat_map(Arm::files).chain(of_scorer)
}

/// A shader, or a damaged model, is hashed alone. The latter fails its own arm when it is measured.
fn with_external_data(path: &Path, store: &Store) -> Result<Hash> {
    let external = Graph::read(path).and_then(|graph| graph.external_files()).unwrap_or_default();
    let beside = external.iter().map(|location| path.with_file_name(location)).filter(|path| path.is_file());
    let hashes = std::iter::once(path.to_owned()).chain(beside).map(|path| store.hash(&path));
    Ok(Hash::combine(&hashes.collect::<Result<Vec<_>>>()?))
}

/// Where a plan lies, provided that neither its name nor a link leads out of the workspace.
pub(crate) fn inside(workspace: &Workspace, name: &str) -> Result<PathBuf> {
    let outside =
        || format!("the plan {name} is outside the workspace, and workers run only their own checkouts' plans");
    ensure!(Path::new(name).components().all(|part| matches!(part, Component::Normal(_))), outside());
    let path = workspace.root().join(name);
    // One that is not there fails when it is read.
    if let Ok(real) = path.canonicalize() {
        ensure!(real.starts_with(workspace.root().canonicalize()?), outside());
    }
    Ok(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plan_must_lie_in_the_workspace() {
        let folder = tempfile::tempdir().unwrap();
        let (root, other) = (folder.path().join("root"), folder.path().join("other.toml"));
        crate::files::replace(&root.join("plan.toml"), b"").unwrap();
        crate::files::replace(&other, b"").unwrap();
        let workspace = Workspace::find(Some(&root)).unwrap();
        assert_eq!(inside(&workspace, "plan.toml").unwrap(), root.join("plan.toml"));
        let mut names = vec!["../other.toml", other.to_str().unwrap()];
        #[cfg(unix)]
        {
            std::os::unix::fs::symlink(&other, root.join("link.toml")).unwrap();
            names.push("link.toml");
        }
        for name in names {
            assert!(inside(&workspace, name).unwrap_err().to_string().contains("outside the workspace"), "{name}");
        }
    }
}
