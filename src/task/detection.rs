//! Task `detection`: each image becomes boxes, which are matched with the baseline's.

use anyhow::Result;

use super::boxes::{self, Boxes, Found, MATCH_IOU, layout};
use super::image::{self, Fit, Images, Placement, Usual};
use super::masks::unpadded;
use super::{Kind, Setup, Task};
use crate::analysis::{Cell, Fold, Listing, Tally};
use crate::wire::Tensors;

pub static KIND: Kind = Kind {
    name: "detection",
    keys: &["image", "boxes", "threshold", "nms_iou", "output", "column"],
    graphs: &[],
    figures: &["iou_mean", "iou_min", "missed", "extra"],
    open,
};

static BOXES: Listing = Listing { file: "boxes.csv", columns: &["class", "score", "x1", "y1", "x2", "y2", "iou"] };

/// The defaults of Ultralytics' predictor.
const YOLO_IMAGE: Usual = Usual { size: 640, fit: Fit::Letterbox, imagenet: false };
const YOLO_THRESHOLD: f64 = 0.25;
const NMS_IOU: f64 = 0.7;

/// The defaults of Transformers' processor for DETR.
const DETR_IMAGE: Usual = Usual { size: 800, fit: Fit::ShortEdge { longest: 1333 }, imagenet: true };
const DETR_THRESHOLD: f64 = 0.5;

/// The `model_type`s whose last class means none. DETR's other kin have its outputs, but take a sigmoid of each class.
const SOFTMAX_MODELS: [&str; 3] = ["detr", "yolos", "table-transformer"];

enum Head {
    Yolov8 {
        output: String,
        nms_iou: f64,
    },
    Yolov10 {
        output: String,
    },
    /// A DETR that takes a mask of the padding gives fractions of what is left.
    Detr {
        outputs: [String; 2],
        masked: bool,
    },
}

struct Detection {
    images: Images,
    head: Head,
    threshold: f64,
}

fn open(setup: &mut Setup) -> Result<Box<dyn Task>> {
    let files = image::list(setup)?.into_iter().map(|listed| listed.file).collect();
    let head = head(setup)?;
    let (usual, threshold) =
        if matches!(head, Head::Detr { .. }) { (DETR_IMAGE, DETR_THRESHOLD) } else { (YOLO_IMAGE, YOLO_THRESHOLD) };
    let threshold = setup.fill_fraction("threshold", setup.model.keys.threshold, threshold)?;
    setup.defaults.push(format!("a match = the same class, and an IoU of at least {MATCH_IOU}"));
    Ok(Box::new(Detection { images: Images::open(setup, files, usual)?, head, threshold }))
}

fn head(setup: &mut Setup) -> Result<Head> {
    let (keys, place) = (&setup.model.keys, &setup.model.place);
    let outputs = setup.baseline.outputs.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ");
    let boxes = keys.boxes.or_else(|| layout::guess(setup.baseline)).ok_or_else(|| {
        place.key("task").error(format!(
            "the outputs ({outputs}) do not show how boxes are laid out; set `boxes` to \"yolov8\", \"yolov10\" or \"detr\""
        ))
    })?;
    setup.defaults.extend(keys.boxes.is_none().then(|| format!("boxes = \"{boxes:?}\"").to_lowercase()));
    place.key("nms_iou").ensure(
        keys.nms_iou.is_none() || boxes == Boxes::Yolov8,
        "`nms_iou` is only for boxes = \"yolov8\": the other layouts need no suppression",
    )?;
    Ok(match boxes {
        Boxes::Yolov8 => Head::Yolov8 {
            output: setup.output(&["output0"])?.name.clone(),
            nms_iou: setup.fill_fraction("nms_iou", keys.nms_iou, NMS_IOU)?,
        },
        Boxes::Yolov10 => Head::Yolov10 { output: setup.output(&["output0"])?.name.clone() },
        Boxes::Detr => {
            place.key("output").ensure(keys.output.is_none(), "DETR's boxes take two outputs; remove `output`")?;
            if keys.boxes.is_none() {
                ensure_softmax(setup)?;
            }
            let needs = format!("boxes = \"detr\" needs the outputs `logits` and `pred_boxes`, not: {outputs}");
            Head::Detr {
                outputs: layout::detr_outputs(setup.baseline).ok_or_else(|| place.key("boxes").error(needs))?,
                masked: setup.baseline.inputs.iter().any(|port| port.name.contains("mask")),
            }
        }
    })
}

fn ensure_softmax(setup: &Setup) -> Result<()> {
    let Some(source) = setup.find_beside_baseline("config.json")? else { return Ok(()) };
    let config = setup.read_json(&source)?.unwrap_or_default();
    let Some(model_type) = config["model_type"].as_str() else { return Ok(()) };
    setup.model.place.key("task").ensure(
        SOFTMAX_MODELS.contains(&model_type),
        format!(
            "{source} says that this is a `{model_type}`, which may not score classes as DETR does. If it takes a \
             softmax whose last class means none, set boxes = \"detr\"; else use task = \"tensors\""
        ),
    )
}

impl Detection {
    /// The baseline's boxes and the arm's, each ranked.
    fn boxes(&self, both: [&Tensors; 2], placement: &Placement) -> Result<[Vec<Found>; 2]> {
        let ranked = |found| boxes::ranked(found, self.threshold);
        Ok(match &self.head {
            Head::Yolov8 { output, nms_iou } => {
                layout::yolov8(output, both, placement.tensor)?.map(|found| boxes::suppress(ranked(found), *nms_iou))
            }
            Head::Yolov10 { output } => layout::yolov10(output, both)?.map(ranked),
            Head::Detr { outputs, masked } => {
                let frame = if *masked { unpadded(placement) } else { placement.tensor.map(|side| 0.0..side as f64) };
                [layout::detr(outputs, both[0], &frame)?, layout::detr(outputs, both[1], &frame)?].map(ranked)
            }
        })
    }
}

fn cells(found: &Found, iou: Option<f64>, placement: &Placement) -> Vec<Cell> {
    let original = |(at, value): (usize, &f64)| (value - placement.offset[at % 2]) / placement.scale[at % 2];
    let mut cells = vec![Cell::Number(found.class as f64, 0), Cell::Number(found.score, 4)];
    cells.extend(found.corners.iter().enumerate().map(|corner| Cell::Number(original(corner), 1)));
    cells.push(iou.map_or(Cell::Empty, |iou| Cell::Number(iou, 4)));
    cells
}

impl Task for Detection {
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
        Some(match &self.head {
            Head::Yolov8 { output, .. } | Head::Yolov10 { output } => vec![output.clone()],
            Head::Detr { outputs, .. } => outputs.to_vec(),
        })
    }

    fn score(&self, index: usize, baseline: &Tensors, arm: &Tensors, tally: &mut Tally) -> Result<()> {
        let placement = self.images.placement(index)?;
        let [expected, found] = self.boxes([baseline, arm], &placement)?;
        let pairs = boxes::pair(&expected, &found);
        let ious = pairs.iter().map(|pair| pair.iou);
        let (missed, extra) = (expected.len() - pairs.len(), found.len() - pairs.len());
        tally.add_part("iou_mean", ious.clone().sum(), pairs.len() as f64);
        tally.add("iou_min", Fold::Min, ious.reduce(f64::min));
        tally.note_matches(&["iou_mean", "iou_min"], missed, expected.len());
        tally.add("missed", Fold::Count, (!expected.is_empty()).then_some(missed as f64));
        tally.add("extra", Fold::Count, (!expected.is_empty() || extra > 0).then_some(extra as f64));
        if expected.is_empty() {
            tally.note_blank("no box");
        }
        for (at, found) in found.iter().enumerate() {
            let iou = pairs.iter().find(|pair| pair.arm == at).map(|pair| pair.iou);
            tally.list(&BOXES, cells(found, iou, &placement));
        }
        Ok(())
    }
}
