//! What the parts of a plan have in common.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;

use crate::data::Named;
use crate::document::{Mistakes, Numbers, Place, Values};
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
    /// False where the plan's list has a mistake, and `backends` only stands in for it.
    pub are_backends_known: bool,
    pub providers: ByBackend,
    pub threads: Numbers,
    pub has_frames: bool,
    pub purpose: Purpose,
}

/// What a plan is read for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    /// Its files may be elsewhere, or their absence may cost only one model.
    Reading,
    Running,
    /// Tuning makes its own variants, so a baseline alone will do.
    Tuning,
}

impl Shared<'_> {
    /// Fails for each of these that should be on this machine, and is not.
    pub(crate) fn look_for<'a>(&self, files: impl IntoIterator<Item = &'a Named>) -> Result<()> {
        Mistakes::all(files.into_iter().filter(|_| self.purpose != Purpose::Reading).map(Named::ensure_exists))
    }
}

pub(crate) fn check_name(what: &str, name: &str, place: &Place) -> Result<()> {
    place.name().ensure(!name.trim().is_empty(), format!("a {what} needs a name"))?;
    place.name().ensure(!name.contains(char::is_control), format!("a {what}'s name cannot hold control characters"))
}
