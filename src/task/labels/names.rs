//! The names that a model's own files give its classes.

use std::collections::HashMap;

use anyhow::Result;
use serde_json::Value;

use crate::task::Setup;

/// Where transformers and timm keep them in `config.json`.
const IN_CONFIG: &[&str] =
    &["/id2label", "/label_names", "/pretrained_cfg/label_names", "/labels", "/pretrained_cfg/labels"];

#[derive(Default)]
pub(crate) struct Stated {
    /// Where they stand, for a message.
    pub origin: String,
    /// Each name with its class's number. A class may have several.
    pub names: Vec<(usize, String)>,
}

/// The names in the model's metadata, else those in its `config.json`.
pub(crate) fn read(setup: &Setup) -> Result<Stated> {
    // Ultralytics writes a Python dictionary, which YAML can read, as it can JSON.
    let in_metadata = setup.baseline.metadata.get("names").and_then(|text| serde_saphyr::from_str(text).ok());
    let names = numbered(&in_metadata.unwrap_or_default());
    if are_several(&names) {
        return Ok(Stated { origin: "`names` in the model's metadata".into(), names });
    }
    let Some(source) = setup.find_beside_baseline("config.json")? else { return Ok(Stated::default()) };
    let found = in_config(&setup.read_json(&source)?.unwrap_or_default());
    let Some((key, names)) = found else { return Ok(Stated::default()) };
    let mut classes = HashMap::<String, Vec<usize>>::new();
    names.iter().for_each(|(class, name)| classes.entry(name.to_lowercase()).or_default().push(*class));
    let is_moved =
        |(class, name): &(usize, String)| classes.get(&name.to_lowercase()).is_some_and(|own| !own.contains(class));
    let what = "the order of their classes; give each its own model in a plan, and compare their top1_truth";
    setup.ensure_shared(&source, "config.json", what, |own| {
        in_config(own).is_some_and(|(_, own)| own.iter().any(is_moved))
    })?;
    Ok(Stated { origin: format!("{} in \"{source}\"", &key[1..]), names })
}

/// With the key under which they stand.
fn in_config(config: &Value) -> Option<(&'static str, Vec<(usize, String)>)> {
    let by_name = config["label2id"].as_object().into_iter().flatten();
    let by_name = by_name.filter_map(|(name, class)| Some((text(class)?.parse().ok()?, name.clone())));
    let by_number = IN_CONFIG.iter().filter_map(|&key| Some((key, numbered(config.pointer(key)?))));
    let mut lists = by_number.chain([("/label2id", by_name.collect())]);
    let (key, mut names) = lists.find(|(_, names)| are_several(names))?;
    // timm's names may be WordNet's ids, which these put into words.
    let described = |(class, name): &(usize, String)| Some((*class, text(&config["label_descriptions"][name])?));
    names.extend(names.iter().filter_map(described).collect::<Vec<_>>());
    Some((key, names))
}

/// One name is for a model's one score, and does not say which answer it means.
fn are_several(names: &[(usize, String)]) -> bool {
    names.len() > 1
}

/// From a list, or from a table whose keys are numbers.
fn numbered(names: &Value) -> Vec<(usize, String)> {
    match names {
        Value::Array(list) => list.iter().enumerate().filter_map(|(class, name)| Some((class, text(name)?))).collect(),
        Value::Object(table) => {
            table.iter().filter_map(|(class, name)| Some((class.parse().ok()?, text(name)?))).collect()
        }
        _ => Vec::new(),
    }
}

fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}
