//! What a model's `generation_config.json` and `config.json` say about decoding.

use anyhow::{Context, Result, bail};
use serde_json::Value;

use crate::assets::Source;
use crate::task::Setup;
use crate::wire::Rules;

/// Keys that change which token greedy decoding chooses, and that the decode loop does not have, each with the number
/// at which it does nothing.
const NOT_FOLLOWED: &[(&str, Option<f64>)] = &[
    ("encoder_no_repeat_ngram_size", Some(0.0)),
    ("encoder_repetition_penalty", Some(1.0)),
    ("exponential_decay_length_penalty", None),
    ("forced_bos_token_id", None),
    ("guidance_scale", Some(1.0)),
    ("min_length", Some(0.0)),
    ("sequence_bias", None),
    ("stop_strings", None),
    ("watermarking_config", None),
];

/// The files that exist. For each key, the first that has it counts.
pub(crate) struct Configs(Vec<(Source, Value)>);

impl Configs {
    pub(crate) fn read(setup: &Setup, tokenizer: &Source) -> Result<Self> {
        let read = ["generation_config.json", "config.json"].map(|name| Self::find(setup, tokenizer, name));
        Ok(Self(read.into_iter().filter_map(Result::transpose).collect::<Result<_>>()?))
    }

    /// One of the model's own files: beside the baseline or one folder up, and else beside the tokenizer, which may
    /// be borrowed from another model.
    pub(crate) fn find(setup: &Setup, tokenizer: &Source, name: &str) -> Result<Option<(Source, Value)>> {
        let borrowed = tokenizer.sibling(name);
        // A folder that holds both the model and its tokenizer is the top one, and what lies above is not the model's.
        let is_top = setup.model.files.first().is_some_and(|arm| arm.sibling(name) == borrowed);
        let own = if is_top { None } else { setup.find_beside_baseline(name)? };
        let source = own.unwrap_or(borrowed);
        Ok(setup.read_json(&source)?.map(|json| (source, json)))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A value, with the file that it is from. A model that also takes images keeps its decoder's in `text_config`.
    pub(crate) fn get(&self, key: &str) -> Option<(&Source, &Value)> {
        let mut values =
            self.0.iter().flat_map(|(file, config)| [(file, &config[key]), (file, &config["text_config"][key])]);
        values.find(|(_, value)| !value.is_null())
    }

    pub(crate) fn number(&self, key: &str) -> Result<Option<usize>> {
        let Some((file, value)) = self.get(key) else { return Ok(None) };
        let number = value.as_u64().and_then(|number| usize::try_from(number).ok());
        number.map(Some).with_context(|| format!("{file}: `{key}` must be a whole number, not {value}"))
    }

    /// The first of these keys that the files have.
    pub(crate) fn first_number(&self, keys: &[&str]) -> Result<Option<usize>> {
        keys.iter().find_map(|key| self.number(key).transpose()).transpose()
    }

    /// One token or a list of them. A negative one stands for none.
    pub(crate) fn tokens(&self, key: &str) -> Result<Vec<u32>> {
        let Some((file, value)) = self.get(key) else { return Ok(Vec::new()) };
        let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        let ids =
            values.iter().map(|id| id.as_i64().with_context(|| format!("{file}: {id} in `{key}` is not a token's id")));
        Ok(ids.collect::<Result<Vec<_>>>()?.into_iter().filter_map(|id| u32::try_from(id).ok()).collect())
    }

    /// The rules of greedy decoding, as Transformers reads them from these files.
    pub(crate) fn rules(&self, setup: &mut Setup, stop: Vec<u32>, max_tokens: usize) -> Result<Rules> {
        for &(key, idle) in NOT_FOLLOWED {
            if let Some((file, value)) = self.get(key)
                && (idle.is_none() || value.as_f64() != idle)
                && value.as_array().is_none_or(|list| !list.is_empty())
            {
                bail!("{file} sets `{key}`, which benchctl cannot follow; remove it to compare the models without it");
            }
        }
        let mut suppress = self.tokens("suppress_tokens")?;
        if let Some((file, value)) = self.get("bad_words_ids") {
            let words: Vec<[u32; 1]> = serde_json::from_value(value.clone())
                .ok()
                .with_context(|| format!("{file}: benchctl follows `bad_words_ids` only for words of one token"))?;
            suppress.extend(words.into_iter().flatten().filter(|token| !stop.contains(token)));
        }
        let penalty = self.get("repetition_penalty").map(|(file, value)| {
            let penalty = value.as_f64().filter(|&penalty| penalty > 0.0);
            penalty.with_context(|| format!("{file}: `repetition_penalty` must be a number above 0, not {value}"))
        });
        let rules = Rules {
            stop,
            suppress,
            suppress_first: self.tokens("begin_suppress_tokens")?,
            max_tokens,
            min_tokens: self.number("min_new_tokens")?.filter(|&count| count > 0),
            repetition_penalty: penalty.transpose()?.filter(|&penalty| penalty != 1.0).map(|penalty| penalty as f32),
            no_repeat: self.number("no_repeat_ngram_size")?.filter(|&length| length > 0),
        };
        setup.defaults.push(describe(&rules));
        Ok(rules)
    }
}

fn describe(rules: &Rules) -> String {
    let parts = [
        Some("decoding = greedy".to_owned()),
        (!rules.suppress.is_empty()).then(|| format!("{} tokens suppressed", rules.suppress.len())),
        rules.repetition_penalty.map(|penalty| format!("repetition_penalty {penalty}")),
        rules.no_repeat.map(|length| format!("no_repeat_ngram_size {length}")),
        rules.min_tokens.map(|count| format!("min_new_tokens {count}")),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
