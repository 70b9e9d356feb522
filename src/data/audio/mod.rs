//! Reads recordings of any rate, depth and channel count as mono samples at a model's rate.

mod resample;
mod source;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use symphonia::core::codecs::audio::well_known::CODEC_ID_MP3;
use symphonia::core::formats::TrackType;

use resample::Resampled;
use source::{NOT_READ, TO_CONVERT, explain};

pub(crate) const EXTENSIONS: &[&str] = &["wav", "wave", "flac", "mp3", "ogg", "oga"];

/// A recording is held in memory whole, and a pass runs through all of it.
const LONGEST_SECONDS: u64 = 30 * 60;

/// The most values that one recording may become: 384 MiB, or a little over 30 minutes at 48 kHz.
pub(crate) const MOST_VALUES: usize = 96 << 20;

/// From below telephone quality to above any studio's.
pub(crate) const RATES: std::ops::RangeInclusive<u32> = 1_000..=768_000;

/// Encoders of MP3 differ in which of the first and last frames, of 1152 samples each, their header counts.
const MP3_SLACK: u64 = 3 * 1152;

/// Samples from −1 to 1, with the channels averaged.
pub(crate) fn read(path: &Path, rate: u32) -> Result<Vec<f32>> {
    let mut reader = source::open(path)?;
    let tracks = reader.tracks().iter().filter(|track| track.track_type() == Some(TrackType::Audio)).count();
    ensure!(tracks <= 1, "it holds {tracks} tracks of sound; save the one that is meant");
    let track = reader.first_track(TrackType::Audio).with_context(|| format!("{NOT_READ}; {TO_CONVERT}"))?;
    let params = track.codec_params.as_ref().and_then(|params| params.audio()).context(NOT_READ)?;
    let (id, own_rate) = (track.id, params.sample_rate.unwrap_or(0));
    ensure!(RATES.contains(&own_rate), "its sample rate, {own_rate} Hz, is not a real one");
    let slack = if params.codec == CODEC_ID_MP3 { MP3_SLACK } else { 0 };
    let mut decoder =
        symphonia::default::get_codecs().make_audio_decoder(params, &Default::default()).map_err(explain)?;

    let stated = track.num_frames;
    let expected = stated.map_or_else(|| count_frames(path, id, own_rate), Ok)?;
    let mut sound = Resampled::new(own_rate, rate, within_limits(expected, own_rate, rate)?)?;
    let (mut frames, mut trimmed, mut samples) = (0, 0, Vec::<f32>::new());
    while let Some(packet) = reader.next_packet().map_err(explain)? {
        if packet.track_id != id {
            continue;
        }
        let decoded = decoder.decode(&packet).map_err(explain)?;
        ensure!(decoded.spec().rate() == own_rate, "its sample rate changes on the way; {TO_CONVERT}");
        frames += decoded.frames() as u64;
        trimmed += packet.trim_end.get();
        within_limits(frames, own_rate, rate)?;
        ensure!(slack == 0 || trimmed <= 2 * slack, "it goes on past the length in its header; {TO_CONVERT}");
        decoded.copy_to_vec_interleaved(&mut samples);
        ensure!(samples.iter().all(|sample| sample.is_finite()), "it holds samples that are not numbers");
        mix_down(&mut samples, decoded.spec().channels().count());
        sound.push(&samples)?;
    }
    if let Some(stated) = stated {
        ensure!(frames + slack >= stated, "it is cut short or damaged: it has {frames} of its {stated} samples");
    }
    ensure!(frames > 0, "it holds no sound");
    sound.finish()
}

/// The length of a recording whose header gives none, up to just past the limit. Nothing is decoded, so this is quick.
fn count_frames(path: &Path, track: u32, rate: u32) -> Result<u64> {
    let (mut reader, mut frames) = (source::open(path)?, 0);
    while frames / u64::from(rate) <= LONGEST_SECONDS
        && let Some(packet) = reader.next_packet().map_err(explain)?
    {
        frames += if packet.track_id == track { packet.dur.get() } else { 0 };
    }
    Ok(frames)
}

/// How many samples these become at the rate `to`.
fn within_limits(frames: u64, from: u32, to: u32) -> Result<usize> {
    ensure!(frames / u64::from(from) <= LONGEST_SECONDS, "it is over the limit of 30 minutes; split it");
    let samples = (frames * u64::from(to)).div_ceil(from.into());
    ensure!(samples <= MOST_VALUES as u64, "at {to} Hz it is over the limit of {MOST_VALUES} samples; split it");
    Ok(samples as usize)
}

fn mix_down(samples: &mut Vec<f32>, channels: usize) {
    if channels > 1 {
        *samples = samples.chunks_exact(channels).map(|frame| frame.iter().sum::<f32>() / channels as f32).collect();
    }
}

#[cfg(test)]
mod tests {
    use std::f32::consts::TAU;

    use hound::SampleFormat;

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

    #[test]
    fn a_damaged_recording_gives_finite_samples_or_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let case =
            |name| std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases/tones").join(name)).unwrap();
        let wav = b"RIFF\x38\0\0\0WAVEfmt \x10\0\0\0\x01\0\x01\0\x80\x3e\0\0\0\x7d\0\0\x02\0\x10\0LIST\x04\0\0\0INFOdata\x08\0\0\0abcdefgh";
        for sound in [wav.to_vec(), case("tone.flac"), case("tone.mp3"), case("tone.ogg")] {
            crate::mutants::fuzz_slowly(&sound, |bytes| {
                std::fs::write(folder.path().join("sound"), bytes).unwrap();
                let samples = read(&folder.path().join("sound"), 16_000);
                samples.inspect(|samples| assert!(samples.iter().all(|sample| sample.is_finite()))).is_ok()
            });
        }
    }
}
