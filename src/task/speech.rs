//! Task `speech`: Whisper transcribes recordings, and arms are compared by word error rate.

use anyhow::{Context, Result, anyhow};
use tokenizers::Tokenizer;

use super::decoder::{self, Configs};
use super::inputs::{self, InputFile};
use super::mel::{self, LogMel};
use super::wiring::{Signatures, Wiring};
use super::{Kind, Lead, Setup, Task, audio, text, words};
use crate::analysis::{Cell, Fold, Listing, Tally};
use crate::onnx::Signature;
use crate::wire::{DType, Decode, Rules, Tensor, Tensors};

pub static KIND: Kind = Kind {
    name: "speech",
    keys: &["tokenizer", "language", "max_tokens"],
    graphs: &["encoder", "decoder", "decoder_with_past"],
    figures: &["wer", "exact_match", "wer_truth"],
    open,
};

pub static TRANSCRIPTS: Listing = Listing { file: "transcripts.csv", columns: &["transcript"] };

/// The positions that Whisper's decoder has, where no config says.
const LENGTH: usize = 448;

/// The bands of every Whisper before large-v3, and more than any has.
const BANDS: usize = 80;
const MOST_BANDS: usize = 512;

struct Speech {
    /// Each recording, with the words of its true transcript if it has one.
    clips: Vec<(InputFile, Option<Vec<String>>)>,
    tokenizer: Tokenizer,
    mel: LogMel,
    prompt: Vec<u32>,
    rules: Rules,
}

fn open(setup: &mut Setup) -> Result<Box<dyn Task>> {
    let files = setup
        .files(audio::EXTENSIONS, "WAV files, each with its transcript in a .txt of the same name if it has one")?;
    let clips = files.into_iter().map(|file| truth(&file).map(|truth| (file, truth))).collect::<Result<Vec<_>>>()?;
    let known = clips.iter().filter(|(_, truth)| truth.is_some()).count();
    if (1..clips.len()).contains(&known) {
        setup
            .warnings
            .push(format!("only {known} of {} recordings have a transcript, and wer_truth covers those", clips.len()));
    }
    let (tokenizer, source) = text::open_tokenizer(setup)?;
    let configs = Configs::read(setup, &source)?;
    let token = |name: &str| {
        tokenizer
            .token_to_id(&format!("<|{name}|>"))
            .with_context(|| format!("{source} is not Whisper's: it has no <|{name}|>"))
    };
    let mut prompt = vec![token("startoftranscript")?];
    let written = setup.model.keys.language.as_ref().map(|language| language.trim().to_lowercase());
    let place = setup.model.place.key("language");
    if configs.get("is_multilingual").and_then(serde_json::Value::as_bool) == Some(false) {
        place.ensure(written.is_none_or(|language| language == "en"), "this model knows only English")?;
    } else {
        let language = setup.fill("language", written, "en".to_owned());
        let unknown =
            || place.error(format!("the model has no language `{language}`; give a code such as \"en\" or \"de\""));
        prompt
            .extend([token(&language).ok().filter(|_| language.len() <= 3).ok_or_else(unknown)?, token("transcribe")?]);
    }
    prompt.push(token("notimestamps")?);

    if configs.get("suppress_tokens").is_none() {
        setup
            .warnings
            .push(format!("no generation_config.json or config.json lies beside {source}, so no token is suppressed"));
    }
    let room = configs.number("max_target_positions").unwrap_or(LENGTH).saturating_sub(prompt.len()).max(1);
    let max_tokens = setup.fill("max_tokens", setup.model.keys.max_tokens, room);
    setup.model.place.key("max_tokens").ensure(max_tokens <= room, format!("the model has room for {room} tokens"))?;
    let rules = Rules {
        stop: vec![token("endoftext")?],
        suppress: configs.tokens("suppress_tokens"),
        suppress_first: configs.tokens("begin_suppress_tokens"),
        max_tokens,
    };
    let bands = configs.number("num_mel_bins").filter(|bands| (1..=MOST_BANDS).contains(bands)).unwrap_or(BANDS);
    setup.defaults.push(format!("features = {bands} mel bands at 16 kHz, in windows of 30 s"));
    Ok(Box::new(Speech { clips, tokenizer, mel: LogMel::new(bands), prompt, rules }))
}

fn truth(clip: &InputFile) -> Result<Option<Vec<String>>> {
    let path = ["txt", "TXT", "Txt"]
        .map(|extension| clip.path.with_extension(extension))
        .into_iter()
        .find(|path| path.is_file());
    path.map(|path| Ok(words::normalise(&inputs::read_text(&path)?))).transpose()
}

impl Speech {
    fn transcript(&self, outputs: &Tensors) -> Result<String> {
        let tokens = decoder::tokens(outputs)?;
        let windows =
            tokens.split(|token| self.rules.stop.contains(token)).map(|window| self.tokenizer.decode(window, true));
        let texts =
            windows.collect::<Result<Vec<_>, _>>().map_err(|error| anyhow!("its tokens are not text: {error}"))?;
        Ok(texts.iter().map(|text| text.trim()).filter(|text| !text.is_empty()).collect::<Vec<_>>().join(" "))
    }
}

impl Task for Speech {
    fn count(&self) -> usize {
        self.clips.len()
    }

    fn name(&self, index: usize) -> String {
        self.clips[index].0.label.clone()
    }

    fn input(&self, index: usize) -> Result<Tensors> {
        let samples = audio::read(&self.clips[index].0.path, mel::RATE)?;
        let windows =
            samples.chunks(mel::WINDOW).map(|window| self.mel.features(window)).collect::<Result<Vec<_>>>()?;
        let shape = vec![windows.len(), self.mel.bands(), mel::FRAMES];
        let features = Tensor::from_values(DType::F32, shape, windows.into_iter().flatten())?;
        let prompt = Tensor::from_values(DType::I64, vec![self.prompt.len()], self.prompt.iter().map(|&id| id.into()))?;
        Ok(Tensors(vec![(Decode::FEATURES.into(), features), (Decode::PROMPT.into(), prompt)]))
    }

    fn wire(&self, arm: &Signatures, _baseline: &Signature, _tensors: &[String]) -> Result<Wiring> {
        decoder::wire(arm, &self.rules)
    }

    fn lead(&self) -> Lead {
        Lead::InTiming
    }

    fn score(&self, index: usize, baseline: &Tensors, arm: &Tensors, tally: &mut Tally) -> Result<()> {
        let transcript = self.transcript(arm)?;
        let (expected, heard) = (words::normalise(&self.transcript(baseline)?), words::normalise(&transcript));
        tally.add_part("wer", words::errors(&expected, &heard) as f64, expected.len() as f64);
        let blank = expected.is_empty() && heard.is_empty();
        tally.add("exact_match", Fold::Mean, (!blank).then_some(f64::from(u8::from(heard == expected))));
        if expected.is_empty() {
            tally.note_blank("no words");
        }
        if let Some(truth) = &self.clips[index].1 {
            tally.add_part("wer_truth", words::errors(truth, &heard) as f64, truth.len() as f64);
        }
        tally.list(&TRANSCRIPTS, vec![Cell::Text(transcript)]);
        Ok(())
    }
}
