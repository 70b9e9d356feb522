//! What is said of an arm's time against the baseline's.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[strum(serialize_all = "lowercase")]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Faster,
    Slower,
    Equivalent,
    Unresolved,
    Baseline,
    /// It ran, but did not do the baseline's work.
    Broken,
    Failed,
    /// Only its accuracy was asked for. No entry holds this.
    #[serde(rename = "not-timed")]
    #[strum(serialize = "not-timed")]
    NotTimed,
}
