//! Finds and reads a model's tokenizer.

use anyhow::{Result, anyhow};
use serde_json::Value;
use tokenizers::Tokenizer;

use crate::assets::Source;
use crate::data::Named;
use crate::files::read_text;
use crate::task::Setup;
use crate::task::keys::Key;

pub(crate) static TOKENIZER: Key<String, Named> =
    Key::checked("tokenizer", "A tokenizer.json, as a path or as hf:OWNER/REPO[@REVISION]/FILE.", |written, key| {
        key.file(written)
    });

/// A length above this is a way of writing "not known".
const LARGEST_REAL_LIMIT: f64 = (1 << 20) as f64;

/// The plan's tokenizer, else a `tokenizer.json` beside the baseline or one folder up, with its
/// padding turned off: timing padding would hide how the model does on real lengths.
pub(crate) fn open_tokenizer(setup: &mut Setup) -> Result<(Tokenizer, Source)> {
    let (mut tokenizer, source) = read_tokenizer(setup)?;
    tokenizer.with_padding(None);
    Ok((tokenizer, source))
}

pub(crate) fn read_tokenizer(setup: &mut Setup) -> Result<(Tokenizer, Source)> {
    let place = setup.model.place.key("tokenizer");
    let source = match setup.model.keys.get(&TOKENIZER) {
        Some(named) => named.source.clone(),
        None => {
            let found = setup.find_beside_baseline("tokenizer.json")?;
            let missing =
                || anyhow!("this task needs `tokenizer`, the model's tokenizer.json, and none lies beside the model");
            let source = found.ok_or_else(|| place.blame(missing()))?;
            let what = "their tokens' numbers; set `tokenizer` to the one that holds for all, or give each its own model \
                        in a plan";
            setup.ensure_shared(&source, "tokenizer.json", what, |own| {
                let used = setup.read_json(&source).ok().flatten().unwrap_or_default();
                renumbers(&used["model"]["vocab"], &own["model"]["vocab"])
            })?;
            setup.defaults.push(format!("tokenizer = \"{source}\""));
            source
        }
    };
    let read = || {
        let text = read_text(&setup.store.fetch(&source)?)?;
        text.parse::<Tokenizer>().map_err(|error| anyhow!("{source} is not a tokenizer.json: {error}"))
    };
    Ok((read().map_err(|error| place.blame(error))?, source))
}

/// Whether a token has another number in one vocabulary than in the other. Each is a table of numbers by token, or a list
/// of tokens with their scores.
fn renumbers(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Object(one), Value::Object(other)) => {
            one.iter().any(|(token, id)| other.get(token).is_some_and(|other| other != id))
        }
        (Value::Array(one), Value::Array(other)) => one.iter().zip(other).any(|(one, other)| one[0] != other[0]),
        _ => one != other,
    }
}

/// A size in one of the model's files, if it is a real one.
pub(crate) fn limit(value: &Value) -> Option<usize> {
    value.as_f64().filter(|size| (1.0..=LARGEST_REAL_LIMIT).contains(size)).map(|size| size as usize)
}
