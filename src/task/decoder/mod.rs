//! Wires an exported decoder, merged or not, into a decode loop, going by the names of its inputs.

mod cache;
mod configs;

use anyhow::{Context, Result, bail, ensure};

use super::keys::Key;
use super::wiring::{Ports, Signatures, Wiring};
use crate::analysis::{Finding, Listing};
use crate::signature::{Port, Signature};
use crate::wire::{DType, Decode, Program, Rules, Stage, Supply, Tensor, Tensors};
pub(crate) use cache::CacheSizes;
pub(crate) use configs::Configs;

/// A loop of more than its limit would take hours to time.
pub(crate) static MAX_TOKENS: Key<i64, usize> = Key::whole(
    "max_tokens",
    [1, 100_000],
    "The most tokens to decode. Default: 32 for generation, and the model's limit for speech.",
);

/// For a runtime that takes tokens, and keeps the cache itself.
pub(crate) fn wire_own(rules: &Rules) -> Wiring {
    let decode = Decode { encoder: None, first: Stage::default(), later: Stage::default(), rules: rules.clone() };
    Wiring { graphs: vec![Ports::default()], program: Program::Decode(Box::new(decode)), ..Wiring::default() }
}

pub(crate) fn wire(arm: &Signatures, rules: &Rules, sizes: CacheSizes) -> Result<Wiring> {
    let mut wiring = Wiring { graphs: vec![Ports::default()], ..Wiring::default() };
    let mut encoder = None;
    if let Some(signature) = arm.encoder {
        ensure!(signature.inputs.len() == 1, "the encoder must take one input, the audio's features");
        encoder = Some(wiring.graphs.len());
        wiring.graphs.push(Ports { feeds: Vec::new(), outputs: vec![output(signature, "last_hidden_state")?] });
    }
    let first = stage(0, arm.main, arm.main, encoder.is_some(), sizes)?;
    let later = match arm.with_past {
        Some(signature) => {
            wiring.graphs.push(Ports::default());
            stage(wiring.graphs.len() - 1, signature, arm.main, encoder.is_some(), sizes)?
        }
        None => first.clone(),
    };
    // Outputs are asked for by name, since exports also give attentions, which can be hundreds of megabytes.
    let caches = later.inputs.iter().filter_map(|(_, supply)| match supply {
        Supply::Cache { output, once, .. } => Some((output, *once)),
        _ => None,
    });
    let wanted = |stage: &Stage, with_once: bool| {
        let caches = caches.clone().filter(|&(_, once)| with_once || !once).map(|(output, _)| output);
        std::iter::once(&stage.logits).chain(caches).cloned().collect()
    };
    wiring.graphs[later.graph].outputs = wanted(&later, false);
    wiring.graphs[first.graph].outputs = wanted(&first, true);
    if caches.count() == 0 {
        wiring.caveats.push(Finding::NoCache);
    }
    wiring.program = Program::Decode(Box::new(Decode { encoder, first, later, rules: rules.clone() }));
    Ok(wiring)
}

fn output(signature: &Signature, usual: &str) -> Result<String> {
    let named = signature.outputs.iter().find(|port| port.name == usual);
    Ok(named.or(signature.outputs.first()).context("the model has no output")?.name.clone())
}

/// `first` is the graph of the first step, which must give every cache that this one takes.
fn stage(
    graph: usize,
    signature: &Signature,
    first: &Signature,
    has_encoder: bool,
    sizes: CacheSizes,
) -> Result<Stage> {
    let supply = |port: &Port| {
        Ok(match port.name.as_str() {
            "input_ids" | "decoder_input_ids" => Supply::NewTokens,
            "attention_mask" | "decoder_attention_mask" => Supply::Mask,
            "position_ids" => Supply::Positions,
            "cache_position" => Supply::CachePositions,
            "num_logits_to_keep" | "logits_to_keep" => Supply::Rows { rank: port.shape.as_ref().map_or(0, Vec::len) },
            "use_cache_branch" => Supply::UseCache,
            "encoder_hidden_states" if has_encoder => Supply::Encoded,
            "encoder_hidden_states" => {
                bail!("the decoder needs an encoder; give {{ encoder, decoder }} under task `speech`")
            }
            name if name.starts_with("past") => cache::supply(port, first, sizes)?,
            _ => bail!("benchctl does not know what to give the decoder's input `{port}`"),
        })
    };
    let inputs =
        signature.inputs.iter().map(|port| Ok((port.name.clone(), supply(port)?))).collect::<Result<Vec<_>>>()?;
    ensure!(inputs.iter().any(|(_, supply)| *supply == Supply::NewTokens), "the decoder has no input `input_ids`");
    let logits = output(signature, "logits")?;
    ensure!(logits.contains("logit"), "the decoder has no output `logits`; its first is `{logits}`");
    Ok(Stage { graph, inputs, logits })
}

/// The tokens that an arm chose.
pub(crate) fn tokens(outputs: &Tensors) -> Result<Vec<u32>> {
    Ok(outputs.get(Decode::TOKENS).context("it gave no tokens")?.values().map(|token| token as u32).collect())
}

pub(crate) fn token_list(tokens: &[u32]) -> Result<Tensor> {
    Tensor::from_values(DType::I64, vec![tokens.len()], tokens.iter().map(|&token| token.into()))
}

pub static TRANSCRIPTS: Listing = Listing { file: "transcripts.csv", columns: &["transcript"] };
