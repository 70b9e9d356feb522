//! From all that a pattern found to the arms' passes. What one line leaves open is settled by the others, or refused.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Error, Result, anyhow, bail, ensure};

use super::clean::excerpt;
use super::found::{Found, Harvest, MOST_ARMS};
use super::quantity::{Doubt, Neighbour};
use super::{names, numbers, step};
use crate::analysis::Finding;
use crate::analysis::logged::{Log, Pass};
use crate::analysis::stats::median;

/// A name is no arm's when two others have this many times its lines.
const FAR_MORE: usize = 4;

/// Of an arm's lines, one in this many may be cut short. More could be the slow ones, whose numbers are longer.
const LINES_PER_CUT: usize = 50;

/// Two kinds of line time different things when their medians differ by this factor.
const APART: f64 = 1.5;

/// Durations in turns do not rise this often without falling once.
const RISES_OF_A_CLOCK: usize = 10;

pub(crate) fn too_many_arms(name: &str) -> Error {
    anyhow!(
        "the group `arm` has matched over {MOST_ARMS} names, and should match only an arm's; it reads: {}",
        excerpt(name)
    )
}

/// The lines that are still taken for passes, and those that no longer are.
struct Kept<'a> {
    lines: Vec<&'a Found>,
    /// How many, and the first one's number.
    left_out: Option<(u64, u64)>,
}

impl Kept<'_> {
    fn leave_out(&mut self, is_no_pass: impl Fn(&Found) -> bool) {
        self.lines.retain(|found| {
            if is_no_pass(found) {
                let (count, first) = self.left_out.get_or_insert((0, u64::MAX));
                (*count, *first) = (*count + 1, (*first).min(found.line.into()));
                return false;
            }
            true
        });
    }
}

pub(crate) fn of(harvest: &Harvest) -> Result<Log> {
    let mut kept = Kept { lines: harvest.found.iter().collect(), left_out: harvest.unnamed };
    // Under a wildcard, a line that the pattern only just misses may have other words, and time something else.
    let wordings: HashSet<_> = kept.lines.iter().filter(|found| found.exact).map(|found| found.between).collect();
    kept.leave_out(|found| !found.exact && !wordings.is_empty() && !wordings.contains(&found.between));
    let strays = strays(&kept.lines, harvest.names.len());
    kept.leave_out(|found| strays[usize::from(found.arm)]);
    settle_doubts(&mut kept, harvest)?;
    ensure_one_unit(&kept.lines)?;
    ensure_none_missed(&kept.lines, harvest)?;

    let (mut arms, mut index) = (Vec::new(), vec![None; harvest.names.len()]);
    for found in &kept.lines {
        index[usize::from(found.arm)].get_or_insert_with(|| {
            arms.extend(harvest.names.get_index(found.arm.into()));
            arms.len() - 1
        });
    }
    if let Some((name, _)) = arms.get(MOST_ARMS) {
        return Err(too_many_arms(name));
    }
    for (held, named) in &arms {
        if let Some((line, other)) = named.second_name() {
            bail!(
                "line {line}: the group `arm` begins or ends inside a name, so different names would count as one arm; \
                 let it take the whole name, as (?<arm>\\S+) does; it reads: `{}` in both `{}` and `{}`",
                excerpt(held),
                excerpt(&named.wholes[0].1),
                excerpt(other)
            );
        }
    }

    let times = numbers::resolve(&kept.lines)?;
    let pass = |(found, &(ns, _)): (&&Found, &(f64, f64))| Pass {
        launch: found.launch as usize,
        arm: index[usize::from(found.arm)].unwrap_or_default(),
        ns,
        warm_up: false,
    };
    let passes: Vec<_> = kept.lines.iter().zip(&times).map(pass).collect();
    ensure_one_kind(&kept.lines, &passes)?;
    ensure!(
        !is_a_clock(&passes),
        "from line {} on, the times only ever rise, so they are timestamps, counts or a running total; put the words \
         before each pass's duration in the pattern",
        kept.lines[0].line
    );
    Ok(Log {
        steps_ns: step::of_arms(arms.len(), passes.iter().zip(&times).map(|(pass, &time)| (pass.arm, time))),
        arms: names::fit_to_publish(arms.iter().map(|(name, _)| name.as_str()))?,
        passes,
        left_out: kept.left_out.map(|(count, first)| Finding::LinesLeftOut { count, first }),
    })
}

/// For each name, whether it takes no turns with the arms, as a total, a load or a garbage collection does not.
fn strays(lines: &[&Found], names: usize) -> Vec<bool> {
    let (mut counts, mut turns, mut launches) = (vec![0; names], vec![0; names], HashSet::new());
    let mut once_a_launch = vec![true; names];
    for turn in lines.chunk_by(|a, b| (a.arm, a.launch) == (b.arm, b.launch)) {
        let arm = usize::from(turn[0].arm);
        counts[arm] += turn.len();
        turns[arm] += 1;
        once_a_launch[arm] = once_a_launch[arm] && turn.len() == 1 && launches.insert((arm, turn[0].launch));
    }
    let second_most = |counts: &[usize]| {
        let mut sorted = counts.to_vec();
        sorted.sort_unstable();
        sorted.into_iter().nth_back(1).unwrap_or(0)
    };
    let (usual_count, usual_turns) = (second_most(&counts), second_most(&turns));
    // An arm that is run for a fixed time has few passes if it is slow, but as many turns as the others.
    let is_stray = |arm: usize| {
        counts[arm] * FAR_MORE <= usual_count && (turns[arm] * FAR_MORE <= usual_turns || once_a_launch[arm])
    };
    (0..names).map(is_stray).collect()
}

/// Leaves out the odd line that is cut short, and refuses any other whose time cannot be read.
fn settle_doubts(kept: &mut Kept, harvest: &Harvest) -> Result<()> {
    let any_has_unit = kept.lines.iter().any(|found| found.time.is_ok_and(|time| time.has_unit));
    let (mut shortest, mut counts) = (vec![None::<u8>; harvest.names.len()], vec![0; harvest.names.len()]);
    for found in &kept.lines {
        counts[usize::from(found.arm)] += 1;
        if !found.may_be_cut && found.time.is_ok() {
            let length = shortest[usize::from(found.arm)].get_or_insert(found.length);
            *length = found.length.min(*length);
        }
    }
    let has_column =
        kept.lines.iter().any(|found| found.time.is_ok_and(|time| time.neighbour == Some(Neighbour::Column)));
    let doubt = |found: &Found| match found.time {
        Ok(time) if time.neighbour == Some(Neighbour::MayBeThousands) && !has_column => Some(Doubt::Spaced),
        Err(_) if found.may_be_cut && found.length <= 1 => Some(Doubt::Cut),
        Err(doubt) => Some(doubt),
        Ok(time) if time.has_unit || found.pinned => None,
        Ok(_) if any_has_unit => Some(if found.ends_line { Doubt::Cut } else { Doubt::UnknownUnit }),
        Ok(_) => {
            let is_short = shortest[usize::from(found.arm)].is_some_and(|length| found.length < length);
            (found.may_be_cut && is_short).then_some(Doubt::Cut)
        }
    };
    let mut cuts = vec![0; harvest.names.len()];
    for found in &kept.lines {
        let (Some(doubt), arm) = (doubt(found), usize::from(found.arm)) else { continue };
        cuts[arm] += 1;
        if doubt != Doubt::Cut || cuts[arm] > (counts[arm] / LINES_PER_CUT).max(1) || counts[arm] == 1 {
            let quote = harvest.quotes.get(&(found.arm, found.between, doubt)).filter(|_| doubt != Doubt::Cut);
            let quote = quote.map(|text| format!("; it reads: {text}")).unwrap_or_default();
            bail!("line {}: {}{quote}", found.line, doubt.cause());
        }
    }
    kept.leave_out(|found| doubt(found).is_some());
    Ok(())
}

/// A unit that stands apart from its number is not read, so it must not change.
fn ensure_one_unit(lines: &[&Found]) -> Result<()> {
    let mut hinted = lines.iter().filter(|found| found.hint.is_some());
    let Some(first) = hinted.next() else { return Ok(()) };
    let Some(other) = hinted.find(|found| found.hint != first.hint) else { return Ok(()) };
    bail!(
        "lines {} and {} name different units near their times; give the pattern a group for each, as in \
         '(?:ms=(?<ms>[\\d.]+)|us=(?<us>[\\d.]+))', or log one unit throughout",
        first.line,
        other.line
    )
}

/// Refuses an arm that is short of passes by about as many lines as name it, with a time, in other words. An app may
/// word its slow passes differently. Lines that all arms have alike, such as those of another stage, do not count.
fn ensure_none_missed(lines: &[&Found], harvest: &Harvest) -> Result<()> {
    let mut counts = BTreeMap::<usize, usize>::new();
    lines.iter().for_each(|found| *counts.entry(found.arm.into()).or_default() += 1);
    let Some((&fullest, &most)) = counts.iter().max_by_key(|(_, count)| **count) else { return Ok(()) };
    for (&arm, &count) in &counts {
        let Some((name, named)) = harvest.names.get_index(arm) else { continue };
        let ((missed, line, text), short) = (&named.missed, most - count);
        let more = missed.saturating_sub(harvest.names[fullest].missed.0);
        ensure!(
            short <= (most / LINES_PER_CUT).max(1) || more * 2 < short || more > short * 2,
            "line {line}: `{}` has {short} passes fewer than another arm, and {missed} lines that give it a time in other \
             words; let the pattern match those too; it reads: {text}",
            excerpt(name)
        );
    }
    Ok(())
}

/// Refuses an arm whose lines come in two wordings, about as often as each other and with times far apart: two
/// models or two stages, which the pattern does not tell apart.
fn ensure_one_kind(lines: &[&Found], passes: &[Pass]) -> Result<()> {
    let mut kinds = BTreeMap::<_, (u32, Vec<f64>)>::new();
    for (found, pass) in lines.iter().zip(passes) {
        kinds.entry((pass.arm, found.lead, found.between)).or_insert((found.line, Vec::new())).1.push(pass.ns);
        // So many wordings are names of inputs, not kinds of line.
        if kinds.len() > 16 * MOST_ARMS {
            return Ok(());
        }
    }
    let summary =
        |((arm, ..), (line, times)): ((usize, u32, u32), (u32, Vec<f64>))| (arm, line, times.len(), median(times));
    let kinds: Vec<_> = kinds.into_iter().map(summary).collect();
    for own in kinds.chunk_by(|a, b| a.0 == b.0) {
        let total: usize = own.iter().map(|&(_, _, count, _)| count).sum();
        let common = || own.iter().filter(|&&(_, _, count, _)| count >= 3 && count * 5 >= total);
        for &(_, line, count, time) in common() {
            let differs = |&&(_, _, others, other_time): &&(usize, u32, usize, f64)| {
                count.abs_diff(others) * 5 <= count && other_time > time * APART
            };
            if let Some(&(_, other, ..)) = common().find(differs) {
                bail!(
                    "lines {} and {} name one arm, but differ in their tags or words, and lines like them take very \
                     different times; choose one kind with --tag or the pattern's words, or take those words into the \
                     group `arm`",
                    line.min(other),
                    line.max(other)
                );
            }
        }
    }
    Ok(())
}

/// Whether the times keep rising from one arm to the next, and never fall within a launch.
fn is_a_clock(passes: &[Pass]) -> bool {
    let steps = || passes.windows(2).filter(|pair| pair[0].launch == pair[1].launch);
    let rises = |pair: &&[Pass]| pair[0].ns < pair[1].ns;
    let most_in_a_launch = || {
        let launches = passes.chunk_by(|a, b| a.launch == b.launch);
        launches.map(|launch| launch.windows(2).filter(rises).filter(|pair| pair[0].arm != pair[1].arm).count()).max()
    };
    steps().all(|pair| pair[0].ns <= pair[1].ns) && most_in_a_launch() >= Some(RISES_OF_A_CLOCK)
}
