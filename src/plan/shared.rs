//! What the parts of a plan have in common.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;

use crate::document::{Numbers, Place, Values};
use crate::wire::Backend;

/// Options of execution providers.
pub(crate) type ByBackend = BTreeMap<String, BTreeMap<String, String>>;

/// What every model takes from the rest of its plan.
pub(crate) struct Shared<'a> {
    pub values: &'a Values<'a>,
    pub base: &'a Path,
    /// The folder of the plugins' files.
    pub plugins: &'a Path,
    pub backends: Vec<&'static Backend>,
    pub providers: ByBackend,
    pub threads: Numbers,
    pub has_frames: bool,
    /// Tuning makes its own variants, so a baseline alone will do.
    pub is_for_tuning: bool,
}

pub(crate) fn check_name(what: &str, name: &str, place: &Place) -> Result<()> {
    place.name().ensure(!name.trim().is_empty(), format!("a {what} needs a name"))?;
    place.name().ensure(!name.contains(char::is_control), format!("a {what}'s name cannot hold control characters"))
}
