//! Whisper's log-mel features.

use std::f64::consts::TAU;
use std::sync::Arc;

use anyhow::Result;
use realfft::{RealFftPlanner, RealToComplex};

/// The top of the highest band, in Hz, at any sample rate.
const TOP: f64 = 8000.0;

/// How sound is cut up. Lengths are in samples.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Framing {
    pub rate: u32,
    /// What the model hears at a time.
    pub window: usize,
    pub fft: usize,
    pub hop: usize,
    pub bands: usize,
}

impl Framing {
    pub(crate) fn frames(&self) -> usize {
        self.window / self.hop
    }
}

pub(crate) struct LogMel {
    pub framing: Framing,
    fft: Arc<dyn RealToComplex<f64>>,
    hann: Vec<f64>,
    /// For each band, its frequency bins and their weights.
    bands: Vec<Vec<(usize, f64)>>,
}

/// Slaney's scale: linear up to 1 kHz, which is mel 15, and then 27 mels to each factor of 6.4.
fn hertz(mel: f64) -> f64 {
    if mel < 15.0 { mel * 200.0 / 3.0 } else { 1000.0 * 6.4_f64.powf((mel - 15.0) / 27.0) }
}

impl LogMel {
    pub(crate) fn new(framing: Framing) -> Self {
        let Framing { rate, fft, bands, .. } = framing;
        let top = 15.0 + 27.0 * (TOP / 1000.0).log(6.4);
        let edge = |at: usize| hertz(top * at as f64 / (bands + 1) as f64);
        let band = |at: usize| {
            let (low, centre, high) = (edge(at), edge(at + 1), edge(at + 2));
            let triangle = |hertz: f64| ((hertz - low) / (centre - low)).min((high - hertz) / (high - centre));
            // Each band has the same area.
            let weights = (0..=fft / 2)
                .map(|bin| (bin, triangle(bin as f64 * f64::from(rate) / fft as f64) * 2.0 / (high - low)));
            weights.filter(|&(_, weight)| weight > 0.0).collect()
        };
        Self {
            framing,
            fft: RealFftPlanner::new().plan_fft_forward(fft),
            hann: (0..fft).map(|at| 0.5 - 0.5 * (TAU * at as f64 / fft as f64).cos()).collect(),
            bands: (0..bands).map(band).collect(),
        }
    }

    /// `[bands, frames]` for at most one window of samples, which is padded with silence.
    pub(crate) fn features(&self, samples: &[f32]) -> Result<Vec<f32>> {
        const FLOOR: f64 = 1e-10;
        let (Framing { window, fft, hop, .. }, frames) = (self.framing, self.framing.frames());
        // Frames are centred, so the window is mirrored at both ends.
        let sample = |padded: usize| {
            let at = padded.abs_diff(fft / 2);
            samples.get(if at < window { at } else { 2 * (window - 1) - at }).copied().map_or(0.0, f64::from)
        };
        let mut features = vec![FLOOR.log10(); self.bands.len() * frames];
        let (mut frame, mut spectrum) = (self.fft.make_input_vec(), self.fft.make_output_vec());
        for index in 0..frames.min((samples.len() + fft / 2).div_ceil(hop)) {
            frame.iter_mut().enumerate().for_each(|(at, value)| *value = sample(index * hop + at) * self.hann[at]);
            self.fft.process(&mut frame, &mut spectrum)?;
            for (band, weights) in self.bands.iter().enumerate() {
                let power: f64 = weights.iter().map(|&(bin, weight)| spectrum[bin].norm_sqr() * weight).sum();
                features[band * frames + index] = power.max(FLOOR).log10();
            }
        }
        let loudest = features.iter().copied().fold(f64::MIN, f64::max);
        Ok(features.into_iter().map(|value| ((value.max(loudest - 8.0) + 4.0) / 4.0) as f32).collect())
    }
}
