//! The keys that name columns in a table of inputs.

use super::keys::{Key, Keys};
use crate::document::TextOr;

/// One name, or two.
pub(crate) static COLUMN: Key<TextOr<Vec<String>>, Vec<String>> = Key::checked(
    "column",
    "The CSV column that holds the text, or the images' paths. Two columns are a pair of texts, as for a reranker.",
    |written, key| match written {
        TextOr::Text(name) => Ok(vec![name]),
        TextOr::Full(names) if (1..=2).contains(&names.len()) => Ok(names),
        TextOr::Full(_) => Err(key.place.error("`column` names one column, or two for a pair of texts")),
    },
);
pub(crate) static LABEL_COLUMN: Key<String> = Key::plain("label_column", "The CSV column that holds the labels.");

/// The column of the text or image, and that of a pair's second text.
pub(crate) fn named(keys: &Keys) -> [Option<&str>; 2] {
    [0, 1].map(|index| Some(keys.get(&COLUMN)?.get(index)?.as_str()))
}
