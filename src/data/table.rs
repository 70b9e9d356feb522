//! CSV and TSV as spreadsheets and people write them.

use std::collections::HashSet;

use anyhow::{Context, Result, bail, ensure};

use super::header::{self, DELIMITERS, Names, SAMPLE_ROWS, are_alike, key};
use super::rows::{Quotes, Row, rows, without_spaces_before_quotes};

/// About what a spreadsheet can hold. Bounds memory for a file of very short rows.
pub(crate) const MAX_ROWS: usize = 1_000_000;
/// Bounds the time for a file of empty cells.
const MAX_CELLS: usize = 20_000_000;
/// What data sets call their labels, the likeliest first.
pub(crate) const LABEL_COLUMNS: &[&str] = &[
    "label",
    "labels",
    "class",
    "category",
    "target",
    "intent",
    "label_id",
    "label_name",
    "class_id",
    "class_name",
    "gold_label",
    "true_label",
    "ground_truth",
];

/// What was chosen and what was left out while the inputs were read.
#[derive(Debug, Default)]
pub struct Notes {
    /// As `key = value`.
    pub defaults: Vec<String>,
    pub warnings: Vec<String>,
}

impl Notes {
    /// Many files may lead to one choice.
    pub(super) fn choose(&mut self, setting: String) {
        if !self.defaults.contains(&setting) {
            self.defaults.push(setting);
        }
    }
}

/// Holds its text and its header. The rows are read when they are asked for, so that only the cells in use are kept.
#[derive(Debug)]
pub struct Table {
    pub header: Row,
    text: String,
    delimiter: u8,
    quoting: bool,
    titles: usize,
}

impl Table {
    /// The header probably has one of the names in `expected`, and `label` if that is given; they tell it from a title.
    pub fn parse(text: &str, expected: &[&str], label: Option<&str>) -> Result<Self> {
        let (stated, text) = stated_delimiter(unfenced(text));
        let delimiters = stated.as_ref().map_or(&DELIMITERS[..], std::slice::from_ref);
        let names = Names::new(expected, &[LABEL_COLUMNS, label.as_slice()].concat());
        let header::Found { delimiter, line, titles } = header::find(text, delimiters, &names)?;
        let tight = without_spaces_before_quotes(text, delimiter);
        // Many tab-separated files know no quoting, and their quotes are text.
        let is_stray = |row: Result<Row>| row.ok().is_none_or(|row| row.line >= line && row.quotes == Quotes::Stray);
        let quoting =
            delimiter != b'\t' || (text.contains('"') && !rows(&tight, delimiter, true).take(MAX_ROWS).any(is_stray));
        let text = if quoting { tight.into_owned() } else { text.to_owned() };
        let header = rows(&text, delimiter, quoting).find(|row| row.as_ref().ok().is_none_or(|row| row.line >= line));
        let header = header.context("it has no header; add one that names the columns")??;
        let table = Self { header, text, delimiter, quoting, titles };
        table.check_shape(&table.header)?;
        Ok(table)
    }

    fn below_header(&self) -> impl Iterator<Item = Result<Row>> {
        let is_above = |row: &Result<Row>| row.as_ref().is_ok_and(|row| row.line <= self.header.line);
        rows(&self.text, self.delimiter, self.quoting).skip_while(is_above)
    }

    /// The first rows, unchecked, to tell what the columns hold.
    pub fn sample(&self) -> Vec<Row> {
        self.below_header().take(SAMPLE_ROWS).map_while(Result::ok).collect()
    }

    /// Calls `visit` for each row that fills all the `needed` columns, and says what else `file` holds. Blank rows
    /// and repeats of the header are no rows.
    pub(crate) fn for_each_row(
        &self,
        needed: &[usize],
        file: &str,
        notes: &mut Notes,
        mut visit: impl FnMut(&Row) -> Result<()>,
    ) -> Result<()> {
        let names: HashSet<String> = self.header.cells().filter_map(key).collect();
        let (mut used, mut cells, mut lacking, mut previous) = (0, 0, Vec::new(), None);
        let (mut quoted, mut around_rows, sample) = (0, None, self.sample());
        for (count, row) in self.below_header().enumerate() {
            let row = row?;
            ensure!(count < MAX_ROWS, "it has over {MAX_ROWS} rows; use a sample of it");
            cells += row.width();
            ensure!(cells <= MAX_CELLS, "it has over {MAX_CELLS} cells; keep only the columns that are needed");
            self.check_shape(&row)?;
            self.check_break(previous.replace((row.line, row.width())), &row, &sample)?;
            if self.repeats_header(&row, &names)? {
                continue;
            }
            quoted += usize::from(row.quotes != Quotes::None);
            if row.quotes == Quotes::AroundRows {
                around_rows.get_or_insert_with(|| row.clone());
            }
            match needed.iter().find(|&&column| row.cell(column).is_empty()) {
                Some(&column) => lacking.push((row.line, column)),
                None => used += visit(&row).map(|()| 1)?,
            }
        }
        // Texts seldom hold tabs. They do hold commas, and a program that quotes one text quotes others too.
        let is_doubtful = |row: &Row| self.delimiter == b'\t' || (quoted == 1 && self.hides_cells(row, &sample));
        if let Some(row) = around_rows.filter(is_doubtful) {
            bail!(
                "the quote on line {} may open a text of several lines, or those lines may be rows; save the table \
                 as comma-separated, with every text in quotes and each quote inside one written twice",
                row.line
            );
        }
        let empty = lacking.first().map(|(_, column)| column).or(needed.first());
        let name = empty.map_or("", |&column| self.header.cell(column));
        ensure!(used > 0, "its column {name:?} is empty; add a row for each input");
        if let Some((line, _)) = lacking.first() {
            let (count, all) = (lacking.len(), lacking.len() + used);
            notes.warnings.push(format!(
                "{count} of the {all} rows of {file} are left out; the first is line {line}, whose {name:?} is empty"
            ));
        }
        if self.titles > 0 {
            let line = self.header.line;
            notes.warnings.push(format!("the header of {file} is on line {line}, and what is above it is left out"));
        }
        Ok(())
    }

    fn check_shape(&self, row: &Row) -> Result<()> {
        ensure!(
            row.quotes != Quotes::Stray,
            "line {} has a quote that does not close at the end of its cell; put the whole cell in quotes, and \
             write each quote inside it twice",
            row.line
        );
        ensure!(
            row.fits(self.header.width()) && !self.spills(row),
            "line {} has {} cells, but the header on line {} names {}; put quotes around text that holds {:?}",
            row.line,
            row.width(),
            self.header.line,
            self.header.filled,
            char::from(self.delimiter)
        );
        Ok(())
    }

    /// Where every line ends with a delimiter, a text that holds one more fills the column that has no name.
    fn spills(&self, row: &Row) -> bool {
        let last = self.header.width() - 1;
        row.width() > last + 1 && self.header.cell(last).is_empty() && !row.cell(last).is_empty()
    }

    /// Two short lines that add up to one row are a text with a line end and no quotes, unless rows are numbered.
    fn check_break(&self, previous: Option<(usize, usize)>, row: &Row, sample: &[Row]) -> Result<()> {
        let Some((line, width)) = previous else { return Ok(()) };
        let adds_up = width > 1 && row.width() > 1 && width + row.width() == self.header.width() + 1;
        let is_like_others = || {
            let mut whole = sample.iter().filter(|other| other.width() >= self.header.width()).peekable();
            whole.peek().is_none() || whole.any(|other| are_alike(other.cell(0), row.cell(0)))
        };
        ensure!(
            !adds_up || row.cell(0).parse::<i64>().is_ok() || is_like_others(),
            "line {line} and line {} are both short of cells, and may be one row; put quotes around a text that \
             holds a line end, or write every row's delimiters",
            row.line
        );
        Ok(())
    }

    /// Joining files repeats their header, and its columns must then be in one order.
    fn repeats_header(&self, row: &Row, names: &HashSet<String>) -> Result<bool> {
        let is_name = |cell| key(cell).is_some_and(|key| names.contains(&key));
        if row.filled < 2 || row.filled != self.header.filled || !row.cells().all(|c| c.is_empty() || is_name(c)) {
            return Ok(false);
        }
        ensure!(
            self.header.cells().zip(row.cells()).all(|(name, cell)| key(name) == key(cell)),
            "line {} is a header with its columns in another order than on line {}; save each table as a file",
            row.line,
            self.header.line
        );
        Ok(true)
    }

    /// Whether the lines inside a quoted cell end, or start, as the table's rows do.
    fn hides_cells(&self, row: &Row, sample: &[Row]) -> bool {
        let (delimiter, last) = (char::from(self.delimiter), self.header.width() - 1);
        let Some((column, cell)) = row.cells().enumerate().find(|(_, cell)| cell.contains('\n')) else { return false };
        let (hidden, column) = if column < last {
            (cell.lines().next().and_then(|line| line.rsplit(delimiter).next()), last)
        } else {
            (cell.lines().last().and_then(|line| line.split(delimiter).next()), 0)
        };
        hidden.is_some_and(|hidden| sample.iter().any(|other| are_alike(hidden, other.cell(column))))
    }

    /// The column with the first of these names that the header has, in any letter case.
    pub fn column(&self, names: &[&str]) -> Result<Option<usize>> {
        let own: Vec<_> = self.header.cells().map(key).collect();
        for name in names {
            let wanted = key(name);
            let mut found = (0..own.len()).filter(|&column| wanted.is_some() && own[column] == wanted);
            match (found.next(), found.next()) {
                (Some(column), None) => return Ok(Some(column)),
                (Some(_), Some(_)) => bail!("line {} has two columns called {name:?}; rename one", self.header.line),
                _ => {}
            }
        }
        Ok(None)
    }

    /// The column of labels: the one that the plan names, else one with a usual name that is not `taken`.
    pub(crate) fn label_column(
        &self,
        named: Option<&str>,
        taken: &[usize],
        file: &str,
        notes: &mut Notes,
    ) -> Result<Option<usize>> {
        let (line, columns) = (self.header.line, self.listed_columns());
        if let Some(name) = named {
            let missing = || format!("it has no label column {name:?}; line {line} has {columns}");
            return self.column(&[name])?.with_context(missing).map(Some);
        }
        let found = self.column(LABEL_COLUMNS)?.filter(|column| !taken.contains(column));
        let is_unused = |(column, name): (usize, &str)| {
            !taken.contains(&column) && key(name).is_some_and(|name| !header::ID_COLUMNS.contains(&name.as_str()))
        };
        match found {
            Some(column) => notes.choose(format!("label_column = {:?}", self.header.cell(column))),
            None if self.header.cells().enumerate().any(is_unused) => notes.warnings.push(format!(
                "{file} gives no labels; if one of {columns} holds them, call it `label` or set `label_column`"
            )),
            None => {}
        }
        Ok(found)
    }

    /// The header's names, for a message.
    pub(crate) fn listed_columns(&self) -> String {
        /// Enough to recognise the table without flooding the terminal.
        const SHOWN: usize = 20;
        const NAME_CHARACTERS: usize = 40;
        let names = self.header.cells().filter(|name| !name.is_empty()).take(SHOWN);
        let names: Vec<_> = names.map(|name| format!("{:?}", format!("{name:.NAME_CHARACTERS$}"))).collect();
        names.join(", ") + if self.header.filled > SHOWN { ", …" } else { "" }
    }
}

/// A text pasted with its Markdown fence. The opening line's end stays, so that lines keep their numbers.
pub(crate) fn unfenced(text: &str) -> &str {
    let inside = text.strip_prefix("```").and_then(|rest| rest.trim_end().strip_suffix("\n```"));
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
