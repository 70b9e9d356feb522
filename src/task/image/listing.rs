//! The images that a plan names, directly or in the rows of a table that may also label them.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use unicode_normalization::UnicodeNormalization;

use super::{EXTENSIONS, Setup};
use crate::assets::Source;
use crate::data::{self, InputFile, Notes, Table};
use crate::files::read_text;
use crate::task::columns::{COLUMN, LABEL_COLUMN};
use crate::task::labels::Label;
use crate::task::{columns, items};

/// What data sets call the column of their files, the likeliest first.
const FILE_COLUMNS: &[&str] = &["file", "filename", "path", "filepath", "image", "image_path", "img", "photo"];
const TABLES: &[&str] = &["csv", "tsv"];
/// Other files in which a folder of images may keep its labels.
const LABEL_FILES: &[&str] = &["txt", "json", "jsonl", "xlsx", "xls", "ods", "parquet"];
/// Enough of a file to tell whether its lines name images.
const HEAD_BYTES: u64 = 16 << 10;

pub struct Listed {
    pub file: InputFile,
    pub label: Option<Label>,
}

/// Each image once, with its label if any table gives one.
pub fn list(setup: &mut Setup) -> Result<Vec<Listed>> {
    let (model, keys) = (setup.model, &setup.model.keys);
    let no_pair = "the model takes images, so `column` names one column: that of their paths";
    model.place.key("column").ensure(columns::named(keys)[1].is_none(), no_pair)?;
    let files =
        setup.files(&[EXTENSIONS, TABLES].concat(), "images, a folder of them, or a CSV file that lists them")?;
    let stems = files.iter().filter(|file| file.has_extension(EXTENSIONS)).filter_map(|file| file.path.file_stem());
    let stems: HashSet<String> = stems.map(|stem| stem.to_string_lossy().into_owned()).collect();
    let (mut found, mut notes) = (Vec::new(), Notes::default());
    for file in &files {
        // Excel saves tab-separated tables as .txt.
        if !file.has_extension(TABLES) && !file.has_extension(&["txt"]) {
            found.push(Listed { file: file.clone(), label: None });
            continue;
        }
        let is_named = model.inputs.iter().any(|name| name.source == Source::Path(file.path.clone()));
        match open(setup, file) {
            Err(why) if !is_named && !names_images(&file.path, &stems) => {
                notes.warnings.push(format!("{} is left out, as it lists no images: {why:#}", file.label));
            }
            opened => found.extend(rows(setup, file, opened?, &mut notes)?),
        }
    }
    if items::classifies(setup) && found.iter().all(|listed| listed.label.is_none()) {
        let mut unread = Vec::new();
        for file in data::others_among(&model.inputs, LABEL_FILES, &files, setup.store) {
            let may_list = file.has_extension(&["txt"]) && names_images(&file.path, &HashSet::new());
            match may_list.then(|| open(setup, &file)) {
                Some(Ok(table)) => found.extend(rows(setup, &file, table, &mut notes)?),
                _ => unread.push(file),
            }
        }
        let why = "labels are read from a table with a header, such as `file,label`";
        notes.warnings.extend(items::left_out(&unread, why));
    }
    ensure!(
        !keys.has(&LABEL_COLUMN) || found.iter().any(|listed| listed.label.is_some()),
        "`label_column` is set, but no table among the inputs has a label in it"
    );
    items::keep(setup, notes);
    once_each(found)
}

fn once_each(found: Vec<Listed>) -> Result<Vec<Listed>> {
    let (mut listed, mut positions) = (Vec::<Listed>::new(), HashMap::new());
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
    ensure!(!listed.is_empty(), "the inputs hold no image; this model takes PNG, JPEG and WebP files");
    Ok(listed)
}

fn is_image_name(text: &str) -> bool {
    text.rsplit_once('.').is_some_and(|(_, own)| EXTENSIONS.iter().any(|known| own.eq_ignore_ascii_case(known)))
}

/// Whether a file that may not be readable as a table is about images: half of its first lines name one.
fn names_images(path: &Path, stems: &HashSet<String>) -> bool {
    let mut head = Vec::new();
    if !path.is_file() || File::open(path).and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut head)).is_err() {
        // Trying to read it will say why.
        return true;
    }
    let head = encoding_rs::UTF_8.decode(&head).0;
    let lines: Vec<&str> = head.split(['\n', '\r']).filter(|line| !line.trim().is_empty()).collect();
    let names_one = |line: &&&str| {
        line.split([',', ';', '\t', '|', ' ', '"']).any(|word| is_image_name(word) || stems.contains(word))
    };
    2 * lines.iter().filter(names_one).count() >= lines.len().max(1)
}

/// The table, and its column of files.
fn open(setup: &Setup, source: &InputFile) -> Result<(Table, usize)> {
    let keys = &setup.model.keys;
    let names = columns::named(keys)[0].map_or(FILE_COLUMNS.to_vec(), |name| vec![name]);
    let text = read_text(&source.path)?;
    let parse = || {
        let table = Table::parse(&text, &names, keys.text(&LABEL_COLUMN))?;
        if let Some(column) = table.column(&names)? {
            return Ok((table, column));
        }
        let (line, columns) = (table.header.line, table.listed_columns());
        ensure!(
            !table.header.cells().flat_map(str::split_whitespace).any(is_image_name),
            "line {line} names an image, so there is no header; add one, such as `file,label`, with commas in each row"
        );
        let sample = table.sample();
        let holds_files = |&column: &usize| sample.iter().all(|row| is_image_name(row.cell(column)));
        match (0..table.header.cells().count()).filter(holds_files).collect::<Vec<_>>()[..] {
            [column] if !keys.has(&COLUMN) => Ok((table, column)),
            _ => bail!(
                "the model takes images, so a column must name their files; set `column` to one of those on line \
                 {line}: {columns}"
            ),
        }
    };
    parse().with_context(|| format!("cannot read {}", source.label))
}

fn rows(setup: &Setup, source: &InputFile, (table, file_at): (Table, usize), notes: &mut Notes) -> Result<Vec<Listed>> {
    let cannot_read = || format!("cannot read {}", source.label);
    let mut label_at = None;
    if items::classifies(setup) {
        let named = setup.model.keys.text(&LABEL_COLUMN);
        label_at = table.label_column(named, &[file_at], &source.label, notes).with_context(cannot_read)?;
    }
    let (folder, mut listed) = (source.path.parent().unwrap_or(Path::new("")), Vec::new());
    let read = table.for_each_row(&[file_at], &source.label, notes, |row| {
        // A table that was made on Windows works elsewhere too.
        let (written, line) = (row.cell(file_at).replace('\\', "/"), row.line);
        let path = existing(folder, &written).with_context(|| {
            let shown = format!("{written:.300}");
            format!("line {line} names {shown:?}, which does not exist; paths start at the table's folder")
        })?;
        let is_portable =
            Path::new(&written).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        let name = if is_portable { &written } else { written.rsplit('/').next().unwrap_or_default() };
        let place = format!("{} line {line}", source.label);
        let text = label_at.map(|column| row.cell(column)).filter(|text| !text.is_empty());
        listed.push(Listed {
            file: InputFile { path, label: format!("{name} ({place})") },
            label: text.map(|text| Label { text: text.to_owned(), place }),
        });
        Ok(())
    });
    read.with_context(cannot_read).map(|()| listed)
}

/// A name's accents may be composed in the table and apart on the disk, or the other way round.
fn existing(folder: &Path, written: &str) -> Option<PathBuf> {
    let forms = [|name: &str| name.to_owned(), |name: &str| name.nfc().collect(), |name: &str| name.nfd().collect()];
    forms.iter().map(|form| folder.join(form(written))).find(|path| path.exists())
}
