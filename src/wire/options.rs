//! Settings of the runtime that a variant may choose.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The config entry that treats denormal numbers as zero.
pub const FLUSH_DENORMALS: &str = "session.set_denormal_as_zero";

/// How a session is made. Two variants of one file differ only in these.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Options {
    pub threads: usize,
    pub optimization: Optimization,
    /// ONNX Runtime's session config entries.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub config: BTreeMap<String, String>,
    /// The options of the arm's execution provider.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub provider: BTreeMap<String, String>,
    /// Where a decoder's key-value cache stays between steps, if the plan says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kv_cache: Option<Residence>,
}

/// How far ONNX Runtime rewrites the graph when it loads it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "host", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Optimization {
    #[serde(alias = "disable", alias = "disabled")]
    None,
    Basic,
    Extended,
    #[default]
    All,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[cfg_attr(feature = "host", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Residence {
    Host,
    Device,
}
