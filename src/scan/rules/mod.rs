//! What one version of Sentis imports, as data. A later version is a new pair of files here.

use std::collections::HashMap;

use anyhow::{Context, Result};
use serde::Deserialize;

/// The newest is first.
const VERSIONS: &[(&str, &str)] = &[(include_str!("sentis-2.6.toml"), include_str!("sentis-2.6.csv"))];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rules {
    pub label: String,
    pub opsets: (i64, i64),
    pub max_rank: usize,
    pub max_bytes: u64,
    pub elements: Vec<String>,
    pub quantized: Vec<String>,
    pub fused_without_domain: Vec<String>,
    pub processing_domains: Vec<String>,
    pub processing: Vec<String>,
    pub convertible: Vec<String>,
    pub same_in_any_domain: Vec<String>,
    pub unconvertible: Vec<Case>,
    pub refused: Vec<Case>,
    pub silent: Vec<Case>,
    pub limits: Vec<Case>,
    #[serde(skip)]
    pub operators: HashMap<String, Row>,
}

#[derive(Deserialize)]
pub struct Row {
    operator: String,
    pub status: Support,
    pub floats_only: bool,
    /// Backends, with spaces between them.
    pub not_on: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Support {
    Supported,
    Unsupported,
    /// The importer maps it, though the manual's table lacks it.
    ImporterOnly,
}

/// A use of some operators that the importer treats specially.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    pub operators: Vec<String>,
    pub when: Vec<Test>,
    pub says: String,
    #[serde(default)]
    pub backend: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Test {
    Present(String),
    Absent(String),
    /// The attribute is there, and is or holds another number than this.
    Not(String, i64),
    OneOf(String, Vec<String>),
    /// `axis`, which has this default, cannot be shown to be the first input's last.
    InnerAxis(i64),
    BeforeOpset(i64),
    RankOver(usize),
    /// The input at this position has more dimensions than this.
    InputRankOver(usize, usize),
    FloatsToBool,
    InputsUnder(usize),
    InputsOver(usize),
    LaterOutputUsed,
}

impl Rules {
    pub fn newest() -> Result<Self> {
        let (rules, table) = VERSIONS[0];
        let mut rules: Self = toml::from_str(rules).context("the rules of Sentis are damaged")?;
        for row in csv::Reader::from_reader(table.as_bytes()).deserialize() {
            let row: Row = row.context("the table of Sentis's operators is damaged")?;
            rules.operators.insert(row.operator.clone(), row);
        }
        Ok(rules)
    }
}
