//! Fits text to a terminal.

use textwrap::core::display_width;

use super::escape::plain;

/// The width that terminal results fit.
pub(crate) const WIDTH: usize = 80;

/// Between the columns of a table.
pub(crate) const GAP: &str = "  ";

/// Folds a paragraph to the terminal's width, with `first` before its first line and as many spaces before the rest.
pub(crate) fn wrap(first: &str, text: &str) -> String {
    if first.len() + text.len() <= WIDTH && !text.is_empty() && !text.ends_with(' ') && !text.contains('\n') {
        return [first, text].concat();
    }
    let rest = " ".repeat(display_width(first));
    let options = textwrap::Options::new(WIDTH).initial_indent(first).subsequent_indent(&rest);
    textwrap::fill(text, options.word_splitter(textwrap::WordSplitter::NoHyphenation))
}

/// An indented paragraph beside its label.
pub(crate) fn labelled(label: &str, text: &str) -> String {
    wrap(&format!("  {label:<8}{GAP}"), &plain(text))
}

/// The same rows, header first, less the columns after the first in which only the header has anything.
pub(crate) fn without_empty_columns(rows: &[Vec<String>]) -> Vec<Vec<String>> {
    let is_used = |column: &usize| *column == 0 || rows[1..].iter().any(|row| !row[*column].is_empty());
    rows.iter().map(|row| (0..row.len()).filter(is_used).map(|column| row[column].clone()).collect()).collect()
}

/// The width of each column.
pub(crate) fn widths(rows: &[Vec<String>]) -> Vec<usize> {
    let width = |column: usize| rows.iter().map(|row| display_width(&plain(&row[column]))).max().unwrap_or(0);
    (0..rows.first().map_or(0, Vec::len)).map(width).collect()
}

/// One line for each row, with the columns aligned.
pub(crate) fn table(rows: &[Vec<String>]) -> Vec<String> {
    let widths = widths(rows);
    let pad = |(cell, width): (String, &usize)| format!("{cell}{}{GAP}", " ".repeat(width - display_width(&cell)));
    let line = |row: &Vec<String>| row.iter().map(|cell| plain(cell)).zip(&widths).map(pad).collect::<String>();
    rows.iter().map(|row| line(row).trim_end().to_owned()).collect()
}
