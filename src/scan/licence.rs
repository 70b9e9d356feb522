//! What is said of a model's licence, by whom, and what in it needs a closer look.

use std::collections::BTreeSet;

use serde::Serialize;

use super::card::Card;

pub(crate) const CAVEAT: &str = "The licence of the code that made or runs a model cannot be seen from here, unless a LICENSE \
                          file above is its. This is a pointer, not legal advice.";

/// The hub's identifiers, up to any version, of licences that ask for little more than credit.
const PERMISSIVE: &[&str] = &[
    "afl",
    "apache",
    "bsd",
    "bsd-2-clause",
    "bsd-3-clause",
    "bsd-3-clause-clear",
    "bsl",
    "cc-by",
    "cc0",
    "cdla-permissive",
    "ecl",
    "isc",
    "mit",
    "ncsa",
    "odc-by",
    "openmdw",
    "pddl",
    "postgresql",
    "unlicense",
    "wtfpl",
    "zlib",
];
/// A word of an identifier that marks each flag.
const MARKS: &[(Flag, &[&str])] = &[
    (Flag::Copyleft, &["agpl", "gpl", "lgpl", "sa", "mpl", "epl", "eupl", "osl", "odbl", "gfdl", "sharing", "sspl"]),
    (Flag::NonCommercial, &["nc", "noncommercial"]),
    (Flag::ResearchOnly, &["research", "amlr", "academic"]),
    (Flag::NoDerivatives, &["nd"]),
];
/// Words from the start of each common licence's text. The first whose words are all there names it.
const TEXTS: &[(&str, &[&str])] = &[
    ("cc-by-nc-sa", &["attribution-noncommercial-sharealike"]),
    ("cc-by-nc-nd", &["attribution-noncommercial-noderiv"]),
    ("cc-by-nc", &["attribution-noncommercial"]),
    ("cc-by-nd", &["attribution-noderiv"]),
    ("cc-by-sa", &["attribution-sharealike"]),
    ("agpl", &["gnu affero general public license"]),
    // The second GPL's preamble names the lesser licence.
    ("gpl", &["gnu general public license version 2, june 1991"]),
    ("lgpl", &["gnu lesser general public license"]),
    ("gpl", &["gnu general public license"]),
    ("mpl", &["mozilla public license"]),
    ("unlicense", &["free and unencumbered software"]),
    ("terms of its own", &["commercial or non-commercial"]),
    ("terms of its own", &["commercial and non-commercial"]),
    ("non-commercial terms", &["non-commercial"]),
    ("non-commercial terms", &["noncommercial"]),
    ("research terms", &["research", "only"]),
    ("research terms", &["research license"]),
    ("cc0", &["cc0 1.0"]),
    ("cc-by", &["attribution 4.0 international"]),
    ("apache", &["apache license", "version 2.0"]),
    ("mit", &["permission is hereby granted, free of charge"]),
    ("mit", &["mit license"]),
    ("bsd", &["redistribution and use in source and binary forms"]),
];
/// The permissive licences' own texts have none of these, so one that does has been given a condition.
const CONDITIONS: &[&str] = &[
    "commons clause",
    "modified mit",
    "modified apache",
    "additional condition",
    "monthly active",
    "commercial purpose",
    "commercial use",
    "non-commercial",
    "noncommercial",
    "research purpose",
    "research use",
    "general public license",
    "by-nc",
    "by-nd",
    "by-sa",
    "gpl",
    "openrail",
];
/// A licence names itself within this many characters. Later on, the GPL speaks of the Affero licence too.
const OPENING: usize = 1500;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Flag {
    NonCommercial,
    ResearchOnly,
    Copyleft,
    NoDerivatives,
    Custom,
    Gated,
    Missing,
    /// A file names another licence than the card.
    Differs,
    /// A card or file that bears on it could not be read.
    Unseen,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Licence {
    /// As the card, or else the ONNX file, names it.
    pub weights: Option<String>,
    pub claims: Vec<Claim>,
    pub flags: BTreeSet<Flag>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Claim {
    /// Such as `card`, `base model a/b` or `LICENSE`.
    pub by: String,
    pub licence: Option<String>,
    pub flags: BTreeSet<Flag>,
    /// Why it could not be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

/// All that was found which bears on a licence. Each `Err` says why something could not be read.
#[derive(Debug, Clone, Default)]
pub(crate) struct Papers {
    pub card: Option<Result<Card, String>>,
    pub bases: Vec<(String, Result<Card, String>)>,
    /// LICENSE files, by name.
    pub files: Vec<(String, Result<String, String>)>,
}

impl Papers {
    pub(crate) fn card(&self) -> Option<&Card> {
        self.card.as_ref()?.as_ref().ok()
    }
}

impl Claim {
    fn new(by: &str, licence: &str) -> Self {
        Self { by: by.into(), licence: Some(licence.into()), flags: flags(licence), error: None }
    }

    fn unseen(by: &str, error: &str) -> Self {
        Self { by: by.into(), licence: None, flags: [Flag::Unseen].into(), error: Some(error.into()) }
    }

    fn of_card(by: &str, card: &Result<Card, String>) -> Self {
        let card = match card {
            Ok(card) => card,
            Err(error) => return Self::unseen(by, error),
        };
        let mut all: BTreeSet<_> = card.licences.iter().flat_map(|licence| flags(licence)).collect();
        all.extend(
            card.licences.is_empty().then_some(Flag::Missing).into_iter().chain(card.gated.then_some(Flag::Gated)),
        );
        let licence = (!card.licences.is_empty()).then(|| card.licences.join(" and "));
        Self { by: by.into(), licence, flags: all, error: None }
    }
}

/// `embedded` is what the ONNX file's own metadata says.
pub(crate) fn judge(papers: &Papers, embedded: Option<&str>) -> Licence {
    let mut claims: Vec<_> = papers.card.iter().map(|card| Claim::of_card("card", card)).collect();
    let embedded = embedded.map(|text| Claim::new("the file's metadata", text));
    let weights = claims.iter().chain(&embedded).find_map(|claim| claim.licence.clone());
    let files = papers.files.iter().map(|(name, text)| match text {
        Ok(text) => Claim::new(name, identify(text)),
        Err(error) => Claim::unseen(name, error),
    });
    let named: Vec<_> = papers.card().iter().flat_map(|card| &card.licences).map(|licence| family(licence)).collect();
    for mut claim in embedded.into_iter().chain(files) {
        // Two sets of custom terms cannot be told apart by name.
        let same = |own: &String| {
            named.iter().any(|named| *named == family(own) || (is_custom(named) && claim.flags.contains(&Flag::Custom)))
        };
        if !named.is_empty() && claim.licence.as_ref().is_some_and(|own| !same(own)) {
            claim.flags.insert(Flag::Differs);
        }
        claims.push(claim);
    }
    claims.extend(papers.bases.iter().map(|(name, card)| Claim::of_card(&format!("base model {name}"), card)));
    let flags = claims.iter().flat_map(|claim| claim.flags.clone()).chain(weights.is_none().then_some(Flag::Missing));
    Licence { flags: flags.collect(), weights, claims }
}

/// An identifier without its version: `cc-by-nc` for `CC-BY-NC-4.0`, `agpl` for `AGPL-3.0 License (…)`.
fn family(licence: &str) -> String {
    let lower = licence.to_lowercase();
    let words = lower.split(['-', ' ', '_']).filter(|word| !word.is_empty());
    let is_end =
        |word: &&str| word.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit()) || *word == "license";
    words.take_while(|word| !is_end(word)).collect::<Vec<_>>().join("-")
}

fn is_custom(licence: &str) -> bool {
    flags(licence).contains(&Flag::Custom)
}

fn flags(licence: &str) -> BTreeSet<Flag> {
    let lower = licence.to_lowercase().replace("non-commercial", "noncommercial");
    let words: Vec<_> = lower.split(|c: char| !c.is_ascii_alphabetic()).collect();
    let marked = MARKS.iter().filter(|(_, marks)| words.iter().any(|word| marks.contains(&word.trim_end_matches('v'))));
    let mut flags: BTreeSet<_> = marked.map(|(flag, _)| *flag).collect();
    // An address may follow a licence's name, but no more words than any name has.
    let is_bare =
        lower.split_whitespace().filter(|word| !word.contains("://")).count() <= 4 && !lower.contains("commercial");
    let standard = (is_bare && PERMISSIVE.contains(&family(licence).as_str()))
        || (!lower.starts_with("other") && (flags.contains(&Flag::Copyleft) || lower.starts_with("cc-by")));
    if !standard {
        flags.insert(if lower == "unknown" { Flag::Missing } else { Flag::Custom });
    }
    flags
}

fn identify(text: &str) -> &'static str {
    let whole = text.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase();
    let opening: String = whole.chars().take(OPENING).collect();
    let known = TEXTS.iter().find(|(_, phrases)| phrases.iter().all(|phrase| opening.contains(phrase)));
    let is_amended =
        |name: &str| ["apache", "bsd", "mit"].contains(&name) && CONDITIONS.iter().any(|words| whole.contains(words));
    known.map(|(name, _)| *name).filter(|name| !is_amended(name)).unwrap_or("terms of its own")
}

#[cfg(test)]
mod tests {
    use super::Flag::*;
    use super::*;

    #[test]
    fn a_permissive_text_with_a_condition_is_not_taken_for_the_plain_one() {
        let mit = "MIT License\n\nPermission is hereby granted, free of charge, to any person";
        assert_eq!(identify(mit), "mit");
        assert_eq!(identify(&format!("The weights are under CC BY-NC 4.0. {mit}")), "terms of its own");
        assert_eq!(
            identify(&format!("{mit} {} It is not for commercial\nuse.", "word ".repeat(999))),
            "terms of its own"
        );
        assert_eq!(
            identify("GNU GENERAL PUBLIC LICENSE\n Version 2, June 1991. See the GNU Lesser General Public License"),
            "gpl"
        );
    }

    #[test]
    fn identifiers_are_flagged_by_what_they_forbid() {
        let cases: &[(&str, &[Flag])] = &[
            ("Apache-2.0", &[]),
            ("MIT License", &[]),
            ("bsd-3-clause", &[]),
            ("cc-by-4.0", &[]),
            ("cc0-1.0", &[]),
            ("AGPL-3.0 License (https://example.com/license)", &[Copyleft]),
            ("GPLv3", &[Copyleft]),
            ("cc-by-nc-sa-4.0", &[NonCommercial, Copyleft]),
            ("cc-by-nd-4.0", &[NoDerivatives]),
            ("other (qwen-research)", &[ResearchOnly, Custom]),
            ("fair-noncommercial-research-license", &[NonCommercial, ResearchOnly, Custom]),
            ("llama3.2", &[Custom]),
            ("openrail++", &[Custom]),
            ("Apache License 2.0, not for commercial use", &[Custom]),
            ("unknown", &[Missing]),
        ];
        for (licence, expected) in cases {
            assert_eq!(Vec::from_iter(flags(licence)), *expected, "{licence}");
        }
    }
}
