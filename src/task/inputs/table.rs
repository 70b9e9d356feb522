//! CSV and TSV as spreadsheets and people write them: finds the delimiter and the header, and numbers the rows.

use std::cmp::Reverse;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use csv::{ReaderBuilder, StringRecord};

use super::read_text;

/// The delimiter of a table with one column, whose commas are text. Decoded text never holds it.
const NO_DELIMITER: u8 = 0;
const DELIMITERS: [u8; 4] = [b',', b';', b'\t', NO_DELIMITER];
/// The header is sought among this many rows: titles and notes above it take a few.
const HEADER_ROWS: usize = 10;
/// The rows that are looked at to tell whether a delimiter splits them evenly.
const SAMPLE_ROWS: usize = 50;
/// About what a spreadsheet can hold. Bounds memory for a file of very short rows.
pub const MAX_ROWS: usize = 1_000_000;

#[derive(Debug)]
pub struct Table {
    pub header: Row,
    /// Without blank rows and repeats of the header.
    pub rows: Vec<Row>,
}

#[derive(Debug, Clone)]
pub struct Row {
    /// The line of the file on which it starts, from 1.
    pub line: usize,
    cells: StringRecord,
    follows_blank: bool,
    /// Whether each cell that opens with a quote also ends with one.
    well_quoted: bool,
}

impl Row {
    /// Trimmed, and empty where the row is short.
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).unwrap_or("").trim()
    }

    pub fn cells(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(str::trim)
    }

    fn fits(&self, width: usize) -> bool {
        self.cells().skip(width).all(str::is_empty)
    }

    fn filled(&self) -> usize {
        self.cells().filter(|cell| !cell.is_empty()).count()
    }
}

impl Table {
    /// `expected` holds names of which the header probably has one; they tell it from a title.
    pub fn read(path: &Path, expected: &[&str]) -> Result<Self> {
        Self::parse(&read_text(path)?, expected).with_context(|| format!("cannot read {}", path.display()))
    }

    /// The same for decoded text.
    pub fn parse(text: &str, expected: &[&str]) -> Result<Self> {
        let (stated, text) = stated_delimiter(unfenced(text));
        let delimiters = stated.map_or(DELIMITERS.to_vec(), |delimiter| vec![delimiter]);
        let candidates = delimiters.into_iter().filter_map(|delimiter| best_header(text, delimiter, expected));
        let Some(Candidate { delimiter, line, .. }) = candidates.max() else {
            bail!("it is empty; add a header and rows")
        };
        let read = |quoting| rows(text, delimiter, quoting).skip_while(|row| row.line < line.0).take(MAX_ROWS + 2);
        let mut all: Vec<_> = read(true).collect();
        // Many tab-separated files know no quoting, and their quotes are text.
        if delimiter == b'\t' && all.iter().any(|row| !row.well_quoted) {
            all = read(false).collect();
        }
        ensure!(all.len() <= MAX_ROWS + 1, "it has over {MAX_ROWS} rows; use a sample of it");
        let width = all.first().map_or(0, |header| header.cells.len());
        for row in &all {
            ensure!(
                row.well_quoted,
                "line {} has a quote that does not close at the end of its cell; put the whole cell in quotes, and \
                 write each quote inside it twice",
                row.line
            );
            ensure!(
                row.fits(width),
                "line {} has {} cells, but the header on line {} has {width}; put quotes around text that holds {:?}",
                row.line,
                row.cells.len(),
                line.0,
                char::from(delimiter)
            );
        }
        let mut all = all.into_iter();
        let header = all.next().context("it has no header; add one that names the columns")?;
        let rows = all.filter(|row| width == 1 || !row.cells().eq(header.cells())).collect();
        Ok(Self { header, rows })
    }

    /// The column with the first of these names that the header has, in any letter case.
    pub fn column(&self, names: &[&str]) -> Result<Option<usize>> {
        for name in names {
            let mut found = self.header.cells().enumerate().filter(|(_, cell)| same_name(cell, name));
            match (found.next(), found.next()) {
                (Some((column, _)), None) => return Ok(Some(column)),
                (Some(_), Some(_)) => {
                    return Err(anyhow!("line {} has two columns called {name:?}; rename one", self.header.line));
                }
                _ => {}
            }
        }
        Ok(None)
    }

    /// The header's names, for a message.
    pub fn listed_columns(&self) -> String {
        /// Enough to recognise the table without flooding the terminal.
        const SHOWN: usize = 20;
        const NAME_CHARACTERS: usize = 40;
        let names = self.header.cells().filter(|name| !name.is_empty()).take(SHOWN);
        let names: Vec<_> = names.map(|name| format!("{:?}", format!("{name:.NAME_CHARACTERS$}"))).collect();
        names.join(", ") + if self.header.filled() > SHOWN { ", …" } else { "" }
    }
}

/// Names are the same whatever their letter case and whatever parts their words.
fn same_name(left: &str, right: &str) -> bool {
    let words = |name: &str| name.to_lowercase().replace(['_', '-'], " ").split_whitespace().collect::<String>();
    words(left) == words(right)
}

/// A table pasted with its Markdown fence. The opening line's end stays, so that lines keep their numbers.
fn unfenced(text: &str) -> &str {
    let inside = text.strip_prefix("```").and_then(|rest| rest.trim_end().strip_suffix("```"));
    inside.map_or(text, |inside| inside.trim_start_matches(|c| c != '\n'))
}

/// Excel's first line `sep=;`. The text that remains keeps that line's end, so that its lines keep their numbers.
fn stated_delimiter(text: &str) -> (Option<u8>, &str) {
    let (first, rest) = text.split_at(text.find('\n').unwrap_or(text.len()));
    match first.trim_matches(['"', ' ']).to_ascii_lowercase().as_bytes() {
        [b's', b'e', b'p', b'=', delimiter, padding @ ..] if padding.iter().all(|byte| byte == delimiter) => {
            (Some(*delimiter), rest)
        }
        _ => (None, text),
    }
}

/// A row that may be the header. The fields are in order of weight, and the greatest candidate wins.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    has_expected_name: bool,
    splits_evenly: bool,
    has_several_names: bool,
    line: Reverse<usize>,
    width: usize,
    /// Where no delimiter splits the header, this puts `NO_DELIMITER` first.
    is_whole_line: bool,
    delimiter: u8,
}

fn best_header(text: &str, delimiter: u8, expected: &[&str]) -> Option<Candidate> {
    let sample: Vec<_> = rows(text, delimiter, true).take(SAMPLE_ROWS).collect();
    let candidates = sample.iter().enumerate().take(HEADER_ROWS).filter_map(|(index, row)| {
        let (above, below) = (&sample[..index], &sample[index + 1..]);
        let (width, filled) = (row.cells.len(), row.filled());
        // Otherwise the rows above are data, and so is this one.
        let under_titles = row.follows_blank || above.iter().all(|title| title.filled() < filled.max(2));
        let as_wide = below.iter().filter(|other| other.cells.len() >= width && other.fits(width)).count();
        under_titles.then(|| Candidate {
            has_expected_name: row.cells().any(|cell| expected.iter().any(|name| same_name(cell, name))),
            splits_evenly: 2 * as_wide > below.len() || sample.len() == 1,
            has_several_names: filled > 1,
            line: Reverse(row.line),
            width,
            is_whole_line: delimiter == NO_DELIMITER,
            delimiter,
        })
    });
    candidates.max()
}

/// The rows that are not blank.
fn rows(text: &str, delimiter: u8, quoting: bool) -> impl Iterator<Item = Row> {
    let mut builder = ReaderBuilder::new();
    builder.has_headers(false).flexible(true).delimiter(delimiter).quoting(quoting);
    let mut reader = builder.from_reader(text.as_bytes());
    let (mut start, mut next_line, mut after_row) = (0, 1, 1);
    std::iter::from_fn(move || {
        loop {
            let mut cells = StringRecord::new();
            // Reading cannot fail: the source is in memory, is UTF-8, and may have rows of any length.
            reader.read_record(&mut cells).ok().filter(|&more| more)?;
            let end = reader.position().byte() as usize;
            let raw = text.get(start..end)?;
            let written = raw.trim_start_matches('\n');
            let line = next_line + raw.len() - written.len();
            (start, next_line) = (end, next_line + raw.matches('\n').count());
            let well_quoted = !quoting || is_well_quoted(written, &cells);
            let row = Row { line, cells, follows_blank: line > after_row, well_quoted };
            if row.filled() > 0 {
                after_row = next_line;
                return Some(row);
            }
        }
    })
}

/// The `csv` crate never rejects a stray quote, and would join all the rows after one into a single cell.
fn is_well_quoted(mut written: &str, cells: &StringRecord) -> bool {
    cells.iter().all(|cell| {
        let length = match written.strip_prefix('"') {
            Some(inner) => {
                let escaped = cell.replace('"', "\"\"");
                let closed =
                    inner.strip_prefix(escaped.trim_end()).is_some_and(|end| end.trim_start().starts_with('"'));
                if !closed {
                    return false;
                }
                escaped.len() + 2
            }
            None => cell.len(),
        };
        written = written.get(length + 1..).unwrap_or("");
        true
    })
}
