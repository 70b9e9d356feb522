//! A pass that is a whole greedy decode loop, with its key-value cache.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use half::f16;

use super::graph::Graph;
use crate::agent::session::{Input, Outputs, Session, Value};
use crate::agent::{Loaded, Split};
use crate::wire::{DType, Decode, Phases, Rules, Stage, Supply, Tensor, Tensors};

pub(crate) struct Decoder<S: Session> {
    /// One value for each window, or a single `None` without an encoder.
    windows: Vec<Option<S::Value>>,
    prompt: Vec<u32>,
    /// Where the input left it open.
    language: Option<u32>,
    follow: Option<Vec<u32>>,
    split: Split,
    program: Decode,
    graphs: Vec<Graph<S>>,
}

/// What one window's loop carries from step to step.
struct State<S: Session> {
    tokens: Vec<u32>,
    /// How many of them the cache covers.
    cached: usize,
    encoded: Option<S::Value>,
    cache: HashMap<String, S::Value>,
}

impl<S: Session> State<S> {
    fn new(graphs: &mut [Graph<S>], program: &Decode, window: Option<&S::Value>, prompt: &[u32]) -> Result<Self> {
        let encoded = program.encoder.zip(window).map(|(graph, features)| encode(&mut graphs[graph], features));
        Ok(Self { tokens: prompt.to_vec(), cached: 0, encoded: encoded.transpose()?, cache: HashMap::new() })
    }
}

impl<S: Session> Decoder<S> {
    pub(crate) fn new(graphs: Vec<Graph<S>>, program: Decode) -> Result<Self> {
        let last = program.first.graph.max(program.later.graph).max(program.encoder.unwrap_or(0));
        ensure!(last < graphs.len(), "the job's decode loop names a graph that the arm lacks");
        Ok(Self {
            windows: Vec::new(),
            prompt: Vec::new(),
            language: None,
            follow: None,
            split: Split::default(),
            program,
            graphs,
        })
    }

    /// The likeliest of `languages` to follow the prompt's first token.
    fn detect(&mut self, languages: &[u32]) -> Result<u32> {
        let Self { windows, prompt, program, graphs, .. } = self;
        let mut state = State::new(graphs, program, windows.first().and_then(Option::as_ref), &prompt[..1])?;
        let logits = step(&mut graphs[program.first.graph], &program.first, &program.later, &mut state)?;
        let own = languages.iter().map(|&token| logits.get(token as usize).copied()).collect::<Option<Vec<_>>>();
        let own = own.context("the decoder has fewer logits than its tokenizer has tokens")?;
        languages.get(highest(&own).0 as usize).copied().context("the input lists no language")
    }

    /// Gives each step's own choice, with its logit. `inspect` sees each step's logits as the model gave them.
    fn decode(&mut self, mut inspect: impl FnMut(&[f32])) -> Result<Vec<(u32, f32)>> {
        let start = Instant::now();
        let Self { windows, prompt, follow, program, graphs, .. } = self;
        let rules = &program.rules;
        let (mut chosen, mut first) = (Vec::new(), None);
        for window in windows.iter() {
            let mut state = State::new(graphs, program, window.as_ref(), prompt)?;
            for count in 0..rules.max_tokens {
                let stage = if count == 0 { &program.first } else { &program.later };
                let mut logits = step(&mut graphs[stage.graph], stage, &program.later, &mut state)?;
                inspect(&logits);
                apply(rules, &state.tokens, count, &mut logits);
                let choice = highest(&logits);
                let next = match follow {
                    Some(follow) => *follow.get(chosen.len()).context("the tokens to follow end too soon")?,
                    None => choice.0,
                };
                chosen.push(choice);
                first.get_or_insert_with(|| start.elapsed());
                if rules.stop.contains(&next) {
                    break;
                }
                state.tokens.push(next);
            }
        }
        let first = first.unwrap_or_default();
        self.split = Split { first, later: if chosen.len() > 1 { start.elapsed() - first } else { Duration::ZERO } };
        Ok(chosen)
    }
}

fn encode<S: Session>(graph: &mut Graph<S>, features: &S::Value) -> Result<S::Value> {
    let name = graph.outputs.first().cloned().unwrap_or_default();
    graph.session.run(&[features.lend()])?.remove(&name).context("the encoder gave no output")
}

/// Runs the decoder on the tokens that the cache does not cover, and gives the last one's logits.
fn step<S: Session>(graph: &mut Graph<S>, stage: &Stage, later: &Stage, state: &mut State<S>) -> Result<Vec<f32>> {
    let supply = |name: &str| {
        let (_, supply) =
            stage.inputs.iter().find(|(input, _)| input == name).with_context(|| format!("nothing feeds `{name}`"))?;
        value(graph, name, supply, state)
    };
    let inputs = graph.inputs().map(supply).collect::<Result<Vec<_>>>()?;
    let mut outputs = graph.session.run(&inputs)?;
    drop(inputs);
    for (_, supply) in &later.inputs {
        if let Supply::Cache { output, once, .. } = supply {
            state.cached = state.tokens.len();
            if !(*once && state.cache.contains_key(output)) {
                let value = outputs.remove(output).with_context(|| format!("the decoder gave no `{output}`"))?;
                state.cache.insert(output.clone(), value);
            }
        }
    }
    last_row(outputs.get(&stage.logits).context("the decoder gave no logits")?)
}

fn value<'a, S: Session>(graph: &Graph<S>, input: &str, supply: &Supply, state: &'a State<S>) -> Result<Input<'a, S>> {
    let (all, new) = (state.tokens.len(), state.cached..state.tokens.len());
    let whole = |shape: Vec<usize>, values: &mut dyn Iterator<Item = usize>| {
        Tensor::from_values(DType::I64, shape, values.map(|value| value as f64))
    };
    let made = match supply {
        Supply::NewTokens => whole(vec![1, new.len()], &mut state.tokens[new].iter().map(|&token| token as usize))?,
        Supply::Mask => whole(vec![1, all], &mut std::iter::repeat_n(1, all))?,
        Supply::Positions => whole(vec![1, new.len()], &mut new.clone())?,
        Supply::CachePositions => whole(vec![new.len()], &mut new.clone())?,
        Supply::UseCache => whole(vec![1], &mut std::iter::once(usize::from(state.cached > 0)))?,
        Supply::Encoded => return graph.adopt(input, state.encoded.as_ref().context("there is no encoder")?),
        Supply::Cache { output, empty, .. } => match state.cache.get(output) {
            Some(value) => return graph.adopt(input, value),
            None => whole(empty.clone(), &mut std::iter::empty())?,
        },
    };
    Ok(graph.value(input, &made)?.give())
}

fn last_row(logits: &impl Value) -> Result<Vec<f32>> {
    let (dtype, shape) = logits.form().context("the decoder's logits are not a numeric tensor")?;
    let bytes = logits.bytes()?;
    let last = &bytes[bytes.len().saturating_sub(shape.last().copied().unwrap_or(0) as usize * dtype.size())..];
    ensure!(!last.is_empty(), "the decoder's logits are empty");
    Ok(match dtype {
        DType::F32 => last.as_chunks().0.iter().map(|&logit| f32::from_le_bytes(logit)).collect(),
        DType::F16 => last.as_chunks().0.iter().map(|&logit| f16::from_le_bytes(logit).to_f32()).collect(),
        _ => bail!("the decoder's logits are {dtype}, not f32 or f16"),
    })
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

impl<S: Session> Loaded for Decoder<S> {
    fn feed(&mut self, input: &Tensors) -> Result<()> {
        let tokens = |name| input.get(name).map(|tensor| tensor.values().map(|token| token as u32).collect::<Vec<_>>());
        self.prompt = tokens(Decode::PROMPT).filter(|prompt| !prompt.is_empty()).context("the input has no prompt")?;
        self.follow = tokens(Decode::FOLLOW);
        self.windows = vec![None];
        if let Some(encoder) = self.program.encoder.map(|graph| &self.graphs[graph]) {
            let features = input.get(Decode::FEATURES).context("the input has no features")?;
            let name = encoder.inputs().next().context("the encoder takes no input")?;
            self.windows =
                features.rows()?.iter().map(|row| encoder.value(name, row).map(Some)).collect::<Result<_>>()?;
        }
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
        self.decode(|_| {}).map(drop)
    }

    fn split(&self) -> Option<Split> {
        Some(self.split)
    }

    fn phases(&mut self) -> Result<Option<Phases>> {
        self.graphs[0].session.meter().map(|meter| meter.measure(|| self.pass())).transpose()
    }

    fn outputs(&mut self) -> Result<Tensors> {
        let suppressed: HashSet<usize> = self.program.rules.suppress.iter().map(|&token| token as usize).collect();
        let (mut broken, mut masked) = (Vec::new(), 0);
        let chosen = self.decode(|logits| {
            broken.push(logits.iter().any(|&logit| logit.is_nan() || logit == f32::INFINITY));
            let lowest = logits.iter().enumerate().filter(|&(_, &logit)| logit == f32::NEG_INFINITY);
            masked = masked.max(lowest.filter(|(token, _)| !suppressed.contains(token)).count());
        })?;
        let list = |dtype, values: Vec<f64>| Tensor::from_values(dtype, vec![values.len()], values);
        let tokens = self.language.into_iter().chain(chosen.iter().map(|&(token, _)| token));
        let logits =
            chosen.iter().zip(broken).map(|(&(_, logit), broken)| if broken { f64::NAN } else { logit.into() });
        let mut outputs = vec![
            (Decode::TOKENS.into(), list(DType::I64, tokens.map(f64::from).collect())?),
            (Decode::LOGITS.into(), list(DType::F32, logits.collect())?),
            (Decode::MASKED.into(), list(DType::I64, vec![masked as f64])?),
        ];
        if let Some(language) = self.language {
            outputs.push((Decode::LANGUAGE.into(), list(DType::I64, vec![language.into()])?));
        }
        Ok(Tensors(outputs))
    }
}
