//! TOML files that people write, and mistakes shown at their line. Nothing here knows of plans.

mod explain;
mod keywords;
mod place;
mod shapes;

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::{fmt, fs};

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use anyhow::{Error, Result, anyhow, ensure};
use indexmap::IndexMap;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use toml::de::{DeTable, DeValue, Deserializer};

use crate::files::read_text;
pub use place::Place;
pub use shapes::{NumberOrList, Table, TextOr};

/// Far above anything written by hand, and low enough to refuse a model given by mistake at once.
const MAX_BYTES: u64 = 1 << 20;
/// Twice the depth that any key needs.
const MAX_DEPTH: usize = 16;

/// Reads the text of a document from a file, in any common encoding.
pub fn load(path: &Path) -> Result<String> {
    if let Ok(metadata) = fs::metadata(path) {
        check_size(metadata.len(), &path.display().to_string())?;
    }
    read_text(path)
}

/// Reads `text` as a `T`, and gives the place of its top table. Without a `name` the text is one that
/// the user never saw, and errors show none of it.
pub fn parse<T: DeserializeOwned + JsonSchema>(text: &str, name: Option<&str>) -> Result<(T, Place)> {
    check_size(text.len() as u64, name.unwrap_or("the command line"))?;
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let listing = Listing { name: name.map(str::to_owned), text };
    let text = &listing.text;

    let mut table = DeTable::parse(text).map_err(|error| listing.error(error.span(), explain::syntax(&error, text)))?;
    let children = outline(table.get_ref(), 1).map_err(|span| listing.error(Some(span), explain::too_deep()))?;
    let generator = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true).into_generator();
    let schema = generator.into_root_schema_for::<T>().to_value();
    keywords::respell(table.get_mut(), &schema);
    let value = T::deserialize(Deserializer::from(table))
        .map_err(|error| listing.error(error.span(), explain::content(&error, text, &schema)))?;
    Ok((value, Place::top(Arc::new(Document { listing, top: Node { children, ..Node::default() } }))))
}

/// A mistake in some other file that people write, shown at its line.
pub fn error_in(name: &str, text: &str, span: Option<Range<usize>>, message: String) -> Error {
    Listing { name: Some(name.to_owned()), text: text.to_owned() }.error(span, message)
}

fn check_size(bytes: u64, name: &str) -> Result<()> {
    ensure!(bytes <= MAX_BYTES, "{name} is over 1 MiB, the limit for a TOML file; is it the right file?");
    Ok(())
}

struct Document {
    listing: Listing,
    top: Node,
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

/// A file's text, under the name by which the user knows it.
struct Listing {
    name: Option<String>,
    text: String,
}

impl Listing {
    fn error(&self, span: Option<Range<usize>>, message: String) -> Error {
        let message = printable(&message);
        let Some(name) = &self.name else { return anyhow!(message) };
        let Some(span) = span.and_then(|span| self.first_line(span)) else {
            return Blamed(format!("{}: {message}", printable(name))).into();
        };
        let snippet = Snippet::source(&self.text).path(name).annotation(AnnotationKind::Primary.span(span));
        let shown = Renderer::plain().render(&[Group::with_level(Level::ERROR).element(snippet)]);
        Blamed(format!("{message}\n{}", shown.trim_end())).into()
    }

    /// The part of a span that is on its first line, in whole characters.
    fn first_line(&self, span: Range<usize>) -> Option<Range<usize>> {
        let start = self.text.floor_char_boundary(span.start);
        let inside = self.text.get(start..self.text.ceil_char_boundary(span.end))?;
        Some(start..start + inside.find('\n').unwrap_or(inside.len()))
    }
}

/// Messages quote the user's text, which must not steer the terminal.
fn printable(message: &str) -> String {
    let show = |c: char| if c.is_control() && c != '\n' { c.escape_default().to_string() } else { c.to_string() };
    message.chars().map(show).collect()
}

/// An error that already shows its place.
#[derive(Debug)]
struct Blamed(String);

impl fmt::Display for Blamed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Blamed {}
