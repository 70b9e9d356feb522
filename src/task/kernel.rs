//! Task `kernel`: WGSL compute shaders, fed and scored as `tensors` does it.

use anyhow::Result;
use indexmap::IndexMap;
use toml::{Table, Value};

use super::dims::DIMS;
use super::feed::FEED;
use super::keys::{Key, Keys};
use super::{Kind, Setup, Spec, Task, tensors};
use crate::analysis::metric;
use crate::document::Place;
use crate::runtime::wgsl::keys::{Axes, Binding, DispatchKeys, Extent, Role, bindings};
use crate::signature::{Port, Signature};

pub(crate) static BINDINGS: Key<IndexMap<String, String>, IndexMap<String, Binding>> = Key::checked(
    "bindings",
    "A kernel's buffers by their variables' names, each like \"f32[3, height, width]\" or \"inout u32[n]\".",
    |written, key| bindings(written, &key.place),
);
static INVOCATIONS: Key<Axes> = Key::plain(
    "invocations",
    "A kernel's invocations along x, y and z. Each shader gets enough workgroups to cover them.",
);
static WORKGROUPS: Key<Axes> =
    Key::plain("workgroups", "In place of `invocations`: a kernel's workgroups along x, y and z.");
static ENTRY: Key<String> = Key::plain("entry", "The @compute function to run, where a shader has several.");

pub(crate) static KIND: Kind = Kind {
    name: "kernel",
    keys: &[&DIMS, &FEED, &BINDINGS, &WORKGROUPS, &INVOCATIONS, &ENTRY],
    graphs: &[],
    metrics: &[metric::MAX_ABS_DIFF, metric::COSINE_MIN, metric::IDENTICAL],
    open,
};

pub(crate) fn dispatch(keys: &Keys, model: &Place) -> Result<DispatchKeys> {
    DispatchKeys::check(keys.get(&ENTRY), keys.get(&WORKGROUPS), keys.get(&INVOCATIONS), model)
}

fn open(setup: &mut Setup) -> Result<Box<dyn Task>> {
    let model = setup.model;
    let signatures: Vec<&Signature> = [setup.baseline].into_iter().chain(setup.others.iter().copied()).collect();
    let mut inputs: Vec<Port> = Vec::new();
    for port in signatures.iter().flat_map(|signature| &signature.inputs) {
        if inputs.iter().all(|known| known.name != port.name) {
            inputs.push(port.clone());
        }
    }
    let (mut feed, mut extents) = (Table::new(), Vec::new());
    let bindings = model.keys.cloned(&BINDINGS).unwrap_or_default();
    flatten(
        &model.keys.cloned(&FEED).unwrap_or_default(),
        "",
        &model.place.key("feed"),
        model,
        &mut feed,
        &mut extents,
    )?;
    check_all_is_used(model, &signatures, &extents)?;
    // A random width or count would have every arm agree on doing next to nothing.
    let is_unset = |port: &&Port| !bindings.contains_key(&port.name) && !feed.contains_key(&port.name);
    if let Some(port) = inputs.iter().find(is_unset).filter(|_| model.inputs.is_empty()) {
        let message = format!("the shader's `{port}` needs a value; add it to `feed`, as in feed.{} = 1", port.name);
        return Err(model.place.key("feed").error(message));
    }

    // Every shape is fixed by now, so `tensors` is left no dimension to size.
    let mut fixed = model.clone();
    fixed.dims.clear();
    fixed.keys.set(&FEED, feed);
    let mut inner = Setup::new(&fixed, setup.baseline, Vec::new(), setup.store, setup.seed);
    let task = tensors::open(&mut inner, &inputs, &setup.baseline.outputs)?;
    setup.defaults.append(&mut inner.defaults);
    setup.warnings.append(&mut inner.warnings);
    Ok(task)
}

/// Copies `table` to `feed`, with a struct's members as `variable.member`, and sizes worked out and noted in `extents`.
fn flatten(
    table: &Table,
    prefix: &str,
    place: &Place,
    model: &Spec,
    feed: &mut Table,
    extents: &mut Vec<Extent>,
) -> Result<()> {
    for (key, value) in table {
        let (name, place) = (format!("{prefix}{key}"), place.key(key));
        match value {
            Value::Table(members) => flatten(members, &format!("{name}."), &place, model, feed, extents)?,
            _ => _ = feed.insert(name, sized(value, model, extents).map_err(|error| place.blame(error))?),
        }
    }
    Ok(())
}

fn sized(value: &Value, model: &Spec, extents: &mut Vec<Extent>) -> Result<Value> {
    Ok(match value {
        Value::Array(items) => {
            Value::Array(items.iter().map(|item| sized(item, model, extents)).collect::<Result<_>>()?)
        }
        Value::String(text) => {
            let extent = Extent(text.clone());
            let size = extent.size(&model.dims)?;
            extents.push(extent);
            Value::Integer(size.try_into()?)
        }
        other => other.clone(),
    })
}

/// A name that nothing uses is a slip, and a sweep over it would repeat one comparison.
fn check_all_is_used(model: &Spec, signatures: &[&Signature], fed: &[Extent]) -> Result<()> {
    let ports = || signatures.iter().flat_map(|signature| signature.inputs.iter().chain(&signature.outputs));
    let bindings = model.keys.cloned(&BINDINGS).unwrap_or_default();
    for (name, binding) in &bindings {
        let used = binding.role == Some(Role::Scratch) || ports().any(|port| port.name == *name);
        model.place.key("bindings").key(name).name().ensure(used, format!("no shader has a buffer `{name}`"))?;
    }
    let grids = model.dispatches.iter().flat_map(|keys| &keys.grid);
    let shapes = bindings.values().flat_map(|binding| &binding.shape);
    let extents: Vec<&Extent> = shapes.chain(grids.flat_map(|grid| &grid.axes)).chain(fed).collect();
    for name in model.dims.keys() {
        model.place.key("dims").key(name).name().ensure(
            extents.iter().any(|extent| extent.uses(name)),
            format!("nothing uses the dimension `{name}`; name it in `bindings`, or remove it"),
        )?;
    }
    Ok(())
}
