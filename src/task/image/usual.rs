//! What is assumed of images where neither the plan nor the model's own files say.

use super::geometry::Fit;
use super::keys::ImageKeys;

/// A task's defaults, for what neither the plan, `preprocessor_config.json` nor the model says.
#[derive(Debug, Clone, Copy)]
pub struct Usual {
    pub size: usize,
    pub fit: Fit,
    /// Whether values are normalised by ImageNet's mean and deviation, or else run from 0 to 1.
    pub imagenet: bool,
}

/// How the models of one family take their images, for a model whose own files do not say.
pub struct Family {
    pub image: ImageKeys,
    /// Whether the plan names the family. If the model only looks like it, this is a guess.
    pub is_named: bool,
}
