//! Reads the settings of Transformers' image processors, and timm's, as keys of `image`.

use anyhow::{Context, Result};
use serde_json::Value;

use super::geometry::Rounding;
use super::keys::{Channels, Filter, Fitting, ImageKeys, MAX_EDGE, PerChannel, Size};
use super::processors;
use crate::document::Place;

/// From this size on, ConvNeXt's processor stretches in place of cropping.
const CONVNEXT_STRETCHES_FROM: usize = 384;

/// LeViT's processor scales the short edge by the first over the second.
const LEVIT_RIM: (usize, usize) = (256, 224);

const YOLOS_STEP: usize = 16;

/// A setting with one of these in its name changes the tensor's geometry, unless it is in [`UNDERSTOOD`].
const STEP_WORDS: &[&str] = &["do_", "size", "pad", "crop", "patch", "tile", "split", "aspect", "multiple", "_pixels"];

/// Settings that are followed, or that concern labels and batches alone.
const UNDERSTOOD: &[&str] = &[
    "do_resize",
    "size",
    "max_size",
    "do_center_crop",
    "do_resize_and_center_crop",
    "crop_size",
    "crop_pct",
    "do_rescale",
    "do_normalize",
    "do_flip_channel_order",
    "do_flip_channels",
    "do_convert_rgb",
    "do_reduce_labels",
    "do_convert_annotations",
];

/// What a file says of images.
#[derive(Debug, Default)]
pub(crate) struct Settings {
    pub keys: ImageKeys,
    /// For a tensor that takes the image's shape.
    pub rounding: Option<Rounding>,
    pub not_followed: Vec<Step>,
}

/// A step that benchctl cannot take.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Step {
    pub name: String,
    pub changes: Changes,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Changes {
    Geometry,
    Filter,
    Values,
}

impl Settings {
    fn leave(&mut self, name: &str, changes: Changes) {
        self.not_followed.push(Step { name: name.to_owned(), changes });
    }
}

fn is_timm(config: &Value) -> bool {
    config["input_size"].is_array() && !config["mean"].is_null()
}

/// The settings in a `config.json`, which only timm puts there.
pub(crate) fn of_timm(file: &Value) -> Option<&Value> {
    [&file["pretrained_cfg"], file].into_iter().find(|config| is_timm(config))
}

/// The settings in a file that is about preprocessing: at its top, or in the one object below that has any.
pub(crate) fn locate(file: &Value) -> &Value {
    let has_any = |config: &&Value| {
        is_timm(config) || ["image_mean", "size", "do_normalize"].iter().any(|key| !config[key].is_null())
    };
    let below: Vec<&Value> = file.as_object().into_iter().flat_map(|all| all.values()).filter(has_any).collect();
    match (file.get("image_processor").filter(|inner| inner.is_object()).or(of_timm(file)), &below[..]) {
        (Some(config), _) | (None, &[config]) if !has_any(&file) => config,
        _ => file,
    }
}

pub(crate) fn read(config: &Value) -> Result<Settings> {
    let settings = if is_timm(config) { timm(config)? } else { transformers(config)? };
    settings.keys.check(&Place::default())?;
    Ok(settings)
}

fn numbers(config: &Value, key: &str) -> Result<Option<PerChannel>> {
    serde_json::from_value(config[key].clone()).with_context(|| format!("`{key}` is wrong"))
}

fn timm(config: &Value) -> Result<Settings> {
    let mut settings = Settings::default();
    let [_, height, width]: [usize; 3] =
        serde_json::from_value(config["input_size"].clone()).context("`input_size` is wrong")?;
    let share = config["crop_pct"].as_f64().filter(|&share| share > 0.0).unwrap_or(0.875);
    let fit = match config["crop_mode"].as_str() {
        None | Some("center") => Some(Fitting::Crop),
        Some("squash") => Some(Fitting::Stretch),
        Some(_) => None,
    };
    settings.keys = ImageKeys {
        size: Some(Size::Pair([width, height])),
        fit,
        short_edge: Some((width.min(height) as f64 / share) as usize),
        filter: serde_json::from_value(config["interpolation"].clone()).unwrap_or_default(),
        mean: numbers(config, "mean")?,
        std: numbers(config, "std")?,
        ..ImageKeys::default()
    };
    if fit.is_none() {
        settings.leave("crop_mode", Changes::Geometry);
    }
    if settings.keys.filter.is_none() && !config["interpolation"].is_null() {
        settings.leave("interpolation", Changes::Filter);
    }
    Ok(settings)
}

fn transformers(written: &Value) -> Result<Settings> {
    let mut settings = Settings::default();
    let class = written["image_processor_type"].as_str().or(written["feature_extractor_type"].as_str());
    let processor = class.map(processors::short_name).unwrap_or_default();
    let completed = processors::complete(&processor, written);
    if let (Some(class), None) = (class, &completed) {
        settings.leave(class, Changes::Geometry);
    }
    let config = completed.as_ref().unwrap_or(written);
    read_geometry(config, &processor, &mut settings);

    // Pillow's numbers.
    settings.keys.filter = match config["resample"].as_u64() {
        Some(0) => Some(Filter::Nearest),
        Some(1) => Some(Filter::Lanczos),
        Some(2) => Some(Filter::Bilinear),
        Some(3) => Some(Filter::Bicubic),
        _ => None,
    };
    if settings.keys.filter.is_none() && !config["resample"].is_null() {
        settings.leave("resample", Changes::Filter);
    }
    read_values(config, &processor, &mut settings.keys)?;
    // PaddlePaddle's processors turn the channels round with no setting that says so.
    if let Some(class) = class.filter(|_| processor.starts_with("pp")) {
        settings.leave(class, Changes::Values);
    }
    Ok(settings)
}

fn read_values(config: &Value, processor: &str, keys: &mut ImageKeys) -> Result<()> {
    let flips = config["do_flip_channel_order"] == true || config["do_flip_channels"] == true;
    keys.channels = flips.then_some(Channels::Bgr);
    // MobileViT's processor, the one that flips the channels, never normalises.
    let is_plain = config["do_normalize"] == false || processor == "mobilevit" || (flips && processor.is_empty());
    (keys.mean, keys.std) = match is_plain {
        true => (Some(PerChannel::All(0.0)), Some(PerChannel::All(1.0))),
        false => (numbers(config, "image_mean")?, numbers(config, "image_std")?),
    };
    keys.scale = if config["do_rescale"] == false { Some(1.0) } else { config["rescale_factor"].as_f64() };
    // EfficientNet's subtracts 1 before it normalises, and divides by the deviation once more after.
    if config["rescale_offset"] == true && config["do_rescale"] != false {
        keys.mean =
            keys.mean.as_ref().map(|mean| PerChannel::Each(mean.values().iter().map(|one| one + 1.0).collect()));
    }
    if let (true, Some(first), Some(again)) = (config["include_top"] == true, &keys.std, numbers(config, "image_std")?)
    {
        let [first, again] = [first, &again].map(|std| std.values().iter().cycle().take(3));
        keys.std = Some(PerChannel::Each(first.zip(again).map(|(first, again)| first * again).collect()));
    }
    Ok(())
}

fn read_geometry(config: &Value, processor: &str, settings: &mut Settings) {
    match geometry(config, processor) {
        _ if config["do_resize"] == false => settings.leave("do_resize", Changes::Geometry),
        Some(keys) => settings.keys = keys,
        None if config["size"].is_null() && config["crop_size"].is_null() => {}
        None => settings.leave("size", Changes::Geometry),
    }
    let divisor = pixels(&config["size_divisor"]).filter(|step| (2..=MAX_EDGE).contains(step));
    let rounds_up = ["maskformer", "mask2former", "textnet"].contains(&processor);
    let keys = &mut settings.keys;
    settings.rounding = match keys.fit {
        Some(Fitting::ShortEdge) if processor == "yolos" => Some(Rounding::Down(YOLOS_STEP)),
        _ => divisor.filter(|_| rounds_up).map(Rounding::Up),
    };
    if let (Some(rounding), Some(Fitting::Stretch)) = (settings.rounding, keys.fit) {
        keys.size = keys.size.map(|size| Size::Pair(size.sides().map(|side| rounding.apply(side.min(MAX_EDGE + 1)))));
    }

    let whole = keys.size.filter(|_| keys.fit == Some(Fitting::Stretch)).map(Size::sides);
    // DETR's kin pad only to the largest image of a batch.
    let pads_batches = processor.contains("detr") || processor == "yolos" || keys.fit == Some(Fitting::ShortEdge);
    let changes_nothing = |key: &str, value: &Value| match key {
        "do_pad" | "pad_and_return_pixel_mask" => pads_batches,
        "size_divisor" if rounds_up => true,
        "size_divisor" | "ensure_multiple_of" => pixels(value).is_some_and(|step| {
            step == 1 || whole.is_some_and(|sides| sides.iter().all(|side| side.is_multiple_of(step)))
        }),
        _ => key.starts_with('_') || UNDERSTOOD.contains(&key) || !STEP_WORDS.iter().any(|word| key.contains(word)),
    };
    for (key, value) in config.as_object().into_iter().flatten() {
        if !(value.is_null() || *value == false || *value == 0 || changes_nothing(key, value)) {
            let is_of_values = key.contains("color") || key.contains("gray");
            settings.leave(key, if is_of_values { Changes::Values } else { Changes::Geometry });
        }
    }
}

fn pixels(value: &Value) -> Option<usize> {
    value.as_u64().and_then(|number| usize::try_from(number).ok())
}

/// Transformers writes a pair with the height first.
fn sides(value: &Value) -> Option<[usize; 2]> {
    let pair = |width, height| Some([pixels(width)?, pixels(height)?]);
    pair(value, value).or(pair(&value["width"], &value["height"])).or(pair(&value[1], &value[0]))
}

fn geometry(config: &Value, processor: &str) -> Option<ImageKeys> {
    let keys = |fit, size, short_edge| ImageKeys {
        fit: Some(fit),
        size: Some(Size::Pair(size)),
        short_edge,
        ..ImageKeys::default()
    };
    let size = &config["size"];
    let crop = sides(&config["crop_size"]).filter(|_| config["do_center_crop"] != false);
    let crop_pct = config["crop_pct"].as_f64().filter(|&share| share > 0.0);
    let longest = pixels(&size["longest_edge"]).or(pixels(&config["max_size"]));
    // With no processor to say so, a bare number is the short edge where other settings suggest it.
    let bare_is_short_edge = crop_pct.is_some() || longest.is_some() || crop.is_some();
    let square = sides(size).filter(|[width, height]| width == height && crop_pct.is_some()).map(|[side, _]| side);
    let shortest = pixels(&size["shortest_edge"]).or(pixels(size).filter(|_| bare_is_short_edge)).or(square);
    Some(match (shortest, crop_pct, crop) {
        (Some(edge), Some(_), None) if edge >= CONVNEXT_STRETCHES_FROM => keys(Fitting::Stretch, [edge; 2], None),
        (Some(edge), Some(share), _) => {
            keys(Fitting::Crop, crop.unwrap_or([edge; 2]), Some((edge as f64 / share) as usize))
        }
        (Some(edge), None, Some(crop)) if processor == "levit" => {
            keys(Fitting::Crop, crop, Some(edge.checked_mul(LEVIT_RIM.0)? / LEVIT_RIM.1))
        }
        (Some(edge), None, Some(crop)) => keys(Fitting::Crop, crop, Some(edge)),
        (Some(_), None, None) if processor == "levit" => return None,
        (Some(edge), None, None) => {
            ImageKeys { long_edge: longest.or(Some(MAX_EDGE)), ..keys(Fitting::ShortEdge, [edge; 2], None) }
        }
        (None, Some(_), _) => return None,
        (None, None, Some(crop)) => {
            // Only a rim of one share all round can be cut off.
            let alike = |[width, height]: &[usize; 2]| width.checked_mul(crop[1]) == height.checked_mul(crop[0]);
            keys(Fitting::Stretch, crop, sides(size).filter(alike)?.into_iter().min())
        }
        (None, None, None) => keys(Fitting::Stretch, sides(size)?, None),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_common_processor_gives_its_geometry() {
        use Fitting::*;
        let square = json!({ "height": 224, "width": 224 });
        for (config, fit, size, short_edge, long_edge) in [
            (json!({ "size": 224 }), Stretch, [224, 224], None, None),
            (json!({ "size": { "height": 480, "width": 640 } }), Stretch, [640, 480], None, None),
            (json!({ "size": [480, 640] }), Stretch, [640, 480], None, None),
            (json!({ "size": 224, "crop_size": 224, "do_center_crop": true }), Crop, [224, 224], Some(224), None),
            (json!({ "size": { "shortest_edge": 256 }, "crop_size": square }), Crop, [224, 224], Some(256), None),
            (json!({ "size": 256, "crop_size": 224, "do_center_crop": false }), Stretch, [256, 256], None, None),
            (
                json!({ "size": 256, "crop_size": 224, "feature_extractor_type": "DeiTFeatureExtractor" }),
                Stretch,
                [224, 224],
                Some(256),
                None,
            ),
            (json!({ "size": 224, "image_processor_type": "LevitImageProcessor" }), Crop, [224, 224], Some(256), None),
            (json!({ "image_processor_type": "CLIPImageProcessorFast" }), Crop, [224, 224], Some(224), None),
            (
                json!({ "size": 384, "crop_size": 224, "feature_extractor_type": "BeitFeatureExtractor" }),
                Stretch,
                [384, 384],
                None,
                None,
            ),
            (
                json!({ "size": { "height": 100, "width": 64 }, "image_processor_type": "Mask2FormerImageProcessor" }),
                Stretch,
                [64, 128],
                None,
                None,
            ),
            (
                json!({ "input_size": [3, 224, 224], "mean": [0.5], "crop_pct": 0.95 }),
                Crop,
                [224, 224],
                Some(235),
                None,
            ),
            (json!({ "size": 224, "crop_pct": 0.875 }), Crop, [224, 224], Some(256), None),
            (json!({ "size": { "shortest_edge": 384 }, "crop_pct": 0.875 }), Stretch, [384, 384], None, None),
            (json!({ "size": 800, "max_size": 1333 }), ShortEdge, [800, 800], None, Some(1333)),
            (
                json!({ "size": { "shortest_edge": 800, "longest_edge": 1333 } }),
                ShortEdge,
                [800, 800],
                None,
                Some(1333),
            ),
        ] {
            let Settings { keys, not_followed, .. } = read(&config).unwrap();
            let found = (keys.fit, keys.size.map(Size::sides), keys.short_edge, keys.long_edge);
            assert_eq!(found, (Some(fit), Some(size), short_edge, long_edge), "{config}");
            assert!(not_followed.is_empty(), "{config}");
        }
    }

    #[test]
    fn steps_that_are_turned_off_change_nothing() {
        let config = json!({ "do_normalize": false, "image_mean": [0.5], "do_rescale": false, "rescale_factor": 0.1 });
        let keys = read(&config).unwrap().keys;
        assert_eq!((keys.mean, keys.std), (Some(PerChannel::All(0.0)), Some(PerChannel::All(1.0))));
        assert_eq!(keys.scale, Some(1.0));
    }

    #[test]
    fn efficientnet_shifts_first_and_divides_twice() {
        let keys = read(&json!({ "image_processor_type": "EfficientNetImageProcessor", "rescale_offset": true }));
        let ImageKeys { mean, std, .. } = keys.unwrap().keys;
        assert_eq!((mean, std), (Some(PerChannel::Each(vec![1.5; 3])), Some(PerChannel::Each(vec![0.25; 3]))));
    }

    #[test]
    fn what_is_not_followed_is_named_and_nonsense_is_refused() {
        let config =
            json!({ "size": { "longest_edge": 1024 }, "resample": 5, "size_divisor": 32, "include_top": false });
        let steps: Vec<_> = read(&config).unwrap().not_followed.into_iter().map(|step| step.name).collect();
        assert_eq!(steps, ["size", "size_divisor", "resample"]);
        for config in [json!({ "size": 0 }), json!({ "image_std": [1, 0, 1] }), json!({ "image_mean": "imagenet" })] {
            assert!(read(&config).is_err(), "{config}");
        }
    }
}
