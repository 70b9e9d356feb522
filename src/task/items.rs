//! The inputs of a task that takes either texts or images. The model's own inputs tell which.

use anyhow::{Result, bail};

use super::Setup;
use super::image::{self, Fit, Images, Listed, Usual};
use super::inputs::{self, TextItem};
use super::labels::{Label, Written};
use super::text::TextEncoder;
use crate::wire::Tensors;

/// How most classifiers and encoders of images were trained.
const USUAL: Usual = Usual { size: 224, fit: Fit::Crop, imagenet: true };

pub enum Items {
    Texts(Vec<TextItem>, Box<TextEncoder>),
    Images(Images),
}

impl Items {
    /// Also gives what the files say of each item's class.
    pub fn open(setup: &mut Setup) -> Result<(Self, Written)> {
        let (place, keys) = (&setup.model.place, &setup.model.keys);
        if setup.baseline.inputs.iter().any(image::is_image) {
            let listed = image::list(setup)?;
            let written = if listed.iter().any(|item| item.label.is_some()) {
                Written::Cells(listed.iter().map(|item| item.label.clone()).collect())
            } else {
                Written::Folders(listed.iter().map(folder).collect())
            };
            let images = Images::open(setup, listed.into_iter().map(|item| item.file).collect(), USUAL)?;
            place.key("tokenizer").ensure(keys.tokenizer.is_none(), "the model takes images; remove `tokenizer`")?;
            return Ok((Self::Images(images), written));
        }
        let takes = setup.baseline.inputs.iter().map(|port| format!("`{port}`")).collect::<Vec<_>>().join(", ");
        let no_image = format!("the model has no input for an image; it takes {takes}");
        place.key("image").ensure(place.keys().all(|key| key != "image"), &no_image)?;
        let files = setup.files(&["txt", "csv", "tsv"], "a text file with one item a line, or a CSV file")?;
        if let Some(file) = files.iter().find(|file| file.has_extension(image::EXTENSIONS)) {
            bail!("{} is an image, but {no_image}", file.label);
        }
        let texts = inputs::texts(&files, keys.column.as_deref(), keys.label_column.as_deref())?;
        let label = |item: &TextItem| item.label.clone().map(|text| Label { text, place: item.name.clone() });
        let written = Written::Cells(texts.iter().map(label).collect());
        let encoder = TextEncoder::open(setup, &texts)?;
        Ok((Self::Texts(texts, Box::new(encoder)), written))
    }

    pub fn count(&self) -> usize {
        match self {
            Self::Texts(texts, _) => texts.len(),
            Self::Images(images) => images.count(),
        }
    }

    pub fn name(&self, index: usize) -> String {
        match self {
            Self::Texts(texts, _) => texts[index].name.clone(),
            Self::Images(images) => images.name(index),
        }
    }

    pub fn input(&self, index: usize) -> Result<Tensors> {
        match self {
            Self::Texts(texts, encoder) => encoder.encode(&texts[index].text),
            Self::Images(images) => images.input(index),
        }
    }
}

fn folder(item: &Listed) -> String {
    item.file.path.parent().and_then(|folder| folder.file_name()).unwrap_or_default().to_string_lossy().into_owned()
}
