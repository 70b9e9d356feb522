//! What a re-measurement says of the lever that it tried.

use serde::{Deserialize, Serialize};

use crate::analysis::{Outcome, Verdict};

/// Of several arms, the one that comes first here speaks for all.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Lever {
    Kept,
    Unresolved,
    Reverted,
}

impl Lever {
    /// The baseline comes first, and stands for the state before the lever, and the other arms for the state after it.
    pub fn of<'a>(arms: impl Iterator<Item = &'a Outcome>) -> Self {
        let of_arm = |outcome: &Outcome| {
            let fails =
                |is_time: bool| outcome.requirements.iter().any(|check| !check.holds && check.is_on_time() == is_time);
            match outcome.verdict {
                _ if fails(false) => Self::Reverted,
                Verdict::Faster if !fails(true) => Self::Kept,
                Verdict::Faster | Verdict::Slower | Verdict::Equivalent | Verdict::Broken => Self::Reverted,
                Verdict::Unresolved | Verdict::Failed | Verdict::Baseline | Verdict::NotTimed => Self::Unresolved,
            }
        };
        arms.skip(1).map(of_arm).min().unwrap_or(Self::Unresolved)
    }

    pub fn words(self) -> &'static str {
        match self {
            Self::Kept => "the lever is kept: it is faster, and meets its requirements",
            Self::Reverted => "the lever is reverted: it is no faster, or fails a requirement",
            Self::Unresolved => "the lever is unresolved, so it is neither kept nor reverted",
        }
    }
}
