//! What a scan finds, and the verdict that each finding gives.

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

/// A later one is worse.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Verdict {
    AsIs,
    Fixable,
    NeedsSource,
    NotFixable,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Code {
    Recurrence,
    StringTensor,
    #[serde(rename = "over-2gb")]
    HalfOver2gb,
    NoOnnx,
    ProcessingStep,
    ControlFlow,
    UnsupportedOperator,
    Rank,
    SparseTensor,
    #[serde(rename = "over-2gb")]
    Over2gb,
    MergedDecoder,
    ContribOperator,
    QuantizedOperator,
    Function,
    ElementType,
    Opset,
    InputShape,
    ExternalData,
    ConstantStorage,
    MissingBias,
    SilentDifference,
    NotInTable,
}

impl Code {
    /// Whether `stage` and `scan --inline` repair it.
    pub(crate) fn is_rewritten(self) -> bool {
        matches!(self, Self::ExternalData | Self::ConstantStorage | Self::MissingBias)
    }

    pub fn verdict(self) -> Verdict {
        use Code::*;
        match self {
            Recurrence | StringTensor | HalfOver2gb => Verdict::NotFixable,
            NoOnnx | ProcessingStep | ControlFlow | UnsupportedOperator | Rank | SparseTensor => Verdict::NeedsSource,
            Over2gb | MergedDecoder | ContribOperator | QuantizedOperator | Function | ElementType | Opset
            | InputShape | ExternalData | ConstantStorage | MissingBias => Verdict::Fixable,
            SilentDifference | NotInTable => Verdict::AsIs,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Finding {
    pub code: Code,
    pub operator: Option<String>,
    pub message: String,
    pub repair: Repair,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Repair {
    pub advice: String,
    /// To paste into a shell.
    pub command: Option<String>,
}

impl Finding {
    pub fn new(code: Code, message: impl Into<String>, repair: impl Into<Repair>) -> Self {
        Self { code, operator: None, message: message.into(), repair: repair.into() }
    }
}

impl From<&str> for Repair {
    fn from(advice: &str) -> Self {
        Self { advice: advice.into(), command: None }
    }
}

impl Serialize for Finding {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Repair { advice, command } = &self.repair;
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("code", &self.code)?;
        self.operator.iter().try_for_each(|operator| map.serialize_entry("operator", operator))?;
        map.serialize_entry("message", &self.message)?;
        map.serialize_entry(
            "repair",
            &command.iter().fold(advice.clone(), |advice, run| format!("{advice} Run: {run}")),
        )?;
        command.iter().try_for_each(|command| map.serialize_entry("command", command))?;
        map.end()
    }
}
