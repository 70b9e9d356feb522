//! Reads the `preprocessor_config.json` of Transformers as keys of `image`.

use anyhow::{Context, Result};
use serde_json::Value;

use crate::plan::{Channels, Filter, Fitting, ImageKeys, MAX_EDGE, PerChannel, Place, Size};

/// From this size on, ConvNeXt's processor stretches in place of cropping.
const CONVNEXT_STRETCHES_FROM: usize = 384;

/// Settings of a few processors that change the tensor, and that `image` has no key for.
const NOT_FOLLOWED: &[&str] =
    &["size_divisor", "keep_aspect_ratio", "rescale_offset", "include_top", "do_image_splitting", "do_color_quantize"];

/// What the file states, and the names of the settings in it that are not followed.
pub fn read(config: &Value) -> Result<(ImageKeys, Vec<&'static str>)> {
    let is_set = |key: &&str| config[key] == true || config[key].as_u64().is_some_and(|number| number > 0);
    let mut ignored: Vec<_> = NOT_FOLLOWED.iter().copied().filter(is_set).collect();
    let mut keys = geometry(config).unwrap_or_default();
    ignored.extend((keys.size.is_none() && !config["size"].is_null()).then_some("size"));
    ignored.extend((config["do_resize"] == false).then_some("do_resize"));

    // Pillow's numbers.
    keys.filter = match config["resample"].as_u64() {
        Some(0) => Some(Filter::Nearest),
        Some(1) => Some(Filter::Lanczos),
        Some(2) => Some(Filter::Bilinear),
        Some(3) => Some(Filter::Bicubic),
        _ => None,
    };
    ignored.extend((keys.filter.is_none() && !config["resample"].is_null()).then_some("resample"));
    let flips = config["do_flip_channel_order"] == true || config["do_flip_channels"] == true;
    keys.channels = flips.then_some(Channels::Bgr);

    let numbers = |key: &str| {
        serde_json::from_value::<Option<PerChannel>>(config[key].clone()).with_context(|| format!("`{key}` is wrong"))
    };
    // MobileViT's processor, which alone flips the channels, never normalises.
    (keys.mean, keys.std) = if config["do_normalize"] == false || flips {
        (Some(PerChannel::All(0.0)), Some(PerChannel::All(1.0)))
    } else {
        (numbers("image_mean")?, numbers("image_std")?)
    };
    keys.scale = if config["do_rescale"] == false { Some(1.0) } else { config["rescale_factor"].as_f64() };
    keys.check(&Place::default())?;
    Ok((keys, ignored))
}

fn pixels(value: &Value) -> Option<usize> {
    value.as_u64().and_then(|number| usize::try_from(number).ok())
}

/// Transformers writes a pair with the height first.
fn sides(value: &Value) -> Option<[usize; 2]> {
    let pair = |width, height| Some([pixels(width)?, pixels(height)?]);
    pair(value, value).or(pair(&value["width"], &value["height"])).or(pair(&value[1], &value[0]))
}

fn geometry(config: &Value) -> Option<ImageKeys> {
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
    let processor = config["image_processor_type"].as_str().or(config["feature_extractor_type"].as_str());
    let processor = processor.unwrap_or_default().to_lowercase();
    // In older files a bare number is the short edge or the side of a square, depending on the processor.
    let crops_a_square = ["deit", "beit"].iter().any(|name| processor.starts_with(name));
    let bare_is_short_edge = crop_pct.is_some() || longest.is_some() || (crop.is_some() && !crops_a_square);
    let shortest = pixels(&size["shortest_edge"]).or(pixels(size).filter(|_| bare_is_short_edge));
    Some(match (shortest, crop_pct, crop) {
        (Some(edge), Some(_), None) if edge >= CONVNEXT_STRETCHES_FROM => keys(Fitting::Stretch, [edge; 2], None),
        (Some(edge), Some(share), _) => {
            keys(Fitting::Crop, crop.unwrap_or([edge; 2]), Some((edge as f64 / share) as usize))
        }
        (Some(edge), None, Some(crop)) => keys(Fitting::Crop, crop, Some(edge)),
        (Some(edge), None, None) => {
            ImageKeys { long_edge: longest.or(Some(MAX_EDGE)), ..keys(Fitting::ShortEdge, [edge; 2], None) }
        }
        (None, _, Some(crop)) => keys(Fitting::Stretch, crop, sides(size)?.into_iter().min()),
        (None, _, None) => keys(Fitting::Stretch, sides(size)?, None),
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
            let (keys, ignored) = read(&config).unwrap();
            let found = (keys.fit, keys.size.map(Size::sides), keys.short_edge, keys.long_edge);
            assert_eq!(found, (Some(fit), Some(size), short_edge, long_edge), "{config}");
            assert!(ignored.is_empty(), "{config}");
        }
    }

    #[test]
    fn steps_that_are_turned_off_change_nothing() {
        let config = json!({ "do_normalize": false, "image_mean": [0.5], "do_rescale": false, "rescale_factor": 0.1 });
        let (keys, _) = read(&config).unwrap();
        assert_eq!((keys.mean, keys.std), (Some(PerChannel::All(0.0)), Some(PerChannel::All(1.0))));
        assert_eq!(keys.scale, Some(1.0));
    }

    #[test]
    fn what_is_not_followed_is_named_and_nonsense_is_refused() {
        let config =
            json!({ "size": { "longest_edge": 1024 }, "resample": 5, "size_divisor": 32, "include_top": false });
        assert_eq!(read(&config).unwrap().1, ["size_divisor", "size", "resample"]);
        for config in [json!({ "size": 0 }), json!({ "image_std": [1, 0, 1] }), json!({ "image_mean": "imagenet" })] {
            assert!(read(&config).is_err(), "{config}");
        }
    }
}
