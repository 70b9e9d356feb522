//! From a text, or a pair of them, to tokens, as the model's own files say.

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;
use tokenizers::utils::truncation::truncate_encodings;
use tokenizers::{Encoding, Tokenizer, TruncationDirection, TruncationParams};

use super::{SentenceFiles, limit};
use crate::assets::Source;
use crate::data::TextItem;
use crate::task::Setup;

/// The longest text, in tokens, where no file says: BERT's and its kin's.
const DEFAULT_MAX_TOKENS: usize = 512;
/// Kinds of model whose positions start at 2, so that their table of positions is two longer than any text.
const START_AT_TWO: &[&str] = &["roberta", "camembert", "mpnet", "longformer"];
/// Several times what a token takes in any script.
const AMPLE_BYTES_PER_TOKEN: usize = 32;

pub(crate) struct Tokens {
    pub ids: Vec<u32>,
    pub types: Vec<u32>,
    pub is_cut: bool,
}

pub(crate) struct Splitter {
    /// With neither padding nor truncation.
    tokenizer: Tokenizer,
    /// For the texts alone, without the special tokens.
    truncation: TruncationParams,
    pub max_tokens: usize,
    pub pad_id: u32,
    prompt: String,
    lower_case: bool,
    /// A token that `tokenizer_config.json` puts at the end, and `tokenizer.json` does not.
    end_id: Option<u32>,
}

impl Splitter {
    /// `fixed` is the graph's length, if it has one.
    pub(crate) fn open(setup: &mut Setup, files: &SentenceFiles, fixed: Option<usize>, pairs: bool) -> Result<Self> {
        let (mut tokenizer, source) = super::read_tokenizer(setup)?;
        let config = setup.read_json(&source.sibling("tokenizer_config.json"))?.unwrap_or_default();
        let (own_cut, own_pad) = (tokenizer.get_truncation().cloned(), tokenizer.get_padding().map(|pad| pad.pad_id));
        tokenizer.with_padding(None).with_truncation(None).map_err(|error| anyhow!("{source}: {error}"))?;

        let stated = match &files.max_tokens {
            Some(stated) => Some(stated.clone()),
            None => stated_limit(setup, &source, &config, own_cut.as_ref().map(|cut| cut.max_length))?,
        };
        let (max_tokens, origin) = match (stated, fixed) {
            (Some((tokens, file)), _) if fixed.is_none_or(|fixed| tokens < fixed) => {
                (tokens, Some(format!("\"{file}\"")))
            }
            (_, Some(fixed)) => (fixed, Some("the model's input".to_owned())),
            _ => (DEFAULT_MAX_TOKENS, None),
        };
        match origin {
            Some(origin) => setup.defaults.push(format!("longest text = {max_tokens} tokens (from {origin})")),
            None => setup.guess(format!("longest text = {max_tokens} tokens")),
        }

        // A token is written as its text, or as a table that holds it.
        let id = |key: &str| tokenizer.token_to_id(config[key].as_str().or(config[key]["content"].as_str())?);
        let usual_pad = || ["[PAD]", "<pad>", "<|endoftext|>"].iter().find_map(|token| tokenizer.token_to_id(token));
        let pad_id = id("pad_token").or(own_pad).or_else(usual_pad).unwrap_or(0);
        let special = tokenizer.post_process(Encoding::default(), pairs.then(Encoding::default), true);
        let special = special.map_err(|error| anyhow!("{source}: {error}"))?;
        let end_id =
            id("eos_token").filter(|id| config["add_eos_token"] == true && special.get_ids().last() != Some(id));
        let room = max_tokens.saturating_sub(special.len() + end_id.iter().count());
        ensure!(room > usize::from(pairs), "the model takes {max_tokens} tokens, which leaves no room for text");
        let direction = match config["truncation_side"].as_str() {
            Some("left") => TruncationDirection::Left,
            Some(_) => TruncationDirection::Right,
            None => own_cut.map(|cut| cut.direction).unwrap_or_default(),
        };
        let truncation = TruncationParams { max_length: room, direction, ..Default::default() };
        let (prompt, lower_case) = (files.prompt.clone(), files.lower_case);
        Ok(Self { tokenizer, truncation, max_tokens, pad_id, prompt, lower_case, end_id })
    }

    /// False where the texts have fewer bytes than there is room for tokens, which saves tokenizing them.
    pub(crate) fn may_cut(&self, item: &TextItem) -> bool {
        // Tokenizers may add a space before each text.
        let bytes = self.prompt.len() + item.text.len() + item.pair.as_ref().map_or(0, String::len) + 2;
        bytes > self.truncation.max_length
    }

    /// The texts are cut here, because the tokenizer would keep every pairing of the parts that it cuts off.
    pub(crate) fn split(&self, item: &TextItem) -> Result<Tokens> {
        let failed = |error| anyhow!("cannot tokenize it: {error}");
        let first = self.enough_of(&format!("{}{}", self.prompt, item.text))?;
        let second = item.pair.as_deref().map(|text| self.enough_of(text)).transpose()?;
        let (mut first, mut second) = truncate_encodings(first, second, &self.truncation).map_err(failed)?;
        let mut is_cut = !first.take_overflowing().is_empty();
        if let Some(second) = &mut second {
            is_cut |= !second.take_overflowing().is_empty();
            second.set_type_ids(vec![1; second.len()]);
        }
        let whole = self.tokenizer.post_process(first, second, true).map_err(failed)?;
        let ids: Vec<u32> = whole.get_ids().iter().copied().chain(self.end_id).collect();
        ensure!(!ids.is_empty(), "it gives no tokens");
        Ok(Tokens { ids, types: whole.get_type_ids().to_vec(), is_cut })
    }

    /// The tokens of the text, or of a part that has twice as many as will be kept.
    fn enough_of(&self, text: &str) -> Result<Encoding> {
        let bytes = self.max_tokens.saturating_mul(AMPLE_BYTES_PER_TOKEN);
        if text.len() > bytes {
            let part = self.bare(match self.truncation.direction {
                TruncationDirection::Right => &text[..text.floor_char_boundary(bytes)],
                TruncationDirection::Left => &text[text.ceil_char_boundary(text.len() - bytes)..],
            })?;
            if part.len() > 2 * self.max_tokens {
                return Ok(part);
            }
        }
        self.bare(text)
    }

    fn bare(&self, text: &str) -> Result<Encoding> {
        let lower = self.lower_case.then(|| text.to_lowercase());
        let encoding = self.tokenizer.encode_fast(lower.as_deref().unwrap_or(text), false);
        encoding.map_err(|error| anyhow!("cannot tokenize it: {error}"))
    }

    /// How many tokens at the start of every text are the prompt's, with the special ones before it.
    pub(crate) fn prompt_tokens(&self) -> Result<usize> {
        if self.prompt.is_empty() {
            return Ok(0);
        }
        let whole = self.tokenizer.post_process(self.bare(&self.prompt)?, None, true);
        let whole = whole.map_err(|error| anyhow!("{error}")).context("cannot tokenize the model's prompt")?;
        Ok(whole.len() - usize::from(whole.get_special_tokens_mask().last() == Some(&1)))
    }
}

/// The tokenizer's limit, or the model's count of positions if that is lower, with the file that gives it.
fn stated_limit(
    setup: &Setup,
    tokenizer: &Source,
    config: &Value,
    own: Option<usize>,
) -> Result<Option<(usize, Source)>> {
    let in_config =
        limit(&config["model_max_length"]).map(|tokens| (tokens, tokenizer.sibling("tokenizer_config.json")));
    let of_tokenizer = in_config.or(own.map(|tokens| (tokens, tokenizer.clone())));
    let source = tokenizer.sibling("config.json");
    let model = setup.read_json(&source)?.unwrap_or_default();
    let kind = model["model_type"].as_str().unwrap_or_default();
    let unused = if START_AT_TWO.iter().any(|known| kind.contains(known)) { 2 } else { 0 };
    let of_model = limit(&model["max_position_embeddings"]).map(|count| (count.saturating_sub(unused), source));
    Ok(of_tokenizer.into_iter().chain(of_model).min_by_key(|(tokens, _)| *tokens))
}
