//! The rows of delimited text, one at a time, each with its line.

use std::borrow::Cow;
use std::io::Read;

use anyhow::{Result, ensure};
use csv::{ReaderBuilder, StringRecord};

/// The delimiter of a table with one column, whose commas are text. Decoded text never holds it.
pub(crate) const NO_DELIMITER: u8 = 0;
/// What a spreadsheet can hold.
const MAX_COLUMNS: usize = 16_384;
/// Each cell costs eight bytes more while its row is read, so this bounds the memory for a row of empty cells.
const MAX_ROW_BYTES: usize = 16 << 20;
/// A spreadsheet may save its million rows as bare delimiters.
const MAX_BLANK_ROWS: usize = 2_000_000;

#[derive(Debug, Clone)]
pub struct Row {
    /// The line of the file on which it starts, from 1.
    pub line: usize,
    cells: StringRecord,
    /// How many cells are not empty.
    pub(super) filled: usize,
    pub(super) follows_blank: bool,
    pub(super) quotes: Quotes,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Quotes {
    None,
    Closed,
    /// A cell opens with a quote and does not end with one.
    Stray,
    /// A quoted cell holds line ends, and each of the row's lines would make a whole row by itself.
    AroundRows,
}

impl Row {
    /// Trimmed, and empty where the row is short.
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).unwrap_or("").trim()
    }

    pub fn cells(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(str::trim)
    }

    pub(super) fn width(&self) -> usize {
        self.cells.len()
    }

    pub(super) fn fits(&self, width: usize) -> bool {
        (width..self.width()).all(|column| self.cell(column).is_empty())
    }

    /// A header may start with `#` too, as NumPy writes it.
    pub(super) fn may_be_comment(&self) -> bool {
        self.cell(0).starts_with('#') && self.cell(0) != "#"
    }
}

/// The rows that are not blank. An error, for a limit, is the last item.
pub(crate) fn rows(text: &str, delimiter: u8, quoting: bool) -> impl Iterator<Item = Result<Row>> {
    let mut builder = ReaderBuilder::new();
    builder.has_headers(false).flexible(true).delimiter(delimiter).quoting(quoting);
    let mut reader = builder.from_reader(text.as_bytes().take(0));
    let (mut start, mut next_line, mut after_row, mut blanks) = (0, 1, 1, 0);
    let mut next = move || {
        let mut cells = StringRecord::new();
        loop {
            reader.get_mut().set_limit(MAX_ROW_BYTES as u64 + 1);
            // The source is in memory and is UTF-8, so only the limit can make this fail.
            let more = reader.read_record(&mut cells).unwrap_or(true);
            let end = text.ceil_char_boundary(reader.position().byte() as usize);
            let raw = &text[start..end];
            let written = raw.trim_start_matches('\n');
            let line = next_line + raw.len() - written.len();
            ensure!(
                raw.len() <= MAX_ROW_BYTES,
                "the row on line {line} is over the limit of {} MiB, or has a quote that does not close",
                MAX_ROW_BYTES >> 20
            );
            if !more {
                return Ok(None);
            }
            ensure!(
                cells.len() <= MAX_COLUMNS,
                "line {line} is over the limit of {MAX_COLUMNS} columns; keep only those that are needed"
            );
            (start, next_line) = (end, next_line + raw.matches('\n').count());
            let filled = cells.iter().filter(|cell| !cell.trim().is_empty()).count();
            if filled > 0 {
                let quotes = if quoting { quotes(written, &cells, delimiter) } else { Quotes::None };
                let follows_blank = line > std::mem::replace(&mut after_row, next_line);
                return Ok(Some(Row { line, cells, filled, follows_blank, quotes }));
            }
            blanks += 1;
            ensure!(blanks <= MAX_BLANK_ROWS, "it has over {MAX_BLANK_ROWS} empty rows; remove them");
        }
    };
    let mut failed = false;
    std::iter::from_fn(move || if failed { None } else { next().inspect_err(|_| failed = true).transpose() })
}

/// The `csv` crate never rejects a stray quote, and would join all the rows after one into a single cell.
fn quotes(written: &str, cells: &StringRecord, delimiter: u8) -> Quotes {
    if !written.contains('"') {
        return Quotes::None;
    }
    let (mut rest, mut quotes) = (written, Quotes::None);
    for cell in cells {
        let mut length = cell.len();
        if rest.starts_with('"') {
            let Some(quoted) = quoted_length(rest, delimiter) else { return Quotes::Stray };
            (length, quotes) = (quoted, Quotes::Closed);
        }
        rest = rest.get(length + 1..).unwrap_or("");
    }
    let lines = || written.lines().filter(|line| !line.trim().is_empty());
    let is_whole_row = |line: &str| line.split(char::from(delimiter)).count() == cells.len();
    if cells.len() > 1 && lines().nth(1).is_some() && lines().all(is_whole_row) { Quotes::AroundRows } else { quotes }
}

/// The length of the quoted cell that `text` starts with, if its closing quote ends the cell.
fn quoted_length(text: &str, delimiter: u8) -> Option<usize> {
    let mut rest = text.strip_prefix('"')?;
    loop {
        rest = rest.split_once('"')?.1;
        match rest.strip_prefix('"') {
            Some(after_pair) => rest = after_pair,
            None => break,
        }
    }
    let ends = [char::from(delimiter), '\n'];
    let rest = rest.trim_start_matches(|c: char| c.is_whitespace() && !ends.contains(&c));
    (rest.is_empty() || rest.starts_with(ends)).then_some(text.len() - rest.len())
}

/// People type `"a", "b"`, and to the `csv` crate a quote after a space is text.
pub(crate) fn without_spaces_before_quotes(text: &str, delimiter: u8) -> Cow<'_, str> {
    let ends = [char::from(delimiter), '\n'];
    if !text.contains('"') || !text.contains(ends[0]) || !text.contains(" \"") {
        return text.into();
    }
    let (mut rest, mut tight) = (text, String::with_capacity(text.len()));
    while !rest.is_empty() {
        let trimmed = rest.trim_start_matches(' ');
        let (cell, length) = match quoted_length(trimmed, delimiter) {
            Some(length) => (trimmed, length),
            None => (rest, rest.find(ends).unwrap_or(rest.len())),
        };
        let (with_end, after) = cell.split_at(cell.len().min(length + 1));
        tight.push_str(with_end);
        rest = after;
    }
    tight.into()
}
