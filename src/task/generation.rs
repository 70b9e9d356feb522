//! Task `generation`: a decoder-only language model continues prompts.

use anyhow::{Context, Result, anyhow, ensure};
use tokenizers::Tokenizer;

use super::columns::COLUMN;
use super::decoder::{self, Configs, MAX_TOKENS};
use super::text::TOKENIZER;
use super::wiring::{Signatures, Wiring};
use super::{Forcing, Kind, Setup, TRANSCRIPTS, Task, items, text};
use crate::analysis::{Cell, Tally, metric};
use crate::data::TextItem;
use crate::signature::Signature;
use crate::wire::{Decode, Rules, Tensors};

pub(crate) static KIND: Kind = Kind {
    name: "generation",
    keys: &[&TOKENIZER, &MAX_TOKENS, &COLUMN],
    graphs: &["decoder", "decoder_with_past"],
    metrics: &[metric::TOP1_AGREEMENT, metric::FIRST_DIVERGENCE],
    open,
};

/// Long enough that the later tokens outweigh the first, and short enough to time many loops.
const DEFAULT_MAX_TOKENS: usize = 32;

struct Generation {
    prompts: Vec<TextItem>,
    tokenizer: Tokenizer,
    /// The token that every prompt must begin with, where the tokenizer's config says so.
    first: Option<u32>,
    rules: Rules,
    /// The most tokens that the model can attend to, where its config says.
    context: Option<usize>,
}

fn open(setup: &mut Setup) -> Result<Box<dyn Task>> {
    let prompts = items::texts(setup, "a text file with one prompt a line, or a CSV file")?;
    let (mut tokenizer, source) = text::open_tokenizer(setup)?;
    tokenizer.with_truncation(None).map_err(|error| anyhow!("{source}: {error}"))?;
    let configs = Configs::read(setup, &source)?;
    let own = setup.read_json(&source.sibling("tokenizer_config.json"))?.unwrap_or_default();
    let special = |key: &str| tokenizer.token_to_id(own[key].as_str().or(own[key]["content"].as_str())?);
    let mut stop = configs.tokens("eos_token_id")?;
    if stop.is_empty() {
        stop.extend(special("eos_token"));
    }
    if stop.is_empty() {
        stop.extend(["<|endoftext|>", "</s>", "<eos>"].iter().find_map(|token| tokenizer.token_to_id(token)));
        setup.guess(format!("stop tokens = {stop:?}"));
    } else {
        setup.defaults.push(format!("stop tokens = {stop:?}"));
    }
    let mut first = None;
    if own["add_bos_token"] == true {
        let token = special("bos_token").or(configs.tokens("bos_token_id")?.first().copied());
        let token =
            token.context("tokenizer_config.json sets `add_bos_token`, but no file says which token that is")?;
        setup.defaults.push(format!("first token = {token}"));
        first = Some(token);
    }
    let max_tokens = setup.fill("max_tokens", setup.model.keys.cloned(&MAX_TOKENS), DEFAULT_MAX_TOKENS);
    let context = configs.number("max_position_embeddings")?.or(configs.number("n_positions")?);
    let rules = configs.rules(setup, stop, max_tokens)?;
    Ok(Box::new(Generation { prompts, tokenizer, first, rules, context }))
}

impl Task for Generation {
    fn count(&self) -> usize {
        self.prompts.len()
    }

    fn name(&self, index: usize) -> String {
        self.prompts[index].name.clone()
    }

    fn input(&self, index: usize) -> Result<Tensors> {
        let encoding = self.tokenizer.encode(self.prompts[index].text.as_str(), true);
        let encoding = encoding.map_err(|error| anyhow!("cannot tokenize it: {error}"))?;
        ensure!(!encoding.is_empty(), "it gives no tokens");
        let missing = self.first.filter(|first| encoding.get_ids().first() != Some(first));
        let prompt = [missing.as_slice(), encoding.get_ids()].concat();
        let (length, more) = (prompt.len(), self.rules.max_tokens);
        if let Some(context) = self.context {
            ensure!(
                length + more <= context + 1,
                "its {length} tokens and max_tokens = {more} are over the model's {context}"
            );
        }
        Ok(Tensors(vec![(Decode::PROMPT.into(), decoder::token_list(&prompt)?)]))
    }

    fn wire(&self, arm: &Signatures, _baseline: &Signature, _tensors: &[String]) -> Result<Wiring> {
        decoder::wire(arm, &self.rules)
    }

    fn forcing(&self) -> Forcing {
        Forcing::Always
    }

    /// Up to its first other choice, an arm that follows the baseline does what it would have done alone.
    fn score(&self, _index: usize, baseline: &Tensors, arm: &Tensors, tally: &mut Tally) -> Result<()> {
        let (baseline, arm) = (decoder::tokens(baseline)?, decoder::tokens(arm)?);
        ensure!(arm.len() == baseline.len(), "it gave {} tokens, not {}", arm.len(), baseline.len());
        let divergence = baseline.iter().zip(&arm).position(|(a, b)| a != b);
        let first = baseline.first().context("there are no tokens")?;
        // Two arms that both stop at once have shown nothing.
        let blank = self.rules.stop.contains(first) && divergence.is_none();
        if blank {
            tally.note_blank("no text");
        }
        let steps = if blank { 0 } else { baseline.len() };
        let agreed = baseline.iter().zip(&arm).take(steps).filter(|(a, b)| a == b).count();
        tally.add_part(metric::TOP1_AGREEMENT, agreed as f64, steps as f64);
        tally.add(metric::FIRST_DIVERGENCE, (!blank).then(|| divergence.unwrap_or(self.rules.max_tokens) as f64));
        // An arm's later choices follow the baseline's, so its own text ends with its first other choice.
        let own = &arm[..divergence.map_or(arm.len(), |at| at + 1)];
        let text = self.tokenizer.decode(own, false).map_err(|error| anyhow!("its tokens are not text: {error}"))?;
        tally.list(&TRANSCRIPTS, vec![Cell::Text(text)]);
        Ok(())
    }
}
