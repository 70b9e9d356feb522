//! The images that a plan names, directly or in the rows of a table that may also label them.

use std::collections::HashMap;
use std::path::{Component, Path};

use anyhow::{Context, Result, ensure};

use super::{EXTENSIONS, Setup};
use crate::assets::Source;
use crate::task::inputs::{InputFile, LABEL_COLUMNS, Table};
use crate::task::labels::Label;

/// What data sets call the column of their files, the likeliest first.
const FILE_COLUMNS: &[&str] = &["file", "filename", "path", "filepath", "image", "image_path", "img", "photo"];
const TABLES: &[&str] = &["csv", "tsv"];

pub struct Listed {
    pub file: InputFile,
    pub label: Option<Label>,
}

/// Each image once, with its label if any table gives one.
pub fn list(setup: &mut Setup) -> Result<Vec<Listed>> {
    let (model, keys) = (setup.model, &setup.model.keys);
    let files =
        setup.files(&[EXTENSIONS, TABLES].concat(), "images, a folder of them, or a CSV file that lists them")?;
    let file_columns = keys.column.as_deref().map_or(FILE_COLUMNS.to_vec(), |name| vec![name]);
    let (mut listed, mut positions) = (Vec::<Listed>::new(), HashMap::new());
    for file in files {
        // Excel saves tab-separated tables as .txt.
        let found = if file.has_extension(TABLES) || file.has_extension(&["txt"]) {
            let is_named = model.inputs.iter().any(|name| name.source == Source::Path(file.path.clone()));
            let table = Table::read(&file.path, &file_columns);
            let lists_files = |table: &Table| !matches!(table.column(&file_columns), Ok(None));
            if !is_named && !table.as_ref().is_ok_and(lists_files) {
                setup.warnings.push(format!("{} is left out: it is not a table with a column of files", file.label));
                continue;
            }
            let rows = rows(&file, &table?, &file_columns, keys.label_column.as_deref());
            rows.with_context(|| format!("cannot read {}", file.label))?
        } else {
            vec![Listed { file, label: None }]
        };
        for new in found {
            let identity = new.file.path.canonicalize().unwrap_or_else(|_| new.file.path.clone());
            let position = *positions.entry(identity).or_insert(listed.len());
            let Some(known) = listed.get_mut(position) else {
                listed.push(new);
                continue;
            };
            if let Some((first, second)) = known.label.as_ref().zip(new.label.as_ref()) {
                let (name, here, there) = (&known.file.label, &first.place, &second.place);
                ensure!(first.text == second.text, "{name} has one label in {here} and another in {there}; keep one");
            }
            known.label = known.label.take().or(new.label);
        }
    }
    ensure!(!listed.is_empty(), "the inputs hold no image; this model takes PNG, JPEG and WebP files");
    Ok(listed)
}

fn rows(source: &InputFile, table: &Table, file_columns: &[&str], label_column: Option<&str>) -> Result<Vec<Listed>> {
    let (line, columns) = (table.header.line, table.listed_columns());
    let file_at = table.column(file_columns)?.with_context(|| {
        format!(
            "the model takes images, so a column must name them; set `column` to one of those on line {line}: {columns}"
        )
    })?;
    let label_at = table.column(label_column.as_ref().map_or(LABEL_COLUMNS, std::slice::from_ref))?;
    if let Some(name) = label_column {
        ensure!(label_at.is_some(), "it has no label column {name:?}; line {line} has {columns}");
    }
    let folder = source.path.parent().unwrap_or(Path::new(""));
    let listed = table.rows.iter().filter(|row| !row.cell(file_at).is_empty()).map(|row| {
        // A table that was made on Windows works elsewhere too.
        let written = row.cell(file_at).replace('\\', "/");
        let (path, place) = (folder.join(&written), format!("{} line {}", source.label, row.line));
        ensure!(
            path.exists(),
            "line {} names {written:?}, which does not exist; paths start at the table's folder",
            row.line
        );
        let is_portable =
            Path::new(&written).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        let name = if is_portable { &written } else { written.rsplit('/').next().unwrap_or_default() };
        let text = label_at.map(|column| row.cell(column)).filter(|text| !text.is_empty());
        Ok(Listed {
            file: InputFile { path, label: format!("{name} ({place})") },
            label: text.map(|text| Label { text: text.to_owned(), place }),
        })
    });
    let listed = listed.collect::<Result<Vec<_>>>()?;
    ensure!(!listed.is_empty(), "its column {:?} is empty; add a row for each image", table.header.cell(file_at));
    Ok(listed)
}
