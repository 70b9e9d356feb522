//! A pass that is a whole greedy decode loop.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::steps::Steps;
use crate::agent::loader::Apart;
use crate::agent::reference::{Reference, normaliser};
use crate::agent::{Loaded, Split};
use crate::wire::{DType, Decode, Phases, Rules, Tensor, Tensors};

pub(crate) struct Decoder<S> {
    windows: usize,
    prompt: Vec<u32>,
    /// Where the input left it open.
    language: Option<u32>,
    follow: Option<Vec<u32>>,
    /// Where the prompt is a text to score.
    unscored: Option<usize>,
    split: Split,
    rules: Rules,
    steps: S,
}

fn list(name: &str, dtype: DType, values: Vec<f64>) -> Result<(String, Tensor)> {
    Ok((name.to_owned(), Tensor::from_values(dtype, vec![values.len()], values)?))
}

impl<S: Steps> Decoder<S> {
    pub(crate) fn new(steps: S, rules: Rules) -> Self {
        let (windows, prompt, language, follow, unscored, split) = Default::default();
        Self { windows, prompt, language, follow, unscored, split, rules, steps }
    }

    /// The likeliest of `languages` to follow the prompt's first token.
    fn detect(&mut self, languages: &[u32]) -> Result<u32> {
        self.steps.begin(0, 1)?;
        let logits = self.steps.step(&self.prompt[..1], 1)?.values;
        let own = languages.iter().map(|&token| logits.get(token as usize).copied()).collect::<Option<Vec<_>>>();
        let own = own.context("the decoder has fewer logits than its tokenizer has tokens")?;
        languages.get(highest(&own).0 as usize).copied().context("the input lists no language")
    }

    /// Gives each step's own choice, with its logit. `inspect` sees each step's logits as the model gave them, and its
    /// time is not the pass's.
    fn decode(&mut self, mut inspect: impl FnMut(&[f32]) -> Result<()>) -> Result<Vec<(u32, f32)>> {
        let Self { windows, prompt, follow, rules, steps, .. } = self;
        let (start, before, mut inspecting) = (Instant::now(), steps.own_time(), Duration::ZERO);
        let (mut chosen, mut first, mut elapsed) = (Vec::new(), None, Duration::ZERO);
        for window in 0..*windows {
            let mut tokens = prompt.clone();
            steps.begin(window, prompt.len() + rules.max_tokens - 1)?;
            for count in 0..rules.max_tokens {
                let mut logits = steps.step(&tokens, 1)?.values;
                let paused = Instant::now();
                inspect(&logits)?;
                inspecting += paused.elapsed();
                apply(rules, &tokens, count, &mut logits);
                let choice = highest(&logits);
                let next = match follow {
                    Some(follow) => *follow.get(chosen.len()).context("the tokens to follow end too soon")?,
                    None => choice.0,
                };
                chosen.push(choice);
                elapsed =
                    steps.own_time().zip(before).map_or_else(|| start.elapsed() - inspecting, |(now, then)| now - then);
                first.get_or_insert(elapsed);
                if rules.stop.contains(&next) {
                    break;
                }
                tokens.push(next);
            }
        }
        let first = first.unwrap_or_default();
        self.split = Split { first, later: elapsed - first };
        Ok(chosen)
    }

    /// Decodes, and gives what it chose. `also` sees each step's logits.
    fn continuation(&mut self, mut also: impl FnMut(&[f32]) -> Result<()>) -> Result<Tensors> {
        let suppressed: HashSet<usize> = self.rules.suppress.iter().map(|&token| token as usize).collect();
        let (mut broken, mut masked) = (Vec::new(), 0);
        let chosen = self.decode(|logits| {
            broken.push(logits.iter().any(|&logit| logit.is_nan() || logit == f32::INFINITY));
            let lowest = logits.iter().enumerate().filter(|&(_, &logit)| logit == f32::NEG_INFINITY);
            masked = masked.max(lowest.filter(|(token, _)| !suppressed.contains(token)).count());
            also(logits)
        })?;
        let tokens = self.language.into_iter().chain(chosen.iter().map(|&(token, _)| token));
        let logits =
            chosen.iter().zip(broken).map(|(&(_, logit), broken)| if broken { f64::NAN } else { logit.into() });
        let mut outputs = vec![
            list(Decode::TOKENS, DType::I64, tokens.map(f64::from).collect())?,
            list(Decode::LOGITS, DType::F32, logits.collect())?,
            list(Decode::MASKED, DType::I64, vec![masked as f64])?,
        ];
        if let Some(language) = self.language {
            outputs.push(list(Decode::LANGUAGE, DType::I64, vec![language.into()])?);
        }
        Ok(Tensors(outputs))
    }

    /// How surprising each of the prompt's tokens is, after the first `unscored`. `also` sees the logits before each.
    fn predictions(&mut self, unscored: usize, mut also: impl FnMut(&[f32]) -> Result<()>) -> Result<Tensors> {
        let Self { prompt: text, steps, .. } = self;
        ensure!((1..text.len()).contains(&unscored), "the window has no token to score");
        let mut surprises = Vec::new();
        let mut score = |logits: &[f32], token: u32| {
            let own =
                logits.get(token as usize).context("the decoder has fewer logits than its tokenizer has tokens")?;
            surprises.push(normaliser(logits) - f64::from(*own));
            also(logits)
        };
        let (known, scored) = (&text[..text.len() - 1], &text[unscored..]);
        steps.begin(0, known.len())?;
        let all = steps.step(known, scored.len())?;
        if all.values.len() == all.width * scored.len() {
            all.values.chunks(all.width).zip(scored).try_for_each(|(logits, &token)| score(logits, token))?;
        } else {
            // Some exports give the last token's logits alone.
            steps.begin(0, known.len())?;
            (unscored..text.len()).try_for_each(|at| score(&steps.step(&text[..at], 1)?.values, text[at]))?;
        }
        Ok(Tensors(vec![list(Decode::SURPRISE, DType::F64, surprises)?]))
    }
}

/// Lowers the logits of what the rules discourage after `tokens`, of which the model chose the last `count`.
fn apply(rules: &Rules, tokens: &[u32], count: usize, logits: &mut [f32]) {
    if let Some(penalty) = rules.repetition_penalty {
        for &token in tokens.iter().collect::<HashSet<_>>() {
            if let Some(logit) = logits.get_mut(token as usize) {
                *logit = if *logit < 0.0 { *logit * penalty } else { *logit / penalty };
            }
        }
    }
    let first = if count == 0 { &rules.suppress_first[..] } else { &[] };
    let early = if count < rules.min_tokens.unwrap_or(0) { &rules.stop[..] } else { &[] };
    let runs = rules.no_repeat.filter(|&length| length > 0).into_iter().flat_map(|length| tokens.windows(length));
    let repeats = runs.filter_map(|run| run.split_last().filter(|(_, start)| tokens.ends_with(start)));
    for &token in rules.suppress.iter().chain(first).chain(early).chain(repeats.map(|(last, _)| last)) {
        if let Some(logit) = logits.get_mut(token as usize) {
            *logit = f32::NEG_INFINITY;
        }
    }
}

/// The first of the highest logits.
fn highest(logits: &[f32]) -> (u32, f32) {
    let mut best = (0, f32::NEG_INFINITY);
    for (token, &logit) in logits.iter().enumerate() {
        if logit > best.1 || logit.is_nan() {
            best = (token as u32, logit);
        }
    }
    best
}

impl<S: Steps> Loaded for Decoder<S> {
    fn feed(&mut self, input: &Tensors) -> Result<()> {
        let tokens = |name| input.get(name).map(|tensor| tensor.values().map(|token| token as u32).collect::<Vec<_>>());
        self.prompt = tokens(Decode::PROMPT).filter(|prompt| !prompt.is_empty()).context("the input has no prompt")?;
        self.follow = tokens(Decode::FOLLOW);
        self.unscored = tokens(Decode::UNSCORED).and_then(|count| Some(*count.first()? as usize));
        self.windows = self.steps.feed(input)?;
        self.language = None;
        if let Some(languages) = tokens(Decode::LANGUAGES) {
            let follow = self.follow.take().unwrap_or_default();
            let language = follow.first().map_or_else(|| self.detect(&languages), |&given| Ok(given))?;
            self.follow = (follow.len() > 1).then(|| follow[1..].to_vec());
            self.prompt.insert(1, language);
            self.language = Some(language);
        }
        Ok(())
    }

    fn pass(&mut self) -> Result<()> {
        self.decode(|_| Ok(())).map(drop)
    }

    fn timed_passes(&mut self, count: u32) -> Option<Result<u64>> {
        let before = self.steps.own_time()?;
        let passed = (0..count).try_for_each(|_| self.pass());
        self.steps.own_time().map(|now| passed.map(|()| (now - before).as_nanos() as u64))
    }

    fn apart(&self) -> Option<Apart> {
        self.steps.process()?.apart()
    }

    fn memory(&self) -> Option<(u64, u64)> {
        self.steps.process()?.memory()
    }

    fn rest(&mut self) {
        self.steps.rest();
    }

    fn split(&self) -> Option<Split> {
        Some(self.split)
    }

    fn phases(&mut self) -> Result<Option<Phases>> {
        self.steps.meter().map(|meter| meter.measure(|| self.pass())).transpose()
    }

    fn outputs(&mut self) -> Result<Tensors> {
        self.continuation(|_| Ok(()))
    }

    fn scored(&mut self, reference: &mut Reference) -> Result<Tensors> {
        let (mut divergences, never) =
            (Vec::new(), Rules { suppress: self.rules.suppress.clone(), ..Rules::default() });
        // An export may rule out by itself the tokens that no arm may choose.
        let hold = |logits: &[f32]| {
            let mut logits = logits.to_vec();
            apply(&never, &[], 0, &mut logits);
            reference.divergence(&logits).map(|one| divergences.push(one))
        };
        let mut outputs = match self.unscored {
            Some(unscored) => self.predictions(unscored, hold)?,
            None => self.continuation(hold)?,
        };
        outputs.0.push(list(Decode::KL, DType::F32, divergences)?);
        Ok(outputs)
    }
}
