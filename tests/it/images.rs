//! From image files to tensors.

use std::io::Cursor;

use anyhow::Result;
use benchctl::assets::Store;
use benchctl::onnx::Graph;
use benchctl::plan::Plan;
use benchctl::progress::Progress;
use benchctl::task::Setup;
use benchctl::task::image::{EXTENSIONS, Fit, Images, Placement, Usual};
use benchctl::wire::{DType, Tensor};
use image::{ImageFormat, Rgb, RgbImage};

use crate::support::graphs::Builder;
use crate::support::{self, Scratch};

const USUAL: Usual = Usual { size: 8, fit: Fit::Stretch, imagenet: false };

pub(crate) fn encode(image: &RgbImage, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    image.write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

pub(crate) fn plain(colour: [u8; 3]) -> Vec<u8> {
    encode(&RgbImage::from_pixel(12, 9, Rgb(colour)), ImageFormat::Png)
}

fn takes(dtype: DType, shape: &str) -> Builder {
    Builder::new().input("x", dtype, shape).node("Identity", &["x"], &["y"]).output("y", dtype, shape)
}

struct Opened {
    images: Images,
    defaults: String,
    warnings: String,
}

impl Opened {
    fn tensor(&self, name: &str) -> Tensor {
        self.images.input(0).unwrap().get(name).unwrap().clone()
    }

    fn values(&self) -> Vec<f64> {
        self.tensor("x").values().collect()
    }
}

/// Opens `photos/` for these arms, which lie in `onnx/`, with `image` as that key's value.
fn open(scratch: &Scratch, arms: &[Builder], image: &str) -> Result<Opened> {
    let graphs: Vec<_> = arms
        .iter()
        .map(|arm| Graph::read(&scratch.write("onnx/m.onnx", arm.clone().bytes())))
        .collect::<Result<_>>()?;
    let text =
        format!("[models.m]\ntask = 'embedding'\ninputs = 'photos'\nimage = {image}\nvariants.a = 'onnx/m.onnx'");
    let (plan, store) =
        (Plan::parse(&text, "plan.toml", scratch.root(), "plugins".as_ref())?, Store::new(Progress::silent())?);
    let (model, others) = (plan.models[0].spec(), graphs[1..].iter().map(|graph| &graph.signature).collect());
    let mut setup = Setup::new(&model, &graphs[0].signature, others, &store, 0);
    let files = setup.files(EXTENSIONS, "images")?;
    let images = Images::open(&mut setup, files, USUAL)?;
    (0..images.count()).try_for_each(|index| images.input(index).map(drop))?;
    Ok(Opened { images, defaults: setup.defaults.join("\n"), warnings: setup.warnings.join("\n") })
}

/// Holds one image, two pixels wide and one high.
fn two_pixels() -> Scratch {
    let scratch = Scratch::new();
    scratch.write(
        "photos/a.png",
        encode(&RgbImage::from_raw(2, 1, vec![10, 20, 30, 200, 100, 0]).unwrap(), ImageFormat::Png),
    );
    scratch
}

#[track_caller]
fn refused(opened: Result<Opened>, words: &str) {
    let message = format!("{:#}", opened.err().expect(words)).split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(message.contains(words), "{message}");
}

#[test]
fn every_kind_of_file_is_prepared_as_pillow_prepares_it() {
    let Some(mut python) = support::python() else { return };
    let scratch = Scratch::new();
    std::fs::create_dir(scratch.path("photos")).unwrap();
    assert!(python.arg("tests/python/pictures.py").arg(scratch.path("photos")).status().unwrap().success());
    for filter in ["nearest", "bilinear", "bicubic", "lanczos"] {
        let keys = format!("{{ fit = 'crop', short_edge = 40, filter = '{filter}' }}");
        let Opened { images, defaults, .. } = open(&scratch, &[takes(DType::U8, "1, 32, 32, 3")], &keys).unwrap();
        assert_eq!(images.count(), 23);
        assert!(defaults.contains("alpha channel = dropped, in 3 of 23"), "{defaults}");
        for index in 0..images.count() {
            let (name, input) = (images.name(index), images.input(index).unwrap());
            let expected = std::fs::read(scratch.path(&format!("{name}.{filter}.rgb"))).unwrap();
            let found = input.get("x").unwrap().bytes();
            assert_eq!(found.len(), expected.len());
            let worst = found.iter().zip(&expected).map(|(found, expected)| found.abs_diff(*expected)).max().unwrap();
            // Pillow rounds between its two passes, and JPEG decoders may round differently.
            let allowed = if name.to_lowercase().ends_with(".jpg") { 4 } else { 1 };
            assert!(worst <= allowed, "{name}, {filter}: off by {worst}");
        }
    }
}

#[test]
fn layout_channels_and_normalisation_give_known_values() {
    let scratch = two_pixels();
    let (f32, u8) = (DType::F32, DType::U8);
    type Case<'a> = (DType, &'a str, &'a str, &'a [usize], &'a [f64]);
    let cases: &[Case] = &[
        (u8, "n, 3, 1, 2", "{}", &[1, 3, 1, 2], &[10.0, 200.0, 20.0, 100.0, 30.0, 0.0]),
        (u8, "1, 2, 3", "{ channels = 'BGR' }", &[1, 2, 3], &[30.0, 20.0, 10.0, 0.0, 100.0, 200.0]),
        (u8, "2, 1, h, w", "{ size = [2, 1] }", &[2, 1, 1, 2], &[18.0, 119.0, 18.0, 119.0]),
        (
            u8,
            "n, h, w, channels",
            "{ size = { height = 1, width = 2 }, channels = 'gray' }",
            &[1, 1, 2, 1],
            &[18.0, 119.0],
        ),
        (
            f32,
            "?, ?, ?, ?",
            "{ size = [2, 1], layout = 'NHWC', scale = 0.5 }",
            &[1, 1, 2, 3],
            &[5.0, 10.0, 15.0, 100.0, 50.0, 0.0],
        ),
        (f32, "1, 3, 1, 2", "{ mean = [10, 20, 30], std = 10 }", &[1, 3, 1, 2], &[0.0, 19.0, 0.0, 8.0, 0.0, -3.0]),
    ];
    for &(dtype, shape, keys, found_shape, values) in cases {
        let opened = open(&scratch, &[takes(dtype, shape)], keys).unwrap();
        assert_eq!((opened.tensor("x").shape(), &opened.values()[..]), (found_shape, values), "{keys}");
        assert_eq!(opened.warnings, "", "{keys}");
    }
}

#[test]
fn a_letterbox_is_grey_and_masked_at_the_size_that_any_arm_fixes() {
    let with_mask = takes(DType::U8, "1, 1, 3, 2").input("pixel_mask", DType::I64, "n, h, w");
    let scratch = two_pixels();
    let opened = open(&scratch, &[takes(DType::U8, "n, 1, h, w"), with_mask], "{ fit = 'letterbox' }").unwrap();
    assert_eq!(opened.values(), [114.0, 114.0, 18.0, 119.0, 114.0, 114.0]);
    let mask = opened.tensor("pixel_mask");
    assert_eq!((mask.shape(), mask.bytes()), (&[1, 3, 2][..], &[0, 0, 1, 1, 0, 0][..]));
    let expected = Placement { original: [2, 1], tensor: [2, 3], scale: [1.0, 1.0], offset: [0.0, 1.0] };
    assert_eq!(opened.images.placement(0).unwrap(), expected);
}

#[test]
fn the_plan_outranks_the_preprocessor_which_outranks_a_guess() {
    let (scratch, free) = (two_pixels(), [takes(DType::F32, "n, channels, h, w")]);
    let guessed = open(&scratch, &free, "{}").unwrap();
    assert!(guessed.warnings.contains("rest on a guess"), "{}", guessed.warnings);
    assert!(guessed.defaults.contains("image.size = { width = 8, height = 8 } (a guess)"));
    assert!(guessed.images.is_guessed() && guessed.defaults.contains("image.mean = 0.0 (a guess)"));

    let config = r#"{ "size": { "shortest_edge": 14 }, "crop_pct": 0.875, "image_mean": [0, 0, 1], "image_std": 0.5 }"#;
    scratch.write("preprocessor_config.json", format!("\u{feff}{config}"));
    let stated = open(&scratch, &free, "{}").unwrap();
    assert_eq!(stated.warnings, "");
    assert!(stated.defaults.contains("image.short_edge = 16 (from the preprocessor)"), "{}", stated.defaults);
    assert_eq!(stated.images.placement(0).unwrap().offset, [-9.0, -1.0]);
    // Another size keeps the share that is cropped.
    assert_eq!(open(&scratch, &free, "{ size = 28 }").unwrap().images.placement(0).unwrap().scale, [32.0, 32.0]);
    let mixed = open(&scratch, &free, "{ size = [2, 1], fit = 'stretch', std = 1 }").unwrap();
    assert_eq!((mixed.values()[0], mixed.values()[5]), (f64::from((10.0_f64 / 255.0) as f32), -1.0));

    scratch.write("detr.json", r#"{ "size": 6, "max_size": 10, "do_normalize": false }"#);
    assert_eq!(open(&scratch, &free, "'detr.json'").unwrap().tensor("x").shape(), [1, 3, 5, 10]);
    let fixed = open(&scratch, &[takes(DType::F32, "1, 3, 4, 4")], "'detr.json'").unwrap();
    assert!(fixed.defaults.contains("image.fit = \"stretch\""), "{}", fixed.defaults);
}

#[test]
fn the_settings_are_found_wherever_their_library_keeps_them() {
    let half = r#"{ "size": [1, 2], "image_mean": 0.5, "image_std": 0.5 }"#;
    let timm = r#"{ "input_size": [3, 1, 2], "crop_pct": 1, "mean": [0.5, 0.5, 0.5], "std": [0.5, 0.5, 0.5] }"#;
    for (file, text) in [
        ("preprocessor_config.json", format!(r#"{{ "config": {half} }}"#)),
        ("preprocessor_config.json", r#"{ "image_processor_type": "ViTImageProcessor", "size": [1, 2] }"#.to_owned()),
        ("processor_config.json", format!(r#"{{ "image_processor": {half}, "video_processor": {{ "size": 9 }} }}"#)),
        ("config.json", format!(r#"{{ "architecture": "resnet18", "pretrained_cfg": {timm} }}"#)),
        ("config.json", timm.to_owned()),
    ] {
        let scratch = two_pixels();
        scratch.write(file, &text);
        let opened = open(&scratch, &[takes(DType::F32, "n, 3, h, w")], "{}").unwrap();
        assert_eq!((opened.tensor("x").shape(), opened.values()[5]), (&[1, 3, 1, 2][..], -1.0), "{text}");
        assert!(!opened.images.is_guessed(), "{text}");
    }
}

#[test]
fn a_step_is_followed_or_refused_until_the_plan_replaces_it() {
    let (scratch, free) = (two_pixels(), [takes(DType::F32, "n, 3, h, w")]);
    let with = |processor: &str, rest: &str, keys: &str| {
        let config = format!(r#"{{ "image_processor_type": "{processor}ImageProcessor", {rest} }}"#);
        scratch.write("preprocessor_config.json", config);
        open(&scratch, &free, keys)
    };
    let edges = r#""size": { "shortest_edge": 41, "longest_edge": 100 }, "do_pad": true"#;
    for (processor, tensor) in [("Detr", [82, 41]), ("Yolos", [80, 32]), ("Mask2Former", [96, 64])] {
        assert_eq!(with(processor, edges, "{}").unwrap().images.placement(0).unwrap().tensor, tensor, "{processor}");
    }
    for (processor, rest, step, keys) in [
        ("Owlv2", r#""size": 8, "do_pad": true"#, "Owlv2ImageProcessor`, `do_pad", "{ fit = 'corner' }"),
        ("DPT", r#""size": 8, "keep_aspect_ratio": true"#, "keep_aspect_ratio", "{ fit = 'stretch' }"),
        ("ViT", r#""size": 8, "size_divisor": 3"#, "size_divisor", "{ fit = 'stretch' }"),
        ("ViT", r#""size": 8, "resample": 5"#, "resample", "{ filter = 'bilinear' }"),
        ("ViT", r#""size": 8, "do_grayscale": true"#, "do_grayscale", "{ mean = 0, std = 1 }"),
    ] {
        refused(with(processor, rest, "{}"), &format!("cannot follow `{step}`"));
        assert_eq!(with(processor, rest, keys).unwrap().tensor("x").shape(), [1, 3, 8, 8]);
    }
}

#[test]
fn bytes_and_floats_are_compared_only_on_values_that_suit_both() {
    let (scratch, [bytes, floats]) = (two_pixels(), [DType::U8, DType::F32].map(|dtype| takes(dtype, "1, 3, 1, 2")));
    scratch.write("preprocessor_config.json", r#"{ "image_mean": 0.5, "image_std": 0.5 }"#);
    for arms in [[bytes.clone(), floats.clone()], [floats, bytes]] {
        refused(open(&scratch, &arms, "{}"), "every arm gets the same values");
        assert_eq!(open(&scratch, &arms, "{ scale = 1 }").unwrap().values(), [10.0, 200.0, 20.0, 100.0, 30.0, 0.0]);
    }
}

#[test]
fn settings_that_cannot_be_meant_are_refused() {
    let scratch = two_pixels();
    for (keys, words) in [
        ("{ size = [4, 6] }", "takes size = { width = 6, height = 4 }"),
        ("{ size = '224x224' }", "[width, height]"),
        ("{ size = 0 }", "from 1 to 8192"),
        ("{ fit = 'leterbox' }", "unknown value `leterbox`"),
        ("{ fit = 'short-edge' }", "size is fixed"),
        ("{ fit = 'crop', short_edge = 3 }", "too short"),
        ("{ layout = 'nhwc' }", "check `layout`"),
        ("{ scale = 255 }", "to divide by 255"),
        ("{ std = [1, 0, 1] }", "above 0"),
        ("{ mean = [1, 2] }", "one number or three"),
        ("'absent.json'", "absent.json"),
    ] {
        refused(open(&scratch, &[takes(DType::F32, "1, 3, 4, 6")], keys), words);
    }
    refused(open(&scratch, &[takes(DType::U8, "1, 3, 4, 6")], "{ mean = 0.5 }"), "takes plain bytes");
    let clip = takes(DType::F32, "1, 3, 4, 6").input("input_ids", DType::I64, "n, length");
    refused(open(&scratch, &[clip], "{}"), "vision part alone");
}

#[test]
fn a_file_that_cannot_be_read_says_why() {
    let (scratch, model) = (two_pixels(), [takes(DType::F32, "1, 3, 4, 4")]);
    let noise = RgbImage::from_fn(64, 64, |x, y| Rgb([(x * y * 37) as u8, (x * 91) as u8, (y * y) as u8]));
    let half = |format| {
        let whole = encode(&noise, format);
        whole[..whole.len() / 2].to_vec()
    };
    let mut huge = encode(&noise, ImageFormat::Jpeg);
    let frame = huge.windows(2).position(|marker| marker == b"\xff\xc0").unwrap();
    huge[frame + 5..frame + 9].fill(0xee);
    for (bytes, words) in [
        (half(ImageFormat::Jpeg), "cut short"),
        (half(ImageFormat::Png), "cut short"),
        (half(ImageFormat::WebP), "cut short"),
        (huge, "over the limit of 120 megapixels"),
        (Vec::new(), "photos/b.jpg: it is empty"),
        (b"\0\0\0\x18ftypheic\0\0\0\0".to_vec(), "HEIC"),
        (b"GIF89a".to_vec(), "it is GIF; convert"),
        (b"<!DOCTYPE html>".to_vec(), "web page"),
        (b"version https://git-lfs.github.com/spec/v1\n".to_vec(), "git lfs pull"),
    ] {
        scratch.write("photos/b.jpg", bytes);
        refused(open(&scratch, &model, "{}"), words);
    }
    std::fs::rename(scratch.path("photos/b.jpg"), scratch.path("photos/b.HEIC")).unwrap();
    refused(open(&scratch, &model, "{}"), "photos/b.HEIC would be left out");
}
