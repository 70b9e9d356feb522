//! The modes of the frame-budget test.

use serde::{Deserialize, Serialize};

/// How a frame thread gets a model's result.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, schemars::JsonSchema, strum::Display)]
#[strum(serialize_all = "lowercase")]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Blocking,
    Async,
    Sliced,
}
