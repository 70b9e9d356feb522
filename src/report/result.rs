//! One measurement as blocks: its parts, and which of them each kind of page shows.

use super::{choice, details};
use anyhow::Result;

use super::block::Block;
use super::conditions;
use super::phrase::{self, Cells};
use super::plot::{self, Pass};
use crate::analysis::Clock;
use crate::ledger::{EntryId, MeasuredArm, Measurement};
use crate::text::escape::shell;
use crate::text::layout::without_empty_columns;
use crate::text::number;

/// The conditions without which a ratio means little.
const CONDITIONS: [&str; 4] = ["device", "phone", "gpu", "software"];

/// A run's page, in its folder.
pub(crate) const PAGE: &str = "report.html";
pub(crate) const NOT_MEASURED: &str = "Not measured";

/// For the terminal, before its [`conclusion`]. `clocks` is parallel to the arms, or empty.
pub fn in_terminal(measurement: &Measurement, clocks: &[Option<Clock>]) -> Vec<Block> {
    let aside = match measurement.arms.len() {
        1 => phrase::subject(measurement),
        _ => format!("{}, as ratios to {}", phrase::subject(measurement), phrase::baseline(measurement)),
    };
    let point = phrase::title(measurement).unwrap_or_default().to_owned();
    let table = without_empty_columns(&rows(measurement, named, clocks));
    let mut blocks = vec![Block::Lead { point, aside }, Block::Table(table), arms(measurement, clocks)];
    blocks.extend(warnings(measurement));
    blocks
}

/// The terminal's last lines. `id` is `None` for a result that was not recorded.
pub fn conclusion(measurement: &Measurement, id: Option<&EntryId>, clocks: &[Option<Clock>]) -> Vec<Block> {
    let recorded = id.map_or("Not recorded in the ledger.".into(), |id| format!("Recorded as §{id}"));
    let lines = phrase::follows(measurement).into_iter().chain([recorded]);
    answer(measurement, clocks).into_iter().chain(lines.map(Block::Paragraph)).collect()
}

/// The choice, or why there is none.
fn answer(measurement: &Measurement, clocks: &[Option<Clock>]) -> Option<Block> {
    if measurement.is_timed() {
        return choice::block(measurement, clocks);
    }
    let skipped = match measurement.skipped.join(", ") {
        keys if keys.is_empty() => keys,
        keys => format!(" These need timing, and were skipped: {keys}."),
    };
    Some(Block::Paragraph(format!("Only accuracy was measured, so there is no choice.{skipped}")))
}

/// The top of a run's page.
pub fn run_title(run: &str) -> Block {
    let aside = "Every ratio is an arm ÷ its baseline, so below 1 is less. Time compares medians and carries the \
                 verdict, with its interval in brackets. Best compares minima.";
    Block::Title { title: format!("benchctl run {run}"), lead: String::new(), aside: aside.into() }
}

/// What only a run's own page may show.
#[derive(Default)]
pub struct Private<'a> {
    /// Those of the arms to which `passes` refer.
    pub names: &'a [&'a str],
    pub passes: &'a [Pass],
    pub clocks: &'a [Option<Clock>],
    pub worst_inputs: Vec<Block>,
}

/// For a run's page.
pub fn in_run(measurement: &Measurement, id: Option<&EntryId>, private: Private) -> Result<Block> {
    let Private { names, passes, clocks, worst_inputs } = private;
    let lead =
        Block::Lead { point: phrase::question(measurement), aside: id.map(|id| format!("§{id}")).unwrap_or_default() };
    let mut blocks = vec![Block::Heading(phrase::subject(measurement)), lead];
    blocks.extend(answer(measurement, clocks));
    blocks.extend(warnings(measurement));
    blocks.extend([brief_table(measurement), Block::Plots(plot::for_entry(measurement)?), arms(measurement, clocks)]);
    blocks.extend(worst_inputs);
    let raw = plot::for_passes(names, passes)?;
    if !raw.is_empty() {
        let caveat = "These times hold for one machine on one day. Cite the ratios.";
        blocks.extend([Block::Subheading("Passes".into()), Block::Paragraph(caveat.into()), Block::Plots(raw)]);
    }
    blocks.extend(how_it_was_measured(measurement));
    Ok(Block::Section(blocks))
}

/// For a summary: a few lines, with no absolute time.
pub(crate) fn in_summary(measurement: &Measurement, id: Option<&EntryId>) -> Vec<Block> {
    let notable = measurement.arms.iter().filter_map(|arm| {
        let concerns = details::concerns(measurement, &arm.outcome);
        let is_shown = !concerns.is_empty() || phrase::compared(measurement).any(|other| std::ptr::eq(other, arm));
        is_shown.then(|| (phrase::sentence(measurement, arm), concerns))
    });
    let mut blocks = vec![
        Block::Heading(phrase::subject(measurement)),
        Block::Lead { point: phrase::question(measurement), aside: String::new() },
        brief_table(measurement),
        Block::Arms(notable.collect()),
    ];
    blocks.extend(warnings(measurement));
    blocks.extend(answer(measurement, &[]).into_iter().flat_map(under_its_heading));
    let mut facts = Vec::new();
    if measurement.arms.len() > 1 {
        let margin = number::exact_percent(measurement.protocol.margin);
        facts.push(format!("Ratios to {}, with a margin of ±{margin}", phrase::baseline(measurement)));
    }
    let conditions = conditions::describe(measurement).into_iter();
    facts.extend(conditions.filter(|(label, _)| CONDITIONS.contains(label)).map(|(_, text)| text));
    facts.push(id.map_or("not recorded in the ledger".into(), |id| format!("§{id}")));
    blocks.push(Block::Paragraph(facts.join(" · ")));
    blocks
}

/// For the ledger's pages: what stands before an entry's plots, and what after.
pub(crate) fn in_ledger(measurement: &Measurement, recorded: String) -> [Vec<Block>; 2] {
    let mut rows = rows(measurement, named, &[]);
    rows.iter_mut().for_each(|row| drop(row.remove(MEDIAN)));
    let before = vec![Block::Lead { point: phrase::question(measurement), aside: recorded }, Block::Table(rows)];
    [
        before,
        [arms(measurement, &[])]
            .into_iter()
            .chain(warnings(measurement))
            .chain(answer(measurement, &[]).into_iter().flat_map(under_its_heading))
            .chain(how_it_was_measured(measurement))
            .collect(),
    ]
}

/// In Markdown it would otherwise continue the list of arms.
fn under_its_heading(answer: Block) -> [Block; 2] {
    [Block::Subheading("Choice".into()), answer]
}

/// What stands for something that gave no measurement.
pub fn failure(lines: &[String]) -> Block {
    Block::Section(vec![Block::Heading(NOT_MEASURED.into()), Block::Problems(lines.to_vec())])
}

const HEADER: [&str; 7] = ["Arm", "Verdict", "Time", "Best", "Median", "Size", "Memory"];
/// The only column with an absolute time.
const MEDIAN: usize = 4;

fn named(arm: &MeasuredArm) -> [String; 2] {
    [arm.outcome.name.clone(), arm.outcome.verdict.to_string()]
}

/// `lead` gives an arm's first two cells.
fn rows(
    measurement: &Measurement,
    lead: impl Fn(&MeasuredArm) -> [String; 2],
    clocks: &[Option<Clock>],
) -> Vec<Vec<String>> {
    let row = |(index, arm): (usize, &MeasuredArm)| {
        let ([name, verdict], Cells { time, best, size, memory }) = (lead(arm), Cells::new(measurement, &arm.outcome));
        let median = clocks.get(index).and_then(Option::as_ref).map(|clock| number::duration(clock.median));
        vec![name, verdict, time, best, median.unwrap_or_default(), size, memory]
    };
    [HEADER.map(String::from).to_vec()].into_iter().chain(measurement.arms.iter().enumerate().map(row)).collect()
}

/// With short names, and each failed requirement beside its arm's verdict.
fn brief_table(measurement: &Measurement) -> Block {
    let lead = |arm: &MeasuredArm| {
        let verdict: Vec<_> =
            [arm.outcome.verdict.to_string()].into_iter().chain(phrase::failures(&arm.outcome)).collect();
        [phrase::name(measurement, arm).to_owned(), verdict.join(", ")]
    };
    Block::Table(without_empty_columns(&rows(measurement, lead, &[])))
}

fn arms(measurement: &Measurement, clocks: &[Option<Clock>]) -> Block {
    let arm = |(at, arm): (usize, &MeasuredArm)| {
        let clock = clocks.get(at).and_then(Option::as_ref);
        (phrase::sentence(measurement, arm), details::all(measurement, &arm.outcome, clock))
    };
    Block::Arms(measurement.arms.iter().enumerate().map(arm).collect())
}

fn warnings(measurement: &Measurement) -> impl Iterator<Item = Block> {
    phrase::warnings(measurement).into_iter().map(|warning| Block::Warning(phrase::finding(warning)))
}

fn how_it_was_measured(measurement: &Measurement) -> impl Iterator<Item = Block> {
    let command = measurement.command.iter().map(|word| shell(word)).reduce(|line, word| format!("{line} {word}"));
    let conditions = [Block::Subheading("Conditions".into()), Block::Facts(conditions::describe(measurement))];
    conditions.into_iter().chain(command.map(Block::Command))
}
