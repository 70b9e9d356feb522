//! An entry, and the JSON that it is stored as.

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::canonical::Canonical;
use super::{Damage, EntryId, Harm, Measurement};

/// Raised when a stored key changes its meaning, so that an older benchctl refuses what it would misread.
const FORMAT: i64 = 1;

#[derive(Debug, Clone, PartialEq)]
pub struct Entry {
    pub id: EntryId,
    pub recorded: Timestamp,
    pub body: Body,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Body {
    Measurement(Box<Measurement>),
    Note(Remark),
    Retraction(Remark),
    /// Makes the level of the entry that it speaks of the usual one for the gate.
    Acceptance(Remark),
    Imported(Imported),
}

/// What is said of an earlier entry. Its text was checked to hold no duration.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Remark {
    pub about: EntryId,
    pub text: String,
}

/// A section of a hand-kept report, whole.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Imported {
    /// The file's name.
    pub source: String,
    /// The id by which it was cited, such as `9b`. The text before the first section has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub section: Option<String>,
    pub text: String,
}

impl Entry {
    /// The content of a new entry's file.
    pub(super) fn encode(body: &Body, recorded: Timestamp) -> Result<String> {
        let Value::Object(fields) = serde_json::to_value(body)? else { bail!("an entry must be a JSON object") };
        // The first four keys are placed here to set their order in the file.
        let head =
            [("format", json!(FORMAT)), ("kind", Value::Null), ("id", Value::Null), ("recorded", json!(recorded))];
        let mut stored: Map<_, _> = head.into_iter().map(|(key, value)| (key.to_owned(), value)).collect();
        stored.extend(fields);
        let content = serde_json::to_string(&stored)?;
        let id = EntryId::of(&Canonical::of(&content).context("an entry is nested too deeply")?, recorded);
        stored.insert("id".into(), json!(id));
        Ok(format!("{}\n", serde_json::to_string_pretty(&stored)?))
    }

    /// Reads a file's content, and checks it against its id.
    pub(super) fn decode(bytes: &[u8]) -> Result<Self, Damage> {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let text = str::from_utf8(bytes).map_err(corrupt)?;
        // Whatever else seems wrong with text that is not JSON, that is the cause.
        Self::of_text(text).map_err(|damage| serde_json::from_str::<Value>(text).map_or_else(corrupt, |_| damage))
    }

    fn of_text(text: &str) -> Result<Self, Damage> {
        let content = Canonical::of(text).ok_or_else(|| corrupt("it is no JSON object"))?;
        let format: i64 = content.get("format").ok_or_else(|| corrupt("it has no `format`"))?;
        if format > FORMAT {
            return Err(Damage::new(
                Harm::Newer,
                format!("it has the newer format {format}, and this benchctl reads up to {FORMAT}"),
            ));
        }
        let claimed: Value = content.get("id").ok_or_else(|| corrupt("it has no `id`"))?;
        let recorded = content.get("recorded").ok_or_else(|| corrupt("`recorded` is not a time"))?;
        let id = EntryId::of(&content, recorded);
        if claimed.as_str() != Some(id.as_str()) {
            return Err(Damage::new(Harm::Edited, "it was edited: its content no longer matches its id"));
        }
        // Going through `Body` would copy all of a measurement once more.
        let body = match content.get::<String>("kind").is_some_and(|kind| kind == "measurement") {
            true => serde_json::from_str(text).map(|measurement| Body::Measurement(Box::new(measurement))),
            false => serde_json::from_str(text),
        };
        let unknown = |error| {
            Damage::new(
                Harm::Newer,
                format!("it is intact, but holds something that this benchctl does not know ({error})"),
            )
        };
        Ok(Self { id, recorded, body: body.map_err(unknown)? })
    }

    pub fn measurement(&self) -> Option<&Measurement> {
        if let Body::Measurement(measurement) = &self.body { Some(measurement) } else { None }
    }

    /// When it was recorded, to the minute.
    pub fn time(&self) -> String {
        self.recorded.strftime("%Y-%m-%d %H:%M UTC").to_string()
    }
}

fn corrupt(why: impl std::fmt::Display) -> Damage {
    Damage::new(Harm::Corrupt, format!("it is corrupt ({why})"))
}
