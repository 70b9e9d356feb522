//! Task `stream`: a stateful audio model, such as a voice detector, hears recordings chunk by chunk.

mod layout;

use anyhow::{Context, Result, ensure};

use super::feed::FEED;
use super::setup::{OUTPUT, THRESHOLD};
use super::wiring::{Signatures, Wiring};
use super::{Kind, Setup, Task, vectors};
use crate::analysis::{Tally, metric};
use crate::data::{InputFile, audio};
use crate::signature::Signature;
use crate::wire::{self, Carried, DType, Program, Tensor, Tensors};
use layout::{CHUNK, CONTEXT, Layout, RATE, STATE};

pub(crate) static KIND: Kind = Kind {
    name: "stream",
    keys: &[&CHUNK, &CONTEXT, &STATE, &FEED, &OUTPUT, &THRESHOLD, &RATE],
    graphs: &[],
    metrics: &[metric::MAX_ABS_DIFF, metric::DECISION_AGREEMENT, metric::CHUNKS, metric::POSITIVES],
    open,
};

/// Every chunk is held as a value of its own during a pass.
const MAX_CHUNKS: usize = 1_000_000;

struct Stream {
    clips: Vec<InputFile>,
    layout: Layout,
    threshold: f64,
    /// The default threshold means something only for probabilities.
    needs_probabilities: bool,
}

fn open(setup: &mut Setup) -> Result<Box<dyn Task>> {
    let clips = super::recordings::list(setup, "")?;
    let layout = Layout::choose(setup)?;
    let threshold = setup.fill("threshold", setup.model.keys.cloned(&THRESHOLD), 0.5);
    Ok(Box::new(Stream { clips, layout, threshold, needs_probabilities: !setup.model.keys.has(&THRESHOLD) }))
}

impl Task for Stream {
    fn count(&self) -> usize {
        self.clips.len()
    }

    fn name(&self, index: usize) -> String {
        self.clips[index].label.clone()
    }

    fn input(&self, index: usize) -> Result<Tensors> {
        let Layout { chunk, context, rate, .. } = self.layout;
        let samples = audio::read(&self.clips[index].path, rate)?;
        let (length, chunks) = (samples.len(), samples.len() / chunk);
        ensure!(chunks > 0, "it has {length} samples at {rate} Hz, less than one chunk of {chunk}");
        ensure!(chunks <= MAX_CHUNKS, "it has {chunks} chunks, over the limit of {MAX_CHUNKS}; split it");
        ensure!(
            chunks.saturating_mul(context + chunk) <= audio::MOST_VALUES,
            "its {chunks} chunks, each with its context, are over the limit of {} samples; split it",
            audio::MOST_VALUES
        );
        let values = (1..=chunks).flat_map(|number| {
            let end = number * chunk;
            let heard = &samples[end.saturating_sub(context + chunk)..end];
            std::iter::repeat_n(0.0, context + chunk - heard.len()).chain(heard.iter().map(|&sample| f64::from(sample)))
        });
        let windows = Tensor::from_values(DType::F32, vec![chunks, context + chunk], values)?;
        Ok(Tensors([(self.layout.audio.clone(), windows)].into_iter().chain(self.layout.constants.clone()).collect()))
    }

    fn wire(&self, arm: &Signatures, baseline: &Signature, tensors: &[String]) -> Result<Wiring> {
        let layout = &self.layout;
        let given: Vec<String> = tensors.iter().chain(layout.state.values()).cloned().collect();
        let wanted: Vec<String> = layout.state.keys().chain([&layout.output]).cloned().collect();
        let mut wiring = Wiring::new(arm.main, baseline, &given, Some(&wanted))?;
        let input = |theirs: &str| {
            let feed = wiring.graphs.first()?.feeds.iter().find(|feed| feed.tensor == theirs)?;
            arm.main.inputs.iter().find(|port| port.name == feed.input)
        };
        let output = |theirs: &str| {
            let pair = wiring.outputs.iter().find(|(_, name)| name == theirs);
            pair.map(|(own, _)| own.clone()).with_context(|| format!("it has no output for the baseline's `{theirs}`"))
        };
        let mut state = Vec::new();
        for (from, to) in &layout.state {
            if let Some(port) = input(to) {
                state.push(Carried { output: output(from)?, input: port.name.clone(), shape: layout::at_rest(port)? });
            }
        }
        let port =
            input(&layout.audio).with_context(|| format!("it has no input for the sound, `{}`", layout.audio))?;
        wiring.program = Program::Stream(wire::Stream {
            windows: layout.audio.clone(),
            input: port.name.clone(),
            shape: layout::window_shape(port, layout.context + layout.chunk)?,
            state,
            output: output(&layout.output)?,
        });
        Ok(wiring)
    }

    fn score(&self, _index: usize, baseline: &Tensors, arm: &Tensors, tally: &mut Tally) -> Result<()> {
        let (baseline, arm) = vectors::pair(&self.layout.output, baseline, arm)?;
        let decide = |output: &Tensor| output.values().map(|value| value > self.threshold).collect::<Vec<_>>();
        let (expected, decided) = (decide(baseline), decide(arm));
        ensure!(!expected.is_empty(), "`{}` is empty", self.layout.output);
        let chunks = baseline.shape().first().copied().unwrap_or(1);
        let each = expected.len() / chunks;
        let mut positives = decided.chunks(each).filter(|chunk| chunk.contains(&true)).count() as f64;

        tally.add(metric::MAX_ABS_DIFF, vectors::max_abs_diff(baseline, arm));
        if self.needs_probabilities && !baseline.values().all(vectors::is_probability) {
            // NaN leaves a figure unknown, whatever the other recordings add.
            tally.add_part(metric::DECISION_AGREEMENT, f64::NAN, chunks as f64);
            tally.note_blank("values that are not probabilities, and need a `threshold` of their own,");
            positives = f64::NAN;
        } else {
            let agreed = expected.chunks(each).zip(decided.chunks(each)).filter(|(a, b)| a == b).count();
            // Where the baseline's decision never changes, an arm that hears nothing agrees with it too.
            let changes = expected.chunks(each).any(|chunk| chunk != &expected[..each]);
            // A recording of one chunk has no change to show.
            if changes || (chunks == 1 && expected.contains(&true)) {
                tally.add_part(metric::DECISION_AGREEMENT, agreed as f64, chunks as f64);
            } else {
                tally.add_part(metric::DECISION_AGREEMENT, 0.0, (chunks - agreed) as f64);
                tally.note_blank(match expected.contains(&true) {
                    true => "the same decision for every chunk",
                    false => "no value over the threshold",
                });
            }
        }
        tally.add(metric::CHUNKS, chunks as f64);
        tally.add(metric::POSITIVES, positives);
        Ok(())
    }
}
