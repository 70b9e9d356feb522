//! The key `image`: how a picture becomes a tensor. The comments on its fields are the descriptions in the JSON Schema.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::data::Named;
use crate::document::{Place, Table, TextOr};
use crate::task::keys::Key;

/// The table, and the `preprocessor_config.json` that it names.
pub static IMAGE: Key<TextOr<Table<ImageKeys>>, (ImageKeys, Option<Named>)> = Key::checked(
    "image",
    "How images become tensors: a table, or the name of a preprocessor_config.json.",
    |written, key| {
        let image = match written {
            TextOr::Text(name) => ImageKeys { preprocessor: Some(name), ..ImageKeys::default() },
            TextOr::Full(Table(keys)) => keys,
        };
        image.check(&key.place)?;
        key.place = key.place.key("preprocessor");
        let preprocessor = image.preprocessor.clone().map(|name| key.file(name)).transpose()?;
        Ok((image, preprocessor))
    },
);

/// Longer than any model takes. Three planes of floats of this size are 800 MB.
pub(crate) const MAX_EDGE: usize = 8192;

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ImageKeys {
    /// A preprocessor_config.json, or timm's config.json, for the keys that are left out. Default: the one beside the baseline.
    pub preprocessor: Option<String>,
    /// The tensor's size in pixels: one number, [width, height], or { width, height }.
    pub size: Option<Size>,
    /// How an image gets that size.
    pub fit: Option<Fitting>,
    /// The length that the short edge is scaled to, before the centre is cut out.
    pub short_edge: Option<usize>,
    /// For fit = "short-edge": the most that the long edge may be.
    pub long_edge: Option<usize>,
    /// How pixels are resampled. Default: "bilinear".
    pub filter: Option<Filter>,
    /// The order of the tensor's axes. Default: what the model's input suggests.
    pub layout: Option<Layout>,
    /// The colours, in order. Default: "rgb", or "grey" for a model with one channel.
    pub channels: Option<Channels>,
    /// Each byte is first multiplied by this. Default: 1/255.
    pub scale: Option<f64>,
    /// Then this is subtracted: one number, or one for each of the tensor's channels.
    pub mean: Option<PerChannel>,
    /// The result is divided by this: one number, or one for each of the tensor's channels.
    pub std: Option<PerChannel>,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
#[serde(expecting = "expected a whole number of pixels, [width, height] or { width = 640, height = 480 }")]
pub enum Size {
    Square(usize),
    Pair([usize; 2]),
    Sides { width: usize, height: usize },
}

impl Size {
    /// Width, then height.
    pub(crate) fn sides(self) -> [usize; 2] {
        match self {
            Self::Square(side) => [side; 2],
            Self::Pair([width, height]) | Self::Sides { width, height } => [width, height],
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Fitting {
    Stretch,
    #[serde(alias = "center-crop", alias = "center_crop")]
    Crop,
    #[serde(alias = "pad")]
    Letterbox,
    Corner,
    #[serde(alias = "short_edge")]
    ShortEdge,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Filter {
    Nearest,
    #[serde(alias = "linear")]
    Bilinear,
    #[serde(alias = "cubic")]
    Bicubic,
    Lanczos,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Layout {
    #[serde(alias = "chw", alias = "CHW")]
    Nchw,
    #[serde(alias = "hwc", alias = "HWC")]
    Nhwc,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Channels {
    Rgb,
    Bgr,
    #[serde(alias = "gray", alias = "grayscale", alias = "greyscale")]
    Grey,
}

impl Channels {
    pub fn count(self) -> usize {
        if self == Self::Grey { 1 } else { 3 }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a number, or a list with one for each channel")]
pub enum PerChannel {
    All(f64),
    Each(Vec<f64>),
}

impl PerChannel {
    pub fn values(&self) -> &[f64] {
        match self {
            Self::All(value) => std::slice::from_ref(value),
            Self::Each(values) => values,
        }
    }
}

impl ImageKeys {
    /// Refuses values that no model could want. `place` is that of the table.
    pub fn check(&self, place: &Place) -> Result<()> {
        let [width, height] = self.size.map_or([None; 2], |size| size.sides().map(Some));
        let edges = [("size", width), ("size", height), ("short_edge", self.short_edge), ("long_edge", self.long_edge)];
        for (key, edge) in edges {
            let fits = edge.is_none_or(|edge| (1..=MAX_EDGE).contains(&edge));
            place.key(key).ensure(fits, format!("`{key}` must be from 1 to {MAX_EDGE} pixels"))?;
        }
        place.key("scale").ensure(
            self.scale.is_none_or(|scale| scale > 0.0 && scale <= 1.0),
            "`scale` multiplies each byte, so it must be above 0 and at most 1; to divide by 255, write 0.00392156863",
        )?;
        for (key, given, above) in [("mean", &self.mean, f64::NEG_INFINITY), ("std", &self.std, 0.0)] {
            let Some(values) = given.as_ref().map(PerChannel::values) else { continue };
            place.key(key).ensure(matches!(values.len(), 1 | 3), format!("`{key}` needs one number or three"))?;
            let bound = if above == 0.0 { " and above 0" } else { "" };
            let fits = values.iter().all(|value| value.is_finite() && *value > above);
            place.key(key).ensure(fits, format!("`{key}` must be finite{bound}"))?;
        }
        Ok(())
    }
}
