//! Findings: stored as a code with its evidence, and put into words when shown.

use serde::{Deserialize, Serialize};

use super::Share;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "code", rename_all = "kebab-case")]
pub enum Finding {
    RandomInputs,
    Noisy { others: Share },
}

impl Finding {
    pub fn code(&self) -> String {
        serde_json::to_value(self).ok().and_then(|json| json["code"].as_str().map(String::from)).unwrap_or_default()
    }

    /// Whether this is a condition of the whole run, and so is repeated in every arm.
    pub fn is_condition(&self) -> bool {
        matches!(self, Self::Noisy { .. })
    }

    /// The evidence and what to do about it, as plain text.
    pub fn message(&self) -> String {
        match self {
            Self::RandomInputs => "Accuracy was scored on random inputs.".into(),
            Self::Noisy { others } => format!("Other programs used {:.0}% of the CPU.", others.get() * 100.0),
        }
    }
}
