//! Gathers the plan's files into inputs, and finds which array belongs to which of the model's ports.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;

use super::{Array, Format, Set};
use crate::assets::Source;
use crate::data::{self, InputFile, Named, fit, npy, pb};
use crate::signature::Port;
use crate::task::Setup;
use crate::text::closest;

const EXTENSIONS: &[&str] = &["npy", "npz", "pb"];

/// An array, with what its file says of where it belongs.
struct Offer {
    name: Option<String>,
    number: usize,
    array: Array,
}

/// `open` are the inputs that files must give, and `fed` the names of those that the plan sets.
pub(crate) fn sets(setup: &mut Setup, open: &[Port], fed: &[&str], outputs: &[Port]) -> Result<Vec<Set>> {
    let mut groups: IndexMap<(PathBuf, bool), Vec<InputFile>> = IndexMap::new();
    for file in files(setup)? {
        ensure!(
            file.has_extension(EXTENSIONS),
            "task `tensors` reads .npy, .npz and ONNX test_data_set_* folders, not {}; for another kind of input, \
             set the model's `task`",
            file.label
        );
        let test_data = file.has_extension(&["pb"]);
        let shared = test_data || (file.has_extension(&["npy"]) && open.len() > 1);
        let key = file.path.parent().filter(|_| shared).unwrap_or(&file.path).to_owned();
        groups.entry((key, test_data)).or_default().push(file);
    }
    let (mut sets, mut labels, mut unused) = (Vec::new(), HashSet::new(), None);
    for ((key, test_data), files) in groups {
        let wanted = label(&key, &files[0]);
        let numbered = (2..).map(|number| format!("{wanted} ({number})"));
        let label = std::iter::once(wanted.clone()).chain(numbered).find(|label| labels.insert(label.clone()));
        let label = label.unwrap_or(wanted);
        let mut gather = || {
            let (given, stored) = if test_data { test_set(&files)? } else { (numpy(&files, open)?, Vec::new()) };
            if let Some(name) = given.iter().filter_map(|offer| offer.name.as_deref()).find(|name| fed.contains(name)) {
                bail!("it holds `{name}`, which `feed` also sets; remove one of the two");
            }
            let (inputs, extra) = place(given, open, "input")?;
            let inputs = complete(inputs, &extra, open)?;
            unused = unused.take().or_else(|| extra.first().map(|name| (label.clone(), name.clone())));
            let (truth, extra) = place(stored, outputs, "output")?;
            if let Some(name) = extra.first() {
                bail!(
                    "it stores the output `{name}`, which the model does not have; it gives {}",
                    fit::listed(outputs)
                );
            }
            let truth = outputs.iter().zip(truth).filter(|(port, _)| port.dtype.is_some());
            Ok((inputs, truth.filter_map(|(port, array)| Some((port.name.clone(), array?))).collect()))
        };
        let (inputs, truth) = gather().with_context(|| label.clone())?;
        sets.push(Set { label, inputs, truth });
    }
    let warning = |(label, name)| format!("{label} holds `{name}`, which is no input of the model and is left out");
    setup.warnings.extend(unused.map(warning));
    Ok(sets)
}

/// A glob that matches no file may match folders, as `test_data_set_*` does.
fn files(setup: &Setup) -> Result<Vec<InputFile>> {
    let finds = |named: &Named| data::expand(std::slice::from_ref(named), EXTENSIONS, setup.store).is_ok();
    let widened = setup.model.inputs.iter().map(|named| match &named.source {
        Source::Path(path) if !path.exists() && !finds(named) => {
            let (written, source) = (format!("{}/**/*", named.written), Source::Path(path.join("**").join("*")));
            Some(Named { written, source, place: named.place.clone() }).filter(finds).unwrap_or_else(|| named.clone())
        }
        _ => named.clone(),
    });
    data::expand(&widened.collect::<Vec<_>>(), EXTENSIONS, setup.store)
}

/// The file's own label, or for files that share a folder, as much of the folder's name as tells it from the others.
fn label(key: &Path, first: &InputFile) -> String {
    let folder = key.file_name().unwrap_or_default().to_string_lossy();
    match first.label.rsplit_once('/') {
        _ if key == first.path => first.label.clone(),
        Some((folder, _)) => folder.to_owned(),
        None if folder.starts_with("test_data_set") => folder.into_owned(),
        None => format!("the folder of {}", first.label),
    }
}

fn stem(file: &InputFile) -> String {
    file.path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

fn array(file: &InputFile, format: Format) -> Array {
    let part = file.path.file_name().map(|name| name.to_string_lossy().into_owned());
    Array { path: file.path.clone(), part, format }
}

/// The arrays of one `.npz`, of one `.npy`, or of a folder's `.npy` files.
fn numpy(files: &[InputFile], open: &[Port]) -> Result<Vec<Offer>> {
    match files {
        [file] if file.has_extension(&["npz"]) => {
            let offer = |(name, index): (String, usize)| {
                let named = open.iter().any(|port| port.name == name);
                let number = name.strip_prefix("arr_").and_then(|number| number.parse().ok()).filter(|_| !named);
                let part = Some(format!("array `{name}`"));
                let array = Array { path: file.path.clone(), part, format: Format::Npz(index) };
                Offer { name: number.is_none().then_some(name), number: number.unwrap_or(0), array }
            };
            Ok(npy::members(&file.path)?.into_iter().map(offer).collect())
        }
        [file] if open.len() <= 1 => {
            Ok(vec![Offer { name: None, number: 0, array: Array { part: None, ..array(file, Format::Npy) } }])
        }
        _ => {
            // A file's name cannot hold every character that an input's can.
            let plain = |name: &str| name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "_");
            let offer = |file| {
                let stem = stem(file);
                let exact = open.iter().find(|port| port.name == stem);
                let port = exact.or_else(|| open.iter().find(|port| plain(&port.name) == plain(&stem)));
                let name = Some(port.map_or(stem, |port| port.name.clone()));
                Offer { name, number: 0, array: array(file, Format::Npy) }
            };
            Ok(files.iter().map(offer).collect())
        }
    }
}

/// The inputs and the outputs in one folder of ONNX test data.
fn test_set(files: &[InputFile]) -> Result<(Vec<Offer>, Vec<Offer>)> {
    let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
    for file in files {
        let (stem, array) = (stem(file).to_lowercase(), array(file, Format::Pb));
        let (side, number) = match stem.split_once('_').map(|(side, number)| (side, number.parse())) {
            Some(("input", Ok(number))) => (&mut inputs, number),
            Some(("output", Ok(number))) => (&mut outputs, number),
            _ => bail!("{} is not named input_N.pb or output_N.pb; name only the test_data_set_* folders", file.label),
        };
        side.push(Offer { name: array.blame(pb::name(&file.path))?, number, array });
    }
    Ok((inputs, outputs))
}

/// Each port's array, by name and else by number, and the names that no port has.
fn place(mut offers: Vec<Offer>, ports: &[Port], side: &str) -> Result<(Vec<Option<Array>>, Vec<String>)> {
    offers.sort_by_key(|offer| offer.number);
    let (mut placed, mut extra) = (vec![None; ports.len()], Vec::new());
    // A full set of numbers need not start at 0, but in a partial one only the number says which is meant.
    let full = offers.len() == ports.len() && offers.windows(2).all(|pair| pair[0].number < pair[1].number);
    for (order, Offer { name, number, array }) in offers.into_iter().enumerate() {
        let position = match name {
            None if full => order,
            None => number,
            Some(name) => {
                let Some(position) = ports.iter().position(|port| port.name == name) else {
                    extra.push(name);
                    continue;
                };
                position
            }
        };
        let (Some(slot), Some(port)) = (placed.get_mut(position), ports.get(position)) else {
            let part = array.part.as_deref().unwrap_or("its array");
            bail!("no {side} of the model is left for {part}; those that files can give are: {}", fit::listed(ports));
        };
        ensure!(slot.replace(array).is_none(), "two of its arrays stand for the {side} `{}`", port.name);
    }
    Ok((placed, extra))
}

fn complete(placed: Vec<Option<Array>>, extra: &[String], ports: &[Port]) -> Result<Vec<Array>> {
    let array = |(array, port): (Option<Array>, &Port)| {
        array.with_context(|| {
            let held = match (closest(&port.name, extra), extra.first()) {
                (Some(near), _) => format!(" (it has `{near}`; did you mean `{}`?)", port.name),
                (None, Some(other)) => format!(" (it has `{other}`, which is no input)"),
                (None, None) => String::new(),
            };
            format!(
                "it has no array for the input `{}`{held}. The model needs {}: name each array after its input, in \
                 one .npz or as .npy files in one folder, or set it with `feed`",
                port.name,
                fit::listed(ports)
            )
        })
    };
    placed.into_iter().zip(ports).map(array).collect()
}
