//! From users' pictures to the tensors that a vision model takes.

mod geometry;
pub(crate) mod keys;
mod listing;
mod pixels;
mod ports;
mod preprocessor;
mod processors;
mod recipe;
mod stated;
mod ultralytics;
mod usual;
mod values;

use anyhow::{Context, Result, bail, ensure};

use super::Setup;
use crate::data::{self, InputFile, image as image_file};
use crate::wire::Tensors;
pub use geometry::{Fit, Placement};
pub use keys::IMAGE;
pub use listing::{Listed, list};
pub use ports::{fixed_size, is_image};
use recipe::Recipe;
pub use ultralytics::{Export, fractions};
pub use usual::{Family, Usual};
pub use values::imagenet;

pub const EXTENSIONS: &[&str] = &["png", "jpg", "jpeg", "jfif", "webp"];

/// Pictures that a folder may hold, and that are not read.
const OTHER_EXTENSIONS: &[&str] = &["heic", "heif", "avif", "gif", "bmp", "tif", "tiff", "jxl", "dng"];

pub struct Images {
    /// Each file, with its width and height once upright.
    files: Vec<(InputFile, [usize; 2])>,
    recipe: Recipe,
}

impl Images {
    /// Reads the header of every file, and notes each setting that the plan left open.
    pub fn open(setup: &mut Setup, files: Vec<InputFile>, usual: Usual) -> Result<Self> {
        Self::open_as(setup, files, usual, None)
    }

    pub(crate) fn open_as(
        setup: &mut Setup,
        files: Vec<InputFile>,
        usual: Usual,
        family: Option<Family>,
    ) -> Result<Self> {
        ensure_none_left_out(setup, &files).map_err(|error| setup.model.place.key("inputs").blame(error))?;
        let (mut sized, mut with_alpha) = (Vec::new(), 0);
        for file in files {
            let header =
                image_file::header(&file.path).with_context(|| format!("cannot read the image {}", file.label));
            let header = header.map_err(|error| setup.model.place.key("inputs").blame(error))?;
            with_alpha += usize::from(header.has_alpha);
            sized.push((file, header.size));
        }
        if with_alpha > 0 {
            setup.defaults.push(format!("alpha channel = dropped, in {with_alpha} of {} images", sized.len()));
        }
        let recipe = Recipe::choose(setup, usual, family);
        Ok(Self { files: sized, recipe: recipe.map_err(|error| setup.model.place.key("image").blame(error))? })
    }

    /// Whether the values that the model gets rest on a guess, so that a figure against the truth would too.
    pub fn is_guessed(&self) -> bool {
        self.recipe.is_guessed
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
        let image = image_file::upright(&self.files[index].0.path)?;
        let size = [image.width(), image.height()].map(|side| side as usize);
        ensure!(size == placement.original, "the file changed during the run");
        pixels::tensors(image, &placement, &self.recipe)
    }

    pub fn placement(&self, index: usize) -> Result<Placement> {
        self.recipe.geometry.place(self.files[index].1)
    }
}

fn ensure_none_left_out(setup: &Setup, used: &[InputFile]) -> Result<()> {
    let left = data::others_among(&setup.model.inputs, OTHER_EXTENSIONS, used, setup.store);
    let Some((first, others)) = left.split_first() else { return Ok(()) };
    let more = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
    bail!(
        "{}{more} would be left out: only PNG, JPEG and WebP images are read. Convert or move what is in other \
         formats, or name the images to use with a pattern, such as \"photos/*.jpg\"",
        first.label
    )
}
