//! Keeps each input's scores, and folds them into figures of accuracy. No output is kept.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexMap;

use super::intervals::Losses;
use super::metric::{CHANGES, Fold, Metric, SMOOTH, Scale};
use super::search::Search;
use super::{Cell, Figure, Listing, Row, tail};

pub(crate) static SCORES: Listing = Listing { file: "scores.csv", columns: &["figure", "score"] };

/// What one input adds to a figure: `part` of `whole`, as errors are of words. A plain value is a part of 1.
#[derive(Debug, Clone, Copy)]
struct Score {
    input: usize,
    part: f64,
    whole: f64,
}

impl Score {
    fn loss(&self, metric: &Metric) -> f64 {
        if metric.is_higher_better() { self.whole - self.part } else { self.part }
    }

    fn value(&self) -> f64 {
        self.part / self.whole
    }
}

#[derive(Debug, Clone, Default)]
pub struct Tally {
    figures: IndexMap<&'static Metric, Vec<Score>>,
    /// For a percentile, all the values of each input.
    values: IndexMap<&'static Metric, Vec<Arc<[f32]>>>,
    input: usize,
    blank: Option<Blank>,
    matches: Option<Matches>,
    sides: Option<Sides>,
    reading: Reading,
    drifts: Vec<f64>,
    pub rows: Vec<Row>,
    /// The queries that wait for documents.
    pub(crate) searches: Vec<Search>,
}

/// On which sides of a threshold values have fallen.
#[derive(Debug, Clone, Copy)]
struct Sides {
    seen: [bool; 2],
    /// All the inputs so far, in case one side stays empty.
    blank: Blank,
}

/// Which of two ways to read the outputs the tally holds.
#[derive(Debug, Clone, Default)]
enum Reading {
    #[default]
    Only,
    /// With the tally of the second way.
    First(Box<Tally>),
    Second,
}

/// Inputs on which the baseline gave nothing that another arm could agree with.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Blank {
    pub inputs: usize,
    /// What it gave, such as "a zero vector".
    pub what: &'static str,
}

/// How many of the baseline's boxes an arm had no match for.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Matches {
    pub missed: usize,
    pub of: usize,
    /// The input on which it missed most.
    pub worst_input: usize,
    most_missed: usize,
    /// Those that cover matched boxes alone.
    figures: &'static [&'static Metric],
}

impl Tally {
    /// Later values belong to this input.
    pub fn begin(&mut self, input: usize) {
        self.input = input;
    }

    pub(crate) fn input(&self) -> usize {
        self.input
    }

    /// Adds a value. With `None` the figure applies, but this input says nothing about it.
    pub fn add(&mut self, metric: &'static Metric, value: impl Into<Option<f64>>) {
        let value = value.into();
        self.add_part(metric, value.unwrap_or(0.0), value.map_or(0.0, |_| 1.0));
    }

    /// Adds to a figure that is the total of all parts ÷ the total of all wholes, as errors are of words.
    pub fn add_part(&mut self, metric: &'static Metric, part: f64, whole: f64) {
        let score = Score { input: self.input, part, whole };
        self.figures.entry(metric).or_default().extend((part != 0.0 || whole != 0.0).then_some(score));
    }

    /// Adds all of this input's values to a figure that is a percentile.
    pub fn add_each(&mut self, metric: &'static Metric, values: &[f64]) {
        let own = [values.iter().map(|&value| value as f32).collect()];
        self.add(metric, tail::percentile(&own));
        self.values.entry(metric).or_default().extend(own.into_iter().filter(|own| !own.is_empty()));
    }

    /// Notes, once for this input, that the baseline gave nothing to compare with.
    pub(crate) fn note_blank(&mut self, what: &'static str) {
        self.blank.get_or_insert(Blank { inputs: 0, what }).inputs += 1;
    }

    /// Notes, once for this input, whether values fell below and above a threshold that may not suit them. Any two
    /// arms agree on a threshold that separates nothing, so every figure is unknown until both sides have been seen.
    pub(crate) fn note_sides(&mut self, seen: [bool; 2], what: &'static str) {
        let sides = self.sides.get_or_insert(Sides { seen, blank: Blank { inputs: 0, what } });
        sides.seen = [0, 1].map(|side| sides.seen[side] || seen[side]);
        sides.blank.inputs += 1;
    }

    fn one_sided(&self) -> Option<Blank> {
        self.sides.filter(|sides| sides.seen.contains(&false)).map(|sides| sides.blank)
    }

    /// For outputs that can be read in two ways, of which a later input may rule the first out. `score` adds this input
    /// to a tally, in the first way or not. The figures are the first way's only if `first_fits` every input.
    pub(crate) fn either<E>(
        &mut self,
        first_fits: bool,
        score: impl Fn(bool, &mut Self) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut second = match std::mem::take(&mut self.reading) {
            Reading::Only => Box::new(self.clone()),
            Reading::First(second) => second,
            Reading::Second => {
                self.reading = Reading::Second;
                return score(false, self);
            }
        };
        second.begin(self.input);
        score(false, &mut second)?;
        if first_fits {
            self.reading = Reading::First(second);
            return score(true, self);
        }
        *self = Self { reading: Reading::Second, ..*second };
        Ok(())
    }

    /// Notes that `figures` leave out the boxes that were missed on this input.
    pub(crate) fn note_matches(&mut self, figures: &'static [&'static Metric], missed: usize, of: usize) {
        let matches = self.matches.get_or_insert(Matches { figures, ..Matches::default() });
        matches.missed += missed;
        matches.of += of;
        if missed > matches.most_missed {
            (matches.most_missed, matches.worst_input) = (missed, self.input);
        }
    }

    /// With most boxes missed, a figure of the matched ones would flatter the arm, so it is unknown.
    pub(crate) fn mostly_missed(&self) -> Option<Matches> {
        self.matches.filter(|matches| matches.missed * 2 > matches.of)
    }

    /// Adds a row for this input to a file of the run's folder.
    pub fn list(&mut self, listing: &'static Listing, cells: Vec<Cell>) {
        self.rows.push(Row { listing, input: self.input, cells });
    }

    pub(crate) fn blank(&self) -> Option<Blank> {
        self.one_sided().or(self.blank)
    }

    pub fn figures(&self) -> impl Iterator<Item = (&'static Metric, Figure)> {
        let unknown = self.mostly_missed().unwrap_or_default().figures;
        self.figures.iter().map(move |(&metric, scores)| {
            let is_unknown = unknown.contains(&metric) || self.one_sided().is_some();
            let figure = match self.values.get(metric) {
                _ if is_unknown => Figure::Unknown,
                Some(values) => tail::percentile(values).map_or(Figure::Unknown, Figure::number),
                None => fold(metric.fold, scores),
            };
            (metric, figure)
        })
    }

    /// Adds the figures that are changes against the `baseline`'s.
    pub(crate) fn add_changes(&mut self, baseline: &Self) {
        for (change, of) in CHANGES {
            self.figures.extend(self.losses_against(baseline, of).map(|scores| (change, scores)));
        }
    }

    /// One score for each input that counts.
    fn by_input(&self, metric: &'static Metric) -> Option<Vec<Score>> {
        let join = |own: &[Score]| Score {
            part: own.iter().map(|one| one.part).sum(),
            whole: own.iter().map(|one| one.whole).sum(),
            ..own[0]
        };
        Some(self.figures.get(metric)?.chunk_by(|a, b| a.input == b.input).map(join).collect())
    }

    /// What this arm loses on each input beyond what `other` does.
    fn losses_against(&self, other: &Self, metric: &'static Metric) -> Option<Vec<Score>> {
        let theirs: HashMap<_, _> = other.by_input(metric)?.into_iter().map(|score| (score.input, score)).collect();
        let against = |own: Score| Some(Score { part: own.loss(metric) - theirs.get(&own.input)?.loss(metric), ..own });
        // An arm has no score on the inputs that calibrated it.
        Some(self.by_input(metric)?.into_iter().filter_map(against).collect())
    }

    /// `None` for a figure that has no interval.
    pub(crate) fn losses(&self, metric: &'static Metric) -> Option<Losses> {
        let inputs: Vec<_> = self.by_input(metric)?.iter().map(|score| (score.loss(metric), score.whole)).collect();
        match metric.fold {
            _ if inputs.iter().all(|(_, whole)| *whole <= 0.0) => None,
            // Nothing is known of the range of a user's figure but what its values show.
            _ if metric.is_own()
                && inputs.iter().any(|(loss, whole)| *loss < 0.0 || (metric.is_higher_better() && loss > whole)) =>
            {
                Losses::student(&inputs)
            }
            Fold::Mean => Some(Losses::of(&inputs, counts_errors(metric, &inputs), metric.scale == Scale::Change)),
            Fold::Geometric => Losses::student(&inputs),
            Fold::P99 => tail::losses(self.values.get(metric)?),
            _ => None,
        }
    }

    /// The same for this arm's loss less the `other`'s.
    pub(crate) fn difference(&self, other: &Self, metric: &'static Metric) -> Option<Losses> {
        let inputs: Vec<_> =
            self.losses_against(other, metric)?.iter().map(|score| (score.part, score.whole)).collect();
        let differs = inputs.iter().any(|(loss, _)| *loss != 0.0);
        self.losses(metric)
            .map(|_| if differs { Losses::of(&inputs, counts_errors(metric, &inputs), true) } else { Losses::None })
    }

    /// Each input's value of a figure, for [`SCORES`].
    pub(crate) fn scores(&self, metric: &'static Metric) -> impl Iterator<Item = Row> {
        let inputs = self.figures.get(metric).into_iter().flat_map(|all| all.chunk_by(|a, b| a.input == b.input));
        inputs.filter_map(|scores| {
            let value = fold(metric.fold, scores).get()?;
            let decimals = if value.fract() == 0.0 { 0 } else { (7.0 - value.abs().log10().min(0.0)) as usize };
            let cells = vec![Cell::Text(metric.name.into()), Cell::Number(value, decimals)];
            Some(Row { listing: &SCORES, input: scores[0].input, cells })
        })
    }

    /// Adds how far this input's outputs are from the baseline's, whatever the task makes of them.
    pub(crate) fn add_drift(&mut self, drift: f64) {
        self.drifts.push(drift);
    }

    /// A loss that moves with every small change: the task's own if it has one, else the outputs' mean drift.
    pub(crate) fn smooth_loss(&self) -> Option<f64> {
        let own = self
            .figures()
            .find_map(|(metric, figure)| Some(metric.loss(figure.get().filter(|_| SMOOTH.contains(&metric))?)));
        own.or_else(|| (!self.drifts.is_empty()).then(|| self.drifts.iter().sum::<f64>() / self.drifts.len() as f64))
    }

    /// About how much worse a figure could come out on as many other inputs: the standard error of a mean, and for a
    /// worst value the gap between the two worst.
    pub(crate) fn spread(&self, metric: &'static Metric) -> f64 {
        let scores = self.figures.get(metric).map_or(&[][..], Vec::as_slice);
        match metric.fold {
            Fold::Mean | Fold::Geometric | Fold::P99 => {
                let scores = self.by_input(metric).unwrap_or_default();
                let (part, whole) =
                    scores.iter().fold((0.0, 0.0), |(part, whole), one| (part + one.part, whole + one.whole));
                let squares: f64 = scores.iter().map(|one| (one.part - one.whole * part / whole).powi(2)).sum();
                let scale = if metric.fold == Fold::Geometric { (part / whole).exp() } else { 1.0 };
                if whole > 0.0 { scale * squares.sqrt() / whole } else { 0.0 }
            }
            Fold::Min | Fold::Max => {
                let mut losses = Vec::from_iter(scores.iter().map(|score| metric.loss(score.value())));
                losses.sort_by(|a, b| b.total_cmp(a));
                if let [worst, next, ..] = losses[..] { worst - next } else { 0.0 }
            }
            Fold::Least | Fold::Count | Fold::All => 0.0,
        }
    }

    /// The inputs with the figure's lowest and highest values.
    pub(crate) fn extremes(&self, metric: &'static Metric) -> Option<(usize, usize)> {
        range(self.figures.get(metric)?).map(|(low, high)| (low.input, high.input))
    }
}

/// Whether an input can be wholly wrong, as it can for a share.
fn counts_errors(metric: &Metric, inputs: &[(f64, f64)]) -> bool {
    metric.is_share()
        || (metric.is_own() && inputs.iter().all(|(part, whole)| part.fract() == 0.0 && whole.fract() == 0.0))
}

/// The first of the lowest scores, and the first of the highest.
fn range(scores: &[Score]) -> Option<(&Score, &Score)> {
    let low = scores.iter().reduce(|low, score| if score.value() < low.value() { score } else { low })?;
    let high = scores.iter().reduce(|high, score| if score.value() > high.value() { score } else { high })?;
    Some((low, high))
}

fn fold(fold: Fold, scores: &[Score]) -> Figure {
    let (total, weight) = scores.iter().fold((0.0, 0.0), |(total, weight), one| (total + one.part, weight + one.whole));
    // A NaN, from arithmetic that overflowed, is no extreme but does reach the total.
    let Some((low, high)) = range(scores).filter(|_| !f64::is_nan(total)) else { return Figure::Unknown };
    match fold {
        Fold::Mean => Figure::number(total / weight),
        Fold::Min => Figure::number(low.value()),
        Fold::Geometric => Figure::number((total / weight).exp()),
        // Only one input's percentile is folded.
        Fold::Max | Fold::P99 => Figure::number(high.value()),
        Fold::Least => Figure::Count(low.value() as u64),
        Fold::Count => Figure::Count(total as u64),
        Fold::All => Figure::Flag(low.value() == 1.0),
    }
}
