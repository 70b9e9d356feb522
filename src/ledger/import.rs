//! Splits a hand-kept report into its sections, each of which becomes an entry.

use std::sync::LazyLock;

use anyhow::{Result, bail};
use regex::Regex;

use super::Imported;

/// A section's id, such as `3`, `9b`, `4½` or `2.1`.
pub const SECTION_ID: &str = r"\p{N}[\p{N}\p{L}]*(?:\.\p{N}+\p{L}*)*";

static MARKED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(r"^ {{0,3}}(?:#{{1,6}}\s+[*_]*|\*\*)§\s*({SECTION_ID})")).expect("a constant")
});

/// For a report that cites `§3` but heads it `## 3. Title`. A year is not a section's number.
static NUMBERED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^ {0,3}#{1,6}\s+[*_]*([0-9]{1,3}[a-zA-Z]?[½¼¾⅓⅔]?(?:\.[0-9]+)*)(?:[.):]?\s|[.):]?$)")
        .expect("a constant")
});

/// Each with the number of its first line. Together their texts are the whole of `text`.
pub fn sections(text: &str, source: &str) -> Result<Vec<(usize, Imported)>> {
    let marked = split(text, source, &MARKED);
    let sections = if marked.iter().any(|(_, imported)| imported.section.is_some()) {
        marked
    } else {
        split(text, source, &NUMBERED)
    };
    for (at, (line, imported)) in sections.iter().enumerate() {
        let earlier = sections[..at].iter().find(|(_, other)| other.section == imported.section);
        if let (Some((first, _)), Some(id)) = (earlier, &imported.section) {
            bail!("lines {first} and {line} both begin §{id}, so a citation could mean either; give one another id");
        }
    }
    Ok(sections)
}

fn split(text: &str, source: &str, heading: &Regex) -> Vec<(usize, Imported)> {
    let (mut sections, mut fence) = (Vec::<(usize, Imported)>::new(), None::<&str>);
    for (number, line) in (1..).zip(text.split_inclusive('\n')) {
        let section = heading.captures(line).filter(|_| fence.is_none()).map(|found| found[1].to_lowercase());
        if let Some(mark) = ["```", "~~~"].into_iter().find(|mark| line.trim_start().starts_with(mark)) {
            fence = fence.map_or(Some(mark), |open| (open != mark).then_some(open));
        }
        match sections.last_mut() {
            Some((_, current)) if section.is_none() => current.text.push_str(line),
            _ => sections.push((number, Imported { source: source.to_owned(), section, text: line.to_owned() })),
        }
    }
    sections.retain(|(_, imported)| !imported.text.trim().is_empty());
    sections
}
