//! An entry, and the JSON that it is stored as.

use anyhow::{Context, Result, anyhow, bail, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{EntryId, Measurement};

/// Raised when a stored key changes its meaning, so that an older benchctl refuses what it would misread.
const FORMAT: u64 = 1;
/// What to do about any damage, since nothing but the original bytes has the entry's id.
pub(super) const RESTORE: &str = "restore it from git or a backup";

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
        let mut content = stored.clone();
        content.remove("id");
        stored.insert("id".into(), json!(EntryId::of(&content.into(), recorded)));
        Ok(format!("{}\n", serde_json::to_string_pretty(&stored)?))
    }

    /// Reads a file's content, and checks it against its id. An error follows the file's name.
    pub(super) fn decode(bytes: &[u8]) -> Result<Self> {
        let corrupt = |why: &dyn std::fmt::Display| anyhow!("it is corrupt ({why}); {RESTORE}");
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let mut content: Map<String, Value> = serde_json::from_slice(bytes).map_err(|error| corrupt(&error))?;
        let format = content.get("format").and_then(Value::as_u64).ok_or_else(|| corrupt(&"it has no `format`"))?;
        ensure!(format <= FORMAT, "it has format {format}, and this benchctl reads up to {FORMAT}; upgrade benchctl");
        let claimed = content.remove("id").ok_or_else(|| corrupt(&"it has no `id`"))?;
        let content = Value::Object(content);
        let recorded =
            Timestamp::deserialize(&content["recorded"]).map_err(|_| corrupt(&"`recorded` is not a time"))?;
        let id = EntryId::of(&content, recorded);
        ensure!(claimed == id.as_str(), "it was edited: its content no longer matches its id; {RESTORE}");
        let body = Body::deserialize(content)
            .context("it is intact, but holds something that this benchctl does not know; upgrade benchctl")?;
        Ok(Self { id, recorded, body })
    }

    /// When it was recorded, to the minute.
    pub fn time(&self) -> String {
        self.recorded.strftime("%Y-%m-%d %H:%M UTC").to_string()
    }
}
