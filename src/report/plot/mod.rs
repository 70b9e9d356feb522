//! Pictures, as SVG. Each has its own background, and says nothing by colour alone.

mod accuracy;
mod axis;
mod bars;
mod canvas;
mod frames;
mod passes;
mod ratios;
mod shares;
mod trend;

use anyhow::Result;

pub use super::block::Picture;
use crate::ledger::Measurement;
pub(crate) use bars::{Bar, bars};
pub use passes::{Pass, for_passes};
pub use trend::{StepMark, TrendPoint, trend};

/// The pictures that apply to a measurement. They hold no absolute time, and their bytes depend on nothing else.
pub fn for_entry(measurement: &Measurement) -> Result<Vec<Picture>> {
    let plots = [ratios::draw, accuracy::draw, shares::draw, frames::draw];
    plots.iter().filter_map(|draw| draw(measurement).transpose()).collect()
}
