//! Places in a document, found by the path of keys that leads to them.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Error, Result, anyhow};
use indexmap::IndexMap;
use toml::de::{DeTable, DeValue};
use toml_writer::ToTomlKey;

use super::listing::Listing;
use super::mistakes::{Blamed, Mistakes};
use crate::progress::Interrupted;

/// Where in a file something was written, so that a later mistake can be shown at its line.
/// The default is nowhere, for what came from the command line.
#[derive(Clone, Default)]
pub struct Place {
    document: Option<Arc<Document>>,
    pub(super) path: Vec<String>,
    /// Whether the key is meant, and not its value.
    on_key: bool,
}

impl Place {
    /// `lost` are the paths of the keys that were left out of `table`, for a mistake that has been noted.
    pub(super) fn top(listing: Arc<Listing>, table: &DeTable<'_>, lost: Vec<Vec<String>>) -> Result<Self> {
        let too_deep =
            |span| listing.error(Some(span), format!("tables and lists are nested more than {MAX_DEPTH} deep"));
        let top = Node { children: outline(table, 1).map_err(too_deep)?, ..Node::default() };
        Ok(Self { document: Some(Arc::new(Document { listing, top, lost })), ..Self::default() })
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

    /// The keys of this table that were misspelt, or whose values could not be read.
    pub(crate) fn lost_keys(&self) -> impl Iterator<Item = &str> {
        let lost = self.document.iter().flat_map(|document| &document.lost).filter_map(|path| path.split_last());
        lost.filter(|(_, table)| *table == self.path).map(|(key, _)| key.as_str())
    }

    /// Fails, with nothing to add, if one of these keys is lost. For a check that rests on them.
    pub(crate) fn ensure_read(&self, keys: &[&str]) -> Result<()> {
        if self.lost_keys().any(|key| keys.contains(&key)) { Err(Mistakes::told()) } else { Ok(()) }
    }

    /// The value at this place in a copy of its document.
    pub(crate) fn find_in<'a>(&self, top: &'a mut toml::Value) -> Option<&'a mut toml::Value> {
        self.path.iter().try_fold(top, |value, key| match value {
            toml::Value::Array(items) => items.get_mut(key.parse::<usize>().ok()?),
            // A text is the short form of a table with that one key.
            toml::Value::String(_) => Some(value),
            _ => value.get_mut(key),
        })
    }

    /// The full dotted name, quoted as TOML needs.
    pub(crate) fn dotted(&self) -> String {
        self.path.iter().map(|key| key.to_toml_key()).collect::<Vec<_>>().join(".")
    }

    /// The same error, shown at this place. One that already shows a place, which is the more exact,
    /// and an interruption, which is nobody's mistake, are left as they are. What a table lacks
    /// once it has lost a key is no new mistake.
    pub fn blame(&self, error: Error) -> Error {
        let Some(document) = self.document.as_ref().filter(|document| document.listing.name.is_some()) else {
            return error;
        };
        let is_placed = |cause: &(dyn std::error::Error + 'static)| cause.is::<Blamed>() || cause.is::<Mistakes>();
        if error.is::<Interrupted>() || error.chain().any(|cause| cause.is::<Interrupted>() || is_placed(cause)) {
            return error;
        }
        if !self.on_key && document.lost.iter().any(|path| path.starts_with(&self.path)) {
            return Mistakes::told();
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

/// Twice the depth that any key needs.
const MAX_DEPTH: usize = 16;

struct Document {
    listing: Arc<Listing>,
    top: Node,
    lost: Vec<Vec<String>>,
}

/// Where one value stands. The items of a list are its children, named by their positions.
#[derive(Default)]
struct Node {
    key: Option<Range<usize>>,
    /// Absent for a table, which may be spread over the whole file.
    value: Option<Range<usize>>,
    children: IndexMap<String, Node>,
}

/// The nodes of a table's keys, or the span of a value that is nested too deeply.
fn outline(table: &DeTable<'_>, depth: usize) -> Result<IndexMap<String, Node>, Range<usize>> {
    table.iter().map(|(key, value)| Ok((key.get_ref().to_string(), node(key.span(), value, depth)?))).collect()
}

fn node(key: Range<usize>, value: &toml::Spanned<DeValue<'_>>, depth: usize) -> Result<Node, Range<usize>> {
    if depth > MAX_DEPTH {
        return Err(key);
    }
    let children = match value.get_ref() {
        DeValue::Table(table) => outline(table, depth + 1)?,
        DeValue::Array(items) => (items.iter().enumerate())
            .map(|(index, item)| Ok((index.to_string(), node(item.span(), item, depth + 1)?)))
            .collect::<Result<_, Range<usize>>>()?,
        _ => IndexMap::new(),
    };
    Ok(Node { key: Some(key), value: (!value.get_ref().is_table()).then(|| value.span()), children })
}
