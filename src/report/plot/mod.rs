//! Pictures, as SVG. Each has its own background, and says nothing by colour alone.

mod accuracy;
mod axis;
mod canvas;
mod frames;
mod passes;
mod ratios;
mod shares;
mod trend;

use anyhow::Result;

use crate::ledger::Measurement;
pub use passes::{Pass, for_passes};
pub use trend::{StepMark, TrendPoint, trend};

#[derive(Debug, Clone, PartialEq)]
pub struct Picture {
    /// A word that suits a file's name, such as `ratios`.
    pub name: &'static str,
    /// Raw text, for whoever shows it to escape.
    pub alt: String,
    pub svg: String,
}

/// The pictures that apply to a measurement. They hold no absolute time, and their bytes depend on nothing else.
pub fn for_entry(measurement: &Measurement) -> Result<Vec<Picture>> {
    let plots = [ratios::draw, accuracy::draw, shares::draw, frames::draw];
    plots.iter().filter_map(|draw| draw(measurement).transpose()).collect()
}
