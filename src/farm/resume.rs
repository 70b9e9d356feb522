//! What each unit of a night rests on, so that resuming the night never passes off an old result as that of new files.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::fleet::alias;
use super::night::BASIS_FILE;
use super::{Executor, Night};
use crate::assets::{Source, Store};
use crate::ledger::{Entry, Measurement};
use crate::measure::Comparison;
use crate::plan::{Model, Protocol};
use crate::report::morning::Unit;
use crate::task::speech;
use crate::wire::Hash;
use crate::workspace::Workspace;
use crate::{device, document, files};

/// Deeper than any set of inputs lies, and the end of any loop of links.
const MOST_DEPTH: usize = 8;
/// What a model's own settings are kept in, beside it or one folder up.
const SETTINGS: [&str; 8] = [
    "config.json",
    "generation_config.json",
    "modules.json",
    "preprocessor_config.json",
    "processor_config.json",
    "sentence_bert_config.json",
    "tokenizer.json",
    "1_Pooling/config.json",
];

/// Hashes, by what a user would call the thing hashed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
struct Basis(BTreeMap<String, Hash>);

struct Reader<'a> {
    workspace: &'a Workspace,
    store: &'a Store,
}

/// Of a TOML file's values, so that comments and layout change nothing. Of a plan's models, only `model` counts.
fn hash_values(path: &Path, model: &str) -> Hash {
    let table = document::load(path).ok().and_then(|text| text.parse::<toml::Table>().ok());
    let mut table = table.unwrap_or_default();
    if let Some(toml::Value::Table(models)) = table.get_mut("models") {
        models.retain(|name, _| name == model);
    }
    Hash::of(json!(table).to_string().as_bytes())
}

fn matches(named: &Path) -> Vec<PathBuf> {
    let found = || glob::glob(&named.to_string_lossy()).into_iter().flatten().flatten().collect();
    if named.exists() { vec![named.to_owned()] } else { found() }
}

impl Reader<'_> {
    /// The names and contents of all that a file, folder or glob stands for. What cannot be read adds nothing; it is a gap
    /// when it is measured.
    fn hash_files(&self, named: &Path) -> Hash {
        let mut hashes = Vec::new();
        for path in matches(named) {
            // A folder's name may be the label of the images in it.
            let folder = path.parent().and_then(Path::file_name).filter(|_| path != named);
            hashes.extend(folder.map(|name| Hash::of(name.as_encoded_bytes())));
            self.walk(&path, MOST_DEPTH, &mut hashes);
        }
        Hash::combine(&hashes)
    }

    fn walk(&self, path: &Path, depth: usize, hashes: &mut Vec<Hash>) {
        let name = path.file_name().unwrap_or_default().as_encoded_bytes();
        if path.is_file() {
            hashes.extend(self.store.hash(path).into_iter().chain([Hash::of(name)]));
        }
        let is_output = [self.workspace.entries(), self.workspace.reports()]
            .iter()
            .any(|output| same_file::is_same_file(path, output).unwrap_or(false));
        if depth > 0 && path.is_dir() && !is_output {
            let items = std::fs::read_dir(path).into_iter().flatten().flatten();
            let shown = items.filter(|item| !item.file_name().as_encoded_bytes().starts_with(b"."));
            let mut items: Vec<PathBuf> = shown.map(|item| item.path()).collect();
            items.sort();
            hashes.extend((depth < MOST_DEPTH).then(|| Hash::of(name)));
            items.iter().for_each(|item| self.walk(item, depth - 1, hashes));
        }
    }

    /// A hub's files are left to [`difference`], since hashing them would fetch them.
    fn of_model(&self, model: &Model) -> Basis {
        let on_disk =
            |source: &Source| if let Source::Path(path) = source { Some(self.hash_files(path)) } else { None };
        let mut hashes: BTreeMap<_, _> =
            model.files().filter_map(|named| Some((named.written.clone(), on_disk(&named.source)?))).collect();
        for name in SETTINGS {
            let places = [name.to_owned(), format!("../{name}")].map(|place| model.arms[0].file.source.sibling(&place));
            let found: Vec<_> = places.iter().filter_map(on_disk).collect();
            hashes.insert(format!("the model's {name}"), Hash::combine(&found));
        }
        if model.task.name == speech::KIND.name {
            let paths = model
                .inputs
                .iter()
                .filter_map(|named| if let Source::Path(path) = &named.source { Some(path) } else { None });
            let clips: Vec<PathBuf> = paths.flat_map(|path| matches(path)).collect();
            let found = speech::transcripts(clips.iter().map(PathBuf::as_path)).into_iter().flatten().flatten();
            hashes.insert(
                "a transcript".into(),
                Hash::combine(&found.map(|one| self.hash_files(&one.path)).collect::<Vec<_>>()),
            );
        }
        Basis(hashes)
    }

    /// By [`Unit::folder`].
    fn of_units(&self, executor: &Executor, units: &[Unit]) -> BTreeMap<String, Basis> {
        let mut devices = HashMap::new();
        for (name, path) in device::files(self.workspace) {
            let hash = hash_values(&path, "");
            devices.extend([(alias(&name), hash.clone()), (name, hash)]);
        }
        let mut models = HashMap::new();
        let of_unit = |unit: &Unit| {
            let of_model = || {
                let mut basis = executor.model_of(unit).map(|(model, _)| self.of_model(&model)).unwrap_or_default();
                basis.0.insert("the plan".into(), hash_values(&executor.path_of(&unit.plan), &unit.model));
                basis
            };
            let mut basis = models.entry((unit.plan.clone(), unit.model.clone())).or_insert_with(of_model).clone();
            basis.0.extend(devices.get(&unit.device).map(|hash| ("the device's file".into(), hash.clone())));
            (unit.folder(), basis)
        };
        units.iter().map(of_unit).collect()
    }
}

/// What an entry itself shows to have changed in the files, once they are read as for measuring.
fn difference(old: &Measurement, now: &Comparison) -> Option<String> {
    let arms = old.arms.iter().zip(&now.arms);
    let mut changed = arms.filter(|(old, now)| match old.quantize {
        Some(_) => old.source_hash != now.source_hash || old.calibration != now.calibration,
        None => old.hash != now.hash,
    });
    let inputs = || old.inputs.as_ref().filter(|old| old.hash != now.inputs.hash).map(|_| "an input".to_owned());
    changed.next().map(|(_, arm)| arm.planned.file.written.clone()).or_else(inputs)
}

/// Whether an entry has the plan's arms, settings and requirements. It is all there is to go by in a night without a basis.
fn follows_plan(old: &Measurement, model: &Model, protocol: &Protocol) -> bool {
    let arms = || old.arms.iter().zip(&model.arms);
    let checks = || old.arms.iter().flat_map(|arm| &arm.outcome.requirements);
    (old.arms.len(), old.protocol.margin) == (model.arms.len(), protocol.margin)
        && arms()
            .all(|(old, now)| old.outcome.name == now.name() && (old.quantize, &old.keep) == (now.quantize, &now.keep))
        && arms().all(|(old, now)| old.options.as_ref().is_none_or(|options| *options == now.options))
        && model.require.iter().all(|now| checks().any(|old| old.key == now.key && old.limit == now.limit))
        && checks().all(|old| model.require.iter().any(|now| old.key == now.key))
}

/// Fails if a unit that is `recorded` rests on anything that has changed since; then notes what the others rest on.
/// `reads_files` is false where only a night's workers need to have the hub's files and the inputs.
pub fn check_resumable(
    night: &Night,
    executor: &Executor,
    units: &[Unit],
    recorded: &HashMap<Unit, Entry>,
    reads_files: bool,
) -> Result<()> {
    let (workspace, host) = executor.workspace_and_host();
    let path = night.folder().join(BASIS_FILE);
    let stored: BTreeMap<String, Basis> = match path.exists() {
        true => {
            serde_json::from_slice(&std::fs::read(&path)?).with_context(|| format!("cannot read {}", path.display()))?
        }
        false => BTreeMap::new(),
    };
    let mut now = Reader { workspace, store: &host.store }.of_units(executor, units);
    host.progress.check()?;
    for unit in units {
        let (key, old) = (unit.folder(), recorded.get(unit).and_then(Entry::measurement));
        // Workers go on with the plans and files that they were given, whatever has an entry here so far.
        if old.is_none() && (reads_files || !stored.contains_key(&key)) {
            continue;
        }
        let mut changed = match (stored.get(&key), old.zip(executor.model_of(unit))) {
            (Some(Basis(then)), _) => {
                let changed = now[&key].0.iter().filter(|(what, hash)| then.get(*what) != Some(hash));
                changed.map(|(what, _)| what.clone()).max_by_key(|what| what == "the plan")
            }
            (None, Some((old, (model, protocol)))) => {
                (!follows_plan(old, &model, &protocol)).then(|| "the plan".into())
            }
            (None, None) => None,
        };
        if let Some(old) = old.filter(|_| changed.is_none() && reads_files) {
            changed = executor.inspect(unit, |comparison| difference(old, comparison))?.flatten();
        }
        if let Some(what) = changed {
            bail!(
                "cannot resume the night {}: {what} has changed since {} was given to {}, so its result no longer \
                 holds; run without --resume to begin a new night",
                night.name,
                unit.subject(),
                unit.device
            );
        }
    }
    // A unit that is not asked for this time may be again.
    stored.into_iter().for_each(|(key, basis)| _ = now.entry(key).or_insert(basis));
    files::replace(&path, &serde_json::to_vec(&now)?)
}
