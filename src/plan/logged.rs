//! A model that an app times by itself: it has no variants, and `log` says how to read the app's lines.

use anyhow::{Context, Result};
use regex::Regex;

use super::shared::check_name;
use super::{require, written};
use crate::analysis::require::{Requirement, Subject};
use crate::document::{self, Place};
use crate::scrape::{ArmPattern, Pattern};
use crate::task::KINDS;

const KEYS: [&str; 3] = ["log", "baseline", "require"];

#[derive(Debug, Clone)]
pub struct LoggedModel {
    pub name: String,
    pub pattern: Pattern,
    pub done: Regex,
    pub launches: Option<usize>,
    pub baseline: Option<String>,
    pub require: Vec<Requirement>,
    pub place: Place,
}

pub(crate) fn resolve(name: &str, log: written::Log, model: written::Model, place: Place) -> Result<LoggedModel> {
    check_name("model", name, &place)?;
    if let Some(key) = place.keys().find(|key| !KEYS.contains(key)) {
        return Err(place
            .key(key)
            .name()
            .error(format!("a model with `log` is timed by its app, so it takes no `{key}`")));
    }
    let require = require::resolve(&model.require, KINDS[0], &[], &place.key("require"))?;
    if let Some(other) = require.iter().find(|requirement| requirement.subject != Subject::Time) {
        return Err(place
            .key("require")
            .key(&other.key)
            .name()
            .error("a log gives only times, so only `time_max` can be required"));
    }
    let at = place.key("log");
    let done = Regex::new(&log.done).context("`done` is not a valid regular expression");
    let done = done.map_err(|error| at.key("done").blame(error))?;
    at.key("done").ensure(!done.is_match(""), "`done` would match every line")?;
    let earlier = log.arm_pattern.as_deref().map(ArmPattern::new).transpose();
    let earlier = earlier.map_err(|error| at.key("arm_pattern").blame(error))?;
    Ok(LoggedModel {
        name: name.to_owned(),
        pattern: Pattern::new(&log.pattern, earlier).map_err(|error| at.key("pattern").blame(error))?,
        done,
        launches: log
            .launches
            .map(|count| document::whole(count, 1..=80, "`launches`", &at.key("launches")))
            .transpose()?,
        baseline: model.baseline,
        require,
        place,
    })
}
