//! Checks the `§` citations in a text against the ledger.

use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

use super::import::SECTION_ID;
use super::{Catalog, EntryId};

/// An entry's id or part of one, else a section's.
static CITATION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(
        r"§ ?(?:(?<id>[0-9]{{6}}-[0-9A-Za-z]+|[0-9A-Za-z]{{5,}})|(?<section>{SECTION_ID})|[a-z][0-9a-z]{{3}})"
    ))
    .expect("a constant")
});

#[derive(Debug, Serialize)]
pub(crate) struct Cited {
    pub line: usize,
    pub id: String,
    /// Why it does not stand.
    pub fault: Option<String>,
}

/// Where nothing was imported, a short number such as §3 cites something else, and is passed over.
pub(crate) fn check(text: &str, catalog: &Catalog) -> Vec<Cited> {
    let has_sections = catalog.cards.iter().any(|card| card.section().is_some());
    let mut cited = Vec::new();
    for (line, found) in (1..)
        .zip(text.lines())
        .flat_map(|(number, line)| CITATION.captures_iter(line).map(move |found| (number, found)))
    {
        let id = found[0].trim_start_matches(['§', ' ']).to_lowercase();
        // "§ Results" is a word, and "§Results" more likely a slip.
        let is_word = found[0].contains(' ') && !id.contains(|letter: char| letter.is_numeric());
        let card = match found.name("section") {
            _ if is_word => continue,
            Some(_) if !has_sections => continue,
            Some(_) => catalog
                .cards
                .iter()
                .find(|card| card.section() == Some(&id))
                .ok_or_else(|| "is unknown: no imported section has that id".to_owned()),
            None if EntryId::is_well_formed(&id) => {
                catalog.find(&id).map_err(|_| "is unknown: the ledger has no such entry".to_owned())
            }
            None => catalog.find(&id).map_err(|error| format!("is unknown: {error}")),
        };
        let fault = card
            .map_or_else(Some, |card| catalog.retraction(&card.id).map(|by| format!("was retracted by §{}", by.id)));
        cited.push(Cited { line, id, fault });
    }
    cited
}
