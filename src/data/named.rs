//! A file as a plan names it.

use crate::assets::Source;
use crate::document::Place;

/// A file, with the words that named it and where they stand.
#[derive(Debug, Clone)]
pub struct Named {
    pub written: String,
    pub source: Source,
    pub place: Place,
}
