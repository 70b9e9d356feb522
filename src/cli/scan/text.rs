//! A scan as the terminal shows it.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::Path;

use crate::scan::language::{Claim, Language};
use crate::scan::licence::{self, Licence};
use crate::scan::{Candidate, LAST_GATE, Recommendation, Rules, Scanner, Size, Status};
use crate::text::escape::plain;
use crate::text::layout::{self, labelled, wrap};
use crate::text::number::{bytes, bytes_against, count};

/// Whisper's card names 99.
const MAX_CODES_SHOWN: usize = 12;
/// As wide as the margin of [`labelled`].
const MARGIN: &str = "            ";

fn list<T: Display>(items: impl IntoIterator<Item = T>, between: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(between)
}

/// A line that is never folded, so that it can be pasted.
fn verbatim(line: &str) -> String {
    format!("{MARGIN}{}", list(line.split(' ').map(plain), " "))
}

pub(crate) fn candidate(candidate: &Candidate, scanner: &Scanner) -> String {
    let mut lines = vec![format!("{}: {}", plain(&candidate.source), candidate.verdict)];
    lines.push(labelled(
        "size",
        &candidate.size.as_ref().map_or("unknown: it has no file of weights".into(), |one| size(one, scanner)),
    ));
    lines.push(labelled("licence", &licence(&candidate.licence)));
    if let Some(language) = &candidate.language {
        lines.push(labelled("language", &claim(language)));
        lines.extend(language.plan.iter().flat_map(|plan| plan.lines()).map(verbatim));
    }
    if candidate.family.is_none() {
        lines.push(labelled("graph", &graph(candidate)));
    }
    let mut backends = BTreeMap::<_, Vec<_>>::new();
    for limit in &candidate.graph.backend_limits {
        backends.entry((&limit.backend, &limit.message)).or_default().push(&limit.operator);
    }
    let limit =
        |((backend, message), operators)| format!("{backend} {message} for {}", list::<&String>(operators, ", "));
    lines.extend((!backends.is_empty()).then(|| labelled("backends", &list(backends.into_iter().map(limit), "; "))));
    lines.extend(findings(candidate));
    lines.join("\n")
}

/// Each finding, and each repair once, after the findings that it mends.
pub(crate) fn findings(candidate: &Candidate) -> Vec<String> {
    let mut mended = Vec::<Vec<_>>::new();
    for finding in &candidate.findings {
        match mended.iter_mut().find(|group: &&mut Vec<&crate::scan::Finding>| group[0].repair == finding.repair) {
            Some(group) => group.push(finding),
            None => mended.push(vec![finding]),
        }
    }
    let mut lines = Vec::new();
    for group in mended {
        lines
            .extend(group.iter().map(|finding| labelled("finding", &format!("{}: {}", finding.code, finding.message))));
        lines.push(labelled("repair", &group[0].repair.advice));
        lines.extend(group[0].repair.command.as_deref().map(verbatim));
    }
    lines
}

fn size(size: &Size, scanner: &Scanner) -> String {
    let limit = if size.fits_inline == Some(false) { Some(scanner.rules.max_bytes) } else { scanner.budget };
    let mut text = bytes_against(size.bytes, limit);
    if size.external_bytes > 0 {
        text += &format!(" with {} of external data", bytes(size.external_bytes));
    }
    text += match size.fits_inline {
        Some(true) => ", under the 2 GiB cap",
        Some(false) => ", over the 2 GiB cap",
        None => " of weights, before any export",
    };
    let side = |bytes: u64| scanner.budget.map(|budget| if bytes <= budget { "within" } else { "over" });
    let imported = size.imported_bytes();
    text.extend(size.widened_bytes.map(|widened| {
        format!("; the importer widens its 16-bit numbers to {}", bytes_against(widened, scanner.budget))
    }));
    text.extend(
        side(imported)
            .zip(scanner.budget)
            .map(|(side, budget)| format!(", and {side} the budget of {}", bytes_against(budget, Some(imported)))),
    );
    let other = |amount: u64| {
        let mark = side(amount).filter(|own| Some(*own) != side(imported)).map(|side| format!(" ({side} the budget)"));
        format!("{}{}", bytes_against(amount, scanner.budget), mark.unwrap_or_default())
    };
    text.extend(
        size.f16_bytes
            .zip(size.u8_bytes)
            .map(|(f16, u8)| format!("; about {} with f16 weights, {} with uint8", other(f16), other(u8))),
    );
    text
}

fn licence(licence: &Licence) -> String {
    let claims = licence.claims.iter().map(|claim| {
        let flags = if claim.flags.is_empty() { String::new() } else { format!(" [{}]", list(&claim.flags, ", ")) };
        match (&claim.error, &claim.licence) {
            (Some(error), _) => format!("{} could not be seen ({error})", claim.by),
            (_, licence) => format!("{}: {}{flags}", claim.by, licence.as_deref().unwrap_or("none")),
        }
    });
    let none = licence.claims.iter().all(|claim| claim.by != "card") && licence.weights.is_none();
    list(none.then(|| "no model card names the weights' licence [missing]".to_owned()).into_iter().chain(claims), "; ")
}

fn claim(language: &Language) -> String {
    let Language { wanted, card, measure, .. } = language;
    let mut codes = list(card.iter().take(MAX_CODES_SHOWN), ", ");
    if card.len() > MAX_CODES_SHOWN {
        codes += &format!(" and {} more", card.len() - MAX_CODES_SHOWN);
    }
    let claim = match language.claim {
        Claim::Claimed => format!("the card claims {wanted}"),
        Claim::Silent if card.is_empty() => "no card that was read names a language".into(),
        Claim::Silent | Claim::NotClaimed => format!("{wanted} is not among the card's codes ({codes})"),
    };
    format!("unproven: {claim}. To measure it, {measure}.")
}

fn graph(candidate: &Candidate) -> String {
    let operators = &candidate.graph.operators;
    let nodes: usize = operators.values().map(|counted| counted.count).sum();
    let opset = candidate.graph.opset.map(|opset| format!("opset {opset}, ")).unwrap_or_default();
    let statuses = [
        (Status::Supported, "supported"),
        (Status::Unsupported, "unsupported"),
        (Status::NotInTable, "not in the table"),
    ];
    let shares = statuses.into_iter().filter_map(|(status, words)| {
        let number = operators.values().filter(|counted| counted.status == status).count();
        (number > 0)
            .then(|| format!("{} {words}", if number == operators.len() { "all".into() } else { number.to_string() }))
    });
    let (nodes, kinds) = (count(nodes, "node", "nodes"), count(operators.len(), "operator", "operators"));
    format!("{opset}{nodes} of {kinds}: {}", list(shares, ", "))
}

fn table(candidates: &[Candidate]) -> String {
    let mut rows = vec![["verdict", "size", "licence", "language", "source"].map(String::from).to_vec()];
    rows.extend(candidates.iter().map(|one| {
        let size = one.size.as_ref().map(|size| {
            format!("{}{}", bytes(size.imported_bytes()), if size.within_budget == Some(false) { " over" } else { "" })
        });
        let flag = one.licence.flags.first().map(ToString::to_string);
        let language = one.language.as_ref().map(|language| match language.claim {
            Claim::Claimed => "claimed",
            Claim::Silent => "unsaid",
            Claim::NotClaimed => "unclaimed",
        });
        let licence = flag.or(one.licence.weights.clone());
        [Some(one.verdict.to_string()), size, licence, language.map(String::from), Some(one.source.clone())]
            .map(Option::unwrap_or_default)
            .to_vec()
    }));
    layout::table(&layout::without_empty_columns(&rows)).join("\n")
}

fn advice(choice: &Recommendation) -> String {
    let Some(source) = &choice.source else { return wrap("", &choice.why) };
    let mut lines = vec![format!("Recommended: {}", plain(source)), labelled("why", &choice.why)];
    if !choice.parts.is_empty() {
        let parts = list(&choice.parts, ", ");
        lines.push(labelled(
            "parts",
            &format!("Its folder has files with other inputs, which it may need too. The best of each: {parts}"),
        ));
    }
    if !choice.tied.is_empty() {
        lines.push(labelled("tied", &list(&choice.tied, ", ")));
    }
    match &choice.measurement {
        Some(command) => {
            let words = "Time and memory on your device, and accuracy on your own inputs (add --task and --inputs):";
            lines.extend([labelled("measure", words), verbatim(command)]);
        }
        None if !choice.tied.is_empty() => lines.push(labelled(
            "measure",
            "They are not ONNX files with the same inputs, so run each on your own labelled inputs, and compare its \
             `_truth` figure and its time.",
        )),
        None => {}
    }
    lines.join("\n")
}

/// What follows the candidates.
pub(crate) fn ending(
    candidates: &[Candidate],
    choice: Option<&Recommendation>,
    saved: Option<&Path>,
    rules: &Rules,
) -> String {
    let mut blocks: Vec<_> = choice.iter().flat_map(|choice| [table(candidates), advice(choice)]).collect();
    blocks.extend(saved.map(|path| plain(&format!("Wrote {}.", path.display()))));
    let basis = format!("Judged by the rules of {}, as read from its manual and source.", rules.label);
    blocks.push(wrap("", &format!("{basis} {}", licence::CAVEAT)));
    blocks.push(wrap("Last gate: ", LAST_GATE));
    blocks.join("\n\n") + "\n"
}
