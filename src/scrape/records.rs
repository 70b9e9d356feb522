//! Gathers one job's records from a log, which may lose, cut or repeat them.

use std::collections::BTreeMap;

use anyhow::{Result, bail};

use crate::wire::{Line, Record};

#[derive(Default)]
pub struct Gathered(BTreeMap<u64, Line>);

impl Gathered {
    /// Says whether the record is new.
    pub fn add(&mut self, line: Line) -> bool {
        self.0.insert(line.seq, line).is_none()
    }

    /// Takes this job's whole records from some text. A cut one is left out, and so is missed later.
    pub(crate) fn add_text(&mut self, job: &str, text: &str) -> bool {
        let lines = text.lines().filter_map(|line| Line::parse(line)?.ok()).filter(|line| line.job == job);
        lines.map(|line| self.add(line)).filter(|&is_new| is_new).count() > 0
    }

    pub fn last(&self) -> Option<&Record> {
        self.0.values().next_back().map(|line| &line.record)
    }

    pub(crate) fn has_end(&self) -> bool {
        matches!(self.last(), Some(Record::End { .. }))
    }

    /// All records so far, in order, unless any before the last is missing.
    pub fn without_gaps(&self) -> Result<impl Iterator<Item = &Line>> {
        if let Some((first, _)) = (0..).zip(self.0.keys()).find(|(due, seq)| due != *seq) {
            let total = self.0.keys().next_back().map_or(0, |last| last.saturating_add(1));
            bail!("{} of {total} records were lost or cut, from number {first} on", total - self.0.len() as u64);
        }
        Ok(self.0.values())
    }
}
