//! Task `speech`: Whisper transcribes recordings, and arms are compared by word error rate.

mod features;
mod languages;
mod prompt;
mod transcript;
mod truth;

use anyhow::{Result, anyhow, ensure};
use tokenizers::Tokenizer;

use super::decoder::{self, Configs, MAX_TOKENS};
use super::mel::LogMel;
use super::text::TOKENIZER;
use super::wiring::{Signatures, Wiring};
use super::{Forcing, Kind, Setup, TRANSCRIPTS, Task, text, words};
use crate::analysis::{Cell, Listing, Tally, metric};
use crate::data::{InputFile, audio};
use crate::signature::Signature;
use crate::wire::{DType, Decode, Rules, Tensor, Tensors};
use prompt::{LANGUAGE, Prompt};
use truth::Truth;
pub(crate) use truth::transcripts;

pub(crate) static KIND: Kind = Kind {
    name: "speech",
    keys: &[&TOKENIZER, &LANGUAGE, &MAX_TOKENS],
    graphs: &["encoder", "decoder", "decoder_with_past"],
    metrics: &[metric::WER, metric::EXACT_MATCH, metric::WER_TRUTH, metric::WER_RISE],
    open,
};

static LANGUAGES: Listing = Listing { file: "languages.csv", columns: &["language"] };

/// The positions that Whisper's decoder has, where no config says.
const LENGTH: usize = 448;

struct Speech {
    clips: Vec<(InputFile, Option<Truth>)>,
    tokenizer: Tokenizer,
    mel: LogMel,
    prompt: Prompt,
    rules: Rules,
}

fn open(setup: &mut Setup) -> Result<Box<dyn Task>> {
    let files = super::recordings::list(setup, ", each with its transcript in a .txt of the same name if it has one")?;
    let truths = truth::read(setup, &files)?;
    let (tokenizer, source) = text::open_tokenizer(setup)?;
    let configs = Configs::read(setup, &source)?;
    let prompt = Prompt::choose(setup, &configs, &tokenizer, &source)?;
    if configs.is_empty() {
        setup.guess("suppressed tokens = none".to_owned());
    }
    let room = configs.number("max_target_positions")?.unwrap_or(LENGTH).saturating_sub(prompt.length()).max(1);
    let max_tokens = setup.fill("max_tokens", setup.model.keys.cloned(&MAX_TOKENS), room);
    setup.model.place.key("max_tokens").ensure(max_tokens <= room, format!("the model has room for {room} tokens"))?;
    let rules = configs.rules(setup, vec![prompt.stop], max_tokens)?;
    let mel = LogMel::new(features::framing(setup, &configs, &source)?);
    Ok(Box::new(Speech { clips: files.into_iter().zip(truths).collect(), tokenizer, mel, prompt, rules }))
}

impl Speech {
    fn transcript(&self, outputs: &Tensors) -> Result<String> {
        let tokens = decoder::tokens(outputs)?;
        let said = tokens.iter().skip(usize::from(self.prompt.detects())).copied().collect::<Vec<_>>();
        let windows =
            said.split(|token| self.rules.stop.contains(token)).map(|window| self.tokenizer.decode(window, true));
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
        let framing = self.mel.framing;
        let samples = audio::read(&self.clips[index].0.path, framing.rate)?;
        let shape = vec![samples.len().div_ceil(framing.window), framing.bands, framing.frames()];
        ensure!(
            Tensor::byte_len(DType::U8, &shape)? <= audio::MOST_VALUES,
            "its features are over the limit of {} values; split it",
            audio::MOST_VALUES
        );
        let windows = samples.chunks(framing.window).map(|window| self.mel.features(window));
        let values = windows.collect::<Result<Vec<_>>>()?.into_iter().flatten().map(f64::from);
        let mut tensors = vec![
            (Decode::FEATURES.into(), Tensor::from_values(DType::F32, shape, values)?),
            (Decode::PROMPT.into(), decoder::token_list(&self.prompt.tokens)?),
        ];
        if self.prompt.detects() {
            tensors.push((Decode::LANGUAGES.into(), decoder::token_list(&self.prompt.languages)?));
        }
        Ok(Tensors(tensors))
    }

    fn wire(&self, arm: &Signatures, _baseline: &Signature, _tensors: &[String]) -> Result<Wiring> {
        decoder::wire(arm, &self.rules, Default::default())
    }

    fn forcing(&self) -> Forcing {
        Forcing::InTiming
    }

    fn score(&self, index: usize, baseline: &Tensors, arm: &Tensors, tally: &mut Tally) -> Result<()> {
        let transcript = self.transcript(arm)?;
        let (expected, heard) = (words::normalise(&self.transcript(baseline)?), words::normalise(&transcript));
        tally.add_part(metric::WER, words::errors(&expected, &heard) as f64, expected.len() as f64);
        let blank = expected.is_empty() && heard.is_empty();
        tally.add(metric::EXACT_MATCH, (!blank).then_some(f64::from(u8::from(heard == expected))));
        if expected.is_empty() {
            tally.note_blank("no words");
        }
        if let Some(truth) = &self.clips[index].1 {
            ensure!(
                !truth.is_blank || transcript::words(&self.transcript(baseline)?).is_empty(),
                "the transcript of {} is empty, but the baseline hears words. Fill it in or remove it; if nothing is \
                 said, write [silence] there",
                self.name(index)
            );
            let errors = words::errors(&truth.words, &transcript::words(&transcript));
            tally.add_part(metric::WER_TRUTH, errors as f64, truth.words.len() as f64);
        }
        let language = arm.get(Decode::LANGUAGE).and_then(|token| token.values().next());
        if let Some(name) = language.and_then(|token| self.tokenizer.id_to_token(token as u32)) {
            tally.list(&LANGUAGES, vec![Cell::Text(languages::code(&name))]);
        }
        tally.list(&TRANSCRIPTS, vec![Cell::Text(transcript)]);
        Ok(())
    }
}
