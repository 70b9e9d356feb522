//! Texts to feed to a model: one a line from plain files, one a row from tables.

use anyhow::{Context, Result, bail, ensure};
use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::header::{DELIMITERS, HEADER_ROWS, Names, SAMPLE_ROWS, key};
use super::table::{LABEL_COLUMNS, MAX_ROWS, unfenced};
use super::{InputFile, Notes, Table, Wanted};
use crate::files::read_text;

/// Past the context of any model. A longer line means a file without line ends, which is slow to tokenize.
const MAX_TEXT_BYTES: usize = 1 << 20;
/// As much as one file may hold, so that a folder of such files does not fill the memory.
const MAX_TOTAL_BYTES: usize = 64 << 20;
/// First lines of a plain file that name its texts.
const HEADINGS: &[&str] = &["text", "texts", "sentence", "sentences", "prompt", "prompts", "query", "queries"];
/// With fewer lines, it may be chance that all end alike.
const LINES_FOR_A_PATTERN: usize = 3;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TextItem {
    /// Where it stands, as in `sentences.txt line 12`.
    pub name: String,
    pub text: String,
    /// The second text of a pair.
    pub pair: Option<String>,
    pub label: Option<String>,
}

pub fn read_texts(files: &[InputFile], wanted: Wanted, notes: &mut Notes) -> Result<Vec<TextItem>> {
    let is_table = |file: &InputFile| file.has_extension(&["csv", "tsv"]);
    // Excel saves tab-separated tables as .txt, and a named column must belong to some file.
    let all_tables = wanted.pair.is_some() || (wanted.text.or(wanted.label).is_some() && !files.iter().any(is_table));
    let mut read = Read::default();
    for file in files {
        let shown = file.path.display();
        ensure!(
            !file.has_extension(&["json", "jsonl", "ndjson"]),
            "{shown} is JSON; give texts one a line in a .txt file, or in a column of a .csv file"
        );
        let content = read_text(&file.path)?;
        ensure!(!content.trim().is_empty(), "the input file {shown} is empty; write one text on each line of it");
        if all_tables || is_table(file) {
            read.table(file, &content, wanted, notes).with_context(|| format!("cannot read {shown}"))?;
        } else if looks_like_table(unfenced(&content), wanted) {
            read.table(file, &content, wanted, notes).with_context(|| format!("{shown} seems to be a table"))?;
        } else {
            read.lines(file, unfenced(&content), notes).with_context(|| format!("cannot read {shown}"))?;
        }
    }
    let differs = read.items.windows(2).find(|two| two[0].pair.is_some() != two[1].pair.is_some());
    if let Some([one, other]) = differs {
        bail!("only one of {} and {} is a pair of texts; give files of one kind", one.name, other.name);
    }
    Ok(read.items)
}

/// Whether the lines have columns, whatever the file is called.
fn looks_like_table(content: &str, wanted: Wanted) -> bool {
    /// Enough of a line to find a header's names in.
    const CELLS: usize = 100;
    /// Enough of a file to tell.
    const BYTES: usize = 1 << 19;
    let content = &content[..content.floor_char_boundary(BYTES)];
    let lines: Vec<&str> = content.lines().map(str::trim).filter(|line| !line.is_empty()).take(SAMPLE_ROWS).collect();
    let names = Names::new(&wanted.expected(), LABEL_COLUMNS);
    DELIMITERS.map(char::from).into_iter().any(|delimiter| {
        let known =
            |line: &str| names.count(line.split(delimiter).take(CELLS).map(|cell| cell.trim_matches([' ', '"'])));
        let most_split =
            |lines: &[&str]| 2 * lines.iter().filter(|line| line.contains(delimiter)).count() > lines.len();
        let is_header = |(index, line): (usize, &&str)| {
            // One name alone may be a word of a sentence, where a space follows each comma.
            let is_tight = line.contains(delimiter) && !line.contains(&format!("{delimiter} "));
            known(line) > usize::from(!is_tight) && most_split(&lines[index + 1..])
        };
        let is_word = |cell: &str| !cell.is_empty() && cell.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let ends_in_label = |line: &&str| line.rsplit_once(delimiter).is_some_and(|(_, last)| is_word(last));
        let starts_with_label = |line: &&str| {
            line.split_once(delimiter).is_some_and(|(first, rest)| is_word(first) && !rest.starts_with(' '))
        };
        lines.iter().take(HEADER_ROWS).enumerate().any(is_header)
            || (delimiter == '\t' && lines.len() > 1 && lines.iter().all(|line| line.contains('\t')))
            || (lines.len() >= LINES_FOR_A_PATTERN
                && (lines.iter().all(ends_in_label) || lines.iter().all(starts_with_label)))
    })
}

#[derive(Default)]
struct Read {
    items: Vec<TextItem>,
    bytes: usize,
}

impl Read {
    fn lines(&mut self, file: &InputFile, content: &str, notes: &mut Notes) -> Result<()> {
        let lines = || (1..).zip(content.lines().map(str::trim)).filter(|(_, text)| !text.is_empty());
        let first = || lines().take(SAMPLE_ROWS).map(|(_, text)| text);
        ensure!(first().next().is_some(), "it holds no text");
        ensure!(
            !first().all(|text| text.starts_with("{\"") && text.ends_with('}')),
            "its lines are JSON; give texts one a line, or in a column of a .csv file"
        );
        ensure!(
            !first().all(|text| text.starts_with("__label__")),
            "its lines start with fastText's labels; give a .csv file with the columns `text` and `label`"
        );
        let is_heading = |text: &str| key(text).is_some_and(|name| HEADINGS.contains(&name.as_str()));
        let heading = lines().next().filter(|(_, text)| is_heading(text) && first().nth(1).is_some());
        if let Some((line, _)) = heading {
            notes.warnings.push(format!("{} line {line} is a header, and is left out", file.label));
        }
        lines().skip(heading.iter().count()).try_for_each(|(line, text)| self.add(file, line, text, None, None))
    }

    fn table(&mut self, file: &InputFile, content: &str, wanted: Wanted, notes: &mut Notes) -> Result<()> {
        let table = Table::parse(content, &wanted.expected(), wanted.label)?;
        let columns = wanted.text_columns(&table, &file.label, notes)?;
        let label_at = if wanted.classifies {
            table.label_column(wanted.label, &columns, &file.label, notes)?
        } else {
            table.column(wanted.tags)?
        };
        table.for_each_row(&columns, &file.label, notes, |row| {
            let label = label_at.map(|column| row.cell(column)).filter(|label| !label.is_empty());
            self.add(file, row.line, row.cell(columns[0]), columns.get(1).map(|&column| row.cell(column)), label)
        })
    }

    fn add(
        &mut self,
        file: &InputFile,
        line: usize,
        text: &str,
        pair: Option<&str>,
        label: Option<&str>,
    ) -> Result<()> {
        let sizes = [Some(text), pair, label].map(|cell| cell.map_or(0, str::len));
        ensure!(
            sizes.iter().all(|&size| size <= MAX_TEXT_BYTES),
            "line {line} is over the limit of 1 MiB for one text; split it into lines"
        );
        self.bytes += sizes.iter().sum::<usize>();
        ensure!(self.items.len() < MAX_ROWS, "the inputs hold over {MAX_ROWS} texts; use a sample of them");
        ensure!(self.bytes <= MAX_TOTAL_BYTES, "the inputs hold over 64 MiB of text; use a sample of them");
        // macOS saves an accent as a character of its own, which vocabularies do not know.
        let composed = |text: &str| if text.is_ascii() || is_nfc(text) { text.into() } else { text.nfc().collect() };
        self.items.push(TextItem {
            name: format!("{} line {line}", file.label),
            text: composed(text),
            pair: pair.map(composed),
            label: label.map(str::to_owned),
        });
        Ok(())
    }
}
