//! The image processors of Transformers whose steps are known, with what each does where its file is silent.

use serde_json::{Value, json};

pub(super) const IMAGENET_MEAN: [f64; 3] = [0.485, 0.456, 0.406];
pub(super) const IMAGENET_STD: [f64; 3] = [0.229, 0.224, 0.225];

/// A mean and a deviation.
type Norm = [[f64; 3]; 2];

const HALF: Norm = [[0.5; 3]; 2];
const IMAGENET: Norm = [IMAGENET_MEAN, IMAGENET_STD];
const CLIP: Norm = [[0.48145466, 0.4578275, 0.40821073], [0.26862954, 0.26130258, 0.27577711]];

/// Pillow's numbers for its filters.
const BILINEAR: u8 = 2;
const BICUBIC: u8 = 3;

/// `clip` for `CLIPImageProcessorFast` and for `CLIPFeatureExtractor`.
pub(crate) fn short_name(class: &str) -> String {
    let start = ["ImageProcessor", "FeatureExtractor"].iter().find_map(|ending| class.split_once(ending));
    start.map_or(class, |(start, _)| start).to_lowercase()
}

fn square(side: usize) -> Value {
    json!({ "height": side, "width": side })
}

fn short(edge: usize) -> Value {
    json!({ "shortest_edge": edge })
}

fn defaults(processor: &str) -> Option<Value> {
    let crop = |side: usize| json!({ "do_center_crop": true, "crop_size": side });
    let (detr, none) = (json!({ "shortest_edge": 800, "longest_edge": 1333 }), json!({}));
    let ([mean, std], resample, size, mut all) = match processor {
        "vit" => (HALF, BILINEAR, square(224), none),
        "beit" | "siglip" => (HALF, BICUBIC, square(224), none),
        "deit" => (HALF, BICUBIC, square(256), crop(224)),
        "dpt" => (HALF, BICUBIC, square(384), none),
        "efficientnet" => (HALF, BICUBIC, square(346), json!({ "include_top": true, "crop_size": 289 })),
        "convnext" => (HALF, BICUBIC, short(384), json!({ "crop_pct": 0.875 })),
        "mobilenetv1" | "mobilenetv2" => (HALF, BILINEAR, short(256), crop(224)),
        "mobilevit" => (HALF, BICUBIC, short(224), crop(256)),
        "clip" | "chineseclip" | "bit" => (CLIP, BICUBIC, short(224), crop(224)),
        "blip" => (CLIP, BICUBIC, square(384), none),
        "owlvit" => (CLIP, BICUBIC, square(768), none),
        "levit" => (IMAGENET, BICUBIC, short(224), crop(224)),
        "poolformer" => {
            (IMAGENET, BICUBIC, short(224), json!({ "do_center_crop": true, "crop_size": 224, "crop_pct": 0.9 }))
        }
        "pvt" => (IMAGENET, BICUBIC, square(224), none),
        "dinov3vit" => (IMAGENET, BILINEAR, square(224), none),
        "segformer" => (IMAGENET, BILINEAR, square(512), none),
        "textnet" => (IMAGENET, BILINEAR, short(640), json!({ "size_divisor": 32 })),
        "detr" | "conditionaldetr" | "deformabledetr" | "rfdetr" | "yolos" => (IMAGENET, BILINEAR, detr, none),
        "maskformer" | "mask2former" => (IMAGENET, BILINEAR, detr, json!({ "size_divisor": 32 })),
        "rtdetr" => (IMAGENET, BILINEAR, square(640), json!({ "do_normalize": false })),
        // Files for Transformers.js name the base class, which has no steps and no values of its own.
        "image" => return Some(none),
        _ => return None,
    };
    (all["image_mean"], all["image_std"], all["resample"], all["size"]) =
        (json!(mean), json!(std), json!(resample), size);
    all["do_center_crop"] = json!(all["do_center_crop"] == true);
    all["do_flip_channel_order"] = json!(processor == "mobilevit");
    Some(all)
}

/// `written` over the processor's own defaults. `None` for one whose steps are not known.
pub(crate) fn complete(processor: &str, written: &Value) -> Option<Value> {
    let mut all = defaults(processor)?;
    let usual_size = all["size"].clone();
    for (key, value) in written.as_object()?.iter().filter(|(_, value)| !value.is_null()) {
        let key = if key == "do_flip_channels" { "do_flip_channel_order" } else { key };
        all[key] = value.clone();
    }
    // In older files a bare number is the short edge or the side of a square, as the processor's own size is.
    if all["size"].is_number() && usual_size.is_object() {
        let number = std::mem::replace(&mut all["size"], usual_size);
        for side in ["height", "width", "shortest_edge"] {
            if let Some(side) = all["size"].get_mut(side) {
                side.clone_from(&number);
            }
        }
        if let Some(longest) = written.get("max_size") {
            all["size"]["longest_edge"] = longest.clone();
        }
    }
    Some(all)
}
