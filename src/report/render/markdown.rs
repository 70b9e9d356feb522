//! Blocks as Markdown.

use crate::report::block::{Block, Fact, Grid, Item, Render};
use crate::text::escape::markdown;

/// More columns than this make a reader scroll sideways.
const DEVICES_A_TABLE: usize = 5;

#[derive(Default)]
pub struct Markdown {
    /// Whether what a result claims is struck out, as for one that was retracted.
    pub struck: bool,
}

impl Render for Markdown {
    type Output = String;

    fn render(&self, blocks: &[Block]) -> String {
        let written = blocks.iter().map(|block| self.write(block)).filter(|text| !text.is_empty());
        written.collect::<Vec<_>>().join("\n\n") + "\n"
    }
}

impl Markdown {
    /// `text` is Markdown already.
    fn strike(&self, text: String) -> String {
        if self.struck && !text.is_empty() { format!("~~{text}~~") } else { text }
    }

    fn claim(&self, text: &str) -> String {
        self.strike(markdown(text))
    }

    fn write(&self, block: &Block) -> String {
        match block {
            Block::Title { title, lead, aside } => {
                format!("# {}\n\n**{}** {}", markdown(title), markdown(lead), markdown(aside))
            }
            Block::Heading(text) => format!("### {}", self.claim(text)),
            Block::Subheading(text) => format!("**{}**", markdown(text)),
            Block::Lead { point, aside } => {
                let point = (!point.is_empty()).then(|| self.strike(format!("**{}**", markdown(point))));
                point.into_iter().chain((!aside.is_empty()).then(|| markdown(aside))).collect::<Vec<_>>().join(" · ")
            }
            Block::Paragraph(text) => markdown(text),
            Block::Warning(text) => format!("> **Warning:** {}", markdown(text)),
            Block::Table(rows) => {
                let cells = |row: &Vec<String>| row.iter().map(|cell| self.claim(cell)).collect();
                pipe_table(&rows[0], rows[1..].iter().map(cells))
            }
            Block::Grid(all) => format!("## {}\n\n{}{}", all.heading, all.legend, grid(all)),
            Block::Arms(arms) => lines(arms.iter().flat_map(|(sentence, details)| {
                let details = details.iter().map(|(label, text)| format!("  - *{label}:* {}", self.claim(text)));
                [format!("- {}", self.claim(sentence))].into_iter().chain(details)
            })),
            Block::Facts(facts) => {
                lines(facts.iter().map(|(label, text): &Fact| format!("- *{label}:* {}", markdown(text))))
            }
            Block::Items { heading, items } => {
                let item = |item: &Item| format!("- **{}:** {}", markdown(&item.subject), markdown(&item.text));
                format!("## {heading}\n\n{}", lines(items.iter().map(item)))
            }
            Block::Problems(problems) => lines(problems.iter().map(|line| format!("- {}", markdown(line)))),
            Block::Command(line) => format!("**To repeat it**, from the workspace's root:\n\n{}", fenced("sh", line)),
            Block::Plots(_) => String::new(),
            Block::Section(blocks) => self.render(blocks).trim_end().to_owned(),
        }
    }
}

fn lines(lines: impl Iterator<Item = String>) -> String {
    lines.collect::<Vec<_>>().join("\n")
}

fn grid(Grid { columns, devices, rows, .. }: &Grid) -> String {
    let table = |(part, devices): (usize, &[String])| {
        let header: Vec<_> = columns.iter().copied().chain(devices.iter().map(String::as_str)).collect();
        let rows = rows.iter().map(|row| {
            let cells = row.cells[part * DEVICES_A_TABLE..][..devices.len()].iter().map(|cell| &cell.text);
            [&row.subject, &row.arm].into_iter().chain(cells).map(|text| markdown(text)).collect()
        });
        format!("\n\n{}", pipe_table(&header, rows))
    };
    devices.chunks(DEVICES_A_TABLE).enumerate().map(table).collect()
}

/// The header is raw text, and the cells are Markdown already.
pub fn pipe_table(header: &[impl AsRef<str>], rows: impl Iterator<Item = Vec<String>>) -> String {
    let head = [header.iter().map(|cell| markdown(cell.as_ref())).collect(), vec!["---".to_owned(); header.len()]];
    lines(head.into_iter().chain(rows).map(|cells| format!("| {} |", cells.join(" | "))))
}

pub fn fenced(language: &str, text: &str) -> String {
    // A fence is closed only by as many backticks as opened it.
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{text}\n{fence}")
}
