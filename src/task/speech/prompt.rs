//! The tokens that tell Whisper its language and its task.

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use tokenizers::Tokenizer;

use super::languages;
use crate::assets::Source;
use crate::task::Setup;
use crate::task::decoder::Configs;
use crate::task::keys::Key;

pub(crate) static LANGUAGE: Key<String> = Key::plain(
    "language",
    "The language that is spoken, as a code. Default: the one in generation_config.json, else what the baseline detects.",
);

const TASKS: [&str; 2] = ["transcribe", "translate"];

/// The English-only models have GPT-2's vocabulary, which ends here, and the others a longer one.
const ENGLISH_END_OF_TEXT: u32 = 50_256;

pub(crate) struct Prompt {
    pub tokens: Vec<u32>,
    /// Where the language is to be detected, those to choose from; `tokens` then has none.
    pub languages: Vec<u32>,
    pub stop: u32,
}

/// The names of a language and a task.
#[derive(Default)]
struct Stated {
    language: Option<String>,
    task: Option<String>,
}

impl Prompt {
    pub(crate) fn choose(setup: &mut Setup, configs: &Configs, tokenizer: &Tokenizer, source: &Source) -> Result<Self> {
        let find = |name: &str| tokenizer.token_to_id(&format!("<|{name}|>"));
        let token = |name: &str| find(name).with_context(|| format!("{source} is not Whisper's: it has no <|{name}|>"));
        let (start, stop, plain) = (token("startoftranscript")?, token("endoftext")?, token("notimestamps")?);
        // Whisper's versions number these tokens differently.
        if let Some((file, own)) = configs.get("no_timestamps_token_id") {
            ensure!(
                *own == plain,
                "{source} is another model's: it has <|notimestamps|> at {plain}, and {file} at {own}"
            );
        }
        let written = setup.model.keys.text(&LANGUAGE).map(languages::code);
        let place = setup.model.place.key("language");
        let multilingual = configs.get("is_multilingual").and_then(|(_, value)| value.as_bool());
        if !multilingual.unwrap_or(stop != ENGLISH_END_OF_TEXT) {
            place.ensure(written.is_none_or(|language| language == "en"), "this model knows only English")?;
            return Ok(Self { tokens: vec![start, plain], languages: Vec::new(), stop });
        }

        let codes: Vec<String> = match configs.get("lang_to_id").and_then(|(_, value)| value.as_object()) {
            Some(own) => own.keys().map(|name| languages::code(name)).collect(),
            None => languages::codes().map(String::from).collect(),
        };
        let known: Vec<(String, u32)> = codes.into_iter().filter_map(|code| find(&code).map(|id| (code, id))).collect();
        ensure!(!known.is_empty(), "{source} is not Whisper's: it has no token for a language, such as <|en|>");
        let id = |code: &str| known.iter().find(|(own, _)| own == code).map(|&(_, id)| id);
        let stated = stated(configs, tokenizer, written.is_some(), |code| id(code).is_some())?;
        let only = if let [(code, _)] = &known[..] { Some(code.clone()) } else { None };
        let language = match written.clone().or(stated.language).or(only) {
            Some(code) => {
                let code = setup.fill("language", written, code);
                let unknown = format!("the model has no language `{code}`; give a code such as \"en\" or \"de\"");
                Some(id(&code).ok_or_else(|| place.error(unknown))?)
            }
            None => {
                setup.defaults.push("language = what the baseline detects in each recording".to_owned());
                None
            }
        };
        let task = stated.task.unwrap_or_else(|| TASKS[0].to_owned());
        if task != TASKS[0] {
            setup.defaults.push(format!("Whisper's task = {task:?}"));
        }
        Ok(Self {
            tokens: [start].into_iter().chain(language).chain([token(&task)?, plain]).collect(),
            languages: known.iter().map(|&(_, id)| id).filter(|_| language.is_none()).collect(),
            stop,
        })
    }

    pub(crate) fn detects(&self) -> bool {
        !self.languages.is_empty()
    }

    /// With the language.
    pub(crate) fn length(&self) -> usize {
        self.tokens.len() + usize::from(self.detects())
    }
}

/// As in Transformers, `forced_decoder_ids` counts only where neither a language nor a task is named.
fn stated(configs: &Configs, tokenizer: &Tokenizer, in_plan: bool, is_known: impl Fn(&str) -> bool) -> Result<Stated> {
    let mut stated = Stated::default();
    if let Some((file, value)) = configs.get("language").filter(|_| !in_plan) {
        let one = if let Some([one]) = value.as_array().map(Vec::as_slice) { one } else { value };
        let code = one.as_str().map(languages::code).filter(|code| is_known(code));
        let unknown = || format!("{file}: the model has no language {value}; set `language` in the plan");
        stated.language = Some(code.with_context(unknown)?);
    }
    if let Some((file, value)) = configs.get("task") {
        let task = value.as_str().filter(|task| TASKS.contains(task));
        let unknown = || format!("{file}: `task` must be \"transcribe\" or \"translate\", not {value}");
        stated.task = Some(task.with_context(unknown)?.to_owned());
    }
    let is_named = in_plan || stated.language.is_some() || stated.task.is_some();
    let Some((file, forced)) = configs.get("forced_decoder_ids").filter(|_| !is_named) else { return Ok(stated) };
    let forced: Vec<(Value, Option<u32>)> = serde_json::from_value(forced.clone())
        .with_context(|| format!("{file}: `forced_decoder_ids` must be a list of [position, token]"))?;
    for id in forced.into_iter().filter_map(|(_, id)| id) {
        match languages::code(&tokenizer.id_to_token(id).filter(|name| name.starts_with("<|")).unwrap_or_default()) {
            name if is_known(&name) => stated.language = Some(name),
            name if TASKS.contains(&name.as_str()) => stated.task = Some(name),
            name if name == "notimestamps" || name == "startoftranscript" => {}
            _ => bail!(
                "{file}: benchctl follows only a language and a task in `forced_decoder_ids`, and {id} is neither"
            ),
        }
    }
    Ok(stated)
}
