//! A run's `report.html`: one file, with no script and nothing to fetch.

use anyhow::Result;

use super::plot::{self, Pass, Picture};
use super::{conditions, phrase, summary};
use crate::ledger::{EntryId, Measurement};
use crate::text::escape::{html, shell};

const STYLE: &str = "
:root { color-scheme: light dark; --ink: #1c2128; --muted: #545d68; --paper: #fff; --panel: #f4f6f8; --rule: #d6dbe1; }
@media (prefers-color-scheme: dark) {
  :root { --ink: #e6edf3; --muted: #a5afba; --paper: #11151a; --panel: #1c222a; --rule: #39424d; }
}
body { max-width: 72rem; margin: 0 auto; padding: 1rem; font: 15px/1.5 system-ui, sans-serif; overflow-wrap: anywhere;
  color: var(--ink); background: var(--paper); }
h1 { font-size: 1.5rem; margin-bottom: 0; } h2 { font-size: 1.25rem; margin-bottom: 0; } h3 { font-size: 1rem; }
section { border-top: 1px solid var(--rule); margin-top: 2rem; }
.aside, dt { color: var(--muted); }
.scroll { overflow-x: auto; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .3rem 1.2rem .3rem 0; border-bottom: 1px solid var(--rule); text-align: left; overflow-wrap: normal; }
td:first-child { overflow-wrap: anywhere; min-width: 3rem; }
dl { display: grid; grid-template-columns: 5.5rem minmax(0, 1fr); gap: .15rem .5rem; margin: .3rem 0; } dd { margin: 0; }
.sentence { font-weight: 600; margin-bottom: 0; }
.warning, pre { padding: .5rem .75rem; background: var(--panel); white-space: pre-wrap; }
.warning { border-left: 4px solid #be4e00; }
td.bad { background: #be4e0033; font-weight: 600; } td.gap { background: var(--panel); color: var(--muted); }
td.bad, td.gap { padding-left: .3rem; } a { color: inherit; }
.pictures { display: flex; flex-wrap: wrap; gap: 1rem; align-items: flex-start; margin: 1rem 0; }
figure { margin: 0; max-width: 100%; }
svg { display: block; max-width: 100%; height: auto; outline: 1px solid var(--rule); }
@media (max-width: 32rem) { table { font-size: 12px; } th, td { padding-right: .35rem; } }
";

/// The whole page, from the sections that [`section`] and [`failure`] made.
pub fn page(run: &str, sections: &str) -> String {
    let lead = "<p class=\"aside\">Every ratio is an arm ÷ its baseline, so below 1 is less. <i>Time</i> compares medians \
                and carries the verdict, with its interval in brackets; <i>best</i> compares minima.</p>";
    document(&format!("benchctl run {run}"), &format!("{lead}\n{sections}"))
}

pub(super) fn document(title: &str, body: &str) -> String {
    let title = html(title);
    format!(
        "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <title>{title}</title>\n<style>{STYLE}</style>\n</head>\n<body>\n<h1>{title}</h1>\n{body}</body>\n</html>\n"
    )
}

/// One result. `arms` are the names to which `passes` refer.
pub fn section(measurement: &Measurement, id: Option<&EntryId>, arms: &[&str], passes: &[Pass]) -> Result<String> {
    let cited = id.map(|id| format!(" · §{id}")).unwrap_or_default();
    let mut parts = vec![
        format!("<h2>{}</h2>", html(&phrase::subject(measurement))),
        format!("<p class=\"aside\">{}{cited}</p>", html(&phrase::question(measurement))),
    ];
    for warning in phrase::warnings(measurement) {
        parts.push(format!("<p class=\"warning\"><b>Warning:</b> {}</p>", html(&phrase::finding(warning))));
    }
    parts.extend([table(measurement), pictures(&plot::for_entry(measurement)?)]);
    for arm in &measurement.arms {
        parts.push(format!("<p class=\"sentence\">{}</p>", html(&phrase::sentence(measurement, arm))));
        parts.push(list(&phrase::details(&arm.outcome)));
    }
    let raw = plot::for_passes(arms, passes)?;
    if !raw.is_empty() {
        let caveat = "These times hold for one machine on one day. Cite the ratios.";
        parts.extend([format!("<h3>Passes</h3>\n<p class=\"aside\">{caveat}</p>"), pictures(&raw)]);
    }
    parts.extend(["<h3>Conditions</h3>".into(), list(&conditions::describe(measurement))]);
    if !measurement.command.is_empty() {
        let words: Vec<_> = measurement.command.iter().map(|word| shell(word)).collect();
        // Spaces inside a quoted word are part of the command.
        let line: Vec<_> = words.join(" ").split(' ').map(html).collect();
        parts.push(format!("<h3>To repeat it, from the workspace's root</h3>\n<pre>{}</pre>", line.join(" ")));
    }
    Ok(format!("<section>\n{}\n</section>\n", parts.join("\n")))
}

/// What stands in the page for something that gave no measurement, from lines of raw text.
pub fn failure(lines: &[String]) -> String {
    let lines: String = lines.iter().map(|line| format!("<p class=\"warning\">{}</p>\n", html(line))).collect();
    format!("<section>\n<h2>Not measured</h2>\n{lines}</section>\n")
}

fn table(measurement: &Measurement) -> String {
    let row = |(index, cells): (usize, &Vec<String>)| {
        let tag = if index == 0 { "th" } else { "td" };
        format!("<tr>{}</tr>\n", cells.iter().map(|cell| format!("<{tag}>{}</{tag}>", html(cell))).collect::<String>())
    };
    let rows: String = summary::table(measurement).iter().enumerate().map(row).collect();
    format!("<div class=\"scroll\"><table>\n{rows}</table></div>")
}

fn list(items: &[(&str, String)]) -> String {
    let items: String =
        items.iter().map(|(label, text)| format!("<dt>{label}</dt><dd>{}</dd>\n", html(text))).collect();
    format!("<dl>\n{items}</dl>")
}

fn pictures(pictures: &[Picture]) -> String {
    let figure = |picture: &Picture| {
        format!("<figure role=\"img\" aria-label=\"{}\">{}</figure>\n", html(&picture.alt), picture.svg)
    };
    format!("<div class=\"pictures\">\n{}</div>", pictures.iter().map(figure).collect::<String>())
}
