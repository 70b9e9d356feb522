//! Where candidates lie: a folder on this machine or a repository on the hub. Files are named from its top, with `/`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::repair::is_quantized;
use crate::assets::{About, Browser, HubPlace, Source};
use crate::files::{decode, read_text};
use crate::onnx::Graph;

/// Cards, licences and configurations are far smaller.
const MAX_TEXT_BYTES: usize = 4 << 20;
/// Each file on the hub costs some hundred requests, and the hub counts them.
const MAX_HUB_FILES: usize = 64;
/// Of a repository that a search found.
const MAX_FOUND_FILES: usize = 4;
/// Ends the walk of a whole disk.
const MAX_ENTRIES: usize = 200_000;

pub enum Site {
    Disk(PathBuf),
    Hub { place: HubPlace, about: Box<About>, files: BTreeMap<String, u64> },
}

/// What one source of the user's names.
pub struct Found {
    pub site: Site,
    /// The folder that was named, or that of the file.
    pub folder: String,
    pub models: Vec<String>,
    /// Whether a folder was named, and not a file.
    pub is_folder: bool,
}

pub(crate) fn is_model(name: &str) -> bool {
    Path::new(name).extension().is_some_and(|extension| extension.eq_ignore_ascii_case("onnx"))
}

pub(crate) fn folder_of(file: &str) -> &str {
    file.rsplit_once('/').map_or("", |(folder, _)| folder)
}

pub(crate) fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.into() } else { format!("{folder}/{name}") }
}

impl Found {
    pub(crate) fn locate(text: &str, browser: &Browser) -> Result<Self> {
        match browser.place(text)? {
            Some(place) if browser.is_offline() => match browser.cached(&place.file(&place.path), None) {
                Some(path) => Self::on_disk(&path),
                None => bail!("{place} is not a cached file, and HF_HUB_OFFLINE forbids asking the hub; unset that"),
            },
            Some(place) => {
                let found = Self::on_hub(place, browser)?;
                ensure!(
                    found.models.len() <= MAX_HUB_FILES,
                    "{text} has {} ONNX files, over the limit of {MAX_HUB_FILES}; name a folder or file in it, such as {}",
                    found.models.len(),
                    found.site.name(&found.models[0])
                );
                Ok(found)
            }
            None => match Source::parse(text, Path::new(""))? {
                Source::Path(path) => Self::on_disk(&path),
                Source::Hub(file) => bail!("{file} is not a path"),
            },
        }
    }

    /// A repository that a search found, and how many of its files were left out. Unquantized files are kept first.
    pub(crate) fn searched(repo: &str, browser: &Browser) -> Result<(Self, usize)> {
        let place = browser.place(&format!("hf:{repo}"))?.with_context(|| format!("{repo} is not a repository"))?;
        let mut found = Self::on_hub(place, browser)?;
        found.models.sort_by_key(|name| (is_quantized(name), name.contains("fp16")));
        let left_out = found.models.split_off(found.models.len().min(MAX_FOUND_FILES)).len();
        Ok((found, left_out))
    }

    fn on_hub(place: HubPlace, browser: &Browser) -> Result<Self> {
        let (about, files) = (browser.about(&place)?.into(), browser.files(&place)?);
        let (path, is_folder) = (place.path.clone(), !files.contains_key(&place.path));
        let inside = files.keys().filter(|name| path.is_empty() || name.starts_with(&format!("{path}/")));
        let inside: Vec<_> = inside.cloned().collect();
        ensure!(
            !is_folder || path.is_empty() || !inside.is_empty(),
            "{place} is not on the hub (404); check the name and its letter case"
        );
        let (folder, models) = match is_folder {
            true => (path, inside.into_iter().filter(|name| is_model(name)).collect()),
            false => (folder_of(&path).to_owned(), vec![path]),
        };
        Ok(Self { site: Site::Hub { place, about, files }, folder, models, is_folder })
    }

    fn on_disk(path: &Path) -> Result<Self> {
        let is_folder = path.is_dir();
        // The hub's layout keeps a card and a configuration one folder above `onnx/`.
        let mut top = if is_folder { path } else { path.parent().unwrap_or(Path::new("")) };
        if top.ends_with("onnx") {
            top = top.parent().unwrap_or(top);
        }
        let inside = path.strip_prefix(top).unwrap_or(path).to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
        let site = Site::Disk(top.into());
        if !is_folder {
            return Ok(Self { site, folder: folder_of(&inside).into(), models: vec![inside], is_folder });
        }
        let models = models_under(top, &inside)?;
        ensure!(
            !models.is_empty() || site.length(&join(&inside, "config.json")).is_some(),
            "{} holds no .onnx file and no config.json; name a model's file or folder",
            path.display()
        );
        Ok(Self { site, folder: inside, models, is_folder })
    }
}

/// Hidden folders and links to folders are not entered.
fn models_under(top: &Path, folder: &str) -> Result<Vec<String>> {
    let (mut waiting, mut models, mut seen) = (vec![folder.to_owned()], Vec::new(), 0);
    while let Some(folder) = waiting.pop() {
        let path = top.join(&folder).join(".");
        for entry in fs::read_dir(&path).with_context(|| format!("cannot read {}", path.display()))?.flatten() {
            seen += 1;
            ensure!(seen <= MAX_ENTRIES, "{} holds over {MAX_ENTRIES} files; name a folder in it", top.display());
            let name = entry.file_name().to_string_lossy().into_owned();
            match entry.file_type() {
                _ if name.starts_with('.') => {}
                Ok(kind) if kind.is_dir() => waiting.push(join(&folder, &name)),
                _ if is_model(&name) => models.push(join(&folder, &name)),
                _ => {}
            }
        }
    }
    models.sort();
    Ok(models)
}

impl Site {
    /// A file or folder, as the user would type it.
    pub fn name(&self, path: &str) -> String {
        match self {
            Self::Disk(top) if path.is_empty() => top.display().to_string(),
            Self::Disk(top) => top.join(path).display().to_string(),
            Self::Hub { place, .. } => HubPlace { path: path.into(), ..place.clone() }.to_string(),
        }
    }

    pub fn length(&self, file: &str) -> Option<u64> {
        match self {
            Self::Disk(top) => fs::metadata(top.join(file)).ok().filter(fs::Metadata::is_file).map(|found| found.len()),
            Self::Hub { files, .. } => files.get(file).copied(),
        }
    }

    /// The names of the files in a folder, sorted.
    pub(crate) fn names_in(&self, folder: &str) -> Vec<String> {
        let mut names: Vec<_> = match self {
            Self::Disk(top) => (fs::read_dir(top.join(folder).join(".")).into_iter().flatten().flatten())
                .take(MAX_ENTRIES)
                .filter(|entry| !entry.file_type().is_ok_and(|kind| kind.is_dir()))
                .filter_map(|entry| entry.file_name().into_string().ok())
                .collect(),
            Self::Hub { files, .. } => (files.keys().filter(|file| folder_of(file) == folder))
                .filter_map(|file| file.rsplit('/').next().map(String::from))
                .collect(),
        };
        names.sort();
        names
    }

    pub fn text(&self, file: &str, browser: &Browser) -> Result<String> {
        ensure!(self.length(file) <= Some(MAX_TEXT_BYTES as u64), "it is over {} MiB", MAX_TEXT_BYTES >> 20);
        match self {
            Self::Disk(top) => read_text(&top.join(file)),
            Self::Hub { place, .. } => decode(&browser.read(&place.file(file), MAX_TEXT_BYTES)?),
        }
    }

    /// A model without its weights, and how many of its bytes came from the hub.
    pub fn graph(&self, file: &str, browser: &Browser) -> Result<(Graph, Option<u64>)> {
        match self {
            Self::Disk(top) => {
                let path = top.join(file);
                let graph = Graph::read(&path)?;
                graph.confine_external(&path)?;
                Ok((graph, None))
            }
            Self::Hub { place, about, .. } => {
                let (name, length) = (place.file(file), self.length(file).unwrap_or(0));
                let cached = about.sha.as_deref().and_then(|commit| browser.cached(&name, Some(commit)));
                if let Some(path) = cached.filter(|path| path.metadata().is_ok_and(|found| found.len() == length)) {
                    return Ok((Graph::read(&path)?, Some(0)));
                }
                let mut ranges = browser.open(&name, length)?;
                let graph = Graph::from_reader(&mut ranges, Path::new(&name.to_string()))?;
                Ok((graph, Some(ranges.fetched_bytes)))
            }
        }
    }
}
