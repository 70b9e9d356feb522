//! Presents an arm's inputs and outputs as the baseline has them, and notes the conversions that this takes.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use super::file::ModelFile;
use crate::signature::{Dim, Port};
use crate::wire::{Conversion, Layout};

/// What is known of a variant's layout, beside its shapes.
#[derive(Clone, Copy)]
pub(crate) struct Hint {
    /// The plan's.
    pub stated: Option<Layout>,
    /// What its runtime's files mostly have.
    pub usual: Layout,
}

/// How many fixed sizes agree. `None` if any disagree.
fn agreement(own: &[Dim], theirs: &[Dim]) -> Option<usize> {
    own.iter().zip(theirs).try_fold(0, |count, pair| match pair {
        (Dim::Fixed(a), Dim::Fixed(b)) => (a == b).then_some(count + 1),
        _ => Some(count),
    })
}

/// The shape of a port that has this `layout`, in the other.
fn turned(shape: &[Dim], layout: Layout) -> Vec<Dim> {
    layout.other().axes().map(|axis| shape[axis].clone()).into()
}

fn image(port: &Port) -> Option<&[Dim]> {
    port.shape.as_deref().filter(|shape| shape.len() == 4)
}

/// The readings of a port that fit a port of the baseline's best: as it is (`None`), or in a layout that is not the baseline's.
fn readings(port: &Port, baseline: &[Port]) -> Vec<Option<Layout>> {
    let Some(shape) = image(port) else { return vec![None] };
    let is_named = baseline.iter().any(|other| other.name == port.name);
    let others = || baseline.iter().filter(|other| !is_named || other.name == port.name).filter_map(image);
    let fit = |reading: Option<Layout>| {
        let shape = reading.map_or(shape.to_vec(), |layout| turned(shape, layout));
        others().filter_map(|theirs| agreement(&shape, theirs)).max()
    };
    let all = [None, Some(Layout::Nhwc), Some(Layout::Nchw)];
    let best = all.into_iter().filter_map(fit).max();
    if best.is_none() { vec![None] } else { all.into_iter().filter(|&reading| fit(reading) == best).collect() }
}

/// Rewrites `file`'s signature, given the `baseline`'s ports, and gives the conversions by port.
pub(crate) fn align(
    file: &mut ModelFile,
    own: Hint,
    baseline: [&[Port]; 2],
    theirs: Hint,
) -> Result<BTreeMap<String, Conversion>> {
    let is_stated = own.stated.or(theirs.stated).is_some();
    let (own, theirs) = (own.stated.unwrap_or(own.usual), theirs.stated.unwrap_or(theirs.usual));
    // What a port is taken for where its shape allows several readings: by the plan, or else by the ports before it.
    let mut settled = (is_stated || own == theirs).then(|| Some(own).filter(|_| own != theirs));
    let mut conversions = BTreeMap::new();
    for (ports, baseline) in [&mut file.signature.inputs, &mut file.signature.outputs].into_iter().zip(baseline) {
        for port in ports {
            let readings = readings(port, baseline);
            let layout = match (&readings[..], settled) {
                ([only], _) => *only,
                (_, Some(settled)) if readings.contains(&settled) => settled,
                _ => {
                    ensure!(
                        same_values(port, &readings),
                        "the shape of {port} does not show whether its channels come first or last; give the variant layout = \"nchw\" or \"nhwc\""
                    );
                    readings[0]
                }
            };
            if readings.len() == 1 && image(port).is_some() {
                settled = settled.or(Some(layout));
            }
            port.shape = layout.zip(image(port)).map(|(layout, shape)| turned(shape, layout)).or(port.shape.take());

            let mut scale = file.scales.get(&port.name).copied();
            // A baseline with the same integers, such as bytes of an image, is fed and read as they are.
            let is_raw = |dtype| {
                baseline.iter().any(|other| {
                    other.dtype == Some(dtype)
                        && other.shape.as_ref().map(Vec::len) == port.shape.as_ref().map(Vec::len)
                })
            };
            if let Some(scale) = scale.take_if(|scale| is_raw(scale.dtype)) {
                (port.dtype, port.type_name) = (Some(scale.dtype), scale.dtype.to_string());
            }
            conversions.extend(
                (layout.is_some() || scale.is_some()).then(|| (port.name.clone(), Conversion { layout, scale })),
            );
        }
    }
    Ok(conversions)
}

/// With at most one axis of any length, every reading has the values in the same order.
fn same_values(port: &Port, readings: &[Option<Layout>]) -> bool {
    readings.contains(&None)
        && image(port).is_some_and(|shape| shape[1..].iter().filter(|dim| **dim != Dim::Fixed(1)).count() <= 1)
}
