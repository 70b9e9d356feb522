//! How the vectors of an input's tokens become one vector: as the plan says, else as the model's own files do.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use crate::signature::{Dim, Port};
use crate::task::Setup;
use crate::task::keys::Key;
use crate::task::setup::OUTPUT;
use crate::task::text::{Module, USUAL_POOLING};
use crate::wire::Tensor;

pub static POOLING: Key<Pooling> = Key::plain("pooling", "How the vectors of a text's tokens become one vector.");

/// How the vectors of a text's tokens become one vector.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Pooling {
    Mean,
    Cls,
    Last,
    Max,
    None,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Mode {
    First,
    Max,
    Mean,
    SumOverRoot,
    MeanByPosition,
    Last,
}

/// Each mode's name in sentence-transformers, and its switch in older files, in the order in which those are joined.
const MODES: &[(Mode, &str, &str)] = &[
    (Mode::First, "cls", "pooling_mode_cls_token"),
    (Mode::Max, "max", "pooling_mode_max_tokens"),
    (Mode::Mean, "mean", "pooling_mode_mean_tokens"),
    (Mode::SumOverRoot, "mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens"),
    (Mode::MeanByPosition, "weightedmean", "pooling_mode_weightedmean_tokens"),
    (Mode::Last, "lasttoken", "pooling_mode_lasttoken"),
];
/// Modules that change no cosine.
const HARMLESS: &[&str] = &["Normalize", "Dropout"];
/// Outputs that are one vector, whatever shape they declare.
const POOLED: &[&str] = &["sentence_embedding", "text_embeds", "image_embeds", "pooler_output"];

pub(crate) struct Pooler {
    /// Their vectors are joined. With none, the output is taken whole.
    modes: Vec<Mode>,
    /// Whether an output that turns out to have no axis of tokens is taken whole.
    yields_to_shape: bool,
    pub with_prompt: bool,
}

impl Pooler {
    fn of(modes: &[Mode], yields_to_shape: bool) -> Self {
        Self { modes: modes.to_vec(), yields_to_shape, with_prompt: true }
    }

    /// `modules` are what the model's own files put after its transformer.
    pub(crate) fn choose(setup: &mut Setup, output: &Port, modules: Option<&[Module]>) -> Result<Self> {
        let place = setup.model.place.key("pooling");
        if let Some(written) = setup.model.keys.cloned(&POOLING) {
            let modes: &[Mode] = match written {
                Pooling::Mean => &[Mode::Mean],
                Pooling::Cls => &[Mode::First],
                Pooling::Last => &[Mode::Last],
                Pooling::Max => &[Mode::Max],
                Pooling::None => &[],
            };
            return Ok(Self::of(modes, false));
        }
        let has_tokens = output.shape.as_ref().map_or(!POOLED.contains(&&*output.name), |shape| shape.len() == 3);
        match modules {
            Some(modules) if has_tokens => Self::stated(setup, output, modules).map_err(|error| place.blame(error)),
            None if has_tokens => {
                setup.guess("pooling = \"mean\"".into());
                Ok(Self::of(&[Mode::Mean], true))
            }
            _ => {
                if !setup.model.keys.has(&OUTPUT) {
                    check_last_layer(setup, output, modules.unwrap_or_default()).map_err(|error| place.blame(error))?;
                }
                setup.defaults.push("pooling = \"none\"".into());
                Ok(Self::of(&[], true))
            }
        }
    }

    fn stated(setup: &mut Setup, output: &Port, modules: &[Module]) -> Result<Self> {
        const OVERRIDE: &str = "or set `pooling` in a plan, to score the tokens' vectors as they are";
        let mut needed = modules.iter().filter(|module| !HARMLESS.contains(&module.kind.as_str()));
        if let Some(Module { kind, .. }) = needed.clone().find(|module| module.kind != "Pooling") {
            bail!(
                "the model's modules.json lists a {kind} module, which benchctl cannot apply to the tokens' vectors \
                 in `{}`; export the whole model, with the output `sentence_embedding`, {OVERRIDE}",
                output.name
            );
        }
        let source = &needed.next().context("the model's modules.json lists no Pooling module; set `pooling`")?.config;
        let missing = || format!("the model's modules.json lists {source}, which is missing; add it, {OVERRIDE}");
        let config = setup.read_json(source)?.with_context(missing)?;
        let stated = config["word_embedding_dimension"].as_u64().or(config["embedding_dimension"].as_u64());
        if let Some((stated, own)) = stated.zip(width(output)).filter(|(stated, own)| stated != own) {
            bail!(
                "{source} is for vectors of {stated} values, but `{}` has {own}; set `output`, {OVERRIDE}",
                output.name
            );
        }
        let what = "their pooling; set `pooling` in a plan, to the one that holds for all";
        setup.ensure_shared(source, USUAL_POOLING, what, |own| modes(own).ok() != modes(&config).ok())?;
        let (modes, names): (Vec<_>, Vec<_>) =
            modes(&config).with_context(|| format!("cannot follow {source}; set `pooling`"))?.into_iter().unzip();
        setup.defaults.push(format!("pooling = \"{}\" (from \"{source}\")", names.join("+")));
        Ok(Self { modes, yields_to_shape: true, with_prompt: config["include_prompt"] != false })
    }

    /// Whether it takes the output for the vectors of tokens, and not whole.
    pub(crate) fn pools(&self, output: &Tensor) -> bool {
        output.shape().len() == 3 && !self.modes.is_empty()
    }

    /// The vector of the batch's first row, from the tokens at these positions.
    pub(crate) fn pool(&self, output: &Tensor, positions: Range<usize>) -> Result<Vec<f64>> {
        let (batch, length, width) = match *output.shape() {
            [batch, length, width] if self.pools(output) => (batch, length, width),
            _ if self.modes.is_empty() || self.yields_to_shape => return Ok(output.values().collect()),
            ref shape => {
                bail!("pooling needs an output of [batch, tokens, width], not {shape:?}; set pooling = \"none\"")
            }
        };
        ensure!(batch * length * width > 0, "the output is empty: {:?}", output.shape());
        let end = positions.end.clamp(1, length);
        let start = positions.start.min(end - 1);
        let values: Vec<f64> = output.values().take(end * width).collect();
        let count = (end - start) as f64;
        let one = |mode: Mode, column: usize| {
            let at = |position: usize| values[position * width + column];
            let all = (start..end).map(at);
            match mode {
                Mode::First => at(start),
                Mode::Last => at(end - 1),
                Mode::Max => all.fold(f64::NEG_INFINITY, f64::max),
                Mode::Mean => all.map(|value| value / count).sum(),
                Mode::SumOverRoot => all.sum::<f64>() / count.sqrt(),
                Mode::MeanByPosition => {
                    let weights = (start + 1..=end).map(|weight| weight as f64);
                    all.zip(weights.clone()).map(|(value, weight)| value * weight).sum::<f64>() / weights.sum::<f64>()
                }
            }
        };
        Ok(self.modes.iter().flat_map(|&mode| (0..width).map(move |column| one(mode, column))).collect())
    }
}

fn width(output: &Port) -> Option<u64> {
    match output.shape.as_ref()?.last()? {
        Dim::Fixed(size) => Some(*size as u64),
        _ => None,
    }
}

/// A graph that pools may still stop short of a Dense module, which its width then shows.
fn check_last_layer(setup: &Setup, output: &Port, modules: &[Module]) -> Result<()> {
    let Some(dense) = modules.iter().rfind(|module| module.kind == "Dense") else { return Ok(()) };
    let stated = setup.read_json(&dense.config)?.and_then(|config| config["out_features"].as_u64());
    if let Some((stated, own)) = stated.zip(width(output)).filter(|(stated, own)| stated != own) {
        bail!(
            "the Dense module of {} gives {stated} values, but `{}` has {own}; export the whole model, or set \
             pooling = \"none\" in a plan, to score that output as it is",
            dense.config,
            output.name
        );
    }
    Ok(())
}

fn modes(config: &Value) -> Result<Vec<(Mode, &'static str)>> {
    let is_switch = |key: &str| key.starts_with("pooling_mode_") && config[key] == true;
    let mut keys = config.as_object().context("it is not a table of settings")?.keys();
    let names: Vec<&str> = match &config["pooling_mode"] {
        Value::String(name) => vec![name],
        Value::Array(names) => names.iter().map(|name| name.as_str().unwrap_or_default()).collect(),
        _ => match keys.find(|key| is_switch(key) && MODES.iter().all(|(_, _, switch)| switch != key)) {
            Some(unknown) => vec![unknown],
            None => MODES.iter().filter(|(_, _, switch)| is_switch(switch)).map(|(_, name, _)| *name).collect(),
        },
    };
    let known = |name: &&str| {
        let found = MODES.iter().find(|(_, own, _)| own.eq_ignore_ascii_case(name));
        found
            .map(|&(mode, name, _)| (mode, name))
            .with_context(|| format!("benchctl does not know the pooling {name:?}"))
    };
    // With no mode switched on, sentence-transformers takes the mean.
    if names.is_empty() { &["mean"] } else { &names[..] }.iter().map(known).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::wire::DType;

    fn pooled(config: Value, positions: Range<usize>) -> Vec<f64> {
        let output = Tensor::from_values(DType::F32, vec![1, 3, 2], [1.0, 9.0, 4.0, 6.0, 100.0, 100.0]).unwrap();
        let modes: Vec<_> = modes(&config).unwrap().into_iter().map(|(mode, _)| mode).collect();
        Pooler::of(&modes, false).pool(&output, positions).unwrap()
    }

    #[test]
    fn pooling_leaves_out_the_padding() {
        let root = 2.0_f64.sqrt();
        let expected = [[1.0, 9.0], [4.0, 9.0], [2.5, 7.5], [5.0 / root, 15.0 / root], [3.0, 7.0], [4.0, 6.0]];
        for (&(_, name, switch), expected) in MODES.iter().zip(expected) {
            assert_eq!(pooled(json!({ "pooling_mode": name }), 0..2), expected, "{name}");
            assert_eq!(pooled(json!({ switch: true }), 0..2), expected, "{switch}");
        }
    }

    #[test]
    fn modes_are_joined_and_a_prompt_can_be_left_out() {
        assert_eq!(pooled(json!({ "pooling_mode": ["lasttoken", "cls"] }), 0..2), [4.0, 6.0, 1.0, 9.0]);
        assert_eq!(pooled(json!({}), 1..3), [52.0, 53.0]);
        assert!(modes(&json!({ "pooling_mode_median": true })).unwrap_err().to_string().contains("median"));
    }
}
