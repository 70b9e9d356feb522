//! Finds a table's delimiter, and tells its header from the titles above it and the data below.

use std::cmp::Reverse;
use std::collections::HashSet;

use anyhow::{Context, Result, bail};
use unicode_normalization::UnicodeNormalization;

use super::rows::{NO_DELIMITER, Row, rows, without_spaces_before_quotes};

pub(crate) const DELIMITERS: [u8; 5] = [b',', b';', b'\t', b'|', NO_DELIMITER];
/// The header is sought among this many rows: titles and notes above it take a few.
pub(crate) const HEADER_ROWS: usize = 10;
/// The rows that are looked at to tell whether a delimiter splits them evenly.
pub(crate) const SAMPLE_ROWS: usize = 50;
/// Each delimiter is tried on no more than this. A header of the most columns that are allowed fits.
const SAMPLE_BYTES: usize = 1 << 19;
pub(crate) const ID_COLUMNS: &[&str] = &["id", "idx", "index"];
/// A longer cell is no column's name.
const MAX_NAME_BYTES: usize = 1000;

/// The names by which a header is known.
pub(crate) struct Names {
    /// The header probably has one of these.
    expected: HashSet<String>,
    /// It may have these too.
    beside: HashSet<String>,
}

impl Names {
    pub(crate) fn new(expected: &[&str], beside: &[&str]) -> Self {
        let keys = |names: &[&str]| names.iter().filter_map(|name| key(name)).collect();
        Self { expected: keys(expected), beside: keys(&[beside, ID_COLUMNS].concat()) }
    }

    /// How many known names these cells hold, if an expected one is among them.
    pub(crate) fn count<'a>(&self, cells: impl Iterator<Item = &'a str>) -> usize {
        let is_known = |key: &String| self.expected.contains(key) || self.beside.contains(key);
        let known: HashSet<_> = cells.filter_map(key).filter(is_known).collect();
        if known.is_disjoint(&self.expected) { 0 } else { known.len() }
    }
}

/// Names are the same whatever their letter case and whatever parts their words.
pub(crate) fn key(name: &str) -> Option<String> {
    let letters = name.trim_start_matches('#').nfkc().filter(|&c| !c.is_whitespace() && c != '_' && c != '-');
    (1..=MAX_NAME_BYTES).contains(&name.len()).then(|| letters.flat_map(char::to_lowercase).collect())
}

pub(crate) struct Found {
    pub delimiter: u8,
    pub line: usize,
    /// How many rows above it are not blank.
    pub titles: usize,
}

/// A row that may be the header. The fields are in order of weight, and the greatest candidate wins.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    has_expected_name: bool,
    splits_evenly: bool,
    has_two_known_names: bool,
    is_no_comment: bool,
    /// With no name to go by, a row of one cell is likelier a title.
    is_unknown_but_wide: bool,
    line: Reverse<usize>,
    width: usize,
    /// Where no delimiter splits the header, this puts `NO_DELIMITER` first.
    is_whole_line: bool,
    delimiter: u8,
    index: usize,
    filled: usize,
    follows_blank: bool,
}

pub(crate) fn find(text: &str, delimiters: &[u8], names: &Names) -> Result<Found> {
    let blank = text.len() - text.trim_start().len();
    let text = &text[..text.floor_char_boundary(blank + SAMPLE_BYTES)];
    let (mut all, mut over_limit) = (Vec::new(), None);
    let mut sample_by = |delimiter| -> Vec<Row> {
        let tight = without_spaces_before_quotes(text, delimiter);
        let read = rows(&tight, delimiter, true).take(SAMPLE_ROWS);
        read.filter_map(|row| row.map_err(|error| _ = over_limit.get_or_insert(error)).ok()).collect()
    };
    for &delimiter in delimiters {
        all.extend(candidates(&sample_by(delimiter), delimiter, names));
    }
    let best = all.iter().max();
    let sample = best.filter(|best| best.index > 0).map(|best| sample_by(best.delimiter));
    // A row may be over a limit only because the delimiter was the wrong one.
    if let Some(error) = over_limit.filter(|_| best.is_none_or(|best| !best.has_expected_name)) {
        return Err(error);
    }
    let best = best.context("it is empty; add a header and rows")?;
    let line = best.line.0;
    if let Some(rival) = all.iter().find(|other| other.rivals(best)) {
        bail!("line {line} and line {} may each be the header; remove what stands above the header", rival.line.0);
    }
    if let Some(row) = sample.as_deref().and_then(|sample| data_above(sample, best, names)) {
        bail!(
            "line {line} looks like the header, but line {} above it looks like part of the table; put the header \
             first, and start any note above it with `#`",
            row.line
        );
    }
    Ok(Found { delimiter: best.delimiter, line, titles: best.index })
}

fn candidates(sample: &[Row], delimiter: u8, names: &Names) -> Vec<Candidate> {
    let candidate = |(index, row): (usize, &Row)| {
        let (above, below) = (&sample[..index], &sample[index + 1..]);
        let (width, known) = (row.width(), names.count(row.cells()));
        // Otherwise the rows above are data, and so is this one.
        let under_titles = row.follows_blank || above.iter().all(|title| is_slighter(title, row.filled.max(2)));
        let repeats = above.iter().any(|other| other.cells().eq(row.cells()));
        let as_wide = below.iter().filter(|other| other.width() >= width && other.fits(width)).count();
        ((under_titles || known > 1) && !repeats).then(|| Candidate {
            has_expected_name: known > 0,
            splits_evenly: 2 * as_wide > below.len() || sample.len() == 1,
            has_two_known_names: known > 1,
            is_no_comment: !row.may_be_comment(),
            is_unknown_but_wide: known == 0 && row.filled > 1,
            line: Reverse(row.line),
            width,
            is_whole_line: delimiter == NO_DELIMITER,
            delimiter,
            index,
            filled: row.filled,
            follows_blank: row.follows_blank,
        })
    };
    sample.iter().enumerate().take(HEADER_ROWS).filter_map(candidate).collect()
}

fn is_slighter(title: &Row, filled: usize) -> bool {
    title.may_be_comment() || title.filled < filled
}

impl Candidate {
    /// Whether `best` may be a title such as `Input,reviews.xlsx`, and this row the header.
    fn rivals(&self, best: &Self) -> bool {
        let stands_out = self.filled > best.filled || (self.follows_blank && self.filled > 1);
        let is_as_good = self.has_expected_name && self.splits_evenly && self.is_no_comment;
        !best.has_two_known_names && self.line.0 > best.line.0 && is_as_good && stands_out
    }
}

/// A row above the header that would be lost if it were taken for a title.
fn data_above<'a>(sample: &'a [Row], header: &Candidate, names: &Names) -> Option<&'a Row> {
    if !header.has_expected_name || (header.follows_blank && header.has_two_known_names) {
        return None;
    }
    let (above, below) = (&sample[..header.index], &sample[header.index + 1..]);
    let mut full = above.iter().filter(|row| !is_slighter(row, header.filled));
    if header.filled == 1 {
        // Nothing tells a title from a text, so only a lone line passes for one.
        return full.nth(1).filter(|_| !header.follows_blank);
    }
    let is_like_data = |row: &Row| {
        let like_below = |column| below.iter().any(|other| are_alike(row.cell(column), other.cell(column)));
        (0..header.width).any(like_below)
    };
    full.find(|row| names.count(row.cells()) > 0 || is_like_data(row))
}

/// Whether two cells look as if they came from one column of labels or of numbers.
pub(crate) fn are_alike(left: &str, right: &str) -> bool {
    let is_number = |cell: &str| cell.parse::<i64>().is_ok();
    (left == right && !left.is_empty()) || (is_number(left) && is_number(right))
}
