//! Turns text into the token ids and masks that a text encoder takes.

use anyhow::{Context, Result, anyhow, bail, ensure};
use tokenizers::{Tokenizer, TruncationParams};

use super::{Setup, inputs};
use crate::assets::Source;
use crate::onnx::{Dim, Port};
use crate::wire::{DType, Tensor, Tensors};

/// The longest text, in tokens, where the tokenizer does not say: BERT's and its kin's.
const DEFAULT_MAX_TOKENS: usize = 512;

/// `model_max_length` above this is a way of writing "not known".
const LARGEST_REAL_LIMIT: u64 = 1 << 20;

/// The plan's tokenizer, else a `tokenizer.json` beside the baseline or one folder up, with its
/// padding turned off: timing padding would hide how the model does on real lengths.
pub fn open_tokenizer(setup: &mut Setup) -> Result<(Tokenizer, Source)> {
    let place = setup.model.place.key("tokenizer");
    let source = match &setup.model.keys.tokenizer {
        Some(named) => named.source.clone(),
        None => {
            let found = setup.find_beside_baseline("tokenizer.json")?;
            let missing =
                || anyhow!("this task needs `tokenizer`, the model's tokenizer.json, and none lies beside the model");
            let source = found.ok_or_else(|| place.blame(missing()))?;
            setup.defaults.push(format!("tokenizer = \"{source}\""));
            source
        }
    };
    let read = || {
        let text = inputs::read_text(&setup.store.fetch(&source)?)?;
        text.parse::<Tokenizer>().map_err(|error| anyhow!("{source} is not a tokenizer.json: {error}"))
    };
    let mut tokenizer = read().map_err(|error| place.blame(error))?;
    tokenizer.with_padding(None);
    Ok((tokenizer, source))
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Role {
    Ids,
    Mask,
    Types,
    Positions,
}

impl Role {
    fn of(name: &str) -> Option<Self> {
        let name = name.to_lowercase();
        let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
        [
            (Self::Mask, has(&["mask"])),
            (Self::Types, has(&["type", "segment"])),
            (Self::Positions, has(&["position"])),
            (Self::Ids, has(&["ids", "token", "text"]) || name == "input"),
        ]
        .into_iter()
        .find_map(|(role, fits)| fits.then_some(role))
    }
}

pub struct TextEncoder {
    tokenizer: Tokenizer,
    inputs: Vec<(String, Role)>,
    /// A model whose batch is fixed gets the same text in every row.
    rows: usize,
    /// A model whose length is fixed gets padding after all.
    length: Option<usize>,
    pad_id: u32,
}

impl TextEncoder {
    pub fn open(setup: &mut Setup, texts: &[inputs::TextItem]) -> Result<Self> {
        let (mut tokenizer, source) = open_tokenizer(setup)?;
        let mut inputs = Vec::new();
        for port in &setup.baseline.inputs {
            let only = (setup.baseline.inputs.len() == 1).then_some(Role::Ids);
            let Some(role) = Role::of(&port.name)
                .or(only)
                .filter(|role| *role == Role::Mask || !port.dtype.is_some_and(DType::is_float))
            else {
                bail!(
                    "the model's input `{port}` is not token ids, a mask, token types or positions, so text cannot feed it"
                );
            };
            inputs.push((port.name.clone(), role));
        }
        // Another export of the same model may take token types or positions that the baseline does not.
        for port in setup.others.iter().flat_map(|signature| &signature.inputs) {
            if let Some(role) = Role::of(&port.name).filter(|_| inputs.iter().all(|(name, _)| *name != port.name)) {
                inputs.push((port.name.clone(), role));
            }
        }
        let ids = setup.baseline.inputs.iter().zip(&inputs).find(|(_, (_, role))| *role == Role::Ids);
        let (ids, _) = ids.context("the model has no input for token ids")?;
        let (rows, length) = (fixed(ids, 0).unwrap_or(1), fixed(ids, 1));
        let max_length = match length {
            Some(length) => length,
            None => stated_limit(setup, &source)?
                .or(tokenizer.get_truncation().map(|cut| cut.max_length))
                .unwrap_or(DEFAULT_MAX_TOKENS),
        };
        let special = tokenizer.encode("", true).map_err(|error| anyhow!("{source}: {error}"))?.len();
        ensure!(max_length > special, "the model takes {max_length} tokens, which leaves no room for text");
        tokenizer
            .with_truncation(Some(TruncationParams { max_length, ..Default::default() }))
            .map_err(|error| anyhow!("{source}: {error}"))?;
        let pad_id =
            ["[PAD]", "<pad>", "<|endoftext|>"].iter().find_map(|token| tokenizer.token_to_id(token)).unwrap_or(0);
        let encoder = Self { tokenizer, inputs, rows, length, pad_id };
        setup.defaults.push(format!("longest text = {max_length} tokens"));
        encoder.survey(setup, texts, ids, max_length)?;
        Ok(encoder)
    }

    /// Finds texts that are cut, and a tokenizer that belongs to another model.
    fn survey(&self, setup: &mut Setup, texts: &[inputs::TextItem], ids: &Port, max_length: usize) -> Result<()> {
        let mut cut = Vec::new();
        for item in texts {
            let encoding = self.tokenize(&item.text).context(item.name.clone())?;
            if let Some((&id, limit)) = encoding.get_ids().iter().max().zip(ids.index_limit) {
                ensure!(
                    (id as usize) < limit,
                    "{} has the token {id}, but the model knows only {limit}: is this its tokenizer?",
                    item.name
                );
            }
            cut.extend((!encoding.get_overflowing().is_empty()).then_some(&item.name));
        }
        if let Some(first) = cut.first() {
            setup.warnings.push(format!(
                "{} of {} texts are cut to {max_length} tokens; the first is {first}",
                cut.len(),
                texts.len()
            ));
        }
        Ok(())
    }

    fn tokenize(&self, text: &str) -> Result<tokenizers::Encoding> {
        let encoding = self.tokenizer.encode(text, true).map_err(|error| anyhow!("cannot tokenize it: {error}"))?;
        ensure!(!encoding.is_empty(), "it gives no tokens");
        Ok(encoding)
    }

    /// How many of the text's tokens are not padding.
    pub fn tokens(&self, text: &str) -> Result<usize> {
        Ok(self.tokenize(text)?.len())
    }

    pub fn encode(&self, text: &str) -> Result<Tensors> {
        let encoding = self.tokenize(text)?;
        let length = self.length.unwrap_or(encoding.len());
        let tensor = |role| {
            let value = |at: usize| match role {
                Role::Ids => encoding.get_ids().get(at).copied().unwrap_or(self.pad_id),
                Role::Mask => (at < encoding.len()).into(),
                Role::Types => encoding.get_type_ids().get(at).copied().unwrap_or(0),
                Role::Positions => at as u32,
            };
            let values = (0..self.rows).flat_map(|_| 0..length).map(|at| value(at).into());
            Tensor::from_values(DType::I64, vec![self.rows, length], values)
        };
        self.inputs.iter().map(|(name, role)| Ok((name.clone(), tensor(*role)?))).collect::<Result<_>>().map(Tensors)
    }
}

fn fixed(port: &Port, axis: usize) -> Option<usize> {
    match port.shape.as_ref()?.get(axis)? {
        Dim::Fixed(size) => Some(*size),
        _ => None,
    }
}

/// `model_max_length`, from the `tokenizer_config.json` beside the tokenizer.
fn stated_limit(setup: &Setup, tokenizer: &Source) -> Result<Option<usize>> {
    let Some(config) = setup.read_json(&tokenizer.sibling("tokenizer_config.json"))? else { return Ok(None) };
    Ok(config["model_max_length"].as_u64().filter(|&limit| limit <= LARGEST_REAL_LIMIT).map(|limit| limit as usize))
}
