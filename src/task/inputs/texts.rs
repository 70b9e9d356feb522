//! Texts to feed to a model: one a line from plain files, one a row from tables.

use anyhow::{Context, Result, bail, ensure};

use super::table::MAX_ROWS;
use super::{InputFile, Table, read_text};

/// What data sets call their text and their labels, the likeliest first.
const TEXT_COLUMNS: &[&str] = &["text", "sentence", "prompt", "query", "question", "content", "utterance", "input"];
pub const LABEL_COLUMNS: &[&str] = &["label", "class", "category", "target", "intent"];
/// Past the context of any model. A longer line means a file without line ends, which is slow to tokenize.
const MAX_TEXT_BYTES: usize = 1 << 20;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TextItem {
    /// Where it stands, as in `sentences.txt line 12`. This may be recorded, which the text never is.
    pub name: String,
    pub text: String,
    pub label: Option<String>,
}

pub fn texts(files: &[InputFile], text_column: Option<&str>, label_column: Option<&str>) -> Result<Vec<TextItem>> {
    let is_table = |file: &InputFile| file.has_extension(&["csv", "tsv"]);
    // Excel saves tab-separated tables as .txt, and a named column must belong to some file.
    let all_tables = text_column.or(label_column).is_some() && !files.iter().any(is_table);
    let mut items = Vec::new();
    for file in files {
        let shown = file.path.display();
        ensure!(
            !file.has_extension(&["json", "jsonl", "ndjson"]),
            "{shown} is JSON; give texts one a line in a .txt file, or in a column of a .csv file"
        );
        let content = read_text(&file.path)?;
        ensure!(!content.trim().is_empty(), "the input file {shown} is empty; write one text on each line of it");
        let found = if all_tables || is_table(file) {
            from_table(file, &content, text_column, label_column).with_context(|| format!("cannot read {shown}"))?
        } else {
            let lines = (1..).zip(content.lines().map(str::trim)).filter(|(_, text)| !text.is_empty());
            lines.take(MAX_ROWS + 1).map(|(line, text)| item(file, line, text, None)).collect::<Result<_>>()?
        };
        items.extend(found);
        ensure!(items.len() <= MAX_ROWS, "with {shown}, the inputs hold over {MAX_ROWS} texts; use a sample of them");
    }
    Ok(items)
}

fn item(file: &InputFile, line: usize, text: &str, label: Option<&str>) -> Result<TextItem> {
    let name = format!("{} line {line}", file.label);
    ensure!(text.len() <= MAX_TEXT_BYTES, "{name} is over the limit of 1 MiB for one text; split it into lines");
    Ok(TextItem { name, text: text.to_owned(), label: label.map(str::to_owned) })
}

fn from_table(file: &InputFile, content: &str, text: Option<&str>, label: Option<&str>) -> Result<Vec<TextItem>> {
    let text_names = if text.is_some() { text.as_slice() } else { TEXT_COLUMNS };
    let table = Table::parse(content, text_names)?;
    let (line, columns) = (table.header.line, table.listed_columns());
    let text_at = match (table.column(text_names)?, text) {
        (Some(column), _) => column,
        (None, Some(name)) => {
            bail!("it has no column {name:?}; set `column` to one of those on line {line}: {columns}")
        }
        (None, None) => only_column(&table)?,
    };
    let label_at = match label {
        Some(name) => Some(
            table
                .column(&[name])?
                .with_context(|| format!("it has no label column {name:?}; line {line} has {columns}"))?,
        ),
        None => table.column(LABEL_COLUMNS)?.filter(|&column| column != text_at),
    };
    let items = table.rows.iter().filter(|row| !row.cell(text_at).is_empty()).map(|row| {
        let label = label_at.map(|column| row.cell(column)).filter(|label| !label.is_empty());
        item(file, row.line, row.cell(text_at), label)
    });
    let items = items.collect::<Result<Vec<_>>>()?;
    ensure!(!items.is_empty(), "its column {:?} is empty; add a row for each text", table.header.cell(text_at));
    Ok(items)
}

fn only_column(table: &Table) -> Result<usize> {
    let line = table.header.line;
    let named: Vec<_> = table.header.cells().enumerate().filter(|(_, name)| !name.is_empty()).collect();
    let [(column, name)] = named[..] else {
        bail!(
            "it is unclear which column holds the text; set `column` to one of those on line {line}: {}",
            table.listed_columns()
        );
    };
    // Taking a sentence for a header would lose it silently, and taking a title for one would add the header as a text.
    ensure!(
        name.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-'),
        "line {line} may be a header or a text; put the line `text` above the texts, or set `column` to the header"
    );
    Ok(column)
}
