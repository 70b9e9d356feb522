//! Turns text into the token ids and masks that a text encoder takes.

mod sentence_files;
mod tokenizer;
mod tokens;

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};

use super::Setup;
use crate::data::TextItem;
use crate::signature::{Dim, Port};
use crate::wire::{DType, Tensor, Tensors};
pub(crate) use sentence_files::{Module, SentenceFiles, USUAL_POOLING};
pub(crate) use tokenizer::{TOKENIZER, limit, open_tokenizer, read_tokenizer};
use tokens::Splitter;

/// By how their `model_type` begins, with the length where their config gives none.
const ALWAYS_PADDED: &[(&str, usize)] = &[("siglip", 64)];

/// The length to which a kind of model was always padded. It reads its last position, so a shorter input is another one.
fn trained_length(setup: &mut Setup) -> Result<Option<usize>> {
    let Some(source) = setup.find_beside_baseline("config.json")? else { return Ok(None) };
    let config = setup.read_json(&source)?.unwrap_or_default();
    let kind = config["model_type"].as_str().unwrap_or_default();
    let Some(&(_, usual)) = ALWAYS_PADDED.iter().find(|(known, _)| kind.starts_with(known)) else { return Ok(None) };
    let length = limit(&config.get("text_config").unwrap_or(&config)["max_position_embeddings"]).unwrap_or(usual);
    setup.defaults.push(format!("padding = to {length} tokens (as {kind} was trained)"));
    Ok(Some(length))
}

/// Whether this input takes a decoder's keys or values for earlier tokens.
pub(crate) fn is_cache(port: &Port) -> bool {
    port.name.starts_with("past") && port.dtype.is_some_and(DType::is_float)
}

#[derive(Debug, Clone, PartialEq)]
enum Role {
    Ids,
    Mask,
    Types,
    Positions,
    /// The same for every text: an empty cache, or the switch that says so.
    Constant(Tensor),
}

impl Role {
    fn of(port: &Port, rows: usize) -> Result<Option<Self>> {
        if is_cache(port) {
            return Ok(Some(Self::Constant(empty_cache(port, rows)?)));
        }
        if port.name == "use_cache_branch" {
            return Ok(Some(Self::Constant(Tensor::from_bytes(DType::Bool, vec![1], vec![0])?)));
        }
        let name = port.name.to_lowercase();
        let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
        let is_whole = !port.dtype.is_some_and(DType::is_float);
        let roles = [
            (Self::Mask, has(&["mask"])),
            (Self::Types, is_whole && has(&["type", "segment"])),
            (Self::Positions, is_whole && has(&["position"])),
            (Self::Ids, is_whole && (has(&["ids", "token", "text"]) || name == "input")),
        ];
        Ok(roles.into_iter().find_map(|(role, fits)| fits.then_some(role)))
    }
}

/// A decoder that serves as an encoder sees each text whole, with nothing before it.
fn empty_cache(port: &Port, rows: usize) -> Result<Tensor> {
    let rank = port.shape.as_ref().map_or(0, Vec::len);
    ensure!(
        (1..rank).filter(|&axis| fixed(port, axis).is_none()).count() == 1,
        "the cache `{port}` must have one free axis, its length, besides the batch; export the model without a cache"
    );
    let shape = (0..rank).map(|axis| fixed(port, axis).unwrap_or(if axis == 0 { rows } else { 0 }));
    Tensor::from_bytes(port.dtype.unwrap_or(DType::F32), shape.collect(), Vec::new())
}

pub(crate) struct TextEncoder {
    splitter: Splitter,
    pub files: SentenceFiles,
    inputs: Vec<(String, Role)>,
    /// A model whose batch is fixed gets the same text in every row.
    rows: usize,
    /// A model whose length is fixed gets padding after all.
    length: Option<usize>,
    /// How many tokens the model knows, where its graph shows that.
    vocabulary: Option<usize>,
}

impl TextEncoder {
    pub(crate) fn open(setup: &mut Setup, texts: &[TextItem]) -> Result<Self> {
        Self::open_with(setup, texts, |_| None)
    }

    /// With a `prompt` in place of the model's default one, if that gives any.
    pub(crate) fn open_with(
        setup: &mut Setup,
        texts: &[TextItem],
        prompt: impl Fn(&SentenceFiles) -> Option<String>,
    ) -> Result<Self> {
        let ports = &setup.baseline.inputs;
        let rows = ports.first().and_then(|port| fixed(port, 0)).unwrap_or(1);
        let mut inputs = Vec::new();
        for port in ports {
            let only = (ports.len() == 1 && !port.dtype.is_some_and(DType::is_float)).then_some(Role::Ids);
            let Some(role) = Role::of(port, rows)?.or(only) else {
                bail!(
                    "the model's input `{port}` is not token ids, a mask, token types or positions, so text cannot feed it"
                );
            };
            inputs.push((port.name.clone(), role));
        }
        let mut for_ids = ports.iter().zip(&inputs).filter(|(_, (_, role))| *role == Role::Ids).map(|(port, _)| port);
        let ids = for_ids.next().context("the model has no input for token ids")?;
        // The same text in two such inputs would be right only by chance.
        if let Some(other) = for_ids.next() {
            bail!("the model takes both `{ids}` and `{other}`, and a text can feed only one; use task `tensors`");
        }
        // Another export of the same model may take token types, positions or a cache that the baseline does not.
        for port in setup.others.iter().flat_map(|signature| &signature.inputs) {
            let is_new = inputs.iter().all(|(name, _)| *name != port.name);
            if let Some(role) = Role::of(port, rows).ok().flatten().filter(|_| is_new) {
                inputs.push((port.name.clone(), role));
            }
        }

        let mut files = SentenceFiles::read(setup)?;
        match prompt(&files) {
            Some(own) => {
                setup.defaults.push(format!("prefix = {own:?}"));
                files.prompt = own;
            }
            None if files.prompt.is_empty() => {}
            None => setup.defaults.push(format!("prompt = {:?} (the model's default)", files.prompt)),
        }
        let length = fixed(ids, 1).map_or_else(|| trained_length(setup), |length| Ok(Some(length)))?;
        let splitter = Splitter::open(setup, &files, length, texts.iter().any(|item| item.pair.is_some()))?;
        let mut cut = Vec::new();
        for item in texts.iter().filter(|item| splitter.may_cut(item)) {
            cut.extend(splitter.split(item).with_context(|| item.name.clone())?.is_cut.then_some(&item.name));
        }
        if let Some(first) = cut.first() {
            let (count, all, tokens) = (cut.len(), texts.len(), splitter.max_tokens);
            setup.warnings.push(format!("{count} of {all} texts are cut to {tokens} tokens; the first is {first}"));
        }
        Ok(Self { splitter, files, inputs, rows, length, vocabulary: ids.index_limit })
    }

    /// The positions of the text's tokens, without the padding, and without the model's prompt unless `with_prompt`.
    pub(crate) fn positions(&self, item: &TextItem, with_prompt: bool) -> Result<Range<usize>> {
        Ok(if with_prompt { 0 } else { self.splitter.prompt_tokens()? }..self.splitter.split(item)?.ids.len())
    }

    pub(crate) fn encode(&self, item: &TextItem) -> Result<Tensors> {
        let tokens::Tokens { ids, types, .. } = self.splitter.split(item)?;
        if let Some((&id, known)) = ids.iter().max().zip(self.vocabulary) {
            ensure!(
                (id as usize) < known,
                "it has the token {id}, but the model knows only {known}: is this its tokenizer?"
            );
        }
        let length = self.length.unwrap_or(ids.len());
        let filled = |value: &dyn Fn(usize) -> u32| {
            let values = (0..self.rows).flat_map(|_| 0..length).map(|at| value(at).into());
            Tensor::from_values(DType::I64, vec![self.rows, length], values)
        };
        let tensor = |role: &Role| match role {
            Role::Ids => filled(&|at| ids.get(at).copied().unwrap_or(self.splitter.pad_id)),
            Role::Mask => filled(&|at| (at < ids.len()).into()),
            Role::Types => filled(&|at| types.get(at).copied().unwrap_or(0)),
            Role::Positions => filled(&|at| at as u32),
            Role::Constant(tensor) => Ok(tensor.clone()),
        };
        self.inputs.iter().map(|(name, role)| Ok((name.clone(), tensor(role)?))).collect::<Result<_>>().map(Tensors)
    }
}

fn fixed(port: &Port, axis: usize) -> Option<usize> {
    match port.shape.as_ref()?.get(axis)? {
        Dim::Fixed(size) => Some(*size),
        _ => None,
    }
}
