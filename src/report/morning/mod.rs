//! The morning page. This file decides what it says, as raw text; the others give it a form.

mod html;
mod junit;
mod markdown;

use indexmap::{IndexMap, IndexSet};

use super::phrase::{self, Cells};
use crate::analysis::Verdict;
use crate::analysis::gate::FEWEST;
use crate::farm::{Line, Morning};
use crate::ledger::{MeasuredArm, Measurement};
use crate::text::number::count;
pub use html::html;
pub use junit::junit;
pub use markdown::markdown;

pub struct Page {
    pub title: String,
    /// The night in one sentence, and what the gate could judge.
    pub lead: [String; 2],
    /// Under their headings, the worst first. None is empty.
    pub lists: Vec<(&'static str, Vec<Item>)>,
    pub devices: Vec<String>,
    pub rows: Vec<Row>,
    /// The conditions under which entries were measured.
    pub cautions: Vec<Item>,
}

pub struct Item {
    pub subject: String,
    pub text: String,
}

/// One arm of one comparison, with a cell for each device.
pub struct Row {
    pub subject: String,
    pub arm: String,
    pub cells: Vec<Cell>,
}

#[derive(Default, Clone)]
pub struct Cell {
    /// Such as `faster`. Empty where the device was not asked.
    pub verdict: String,
    /// Such as `0.42× (0.40–0.44)`.
    pub time: String,
    /// A regression, and the requirements that fail.
    pub flags: Vec<String>,
    /// The codes of the run's conditions.
    pub cautions: Vec<String>,
    pub is_gap: bool,
    /// Of the unit, in the night's folder.
    pub folder: Option<String>,
}

impl Cell {
    pub fn text(&self) -> String {
        let first = format!("{} {}", self.verdict, self.time).trim().to_owned();
        [&[first][..], &self.flags, &self.cautions].concat().join(", ")
    }

    /// For a narrow column: the flags and cautions are listed elsewhere on the page.
    pub fn short(&self) -> String {
        format!("{}{} {}", if self.flags.is_empty() { "" } else { "! " }, self.verdict, self.time)
    }
}

pub const LEGEND: &str = "Each ratio is an arm's time ÷ its baseline's, so below 1 is faster.";

/// Who may read a page.
#[derive(Clone, Copy, PartialEq)]
enum Readers {
    /// Whoever can read the night's folder.
    Private,
    Public,
}

/// An error of the gate's may hold a path.
const UNJUDGED: &str = "the ledger is damaged, or has an entry from the future; `benchctl ledger gate` says which";
const WHERE_REASONS_ARE: &str = "The full reasons are in the night's morning.html.";

impl Page {
    /// With the full reason for each gap, so not for publishing.
    pub fn new(morning: &Morning) -> Self {
        Self::of(morning, Readers::Private)
    }

    fn of(morning: &Morning, readers: Readers) -> Self {
        let regressions =
            morning.regressions.iter().map(|one| Item { subject: one.heading.clone(), text: one.message.clone() });
        let of_arms = |say: fn(&Measurement, &MeasuredArm) -> Vec<String>| -> Vec<Item> {
            let mut items = Vec::new();
            for (line, (id, measurement)) in morning.lines.iter().filter_map(|line| Some((line, line.measured()?))) {
                let subject = format!("{} on {} (§{id})", line.unit.subject(), line.unit.device);
                let said = measurement.arms.iter().flat_map(|arm| say(measurement, arm));
                items.extend(said.map(|text| Item { subject: subject.clone(), text }));
            }
            items
        };
        let (unmet, failed) = (of_arms(unmet), of_arms(|_, arm| failure(arm).into_iter().collect()));
        let broken = of_arms(|_, arm| breakage(arm).into_iter().collect());
        let (asked, missing) = (morning.lines.len(), morning.gaps().count());
        let mut totals = vec![format!("{} of {} recorded", asked - missing, count(asked, "comparison", "comparisons"))];
        for (number, one, many) in [
            (morning.regressions.len(), "regression", "regressions"),
            (broken.len(), "broken arm", "broken arms"),
            (unmet.len(), "failed requirement", "failed requirements"),
            (failed.len(), "failed arm", "failed arms"),
            (missing, "gap", "gaps"),
        ] {
            totals.extend((number > 0).then(|| count(number, one, many)));
        }
        let mut lists = vec![
            ("Regressions", regressions.collect()),
            ("Broken arms", broken),
            ("Failed requirements", unmet),
            ("Not measured", gaps(morning, readers).into_iter().chain(failed).collect()),
        ];
        lists.retain(|(_, items)| !items.is_empty());
        let mut gate = gate(morning, readers);
        if readers == Readers::Public && missing > 0 {
            gate += &format!(" {WHERE_REASONS_ARE}");
        }
        Self {
            title: format!("Night {}", morning.night),
            lead: [totals.join("; ") + ".", gate],
            lists,
            devices: morning.devices.clone(),
            rows: rows(morning),
            cautions: cautions(morning),
        }
    }
}

fn gate(morning: &Morning, readers: Readers) -> String {
    match &morning.gate {
        Err(_) if readers == Readers::Public => format!("Regressions were not looked for: {UNJUDGED}."),
        Err(error) => format!("Regressions were not looked for: {error}"),
        Ok((_, 0)) => "There was nothing to hold against earlier nights.".into(),
        Ok((judged, all)) if judged == all => format!("Held against earlier nights: {judged} of {all} series."),
        Ok((judged, all)) => {
            format!("Held against earlier nights: {judged} of {all} series; it takes {FEWEST} earlier entries.")
        }
    }
}

fn unmet(measurement: &Measurement, arm: &MeasuredArm) -> Vec<String> {
    let details = phrase::details(&arm.outcome).into_iter().filter(|(label, _)| *label == "FAILS");
    details.map(|(_, text)| format!("{} fails {text}", phrase::name(measurement, arm))).collect()
}

fn failure(arm: &MeasuredArm) -> Option<String> {
    let error = arm.outcome.error.as_deref().unwrap_or("no reason was given");
    (arm.outcome.verdict == Verdict::Failed).then(|| format!("{} failed: {error}", arm.outcome.name))
}

fn breakage(arm: &MeasuredArm) -> Option<String> {
    Some(format!("{} is broken: {}", arm.outcome.name, arm.outcome.why_broken()?))
}

/// A dead phone is one item, and so is a broken plan.
fn gaps(morning: &Morning, readers: Readers) -> Vec<Item> {
    let mut by_device = IndexMap::<(&str, &str), Vec<String>>::new();
    for (unit, gap) in morning.gaps() {
        let reason = if readers == Readers::Public { gap.public_reason() } else { &gap.reason };
        by_device.entry((reason, &unit.device)).or_default().push(unit.subject());
    }
    let mut grouped = IndexMap::<(&str, Vec<String>), Vec<&str>>::new();
    for ((reason, device), subjects) in by_device {
        grouped.entry((reason, subjects)).or_default().push(device);
    }
    let item = |((reason, subjects), devices): ((&str, Vec<String>), Vec<&str>)| Item {
        subject: format!("{} on {}", subjects.join(", "), devices.join(", ")),
        text: reason.to_owned(),
    };
    grouped.into_iter().map(item).collect()
}

/// Each code once. Its figures differ from entry to entry, and stay there.
fn cautions(morning: &Morning) -> Vec<Item> {
    let mut seen = IndexMap::<String, (String, IndexSet<&str>)>::new();
    for (id, measurement) in morning.lines.iter().filter_map(Line::measured) {
        for warning in phrase::warnings(measurement) {
            let first = || (format!("As in §{id}: {}", warning.message()), IndexSet::new());
            seen.entry(warning.code().to_string()).or_insert_with(first).1.insert(&measurement.device);
        }
    }
    let items = seen.into_iter();
    items
        .map(|(code, (text, on))| Item { subject: format!("{code} on {}", Vec::from_iter(on).join(", ")), text })
        .collect()
}

/// The arms that have something to say: a baseline only where it is alone.
fn shown(measurement: &Measurement) -> impl Iterator<Item = &MeasuredArm> {
    measurement.arms.iter().skip(usize::from(measurement.arms.len() > 1))
}

fn rows(morning: &Morning) -> Vec<Row> {
    let mut subjects = IndexMap::<String, IndexMap<&str, &Line>>::new();
    for line in &morning.lines {
        subjects.entry(line.unit.subject()).or_default().insert(&line.unit.device, line);
    }
    let mut rows = Vec::new();
    for (subject, lines) in subjects {
        let measurements = lines.values().filter_map(|line| line.measured());
        let mut arms: IndexSet<&str> =
            measurements.flat_map(|(_, one)| shown(one)).map(|arm| &*arm.outcome.name).collect();
        if arms.is_empty() {
            arms.insert("");
        }
        for arm in arms {
            let cell = |device: &String| lines.get(&**device).map(|line| cell(morning, line, arm)).unwrap_or_default();
            rows.push(Row {
                subject: subject.clone(),
                arm: arm.to_owned(),
                cells: morning.devices.iter().map(cell).collect(),
            });
        }
    }
    rows
}

fn cell(morning: &Morning, line: &Line, name: &str) -> Cell {
    let Some((id, measurement)) = line.measured() else {
        return Cell { verdict: "not measured".into(), is_gap: true, ..Cell::default() };
    };
    let Some(outcome) = measurement.arms.iter().map(|arm| &arm.outcome).find(|outcome| outcome.name == name) else {
        return Cell::default();
    };
    let regressed = morning.regressions_of(id).any(|regressed| regressed.arm == name);
    let flag = (regressed || outcome.is_broken()).then(|| if regressed { "REGRESSION" } else { "BROKEN" }.to_owned());
    Cell {
        verdict: outcome.verdict.to_string(),
        time: Cells::new(measurement, outcome).time,
        flags: flag.into_iter().chain(phrase::failures(outcome)).collect(),
        cautions: phrase::warnings(measurement).iter().map(|warning| warning.code().to_string()).collect(),
        is_gap: outcome.verdict == Verdict::Failed,
        folder: Some(line.unit.folder()),
    }
}
