//! How a pass on a GPU divides into upload, compute and readback, and which lever that points to.

use serde::{Deserialize, Serialize};

use super::stats::median;
use super::{Finding, Share};
use crate::wire::Phases;

/// Phases that miss an ordinary pass by more than this do not describe it, and give no shares.
const ADDS_UP: f64 = 0.1;

/// Each share is also a ceiling: the most that removing its phase could save.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Shares {
    pub upload: Share,
    pub compute: Share,
    pub readback: Share,
    /// The part of an ordinary pass that the phases leave unexplained. It is negative where fencing
    /// them made them add up to more, and then the shares are of their sum.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remainder: Option<f64>,
    /// Compute's share by the GPU's own timestamps, where it has them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timestamps: Option<Share>,
    /// Of a decode loop: moving the key-value cache to the host and back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kv_cache: Option<Share>,
}

impl Shares {
    /// A CPU works on its inputs where they lie.
    pub(crate) fn without_transfer() -> Self {
        let part = |part| Share::of(part, 1.0);
        Self {
            upload: part(0.0),
            compute: part(1.0),
            readback: part(0.0),
            remainder: None,
            timestamps: None,
            kv_cache: None,
        }
    }

    /// From ordinary passes, each with a fenced pass that ran near it. The error says why there are none.
    pub fn of(samples: &[(u64, Phases)]) -> Result<Self, Finding> {
        let typical = |pick: &dyn Fn(&Phases) -> Option<u64>| {
            let fractions =
                samples.iter().map(|(ordinary, phases)| Some(pick(phases)? as f64 / (*ordinary).max(1) as f64));
            fractions.collect::<Option<Vec<f64>>>().filter(|all| !all.is_empty()).map(median)
        };
        let upload = typical(&|phases| Some(phases.upload));
        let compute = typical(&|phases| Some(phases.compute));
        let readback = typical(&|phases| Some(phases.readback));
        let (Some(upload), Some(compute), Some(readback)) = (upload, compute, readback) else {
            return Err(Finding::TransfersHidden);
        };
        let sum = upload + compute + readback;
        let remainder = 1.0 - sum;
        if remainder.abs() > ADDS_UP {
            return Err(Finding::SharesDoNotAddUp { remainder });
        }
        let share = |part| Share::of(part, sum.max(1.0));
        Ok(Self {
            upload: share(upload),
            compute: share(compute),
            readback: share(readback),
            remainder: Some(remainder),
            timestamps: typical(&|phases| phases.timestamps).map(share),
            kv_cache: typical(&|phases| phases.kv_cache).map(share),
        })
    }

    pub fn transfer(&self) -> Share {
        Share::of(self.upload.get() + self.readback.get(), 1.0)
    }

    /// `compute_is_pure` is false where the wait for the GPU also covers work on the CPU, or little but a round trip.
    pub fn findings(&self, compute_is_pure: bool) -> Vec<Finding> {
        let (compute, transfer) = (self.compute, self.transfer());
        let mut findings = Vec::new();
        if transfer.get() > 0.5 {
            findings.push(Finding::TransferBound { upload: self.upload, readback: self.readback });
        } else if compute_is_pure && compute.get() >= 2.0 / 3.0 {
            findings.push(Finding::ComputeBound { compute, transfer });
        }
        findings.extend(self.kv_cache.map(|share| Finding::KvRoundTrip { share }));
        findings
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shares(ordinary: u64, [upload, compute, readback]: [u64; 3]) -> Result<Shares, Finding> {
        let phases = Phases { upload, compute, readback, timestamps: None, kv_cache: None };
        let stray = Phases { upload: 1 << 40, ..phases };
        Shares::of(&[(ordinary, phases), (ordinary, stray), (ordinary, phases)])
    }

    fn codes(shares: Result<Shares, Finding>, pure: bool) -> Vec<String> {
        shares.unwrap().findings(pure).iter().map(Finding::code).collect()
    }

    #[test]
    fn the_phase_that_dominates_names_the_lever() {
        assert_eq!(codes(shares(100, [2, 95, 3]), true), ["compute-bound"]);
        assert_eq!(codes(shares(100, [40, 25, 35]), true), ["transfer-bound"]);
        assert!(codes(shares(100, [20, 60, 20]), true).is_empty());
        assert!(codes(shares(100, [2, 95, 3]), false).is_empty());
    }

    #[test]
    fn phases_that_miss_the_ordinary_pass_give_no_shares() {
        assert_eq!(shares(128, [16, 32, 64]), Err(Finding::SharesDoNotAddUp { remainder: 0.125 }));
        assert_eq!(shares(128, [16, 64, 64]), Err(Finding::SharesDoNotAddUp { remainder: -0.125 }));
        assert_eq!(Shares::of(&[]), Err(Finding::TransfersHidden));
    }

    #[test]
    fn phases_that_nearly_add_up_never_pass_the_whole() {
        let (short, long) = (shares(128, [24, 32, 64]).unwrap(), shares(128, [4, 68, 64]).unwrap());
        assert_eq!((short.compute.get(), short.remainder), (0.25, Some(0.0625)));
        assert_eq!((long.compute.get(), long.remainder), (0.5, Some(-0.0625)));
    }
}
