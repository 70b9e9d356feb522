//! A model that an app times by itself: it has no variants, and `log` says how to read the app's lines.

use anyhow::{Context, Result};
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::model::check_name;
use super::{require, settings, written};
use crate::analysis::require::{Requirement, Subject};
use crate::document::Place;
use crate::scrape::{ArmPattern, Pattern};
use crate::task::KINDS;

const KEYS: [&str; 3] = ["log", "baseline", "require"];

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Written {
    /// A regular expression for a line with one pass's time, with the groups `arm` and one of `s`, `ms`, `us`, `ns`.
    pattern: String,
    /// A regular expression for an earlier line that names the arm, with the group `arm`. `pattern` then has none.
    arm_pattern: Option<String>,
    /// A regular expression for the line that ends a launch.
    done: String,
    /// How many times to launch the app. Default: 10, and up to 80 while an arm is unresolved.
    #[schemars(range(min = 1, max = 80))]
    launches: Option<i64>,
}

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

pub fn resolve(name: &str, log: Written, model: written::Model, place: Place) -> Result<LoggedModel> {
    check_name("model", name, &place)?;
    if let Some(key) = place.keys().find(|key| !KEYS.contains(key)) {
        return Err(place
            .key(key)
            .name()
            .error(format!("a model with `log` is timed by its app, so it takes no `{key}`")));
    }
    let require = require::resolve(&model.require, KINDS[0], &place.key("require"))?;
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
            .map(|count| settings::whole(count, 1..=80, "`launches`", &at.key("launches")))
            .transpose()?,
        baseline: model.baseline,
        require,
        place,
    })
}
