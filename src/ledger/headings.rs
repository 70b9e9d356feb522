//! The lines of a Markdown page that head what follows them.

use std::ops::Range;
use std::sync::LazyLock;

use anyhow::{Result, bail};
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use regex::Regex;

/// Markdown's parser leaves HTML alone, and with it each line up to the next empty one.
static IN_HTML: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)^ {0,3}(?:(?<marks>#{1,6})\s|(?:<details[^>]*>\s*)?<(?:h(?<level>[1-6])|summary)[^>]*>)(?:<[^>]*>|[\s*_])*(?<text>[^<\n]*)")
        .expect("a constant")
});

/// An earlier one is more like a heading.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Form {
    Level(usize),
    /// A line that is all bold.
    BoldLine,
    /// Bold text at the start of a line that goes on.
    BoldStart,
}

pub(crate) struct Heading {
    /// Of the start of its line.
    pub offset: usize,
    pub form: Form,
    /// Without its markup.
    pub text: String,
    /// What follows bold text on its line.
    pub rest: String,
}

fn line_start(page: &str, at: usize) -> usize {
    page[..at].rfind('\n').map_or(0, |end| end + 1)
}

/// Those in code, quotes, lists and comments head nothing. It fails where a fence that is never closed swallows some.
pub(crate) fn find(page: &str) -> Result<Vec<Heading>> {
    let (mut found, mut open) = (Vec::new(), None::<Heading>);
    let (mut depth, mut in_comment) = (0, false);
    for (event, range) in Parser::new_ext(page, Options::ENABLE_STRIKETHROUGH).into_offset_iter() {
        let heading = |form, text: &str, rest: &str| {
            let offset = line_start(page, range.start);
            Heading { offset, form, text: text.to_owned(), rest: rest.trim().to_owned() }
        };
        match event {
            Event::Start(Tag::BlockQuote(_) | Tag::Item) => depth += 1,
            Event::End(TagEnd::BlockQuote(_) | TagEnd::Item) => depth -= 1,
            _ if depth > 0 => {}
            Event::Start(Tag::Heading { level, .. }) => open = Some(heading(Form::Level(level as usize), "", "")),
            Event::Start(Tag::Strong) if open.is_none() => {
                let before = page[..range.start].trim_end_matches([' ', '*', '_']);
                if before.is_empty() || before.ends_with('\n') {
                    let rest = page[range.end..].lines().next().unwrap_or_default().trim_matches(['*', '_', ':', ' ']);
                    open = Some(heading(if rest.is_empty() { Form::BoldLine } else { Form::BoldStart }, "", rest));
                }
            }
            Event::Text(text) | Event::Code(text) => open.iter_mut().for_each(|open| open.text += &text),
            // An underlined heading takes in the lines of text just above it, and any of them may hold the id.
            Event::SoftBreak => {
                if let Some(line) = open.take_if(|open| matches!(open.form, Form::Level(_))) {
                    open = Some(Heading { offset: line_start(page, range.end), ..heading(line.form, "", "") });
                    found.push(line);
                }
            }
            Event::End(TagEnd::Heading(_)) => found.extend(open.take()),
            Event::End(TagEnd::Strong) => found.extend(open.take_if(|open| !matches!(open.form, Form::Level(_)))),
            Event::Start(Tag::HtmlBlock) => {
                in_comment = ["<!--", "<pre"].iter().any(|start| page[range.clone()].trim_start().starts_with(start));
            }
            Event::Html(line) if !in_comment => found.extend(IN_HTML.captures(&line).map(|parts| {
                let level = parts.name("level").and_then(|level| level.as_str().parse().ok());
                let level = level.or(parts.name("marks").map(|marks| marks.len()));
                heading(level.map_or(Form::BoldLine, Form::Level), &parts["text"], "")
            })),
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) => ensure_closed(page, range)?,
            _ => {}
        }
    }
    found.iter_mut().for_each(|heading| heading.text = heading.text.trim().to_owned());
    Ok(found)
}

fn ensure_closed(page: &str, block: Range<usize>) -> Result<()> {
    let lines: Vec<&str> = page[block.clone()].trim().lines().map(str::trim).collect();
    let is_mark = |character: char| lines[0].starts_with(character);
    let fence = &lines[0][..lines[0].len() - lines[0].trim_start_matches(is_mark).len()];
    // A fence that names a language closes nothing, so the end of its block would close this one.
    let is_closed = matches!(&lines[..], [_, inside @ .., last]
        if last.chars().all(is_mark) && !inside.iter().any(|line| line.starts_with(fence)));
    if !is_closed && lines.iter().any(|line| line.starts_with('#') || line.trim_start_matches('*').starts_with('§')) {
        let line = page[..block.start].matches('\n').count() + 1;
        bail!("the code fence on line {line} is never closed, so the headings after it would be lost in it; close it");
    }
    Ok(())
}
