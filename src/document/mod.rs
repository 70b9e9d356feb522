//! TOML files that people write, and mistakes shown at their line. Nothing here knows of plans.

mod listing;
mod mistakes;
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
use toml::de::{DeString, DeTable, DeValue, ValueDeserializer};

use crate::files::read_text;
use listing::Listing;
use mistakes::Blamed;
pub(crate) use mistakes::Mistakes;
pub(crate) use numbers::size;
pub use numbers::{Numbers, duration, whole};
pub use place::Place;
use schema::Unknown;
pub use schema::schema_for;
pub use shapes::{NumberOrList, Table, TextOr};

/// Far above anything written by hand, and low enough to refuse a model given by mistake at once.
const MAX_BYTES: u64 = 1 << 20;

/// Each takes one more reading of the document.
const MOST_BAD_VALUES: usize = 20;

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
    let as_written = Place::top(listing.clone(), table.get_ref(), Vec::new())?;
    let mut values = Values { all: Spanned::new(table.span(), DeValue::Table(table.into_inner())), listing: &listing };
    let (mut mistakes, mut lost) = (Mistakes::default(), Vec::new());
    for Unknown { place, message, meant } in schema::conform(values.all.get_mut(), &schema_for::<T>(), &as_written) {
        mistakes.note::<()>(Err(place.name().error(message)));
        let is_absent = |meant: &Place| values.find(meant).is_none();
        lost.extend(meant.filter(is_absent).into_iter().chain([place]).map(|place| place.path));
    }
    let read = values.without_bad_values(&as_written, &mut mistakes, &mut lost);
    let checked = read.zip(values.all.get_ref().as_table()).and_then(|(value, table)| {
        mistakes.note(Place::top(listing.clone(), table, lost).and_then(|top| then(value, top, &values)))
    });
    mistakes.finish(checked)
}

/// A document's values, before they have a type.
pub struct Values<'a> {
    all: Spanned<DeValue<'a>>,
    listing: &'a Listing,
}

impl<'a> Values<'a> {
    fn find(&self, place: &Place) -> Option<&Spanned<DeValue<'a>>> {
        place.path.iter().try_fold(&self.all, |value, key| value.get_ref().get(key.as_str()))
    }

    /// Reads the whole as a `T`, after taking out each value that is of the wrong type.
    fn without_bad_values<T: DeserializeOwned>(
        &mut self,
        top: &Place,
        mistakes: &mut Mistakes,
        lost: &mut Vec<Vec<String>>,
    ) -> Option<T> {
        for _ in 0..MOST_BAD_VALUES {
            let error = match self.at(top) {
                Ok(value) => return Some(value),
                Err(error) => error,
            };
            let span = error.downcast_ref::<Blamed>().and_then(|blamed| blamed.span.clone());
            let path = span.and_then(|span| take_out(self.all.get_mut(), &span));
            // A table that has lost a key may now lack one that it needs.
            if !lost.iter().any(|key| key.starts_with(path.as_deref().unwrap_or_default())) {
                mistakes.note::<()>(Err(error));
            }
            lost.push(path?);
        }
        None
    }

    pub fn at<T: DeserializeOwned>(&self, place: &Place) -> Result<T> {
        let value = self.find(place).ok_or_else(|| place.error("a value is missing"))?;
        let read = T::deserialize(ValueDeserializer::from(value.clone()));
        // In a plan, a variant is something else.
        read.map_err(|error| {
            self.listing.error(error.span(), error.message().replace("unknown variant", "unknown value"))
        })
    }
}

/// Removes the innermost key that stands at `span`, or whose value holds it, and gives its path.
fn take_out(value: &mut DeValue<'_>, span: &Range<usize>) -> Option<Vec<String>> {
    let DeValue::Table(table) = value else { return None };
    let within = |(key, value): (&Spanned<DeString>, &mut Spanned<DeValue>)| {
        Some([vec![key.get_ref().to_string()], take_out(value.get_mut(), span)?].concat())
    };
    table.iter_mut().find_map(within).or_else(|| {
        let holds = |own: Range<usize>| own.start <= span.start && span.end <= own.end;
        let key = table.iter().find(|(key, value)| holds(key.span()) || holds(value.span()))?.0.clone();
        table.remove(&key);
        Some(vec![key.get_ref().to_string()])
    })
}

/// A mistake in some other file that people write, shown at its line.
pub(crate) fn error_in(name: &str, text: &str, span: Option<Range<usize>>, message: String) -> Error {
    Listing { name: Some(name.to_owned()), text: text.to_owned() }.error(span, message)
}

fn check_size(bytes: u64, name: &str) -> Result<()> {
    ensure!(bytes <= MAX_BYTES, "{name} is over 1 MiB, the limit for a TOML file; is it the right file?");
    Ok(())
}
