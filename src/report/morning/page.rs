//! The morning page, as blocks.

use crate::report::{choice, details};
use std::path::Path;

use indexmap::{IndexMap, IndexSet};

use super::night::{Line, Morning};
use crate::analysis::Verdict;
use crate::analysis::gate::FEWEST;
use crate::ledger::{MeasuredArm, Measurement};
use crate::report::block::{Block, Cell, Grid, Item, Row};
use crate::report::phrase::{self, Cells};
use crate::report::result::PAGE;
use crate::text::number::count;

const LEGEND: &str = "Each ratio is an arm's time ÷ its baseline's, so below 1 is faster.";

/// Who may read a page.
#[derive(Clone, Copy, PartialEq)]
pub enum Readers<'a> {
    /// Whoever can read the night's folder, which is this one. They get the full reason for each gap.
    Private(&'a Path),
    Public,
}

/// An error of the gate's may hold a path.
pub(crate) const UNJUDGED: &str =
    "the ledger is damaged, or has an entry from the future; `benchctl ledger gate` says which";
const WHERE_REASONS_ARE: &str = "The full reasons are in the night's morning.html.";

pub fn page(morning: &Morning, readers: Readers) -> Vec<Block> {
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
    let broken = of_arms(|measurement, arm| breakage(measurement, arm).into_iter().collect());
    // Once for a measurement, and not for each of its arms.
    let no_candidate = of_arms(|one, arm| {
        choice::no_candidate(one).filter(|_| arm.outcome.name == one.baseline).into_iter().collect()
    });
    let (asked, missing) = (morning.lines.len(), morning.gaps().count());
    let mut totals = vec![format!("{} of {} recorded", asked - missing, count(asked, "comparison", "comparisons"))];
    for (number, one, many) in [
        (morning.regressions.len(), "regression", "regressions"),
        (no_candidate.len(), "choice with no candidate", "choices with no candidate"),
        (broken.len(), "broken arm", "broken arms"),
        (unmet.len(), "failed requirement", "failed requirements"),
        (failed.len(), "failed arm", "failed arms"),
        (missing, "gap", "gaps"),
    ] {
        totals.extend((number > 0).then(|| count(number, one, many)));
    }
    let lists = [
        ("Regressions", regressions.collect()),
        ("No candidate", no_candidate),
        ("Broken arms", broken),
        ("Failed requirements", unmet),
        ("Not measured", gaps(morning, readers).into_iter().chain(failed).collect()),
    ];
    let mut gate = gate(morning, readers);
    if readers == Readers::Public && missing > 0 {
        gate += &format!(" {WHERE_REASONS_ARE}");
    }
    let mut blocks =
        vec![Block::Title { title: format!("Night {}", morning.night), lead: totals.join("; ") + ".", aside: gate }];
    let grid = Grid {
        heading: "Verdicts",
        legend: LEGEND,
        columns: ["Plan", "Arm"],
        devices: morning.devices.clone(),
        rows: rows(morning, readers),
    };
    let list = |(heading, items): (_, Vec<_>)| (!items.is_empty()).then_some(Block::Items { heading, items });
    blocks.extend(
        lists
            .into_iter()
            .filter_map(list)
            .chain([Block::Grid(grid)])
            .chain(list(("Conditions", cautions(morning))))
            .chain(morning.fleet().blocks()),
    );
    blocks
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

/// Under `choose`, an arm that loses fails nothing.
pub(crate) fn unmet(measurement: &Measurement, arm: &MeasuredArm) -> Vec<String> {
    let unmet =
        details::checks(measurement, &arm.outcome, None).filter(|check| !check.holds && !measurement.is_choosing());
    unmet.map(|check| format!("{} fails {}", phrase::name(measurement, arm), check.text)).collect()
}

pub(crate) fn failure(arm: &MeasuredArm) -> Option<String> {
    let error = arm.outcome.error.as_deref().unwrap_or("no reason was given");
    let of_scorer =
        arm.outcome.scorer_error().map(|error| format!("The scorer failed on {}: {error}", arm.outcome.name));
    (arm.outcome.verdict == Verdict::Failed).then(|| format!("{} failed: {error}", arm.outcome.name)).or(of_scorer)
}

pub(crate) fn breakage(measurement: &Measurement, arm: &MeasuredArm) -> Option<String> {
    let why = arm.outcome.why_broken().filter(|_| !measurement.is_choosing())?;
    Some(format!("{} is broken: {why}", arm.outcome.name))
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

fn rows(morning: &Morning, readers: Readers) -> Vec<Row> {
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
            let cell = |device: &String| {
                lines.get(&**device).map(|line| cell(morning, line, arm, readers)).unwrap_or_default()
            };
            rows.push(Row {
                subject: subject.clone(),
                arm: arm.to_owned(),
                cells: morning.devices.iter().map(cell).collect(),
            });
        }
    }
    rows
}

fn cell(morning: &Morning, line: &Line, name: &str, readers: Readers) -> Cell {
    let Some((id, measurement)) = line.measured() else { return Cell::gap() };
    let Some(outcome) = measurement.arms.iter().map(|arm| &arm.outcome).find(|outcome| outcome.name == name) else {
        return Cell::default();
    };
    let regressed = morning.regressions_of(id).any(|regressed| regressed.arm == name);
    let flag = (regressed || outcome.is_broken()).then(|| if regressed { "REGRESSION" } else { "BROKEN" }.to_owned());
    let flags: Vec<_> = flag.into_iter().chain(phrase::failures(outcome)).collect();
    let verdict = format!("{} {}", outcome.verdict, Cells::new(measurement, outcome).time).trim().to_owned();
    let cautions: Vec<_> = phrase::warnings(measurement).iter().map(|warning| warning.code().to_string()).collect();
    let link = format!("{}/{PAGE}", line.unit.folder());
    let is_bad = regressed || (!flags.is_empty() && (!measurement.is_choosing() || measurement.lacks_candidate()));
    Cell {
        short: format!("{}{verdict}", if is_bad { "! " } else { "" }),
        text: [&[verdict][..], &flags, &cautions].concat().join(", "),
        is_bad,
        is_gap: outcome.verdict == Verdict::Failed,
        link: matches!(readers, Readers::Private(folder) if folder.join(&link).is_file()).then_some(link),
    }
}
