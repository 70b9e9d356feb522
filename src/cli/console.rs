//! Standard output, where results go.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;

use super::meter::Meter;
use crate::files::write_error;
use crate::text::{printable, printable_json};

#[derive(Clone)]
pub(crate) struct Console {
    json: bool,
    meter: Arc<Meter>,
    /// Whether stdout has had its one JSON document.
    answered: Arc<AtomicBool>,
}

impl Console {
    pub(crate) fn new(json: bool) -> Self {
        Self { json, meter: Arc::default(), answered: Arc::default() }
    }

    pub(crate) fn wants_json(&self) -> bool {
        self.json
    }

    pub(crate) fn meter(&self) -> Arc<Meter> {
        self.meter.clone()
    }

    /// Prints part of a result as soon as it is known, unless a JSON document is to come.
    pub(crate) fn part(&self, text: &str) -> Result<()> {
        if self.json { Ok(()) } else { self.raw(text) }
    }

    /// Prints the document, if one is wanted, of a command that printed its text in parts.
    pub(crate) fn document(&self, document: serde_json::Value) -> Result<()> {
        if self.json { self.result(document, String::new) } else { Ok(()) }
    }

    /// Prints the error that ends a command, and under `--json` makes sure that stdout has a document.
    pub(crate) fn fail(&self, message: &str) {
        self.meter.say("error", message);
        if !self.answered.load(Ordering::Relaxed) {
            // The error has been told already, and there is nowhere left to tell of another.
            let _ = self.document(serde_json::json!({ "error": message }));
        }
    }

    /// Prints a command's result: under `--json` the document, with `"schema": 1` put first, else the text.
    pub(crate) fn result(&self, document: serde_json::Value, text: impl FnOnce() -> String) -> Result<()> {
        if !self.json {
            return self.raw(&format!("{}\n", text().trim_end()));
        }
        let mut whole = serde_json::Map::from_iter([("schema".to_owned(), 1.into())]);
        if let serde_json::Value::Object(fields) = document {
            whole.extend(fields);
        }
        self.raw(&format!("{}\n", printable_json(&serde_json::to_string_pretty(&whole)?)))
    }

    /// Prints text, less its control characters. A reader that has gone away, as `head` does, is no error.
    pub(crate) fn raw(&self, text: &str) -> Result<()> {
        self.meter.clear();
        self.answered.store(true, Ordering::Relaxed);
        let mut stdout = io::stdout().lock();
        match stdout.write_all(printable(text).as_bytes()).and_then(|()| stdout.flush()) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                Err(write_error(Path::new("standard output"), error))
            }
            _ => Ok(()),
        }
    }
}
