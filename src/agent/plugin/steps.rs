//! The optional requests by which a plugin decodes with its own cache.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::process::Process;
use super::protocol::{self, nanoseconds};
use crate::agent::passes::Logits;

#[derive(Deserialize)]
struct Vocabulary {
    tokens: Vec<String>,
}

#[derive(Deserialize)]
struct Stepped {
    ns: f64,
}

impl Process {
    /// Each token's text, by its id.
    pub(crate) fn vocabulary(&mut self) -> Result<Vec<String>> {
        self.ask(&json!({ "op": "vocabulary" })).map(|Vocabulary { tokens }| tokens)
    }

    pub(crate) fn begin(&mut self, room: usize) -> Result<()> {
        self.ask::<IgnoredAny>(&json!({ "op": "begin", "room": room })).map(drop)
    }

    /// The logits come through the file at `path`. Also gives the nanoseconds.
    pub(crate) fn step(&mut self, tokens: &[u32], rows: usize, path: &Path) -> Result<(Logits, u64)> {
        let request = json!({ "op": "step", "tokens": tokens, "rows": rows, "path": path });
        let (Stepped { ns }, given) = protocol::with_file(self, &request, path)?;
        let logits = given.get("logits").context("the file that the plugin wrote for `step` has no `logits`")?;
        let &[count, width] = logits.shape() else { anyhow::bail!("the plugin's logits must have two axes") };
        ensure!(count == rows, "the plugin gave {count} rows of logits, where {rows} were due");
        Ok((Logits::last(rows, width, logits.dtype(), logits.bytes())?, nanoseconds("step", ns)?))
    }
}
