//! Reads WAV files of any rate, depth and channel count as mono samples at a model's rate.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use hound::{SampleFormat, WavReader};
use rubato::audioadapter_buffers::direct::InterleavedSlice;
use rubato::{Fft, FixedSync, Resampler};

pub const EXTENSIONS: &[&str] = &["wav", "wave"];

/// A recording is held in memory whole, and a pass runs through all of it.
const LONGEST_SECONDS: u32 = 30 * 60;

/// From below telephone quality to above any studio's.
pub const RATES: std::ops::RangeInclusive<u32> = 1_000..=768_000;

const TO_CONVERT: &str = "convert it with `ffmpeg -i FILE out.wav`";

/// Samples from −1 to 1, with the channels averaged.
pub fn read(path: &Path, rate: u32) -> Result<Vec<f32>> {
    let mut bytes = std::fs::read(path).context("cannot read it")?;
    ensure!(!bytes.is_empty(), "the file is empty");
    mend_open_length(&mut bytes);
    let mut reader = WavReader::new(&bytes[..]).map_err(|error| match error {
        hound::Error::Unsupported => anyhow!("its samples are compressed, or of a rare type; {TO_CONVERT}"),
        _ => anyhow!("it is not a WAV file ({error}); {TO_CONVERT}"),
    })?;
    let spec = reader.spec();
    ensure!(RATES.contains(&spec.sample_rate), "its sample rate, {} Hz, is not a real one", spec.sample_rate);
    ensure!(reader.duration() / spec.sample_rate <= LONGEST_SECONDS, "it is over the limit of 30 minutes; split it");
    let samples: Result<Vec<f32>, _> = match spec.sample_format {
        SampleFormat::Float => reader.samples::<f32>().collect(),
        SampleFormat::Int => {
            let full_scale = 2_f32.powi(i32::from(spec.bits_per_sample) - 1);
            reader.samples::<i32>().map(|sample| sample.map(|sample| sample as f32 / full_scale)).collect()
        }
    };
    let samples = samples.map_err(|error| anyhow!("it is cut short or damaged ({error}); {TO_CONVERT}"))?;
    ensure!(!samples.is_empty(), "it holds no sound");
    ensure!(samples.iter().all(|sample| sample.is_finite()), "it holds samples that are not numbers");
    let frames = samples.chunks_exact(spec.channels.into());
    resample(frames.map(|frame| frame.iter().sum::<f32>() / f32::from(spec.channels)).collect(), spec.sample_rate, rate)
}

/// A program that writes WAV to a pipe cannot go back for the length, and leaves a huge one there.
fn mend_open_length(bytes: &mut [u8]) {
    const OPEN: u32 = 0x7fff_0000;
    let word = |bytes: &[u8], at: usize| Some(u32::from_le_bytes(bytes.get(at..at + 4)?.try_into().ok()?));
    let mut at = 12;
    while let Some(length) = word(bytes, at + 4) {
        if bytes[at..].starts_with(b"data") {
            if let (true, Ok(rest)) = (length >= OPEN, u32::try_from(bytes.len() - at - 8)) {
                bytes[at + 4..at + 8].copy_from_slice(&rest.min(length).to_le_bytes());
            }
            return;
        }
        at = at.saturating_add(8 + length as usize + length as usize % 2).min(bytes.len());
    }
}

fn resample(samples: Vec<f32>, from: u32, to: u32) -> Result<Vec<f32>> {
    if from == to {
        return Ok(samples);
    }
    let mut resampler = Fft::<f32>::new(from as usize, to as usize, 2048, 1, FixedSync::Both)?;
    let input = InterleavedSlice::new(&samples[..], 1, samples.len()).map_err(|error| anyhow!("{error}"))?;
    Ok(resampler.process_all(&input, samples.len(), None)?.take_data())
}

#[cfg(test)]
mod tests {
    use std::f32::consts::TAU;

    use super::*;

    fn tone(at: usize, rate: u32) -> f32 {
        0.5 * (TAU * 200.0 * at as f32 / rate as f32).sin()
    }

    fn write(path: &Path, sample_rate: u32, bits: u16, channels: u16, sample_format: SampleFormat) {
        let spec = hound::WavSpec { channels, sample_rate, bits_per_sample: bits, sample_format };
        let mut writer = hound::WavWriter::create(path, spec).unwrap();
        for at in (0..sample_rate as usize / 4).flat_map(|at| std::iter::repeat_n(at, channels.into())) {
            match sample_format {
                SampleFormat::Float => writer.write_sample(tone(at, sample_rate)),
                SampleFormat::Int => writer.write_sample((tone(at, sample_rate) * 2_f32.powi(bits as i32 - 1)) as i32),
            }
            .unwrap();
        }
    }

    #[test]
    fn every_rate_depth_and_channel_count_gives_the_same_tone() {
        use SampleFormat::*;
        let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
        for form in [
            (16_000, 16, 1, Int),
            (8_000, 8, 1, Int),
            (44_100, 24, 2, Int),
            (48_000, 32, 6, Float),
            (22_050, 32, 2, Int),
        ] {
            write(&path, form.0, form.1, form.2, form.3);
            let samples = read(&path, 16_000).unwrap();
            assert!(samples.len().abs_diff(4000) <= 1, "{form:?}");
            let worst = (400..3600).map(|at| (samples[at] - tone(at, 16_000)).abs()).fold(0.0, f32::max);
            assert!(worst < 0.03, "{form:?} is off by {worst}");
        }
    }

    #[test]
    fn a_piped_file_is_read_and_a_cut_one_is_refused() {
        let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
        write(&path, 16_000, 16, 1, SampleFormat::Int);
        let (whole, mut bytes) = (read(&path, 16_000).unwrap(), std::fs::read(&path).unwrap());
        std::fs::write(&path, &bytes[..1000]).unwrap();
        assert!(read(&path, 16_000).unwrap_err().to_string().contains("cut short"));
        bytes[40..44].fill(0xff);
        std::fs::write(&path, &bytes).unwrap();
        assert_eq!(read(&path, 16_000).unwrap(), whole);
    }
}
