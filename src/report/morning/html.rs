//! The morning page in HTML.

use std::path::Path;

use super::{Cell, Item, LEGEND, Page};
use crate::report::html::document;
use crate::run::folder::PAGE;
use crate::text::escape;

/// A cell links to its unit's own page, where `folder` holds one.
pub fn html(page: &Page, folder: &Path) -> String {
    let [totals, gate] = page.lead.each_ref().map(|line| escape::html(line));
    let mut body = format!("<p class=\"sentence\">{totals}</p>\n<p class=\"aside\">{gate}</p>\n");
    body.extend(page.lists.iter().map(|(heading, items)| list(heading, items)));
    let devices: String = page.devices.iter().map(|device| format!("<th>{}</th>", escape::html(device))).collect();
    let mut rows = format!("<tr><th>Plan</th><th>Arm</th>{devices}</tr>\n");
    for row in &page.rows {
        let cells: String = row.cells.iter().map(|one| cell(one, folder)).collect();
        rows +=
            &format!("<tr><th>{}</th><td>{}</td>{cells}</tr>\n", escape::html(&row.subject), escape::html(&row.arm));
    }
    body += &format!(
        "<section>\n<h2>Verdicts</h2>\n<p class=\"aside\">{LEGEND}</p>\n<div class=\"scroll\"><table>\n{rows}</table></div>\n</section>\n"
    );
    body.extend((!page.cautions.is_empty()).then(|| list("Conditions", &page.cautions)));
    document(&page.title, &body)
}

fn list(heading: &str, items: &[Item]) -> String {
    let item = |item: &Item| {
        format!("<p class=\"warning\"><b>{}</b><br>{}</p>\n", escape::html(&item.subject), escape::html(&item.text))
    };
    format!("<section>\n<h2>{heading}</h2>\n{}</section>\n", items.iter().map(item).collect::<String>())
}

fn cell(cell: &Cell, folder: &Path) -> String {
    let class = match cell {
        Cell { is_gap: true, .. } => " class=\"gap\"",
        Cell { flags, .. } if !flags.is_empty() => " class=\"bad\"",
        _ => "",
    };
    let text = escape::html(&cell.text());
    match cell.folder.as_ref().filter(|own| folder.join(own).join(PAGE).is_file()) {
        Some(own) => format!("<td{class}><a href=\"{own}/{PAGE}\">{text}</a></td>"),
        None => format!("<td{class}>{text}</td>"),
    }
}
