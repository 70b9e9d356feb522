//! Absolute limits on an arm. An entry keeps each limit and whether it held, and never what was measured.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Resource {
    Time,
    Load,
    Size,
    Memory,
    FirstToken,
    NextToken,
}

impl Resource {
    pub(crate) fn is_duration(self) -> bool {
        !matches!(self, Self::Size | Self::Memory)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Budget {
    pub resource: Resource,
    /// In nanoseconds or bytes.
    pub limit: f64,
    /// As the plan gives it.
    pub written: String,
}

/// One `budget` key, judged.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BudgetCheck {
    pub key: Resource,
    /// The plan's setting, such as `16ms`.
    pub limit: String,
    pub holds: bool,
    /// False while the interval holds the limit, or where nothing could be measured.
    pub decided: bool,
}

impl Budget {
    /// `spent` are the ends of an interval for what the arm takes. Also gives the share of the budget that it uses.
    pub(crate) fn check(&self, spent: Option<(f64, f64)>) -> (BudgetCheck, Option<f64>) {
        let holds = spent.is_some_and(|(_, most)| most <= self.limit);
        let decided = holds || spent.is_some_and(|(least, _)| least > self.limit);
        let check = BudgetCheck { key: self.resource, limit: self.written.clone(), holds, decided };
        (check, spent.map(|(_, most)| most / self.limit))
    }
}
