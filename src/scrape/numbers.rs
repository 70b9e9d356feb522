//! Settles whether the mark in a number such as `1.247` or `1,247` is for decimals or thousands, by its log's others.

use std::collections::BTreeMap;

use anyhow::{Result, bail};

use super::found::Found;
use super::quantity::{Marks, Quantity};
use crate::analysis::stats::median;

/// The two readings are a thousandfold apart, and one is taken that is within this factor of the arm's other times.
const NEAR_ITS_OWN: f64 = 3.0;
/// The same for other arms' times, where they have the other mark for decimals.
const NEAR_OTHERS: f64 = 10.0;

/// Each line's time and the step of its last digit, in nanoseconds. Every line must hold a time.
pub(crate) fn resolve(lines: &[&Found]) -> Result<Vec<(f64, f64)>> {
    let (points, commas) = (marks_thousands(lines, b'.')?, marks_thousands(lines, b',')?);
    let read = |(_, time): (&Found, Quantity)| {
        let is_thousands = time.marks.either.is_some_and(|mark| if mark == b'.' { points } else { commas });
        let factor = if is_thousands { 1000.0 } else { 1.0 };
        (time.ns * factor, f64::from(time.step_ns) * factor)
    };
    let mut read_times = Vec::with_capacity(lines.len());
    read_times.extend(times(lines).map(read));
    Ok(read_times)
}

fn times<'a>(lines: &[&'a Found]) -> impl Iterator<Item = (&'a Found, Quantity)> {
    lines.iter().filter_map(|&found| Some((found, found.time.ok()?)))
}

fn within(factor: f64, a: f64, b: f64) -> bool {
    a <= b * factor && b <= a * factor
}

fn marks_thousands(lines: &[&Found], mark: u8) -> Result<bool> {
    let is_open = |time: &Quantity| time.marks.either == Some(mark);
    let Some((first, example)) = times(lines).find(|(_, time)| is_open(time)) else { return Ok(false) };
    let mut decimals = times(lines).any(|(_, time)| time.marks.decimal == Some(mark));
    let mut thousands = times(lines).any(|(_, time)| time.marks.thousands == Some(mark));
    if decimals != thousands {
        return Ok(thousands);
    }
    // Where every number is open, both readings give the same ratios. A writer who moves on to a larger unit, as from
    // `900 ms` to `1.132 s`, has no need of thousands in it.
    let smallest =
        times(lines).filter(|(_, time)| is_open(time)).map(|(_, time)| time.unit_ns).fold(f32::MAX, f32::min);
    if !decimals
        && times(lines).all(|(_, time)| is_open(&time) || time.marks == Marks::default() && time.unit_ns < smallest)
    {
        return Ok(false);
    }

    let mut arms = BTreeMap::<u16, (Vec<f64>, Vec<f64>)>::new();
    for (found, time) in times(lines).filter(|(_, time)| is_open(time) || time.marks.either.is_none()) {
        let (open, clear) = arms.entry(found.arm).or_default();
        if is_open(&time) { open } else { clear }.push(time.ns);
    }
    let typical = |times: &[f64]| median(times.iter().copied());
    let has_other_decimals = times(lines).any(|(_, time)| time.marks.decimal.is_some_and(|other| other != mark));
    let all_clear = median(arms.values().flat_map(|(_, clear)| clear).copied());
    for (open, clear) in arms.values().filter(|(open, _)| !open.is_empty()) {
        let (open, clear) = (typical(open), typical(clear));
        decimals |= within(NEAR_ITS_OWN, open, clear);
        thousands |= within(NEAR_ITS_OWN, open * 1000.0, clear)
            || has_other_decimals && within(NEAR_OTHERS, open * 1000.0, all_clear);
    }
    if decimals == thousands {
        let text =
            format!("{:.3}", example.ns / f64::from(example.unit_ns)).replace('.', &char::from(mark).to_string());
        bail!(
            "line {}: the {} in {text} could mark decimals or thousands, and the other times do not show which; log \
             every time with two decimals",
            first.line,
            if mark == b'.' { "point" } else { "comma" }
        );
    }
    Ok(thousands)
}
