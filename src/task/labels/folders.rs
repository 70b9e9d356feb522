//! Labels from the folders that images lie in, where those are named after classes.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::classes::{Classes, number};

/// A folder that is this few edits from a class's name, as `cats` is, was meant for it.
const SLIP: usize = 1;

/// Each file's class. Either every folder is a class or none is, so that no figure rests on a part by mistake.
pub(crate) fn classes_of(
    files: &[PathBuf],
    classes: &Classes,
    warnings: &mut Vec<String>,
) -> Result<Vec<Option<usize>>> {
    let folders = labelling_folders(files, classes);
    let distinct = Vec::from_iter(folders.iter().flatten().map(String::as_str).collect::<BTreeSet<_>>());
    let count = |is: &dyn Fn(&str) -> bool| distinct.iter().filter(|name| is(name)).count();
    // Folders are also numbered for batches and dates, so numbers count only where several are classes.
    let numbered = count(&|name| number(name).is_some_and(|number| classes.is_near_range(number)));
    let named = count(&|name| classes.is_name(name) && number(name).is_none());
    let is_slip = |name: &&str| name.len() > 3 && classes.nearest(name).is_some_and(|(edits, _)| edits <= SLIP);
    let all_are_near = distinct.len() > 1 && distinct.iter().all(|name| classes.is_name(name) || is_slip(name));
    if named == 0 && numbered < 2 && !all_are_near {
        if let [first, second, ..] = distinct[..] {
            warnings.push(format!(
                "the images have no labels: their folders, such as {first:?} and {second:?}, are not named or numbered \
                 as the model's own files name its classes"
            ));
        }
        return Ok(vec![None; files.len()]);
    }
    let blame = |name: &str| {
        format!("the folders are labels, unless a table gives the labels instead, but the folder {name:?} is no class")
    };
    let found = classes.of_all(&distinct, blame)?;
    Ok(folders.iter().map(|name| found.get(name.as_deref()?).copied()).collect())
}

/// For each file, the nearest folder that is named after a class, else its own. None for one that lies beside the
/// others' folders.
fn labelling_folders(files: &[PathBuf], classes: &Classes) -> Vec<Option<String>> {
    let parents: Vec<&Path> = files.iter().map(|file| file.parent().unwrap_or(Path::new(""))).collect();
    let holds_all = |folder: &&Path| parents.iter().all(|parent| parent.starts_with(folder));
    let top = parents.first().and_then(|first| first.ancestors().find(holds_all)).unwrap_or(Path::new(""));
    let is_flat = parents.iter().all(|parent| *parent == top);
    let folder = |parent: &&Path| {
        let own = parent.file_name()?.to_string_lossy().into_owned();
        let below_top = parent.strip_prefix(top).ok()?.iter().rev().map(|name| name.to_string_lossy().into_owned());
        let is_class = |name: &String| classes.is_name(name) && number(name).is_none();
        let is_apart = *parent == top && !is_flat && !is_class(&own);
        below_top.into_iter().find(is_class).or((!is_apart).then_some(own))
    };
    parents.iter().map(folder).collect()
}
