//! Task `generation`: a decoder-only language model continues prompts, and predicts a corpus.

mod chat;
mod corpus;
mod prompts;

use std::ops::Range;

use anyhow::{Context, Result, anyhow, bail, ensure};
use tokenizers::Tokenizer;

use super::columns::COLUMN;
use super::decoder::{self, CacheSizes, Configs, MAX_TOKENS, token_list};
use super::keys::Key;
use super::text::TOKENIZER;
use super::wiring::{Signatures, Wiring};
use super::{Forcing, Kind, Setup, TRANSCRIPTS, Task, text};
use crate::analysis::require::Subject;
use crate::analysis::{Cell, Tally, metric};
use crate::document::{NumberOrList, Numbers};
use crate::signature::Signature;
use crate::text::number::count;
use crate::wire::{Decode, Rules, Tensors};
use corpus::{CORPUS, Corpus, UNSCORED, WINDOW};
use prompts::{CHAT, Prompt};

pub(crate) static KIND: Kind = Kind {
    name: "generation",
    keys: &[&TOKENIZER, &MAX_TOKENS, &COLUMN, &CHAT, &CORPUS, &WINDOW, &UNSCORED, &PROMPT_TOKENS],
    graphs: &["decoder", "decoder_with_past"],
    metrics: &[
        metric::KL_MEAN,
        metric::KL_P99,
        metric::PERPLEXITY,
        metric::PERPLEXITY_RATIO,
        metric::TOP1_AGREEMENT,
        metric::FIRST_DIVERGENCE,
    ],
    open,
};

pub(crate) static PROMPT_TOKENS: Key<NumberOrList, Numbers> = Key::checked(
    "prompt_tokens",
    "Time a prompt of exactly this many tokens. A list gives one comparison for each.",
    |written, key| Numbers::check(written, 1..=1 << 20, "`prompt_tokens`", &key.place),
);

/// Long enough that the later tokens outweigh the first, and short enough to time many loops.
const DEFAULT_MAX_TOKENS: usize = 32;

struct Generation {
    /// With `prompt_tokens`, the only timed input: a prompt, and the tokens that follow it.
    fitted: Option<[Vec<u32>; 2]>,
    prompts: Vec<Prompt>,
    corpus: Option<Corpus>,
    tokenizer: Tokenizer,
    rules: Rules,
    sizes: CacheSizes,
}

enum Input<'a> {
    Fitted(&'a [Vec<u32>; 2]),
    Prompt(&'a Prompt),
    Window(&'a Corpus, usize),
}

fn open(setup: &mut Setup) -> Result<Box<dyn Task>> {
    let model = setup.model;
    let (mut tokenizer, source) = text::open_tokenizer(setup)?;
    tokenizer.with_truncation(None).map_err(|error| anyhow!("{source}: {error}"))?;
    let configs = Configs::read(setup, &source)?;
    let own = setup.read_json(&source.sibling("tokenizer_config.json"))?.unwrap_or_default();
    let mut stop = configs.tokens("eos_token_id")?;
    if stop.is_empty() {
        stop.extend(chat::token_text(&own["eos_token"]).and_then(|token| tokenizer.token_to_id(token)));
    }
    if stop.is_empty() {
        stop.extend(["<|endoftext|>", "</s>", "<eos>"].iter().find_map(|token| tokenizer.token_to_id(token)));
        setup.guess(format!("stop tokens = {stop:?}"));
    } else {
        setup.defaults.push(format!("stop tokens = {stop:?}"));
    }
    let context = configs.first_number(&["max_position_embeddings", "n_positions"])?;
    let corpus = Corpus::read(setup, &tokenizer, context)?;
    let prompts = prompts::read(setup, (&tokenizer, &source), (&own, &configs), corpus.as_ref())?;
    let more = setup.fill("max_tokens", model.keys.cloned(&MAX_TOKENS), DEFAULT_MAX_TOKENS);
    let rules = configs.rules(setup, stop, more)?;

    let fits = |length: usize| match context {
        Some(context) if length + more > context + 1 => {
            bail!("its {length} tokens and max_tokens = {more} are over the model's {context}")
        }
        _ => Ok(()),
    };
    prompts.iter().try_for_each(|prompt| fits(prompt.tokens.len()).with_context(|| prompt.name.clone()))?;
    let fit = |length: usize| {
        fits(length)?;
        let all = prompts.iter().flat_map(|prompt| &prompt.tokens).filter(|token| !rules.stop.contains(token));
        let mut prompt = Vec::from_iter(all.cycle().take(length + more).copied());
        ensure!(!prompt.is_empty(), "the prompts hold only stop tokens");
        let follow = prompt.split_off(length);
        Ok([prompt, follow])
    };
    let fitted = model.keys.get(&PROMPT_TOKENS).map(|lengths| fit(lengths.first())).transpose();
    let fitted = fitted.map_err(|error| model.place.key("prompt_tokens").blame(error))?;
    let of_corpus = [metric::PERPLEXITY, metric::PERPLEXITY_RATIO].map(Subject::Figure);
    for one in model.require.iter().filter(|one| of_corpus.contains(&one.subject)) {
        model.place.key("require").key(&one.key).name().ensure(corpus.is_some(), "a perplexity needs `corpus`")?;
    }
    Ok(Box::new(Generation { fitted, prompts, corpus, tokenizer, rules, sizes: CacheSizes::of(&configs)? }))
}

impl Generation {
    fn prompts(&self) -> Range<usize> {
        let first = self.fitted.iter().count();
        first..first + self.prompts.len()
    }

    fn windows(&self) -> Range<usize> {
        self.prompts().end..self.prompts().end + self.corpus.as_ref().map_or(0, Corpus::count)
    }

    fn at(&self, index: usize) -> Input<'_> {
        match (&self.fitted, &self.corpus) {
            (Some(fitted), _) if index == 0 => Input::Fitted(fitted),
            (_, Some(corpus)) if self.windows().contains(&index) => Input::Window(corpus, index - self.windows().start),
            _ => Input::Prompt(&self.prompts[index - self.prompts().start]),
        }
    }

    /// A token's id must mean the same to every arm. SentencePiece's mark for a space is written either way.
    fn ensure_same(&self, vocabulary: &[String]) -> Result<()> {
        let known = std::collections::BTreeMap::from_iter(
            self.tokenizer.get_vocab(true).into_iter().map(|(text, id)| (id, text)),
        );
        for (id, text) in known {
            let own = vocabulary.get(id as usize);
            ensure!(
                own.is_some_and(|own| own.replace('▁', " ") == text.replace('▁', " ")),
                "its vocabulary is not the baseline's: token {id} is {} to it, and {text:?} to the tokenizer",
                own.map_or("unknown".into(), |own| format!("{own:?}"))
            );
        }
        Ok(())
    }

    /// Up to its first other choice, an arm that follows the baseline does what it would have done alone.
    fn score_continuation(&self, baseline: &Tensors, outputs: &Tensors, tally: &mut Tally) -> Result<()> {
        let (baseline, arm) = (decoder::tokens(baseline)?, decoder::tokens(outputs)?);
        ensure!(arm.len() == baseline.len(), "it gave {} tokens, not {}", arm.len(), baseline.len());
        let divergence = baseline.iter().zip(&arm).position(|(a, b)| a != b);
        let first = baseline.first().context("there are no tokens")?;
        // Two arms that both stop at once have shown nothing.
        let blank = self.rules.stop.contains(first) && divergence.is_none();
        if blank {
            tally.note_blank("no text");
        }
        let steps = if blank { 0 } else { baseline.len() };
        add_divergences(outputs, if self.corpus.is_some() { 0 } else { steps }, tally);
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

/// Those of at most `most` tokens.
fn add_divergences(outputs: &Tensors, most: usize, tally: &mut Tally) {
    let all = Vec::from_iter(outputs.get(Decode::KL).into_iter().flat_map(|kl| kl.values().take(most)));
    tally.add_part(metric::KL_MEAN, all.iter().sum(), all.len() as f64);
    tally.add_each(metric::KL_P99, &all);
}

impl Task for Generation {
    fn count(&self) -> usize {
        if self.fitted.is_some() { 1 } else { self.prompts.len() }
    }

    fn untimed(&self) -> usize {
        self.windows().end - self.count()
    }

    fn samples(&self) -> Vec<(Range<usize>, [&'static str; 2])> {
        let all = [(self.prompts(), ["prompt", "prompts"]), (self.windows(), ["window", "windows"])];
        all.into_iter().filter(|(range, _)| !range.is_empty()).collect()
    }

    fn name(&self, index: usize) -> String {
        match self.at(index) {
            Input::Fitted([prompt, _]) => format!("the prompt of {}", count(prompt.len(), "token", "tokens")),
            Input::Prompt(prompt) => prompt.name.clone(),
            Input::Window(corpus, index) => corpus.name(index),
        }
    }

    fn input(&self, index: usize) -> Result<Tensors> {
        let (tokens, more) = match self.at(index) {
            Input::Fitted([prompt, follow]) => (&prompt[..], Some((Decode::FOLLOW, token_list(follow)?))),
            Input::Prompt(prompt) => (&prompt.tokens[..], None),
            Input::Window(corpus, index) => {
                (corpus.tokens(index), Some((Decode::UNSCORED, token_list(&[corpus.unscored as u32])?)))
            }
        };
        let all = [(Decode::PROMPT, token_list(tokens)?)].into_iter().chain(more);
        Ok(Tensors(all.map(|(name, tensor)| (name.to_owned(), tensor)).collect()))
    }

    fn wire(&self, arm: &Signatures, _baseline: &Signature, _tensors: &[String]) -> Result<Wiring> {
        match &arm.main.vocabulary {
            Some(vocabulary) => self.ensure_same(vocabulary).map(|()| decoder::wire_own(&self.rules)),
            None => decoder::wire(arm, &self.rules, self.sizes),
        }
    }

    fn forcing(&self) -> Forcing {
        Forcing::Always
    }

    fn reference_bytes(&self) -> Option<usize> {
        let rows = self.rules.max_tokens.max(self.corpus.as_ref().map_or(0, |corpus| corpus.window - corpus.unscored));
        Some(rows * self.tokenizer.get_vocab_size(true) * size_of::<f32>())
    }

    fn score(&self, index: usize, baseline: &Tensors, arm: &Tensors, tally: &mut Tally) -> Result<()> {
        match self.at(index) {
            Input::Fitted(_) => {}
            Input::Prompt(_) => self.score_continuation(baseline, arm, tally)?,
            Input::Window(..) => {
                let surprise = |outputs: &Tensors| {
                    let each = outputs.get(Decode::SURPRISE).context("it scored no token")?.values();
                    anyhow::Ok((each.len() as f64, each.sum::<f64>()))
                };
                let ((tokens, own), (_, theirs)) = (surprise(arm)?, surprise(baseline)?);
                add_divergences(arm, usize::MAX, tally);
                tally.add_part(metric::PERPLEXITY, own, tokens);
                tally.add_part(metric::PERPLEXITY_RATIO, own - theirs, tokens);
            }
        }
        Ok(())
    }
}
