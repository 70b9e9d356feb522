//! What a pattern has found in a log, before any of it is taken for a pass.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::clean::{excerpt, wording};
use super::nearest::holds_a_time;
use super::quantity::{Doubt, Hint, Quantity};

/// More are a sign that the group `arm` catches something else, such as a frame's number.
pub(crate) const MOST_ARMS: usize = 64;

/// This many numbers around one name count its passes or launches. Fewer may be models' sizes or versions.
const COUNTER: usize = 10;

#[derive(Default)]
pub(crate) struct Harvest {
    pub names: IndexMap<String, Named>,
    pub found: Vec<Found>,
    /// The first line with each arm, wording and doubt.
    pub quotes: HashMap<(u16, u32, Doubt), String>,
    /// How many timings no earlier line gave an arm, and the first one's line.
    pub unnamed: Option<(u64, u64)>,
}

/// A timing, or a line that looks like one.
#[derive(Clone, Copy)]
pub(crate) struct Found {
    pub line: u32,
    pub launch: u32,
    pub arm: u16,
    pub time: Result<Quantity, Doubt>,
    pub hint: Option<Hint>,
    pub exact: bool,
    pub pinned: bool,
    pub ends_line: bool,
    pub may_be_cut: bool,
    /// Of the time as it was printed.
    pub length: u8,
    /// The `wording` of the tag and of the words before the match, and of those between the arm and the time.
    pub lead: u32,
    pub between: u32,
}

/// What the group `arm` held.
pub(crate) struct Named {
    /// The first few words that it was part of, each with its first line, and the first of another wording.
    pub wholes: Vec<(usize, String)>,
    /// How many lines hold this name and a time, but no timing of the pattern's; and the last one's number and text.
    pub missed: (usize, usize, String),
}

impl Harvest {
    /// Takes a line in which the pattern finds nothing.
    pub(crate) fn note_missed(&mut self, number: usize, line: &str) {
        if self.names.is_empty() || !holds_a_time(line) {
            return;
        }
        let in_name = |character: char| character.is_alphanumeric() || character == '_';
        for (name, named) in self.names.iter_mut().take(MOST_ARMS) {
            let is_whole = |(at, _)| !line[..at].ends_with(in_name) && !line[at + name.len()..].starts_with(in_name);
            if line.match_indices(name.as_str()).any(is_whole) {
                named.missed = (named.missed.0 + 1, number, excerpt(line));
            }
        }
    }
}

impl Named {
    pub(crate) fn add(&mut self, line: usize, whole: &str) {
        if self.wholes.iter().any(|(_, known)| known == whole) {
            return;
        }
        let has_room = self.wholes.len() < COUNTER || self.wholes.len() == COUNTER && self.is_reworded(whole);
        self.wholes.extend(has_room.then(|| (line, whole.to_owned())));
    }

    fn is_reworded(&self, whole: &str) -> bool {
        wording(whole) != wording(&self.wholes[0].1)
    }

    /// A second name that the group was part of. Many that differ only in digits, as `run7-fp32` does, hold a counter.
    pub(crate) fn second_name(&self) -> Option<&(usize, String)> {
        self.wholes[1..].iter().find(|(_, whole)| self.wholes.len() < COUNTER || self.is_reworded(whole))
    }
}
