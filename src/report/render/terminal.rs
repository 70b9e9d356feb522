//! Blocks as plain text that fits a terminal.

use textwrap::core::display_width;

use crate::report::block::{Block, Fact, Grid, Item, Render};
use crate::text::escape::plain;
use crate::text::layout::{self, GAP, WIDTH, labelled, wrap};

pub struct Terminal;

impl Render for Terminal {
    type Output = String;

    fn render(&self, blocks: &[Block]) -> String {
        let written = blocks.iter().map(write).filter(|text| !text.is_empty());
        written.collect::<Vec<_>>().join("\n\n") + "\n"
    }
}

fn write(block: &Block) -> String {
    let facts = |facts: &[Fact]| facts.iter().map(|(label, text)| format!("\n{}", labelled(label, text))).collect();
    match block {
        Block::Title { title, lead, aside } => lines([&format!("{title}: {lead}"), aside]),
        Block::Heading(text) | Block::Subheading(text) | Block::Paragraph(text) => lines([text]),
        Block::Lead { point, aside } => lines([point, aside]),
        Block::Warning(text) => wrap("Warning: ", &plain(text)),
        Block::Table(rows) => table(rows),
        Block::Grid(all) => format!("{}\n{}{}", all.heading, wrap("", all.legend), grid(all)),
        Block::Arms(arms) => {
            let arms = arms.iter().map(|(sentence, details)| [lines([sentence]), facts(details)].concat());
            arms.collect::<Vec<_>>().join("\n\n")
        }
        Block::Facts(all) => facts(all).split_off(usize::from(!all.is_empty())),
        Block::Items { heading, items } => {
            let item =
                |item: &Item| format!("\n{}\n{}", wrap("  ", &plain(&item.subject)), wrap("    ", &plain(&item.text)));
            format!("{heading}{}", items.iter().map(item).collect::<String>())
        }
        Block::Problems(problems) => lines(problems),
        Block::Command(line) => line.clone(),
        Block::Plots(_) => String::new(),
        Block::Section(blocks) => Terminal.render(blocks).trim_end().to_owned(),
    }
}

fn lines<'a>(texts: impl IntoIterator<Item = &'a String>) -> String {
    let texts = texts.into_iter().filter(|text| !text.is_empty());
    texts.map(|text| wrap("", &plain(text))).collect::<Vec<_>>().join("\n")
}

/// A name is never cut short, since arms often differ only at its end. One that is too long takes a line of its own.
fn table(rows: &[Vec<String>]) -> String {
    let mut rows = rows.to_vec();
    rows[0].iter_mut().for_each(|cell| *cell = cell.to_lowercase());
    let room = WIDTH.saturating_sub(layout::widths(&rows)[1..].iter().map(|width| GAP.len() + width).sum());
    let take_if_long =
        |row: &mut Vec<String>| (display_width(&plain(&row[0])) > room).then(|| std::mem::take(&mut row[0]));
    let long: Vec<_> = rows.iter_mut().map(take_if_long).collect();
    let lines = long.into_iter().zip(layout::table(&rows));
    let lines = lines.flat_map(|(name, line)| name.map(|name| plain(&name)).into_iter().chain([line]));
    lines.map(|line| wrap("", &line)).collect::<Vec<_>>().join("\n")
}

/// As many devices side by side as the terminal holds, and then another table.
fn grid(Grid { devices, rows, .. }: &Grid) -> String {
    let cells = |shown: std::ops::Range<usize>| {
        let head = [&[String::new()], &devices[shown.clone()]].concat();
        let rows = rows.iter().map(|row| {
            let cells = row.cells[shown.clone()].iter().map(|cell| cell.short.clone());
            [row.arm.clone()].into_iter().chain(cells).collect()
        });
        [head].into_iter().chain(rows).collect::<Vec<_>>()
    };
    let widths = layout::widths(&cells(0..devices.len()));
    let (mut text, mut start) = (String::new(), 0);
    while start < devices.len() {
        let fits = |&end: &usize| {
            widths[..1].iter().chain(&widths[start + 1..=end]).map(|width| width + GAP.len()).sum::<usize>() <= WIDTH
        };
        let end = (start + 2..=devices.len()).take_while(fits).last().unwrap_or(start + 1);
        let table = layout::table(&cells(start..end));
        text += &format!("\n\n  {}", table[0]);
        for (at, (row, line)) in rows.iter().zip(&table[1..]).enumerate() {
            if at == 0 || rows[at - 1].subject != row.subject {
                text += &format!("\n{}", lines([&row.subject]));
            }
            text += &format!("\n  {line}");
        }
        start = end;
    }
    text
}
