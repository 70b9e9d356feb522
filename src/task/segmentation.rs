//! Task `segmentation`: each image becomes a mask, and arms are compared by how theirs overlap.

use anyhow::Result;

use super::columns::COLUMN;
use super::image::{self, Fit, IMAGE, Images, Usual};
use super::masks::{self, Reader};
use super::setup::{OUTPUT, THRESHOLD};
use super::{Kind, Setup, Task, vectors};
use crate::analysis::{Cell, Listing, Tally, metric};
use crate::signature::Port;
use crate::wire::Tensors;

pub(crate) static KIND: Kind = Kind {
    name: "segmentation",
    keys: &[&IMAGE, &THRESHOLD, &OUTPUT, &COLUMN],
    graphs: &[],
    metrics: &[metric::MASK_IOU_MEAN, metric::MASK_IOU_MIN],
    open,
};

static MASKS: Listing = Listing { file: "masks.csv", columns: &["read_as", "class", "pixels", "share", "iou"] };

/// What SegFormer and most of its kind are trained on.
const USUAL_IMAGE: Usual = Usual { size: 512, fit: Fit::Stretch, imagenet: true };

/// A pixel is in the mask when that is more likely than not.
const USUAL_THRESHOLD: f64 = 0.5;

/// What matting models call their output.
const MATTES: [&str; 4] = ["alpha", "alphas", "matte", "pha"];

const RULES: [&str; 2] = [
    "masks of one channel = labels if the baseline's are integers; else probabilities if they lie from 0 to 1, \
     labels if they are whole and not negative, or logits",
    "masks of several channels = the highest channel, with no threshold; class 0 is the background",
];

struct Segmentation {
    images: Images,
    output: String,
    threshold: f64,
}

fn open(setup: &mut Setup) -> Result<Box<dyn Task>> {
    let files = image::list(setup)?.into_iter().map(|listed| listed.file).collect();
    let output = setup.output(&["logits", "out", "mask", "masks"])?;
    ensure_mask(setup, output)?;
    let output = output.name.clone();
    let threshold = setup.fill_fraction("threshold", setup.model.keys.cloned(&THRESHOLD), USUAL_THRESHOLD)?;
    setup.defaults.extend(RULES.map(String::from));
    Ok(Box::new(Segmentation { images: Images::open(setup, files, USUAL_IMAGE)?, output, threshold }))
}

fn ensure_mask(setup: &Setup, output: &Port) -> Result<()> {
    let (name, place) = (&output.name, setup.model.place.key("task"));
    if let Some(what) = masks::other_purpose(setup.baseline, output) {
        return Err(place.error(format!(
            "by the model's own names and metadata, `{name}` holds {what}, not a mask; use task = \"tensors\""
        )));
    }
    place.ensure(
        setup.model.keys.has(&THRESHOLD) || !MATTES.contains(&name.to_lowercase().as_str()),
        format!(
            "`{name}` is a matte, whose soft edges a mask's IoU cannot see. Use task = \"tensors\", or set `threshold` \
             if your app makes a mask of it"
        ),
    )
}

impl Task for Segmentation {
    fn count(&self) -> usize {
        self.images.count()
    }

    fn name(&self, index: usize) -> String {
        self.images.name(index)
    }

    fn input(&self, index: usize) -> Result<Tensors> {
        self.images.input(index)
    }

    fn outputs(&self) -> Option<Vec<String>> {
        Some(vec![self.output.clone()])
    }

    fn score(&self, index: usize, baseline: &Tensors, arm: &Tensors, tally: &mut Tally) -> Result<()> {
        let (baseline, arm) = vectors::pair(&self.output, baseline, arm)?;
        let reader = Reader::new(&self.output, baseline, &self.images.placement(index)?)?;
        let [expected, found] = [baseline, arm].map(|output| reader.classes(output, self.threshold));
        tally.note_sides(
            [reader.has_background, true],
            "no value below 0, as a map of depths would and no mask's logits",
        );
        let overlaps = masks::overlaps(&expected, &found);
        let total: f64 = overlaps.values().map(|overlap| overlap.iou()).sum();
        let iou = (!overlaps.is_empty()).then(|| total / overlaps.len() as f64);
        tally.add(metric::MASK_IOU_MEAN, iou);
        tally.add(metric::MASK_IOU_MIN, iou);
        if overlaps.values().all(|overlap| overlap.baseline == 0) {
            tally.note_blank("an empty mask");
        }
        for (class, overlap) in overlaps {
            let cells = vec![
                Cell::Text(format!("{:?}", reader.reading).to_lowercase()),
                Cell::Number(class as f64, 0),
                Cell::Number(overlap.arm as f64, 0),
                Cell::Number(overlap.arm as f64 / found.len() as f64, 4),
                Cell::Number(overlap.iou(), 4),
            ];
            tally.list(&MASKS, cells);
        }
        Ok(())
    }
}
