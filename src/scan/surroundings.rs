//! Gathers what lies around a model: its card, its base models' cards, its licence files and its configuration.

use std::collections::{HashMap, VecDeque};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use serde_json::Value;

use super::card::Card;
use super::licence::Papers;
use super::site::{Site, folder_of, is_model, join};
use crate::assets::{Browser, HubPlace};

/// Merges name many base models, and a card may name itself.
const MAX_BASES: usize = 8;
/// Each costs a request on the hub. Any beyond these are reported as unseen.
const MAX_LICENCE_FILES: usize = 64;

pub(crate) struct Surroundings {
    pub papers: Papers,
    /// The nearest `config.json`, or null.
    pub config: Result<Value, String>,
    /// The names of the folder's files.
    names: Vec<String>,
    /// Those that are ONNX files.
    pub models: Vec<String>,
}

/// The cards of base models, each of which is asked for once.
#[derive(Default)]
pub(crate) struct Bases(Mutex<HashMap<String, Result<Card, String>>>);

impl Bases {
    /// The card's bases, and theirs.
    fn of(&self, card: &Card, browser: &Browser) -> Vec<(String, Result<Card, String>)> {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let (mut waiting, mut found) = (VecDeque::from(card.bases.clone()), Vec::<(String, _)>::new());
        while let Some(name) = waiting.pop_front() {
            if found.iter().any(|(seen, _)| *seen == name) {
                continue;
            } else if found.len() == MAX_BASES {
                found.push((name, Err(format!("only {MAX_BASES} base models are followed"))));
                break;
            }
            let ask = || {
                anyhow::ensure!(is_hub_name(&name), "it is not a name on the hub");
                Ok(Card::of_hub(&browser.about(&HubPlace::whole(&name))?))
            };
            let card = known.entry(name.clone()).or_insert_with(|| told(ask())).clone();
            waiting.extend(card.iter().flat_map(|card| card.bases.clone()));
            found.push((name, card));
        }
        found
    }
}

/// `OWNER/REPO`, or one of the old names that have no owner.
fn is_hub_name(name: &str) -> bool {
    let is_part = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.'))
    };
    name.split('/').count() <= 2 && name.split('/').all(is_part)
}

fn not_asked(base: &str) -> String {
    let advice = if is_hub_name(base) { format!("; scan hf:{base} to see its licence") } else { String::new() };
    format!("a scan of local files asks the hub nothing{advice}")
}

fn told<T>(result: Result<T>) -> Result<T, String> {
    result.map_err(|error| format!("{error:#}"))
}

impl Surroundings {
    pub(crate) fn gather(site: &Site, folder: &str, bases: &Bases, browser: &Browser) -> Self {
        let folders = std::iter::successors(Some(folder), |folder| (!folder.is_empty()).then(|| folder_of(folder)));
        let listed: Vec<_> = folders.map(|folder| (folder, site.names_in(folder))).collect();
        // The nearest first.
        let files = |wanted: fn(&str) -> bool| {
            let all = listed.iter().flat_map(|(folder, names)| names.iter().map(move |name| (folder, name)));
            all.filter(|(_, name)| wanted(&name.to_lowercase()))
                .map(|(folder, name)| join(folder, name))
                .collect::<Vec<_>>()
        };
        let card = match site {
            Site::Hub { about, .. } => Some(Ok(Card::of_hub(about))),
            Site::Disk(_) => files(|name| name == "readme.md").iter().find_map(|file| {
                let card = site.text(file, browser).and_then(|text| Card::of_readme(&text));
                told(card.with_context(|| site.name(file))).transpose()
            }),
        };
        let licences =
            files(|name| !is_model(name) && ["license", "licence", "copying"].iter().any(|word| name.contains(word)));
        let (nearest, rest) = licences.split_at(licences.len().min(MAX_LICENCE_FILES));
        let unread = rest.first().map(|first| {
            let name = if rest.len() == 1 { first.clone() } else { format!("{first} and {} more", rest.len() - 1) };
            (name, Err(format!("only the nearest {MAX_LICENCE_FILES} licence files are read")))
        });
        let bases_of = |card: &Card| match site {
            Site::Hub { .. } => bases.of(card, browser),
            // Asking would tell the hub what a private model was made from.
            Site::Disk(_) => card.bases.iter().map(|name| (name.clone(), Err(not_asked(name)))).collect(),
        };
        let papers = Papers {
            bases: card.iter().flatten().flat_map(bases_of).collect(),
            files: nearest.iter().map(|file| (file.clone(), told(site.text(file, browser)))).chain(unread).collect(),
            card,
        };
        let read = |file: &String| {
            let config = site.text(file, browser).and_then(|text| parse_config(&text));
            told(config.with_context(|| format!("cannot read {}", site.name(file))))
        };
        let config = match (files(|name| name == "config.json").first().map(read), site) {
            (None | Some(Err(_)), Site::Hub { about, .. }) if about.config.is_object() => Ok(about.config.clone()),
            (config, _) => config.unwrap_or(Ok(Value::Null)),
        };
        let names: Vec<_> = listed.into_iter().next().map(|(_, names)| names).unwrap_or_default();
        Self { papers, config, models: names.iter().filter(|name| is_model(name)).cloned().collect(), names }
    }

    /// The folder's safetensors files, or else its PyTorch files.
    pub(crate) fn weights_files(&self) -> Vec<&String> {
        let kinds = [("model", ".safetensors"), ("pytorch_model", ".bin")];
        let of_kind = |(start, end): (&str, &str)| {
            // A name such as model.fp16.safetensors is a second copy.
            let is_one = |name: &&String| {
                name.strip_suffix(end).is_some_and(|stem| stem.starts_with(start) && !stem.contains('.'))
            };
            self.names.iter().filter(is_one).collect::<Vec<_>>()
        };
        kinds.into_iter().map(of_kind).find(|files| !files.is_empty()).unwrap_or_default()
    }

    /// The model from which an export can be made again.
    pub(crate) fn original(&self, site: &Site, folder: &str, has_onnx: bool) -> Option<String> {
        let has_weights = |folder: &str| {
            ["model.safetensors", "pytorch_model.bin"].iter().any(|name| site.length(&join(folder, name)).is_some())
        };
        let is_original = !has_onnx || has_weights("");
        match site {
            Site::Hub { place, .. } if is_original => Some(place.repo.clone()),
            Site::Disk(_) if !has_onnx || has_weights(folder) => {
                Some(site.name(folder)).filter(|name| !name.is_empty())
            }
            _ => {
                let named = self.config.as_ref().ok().and_then(|config| config["_name_or_path"].as_str());
                let base = self.papers.card().and_then(|card| card.bases.first()).map(String::as_str);
                base.into_iter().chain(named).find(|name| is_hub_name(name)).map(String::from)
            }
        }
    }
}

/// Python writes `Infinity` and `NaN`, which are not JSON; the configurations of state-space models have them.
fn parse_config(text: &str) -> Result<Value> {
    let numbers = |_| serde_json::from_str(&text.replace("Infinity", "1e308").replace("NaN", "0"));
    serde_json::from_str(text).or_else(numbers).context("it is not JSON")
}
