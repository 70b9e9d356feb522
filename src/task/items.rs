//! The inputs of a task that takes either texts or images. The model's own inputs tell which.

use anyhow::{Result, bail};

use super::columns::LABEL_COLUMN;
use super::image::{self, Fit, Images, Usual};
use super::labels::{Label, Written};
use super::text::{self, TOKENIZER, TextEncoder};
use super::{Setup, columns};
use crate::data::{self, InputFile, Notes, TextItem, Wanted, fit};
use crate::wire::Tensors;

/// How most classifiers and encoders of images were trained.
const USUAL: Usual = Usual { size: 224, fit: Fit::Crop, imagenet: true };
/// Files of texts that a folder may hold, and that are not read.
const OTHER_TEXT_FILES: &[&str] = &["jsonl", "ndjson", "xlsx", "xls", "ods", "parquet", "tab", "docx", "rtf"];

pub(crate) enum Items {
    Texts(Vec<TextItem>, Box<TextEncoder>),
    Images(Images),
}

impl Items {
    /// Also gives what the files say of each item's class.
    pub(crate) fn open(setup: &mut Setup) -> Result<(Self, Written)> {
        let (place, keys) = (&setup.model.place, &setup.model.keys);
        if setup.baseline.inputs.iter().any(|port| image::is_image(port) && !text::is_cache(port)) {
            let listed = image::list(setup)?;
            let written = if listed.iter().any(|item| item.label.is_some()) {
                Written::Cells(listed.iter().map(|item| item.label.clone()).collect())
            } else {
                Written::Folders(listed.iter().map(|item| item.file.path.clone()).collect())
            };
            let images = Images::open(setup, listed.into_iter().map(|item| item.file).collect(), USUAL)?;
            place.key("tokenizer").ensure(!keys.has(&TOKENIZER), "the model takes images; remove `tokenizer`")?;
            return Ok((Self::Images(images), written));
        }
        let no_image = format!("the model has no input for an image; it takes {}", fit::listed(&setup.baseline.inputs));
        place.key("image").ensure(place.keys().all(|key| key != "image"), &no_image)?;
        let mut texts = texts(setup, "a text file with one item a line, or a CSV file")?;
        let label = |item: &mut TextItem| item.label.take().map(|text| Label { text, place: item.name.clone() });
        let written = Written::Cells(texts.iter_mut().map(label).collect());
        let encoder = TextEncoder::open(setup, &texts)?;
        Ok((Self::Texts(texts, Box::new(encoder)), written))
    }

    pub(crate) fn count(&self) -> usize {
        match self {
            Self::Texts(texts, _) => texts.len(),
            Self::Images(images) => images.count(),
        }
    }

    pub(crate) fn name(&self, index: usize) -> String {
        match self {
            Self::Texts(texts, _) => texts[index].name.clone(),
            Self::Images(images) => images.name(index),
        }
    }

    pub(crate) fn input(&self, index: usize) -> Result<Tensors> {
        match self {
            Self::Texts(texts, encoder) => encoder.encode(&texts[index]),
            Self::Images(images) => images.input(index),
        }
    }
}

/// The plan's texts, for any task that takes them. `what` describes them to the user.
pub(crate) fn texts(setup: &mut Setup, what: &str) -> Result<Vec<TextItem>> {
    let (model, keys) = (setup.model, &setup.model.keys);
    let wanted = Wanted {
        text: columns::named(keys)[0],
        pair: columns::named(keys)[1],
        label: keys.text(&LABEL_COLUMN),
        tags: &[],
        classifies: classifies(setup),
    };
    let no_pair = format!("task `{}` takes one text at a time; only `classification` takes pairs", model.task);
    model.place.key("column").ensure(wanted.classifies || wanted.pair.is_none(), no_pair)?;
    let files = setup.files(&["txt", "csv", "tsv"], what)?;
    if let Some(file) = files.iter().find(|file| file.has_extension(image::EXTENSIONS)) {
        let takes = fit::listed(&setup.baseline.inputs);
        bail!("{} is an image, but the model has no input for an image; it takes {takes}", file.label);
    }
    let mut notes = Notes::default();
    let texts = data::read_texts(&files, wanted, &mut notes)?;
    let others = data::others_among(&model.inputs, OTHER_TEXT_FILES, &files, setup.store);
    notes.warnings.extend(left_out(&others, "a folder's texts are read from .txt, .csv and .tsv files"));
    keep(setup, notes);
    Ok(texts)
}

/// Whether the task takes labels.
pub(crate) fn classifies(setup: &Setup) -> bool {
    setup.model.keys.takes(&LABEL_COLUMN)
}

pub(crate) fn keep(setup: &mut Setup, notes: Notes) {
    setup.defaults.extend(notes.defaults);
    setup.warnings.extend(notes.warnings);
}

/// A warning, if there are any such files.
pub(crate) fn left_out(files: &[InputFile], why: &str) -> Option<String> {
    let (first, more) = files.split_first()?;
    let more = if more.is_empty() { " is".to_owned() } else { format!(" and {} more are", more.len()) };
    Some(format!("{}{more} left out: {why}", first.label))
}
