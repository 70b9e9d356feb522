//! Splits a hand-kept report into its sections, each of which becomes an entry.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use anyhow::{Result, bail};
use regex::Regex;

use super::Imported;
use super::headings::{self, Form, Heading};

/// A section's id, such as `3`, `9b`, `4½` or `2.1`.
pub(crate) const SECTION_ID: &str = r"\p{N}[\p{N}\p{L}]*(?:\.\p{N}+\p{L}*)*";

static MARKED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(r"^[^\p{{L}}\p{{N}}]*§\s*(?<id>{SECTION_ID})[\s.:)]*(?<title>.*)")).expect("a constant")
});

/// For a report that cites `§3` but heads it `## 3. Title`. A year is not a section's number.
static NUMBERED: LazyLock<Regex> = LazyLock::new(|| {
    let id = r"(?<id>(?<number>[0-9]{1,3})[a-zA-Z]?[½¼¾⅓⅔]?(?:\.[0-9]+)*)";
    Regex::new(&format!(r"^{id}(?<stop>[.):]|\s+[-–—])?(?<title>\s.*|\b\p{{Lu}}.*)?$")).expect("a constant")
});

/// A diary's heading, such as `12 March 2025` or `12. Mar`, or a time of day.
static DATE: LazyLock<Regex> = LazyLock::new(|| {
    let months = "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?|\
                  nov(?:ember)?|dec(?:ember)?";
    let by_number = r"\.[0-9]{1,2}\.[0-9]{4}|:[0-9]{2}";
    Regex::new(&format!(r"(?i)^[0-9]{{1,2}}(?:\.?\s+(?:{months})(?:\W+[0-9]|\W*$)|{by_number})")).expect("a constant")
});

/// A heading that may begin a section.
#[derive(Clone)]
struct Start {
    offset: usize,
    form: Form,
    id: String,
    /// Whether what follows the id goes on as a sentence does, as in "2 threads" or "§1 still holds".
    runs_on: bool,
    /// Of a numbered heading: its id's first number, and whether a stop follows the id.
    number: Option<u32>,
    has_stop: bool,
}

fn starts<'a>(headings: impl IntoIterator<Item = &'a Heading>, pattern: &Regex) -> Vec<Start> {
    let start = |heading: &Heading| {
        let found = pattern.captures(&heading.text)?;
        let title = found.name("title").map(|title| title.as_str().trim_start()).filter(|title| !title.is_empty());
        Some(Start {
            offset: heading.offset,
            form: heading.form,
            id: found["id"].to_lowercase(),
            runs_on: title.unwrap_or(&heading.rest).starts_with(|first: char| first.is_lowercase() || first == ','),
            number: found.name("number").and_then(|number| number.as_str().parse().ok()),
            has_stop: found.name("stop").is_some(),
        })
    };
    headings.into_iter().filter_map(start).collect()
}

/// Those with a `§`. Bold text at the start of a line may only cite a section, so it yields to anything more like a heading.
fn marked(headings: &[Heading]) -> Vec<Start> {
    let all = starts(headings, &MARKED);
    let rank = |start: &Start| match start.form {
        Form::Level(_) => 0,
        Form::BoldLine => 1,
        Form::BoldStart if !start.runs_on => 2,
        Form::BoldStart => 3,
    };
    let mut best = HashMap::new();
    for start in &all {
        best.entry(&start.id).and_modify(|best| *best = rank(start).min(*best)).or_insert(rank(start));
    }
    let has_headings = all.iter().any(|start| rank(start) < 3) || !numbered(headings).is_empty();
    let is_kept = |start: &&Start| rank(start) == best[&start.id] && (rank(start) < 3 || !has_headings);
    all.iter().filter(is_kept).cloned().collect()
}

/// The numbered headings of the highest level that has any, and those under them that carry on their number, as 2.1 does.
fn numbered(headings: &[Heading]) -> Vec<Start> {
    let mut all = starts(headings.iter().filter(|heading| !DATE.is_match(&heading.text)), &NUMBERED);
    all.retain(|start| matches!(start.form, Form::Level(_)));
    // A page's title may begin with a count, as in "3 Models".
    if let [title, first, ..] = &all[..]
        && headings[0].offset == title.offset
        && !title.has_stop
        && first.id == "1"
        && headings[1..].iter().all(|heading| heading.form > title.form)
    {
        all.remove(0);
    }
    let stopped: HashSet<String> = all.iter().filter(|start| start.has_stop).map(|start| start.id.clone()).collect();
    let looks_numbered = |start: &Start| start.has_stop || (stopped.is_empty() && !start.runs_on);
    let level = |start: &Start| start.form;
    let top = all.iter().filter(|start| looks_numbered(start)).map(level).min();
    let Some(top) = top.or_else(|| all.iter().map(level).min()) else { return all };
    let mut current = None;
    all.retain(|start| {
        let is_part = start.number == current && start.id.parse::<u32>().is_err();
        let is_next = start.number == Some(current.map_or(1, |number: u32| number + 1)) && !stopped.contains(&start.id);
        let is_top = start.form == top && (looks_numbered(start) || is_next);
        current = if is_top { start.number } else { current };
        is_top || is_part
    });
    all
}

/// Each with the number of its first line. Together their texts are the whole of `text`.
pub fn sections(text: &str, source: &str) -> Result<Vec<(usize, Imported)>> {
    let headings = headings::find(text)?;
    let mut starts = marked(&headings);
    // Beside headings with a `§`, a numbered one is a section only where it stands level with them and lacks just the sign.
    let taken: HashSet<String> = starts.iter().map(|start| start.id.clone()).collect();
    let top = starts.iter().map(|start| start.form).min();
    let fits = |start: &Start| top.is_none_or(|top| start.form <= top && start.has_stop && !taken.contains(&start.id));
    starts.extend(numbered(&headings).into_iter().filter(fits));
    starts.sort_by_key(|start| start.offset);

    let begins = std::iter::once((0, None)).chain(starts.iter().map(|start| (start.offset, Some(&start.id))));
    let ends = starts.iter().map(|start| start.offset).chain([text.len()]);
    let (mut sections, mut line, mut lines) = (Vec::new(), 1, HashMap::new());
    for ((begin, id), end) in begins.zip(ends) {
        if let Some((id, first)) = id.and_then(|id| Some((id, lines.insert(id, line)?))) {
            bail!("lines {first} and {line} both begin §{id}, so a citation could mean either; give one another id");
        }
        let text = &text[begin..end];
        if !text.trim().is_empty() {
            sections.push((line, Imported { source: source.to_owned(), section: id.cloned(), text: text.to_owned() }));
        }
        line += text.matches('\n').count();
    }
    Ok(sections)
}
