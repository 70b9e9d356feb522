//! The inputs on which the arms are furthest from the baseline, side by side. It names inputs, so it is only for the
//! run's own page.

use crate::text::layout::without_empty_columns;
use std::collections::BTreeMap;

use super::block::Block;
use super::phrase;
use crate::analysis::metric::{Against, Metric};
use crate::analysis::{Cell, Row, SCORES};
use crate::ledger::Measurement;

const MOST_SHOWN: usize = 10;

/// `rows` is parallel to the arms.
pub(crate) fn blocks(measurement: &Measurement, rows: &[Vec<Row>], name: impl Fn(usize) -> String) -> Vec<Block> {
    let can_lead =
        |metric: &&Metric| metric.is_own() || (metric.against == Against::Baseline && metric.perfect().is_some());
    let shows_a_loss = |metric: &'static Metric| {
        let scores: Vec<_> = rows.iter().map(|rows| scores(rows, metric)).collect();
        let mut losses = BTreeMap::<usize, (f64, f64)>::new();
        for (&input, &score) in scores.iter().flatten() {
            // The baseline has scores only in a figure that is not held against it.
            let loss = metric.loss(score) - scores[0].get(&input).map_or(0.0, |&own| metric.loss(own));
            let (worst, total) = losses.entry(input).or_default();
            (*worst, *total) = (worst.max(loss), *total + loss);
        }
        let worst = Vec::from_iter(losses.into_iter().filter(|(_, (worst, _))| *worst > 0.0));
        (!worst.is_empty()).then_some((metric, scores, worst))
    };
    let all = measurement.required().into_iter().chain(measurement.metrics());
    let Some((metric, scores, mut worst)) = all.filter(can_lead).find_map(shows_a_loss) else {
        return Vec::new();
    };
    worst.sort_by(|(_, a), (_, b)| b.0.total_cmp(&a.0).then(b.1.total_cmp(&a.1)));

    let arms = measurement.arms.iter().map(|arm| phrase::name(measurement, arm).to_owned());
    let row = |&(input, _): &(usize, _)| {
        let cell = |(rows, scores): (&Vec<Row>, &BTreeMap<usize, f64>)| {
            let score = scores.get(&input).map(|&score| (metric.print)(score));
            score.into_iter().chain(answers(rows, input)).collect::<Vec<_>>().join(" · ")
        };
        std::iter::once(name(input)).chain(rows.iter().zip(&scores).map(cell)).collect()
    };
    let header = std::iter::once("Input".to_owned()).chain(arms).collect();
    let table: Vec<_> = std::iter::once(header).chain(worst.iter().take(MOST_SHOWN).map(row)).collect();
    vec![
        Block::Subheading("Worst inputs".into()),
        Block::Paragraph(format!("By {}. {} has every input's scores.", metric.words, SCORES.file)),
        Block::Table(without_empty_columns(&table)),
    ]
}

fn scores(rows: &[Row], metric: &Metric) -> BTreeMap<usize, f64> {
    let score = |row: &Row| match &row.cells[..] {
        [Cell::Text(name), Cell::Number(score, _)] if *row.listing == SCORES && name == metric.name => {
            Some((row.input, *score))
        }
        _ => None,
    };
    rows.iter().filter_map(score).collect()
}

/// What the arm made of the input, where that is one text, such as a class or a transcript.
fn answers(rows: &[Row], input: usize) -> impl Iterator<Item = String> {
    rows.iter().filter(move |row| row.input == input).filter_map(|row| match &row.cells[..] {
        [Cell::Text(text)] => Some(format!("{} {text}", row.listing.columns[0])),
        _ => None,
    })
}
