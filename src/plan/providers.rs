//! Checks the options of execution providers, which a plan gives by backend.

use anyhow::Result;
use indexmap::IndexMap;

use super::settings;
use super::shared::ByBackend;
use crate::document::Place;
use crate::runtime;
use crate::wire::Backend;

pub(crate) fn resolve(
    written: &IndexMap<String, toml::Table>,
    backends: &[&Backend],
    place: &Place,
    of_variant: bool,
) -> Result<ByBackend> {
    let mut resolved = ByBackend::new();
    for (backend, table) in written {
        let place = place.key(backend);
        let listed = backends.iter().find(|listed| listed.name == backend);
        let listed =
            listed.ok_or_else(|| place.name().error(format!("`{backend}` is not among the plan's `backends`")))?;
        let options = resolved.entry(backend.clone()).or_default();
        settings::flatten(table, "", &place, options)?;
        runtime::of(listed).check_provider(listed, options, &place, of_variant)?;
    }
    Ok(resolved)
}
