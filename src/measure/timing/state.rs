//! What timing has come to so far.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use super::design::Design;
use super::schedule::Sample;
use crate::analysis::Finding;
use crate::analysis::timing::Look;
use crate::measure::arm::Arm;

/// A cold pass cannot be timed together with others, so a shorter one would give a figure made of rounding.
pub(crate) const COLD_TICKS: u64 = 10;

pub(crate) struct Timing {
    pub design: Design,
    pub replicates: usize,
    pub samples: Vec<Sample>,
    pub out_of_time: bool,
    /// What the device said of itself around the batches.
    pub conditions: Vec<Finding>,
    /// The share of the CPU that other processes used.
    pub others: Option<f64>,
    margin: f64,
    /// By the number of replicates. Each takes a while to work out.
    looks: RefCell<HashMap<usize, Rc<Look>>>,
}

impl Timing {
    pub(crate) fn new(design: Design, margin: f64) -> Self {
        let (replicates, samples, out_of_time, conditions, others, looks) = Default::default();
        Self { design, margin, replicates, samples, out_of_time, conditions, others, looks }
    }

    /// The warm-up that timing used, and how many of an arm's passes fit in `effort`, within these bounds.
    pub(crate) fn affordable(&self, arm: &Arm, effort: Duration, (least, most): (u32, u32)) -> (u32, u32) {
        let fit = arm.clock.as_ref().map_or(least, |clock| effort.div_duration_f64(clock.median) as u32);
        (self.design.warmup.min(fit.max(1)), fit.clamp(least, most))
    }

    /// The rules for so many replicates.
    pub(crate) fn look(&self, replicates: usize) -> Rc<Look> {
        self.looks
            .borrow_mut()
            .entry(replicates)
            .or_insert_with(|| Rc::new(self.design.look(replicates, self.margin)))
            .clone()
    }

    /// The rules for the replicates that both arms took part in. An arm that left early took part in the first ones.
    pub(crate) fn look_at(&self, arm: &Arm, other: &Arm) -> Rc<Look> {
        self.look(arm.bursts.len().min(other.bursts.len()))
    }
}
