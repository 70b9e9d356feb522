//! Which columns of a table hold its texts.

use anyhow::{Context, Result, bail, ensure};

use super::header::key;
use super::table::{Notes, Table};

/// What data sets call their text, the likeliest first.
const TEXT_COLUMNS: &[&str] = &[
    "text",
    "sentence",
    "prompt",
    "query",
    "question",
    "content",
    "utterance",
    "input",
    "texts",
    "sentences",
    "prompts",
    "queries",
    "questions",
    "inputs",
];
/// Names that are a header, and no text, at the top of a table's only column.
const LONE_COLUMNS: &[&str] = &[
    "body",
    "caption",
    "comment",
    "description",
    "document",
    "headline",
    "instruction",
    "line",
    "message",
    "passage",
    "phrase",
    "review",
    "title",
    "tweet",
    "word",
];
/// Columns that data sets use for nothing but the two texts of a pair.
const PAIRS: &[[&str; 2]] = &[
    ["query", "passage"],
    ["query", "document"],
    ["premise", "hypothesis"],
    ["sentence1", "sentence2"],
    ["sentence_a", "sentence_b"],
    ["question1", "question2"],
    ["text1", "text2"],
    ["text_a", "text_b"],
    ["text", "text_pair"],
];
/// Beside the column of texts, these may be the other half of a pair.
const OTHER_HALVES: &[&str] = &["passage", "document", "doc", "context", "answer", "response", "candidate"];
/// Texts under these names are often asked of another text, whatever its column is called.
const ASKING_COLUMNS: &[&str] = &["query", "queries", "question", "questions"];

/// What the plan and its task ask of a table.
#[derive(Debug, Clone, Copy, Default)]
pub struct Wanted<'a> {
    pub text: Option<&'a str>,
    /// The column with the second text of each pair.
    pub pair: Option<&'a str>,
    pub label: Option<&'a str>,
    /// For a task without labels: the names of a column that it takes in their place, where there is one.
    pub tags: &'a [&'a str],
    /// Whether the task takes labels, and pairs of texts.
    pub classifies: bool,
}

impl<'a> Wanted<'a> {
    /// The names of which the header probably has one.
    pub(super) fn expected(&self) -> Vec<&'a str> {
        match self.text {
            Some(text) => [text].into_iter().chain(self.pair).collect(),
            None => [TEXT_COLUMNS, PAIRS.as_flattened(), self.tags].concat(),
        }
    }

    /// One column, or the two of a pair.
    pub(super) fn text_columns(&self, table: &Table, file: &str, notes: &mut Notes) -> Result<Vec<usize>> {
        let (line, listed) = (table.header.line, table.listed_columns());
        if self.text.is_some() {
            let missing =
                |name| format!("it has no column {name:?}; set `column` to one of those on line {line}: {listed}");
            let find = |name| table.column(&[name])?.with_context(|| missing(name));
            let columns = self.expected().into_iter().map(find).collect::<Result<Vec<_>>>()?;
            ensure!(columns.first() != columns.get(1), "`column` names one column twice; a pair needs two");
            return Ok(columns);
        }
        let name = |column| table.header.cell(column);
        if let Some([first, second]) = if self.classifies { known_pair(table)? } else { None } {
            notes.choose(format!("column = {:?}", [name(first), name(second)]));
            return Ok(vec![first, second]);
        }
        let column = table.column(TEXT_COLUMNS)?.map_or_else(|| only_column(table, table.column(self.tags)?), Ok)?;
        if let Some(other) = self.other_half(table, column)? {
            let (own, other) = (name(column), name(other));
            ensure!(
                !self.classifies,
                "{own:?} and {other:?} may be a pair of texts; in a plan, set `column` to both, in the order that \
                 the model takes them, as in column = [{own:?}, {other:?}], or to one alone"
            );
            notes.warnings.push(format!("only the column {own:?} of {file} is fed; set `column` to feed {other:?}"));
        }
        notes.choose(format!("column = {:?}", name(column)));
        Ok(vec![column])
    }

    /// Another column of texts that the model may be meant to see.
    fn other_half(&self, table: &Table, text: usize) -> Result<Option<usize>> {
        let label = table.label_column(self.label, &[text], "", &mut Notes::default())?;
        let keys = |names: &[&str]| names.iter().filter_map(|name| key(name)).collect::<Vec<_>>();
        let named = keys(&[TEXT_COLUMNS, OTHER_HALVES, PAIRS.as_flattened()].concat());
        let asks = key(table.header.cell(text)).is_some_and(|name| keys(ASKING_COLUMNS).contains(&name));
        let sample = table.sample();
        let is_prose = |column| {
            let cells = sample.iter().map(|row| row.cell(column));
            let is_phrase =
                |cell: &&str| cell.split_whitespace().filter(|w| w.contains(char::is_alphabetic)).count() > 1;
            2 * cells.filter(is_phrase).count() > sample.len()
        };
        let is_half = |&(column, name): &(usize, &str)| {
            let is_named = key(name).is_some_and(|name| named.contains(&name));
            column != text && Some(column) != label && (is_named || (asks && is_prose(column)))
        };
        Ok(table.header.cells().enumerate().find(is_half).map(|(column, _)| column))
    }
}

fn known_pair(table: &Table) -> Result<Option<[usize; 2]>> {
    for [first, second] in PAIRS {
        if let Some(both) = table.column(&[first])?.zip(table.column(&[second])?) {
            return Ok(Some(both.into()));
        }
    }
    Ok(None)
}

fn only_column(table: &Table, tags: Option<usize>) -> Result<usize> {
    let line = table.header.line;
    let named: Vec<_> =
        table.header.cells().enumerate().filter(|&(column, name)| !name.is_empty() && Some(column) != tags).collect();
    let [(column, name)] = named[..] else {
        bail!(
            "it is unclear which column holds the text; set `column` to one of those on line {line}: {}. If that \
             line is no header, add one, such as `text` and `label`",
            table.listed_columns()
        );
    };
    let is_known = key(name).is_some_and(|name| LONE_COLUMNS.contains(&name.strip_suffix('s').unwrap_or(&name)));
    let is_identifier = name.contains('_') && name.chars().all(|c| c.is_alphanumeric() || c == '_');
    // Taking a text for a header would lose it, and taking a title for one would add the header as a text.
    ensure!(
        is_known || is_identifier,
        "line {line} may be a header or a text; put the line `text` above the texts, or set `column` to the header"
    );
    Ok(column)
}
