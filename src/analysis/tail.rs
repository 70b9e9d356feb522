//! A high percentile of values that come in clusters, as tokens do in windows.

use std::sync::Arc;

use super::intervals::{Losses, quantile};

const LEVEL: f64 = 0.99;
/// With fewer values, the largest is under the true percentile too often to bound it: 0.99³⁶⁸ is 2.5%.
const FEWEST: usize = 368;

fn sorted(inputs: &[Arc<[f32]>]) -> Vec<f32> {
    let mut all = inputs.concat();
    all.sort_unstable_by(f32::total_cmp);
    all
}

pub(super) fn percentile(inputs: &[Arc<[f32]>]) -> Option<f64> {
    Some(sorted(inputs)).filter(|all| !all.is_empty()).map(|all| quantile(&all, LEVEL))
}

/// Woodruff's way: an interval for the share of values above the percentile, turned back into values.
pub(super) fn losses(inputs: &[Arc<[f32]>]) -> Option<Losses> {
    let sorted = Some(sorted(inputs)).filter(|all| all.len() >= FEWEST && inputs.len() > 1)?;
    let percentile = quantile(&sorted, LEVEL);
    let above = |own: &Arc<[f32]>| own.iter().filter(|&&value| f64::from(value) > percentile).count() as f64;
    let counts = Vec::from_iter(inputs.iter().map(|own| (above(own), own.len() as f64)));
    Some(Losses::Tail { above: Box::new(Losses::of(&counts, false, false)), sorted: sorted.into() })
}
