//! Shows a mistake at its line.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use anyhow::{Error, anyhow};

use super::mistakes::Blamed;

/// A file's text, under the name by which the user knows it.
pub(crate) struct Listing {
    pub name: Option<String>,
    pub text: String,
}

impl Listing {
    pub(crate) fn error(&self, span: Option<Range<usize>>, message: String) -> Error {
        let message = printable(&message);
        let Some(name) = &self.name else { return anyhow!(message) };
        let Some(line) = span.clone().and_then(|span| self.first_line(span)) else {
            return Blamed { text: format!("{}: {message}", printable(name)), span }.into();
        };
        let snippet = Snippet::source(&self.text).path(name).annotation(AnnotationKind::Primary.span(line));
        let shown = Renderer::plain().render(&[Group::with_level(Level::ERROR).element(snippet)]);
        Blamed { text: format!("{message}\n{}", shown.trim_end()), span }.into()
    }

    /// The part of a span that is on its first line, in whole characters.
    fn first_line(&self, span: Range<usize>) -> Option<Range<usize>> {
        let start = self.text.floor_char_boundary(span.start);
        let inside = self.text.get(start..self.text.ceil_char_boundary(span.end))?;
        Some(start..start + inside.find('\n').unwrap_or(inside.len()))
    }
}

/// Messages quote the user's text, which must not steer the terminal.
fn printable(message: &str) -> String {
    let show = |c: char| if c.is_control() && c != '\n' { c.escape_default().to_string() } else { c.to_string() };
    message.chars().map(show).collect()
}
