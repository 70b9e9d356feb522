//! A result in a few lines of Markdown, for a pull request.

use super::block::Render;
use super::render::Markdown;
use super::result::{self, NOT_MEASURED};
use crate::files;
use crate::ledger::{EntryId, Measurement};

/// What `--summary` may replace: any Markdown file, or an earlier summary under another name.
pub(crate) const KIND: files::Kind = files::Kind {
    name: "Markdown",
    recognise: &|path, opening| {
        let (text, extension) = (String::from_utf8_lossy(opening), path.extension().unwrap_or_default());
        let is_markdown = ["md", "markdown"].iter().any(|known| extension.eq_ignore_ascii_case(known));
        let is_summary = text
            .strip_prefix("### ")
            .is_some_and(|rest| rest.starts_with(NOT_MEASURED) || rest.contains("| Arm | Verdict |"));
        is_summary || (is_markdown && !text.contains('\0') && !super::is_generated(&text))
    },
};

/// Of a [published](Measurement::published) measurement. `id` is `None` for a result that was not recorded.
pub fn of(measurement: &Measurement, id: Option<&EntryId>) -> String {
    Markdown::default().render(&result::in_summary(measurement, id))
}

pub fn failure(lines: &[String]) -> String {
    Markdown::default().render(&[result::failure(lines)])
}
