//! Reads `[frames]`, which adds the frame-budget test.

use std::ops::RangeInclusive;
use std::time::Duration;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::defaults::Defaults;
use crate::analysis::frames::{MOST_SLICES, Mode};
use crate::document::{self, Place};

/// Beyond a thousand, a sleep is too coarse to pace the loop.
const FPS: RangeInclusive<f64> = 1.0..=1000.0;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct FrameKeys {
    /// Frames a second. Default: 60.
    #[schemars(range(min = *FPS.start(), max = *FPS.end()))]
    fps: Option<f64>,
    /// Default: ["blocking", "async", "sliced"].
    modes: Option<Vec<Mode>>,
    /// The most slices for "sliced". Default: enough for each to take about half a frame.
    #[schemars(range(min = 2, max = MOST_SLICES))]
    slices: Option<i64>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Frames {
    pub fps: f64,
    pub modes: Vec<Mode>,
    pub slices: Option<usize>,
}

impl Frames {
    pub fn budget(&self) -> Duration {
        Duration::from_secs_f64(self.fps.recip())
    }
}

pub(crate) fn resolve(written: FrameKeys, place: &Place, defaults: &mut Defaults) -> Result<Frames> {
    let fps = defaults.fill(written.fps, &place.key("fps"), 60.0);
    place
        .key("fps")
        .ensure(FPS.contains(&fps), format!("`fps` must be from {} to {}, not {fps}", FPS.start(), FPS.end()))?;
    let listed = place.key("modes");
    let modes = defaults.fill(written.modes, &listed, vec![Mode::Blocking, Mode::Async, Mode::Sliced]);
    listed.ensure(!modes.is_empty(), "the list names no mode; leave it out to use all three")?;
    for (index, mode) in modes.iter().enumerate() {
        listed.item(index).ensure(!modes[..index].contains(mode), format!("the mode `{mode}` is listed twice"))?;
    }
    let place = place.key("slices");
    place.ensure(
        written.slices.is_none() || modes.contains(&Mode::Sliced),
        "`slices` is for the mode `sliced`; add that to `modes`",
    )?;
    let slices = written.slices.map(|count| document::whole(count, 2..=MOST_SLICES as i64, "`slices`", &place));
    Ok(Frames { fps, modes, slices: slices.transpose()? })
}
