//! Reads boxes, in the input tensor's pixels, from the one output of a YOLO. The baseline's values must bear the
//! layout out, and they decide how the arm's are read.

use anyhow::{Context, Result, bail, ensure};

use super::layout::{Anchors, COCO, FINISHED, SIDES, grid};
use super::table::{Table, around_centre, best};
use super::{Boxes, Corners, Found, MOST_KEPT};
use crate::task::vectors::{self, is_probability};
use crate::wire::Tensors;

/// YOLOX's raw sizes are logarithms of so many cells, and e⁸ cells are larger than any image.
const LARGEST_LOGARITHM: f64 = 8.0;

/// On a step that spans the coordinates too, rounding can double a score, and no more.
const HIGHEST_ROUNDED: f64 = 2.0;

const ELSE: &str = "else use task = \"tensors\"";

pub(crate) struct Yolo {
    pub output: String,
    pub boxes: Boxes,
    /// Whether the plan names the layout. That settles what the evidence leaves open, and no more.
    pub is_named: bool,
    /// How many classes the model's metadata names.
    pub classes: Option<usize>,
}

/// What the first four numbers of a candidate count.
#[derive(Clone, Copy, PartialEq)]
enum Units {
    Pixels,
    Fractions,
    /// An offset from the candidate's own cell, and the logarithm of a size, in grids with these strides.
    Cells(&'static [usize]),
}

/// The candidates of both arms, a row each.
struct Candidates {
    tables: [Table; 2],
    /// Whether the output lists them along its last axis, as YOLOv8 does.
    along_last: bool,
    anchors: Option<Anchors>,
}

impl Yolo {
    /// The baseline's boxes and the arm's, for a tensor of this width and height.
    pub(crate) fn read(&self, outputs: [&Tensors; 2], size: [usize; 2]) -> Result<[Vec<Found>; 2]> {
        if self.boxes == Boxes::Yolov10 { self.finished(outputs, size) } else { self.candidates(outputs, size) }
    }

    /// Takes the arm's numbers where the baseline has its scores.
    fn ensure_scores<'a>(&self, mut scores: impl Iterator<Item = &'a f64>) -> Result<()> {
        match scores.find(|&&score| !is_probability(score) && !(0.0..=HIGHEST_ROUNDED).contains(&score)) {
            Some(score) => bail!("`{}` holds {score} where the baseline's has scores from 0 to 1", self.output),
            None => Ok(()),
        }
    }

    /// Only the baseline is held to whole classes: quantizing an output moves them a little.
    fn finished(&self, outputs: [&Tensors; 2], size: [usize; 2]) -> Result<[Vec<Found>; 2]> {
        let name = &self.output;
        let tables = [Table::find(name, outputs[0])?, Table::find(name, outputs[1])?];
        let is_box = |row: &[f64]| {
            let is_class = row[5].fract() == 0.0 && self.classes.is_none_or(|classes| row[5] < classes as f64);
            // Rows that only fill the list up have no score.
            is_probability(row[4]) && is_class && (row[4] < 0.1 || (row[2] >= row[0] && row[3] >= row[1]))
        };
        ensure!(
            tables.iter().all(|table| table.width == FINISHED)
                && Anchors::of(tables[0].rows().len(), size).is_none_or(|_| tables[0].rows().len() <= MOST_KEPT)
                && tables[0].rows().all(is_box),
            "the rows of `{name}` are not four corners, a score from 0 to 1 and a whole class, as boxes = \"yolov10\" \
             needs; try boxes = \"yolov8\" for two classes, or \"yolov5\" or \"yolox\" for an objectness and one class; \
             {ELSE}"
        );
        self.ensure_scores(tables[1].rows().map(|row| &row[4]))?;
        let units = if tables[0].is_in_fractions() { Units::Fractions } else { Units::Pixels };
        let found = |row: &[f64]| Found {
            class: row[5].round() as i64,
            score: row[4],
            corners: in_pixels([row[0], row[1], row[2], row[3]], units, size),
        };
        Ok(tables.map(|table| table.rows().map(found).collect()))
    }

    fn candidates(&self, [baseline, arm]: [&Tensors; 2], size: [usize; 2]) -> Result<[Vec<Found>; 2]> {
        let name = &self.output;
        let (baseline, arm) = vectors::pair(name, baseline, arm)?;
        let is = format!("`{name}` is {:?}", baseline.shape());
        let as_given = [Table::new(name, baseline)?, Table::new(name, arm)?];
        let either = [(as_given.each_ref().map(Table::transposed), true), (as_given, false)];
        let first_class = SIDES + usize::from(self.boxes != Boxes::Yolov8);
        let fitting = either.into_iter().filter(|([baseline, _], _)| {
            baseline.width > first_class && baseline.rows().all(|row| row[SIDES..].iter().copied().all(is_probability))
        });
        let fitting = fitting.map(|(tables, along_last)| Candidates {
            anchors: Anchors::of(tables[0].rows().len(), size),
            tables,
            along_last,
        });
        let has_box = |table: &Table| {
            table.rows().any(|row| row[2] != 0.0 && row[3] != 0.0 && row[SIDES..].iter().any(|&score| score > 0.0))
        };
        let doubt = |one: &Candidates| (one.anchors.is_none(), !has_box(&one.tables[0]), one.tables[0].width);
        let candidates = fitting.min_by_key(doubt).with_context(|| {
            format!(
                "{is}, and along neither axis is it a box and then scores from 0 to 1, as boxes = \"{}\" needs; for \
                 poses, masks or turned boxes, use task = \"tensors\"",
                self.boxes
            )
        })?;
        let units = self.units(&candidates).context(is.clone())?;
        self.confirm(&candidates, units).context(is)?;
        self.ensure_scores(candidates.tables[1].rows().flat_map(|row| &row[SIDES..]))?;
        let cells: Vec<[usize; 3]> = match units {
            Units::Cells(strides) => strides.iter().flat_map(|&stride| cells(size, stride)).collect(),
            _ => Vec::new(),
        };
        let found = |(at, row): (usize, &[f64])| {
            let (class, score) = best(&row[first_class..]);
            let objectness: f64 = row[SIDES..first_class].iter().product();
            let corners = match cells.get(at).map(|cell| cell.map(|number| number as f64)) {
                Some([x, y, stride]) => {
                    around_centre(&[row[0] + x, row[1] + y, row[2].exp(), row[3].exp()]).map(|side| side * stride)
                }
                None => in_pixels(around_centre(row), units, size),
            };
            Found { class, score: objectness * score, corners }
        };
        Ok(candidates.tables.map(|table| table.rows().enumerate().map(found).collect()))
    }

    fn units(&self, Candidates { tables: [baseline, _], anchors, .. }: &Candidates) -> Result<Units> {
        let sizes = || baseline.rows().flat_map(|row| &row[2..SIDES]).copied();
        let has_negative_size = sizes().any(|size| size < 0.0 && !is_probability(size));
        let is_small = sizes().all(|size| size <= LARGEST_LOGARITHM) && sizes().any(|size| size != 0.0);
        let may_be_fractions = baseline.is_in_fractions() && !has_negative_size;
        match *anchors {
            Some(Anchors::One(strides)) if self.boxes == Boxes::Yolox && is_small => {
                ensure!(
                    self.is_named || !may_be_fractions,
                    "its boxes may be YOLOX's raw offsets or fractions of the image; set boxes = \"yolox\" for the \
                     first, \"yolov5\" for fractions with an objectness, or \"yolov8\" for fractions with none"
                );
                Ok(Units::Cells(strides))
            }
            _ if has_negative_size => bail!(
                "it holds negative widths or heights, so its boxes are not decoded; boxes = \"yolox\" reads YOLOX's \
                 raw grids, with strides of 8, 16 and 32; {ELSE}"
            ),
            _ if baseline.holds_corners() => {
                bail!("its boxes are two corners, where YOLO gives a centre and a size; use task = \"tensors\"")
            }
            None if may_be_fractions => bail!(
                "it holds neither boxes in pixels nor a candidate for each cell of YOLO's grids; use task = \"tensors\""
            ),
            _ => Ok(if may_be_fractions { Units::Fractions } else { Units::Pixels }),
        }
    }

    /// An objectness, an angle and a class's score can all lie from 0 to 1, so more than their range must tell them apart.
    fn confirm(&self, candidates: &Candidates, units: Units) -> Result<()> {
        let Candidates { tables: [baseline, _], along_last, anchors } = candidates;
        let (scores, has_objectness) = (baseline.width - SIDES, self.boxes != Boxes::Yolov8);
        let by_count = |classes: usize| scores.checked_sub(classes).filter(|&more| more <= 1).map(|more| more == 1);
        let shown = match (anchors, self.classes) {
            (_, Some(classes)) => Some(by_count(classes).with_context(|| {
                format!(
                    "it has {scores} numbers after each box, and the model's metadata names {classes} classes; for \
                     poses, masks or turned boxes, use task = \"tensors\""
                )
            })?),
            (Some(Anchors::Three), None) => Some(true),
            (Some(_), None) => by_count(COCO).filter(|&objectness| !(objectness && *along_last)),
            (None, None) => None,
        };
        match (shown, has_objectness) {
            (Some(true), false) => bail!(
                "it has an objectness, as YOLOv5, v7 and YOLOX give, which boxes = \"yolov8\" would take for a class; \
                 set boxes = \"{}\"",
                if *anchors == Some(Anchors::Three) { Boxes::Yolov5 } else { Boxes::Yolox }
            ),
            (Some(false), true) => {
                bail!("it has a score for each class and no objectness; set boxes = \"yolov8\"")
            }
            (Some(_), _) => return Ok(()),
            (None, _) if self.is_named => return Ok(()),
            (None, _) => {}
        }
        let is_high = |score: &f64| *score > 0.5;
        let mut confident = baseline.rows().filter(|row| is_high(&row[SIDES])).peekable();
        let first_never_alone = confident.peek().is_some() && confident.all(|row| row[SIDES + 1..].iter().any(is_high));
        let is_plain = match units {
            Units::Cells(_) => true,
            Units::Fractions => false,
            // Finished boxes, transposed, have this shape too.
            Units::Pixels if anchors.is_none() && baseline.width == FINISHED => false,
            Units::Pixels => !has_objectness && *along_last && !first_never_alone && scores != COCO + 1,
        };
        ensure!(
            is_plain,
            "nothing shows what follows each box. Set boxes = \"yolov8\" for a score for each class, or \"yolov5\" or \
             \"yolox\" for an objectness and then those; {ELSE}"
        );
        Ok(())
    }
}

/// The column, row and stride of each cell of a grid, row by row.
fn cells(size: [usize; 2], stride: usize) -> impl Iterator<Item = [usize; 3]> {
    let [across, down] = grid(size, stride);
    (0..down).flat_map(move |y| (0..across).map(move |x| [x, y, stride]))
}

fn in_pixels(corners: Corners, units: Units, size: [usize; 2]) -> Corners {
    if units == Units::Fractions { std::array::from_fn(|at| corners[at] * size[at % 2] as f64) } else { corners }
}
