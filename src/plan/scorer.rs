//! Reads `score`: the user's own command, and the figures that it gives.

use std::path::{Path, PathBuf};

use anyhow::Result;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::require;
use crate::analysis::metric::{Better, Metric};
use crate::data::Named;
use crate::document::Place;
use crate::task::{Kind, TRANSCRIPTS};

/// A figure's name heads a column, and stands in sentences.
const LONGEST_NAME: usize = 40;
const MOST_FIGURES: usize = 32;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ScoreKeys {
    /// A program and its arguments. It gets two more: the folder of an arm's outputs, and the baseline's.
    command: Vec<String>,
    /// Each figure that it prints, and which way is better. The first leads.
    figures: IndexMap<String, Better>,
    /// More files that the figures rest on, beyond those in `command`. The entry keeps a hash of them all.
    #[serde(default)]
    files: Vec<String>,
    /// Where it runs, and where its files are looked for. Default: the plan's folder.
    folder: Option<String>,
}

#[derive(Debug, Clone)]
pub struct Scorer {
    pub command: Vec<String>,
    pub folder: PathBuf,
    pub figures: Vec<&'static Metric>,
    pub files: Vec<Named>,
}

pub(super) fn resolve(keys: &ScoreKeys, task: &Kind, place: &Place, base: &Path) -> Result<Scorer> {
    place.name().ensure(
        !task.graphs.contains(&"decoder"),
        format!("`score` needs outputs that are tensors, and the task `{}` decodes text", task.name),
    )?;
    let has_program = keys.command.first().is_some_and(|program| !program.trim().is_empty());
    place.key("command").ensure(has_program, "`command` is a list of words, such as [\"python\", \"score.py\"]")?;
    place.key("figures").ensure(
        (1..=MOST_FIGURES).contains(&keys.figures.len()),
        format!("`figures` names 1 to {MOST_FIGURES} figures, such as {{ cer = \"lower\" }}"),
    )?;
    let mut figures = Vec::new();
    for (name, &better) in &keys.figures {
        let place = place.key("figures").key(name).name();
        let is_word = name.starts_with(|first: char| first.is_ascii_alphabetic())
            && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
        let form = format!("a figure's name is a word of at most {LONGEST_NAME} letters, digits and `_`");
        place.ensure(is_word && name.len() <= LONGEST_NAME, form)?;
        let (own, lower) = (Metric::own(name, better), name.to_lowercase());
        let known = require::keys(task, &figures);
        let is_taken = Metric::named(&lower).is_some()
            || TRANSCRIPTS.file.strip_suffix(".csv") == Some(&lower)
            || require::keys_of(own)
                .iter()
                .any(|(key, ..)| known.iter().any(|(other, ..)| other.eq_ignore_ascii_case(key)));
        place.ensure(
            !is_taken,
            format!("`{name}` is the name of a built-in or earlier figure; call yours `my_{name}`"),
        )?;
        figures.push(own);
    }
    let folder = std::path::absolute(Path::new(".").join(base).join(keys.folder.as_deref().unwrap_or_default()))?;
    place.key("folder").ensure(folder.is_dir(), "there is no such folder")?;
    let words = keys.command.iter().enumerate().filter(|(_, word)| folder.join(word).is_file());
    let words = words.map(|(index, word)| (word, place.key("command").item(index)));
    let more = keys.files.iter().enumerate().map(|(index, file)| (file, place.key("files").item(index)));
    let files =
        words.chain(more).map(|(file, place)| Named::new(file.clone(), place, &folder)).collect::<Result<_>>()?;
    Ok(Scorer { command: keys.command.clone(), folder, figures, files })
}
