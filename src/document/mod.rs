//! TOML files that people write, and mistakes shown at their line. Nothing here knows of plans.

mod listing;
mod numbers;
mod place;
mod schema;
mod shapes;

use std::fs;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Error, Result, ensure};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue, ValueDeserializer};

use crate::files::read_text;
use listing::Listing;
pub(crate) use numbers::size;
pub use numbers::{Numbers, duration, whole};
pub use place::Place;
pub use schema::schema_for;
pub use shapes::{NumberOrList, Table, TextOr};

/// Far above anything written by hand, and low enough to refuse a model given by mistake at once.
const MAX_BYTES: u64 = 1 << 20;

pub fn load(path: &Path) -> Result<String> {
    if let Ok(metadata) = fs::metadata(path) {
        check_size(metadata.len(), &path.display().to_string())?;
    }
    read_text(path)
}

/// Reads `text` as a `T`, and gives the place of its top table. Without a `name` the text is one that
/// the user never saw, and errors show none of it.
pub fn parse<T: DeserializeOwned + JsonSchema>(text: &str, name: Option<&str>) -> Result<(T, Place)> {
    parse_then(text, name, |value, top, _| Ok((value, top)))
}

/// Like [`parse`], for a document with keys that `T` lists in its schema alone. `then` can read their values.
pub(crate) fn parse_then<T: DeserializeOwned + JsonSchema, R>(
    text: &str,
    name: Option<&str>,
    then: impl FnOnce(T, Place, &Values) -> Result<R>,
) -> Result<R> {
    check_size(text.len() as u64, name.unwrap_or("the command line"))?;
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let listing = Arc::new(Listing { name: name.map(str::to_owned), text });
    let invalid = |error: toml::de::Error| listing.error(error.span(), format!("not valid TOML: {}", error.message()));
    let table = DeTable::parse(&listing.text).map_err(invalid)?;
    let top = Place::top(listing.clone(), table.get_ref())?;
    let mut all = Spanned::new(table.span(), DeValue::Table(table.into_inner()));
    schema::conform(all.get_mut(), &schema_for::<T>(), &top)?;
    let values = Values { all, listing: &listing };
    then(values.at(&top)?, top, &values)
}

/// A document's values, before they have a type.
pub struct Values<'a> {
    all: Spanned<DeValue<'a>>,
    listing: &'a Listing,
}

impl Values<'_> {
    pub fn at<T: DeserializeOwned>(&self, place: &Place) -> Result<T> {
        let value = place.path.iter().try_fold(&self.all, |value, key| value.get_ref().get(key.as_str()));
        let value = value.ok_or_else(|| place.error("a value is missing"))?;
        let read = T::deserialize(ValueDeserializer::from(value.clone()));
        // In a plan, a variant is something else.
        read.map_err(|error| {
            self.listing.error(error.span(), error.message().replace("unknown variant", "unknown value"))
        })
    }
}

/// A mistake in some other file that people write, shown at its line.
pub(crate) fn error_in(name: &str, text: &str, span: Option<Range<usize>>, message: String) -> Error {
    Listing { name: Some(name.to_owned()), text: text.to_owned() }.error(span, message)
}

fn check_size(bytes: u64, name: &str) -> Result<()> {
    ensure!(bytes <= MAX_BYTES, "{name} is over 1 MiB, the limit for a TOML file; is it the right file?");
    Ok(())
}
