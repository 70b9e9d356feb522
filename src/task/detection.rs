//! Task `detection`: each image becomes boxes, which are matched with the baseline's.

use anyhow::{Error, Result};

use super::boxes::detr::{self, Detr};
use super::boxes::yolo::Yolo;
use super::boxes::{self, Boxes, Found, MATCH_IOU, layout};
use super::columns::COLUMN;
use super::image::keys::{Channels, Fitting, ImageKeys};
use super::image::{self, Export, Family, Fit, IMAGE, Images, Placement, Usual};
use super::keys::Key;
use super::masks::unpadded;
use super::setup::{OUTPUT, THRESHOLD};
use super::{Kind, Setup, Task};
use crate::analysis::{Cell, Listing, Metric, Tally, metric};
use crate::wire::Tensors;

static BOXES: Key<Boxes> = Key::plain(
    "boxes",
    "How a detector's outputs hold its boxes. Default: what the model's files, shapes and values show.",
);
static NMS_IOU: Key<f64> = Key::plain(
    "nms_iou",
    "For \"yolov5\", \"yolov8\" and \"yolox\": a box is dropped if its IoU with a better one of its class is over this. Default: 0.7.",
);

/// The figures that cover matched boxes alone.
static OF_MATCHED: &[&Metric] = &[metric::IOU_MEAN, metric::IOU_MIN];

pub(crate) static KIND: Kind = Kind {
    name: "detection",
    keys: &[&IMAGE, &BOXES, &THRESHOLD, &NMS_IOU, &OUTPUT, &COLUMN],
    graphs: &[],
    metrics: &[metric::IOU_MEAN, metric::IOU_MIN, metric::MISSED, metric::EXTRA],
    open,
};

static FOUND: Listing = Listing { file: "boxes.csv", columns: &["class", "score", "x1", "y1", "x2", "y2", "iou"] };

/// The defaults of Ultralytics' predictor.
const YOLO_IMAGE: Usual = Usual { size: 640, fit: Fit::Letterbox, imagenet: false };
const YOLO_THRESHOLD: f64 = 0.25;
const USUAL_NMS_IOU: f64 = 0.7;

/// The defaults of Transformers' processor for DETR.
const DETR_IMAGE: Usual = Usual { size: 800, fit: Fit::ShortEdge { longest: 1333 }, imagenet: true };
const DETR_THRESHOLD: f64 = 0.5;

enum Head {
    /// With the IoU above which a candidate is suppressed, where the model leaves that to us.
    Yolo(Yolo, Option<f64>),
    /// With whether it takes a mask of the padding, and so gives fractions of what is left.
    Detr(Detr, bool),
}

struct Detection {
    images: Images,
    head: Head,
    threshold: f64,
}

fn open(setup: &mut Setup) -> Result<Box<dyn Task>> {
    let files = image::list(setup)?.into_iter().map(|listed| listed.file).collect();
    let (head, keys) = (head(setup)?, &setup.model.keys);
    let (boxes, usual, threshold) = match &head {
        Head::Yolo(yolo, _) => (yolo.boxes, YOLO_IMAGE, YOLO_THRESHOLD),
        Head::Detr(detr, _) => (detr.boxes, DETR_IMAGE, DETR_THRESHOLD),
    };
    setup.defaults.extend((!keys.has(&BOXES)).then(|| format!("boxes = \"{boxes}\"")));
    setup.model.place.key("nms_iou").ensure(
        !keys.has(&NMS_IOU) || boxes.needs_suppression(),
        "`nms_iou` is only for boxes = \"yolov8\", \"yolov5\" and \"yolox\": the other layouts need no suppression",
    )?;
    let threshold = setup.fill_fraction("threshold", keys.cloned(&THRESHOLD), threshold)?;
    setup.defaults.push(format!("a match = the same class, and an IoU of at least {MATCH_IOU}"));
    let family = training(boxes).map(|image| Family { image, is_named: keys.has(&BOXES) });
    Ok(Box::new(Detection { images: Images::open_as(setup, files, usual, family)?, head, threshold }))
}

/// How every model of a family takes its images. Those with DETR's sigmoid differ.
fn training(boxes: Boxes) -> Option<ImageKeys> {
    let placed = |fit| ImageKeys { fit: Some(fit), ..image::fractions() };
    match boxes {
        Boxes::Yolov5 | Boxes::Yolov8 | Boxes::Yolov10 => Some(placed(Fitting::Letterbox)),
        Boxes::Yolox => Some(ImageKeys { scale: Some(1.0), channels: Some(Channels::Bgr), ..placed(Fitting::Corner) }),
        Boxes::Detr => Some(image::imagenet()),
        Boxes::DetrSigmoid => None,
    }
}

fn head(setup: &mut Setup) -> Result<Head> {
    let (keys, place, baseline) = (&setup.model.keys, &setup.model.place, setup.baseline);
    let export = Export::of(baseline);
    let other = export.task().filter(|&task| task != "detect").map(|task| format!("its task is `{task}`"));
    if let Some(what) = other.or(export.is_rt_detr().then(|| "it is Ultralytics' RT-DETR".to_owned())) {
        return Err(place.key("task").error(format!(
            "the model's metadata says that {what}, whose outputs `detection` cannot read; use task = \"tensors\""
        )));
    }
    let may_be_detr = !keys.has(&OUTPUT) && layout::detr_outputs(baseline).is_some();
    if keys.cloned(&BOXES).map_or(may_be_detr, |boxes| matches!(boxes, Boxes::Detr | Boxes::DetrSigmoid)) {
        return detr_head(setup);
    }
    let output = match layout::only_output(baseline) {
        Some(only) if !keys.has(&OUTPUT) => {
            setup.defaults.push(format!("output = \"{}\"", only.name));
            only
        }
        None if !keys.has(&OUTPUT) && !keys.has(&BOXES) => return Err(unknown_layout(setup)),
        _ => setup.output(&["output0"])?,
    };
    let boxes = keys.cloned(&BOXES).or_else(|| layout::yolo(baseline, output)).ok_or_else(|| unknown_layout(setup))?;
    let nms_iou =
        boxes.needs_suppression().then(|| setup.fill_fraction("nms_iou", keys.cloned(&NMS_IOU), USUAL_NMS_IOU));
    let yolo = Yolo { output: output.name.clone(), boxes, is_named: keys.has(&BOXES), classes: export.classes() };
    Ok(Head::Yolo(yolo, nms_iou.transpose()?))
}

fn listed_outputs(setup: &Setup) -> String {
    setup.baseline.outputs.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ")
}

fn unknown_layout(setup: &Setup) -> Error {
    setup.model.place.key("task").error(format!(
        "the outputs ({}) do not show how boxes are laid out. If the model has one of these layouts, set `boxes` to \
         it: \"yolov5\", \"yolov8\", \"yolov10\", \"yolox\", \"detr\" or \"detr-sigmoid\". For any other, such as SSD's, \
         use task = \"tensors\"",
        listed_outputs(setup)
    ))
}

fn detr_head(setup: &Setup) -> Result<Head> {
    let (keys, place, baseline) = (&setup.model.keys, &setup.model.place, setup.baseline);
    place.key("output").ensure(!keys.has(&OUTPUT), "DETR's boxes take two outputs; remove `output`")?;
    let outputs = layout::detr_outputs(baseline).ok_or_else(|| {
        let outputs = listed_outputs(setup);
        place.key("boxes").error(format!("DETR's layout needs the outputs `logits` and `pred_boxes`, not: {outputs}"))
    })?;
    let stated = stated_layout(setup)?;
    if stated.is_none() && layout::named_detr_outputs(baseline).is_none() {
        return Err(unknown_layout(setup));
    }
    let outputs = outputs.map(|port| port.name.clone());
    let detr = Detr { outputs, boxes: stated.unwrap_or(Boxes::Detr), is_stated: stated.is_some() };
    Ok(Head::Detr(detr, baseline.inputs.iter().any(|port| port.name.contains("mask"))))
}

/// Which kind of DETR the plan and the model's config say that this is.
fn stated_layout(setup: &Setup) -> Result<Option<Boxes>> {
    let (named, place) = (setup.model.keys.cloned(&BOXES), &setup.model.place);
    let Some(source) = setup.find_beside_baseline("config.json")? else { return Ok(named) };
    let config = setup.read_json(&source)?.unwrap_or_default();
    let Some(model_type) = config["model_type"].as_str() else { return Ok(named) };
    // Without that loss, RT-DETR is trained with a softmax.
    let known = detr::layout_of(model_type).filter(|_| config["use_focal_loss"] != false);
    let says = format!("{source} says that this is a `{model_type}`");
    match (named, known) {
        (Some(named), Some(known)) if named != known => {
            Err(place.key("boxes").error(format!("{says}, whose layout is \"{known}\"; remove `boxes`")))
        }
        (None, None) => Err(place.key("task").error(format!(
            "{says}, which may not score classes as DETR does. Set boxes = \"detr\" for a softmax whose last class \
             means none, or \"detr-sigmoid\" for a sigmoid of each class; else use task = \"tensors\""
        ))),
        _ => Ok(named.or(known)),
    }
}

impl Detection {
    /// The baseline's boxes and the arm's, each ranked.
    fn boxes(&self, both: [&Tensors; 2], placement: &Placement) -> Result<[Vec<Found>; 2]> {
        let ranked = |found| boxes::ranked(found, self.threshold);
        Ok(match &self.head {
            Head::Yolo(yolo, None) => yolo.read(both, placement.tensor)?.map(ranked),
            Head::Yolo(yolo, Some(nms_iou)) => {
                yolo.read(both, placement.tensor)?.map(|found| boxes::suppress(ranked(found), *nms_iou))
            }
            Head::Detr(detr, masked) => {
                let frame = if *masked { unpadded(placement) } else { placement.tensor.map(|side| 0.0..side as f64) };
                detr.read(both, &frame)?.map(ranked)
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
            Head::Yolo(yolo, _) => vec![yolo.output.clone()],
            Head::Detr(detr, _) => detr.outputs.to_vec(),
        })
    }

    fn score(&self, index: usize, baseline: &Tensors, arm: &Tensors, tally: &mut Tally) -> Result<()> {
        let placement = self.images.placement(index)?;
        let [expected, found] = self.boxes([baseline, arm], &placement)?;
        let pairs = boxes::pair(&expected, &found);
        let ious = pairs.iter().map(|pair| pair.iou);
        let (missed, extra) = (expected.len() - pairs.len(), found.len() - pairs.len());
        tally.add_part(metric::IOU_MEAN, ious.clone().sum(), pairs.len() as f64);
        tally.add(metric::IOU_MIN, ious.reduce(f64::min));
        tally.note_matches(OF_MATCHED, missed, expected.len());
        tally.add(metric::MISSED, (!expected.is_empty()).then_some(missed as f64));
        tally.add(metric::EXTRA, (!expected.is_empty() || extra > 0).then_some(extra as f64));
        if expected.is_empty() {
            tally.note_blank("no box");
        }
        for (at, found) in found.iter().enumerate() {
            let iou = pairs.iter().find(|pair| pair.arm == at).map(|pair| pair.iou);
            tally.list(&FOUND, cells(found, iou, &placement));
        }
        Ok(())
    }
}
