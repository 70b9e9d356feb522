//! What a card claims of a language, which proves nothing, and the plan that would.

use serde::Serialize;
use toml_writer::ToTomlValue;

use super::licence::Papers;

#[derive(Debug, Clone, Serialize)]
pub struct Language {
    pub wanted: String,
    /// The card's codes, or else its base model's.
    pub card: Vec<String>,
    pub claim: Claim,
    /// Never true: a scan runs nothing.
    pub proven: bool,
    /// How to measure it.
    pub measure: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<String>,
}

/// A later one is worse.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Claim {
    Claimed,
    /// The card names no language, or says only `multilingual`.
    Silent,
    NotClaimed,
}

/// `pt` for `pt-BR`, `PT` and `pt_BR`.
fn primary(code: &str) -> String {
    code.split(['-', '_']).next().unwrap_or_default().trim().to_lowercase()
}

/// For `--language`.
pub(crate) fn code(text: &str) -> Result<String, String> {
    let code = primary(text);
    let usable = (2..=3).contains(&code.len()) && code.bytes().all(|byte| byte.is_ascii_lowercase());
    usable.then_some(code).ok_or_else(|| "write the language's code as model cards do, such as de or yue".into())
}

/// `task` is what the model seems to be for.
pub(crate) fn judge(wanted: &str, papers: &Papers, task: Option<&str>, source: &str) -> Language {
    let cards = papers.card().into_iter().chain(papers.bases.iter().filter_map(|(_, card)| card.as_ref().ok()));
    let card = cards.map(|card| card.languages.clone()).find(|codes| !codes.is_empty()).unwrap_or_default();
    let claim = if card.iter().any(|code| primary(code) == wanted) {
        Claim::Claimed
    } else if card.is_empty() || card.iter().any(|code| code.eq_ignore_ascii_case("multilingual")) {
        Claim::Silent
    } else {
        Claim::NotClaimed
    };
    let file = source.to_toml_value();
    let (measure, keys, variant) = match task {
        Some("speech") => {
            let is_encoder = source.rsplit('/').next().is_some_and(|name| name.contains("encoder"));
            let (encoder, decoder) =
                if is_encoder { (&*file, "\"DECODER.onnx\"") } else { ("\"ENCODER.onnx\"", &*file) };
            (
                "read wer_truth on recordings in it, each with its words in a .txt",
                Some(format!("task = \"speech\"\nlanguage = \"{wanted}\"\ninputs = \"clips-{wanted}\"")),
                format!("{{ encoder = {encoder}, decoder = {decoder} }}"),
            )
        }
        Some("classification") => (
            "read top1_truth on labelled texts in it",
            Some(format!("task = \"classification\"\ninputs = \"labelled-{wanted}.csv\"")),
            file,
        ),
        Some("generation") => (
            "read what it makes of prompts in it, in the run's transcripts.csv",
            Some(format!("task = \"generation\"\ninputs = \"prompts-{wanted}.txt\"")),
            file,
        ),
        Some("embedding") => (
            "run this plan on texts in that language. That shows what a variant loses there; only your own retrieval test shows whether \
             the vectors are good",
            Some(format!("task = \"embedding\"\ninputs = \"sentences-{wanted}.txt\"")),
            file,
        ),
        _ => (
            "run a plan on labelled inputs in it, and read a `_truth` figure. For a voice, transcribe what it says \
             with a speech plan, and read wer_truth",
            None,
            file,
        ),
    };
    let plan = keys.map(|keys| format!("[models.language]\n{keys}\nvariants.candidate = {variant}\n"));
    Language { wanted: wanted.into(), card, claim, proven: false, measure: measure.into(), plan }
}
