//! Writes the plan that makes a tuned file again: the user's own, cut down to one model, with one more variant.

use std::path::Path;

use anyhow::{Context, Result};
use toml::{Table, Value};

use super::draft::Draft;
use super::resolved::{Arm, Model};
use crate::assets::Source;

/// `written` is the user's plan, and `folder` where the new one will stand.
pub(crate) fn text(written: &Table, model: &Model, tuned: &Arm, folder: &Path) -> Result<String> {
    let mut top = Value::Table(written.clone());
    for named in model.files() {
        if let (Source::Path(path), Some(value)) = (&named.source, named.place.find_in(&mut top)) {
            let file = if named.written.starts_with('~') { None } else { path.to_str() };
            *value = file.map_or(Ok(named.written.clone()), |file| Draft::seen_from(folder, file))?.into();
        }
    }
    let mut own = table(model.place.find_in(&mut top))?.clone();
    if let Some(scorer) = &model.scorer {
        // Its words and files start from its own folder.
        let mut keys = written["models"][&model.name]["score"].clone();
        let here = std::env::current_dir()?;
        let from_here = scorer.folder.strip_prefix(here).unwrap_or(&scorer.folder).to_string_lossy();
        table(Some(&mut keys))?.insert(
            "folder".into(),
            Draft::seen_from(folder, if from_here.is_empty() { "." } else { &from_here })?.into(),
        );
        own.insert("score".into(), keys);
    }
    let baseline = &model.arms[0];
    let parent = |name: &&str| model.arms.iter().find(|arm| arm.variant == *name)?.from.as_deref();
    let lineage: Vec<&str> = std::iter::successors(Some(&*baseline.variant), parent).collect();

    let mut variant = Table::from_iter([("from".to_owned(), baseline.variant.clone().into())]);
    variant.extend(tuned.quantize.map(|to| ("quantize".to_owned(), Value::from(to.to_string()))));
    variant.extend((!tuned.keep.is_empty()).then(|| ("keep".to_owned(), Value::from(tuned.keep.clone()))));
    if let Some(count) = tuned.calibration.as_ref().and_then(|calibration| calibration.count) {
        variant.extend([
            ("calibration".to_owned(), own["inputs"].clone()),
            ("calibration_count".into(), (count as i64).into()),
        ]);
    }
    own.entry("baseline").or_insert(baseline.variant.clone().into());
    let variants = table(own.get_mut("variants"))?;
    variants.retain(|name, _| lineage.contains(&name));
    variants.insert(tuned.variant.clone(), variant.into());
    *table(top.get_mut("models"))? = Table::from_iter([(model.name.clone(), own.into())]);
    Ok(toml::to_string_pretty(&top)?)
}

fn table(value: Option<&mut Value>) -> Result<&mut Table> {
    value.and_then(Value::as_table_mut).context("the plan changed while it was read")
}
