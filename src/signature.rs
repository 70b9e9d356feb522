//! What a model takes and gives, whatever its format.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use crate::wire::DType;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Signature {
    /// What must be fed: inputs that have an initializer are left out.
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    /// What the exporter wrote about the model, such as Ultralytics' `task` and `names`.
    pub metadata: BTreeMap<String, String>,
    /// The outputs that are known to lie from 0 to 1.
    pub probabilities: BTreeSet<String>,
    /// The outputs that depend on random numbers, and so differ from one pass to the next.
    pub random: BTreeSet<String>,
    /// For a language model that takes tokens and keeps its own cache: each token's text, by its id.
    pub vocabulary: Option<Vec<String>>,
}

/// One input or output.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Port {
    pub name: String,
    /// `None` for what benchctl cannot feed or read, such as strings, sequences and 4-bit numbers.
    pub dtype: Option<DType>,
    pub type_name: String,
    /// `None` where even the rank is unknown.
    pub shape: Option<Vec<Dim>>,
    /// For an integer input that is used as an index, the size of the smallest table that it indexes.
    pub index_limit: Option<usize>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Dim {
    Fixed(usize),
    Named(String),
    Unknown,
}

impl Dim {
    /// Any negative size is unknown.
    pub(crate) fn sized(size: i64) -> Self {
        usize::try_from(size).map_or(Self::Unknown, Self::Fixed)
    }
}

impl fmt::Display for Dim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(size) => write!(f, "{size}"),
            Self::Named(name) => f.write_str(name),
            Self::Unknown => f.write_str("?"),
        }
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.name, self.type_name)?;
        let Some(shape) = &self.shape else { return Ok(()) };
        write!(f, " [{}]", shape.iter().map(Dim::to_string).collect::<Vec<_>>().join(", "))
    }
}
