//! How the model's own files say that sound becomes features.

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::assets::Source;
use crate::data::audio;
use crate::task::Setup;
use crate::task::decoder::Configs;
use crate::task::mel::Framing;

/// The bands of every Whisper before large-v3, and more than any has.
const BANDS: usize = 80;
const MOST_BANDS: usize = 512;

pub(crate) fn framing(setup: &mut Setup, configs: &Configs, tokenizer: &Source) -> Result<Framing> {
    // Transformers 5 saves it as a part of the processor's config, and reads that first.
    let nested = Configs::find(setup, tokenizer, "processor_config.json")?;
    let nested = nested
        .and_then(|(file, json)| Some((file, json.get("feature_extractor").or(json.get("audio_processor"))?.clone())));
    let found =
        nested.map_or_else(|| Configs::find(setup, tokenizer, "preprocessor_config.json"), |own| Ok(Some(own)))?;
    let (file, config) = found.map(|(file, config)| (file.to_string(), config)).unwrap_or_default();
    let bands = configs.number("num_mel_bins")?;
    ensure!(
        bands.is_none_or(|bands| (1..=MOST_BANDS).contains(&bands)),
        "the model's config.json must have a `num_mel_bins` from 1 to {MOST_BANDS}"
    );
    let framing = read(&config, bands).context(file)?;
    let setting = format!(
        "features = {} mel bands at {} kHz, in windows of {} s",
        framing.bands,
        f64::from(framing.rate) / 1000.0,
        framing.window / framing.rate as usize
    );
    if config.is_null() && bands.is_none() {
        setup.guess(setting);
    } else {
        setup.defaults.push(setting);
    }
    Ok(framing)
}

/// `config` is that of a `WhisperFeatureExtractor`, whose defaults these are.
fn read(config: &Value, model_bands: Option<usize>) -> Result<Framing> {
    let kind = &config["feature_extractor_type"];
    ensure!(
        kind.is_null() || kind == "WhisperFeatureExtractor",
        "task `speech` makes Whisper's features, not {kind}'s"
    );
    for key in ["dither", "padding_value"] {
        ensure!(config[key].as_f64().is_none_or(|value| value == 0.0), "benchctl follows `{key}` only where it is 0");
    }
    ensure!(config["padding_side"] != "left", "benchctl follows `padding_side` only where it is \"right\"");
    let number = |key: &str, default: usize, least: usize, most: usize| {
        let value = if config[key].is_null() { Some(default as f64) } else { config[key].as_f64() };
        let value = value.filter(|value| value.fract() == 0.0 && (least as f64..=most as f64).contains(value));
        value
            .map(|value| value as usize)
            .with_context(|| format!("`{key}` must be a whole number from {least} to {most}"))
    };
    let bands = number("feature_size", model_bands.unwrap_or(BANDS), 1, MOST_BANDS)?;
    if let Some(wanted) = model_bands {
        ensure!(bands == wanted, "`feature_size` is {bands}, but the model's `num_mel_bins` is {wanted}");
    }
    let rate = number("sampling_rate", 16_000, *audio::RATES.start() as usize, *audio::RATES.end() as usize)?;
    let window = number("chunk_length", 30, 1, 600)? * rate;
    let fft = number("n_fft", 400, 2, window.min(1 << 14))?;
    ensure!(fft % 2 == 0, "benchctl follows `n_fft` only where it is even");
    Ok(Framing { rate: rate as u32, window, fft, hop: number("hop_length", 160, 1, window)?, bands })
}
