//! Places in a document, found by the path of keys that leads to them.

use std::fmt;
use std::sync::Arc;

use anyhow::{Error, Result, anyhow};
use toml_writer::ToTomlKey;

use super::{Blamed, Document, Node};
use crate::progress::Interrupted;

/// Where in a file something was written, so that a later mistake can be shown at its line.
/// The default is nowhere, for what came from the command line.
#[derive(Clone, Default)]
pub struct Place {
    document: Option<Arc<Document>>,
    path: Vec<String>,
    /// Whether the key is meant, and not its value.
    on_key: bool,
}

impl Place {
    pub(super) fn top(document: Arc<Document>) -> Self {
        Self { document: Some(document), ..Self::default() }
    }

    /// The place of one key's value in this table, or of the table where the key is absent.
    pub fn key(&self, key: &str) -> Place {
        let mut path = self.path.clone();
        path.push(key.to_owned());
        Self { document: self.document.clone(), path, on_key: false }
    }

    /// The place of one item of this list.
    pub fn item(&self, index: usize) -> Place {
        self.key(&index.to_string())
    }

    /// The place of the key that names this value.
    pub fn name(&self) -> Place {
        Self { on_key: true, ..self.clone() }
    }

    /// The keys written in this table, in their order.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.nodes().nth(self.path.len()).into_iter().flat_map(|node| node.children.keys().map(String::as_str))
    }

    /// The full dotted name, quoted as TOML needs.
    pub fn dotted(&self) -> String {
        self.path.iter().map(|key| key.to_toml_key()).collect::<Vec<_>>().join(".")
    }

    /// The same error, shown at this place. One that already shows a place, which is the more exact,
    /// and an interruption, which is nobody's mistake, are left as they are.
    pub fn blame(&self, error: Error) -> Error {
        let Some(document) = self.document.as_ref().filter(|document| document.listing.name.is_some()) else {
            return error;
        };
        if error.is::<Interrupted>() || error.chain().any(|cause| cause.is::<Interrupted>() || cause.is::<Blamed>()) {
            return error;
        }
        let span =
            self.nodes().last().and_then(|node| node.value.clone().filter(|_| !self.on_key).or(node.key.clone()));
        document.listing.error(span, format!("{error:#}"))
    }

    /// A mistake at this place.
    pub fn error(&self, message: impl fmt::Display) -> Error {
        self.blame(anyhow!("{message}"))
    }

    /// Fails with a mistake at this place unless `holds`.
    pub fn ensure(&self, holds: bool, message: impl fmt::Display) -> Result<()> {
        if holds { Ok(()) } else { Err(self.error(message)) }
    }

    /// The nodes from the top table down, for as much of the path as was written.
    fn nodes(&self) -> impl Iterator<Item = &Node> {
        let mut keys = self.path.iter();
        let top = self.document.as_ref().map(|document| &document.top);
        std::iter::successors(top, move |node| node.children.get(keys.next()?))
    }
}

impl fmt::Debug for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Place({})", self.dotted())
    }
}
