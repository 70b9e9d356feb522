//! The choices of several devices together: a grid of variants by devices, and the one variant to ship everywhere.

use crate::analysis::broken::PARITY_GATE;
use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use super::block::{Block, Cell, Grid, Row};
use super::{choice, figure, json as shown};
use crate::analysis::choice::{Choice, Goal};
use crate::analysis::{Figure, Metric, Ratio};
use crate::ledger::{MeasuredArm, Measurement};
use crate::plan::Point;
use crate::text::number;

const LEGEND: &str = "Each cell is a variant's best arm on a device. Ratios are to that device's baseline.";

/// One model that was asked of one device.
pub(crate) struct Asked<'a> {
    /// The plan or folder that tells the model from others of its name.
    pub origin: Option<String>,
    pub model: &'a str,
    pub point: &'a Point,
    pub device: &'a str,
    pub measurement: Option<&'a Measurement>,
}

impl<'a> Asked<'a> {
    pub(crate) fn of(measurement: &'a Measurement) -> Self {
        let Measurement { model, point, device, .. } = measurement;
        Self { origin: None, model, point, device, measurement: Some(measurement) }
    }
}

/// One model on every device that was asked.
struct Model<'a> {
    origin: Option<String>,
    name: &'a str,
    point: &'a Point,
    devices: IndexMap<String, Option<Device<'a>>>,
}

#[derive(Clone, Copy)]
struct Device<'a> {
    measurement: &'a Measurement,
    choice: &'a Choice,
}

/// The models that have a choice somewhere.
pub(crate) struct Fleet<'a>(Vec<Model<'a>>);

impl<'a> Fleet<'a> {
    pub(crate) fn new(asked: impl IntoIterator<Item = Asked<'a>>) -> Self {
        let mut models = IndexMap::new();
        for Asked { origin, model: name, point, device, measurement } in asked {
            let new = || Model { origin: origin.clone(), name, point, devices: IndexMap::new() };
            let model = models.entry((origin.clone(), name, point)).or_insert_with(new);
            // Two phones of one make go by one name.
            let mut names =
                std::iter::once(device.to_owned()).chain((2..).map(|number| format!("{device} ({number})")));
            let name = names.find(|name| !model.devices.contains_key(name)).unwrap_or_default();
            model.devices.insert(
                name,
                measurement.and_then(|measurement| Some(Device { measurement, choice: measurement.choice.as_ref()? })),
            );
        }
        Self(models.into_values().filter(|model| model.measured().next().is_some()).collect())
    }

    /// The value of `choices`.
    pub(crate) fn json(&self) -> Value {
        let one = |model: &Model| {
            let arms =
                model.devices.iter().map(|(name, device)| (name, device.and_then(|device| device.choice.arm.as_ref())));
            let mut json = json!({
                "model": model.name,
                "devices": arms.collect::<IndexMap<_, _>>(),
                "everywhere": model.everywhere().ok().map(|(variant, _)| variant),
            });
            if let Some(plan) = &model.origin {
                json["plan"] = json!(plan);
            }
            shown::add_point(&mut json, model.point);
            json
        };
        self.0.iter().map(one).collect()
    }

    /// Nothing where no model has several devices.
    pub(crate) fn blocks(&self) -> Vec<Block> {
        let models: Vec<&Model> = self.0.iter().filter(|model| model.devices.len() > 1).collect();
        let devices: IndexSet<&String> = models.iter().flat_map(|model| model.devices.keys()).collect();
        let rows = models.iter().flat_map(|model| {
            model.variants().into_iter().map(|variant| {
                let cell = |device: &&String| match model.devices.get(*device) {
                    Some(Some(device)) => device.cell(variant),
                    Some(None) => Cell::gap(),
                    None => Cell::default(),
                };
                Row { subject: model.subject(), arm: variant.to_owned(), cells: devices.iter().map(cell).collect() }
            })
        });
        let grid = Grid {
            heading: "Choices",
            legend: LEGEND,
            columns: ["Model", "Variant"],
            rows: rows.collect(),
            devices: devices.iter().map(|&device| device.clone()).collect(),
        };
        let sentences = models.iter().map(|model| Block::Lead { point: model.sentence(), aside: String::new() });
        (!models.is_empty()).then_some(Block::Grid(grid)).into_iter().chain(sentences).collect()
    }
}

impl<'a> Model<'a> {
    fn subject(&self) -> String {
        let origin = self.origin.as_ref().map(|origin| format!("{origin}: ")).unwrap_or_default();
        origin + &self.point.label(self.name)
    }

    fn measured(&self) -> impl Iterator<Item = Device<'a>> {
        self.devices.values().flatten().copied()
    }

    fn variants(&self) -> IndexSet<&'a str> {
        self.measured().flat_map(|device| &device.measurement.arms).map(|arm| arm.variant.as_str()).collect()
    }

    /// Entries of different runs may have other files under one name, or answer other questions.
    fn is_one_question(&self) -> bool {
        let mut seen = IndexMap::new();
        self.measured().all(|Device { measurement, choice }| {
            let files = measurement.arms.iter().filter_map(|arm| {
                Some((
                    Some(&arm.variant),
                    json!([arm.source_hash.as_ref().or(arm.hash.as_ref())?, arm.quantize, arm.keep, arm.calibration]),
                ))
            });
            let outcomes = || measurement.arms.iter().map(|arm| &arm.outcome);
            let required = outcomes().flat_map(|outcome| &outcome.requirements).map(|check| (&check.key, check.limit));
            let required: IndexMap<_, _> = required.filter(|(key, _)| *key != PARITY_GATE).collect();
            let budgets: IndexMap<_, _> =
                outcomes().flat_map(|one| &one.budget).map(|check| (check.key.to_string(), &check.limit)).collect();
            let ran = outcomes().skip(1).any(|outcome| outcome.error.is_none());
            let question = ran.then(|| (None, json!([choice.by, choice.figure, required, budgets])));
            files.chain(question).all(|(key, value)| *seen.entry(key).or_insert_with(|| value.clone()) == value)
        })
    }

    /// The variant whose worst loss is least, with that loss; or why there is none.
    fn everywhere(&self) -> Result<(&'a str, f64), &'static str> {
        if self.devices.values().any(Option::is_none) {
            return Err("not every device was measured");
        }
        if !self.is_one_question() {
            return Err("these entries differ in their files or in what they ask");
        }
        let rank = |variant: &'a str| {
            let worst = self.measured().try_fold(0.0, |worst: f64, device| Some(worst.max(device.loss(variant)?)))?;
            let passed_over = self.measured().filter(|device| device.chosen().is_none_or(|arm| arm.variant != variant));
            Some((variant, worst, passed_over.count()))
        };
        let best = self.variants().into_iter().filter_map(rank).min_by(|a, b| a.1.total_cmp(&b.1).then(a.2.cmp(&b.2)));
        best.map(|(variant, loss, _)| (variant, loss)).ok_or("none qualifies on every device")
    }

    fn sentence(&self) -> String {
        let subject = self.subject();
        let (variant, loss) = match self.everywhere() {
            Ok(found) => found,
            Err(why) => return format!("{subject}: no one variant can be named for all devices, since {why}."),
        };
        let goal = self.measured().next().map_or(Goal::Time, |device| device.choice.by);
        let cost = match goal {
            _ if loss == 0.0 => "It gives up nothing against any device's own choice".to_owned(),
            Goal::Accuracy => format!("At worst it is {} behind a device's own choice", number::amount(loss)),
            _ => format!("At worst it takes {} the {goal} of a device's own choice", number::times(1.0 + loss)),
        };
        let is_decided = self.measured().all(|device| device.choice.decided);
        let answer = match self.measured().all(|device| choice::is_fit_to_ship(device.measurement)) {
            _ if !is_decided => format!("{variant} leads across all devices, but not every device is decided"),
            true => format!("to ship one variant everywhere, ship {variant}"),
            false => {
                format!("{variant} is the {} across all devices; no accuracy was required of it", choice::best(goal))
            }
        };
        format!("{subject}: {answer}. {cost}.")
    }
}

impl<'a> Device<'a> {
    fn chosen(&self) -> Option<&'a MeasuredArm> {
        self.measurement.arm(self.choice.arm.as_ref()?)
    }

    fn metric(&self) -> Option<&'static Metric> {
        self.measurement.metric(self.choice.figure.as_ref()?)
    }

    /// The figure that the choice goes by.
    fn figure(&self, arm: &MeasuredArm) -> Option<f64> {
        let (outcome, is_baseline) = (&arm.outcome, arm.outcome.name == self.measurement.baseline);
        match self.choice.by {
            Goal::Accuracy => {
                let metric = self.metric()?;
                metric.perfect().filter(|_| is_baseline).or_else(|| outcome.accuracy.get(metric.name)?.get())
            }
            _ if is_baseline => Some(1.0),
            Goal::Time => outcome.time.map(|time| time.ratio.get()),
            Goal::Size => outcome.size_ratio.map(Ratio::get),
            Goal::Memory => outcome.memory_ratio.map(Ratio::get),
        }
    }

    /// How far an arm is behind the choice: as a fraction of it, or for accuracy as a difference.
    fn behind(&self, arm: &MeasuredArm) -> Option<f64> {
        let (own, chosen) = (self.figure(arm)?, self.figure(self.chosen()?)?);
        Some(self.metric().map_or(own / chosen - 1.0, |metric| metric.loss(own) - metric.loss(chosen)).max(0.0))
    }

    fn is_candidate(&self, arm: &MeasuredArm) -> bool {
        self.choice.rejected.iter().all(|rejection| rejection.arm != arm.outcome.name)
    }

    fn best_arm(&self, variant: &str) -> Option<&'a MeasuredArm> {
        let is_chosen = |arm: &MeasuredArm| self.choice.arm.as_ref() == Some(&arm.outcome.name);
        let class = |arm: &MeasuredArm| (!is_chosen(arm), !self.is_candidate(arm), arm.outcome.error.is_some());
        let behind = |arm: &MeasuredArm| self.behind(arm).unwrap_or(f64::INFINITY);
        let arms = self.measurement.arms.iter().filter(|arm| arm.variant == variant);
        arms.min_by(|a, b| class(a).cmp(&class(b)).then(behind(a).total_cmp(&behind(b))))
    }

    /// `None` where the variant is no candidate.
    fn loss(&self, variant: &str) -> Option<f64> {
        self.behind(self.best_arm(variant).filter(|arm| self.is_candidate(arm))?)
    }

    fn cell(&self, variant: &str) -> Cell {
        let Some(arm) = self.best_arm(variant) else { return Cell::default() };
        let name = &arm.outcome.name;
        if let Some(rejection) = self.choice.rejected.iter().find(|rejection| rejection.arm == *name) {
            let text = choice::why_rejected(rejection);
            return Cell { short: text.clone(), text, is_bad: self.choice.arm.is_none(), ..Cell::default() };
        }
        let figure = self.figure(arm).map(|value| match self.metric() {
            Some(metric) => figure::words(metric.name, Figure::Number(value)),
            None => format!("{} the {}", number::times(value), self.choice.by),
        });
        let mark = match self.choice.arm.as_ref() == Some(name) {
            true if self.choice.decided => "CHOICE: ",
            true => "leads: ",
            false if self.choice.ties.contains(name) => "tie: ",
            false => "",
        };
        let has_backends = self.measurement.arms.iter().any(|other| other.backend != arm.backend);
        let backend = if has_backends { format!(" on {}", arm.backend) } else { String::new() };
        let text = format!("{mark}{}{backend}", figure.unwrap_or_default());
        Cell { short: text.clone(), text, ..Cell::default() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `times` are those of `b` and `c`; a zero is no candidate.
    fn on(device: &str, times: [f64; 2], hash: &str) -> Measurement {
        let arm = |variant: &str, ratio: f64| {
            json!({ "name": variant, "variant": variant, "verdict": "faster", "passes": 1, "sources": [],
                    "hash": hash.repeat(64), "time": { "ratio": ratio.max(0.01), "low": null, "high": null } })
        };
        let all = [("a", 1.0), ("b", times[0]), ("c", times[1])];
        let best = all.iter().filter(|arm| arm.1 > 0.0).min_by(|a, b| a.1.total_cmp(&b.1)).unwrap().0;
        let rejected = all.iter().filter(|arm| arm.1 == 0.0).map(|arm| json!({ "arm": arm.0, "keys": ["size"] }));
        serde_json::from_value(json!({
            "run": "r", "model": "m", "task": "tensors", "device": device, "baseline": "a", "command": [],
            "arms": all.map(|(variant, ratio)| arm(variant, ratio)),
            "choice": { "by": "time", "arm": best, "decided": true, "ties": [], "rejected": Vec::from_iter(rejected) },
            "protocol": { "margin": 0.02, "replicates": 10, "warmup": 8, "loading": "fresh", "error_rate": 0.01 },
            "environment": { "benchctl": "0", "kind": "local" },
        }))
        .unwrap()
    }

    fn everywhere(all: &[Measurement]) -> Value {
        Fleet::new(all.iter().map(Asked::of)).json()[0]["everywhere"].clone()
    }

    #[test]
    fn the_variant_for_everywhere_has_the_least_worst_loss() {
        let (first, second) = (on("x", [0.5, 0.55], "0"), on("y", [0.5, 0.55], "0"));
        assert_eq!(everywhere(&[first.clone(), second.clone(), on("z", [0.9, 0.3], "0")]), "c");
        assert_eq!(everywhere(&[first.clone(), second, on("z", [0.9, 0.0], "0")]), "b");
        assert_eq!(everywhere(&[on("x", [0.0, 0.5], "0"), on("y", [0.5, 0.0], "0")]), "a");
        assert_eq!(everywhere(&[first.clone(), on("y", [0.5, 0.55], "1")]), Value::Null);
        let lost = Asked { device: "y", measurement: None, ..Asked::of(&first) };
        assert_eq!(Fleet::new([Asked::of(&first), lost]).json()[0]["everywhere"], Value::Null);
    }
}
