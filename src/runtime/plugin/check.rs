//! Tries a plugin against the protocol, and names what it gets wrong.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::start::start;
use crate::agent::plugin::Process;
use crate::agent::plugin::protocol::Load;
use crate::progress::Progress;
use crate::wire::{Plugin, Tensor, Tensors};

/// For a size that the model leaves free, after the first.
const FREE_SIZE: usize = 16;
const PASSES: u32 = 5;
/// A request that takes longer is mostly its passes.
const LONG: Duration = Duration::from_millis(200);

/// Each thing that was tried, with what is wrong. It stops where the rest would say nothing new.
pub(crate) fn check(
    plugin: &Plugin,
    model: &Path,
    timeout: Duration,
    scratch: &Path,
    progress: &Progress,
) -> Result<Vec<(&'static str, Option<String>)>> {
    let mut tried = Vec::new();
    let mut note = |what, result: Result<()>| {
        tried.push((what, result.err().map(|error| format!("{error:#}"))));
        progress.check().ok().and(tried.last()?.1.is_none().then_some(()))
    };
    let greeted = || start(plugin, timeout, progress).and_then(|mut process| process.hello().map(|_| process));
    let refuses = |request| {
        let reply = greeted()?.exchange(&request)?;
        ensure!(reply["error"].is_string(), "it must reply with `error`, but gave {reply}");
        Ok(())
    };
    let file = scratch.join("tensors");
    let mut all = || {
        note("hello", greeted().map(drop))?;
        note("an unknown request", refuses(json!({ "op": "no-such-request" })));
        note(
            "a missing file",
            refuses(json!({ "op": "load", "path": scratch.join("missing"), "threads": 1, "options": {} })),
        );
        let (mut process, mut loaded) = (start(plugin, timeout, progress).ok()?, None);
        let decodes = process.hello().ok()?.decodes;
        note("load", process.load(model, 1, &Default::default()).map(|load| loaded = Some(load)))?;
        let load = loaded?;
        if decodes {
            note("decoding", decoding(&mut process, &file))?;
        }
        if !decodes || !load.outputs.is_empty() {
            note("feed", inputs(&load, 0).and_then(|inputs| process.feed(&inputs, &file)))?;
            note("pass", passes(&mut process))?;
            note("outputs", outputs(&mut process, &load, &file))?;
        }
        note("the end of its input", process.end().map(drop).context("it must end when its input does"))
    };
    all();
    progress.check().map(|()| tried)
}

/// Small values, which suit indices too, and differ with `shift`.
fn inputs(load: &Load, shift: usize) -> Result<Tensors> {
    let tensors = load.inputs.iter().map(|port| {
        let size = |(axis, size): (usize, &Option<i64>)| {
            size.and_then(|size| usize::try_from(size).ok()).unwrap_or(if axis == 0 { 1 } else { FREE_SIZE })
        };
        let shape = Vec::from_iter(port.shape.iter().enumerate().map(size));
        let value = |at: usize| {
            if port.dtype.is_float() { ((at * 7 + shift * 5) % 13) as f64 / 13.0 } else { ((at + shift) % 2) as f64 }
        };
        let count = Tensor::byte_len(port.dtype, &shape)? / port.dtype.size();
        Ok((port.name.clone(), Tensor::from_values(port.dtype, shape, (0..count).map(value))?))
    });
    tensors.collect::<Result<_>>().map(Tensors)
}

fn decoding(process: &mut Process, file: &Path) -> Result<()> {
    let known = process.vocabulary()?.len();
    let tokens = [1, 2, 3].map(|part| (known * part / 4) as u32);
    let mut after = |begins: bool, tokens: &[u32]| {
        begins.then(|| process.begin(FREE_SIZE)).transpose()?;
        process.step(tokens, 1, file).map(|(logits, _)| logits.values)
    };
    let (whole, alone) = (after(true, &tokens)?, after(true, &tokens[2..])?);
    ensure!(whole.len() >= known, "it has {known} tokens, but gives {} logits", whole.len());
    ensure!(
        after(true, &tokens)? == whole,
        "the same tokens give other logits after `begin`, which must empty the cache"
    );
    after(true, &tokens[..2])?;
    let in_steps = after(false, &tokens[2..])?;
    let distance = |other: &[f32]| in_steps.iter().zip(other).map(|(a, b)| (a - b).abs()).sum::<f32>();
    ensure!(distance(&whole) <= distance(&alone), "a `step` forgets the tokens of the one before it");
    Ok(())
}

fn passes(process: &mut Process) -> Result<()> {
    process.passes(1)?;
    let start = Instant::now();
    let said = Duration::from_nanos(process.passes(PASSES)?.iter().sum());
    let took = start.elapsed();
    ensure!(
        said <= took + took / 10,
        "it says that its passes took {said:?}, but the whole request took {took:?}; each duration is one pass, in nanoseconds"
    );
    ensure!(
        took < LONG || said > took / 100,
        "it says that its passes took {said:?}, but the request took {took:?}; durations are nanoseconds, and include all queued work"
    );
    Ok(())
}

fn outputs(process: &mut Process, load: &Load, file: &Path) -> Result<()> {
    let first = process.outputs(file)?;
    for port in &load.outputs {
        let tensor = first
            .get(&port.name)
            .with_context(|| format!("`load` named the output `{}`, which the file lacks", port.name))?;
        let fits = |(declared, &size): (&Option<i64>, &usize)| {
            declared.is_none_or(|declared| declared < 0 || declared == size as i64)
        };
        ensure!(
            tensor.dtype() == port.dtype
                && tensor.shape().len() == port.shape.len()
                && port.shape.iter().zip(tensor.shape()).all(fits),
            "the output `{}` is {} {:?}, but `load` said {} {}",
            port.name,
            tensor.dtype(),
            tensor.shape(),
            port.dtype,
            json!(port.shape)
        );
    }
    process.feed(&inputs(load, 1)?, file)?;
    ensure!(
        load.inputs.is_empty() || process.outputs(file)? != first,
        "its outputs stay the same after a `feed` of other values"
    );
    Ok(())
}
