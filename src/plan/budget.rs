//! Reads `budget`.

use anyhow::Result;
use toml::Value;

use super::written;
use crate::analysis::budget::{Budget, Resource};
use crate::document::{self, Mistakes, Place};
use crate::task::Kind;

pub(super) fn resolve(written: &written::Budget, task: &Kind, place: &Place) -> Result<Vec<Budget>> {
    let written::Budget { time, load, size, memory, first_token, next_token } = written;
    let all = [
        (Resource::Time, time),
        (Resource::Load, load),
        (Resource::Size, size),
        (Resource::Memory, memory),
        (Resource::FirstToken, first_token),
        (Resource::NextToken, next_token),
    ];
    let check = |(resource, value): (Resource, &Value)| {
        let key = resource.to_string();
        let place = place.key(&key);
        let applies =
            task.graphs.contains(&"decoder") || !matches!(resource, Resource::FirstToken | Resource::NextToken);
        place.name().ensure(applies, format!("`{key}` is for the tasks `speech` and `generation`"))?;
        let limit = match resource.is_duration() {
            true => document::duration(value, &key, &place)?.as_nanos() as f64,
            false => document::size(value, &key, &place)? as f64,
        };
        place.ensure(limit > 0.0, format!("a budget for `{key}` must be above zero"))?;
        Ok(Budget { resource, limit, written: value.as_str().unwrap_or_default().trim().to_owned() })
    };
    Mistakes::all(all.into_iter().filter_map(|(resource, value)| Some((resource, value.as_ref()?))).map(check))
}
