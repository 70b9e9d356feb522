//! The farm's unit of work, and why one may have no entry.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::ledger::Measurement;
use crate::plan::Point;
use crate::wire::Hash;

/// One comparison on one device. It gives one entry, or a [`Gap`].
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Unit {
    /// As seen from the workspace's root.
    pub plan: String,
    /// Empty for a plan that could not be read, whose models are not known.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub model: String,
    #[serde(default, skip_serializing_if = "Point::is_empty")]
    pub point: Point,
    pub device: String,
}

impl Unit {
    /// The unit that gave a measurement, if a farm made it.
    pub fn of(measurement: &Measurement) -> Option<Self> {
        let Measurement { plan, model, point, device, .. } = measurement;
        Some(Self { plan: plan.clone()?, model: model.clone(), point: point.clone(), device: device.clone() })
    }

    /// Such as `bench-plans/text.toml: minilm (batch=8)`.
    pub fn subject(&self) -> String {
        if self.model.is_empty() {
            self.plan.clone()
        } else {
            format!("{}: {}", self.plan, self.point.label(&self.model))
        }
    }

    /// Where its samples and page lie in the night's folder. The name is safe in a path and in a link.
    pub fn folder(&self) -> String {
        const MOST_LETTERS: usize = 24;
        let safe = |name: &str| -> String {
            name.chars()
                .take(MOST_LETTERS)
                .map(|letter| if letter.is_ascii_alphanumeric() { letter } else { '-' })
                .collect()
        };
        let hash = Hash::of(serde_json::json!(self).to_string().as_bytes());
        format!("{}_{}_{}", safe(&self.device), safe(&self.model), hash.short())
    }

    /// Whether [`Unit::folder`] gives such names.
    pub(crate) fn is_folder(name: &str) -> bool {
        let is_hash =
            |hash: &str| hash.len() == Hash::of(b"").short().len() && hash.bytes().all(|byte| byte.is_ascii_hexdigit());
        matches!(name.split('_').collect::<Vec<_>>()[..], [_, _, hash] if is_hash(hash))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Cause {
    /// The only cause that is worth another try.
    Device,
    /// The plan, its files, or the baseline.
    Model,
    /// The host could not store the result, or the night was interrupted.
    Host,
    Deadline,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Gap {
    pub cause: Cause,
    /// For the terminal and the night's folder. It may hold paths, serials, inputs' names and lines of a log.
    pub reason: String,
    /// Words that hold none of those, where there are better ones than the cause gives.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    summary: Option<String>,
}

impl Gap {
    pub fn new(cause: Cause, reason: impl std::fmt::Display) -> Self {
        // A page has a line for each gap, so of a plan's excerpt only its place is kept.
        static EXCERPT: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\n *--> (.*)(\n *(\d* *\||\.\.\.).*)*").expect("a constant"));
        Self { cause, reason: EXCERPT.replace_all(&format!("{reason:#}"), " ($1)").into_owned(), summary: None }
    }

    pub(crate) fn summed_up(self, summary: impl Into<String>) -> Self {
        Self { summary: Some(summary.into()), ..self }
    }

    /// The same gap, with `words` of benchctl's own before all that it says.
    pub fn after(&self, words: &str) -> Self {
        Self::new(self.cause, format!("{words}: {}", self.reason))
            .summed_up(format!("{words}: {}", self.public_reason()))
    }

    /// What a job summary or JUnit may say. No filter could find an input's name in `reason`, so none of it is used.
    pub(crate) fn public_reason(&self) -> &str {
        self.summary.as_deref().unwrap_or(match self.cause {
            Cause::Device => "the device could not be reached, or stopped working",
            Cause::Model => "the plan, its files or its inputs could not be used",
            Cause::Host => "the host was interrupted, or could not store the result",
            Cause::Deadline => "the deadline came first",
        })
    }
}
