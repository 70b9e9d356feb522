//! The baseline's logits, kept in a file on the device. They are far too large to send to the host, so each arm is held
//! against them where it runs.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};

pub struct Reference {
    file: File,
    /// Whether this is the baseline, which writes it.
    leads: bool,
}

/// The logarithm of the sum of the logits' exponentials.
pub(super) fn normaliser(logits: &[f32]) -> f64 {
    let highest = f64::from(logits.iter().copied().fold(f32::NEG_INFINITY, f32::max));
    highest + logits.iter().map(|&logit| (f64::from(logit) - highest).exp()).sum::<f64>().ln()
}

impl Reference {
    pub(super) fn open(path: &Path, leads: bool) -> Result<Self> {
        let file = if leads { File::create(path) } else { File::open(path) };
        Ok(Self { file: file.context("cannot open the file of the baseline's logits")?, leads })
    }

    /// KL(baseline ‖ arm) at the next position, in nats.
    pub(super) fn divergence(&mut self, logits: &[f32]) -> Result<f64> {
        let mut width = (logits.len() as u64).to_le_bytes();
        if self.leads {
            let bytes = Vec::from_iter(logits.iter().map(|logit| logit.to_le_bytes()));
            let written = self.file.write_all(&width).and_then(|()| self.file.write_all(bytes.as_flattened()));
            return written.map(|()| 0.0).context("cannot keep its logits on the device");
        }
        let mut bytes = vec![[0; 4]; logits.len()];
        self.file.read_exact(&mut width).context("the baseline's logits end too soon")?;
        let (own, theirs) = (logits.len() as u64, u64::from_le_bytes(width));
        ensure!(own == theirs, "its vocabulary has {own} tokens, and the baseline's has {theirs}");
        self.file.read_exact(bytes.as_flattened_mut()).context("the baseline's logits end too soon")?;
        let baseline = Vec::from_iter(bytes.into_iter().map(f32::from_le_bytes));
        let (own, theirs) = (normaliser(logits), normaliser(&baseline));
        let terms = baseline.iter().zip(logits).map(|(&baseline, &arm)| {
            let (baseline, arm) = (f64::from(baseline) - theirs, f64::from(arm) - own);
            let chance = baseline.exp();
            if chance == 0.0 { 0.0 } else { chance * (baseline - arm) }
        });
        // Rounding can take it just below 0. A NaN stays one.
        Ok(terms.sum::<f64>().clamp(0.0, f64::INFINITY))
    }
}
