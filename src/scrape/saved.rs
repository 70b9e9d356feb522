//! Reads the timings in a saved logcat or player log.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::clean::{clean, excerpt};
use super::jobs::Jobs;
use super::logcat::{Line, Parser};
use super::scraped::Source;
use super::{Pattern, Scraped, lines, studio};
use crate::analysis::logged::Log;

/// Of the tags that are counted to suggest one, and of the processes whose lost lines are.
const MOST_COUNTED: usize = 100_000;

enum Reader<'a> {
    Pattern(Box<Scraped<'a>>),
    Records(Jobs),
}

struct Saved<'a> {
    tag: Option<&'a str>,
    reader: Reader<'a>,
    any_line: bool,
    /// How many lines each other tag has, until a line has the one that is wanted.
    other_tags: Option<HashMap<String, usize>>,
    lost: HashMap<Option<u32>, u64>,
    /// The last line if it held a timing, and how many copies of it the log then said that it folded.
    last: Option<(Line, u64)>,
}

/// Also gives how many lines of the timed processes the log says that it left out.
pub fn read_saved(path: &Path, tag: Option<&str>, pattern: Option<&Pattern>) -> Result<(Log, u64)> {
    let file = lines::open(path)?;
    let reader =
        pattern.map_or(Reader::Records(Jobs::default()), |pattern| Reader::Pattern(Scraped::new(pattern).into()));
    let other_tags = tag.map(|_| HashMap::new());
    let mut saved = Saved { tag, reader, any_line: false, other_tags, lost: HashMap::new(), last: None };
    if studio::is_export(&file)? {
        studio::each(&file, |number, line| saved.take(number, line, None, false))?;
        return saved.finish().context("in Android Studio's export, each of whose messages counts as a line");
    }
    let mut parser = Parser::default();
    lines::each(lines::text(&file)?, |number, text, is_open| {
        let Some(line) = parser.take(text) else { return Ok(()) };
        let whole = (line.pid.is_some() || line.tag.is_some()).then(|| clean(text.trim_end()));
        saved.take(number, line, whole.as_deref().map(str::trim_end), is_open)
    })?;
    saved.finish()
}

impl Saved<'_> {
    fn take(&mut self, number: usize, line: Line, whole: Option<&str>, is_open: bool) -> Result<()> {
        self.any_line = true;
        let last = self.last.take();
        if let Some(count) = line.lost() {
            if self.lost.len() < MOST_COUNTED {
                let total = self.lost.entry(line.pid).or_default();
                *total = total.saturating_add(count);
            }
            let is_copied = |(last, _): &(Line, u64)| line.stands_for_copies() && last.pid == line.pid;
            self.last = last.filter(is_copied).map(|(last, _)| (last, count));
            return Ok(());
        }
        if self.tag.is_some() && line.tag.as_deref() != self.tag {
            if let Some((tags, tag)) = self.other_tags.as_mut().filter(|tags| tags.len() < MOST_COUNTED).zip(line.tag) {
                *tags.entry(excerpt(&tag)).or_default() += 1;
            }
            return Ok(());
        }
        self.other_tags = None;
        let scraped = match &mut self.reader {
            Reader::Records(jobs) => return jobs.add(&line.message),
            Reader::Pattern(scraped) => scraped,
        };
        // Android keeps the first and the last of a run of equal lines, so those between are known.
        let copies = last.filter(|(last, _)| *last == line).map_or(0, |(_, copies)| copies);
        if let Some(lost) = self.lost.get_mut(&line.pid) {
            *lost = lost.saturating_sub(copies);
        }
        let tag = line.tag.as_deref().unwrap_or_default();
        let source = Source { number, process: line.pid, tag, message: &line.message, whole, is_open };
        for _ in 0..=copies {
            if scraped.take(source)? == 0 {
                return Ok(());
            }
        }
        self.last = Some((line, 0));
        Ok(())
    }

    fn finish(self) -> Result<(Log, u64)> {
        ensure!(self.any_line, "it is empty");
        if let Some((tags, tag)) = self.other_tags.zip(self.tag) {
            ensure!(!tags.is_empty(), "its lines have no tags, so leave out --tag");
            let mut tags: Vec<_> = tags.into_iter().collect();
            tags.sort_by_key(|(name, count)| {
                (!name.eq_ignore_ascii_case(tag), std::cmp::Reverse(*count), name.clone())
            });
            let names: Vec<_> = tags.into_iter().take(8).map(|(name, _)| name).collect();
            bail!("no line has the tag `{tag}`; it has {}", names.join(", "));
        }
        match self.reader {
            Reader::Records(jobs) => Ok((jobs.log()?, 0)),
            Reader::Pattern(scraped) => {
                let lost = self.lost.iter().filter(|(process, _)| scraped.has_timed(**process));
                Ok((scraped.log()?, lost.fold(0, |sum, (_, &count)| count.saturating_add(sum))))
            }
        }
    }
}
