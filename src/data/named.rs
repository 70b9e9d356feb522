//! A file as a plan names it.

use std::path::Path;

use anyhow::Result;

use crate::assets::{Source, require_file};
use crate::document::{Place, TextOr};

pub(super) const WILDCARDS: [char; 3] = ['*', '?', '['];

/// A file, with the words that named it and where they stand.
#[derive(Debug, Clone)]
pub struct Named {
    pub written: String,
    pub source: Source,
    pub place: Place,
}

impl Named {
    /// One name, or a list of them. `key` names them in a message.
    pub(crate) fn all(written: TextOr<Vec<String>>, key: &str, place: Place, base: &Path) -> Result<Vec<Self>> {
        match written {
            TextOr::Text(text) => Ok(vec![Self::new(text, place, base)?]),
            TextOr::Full(list) => {
                place
                    .ensure(!list.is_empty(), format!("`{key}` is an empty list; name a file, or leave the key out"))?;
                list.into_iter().enumerate().map(|(index, text)| Self::new(text, place.item(index), base)).collect()
            }
        }
    }

    /// A glob and a file on the hub pass, since only a search can tell.
    pub(crate) fn ensure_exists(&self) -> Result<()> {
        match &self.source {
            Source::Path(path) if !path.exists() && !self.written.contains(WILDCARDS) => {
                require_file(path).map(drop).map_err(|error| self.place.blame(error))
            }
            _ => Ok(()),
        }
    }

    /// `base` is the plan's folder.
    pub fn new(written: String, place: Place, base: &Path) -> Result<Self> {
        place.ensure(!written.trim().is_empty(), "a file's name is empty")?;
        // "models\new.onnx" is valid TOML, and holds a line feed.
        place.ensure(
        !written.contains(char::is_control),
        "this path holds a control character: a backslash between double quotes starts an escape, such as \\n or \\t; \
         write the path with forward slashes",
    )?;
        let source = Source::parse(&written, base).map_err(|error| place.blame(error))?;
        Ok(Self { written, source, place })
    }
}
