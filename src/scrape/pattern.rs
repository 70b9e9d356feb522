//! The user's patterns, and what they find in one line.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use regex::{Captures, Regex};

use super::clean::wording;
use super::quantity::{self, Doubt, Group, Hint, Pinned, Quantity};
use super::shape::{Loosen, Shape};

const UNITS: [(&str, f64); 4] = [("s", 1e9), ("ms", 1e6), ("us", 1e3), ("ns", 1.0)];

pub(crate) const EXAMPLE: &str = r"(?<arm>\w+) took (?<ms>[\d.]+) ms";

/// Finds timings. A line that differs from it only in padding, or in the form of its number or unit, is found too.
#[derive(Debug, Clone)]
pub struct Pattern {
    exact: Regex,
    loose: Regex,
    /// The groups for a time: name, unit and sides.
    times: Vec<(&'static str, f64, Pinned)>,
    has_unit: bool,
    arm: Pinned,
    earlier: Option<ArmPattern>,
}

/// Finds the line that names the arm of the timings after it.
#[derive(Debug, Clone)]
pub struct ArmPattern {
    exact: Regex,
    /// For a line of the same words, with padding or with a name that the group does not take.
    others: Option<(Regex, Regex)>,
    arm: Pinned,
}

/// An arm's name as the group holds it, and the whole word that the group is in.
pub(crate) struct Name<'a> {
    pub held: &'a str,
    pub whole: &'a str,
}

pub(crate) struct Timing<'a> {
    /// `None` where an earlier line names the arm.
    pub arm: Option<Name<'a>>,
    pub time: Result<Quantity, Doubt>,
    /// For a time that no unit follows.
    pub hint: Option<Hint>,
    /// Whether the pattern matches as it is written.
    pub exact: bool,
    /// The `wording` of the line before the match, and between the arm and the time.
    pub lead: u32,
    pub between: u32,
    /// Of the time, with its unit.
    pub place: Range<usize>,
    pub ends_line: bool,
    /// Whether the pattern spells out what follows the time.
    pub pinned: bool,
}

fn has_group(regex: &Regex, group: &str) -> bool {
    regex.capture_names().any(|name| name == Some(group))
}

impl Pattern {
    pub fn new(text: &str, earlier: Option<ArmPattern>) -> Result<Self> {
        let exact = Regex::new(text).context("the pattern is not a valid regular expression")?;
        let shape = Shape::of(text)?;
        let units = UNITS.into_iter().filter(|(name, _)| has_group(&exact, name));
        let times: Vec<_> = units.map(|(name, ns)| (name, ns, shape.pinned(name))).collect();
        let names_arm = has_group(&exact, "arm");
        ensure!(!names_arm || earlier.is_none(), "both patterns have a group named `arm`; keep it in one");
        ensure!(
            !times.is_empty() && (names_arm || earlier.is_some()),
            "the pattern needs a group named `arm`, and one named `s`, `ms`, `us` or `ns`, as in '{EXAMPLE}'; where an \
             earlier line names the arm, match that with --arm-pattern, or `arm_pattern` in a plan"
        );
        let loose = shape.loose(Loosen::Time).context("the pattern is too large")?;
        Ok(Self { exact, loose, times, has_unit: shape.has_unit(), arm: shape.pinned("arm"), earlier })
    }

    pub(super) fn as_str(&self) -> &str {
        self.exact.as_str()
    }

    pub(super) fn earlier(&self) -> Option<&ArmPattern> {
        self.earlier.as_ref()
    }

    /// Every timing in `text` whose time starts at or after `message`, which is where logcat's header ends.
    pub(super) fn find<'a>(&self, text: &'a str, message: usize) -> Vec<Timing<'a>> {
        let (mut timings, mut from) = (Vec::<Timing>::new(), 0);
        // The next exact match, once it has been looked for.
        let mut ahead = None::<Option<Captures>>;
        while from < text.len() && self.loose.is_match_at(text, from) {
            ahead.take_if(|found| found.as_ref().is_some_and(|found| found.get_match().start() < from));
            let exact = ahead.get_or_insert_with(|| self.exact.captures_at(text, from)).as_ref();
            // A timing that the pattern only just misses may come before one that it matches.
            let before = exact.map_or(text.len(), |found| found.get_match().start());
            let has_digit = text[from..before].contains(|next: char| next.is_ascii_digit());
            let loose = (exact.is_none() || has_digit).then(|| self.loose.captures_at(text, from)).flatten();
            let loose = loose.as_ref().filter(|found| found.get_match().end() <= before).map(|found| (found, false));
            let Some((found, is_exact)) = loose.or(exact.map(|found| (found, true))) else { break };
            let timing = self.timing(text, found, is_exact, timings.is_empty());
            let end = timing.as_ref().map_or(0, |timing| timing.place.end).max(found.get_match().end());
            from = text.ceil_char_boundary(end.max(from + 1));
            // After a time with a unit, a bare number is something else, such as a size.
            let has_unit = |timing: &Timing| timing.time.ok().map(|time| time.has_unit);
            let is_other =
                |timing: &Timing| timings.first().and_then(has_unit) == Some(true) && has_unit(timing) == Some(false);
            let timing = timing.filter(|timing| timing.place.start >= message && !is_other(timing));
            timings.extend(timing);
            if timings.len() > MOST_ON_A_LINE {
                break;
            }
        }
        timings
    }

    fn timing<'a>(&self, text: &'a str, found: &Captures, exact: bool, is_first: bool) -> Option<Timing<'a>> {
        let held = |&(name, unit_ns, pinned): &(&str, f64, Pinned)| {
            Some((found.name(name).filter(|group| !group.is_empty())?.range(), unit_ns, pinned))
        };
        let (range, unit_ns, pinned) = self.times.iter().filter_map(held).min_by_key(|(range, ..)| range.start)?;
        let arm = found.name("arm").map(|arm| arm.range()).filter(|arm| !text[arm.clone()].trim().is_empty());
        if arm.is_none() && self.earlier.is_none() {
            return None;
        }
        // The time cannot reach into the arm's name.
        let from = arm.as_ref().map(|arm| arm.end).filter(|&end| end <= range.start).unwrap_or(0);
        let to = arm.as_ref().map(|arm| arm.start).filter(|&start| start >= range.end).unwrap_or(text.len());
        let match_end = found.get_match().end() - from;
        let group =
            Group { text: &text[from..to], range: range.start - from..range.end - from, match_end, pinned, unit_ns };
        let (mut time, place) = match group.read() {
            Ok((time, place)) => (Ok(time), place.start + from..place.end + from),
            Err(doubt) => (Err(doubt), range.clone()),
        };
        if time.is_ok() && self.times.iter().filter_map(held).any(|(other, ..)| other.start >= place.end) {
            time = Err(Doubt::TwoTimes);
        }
        let rest = text[place.end..].trim_start();
        let ends_line = matches!(rest, "" | "." | "," | "m" | "n" | "u" | "µ");
        if !exact {
            time = self.missed(time, rest, ends_line)?;
        }
        let bare = time.ok().filter(|time| !time.has_unit);
        let hint = bare.and_then(|time| quantity::hint(&text[from..place.start], &text[place.end..to], time.unit_ns));
        let between = match &arm {
            Some(arm) => text.get(arm.end..place.start).or(text.get(place.end..arm.start)),
            None => text.get(found.get_match().start()..place.start),
        };
        let lead = if is_first { &text[..found.get_match().start()] } else { "" };
        let arm = arm.map(|arm| {
            let (start, end) = if arm.start < place.start {
                (0, place.start.max(arm.end))
            } else {
                (place.end.min(arm.start), text.len())
            };
            name(&text[start..end], arm.start - start..arm.end - start, self.arm)
        });
        let (lead, between) = (wording(lead), wording(between.unwrap_or_default()));
        Some(Timing { arm, time, hint, exact, lead, between, place, ends_line, pinned: pinned.after })
    }

    /// What to make of a line that only the looser pattern matches; `None` if it is about something else.
    fn missed(&self, time: Result<Quantity, Doubt>, rest: &str, ends_line: bool) -> Option<Result<Quantity, Doubt>> {
        let unit_follows = quantity::unit(rest).is_some();
        match time {
            Ok(time) if time.has_unit || !self.has_unit => Some(Ok(time)),
            Ok(_) if ends_line => Some(Err(Doubt::Cut)),
            Ok(_) => quantity::may_be_unit(rest).then_some(Err(Doubt::UnknownUnit)),
            Err(_) if self.has_unit => unit_follows.then_some(time),
            // `inf` may be only the start of a word.
            Err(_) => (unit_follows || !rest.starts_with(char::is_alphabetic)).then_some(time),
        }
    }
}

/// Far more than a line of timings has, and few enough that one long line cannot fill the memory.
pub(crate) const MOST_ON_A_LINE: usize = 10_000;

impl ArmPattern {
    pub fn new(text: &str) -> Result<Self> {
        let exact = Regex::new(text).context("the arm's pattern is not a valid regular expression")?;
        ensure!(has_group(&exact, "arm"), r"the arm's pattern needs a group named `arm`, as in 'model: (?<arm>\S+)'");
        let shape = Shape::of(text)?;
        let others = || Ok::<_, anyhow::Error>((shape.loose(Loosen::Time)?, shape.loose(Loosen::Arm)?));
        Ok(Self { exact, others: shape.has_words().then(others).transpose()?, arm: shape.pinned("arm") })
    }

    pub(super) fn find<'a>(&self, text: &'a str) -> Option<Name<'a>> {
        let mut patterns = [&self.exact].into_iter().chain(self.others.as_ref().map(|(padded, _)| padded));
        let arm = patterns.find(|pattern| pattern.is_match(text))?.captures(text)?.name("arm")?;
        Some(name(text, arm.range(), self.arm)).filter(|name| !name.held.is_empty())
    }

    /// Whether the line has the pattern's words, whatever name it gives.
    pub(super) fn names_any(&self, text: &str) -> bool {
        self.others.as_ref().is_some_and(|(_, any)| any.is_match(text))
    }
}

fn name(text: &str, range: Range<usize>, pinned: Pinned) -> Name<'_> {
    let joins = |character| matches!(character, '-' | '.' | '/' | '\\' | '+' | '@');
    let in_name = |character: char| character.is_alphanumeric() || character == '_' || joins(character);
    let start = if pinned.before { range.start } else { text[..range.start].trim_end_matches(in_name).len() };
    let end = if pinned.after { range.end } else { text.len() - text[range.end..].trim_start_matches(in_name).len() };
    Name { held: text[range].trim(), whole: text[start..end].trim().trim_matches(joins) }
}
