//! Notes each default that a plan leaves to benchctl, so that it can be shown.

use serde::Serialize;

use crate::document::Place;

/// The defaults filled in so far, as `key = value`.
#[derive(Default)]
pub(crate) struct Defaults(Vec<String>);

impl Defaults {
    /// What was written, else `default`, which is noted.
    pub(crate) fn fill<T: Serialize>(&mut self, written: Option<T>, place: &Place, default: T) -> T {
        written.unwrap_or_else(|| {
            self.0.extend(toml::Value::try_from(&default).map(|value| format!("{} = {value}", place.dotted())));
            default
        })
    }

    pub(crate) fn into_filled(self) -> Vec<String> {
        self.0
    }
}
