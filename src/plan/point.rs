//! One point of a sweep.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

/// The value of each list in one comparison of a sweep. Empty where nothing is swept.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Point(pub BTreeMap<String, usize>);

impl Point {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Such as `minilm (batch=8)`, or the model's name alone.
    pub fn label(&self, model: &str) -> String {
        if self.is_empty() { model.to_owned() } else { format!("{model} ({self})") }
    }
}

impl fmt::Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" "))
    }
}
