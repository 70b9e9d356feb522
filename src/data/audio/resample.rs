//! Changes the rate of mono sound as it arrives, so that only the result is ever held whole.

use anyhow::{Result, anyhow};
use rubato::audioadapter_buffers::direct::InterleavedSlice;
use rubato::{Fft, FixedSync, Resampler};

pub(crate) struct Resampled {
    /// `None` where the rate stays.
    resampler: Option<Fft<f32>>,
    waiting: Vec<f32>,
    taken: usize,
    done: Vec<f32>,
}

impl Resampled {
    /// `room` is how many samples to expect at the new rate.
    pub(crate) fn new(from: u32, to: u32, room: usize) -> Result<Self> {
        let resampler = (from != to).then(|| Fft::new(from as usize, to as usize, 2048, 1, FixedSync::Both));
        let resampler = resampler.transpose()?;
        let spare = resampler.as_ref().map_or(0, |resampler| resampler.output_delay() + resampler.output_frames_max());
        Ok(Self { resampler, waiting: Vec::new(), taken: 0, done: Vec::with_capacity(room + spare) })
    }

    pub(crate) fn push(&mut self, samples: &[f32]) -> Result<()> {
        self.taken += samples.len();
        let Some(resampler) = &mut self.resampler else {
            self.done.extend_from_slice(samples);
            return Ok(());
        };
        self.waiting.extend_from_slice(samples);
        let each = resampler.input_frames_next();
        for block in self.waiting.chunks_exact(each) {
            self.done.extend(process(resampler, block)?);
        }
        self.waiting.drain(..self.waiting.len() / each * each);
        Ok(())
    }

    pub(crate) fn finish(mut self) -> Result<Vec<f32>> {
        if let Some(resampler) = &mut self.resampler {
            let (delay, length) = (resampler.output_delay(), (resampler.resample_ratio() * self.taken as f64).ceil());
            let end = delay + length as usize;
            while self.done.len() < end {
                self.waiting.resize(resampler.input_frames_next(), 0.0);
                self.done.extend(process(resampler, &self.waiting)?);
                self.waiting.clear();
            }
            self.done.truncate(end);
            self.done.drain(..delay);
        }
        Ok(self.done)
    }
}

fn process(resampler: &mut Fft<f32>, block: &[f32]) -> Result<Vec<f32>> {
    let input = InterleavedSlice::new(block, 1, block.len()).map_err(|error| anyhow!("{error}"))?;
    Ok(resampler.process(&input, None)?.take_data())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A series is named by the hash of its inputs, so not one bit may depend on how the sound arrives.
    #[test]
    fn packets_of_any_size_give_what_the_whole_recording_gives() {
        for (from, length) in [(48_000, 9000), (44_100, 4410), (8000, 100), (22_050, 12_345)] {
            let sound: Vec<f32> = (0..length).map(|at| (at as f32 * 0.37).sin()).collect();
            let mut whole = Fft::<f32>::new(from as usize, 16_000, 2048, 1, FixedSync::Both).unwrap();
            let whole = whole.process_all(&InterleavedSlice::new(&sound[..], 1, length).unwrap(), length, None);
            let mut pieces = Resampled::new(from, 16_000, 0).unwrap();
            sound.chunks(1152).for_each(|packet| pieces.push(packet).unwrap());
            assert_eq!(pieces.finish().unwrap(), whole.unwrap().take_data(), "{from}");
        }
    }
}
