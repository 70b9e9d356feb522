//! From users' pictures to the tensors that a vision model takes.

mod decode;
mod geometry;
mod listing;
mod pixels;
mod ports;
mod preprocessor;
mod recipe;

use anyhow::{Context, Result, ensure};

use super::Setup;
use super::inputs::{self, InputFile};
use crate::wire::Tensors;
pub use geometry::{Fit, Placement};
pub use listing::{Listed, list};
pub use ports::is_image;
use recipe::Recipe;

pub const EXTENSIONS: &[&str] = &["png", "jpg", "jpeg", "jfif", "webp"];

/// Pictures that a folder may hold, and that are not read.
const OTHER_EXTENSIONS: &[&str] = &["heic", "heif", "avif", "gif", "bmp", "tif", "tiff", "jxl", "dng"];

/// A task's defaults, for what neither the plan, `preprocessor_config.json` nor the model says.
#[derive(Debug, Clone, Copy)]
pub struct Usual {
    pub size: usize,
    pub fit: Fit,
    /// Whether values are normalised by ImageNet's mean and deviation, or else run from 0 to 1.
    pub imagenet: bool,
}

pub struct Images {
    /// Each file, with its width and height once upright.
    files: Vec<(InputFile, [usize; 2])>,
    recipe: Recipe,
}

impl Images {
    /// Reads the header of every file, and notes each setting that the plan left open.
    pub fn open(setup: &mut Setup, files: Vec<InputFile>, usual: Usual) -> Result<Self> {
        let recipe = Recipe::choose(setup, usual).map_err(|error| setup.model.place.key("image").blame(error))?;
        warn_of_other_formats(setup, &files);
        let (mut sized, mut with_alpha) = (Vec::new(), 0);
        for file in files {
            let header = decode::header(&file.path).with_context(|| format!("cannot read the image {}", file.label));
            let header = header.map_err(|error| setup.model.place.key("inputs").blame(error))?;
            with_alpha += usize::from(header.has_alpha);
            sized.push((file, header.size));
        }
        if with_alpha > 0 {
            setup.defaults.push(format!("alpha channel = dropped, in {with_alpha} of {} images", sized.len()));
        }
        Ok(Self { files: sized, recipe })
    }

    pub fn count(&self) -> usize {
        self.files.len()
    }

    pub fn name(&self, index: usize) -> String {
        self.files[index].0.label.clone()
    }

    /// The image, and a mask of its pixels for each arm that takes one.
    pub fn input(&self, index: usize) -> Result<Tensors> {
        let placement = self.placement(index)?;
        let image = decode::upright(&self.files[index].0.path)?;
        let size = [image.width(), image.height()].map(|side| side as usize);
        ensure!(size == placement.original, "the file changed during the run");
        pixels::tensors(image, &placement, &self.recipe)
    }

    pub fn placement(&self, index: usize) -> Result<Placement> {
        self.recipe.geometry.place(self.files[index].1)
    }
}

fn warn_of_other_formats(setup: &mut Setup, used: &[InputFile]) {
    // A name that gives no such file is an error to `expand`, and the usual case here.
    let found = setup.model.inputs.chunks(1).flat_map(|name| inputs::expand(name, OTHER_EXTENSIONS, setup.store));
    let left: Vec<_> = found.flatten().filter(|file| file.has_extension(OTHER_EXTENSIONS)).collect();
    let mut left = left.iter().filter(|file| used.iter().all(|used| used.path != file.path));
    if let Some(first) = left.next() {
        let more = match left.count() {
            0 => " is".to_owned(),
            count => format!(" and {count} more are"),
        };
        setup.warnings.push(format!("{}{more} left out: only PNG, JPEG and WebP images are read", first.label));
    }
}
