//! What each input of a stateful audio model is for, from the plan and else from the signature.

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;

use crate::analysis::require::Subject;
use crate::data::{audio, fit};
use crate::signature::{Dim, Port, Signature};
use crate::task::Setup;
use crate::task::feed::{self, Constant};
use crate::task::keys::Key;
use crate::task::setup::OUTPUT;
use crate::text::{listed, unknown};
use crate::wire::{DType, Tensor};

/// Ten minutes at 16 kHz, which is no longer a step of a stream.
const MAX_SAMPLES: i64 = 10_000_000;

pub(crate) static CHUNK: Key<i64, usize> =
    Key::whole("chunk", [1, MAX_SAMPLES], "The new samples in each step of a stream.");
pub(crate) static CONTEXT: Key<i64, usize> =
    Key::whole("context", [0, MAX_SAMPLES], "How many earlier samples come before each chunk.");
pub(crate) static STATE: Key<IndexMap<String, String>> = Key::plain(
    "state",
    "The state that a stream carries, as { OUTPUT = \"INPUT\" }. Default: guessed from the model's names.",
);
pub(crate) static RATE: Key<i64, u32> = Key::whole(
    "rate",
    [1_000, 768_000],
    "The sample rate that the model hears, in Hz. Default: the fed `sr`, else 16000.",
);

const USUAL_RATE: u32 = 16_000;
const RATE_NAMES: &[&str] = &["sr", "sample_rate", "sampling_rate"];
const AUDIO_NAMES: &[&str] = &["input", "x", "audio", "wav", "waveform", "pcm", "samples", "signal", "chunk", "frame"];
/// Words for what is computed from sound.
const FEATURE_NAMES: &[&str] =
    &["fbank", "feat", "feats", "features", "logmel", "mel", "mfcc", "spec", "spectrogram", "spectrum", "stft"];
/// Words by which the names of a state's input and output differ.
const DIRECTIONS: &[&str] = &["in", "out", "input", "output", "new", "next", "prev", "past", "present"];

pub(crate) struct Layout {
    /// The input that takes the sound.
    pub audio: String,
    /// From each output to the input that takes it at the next chunk.
    pub state: IndexMap<String, String>,
    pub constants: Vec<(String, Tensor)>,
    pub output: String,
    pub rate: u32,
    pub chunk: usize,
    pub context: usize,
}

impl Layout {
    pub(crate) fn choose(setup: &mut Setup) -> Result<Self> {
        let (model, signature) = (setup.model, setup.baseline);
        let mut constants = feed::constants(setup, &signature.inputs)?;
        let rate = rate(setup, &mut constants)?;
        let mut open: Vec<&Port> = signature.inputs.iter().collect();
        open.retain(|port| constants.iter().all(|constant| constant.port.name != port.name));

        let mut state = model.keys.cloned(&STATE).unwrap_or_default();
        check_state(setup, &state, &open)?;
        open.retain(|port| !state.values().any(|input| *input == port.name));
        let audio = sound_input(setup, &open)?;
        open.retain(|port| port.name != audio.name);
        if !model.keys.has(&STATE) {
            state = pair_by_name(&mut open, signature);
            let by_shape = pair_by_shape(&mut open, signature, &state, model.keys.text(&OUTPUT));
            state.extend(by_shape.clone());
            let pairs: Vec<String> = state.iter().map(|(output, input)| format!("{output} = {input:?}")).collect();
            note(setup, format!("state = {{ {} }}", pairs.join(", ")), by_shape.is_some());
        }
        if let Some(port) = open.first() {
            let (name, outputs) = (&port.name, fit::listed(&signature.outputs));
            return Err(model.place.key("state").error(format!(
                "nothing feeds the input `{port}`. If it is state, add state = {{ OUTPUT = {name:?} }}, with OUTPUT \
                 one of {outputs}; if it is a constant, add feed = {{ {name:?} = VALUE }}"
            )));
        }
        for port in signature.inputs.iter().filter(|port| state.values().any(|input| *input == port.name)) {
            setup.defaults.push(format!("input {} = zeros {:?} at the start", port.name, at_rest(port)?));
        }

        let stateless =
            signature.outputs.iter().map(|port| port.name.as_str()).filter(|name| !state.contains_key(*name));
        let stateless: Vec<&str> = stateless.collect();
        let output = match stateless[..] {
            [first, _, ..] if !model.keys.has(&OUTPUT) => {
                let choice = format!("set `output` to {}", listed(&stateless));
                if let Some(requirement) = model.require.iter().find(|one| matches!(one.subject, Subject::Figure(_))) {
                    let key = &requirement.key;
                    let message = format!("`{key}` would be judged on one of several outputs, by a guess; {choice}");
                    return Err(model.place.key("require").key(key).name().error(message));
                }
                setup.warnings.push(format!("only the output `{first}` is scored; to choose, {choice}"));
                setup.guess(format!("output = {first:?}"));
                first.to_owned()
            }
            _ => setup.output(&stateless)?.name.clone(),
        };
        let (chunk, context) = lengths(setup, audio, rate)?;
        window_shape(audio, context + chunk).map_err(|error| model.place.key("chunk").blame(error))?;
        let constants = constants.iter().map(|constant| Ok((constant.port.name.clone(), constant.tensor(at_rest)?)));
        let constants = constants.collect::<Result<_>>()?;
        Ok(Self { audio: audio.name.clone(), state, constants, output, rate, chunk, context })
    }
}

fn note(setup: &mut Setup, setting: String, is_guess: bool) {
    if is_guess { setup.guess(setting) } else { setup.defaults.push(setting) }
}

fn words(port: &Port) -> Vec<String> {
    port.name.to_lowercase().split(|c: char| !c.is_alphanumeric()).map(String::from).collect()
}

/// The float input that is named as sound, else the first that is not named as state.
fn sound_input<'a>(setup: &mut Setup, open: &[&'a Port]) -> Result<&'a Port> {
    let floats: Vec<&Port> = open.iter().copied().filter(|port| port.dtype.is_some_and(DType::is_float)).collect();
    let named = floats.iter().find(|port| AUDIO_NAMES.contains(&port.name.to_lowercase().as_str()));
    let is_sound = |word: &String| AUDIO_NAMES.contains(&word.as_str()) && !DIRECTIONS.contains(&word.as_str());
    let mut unpaired = floats.clone();
    pair_by_name(&mut unpaired, setup.baseline);
    // A filter's `pcm_in` and `pcm_out` are named as state is.
    let alike = unpaired.iter().chain(&floats).find(|port| words(port).iter().any(is_sound));
    let audio = *named.or(alike).or(unpaired.first()).or(floats.first()).with_context(|| {
        format!("no float input is left for the sound; the model takes {}", fit::listed(&setup.baseline.inputs))
    })?;
    setup.model.place.key("task").ensure(
        !words(audio).iter().any(|word| FEATURE_NAMES.contains(&word.as_str())),
        format!("`{audio}` takes features, and task `stream` gives samples; give them as .npy files to task `tensors`"),
    )?;
    note(setup, format!("input {} = the sound", audio.name), named.is_none() && floats.len() > 1);
    Ok(audio)
}

/// The rate of the sound, which a model that asks for it is also told.
fn rate(setup: &mut Setup, constants: &mut Vec<Constant>) -> Result<u32> {
    let is_rate = |port: &Port| RATE_NAMES.contains(&port.name.to_lowercase().as_str());
    let (written, place) = (setup.model.keys.cloned(&RATE), &setup.model.place);
    let mut stated = None;
    if let Some(Constant { port, value }) = constants.iter().find(|constant| is_rate(&constant.port)) {
        let (fed, place) = (value.values().next().unwrap_or(0.0), place.key("feed").key(&port.name));
        let default = *stated.insert(fed as u32);
        place.ensure(audio::RATES.contains(&default), format!("{fed} is not a sample rate in Hz"))?;
        place.ensure(
            written.is_none_or(|rate| rate == default),
            "this differs from `rate`, so the model would be told one rate and hear another; remove one of the two",
        )?;
    }
    if let Some((key, value)) = RATE_NAMES.iter().find_map(|&key| setup.baseline.metadata.get_key_value(key))
        && written.or(stated).is_none()
    {
        let own = value.trim().parse().ok().filter(|rate| audio::RATES.contains(rate));
        let unclear = format!("the model's metadata has {key} = {value:?}, which is not one rate in Hz; set `rate`");
        stated = Some(own.ok_or_else(|| place.key("rate").error(unclear))?);
    }
    let rate = written.or(stated).unwrap_or(USUAL_RATE);
    if written.is_none() {
        // A model that is told the rate needs no particular one.
        note(setup, format!("rate = {rate}"), stated.is_none() && !setup.baseline.inputs.iter().any(is_rate));
    }
    let signatures = std::iter::once(setup.baseline).chain(setup.others.iter().copied());
    for port in signatures.flat_map(|signature| &signature.inputs).filter(|port| is_rate(port)) {
        if constants.iter().all(|constant| constant.port.name != port.name) {
            constants.push(Constant::new(port, &i64::from(rate).into())?);
            setup.defaults.push(format!("feed.{} = {rate}", port.name));
        }
    }
    Ok(rate)
}

fn check_state(setup: &Setup, state: &IndexMap<String, String>, open: &[&Port]) -> Result<()> {
    let names = |ports: &[Port]| ports.iter().map(|port| port.name.clone()).collect::<Vec<_>>();
    let (inputs, outputs) = (names(&setup.baseline.inputs), names(&setup.baseline.outputs));
    for (index, (output, input)) in state.iter().enumerate() {
        let place = setup.model.place.key("state").key(output);
        let turned = !outputs.contains(output) && inputs.contains(output) && outputs.contains(input);
        place.ensure(!turned, format!("the output comes first: write {input} = {output:?}"))?;
        place.name().ensure(outputs.contains(output), unknown("output", output, &outputs))?;
        place.ensure(inputs.contains(input), unknown("input", input, &inputs))?;
        let free = open.iter().any(|port| port.name == *input) && !state.values().take(index).any(|used| used == input);
        place.ensure(free, format!("`{input}` is set twice, by `state` or `feed`"))?;
    }
    Ok(())
}

/// Pairs outputs with `open` inputs, which it removes: `stateN` with `state`, or `h_out` with `h_in`.
fn pair_by_name(open: &mut Vec<&Port>, signature: &Signature) -> IndexMap<String, String> {
    let root =
        |port: &Port| words(port).into_iter().filter(|word| !DIRECTIONS.contains(&word.as_str())).collect::<String>();
    let mut spare: Vec<&Port> = signature.outputs.iter().collect();
    let mut state = IndexMap::new();
    open.retain(|input| {
        let own = root(input);
        let names = [own.clone(), format!("{}n", own.strip_suffix('0').unwrap_or(&own))];
        let found = spare.iter().position(|output| !own.is_empty() && names.contains(&root(output)));
        state.extend(found.map(|at| (spare.remove(at).name.clone(), input.name.clone())));
        found.is_none()
    });
    state
}

/// Pairs the last `open` input, which it removes, with the only output of its type and shape. Two outputs must be left,
/// so that the other is the one to score.
fn pair_by_shape(
    open: &mut Vec<&Port>,
    signature: &Signature,
    state: &IndexMap<String, String>,
    scored: Option<&str>,
) -> Option<(String, String)> {
    let spare: Vec<&Port> = signature.outputs.iter().filter(|port| !state.contains_key(&port.name)).collect();
    let (&[input], [_, _]) = (&open[..], &spare[..]) else { return None };
    let shape = at_rest(input).ok()?;
    let fits = |port: &&Port| port.dtype == input.dtype && fit::shape(port, &shape).is_ok();
    let fitting: Vec<&Port> =
        spare.into_iter().filter(fits).filter(|port| Some(port.name.as_str()) != scored).collect();
    let [output] = fitting[..] else { return None };
    open.clear();
    Some((output.name.clone(), input.name.clone()))
}

/// The chunk and the context of Silero VAD since version 5, whose signature does not give them.
fn silero(signature: &Signature, rate: u32) -> Option<(usize, usize)> {
    let takes = |name, shape: [usize; 3]| {
        signature.inputs.iter().any(|port| port.name == name && at_rest(port).is_ok_and(|own| own == shape))
    };
    let gives = |name| signature.outputs.iter().any(|port| port.name == name);
    let known = (takes("state", [2, 1, 128]) && gives("stateN")) || (takes("h", [1, 1, 128]) && gives("speech_probs"));
    match rate {
        16_000 if known => Some((512, 64)),
        8_000 if known => Some((256, 32)),
        _ => None,
    }
}

fn lengths(setup: &mut Setup, audio: &Port, rate: u32) -> Result<(usize, usize)> {
    let (keys, place) = (&setup.model.keys, setup.model.place.key("chunk"));
    let fixed =
        audio.shape.iter().flatten().find_map(|dim| if let Dim::Fixed(size @ 2..) = dim { Some(*size) } else { None });
    let usual = silero(setup.baseline, rate);
    let left_over = fixed.zip(keys.cloned(&CHUNK)).map(|(window, chunk)| window.saturating_sub(chunk));
    let known = left_over.or(usual.map(|(_, context)| context));
    let context = keys.cloned(&CONTEXT).or(known).unwrap_or(0);
    if !keys.has(&CONTEXT) {
        note(setup, format!("context = {context}"), known.is_none());
    }
    let guess = fixed.map(|window| window.saturating_sub(context).max(1)).or(usual.map(|(chunk, _)| chunk));
    let chunk = keys.cloned(&CHUNK).or(guess).ok_or_else(|| {
        place.error(format!(
            "`{audio}` does not say how many samples it takes. Add `chunk`, the new samples in each step, such as \
             chunk = 512, and `context` if the model wants earlier samples before them"
        ))
    })?;
    Ok((setup.fill("chunk", keys.cloned(&CHUNK), chunk), context))
}

/// An input's shape for one stream: each free dimension is 1.
pub(crate) fn at_rest(port: &Port) -> Result<Vec<usize>> {
    let dims = port.shape.as_ref().with_context(|| format!("the model does not say what shape `{}` has", port.name))?;
    let shape: Vec<usize> = dims.iter().map(|dim| if let Dim::Fixed(size) = dim { *size } else { 1 }).collect();
    fit::claimed_bytes(fit::dtype(port)?, &shape).with_context(|| format!("input `{}`", port.name))?;
    Ok(shape)
}

/// The shape in which an input takes `samples`: along its one long axis, else its last free one.
pub(crate) fn window_shape(port: &Port, samples: usize) -> Result<Vec<usize>> {
    let Some(dims) = &port.shape else { return Ok(vec![1, samples]) };
    let mut shape = at_rest(port)?;
    let free = dims.iter().rposition(|dim| !matches!(dim, Dim::Fixed(_)));
    if let Some(axis) = free.filter(|_| shape.iter().all(|&size| size == 1)) {
        shape[axis] = samples;
    }
    ensure!(
        shape.iter().product::<usize>() == samples && (samples == 1 || shape.contains(&samples)),
        "`context` and `chunk` make {samples} samples of one channel, but the model takes `{port}`"
    );
    Ok(shape)
}
