//! Folds what is seen on each input into figures of accuracy. No output is kept.

use indexmap::IndexMap;

use super::{Cell, Figure, Listing, Row};

/// How a figure's values on single inputs become one value.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fold {
    Mean,
    Min,
    Max,
    /// The least, as a whole number.
    Least,
    /// The total, as a whole number.
    Count,
    /// True if every value is 1.
    All,
}

#[derive(Debug, Clone, Copy)]
struct Extreme {
    value: f64,
    input: usize,
}

#[derive(Debug, Clone)]
struct Running {
    fold: Fold,
    total: f64,
    weight: f64,
    /// The lowest and the highest value.
    range: Option<(Extreme, Extreme)>,
}

#[derive(Debug, Clone, Default)]
pub struct Tally {
    figures: IndexMap<&'static str, Running>,
    input: usize,
    blank: Option<Blank>,
    matches: Option<Matches>,
    pub rows: Vec<Row>,
}

/// Inputs on which the baseline gave nothing that another arm could agree with.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Blank {
    pub inputs: usize,
    /// What it gave, such as "a zero vector".
    pub what: &'static str,
}

/// How many of the baseline's boxes an arm had no match for.
#[derive(Debug, Clone, Copy, Default)]
pub struct Matches {
    pub missed: usize,
    pub of: usize,
    /// The input on which it missed most.
    pub worst_input: usize,
    most_missed: usize,
    /// Those that cover matched boxes alone.
    figures: &'static [&'static str],
}

impl Tally {
    /// Later values belong to this input.
    pub fn begin(&mut self, input: usize) {
        self.input = input;
    }

    /// Adds a value. With `None` the figure applies, but this input says nothing about it.
    pub fn add(&mut self, figure: &'static str, fold: Fold, value: impl Into<Option<f64>>) {
        let value = value.into();
        self.weigh(figure, fold, value.unwrap_or(0.0), value.map_or(0.0, |_| 1.0));
    }

    /// Adds to a figure that is the total of all parts ÷ the total of all wholes, as errors are of words.
    pub fn add_part(&mut self, figure: &'static str, part: f64, whole: f64) {
        self.weigh(figure, Fold::Mean, part, whole);
    }

    fn weigh(&mut self, figure: &'static str, fold: Fold, part: f64, whole: f64) {
        let running = self.figures.entry(figure).or_insert(Running { fold, total: 0.0, weight: 0.0, range: None });
        if part == 0.0 && whole == 0.0 {
            return;
        }
        running.total += part;
        running.weight += whole;
        let value = part / whole;
        let new = Extreme { value, input: self.input };
        let (low, high) = running.range.get_or_insert((new, new));
        if value < low.value {
            *low = new;
        }
        if value > high.value {
            *high = new;
        }
    }

    /// Notes, once for this input, that the baseline gave nothing to compare with.
    pub fn note_blank(&mut self, what: &'static str) {
        self.blank.get_or_insert(Blank { inputs: 0, what }).inputs += 1;
    }

    /// Notes that `figures` leave out the boxes that were missed on this input.
    pub fn note_matches(&mut self, figures: &'static [&'static str], missed: usize, of: usize) {
        let matches = self.matches.get_or_insert(Matches { figures, ..Matches::default() });
        matches.missed += missed;
        matches.of += of;
        if missed > matches.most_missed {
            (matches.most_missed, matches.worst_input) = (missed, self.input);
        }
    }

    /// With most boxes missed, a figure of the matched ones would flatter the arm, so it is unknown.
    pub fn mostly_missed(&self) -> Option<Matches> {
        self.matches.filter(|matches| matches.missed * 2 > matches.of)
    }

    /// Adds a row for this input to a file of the run's folder.
    pub fn list(&mut self, listing: &'static Listing, cells: Vec<Cell>) {
        self.rows.push(Row { listing, input: self.input, cells });
    }

    pub fn blank(&self) -> Option<Blank> {
        self.blank
    }

    pub fn figures(&self) -> impl Iterator<Item = (&'static str, Figure)> {
        let unknown = self.mostly_missed().unwrap_or_default().figures;
        self.figures
            .iter()
            .map(|(&name, running)| (name, if unknown.contains(&name) { Figure::Unknown } else { running.figure() }))
    }

    /// The inputs with the figure's lowest and highest values.
    pub fn extremes(&self, figure: &str) -> Option<(usize, usize)> {
        self.figures.get(figure)?.range.map(|(low, high)| (low.input, high.input))
    }
}

impl Running {
    fn figure(&self) -> Figure {
        // A NaN, from arithmetic that overflowed, is no extreme but does reach the total.
        let Some((low, high)) = self.range.filter(|_| !self.total.is_nan()) else { return Figure::Unknown };
        match self.fold {
            Fold::Mean => Figure::number(self.total / self.weight),
            Fold::Min => Figure::number(low.value),
            Fold::Max => Figure::number(high.value),
            Fold::Least => Figure::Count(low.value as u64),
            Fold::Count => Figure::Count(self.total as u64),
            Fold::All => Figure::Flag(low.value == 1.0),
        }
    }
}
