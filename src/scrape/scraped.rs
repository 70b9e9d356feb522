//! Gathers what a pattern finds in a log, line by line. A saved log and a running app go through the same steps.

use std::collections::HashMap;

use anyhow::{Result, bail, ensure};

use super::clean::{excerpt, wording};
use super::found::{Found, Harvest, Named};
use super::nearest::Unmatched;
use super::passes;
use super::pattern::{MOST_ON_A_LINE, Name, Pattern};
use crate::analysis::logged::Log;

/// Each is held in memory, and this many leave room to judge them within a gigabyte.
pub(crate) const MOST_TIMINGS: usize = 4_000_000;
const MOST_PROCESSES: usize = 1_000_000;

/// Of arms, and of all else that the pattern happens to match.
const MOST_NAMES: usize = 4096;

/// Android cuts a message at about 4,000 bytes, and Unity at about 1,000.
const MAY_BE_CUT: usize = 1000;

/// A line of a log, after `clean`.
#[derive(Clone, Copy, Default)]
pub(crate) struct Source<'a> {
    pub number: usize,
    /// Each process is a launch.
    pub process: Option<u32>,
    pub tag: &'a str,
    pub message: &'a str,
    /// With logcat's header, if it has one. The pattern is tried on this where the message has no timing.
    pub whole: Option<&'a str>,
    /// Whether the log ends inside it.
    pub is_open: bool,
}

#[derive(Default)]
struct Process {
    launch: Option<u32>,
    /// That an earlier line named, and whether it has a timing since.
    arm: Option<(u16, bool)>,
}

/// What a pattern has found so far.
pub struct Scraped<'a> {
    pattern: &'a Pattern,
    harvest: Harvest,
    processes: HashMap<Option<u32>, Process>,
    launches: u32,
    unmatched: Unmatched,
    heard: usize,
}

impl<'a> Scraped<'a> {
    pub fn new(pattern: &'a Pattern) -> Self {
        let (harvest, processes, unmatched) = Default::default();
        Self { pattern, harvest, processes, launches: 0, unmatched, heard: 0 }
    }

    /// Takes a running app's message. Lines are numbered across its launches.
    pub fn hear(&mut self, launch: usize, message: &str) -> Result<usize> {
        self.heard += 1;
        self.take(Source { number: self.heard, process: Some(launch as u32), message, ..Source::default() })
    }

    /// Takes all the messages of one launch, and gives how many timings they hold.
    pub(crate) fn hear_all(&mut self, launch: usize, messages: &[String]) -> Result<usize> {
        messages.iter().map(|message| self.hear(launch, message)).sum()
    }

    /// Gives how many timings the line holds.
    pub(super) fn take(&mut self, line: Source) -> Result<usize> {
        self.follow_arm(line)?;
        let (mut text, mut timings) = (line.message, self.pattern.find(line.message, 0));
        if let Some(whole) = line.whole.filter(|_| timings.is_empty()) {
            let message = whole.len().saturating_sub(line.message.len());
            let message = if whole.ends_with(line.message) { message } else { whole.find(line.message).unwrap_or(0) };
            (text, timings) = (whole, self.pattern.find(whole, message));
        }
        if timings.is_empty() && self.harvest.found.is_empty() {
            self.unmatched.add(line.message);
        } else if timings.is_empty() {
            self.harvest.note_missed(line.number, line.message);
        }
        ensure!(
            timings.len() <= MOST_ON_A_LINE,
            "line {} holds over {MOST_ON_A_LINE} timings; log one a line",
            line.number
        );
        let before = self.harvest.found.len();
        for timing in timings {
            let arm = match &timing.arm {
                Some(name) => Some(self.arm(name, line.number)?),
                None => self.process(line.process)?.arm.as_mut().map(|(arm, is_timed)| {
                    *is_timed = true;
                    *arm
                }),
            };
            let Some(arm) = arm else {
                self.harvest.unnamed.get_or_insert((0, line.number as u64)).0 += 1;
                continue;
            };
            let next = self.launches;
            let launch = *self.process(line.process)?.launch.get_or_insert(next);
            self.launches = next.max(launch + 1);
            ensure!(
                self.harvest.found.len() < MOST_TIMINGS,
                "it is over the limit of {MOST_TIMINGS} timings; use a part of it"
            );
            if let Some(doubt) = timing.time.err().filter(|_| self.harvest.quotes.len() < MOST_NAMES) {
                self.harvest.quotes.entry((arm, timing.between, doubt)).or_insert_with(|| excerpt(text));
            }
            self.harvest.found.push(Found {
                line: line.number as u32,
                launch,
                arm,
                time: timing.time,
                hint: timing.hint,
                exact: timing.exact,
                pinned: timing.pinned,
                ends_line: timing.ends_line,
                may_be_cut: timing.ends_line && (line.is_open || line.message.len() >= MAY_BE_CUT),
                length: timing.place.len().try_into().unwrap_or(u8::MAX),
                lead: timing.lead ^ wording(line.tag).rotate_left(16),
                between: timing.between,
            });
        }
        Ok(self.harvest.found.len() - before)
    }

    /// Notes the arm that a line names for the process's later timings.
    fn follow_arm(&mut self, line: Source) -> Result<()> {
        let Some(pattern) = self.pattern.earlier() else { return Ok(()) };
        if let Some(name) = pattern.find(line.message).or_else(|| pattern.find(line.whole?)) {
            let arm = self.arm(&name, line.number)?;
            self.process(line.process)?.arm = Some((arm, false));
        } else if pattern.names_any(line.message) {
            // What follows belongs to an arm that the pattern does not take.
            self.process(line.process)?.arm.take_if(|(_, is_timed)| *is_timed);
        }
        Ok(())
    }

    fn process(&mut self, id: Option<u32>) -> Result<&mut Process> {
        ensure!(
            self.processes.len() <= MOST_PROCESSES,
            "it is over the limit of {MOST_PROCESSES} launches; use a part of it"
        );
        Ok(self.processes.entry(id).or_default())
    }

    fn arm(&mut self, name: &Name, line: usize) -> Result<u16> {
        // A name this long is refused if it is an arm's, so its end is not needed.
        let (held, whole) = (start(name.held), start(name.whole));
        if let Some((index, _, named)) = self.harvest.names.get_full_mut(held) {
            named.add(line, whole);
            return Ok(index as u16);
        }
        if self.harvest.names.len() >= MOST_NAMES {
            return Err(passes::too_many_arms(held));
        }
        Ok(self
            .harvest
            .names
            .insert_full(held.to_owned(), Named { wholes: vec![(line, whole.to_owned())], missed: Default::default() })
            .0 as u16)
    }

    pub(super) fn has_timed(&self, process: Option<u32>) -> bool {
        self.processes.get(&process).is_some_and(|process| process.launch.is_some())
    }

    pub fn log(&self) -> Result<Log> {
        if !self.harvest.found.is_empty() {
            return passes::of(&self.harvest);
        }
        if let Some((_, line)) = self.harvest.unnamed {
            bail!("line {line} holds a timing, but the arm's pattern matches no earlier line of its process");
        }
        let lines = self.unmatched.nearest(self.pattern.as_str());
        ensure!(!lines.is_empty(), "the pattern matches nothing, and no line holds a number");
        bail!("the pattern matches nothing; the nearest lines are:\n  {}", lines.join("\n  "))
    }
}

fn start(name: &str) -> &str {
    &name[..name.floor_char_boundary(1024)]
}
