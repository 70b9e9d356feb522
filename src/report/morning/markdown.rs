//! The morning page in Markdown, which is also the job summary on GitHub, and so is fit to publish.

use super::{Item, LEGEND, Page, Readers};
use crate::farm::Morning;
use crate::text::escape;

/// More columns than this make a reader scroll sideways.
const DEVICES_A_TABLE: usize = 5;

pub fn markdown(morning: &Morning) -> String {
    let page = &Page::of(morning, Readers::Public);
    let [totals, gate] = page.lead.each_ref().map(|line| escape::markdown(line));
    let mut blocks = vec![format!("# {}", escape::markdown(&page.title)), format!("**{totals}** {gate}")];
    blocks.extend(page.lists.iter().map(|(heading, items)| list(heading, items)));
    blocks.push(format!("## Verdicts\n\n{LEGEND}"));
    let columns: Vec<usize> = (0..page.devices.len()).collect();
    for columns in columns.chunks(DEVICES_A_TABLE) {
        let line = |first: [&str; 2], cell: &dyn Fn(usize) -> String| {
            let cells = first.map(String::from).into_iter().chain(columns.iter().map(|&column| cell(column)));
            format!("| {} |", cells.map(|text| escape::markdown(&text)).collect::<Vec<_>>().join(" | "))
        };
        let mut lines =
            vec![line(["Plan", "Arm"], &|column| page.devices[column].clone()), "|---".repeat(columns.len() + 2) + "|"];
        lines.extend(page.rows.iter().map(|row| line([&row.subject, &row.arm], &|column| row.cells[column].text())));
        blocks.push(lines.join("\n"));
    }
    blocks.extend((!page.cautions.is_empty()).then(|| list("Conditions", &page.cautions)));
    blocks.join("\n\n") + "\n"
}

fn list(heading: &str, items: &[Item]) -> String {
    let item = |item: &Item| format!("- **{}:** {}", escape::markdown(&item.subject), escape::markdown(&item.text));
    format!("## {heading}\n\n{}", items.iter().map(item).collect::<Vec<_>>().join("\n"))
}
