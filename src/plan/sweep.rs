//! Sweeps: a list in `dims` or `threads` makes one comparison of each value.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::ops::RangeInclusive;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Model, settings};
use crate::document::{NumberOrList, Place};

/// At a minute or more each, a longer sweep is more likely a slip than a wish.
const MAX_POINTS: usize = 64;
/// What a point calls the number of threads.
const THREADS: &str = "threads";

/// The value of each list in one comparison of a sweep. Empty where nothing is swept.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Point(pub BTreeMap<String, usize>);

impl Point {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Such as `minilm (batch=8)`, or the model's name alone.
    pub fn label(&self, model: &str) -> String {
        if self.is_empty() { model.to_owned() } else { format!("{model} ({self})") }
    }
}

impl fmt::Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" "))
    }
}

/// One number, or a list of at least one.
pub struct Values {
    values: Vec<usize>,
    is_list: bool,
}

impl Values {
    pub fn check(written: NumberOrList, range: RangeInclusive<i64>, what: &str, place: &Place) -> Result<Self> {
        let list = match written {
            NumberOrList::Number(one) => {
                return Ok(Self { values: vec![settings::whole(one, range, what, place)?], is_list: false });
            }
            NumberOrList::List(list) => list,
        };
        place.ensure(!list.is_empty(), format!("{what} is an empty list; give it a number, or leave it out"))?;
        let (mut values, mut seen) = (Vec::new(), HashSet::new());
        for (index, value) in list.into_iter().enumerate() {
            values.push(settings::whole(value, range.clone(), what, &place.item(index))?);
            place.item(index).ensure(seen.insert(value), format!("{what} lists {value} twice"))?;
        }
        Ok(Self { values, is_list: true })
    }

    pub fn first(&self) -> usize {
        self.values[0]
    }
}

/// A copy of `model` for each combination of the lists' values. The last list changes fastest, and that is `threads`.
pub fn expand(model: Model, dims: &[(String, Values)], threads: &Values) -> Result<Vec<Model>> {
    let swept: Vec<_> = dims.iter().filter(|(_, sizes)| sizes.is_list).collect();
    let count = swept.iter().fold(threads.values.len(), |count, (_, sizes)| count.saturating_mul(sizes.values.len()));
    let place = model.place.key("dims");
    place.ensure(
        count <= MAX_POINTS,
        format!("a sweep may have at most {MAX_POINTS} points, and these lists give {count}; shorten them"),
    )?;
    if threads.is_list {
        place.key(THREADS).ensure(
            swept.iter().all(|(name, _)| name != THREADS),
            "a dimension named `threads` cannot be swept together with the protocol's `threads`; fix one of them",
        )?;
        model.place.ensure(
            model.arms.iter().any(|arm| !arm.sets_threads),
            "every variant here sets its own `threads`, so the list in [protocol] would repeat one comparison; \
             remove one or the other",
        )?;
    }
    let mut models = vec![model];
    for (name, sizes) in swept {
        models = multiply(&models, name, sizes, |model, size| _ = model.keys.dims.insert(name.clone(), size));
    }
    if threads.is_list {
        models = multiply(&models, THREADS, threads, |model, count| {
            model.arms.iter_mut().filter(|arm| !arm.sets_threads).for_each(|arm| arm.options.threads = count);
        });
    }
    Ok(models)
}

fn multiply(models: &[Model], name: &str, list: &Values, set: impl Fn(&mut Model, usize)) -> Vec<Model> {
    let at = |model: &Model, value| {
        let mut model = model.clone();
        model.point.0.insert(name.to_owned(), value);
        set(&mut model, value);
        model
    };
    models.iter().flat_map(|model| list.values.iter().map(move |&value| at(model, value))).collect()
}
