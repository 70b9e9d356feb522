//! Sizes for the dimensions that a model leaves free.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};
use indexmap::IndexMap;

use super::Setup;
use super::keys::Key;
use crate::document::{NumberOrList, Numbers, Place};
use crate::signature::{Dim, Port};
use crate::text::closest;

pub(crate) static DIMS: Key<IndexMap<String, NumberOrList>, Vec<(String, Numbers)>> = Key::checked(
    "dims",
    "Sizes of free dimensions, by name, or as \"input:axis\" where one has no name. A list gives one comparison for each.",
    |written, key| check(written, &key.place),
);

/// One larger axis alone would make a tensor of gigabytes.
const MAX_DIM: i64 = i32::MAX as i64;

fn check(written: IndexMap<String, NumberOrList>, place: &Place) -> Result<Vec<(String, Numbers)>> {
    let checked = written.into_iter().map(|(name, size)| {
        // An empty axis would time nothing, except that a decoder's cache starts out empty.
        let least = i64::from(default_size(Some(&name), 0, 1) > 0);
        let size = Numbers::check(size, least..=MAX_DIM, &format!("the dimension `{name}`"), &place.key(&name))?;
        Ok((name, size))
    });
    checked.collect()
}

/// A size that most models accept, guessed from the dimension's name and else from its position.
fn default_size(name: Option<&str>, axis: usize, rank: usize) -> usize {
    let name = name.unwrap_or_default().to_lowercase();
    let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
    match (axis, rank) {
        _ if has(&["batch"]) => 1,
        _ if name.starts_with("past") && !name.contains('+') => 0,
        _ if has(&["channel"]) => 3,
        _ if has(&["height", "width"]) => 224,
        _ if has(&["sample", "audio"]) => 16_000,
        _ if has(&["seq", "token", "len"]) => 32,
        (0, 2..) => 1,
        (1, 4) => 3,
        (_, 4) => 224,
        _ => 32,
    }
}

/// The name by which `dims` addresses an axis: its own, else `input:axis`. `None` if it is fixed.
fn key(port: &Port, axis: usize, dim: &Dim) -> Option<String> {
    match dim {
        Dim::Fixed(_) => None,
        Dim::Named(name) => Some(name.clone()),
        Dim::Unknown => Some(format!("{}:{axis}", port.name)),
    }
}

/// Every free dimension of these inputs with its default size, in order of appearance.
pub(crate) fn free(inputs: &[Port]) -> IndexMap<String, usize> {
    let mut sizes = IndexMap::new();
    for port in inputs {
        let shape = port.shape.as_deref().unwrap_or_default();
        for (axis, dim) in shape.iter().enumerate() {
            if let Some(key) = key(port, axis, dim) {
                let name = matches!(dim, Dim::Named(_)).then_some(key.as_str());
                let size = default_size(name, axis, shape.len());
                sizes.entry(key).or_insert(size);
            }
        }
    }
    sizes
}

/// A size for every free dimension of a model's inputs.
#[derive(Clone)]
pub(crate) struct Sizes {
    sizes: IndexMap<String, usize>,
    /// By the plan's `dims`.
    given: BTreeMap<String, usize>,
    /// By the arrays that the model is given.
    followed: BTreeMap<String, usize>,
    /// The defaults that another arm's fixed shape gave.
    fixed_elsewhere: BTreeSet<String>,
}

impl Sizes {
    /// Refuses a name that the model does not have: it would leave the intended one at its default.
    pub(crate) fn choose(inputs: &[Port], given: &BTreeMap<String, usize>) -> Result<Self> {
        let sizes = free(inputs);
        if let Some(unknown) = given.keys().find(|name| !sizes.contains_key(*name)) {
            let names: Vec<&str> = sizes.keys().map(String::as_str).collect();
            ensure!(!names.is_empty(), "the model has no free dimension `{unknown}`: all its input shapes are fixed");
            let meant = closest(unknown, &names).map_or(".".into(), |meant| format!("; did you mean `{meant}`?"));
            bail!("the model has no free dimension `{unknown}`{meant} It has: {}", names.join(", "));
        }
        Ok(Self { sizes, given: given.clone(), followed: BTreeMap::new(), fixed_elsewhere: BTreeSet::new() })
    }

    fn chosen(&self, name: &str) -> Option<usize> {
        self.given.get(name).or(self.followed.get(name)).copied()
    }

    /// Takes sizes from an array that is given to `port`. It must not contradict the plan.
    pub(crate) fn follow(&mut self, port: &Port, shape: &[usize]) -> Result<()> {
        for (axis, (dim, &size)) in port.shape.iter().flatten().zip(shape).enumerate() {
            let Some(name) = key(port, axis, dim) else { continue };
            let given = self.given.get(&name).copied().unwrap_or(size);
            ensure!(
                given == size,
                "`dims` sets `{name}` to {given}, but the array for `{}` is {shape:?}, which makes it {size}. Arrays \
                 are never resized: remove `{name}` from `dims`, or give an array of that size",
                port.name
            );
            self.followed.entry(name).or_insert(size);
        }
        Ok(())
    }

    /// Where `port` leaves a size free and another arm's `counterpart` fixes it, that is the default. The first arm decides.
    pub(crate) fn prefer(&mut self, port: &Port, counterpart: &Port) {
        let Some((own, theirs)) = port.shape.as_ref().zip(counterpart.shape.as_ref()) else { return };
        for (axis, (own, theirs)) in own.iter().zip(theirs).enumerate().filter(|_| own.len() == theirs.len()) {
            if let (Some(name), &Dim::Fixed(size)) = (key(port, axis, own), theirs)
                && self.fixed_elsewhere.insert(name.clone())
            {
                self.sizes.insert(name, size);
            }
        }
    }

    /// Notes the sizes that nothing gave, as `dims.name = size`, but for those that files will give to the ports `read`.
    pub(crate) fn note_defaults(&self, read: &[Port], setup: &mut Setup) {
        let read = free(read);
        for (name, size) in
            self.sizes.iter().filter(|(name, _)| self.chosen(name).is_none() && !read.contains_key(*name))
        {
            let setting = format!("dims.{name} = {size}");
            setup.guesses.extend((!self.fixed_elsewhere.contains(name)).then(|| setting.clone()));
            setup.defaults.push(setting);
        }
    }

    /// The shape of one of the inputs that these sizes were chosen for.
    pub(crate) fn shape(&self, port: &Port) -> Result<Vec<usize>> {
        let Some(dims) = &port.shape else {
            bail!("the model does not say what shape its input `{}` has, so none can be made up", port.name);
        };
        let size = |(axis, dim): (usize, &Dim)| match dim {
            Dim::Fixed(size) => *size,
            free => {
                key(port, axis, free).and_then(|key| self.chosen(&key).or(self.sizes.get(&key).copied())).unwrap_or(1)
            }
        };
        Ok(dims.iter().enumerate().map(size).collect())
    }
}
