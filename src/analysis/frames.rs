//! From a paced loop to fractions of the frame budget, and the rules of slicing.

use std::time::Duration;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

pub(crate) use super::frame_mode::Mode;
use super::stats::median;
use super::{Finding, Ratio, Share};
use crate::wire::{PacedPass, Tensors};

/// Each slice is a session with its own threads and memory.
pub(crate) const MOST_SLICES: usize = 256;

/// A model that takes this much of every frame leaves too little for the frame's own work.
const STALL: f64 = 0.5;

/// The share of a frame at which slices aim. They are uneven and add work, and must still fit.
const SLICE_FILL: f64 = 0.5;

/// A cut can part nodes that the runtime would fuse, which changes rounding. These shares of an
/// output's largest value allow for that, in 32 bits and in 16.
const ROUNDING: (f64, f64) = (1e-4, 1e-2);

/// What the frame thread paid in one mode. All but `total` and `garbage` are fractions of the frame budget, or of all frames.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct FrameCost {
    pub median: Ratio,
    pub worst: Ratio,
    pub over_budget: Share,
    /// The median time from the start of a pass to its result, in frames.
    pub latency: Ratio,
    /// How many frames were measured.
    pub frames: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slices: Option<usize>,
    /// All the slices of a pass ÷ a blocking pass.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub total: Option<Ratio>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub garbage: Option<Garbage>,
}

/// The managed memory that a frame allocates.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Garbage {
    pub mean_bytes: u64,
    pub worst_bytes: u64,
}

impl FrameCost {
    /// A cost under one tick of the timer counts as one tick. `None` without a frame.
    pub fn of(passes: &[PacedPass], budget_ns: u64, tick_ns: u64) -> Option<Self> {
        let costs: Vec<u64> = passes.iter().flat_map(|pass| &pass.frames).copied().collect();
        let fraction = |ns: u64| Ratio::of_counts(ns.max(tick_ns).max(1), budget_ns);
        let garbage = || passes.iter().flat_map(|pass| &pass.garbage).copied();
        let mean_bytes = || garbage().fold(0, u64::saturating_add).div_ceil(garbage().count() as u64);
        Some(Self {
            garbage: garbage().max().map(|worst_bytes| Garbage { mean_bytes: mean_bytes(), worst_bytes }),
            worst: fraction(*costs.iter().max()?)?,
            median: fraction(median(costs.iter().map(|&ns| ns as f64)) as u64)?,
            over_budget: Share::of(costs.iter().filter(|&&ns| ns > budget_ns).count() as f64, costs.len() as f64),
            latency: fraction(median(passes.iter().map(|pass| pass.latency_ns as f64)) as u64)?,
            frames: costs.len(),
            slices: None,
            total: None,
        })
    }
}

/// What the frame thread pays for a typical pass, over all of its frames.
pub(crate) fn pass_cost(passes: &[PacedPass]) -> Duration {
    Duration::from_nanos(median(passes.iter().map(|pass| pass.frames.iter().sum::<u64>() as f64)) as u64)
}

/// Rounded up to 2, 3, 4, 6, 8, 12 and so on, so that noise in `pass` seldom makes new files in the cache.
pub(crate) fn slices_for(pass: Duration, budget: Duration) -> usize {
    let needed = pass.div_duration_f64(budget) / SLICE_FILL;
    let steps = (0..MOST_SLICES.ilog2()).flat_map(|power| [2 << power, 3 << power]);
    steps.into_iter().find(|&count: &usize| count as f64 >= needed).unwrap_or(MOST_SLICES).min(MOST_SLICES)
}

/// Why the slices cannot stand for the whole graph, if so. `halves` says that it computes in 16 bits.
pub(crate) fn difference(whole: &Tensors, sliced: &Tensors, halves: bool) -> Option<String> {
    if whole.0.is_empty() {
        return Some("it has no numeric output by which to check the slices".into());
    }
    let differs = whole.0.iter().find(|(name, own)| {
        let other = sliced.get(name).filter(|other| (other.dtype(), other.shape()) == (own.dtype(), own.shape()));
        let Some(other) = other else { return true };
        let largest = own.values().map(f64::abs).filter(|value| value.is_finite()).fold(0.0, f64::max);
        let allowed = largest * if halves { ROUNDING.1 } else { ROUNDING.0 };
        let close = |(a, b): (f64, f64)| a == b || (a - b).abs() <= allowed;
        own.bytes() != other.bytes() && !(own.dtype().is_float() && own.values().zip(other.values()).all(close))
    });
    differs.map(|(name, _)| format!("the slices gave another `{name}` than the whole graph, by more than rounding"))
}

pub(crate) fn findings(costs: &IndexMap<Mode, FrameCost>, on_cpu: bool) -> Vec<Finding> {
    let stalled = costs.get(&Mode::Blocking).filter(|cost| cost.median.get() >= STALL);
    let stall = stalled.map(|cost| Finding::BlockingStall { median: cost.median, on_cpu });
    let spiked = costs.iter().filter(|(_, cost)| cost.worst.get() > 1.0);
    let spikes =
        spiked.map(|(&mode, cost)| Finding::FrameSpike { mode, worst: cost.worst, over_budget: cost.over_budget });
    stall.into_iter().chain(spikes).collect()
}

/// The worst frame of all these modes. `None` unless each has a figure.
pub(crate) fn worst(costs: &IndexMap<Mode, FrameCost>, modes: &[Mode]) -> Option<f64> {
    modes.iter().try_fold(0.0, |worst: f64, mode| Some(worst.max(costs.get(mode)?.worst.get())))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::{DType, Tensor};

    fn cost(frames: &[u64]) -> FrameCost {
        FrameCost::of(&[PacedPass { frames: frames.to_vec(), latency_ns: 450, garbage: vec![] }], 100, 2).unwrap()
    }

    #[test]
    fn figures_are_fractions_of_the_budget() {
        let FrameCost { median, worst, over_budget, latency, .. } = cost(&[10, 250, 100, 30, 20]);
        assert_eq!([median.get(), worst.get(), over_budget.get(), latency.get()], [0.3, 2.5, 0.2, 4.5]);
        assert_eq!(cost(&[0]).median.get(), 0.02);
        assert_eq!(FrameCost::of(&[], 100, 1), None);
        let slices = |ms| slices_for(Duration::from_millis(ms), Duration::from_millis(10));
        assert_eq!([1, 14, 52, 100_000].map(slices), [2, 3, 12, MOST_SLICES]);
    }

    #[test]
    fn findings_and_the_worst_frame_follow_the_figures() {
        let costs = |blocking| IndexMap::from([(Mode::Blocking, cost(&[blocking])), (Mode::Async, cost(&[2]))]);
        let codes = |blocking| findings(&costs(blocking), true).iter().map(Finding::code).collect::<Vec<_>>().join(" ");
        assert_eq!([49, 100, 101].map(codes), ["", "blocking-stall", "blocking-stall frame-spike"]);
        assert_eq!(worst(&costs(300), &[Mode::Async, Mode::Blocking]), Some(3.0));
        assert_eq!(worst(&costs(300), &[Mode::Async, Mode::Sliced]), None);
    }

    #[test]
    fn slices_may_differ_by_rounding_alone() {
        let y = |dtype, last| Tensors(vec![("y".into(), Tensor::from_values(dtype, vec![2], [1e6, last]).unwrap())]);
        let differs = |dtype, last| difference(&y(dtype, 0.0), &y(dtype, last), false).is_some();
        assert_eq!([50.0, 200.0, f64::NAN].map(|last| differs(DType::F32, last)), [false, true, true]);
        assert!(differs(DType::I64, 1.0) && !differs(DType::I64, 0.0));
        assert!(difference(&y(DType::F32, 0.0), &Tensors::default(), false).is_some());
    }
}
