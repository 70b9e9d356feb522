//! Lays replicates out as a job's steps, and reads the job's answers back as replicates. Pure.

use std::ops::Range;

use anyhow::Result;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use super::design::Design;
use crate::analysis::timing::Bursts;
use crate::ledger::Loading;
use crate::measure::answers::Answers;
use crate::wire::{Hash, Step};

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    /// The first pass after a load.
    Cold,
    Warm,
    Dropped,
    Timed,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Sample {
    pub replicate: usize,
    pub arm: usize,
    pub phase: Phase,
    /// How many passes were timed together.
    pub passes: u32,
    /// For all of them.
    pub ns: u64,
}

pub(crate) struct Batch {
    pub steps: Vec<Step>,
    /// The steps of each replicate.
    replicates: Vec<Range<usize>>,
}

/// One finished replicate.
pub(crate) struct Replicate {
    /// Each arm that took part, with its timed samples.
    pub bursts: Vec<(usize, Bursts)>,
    pub samples: Vec<Sample>,
    /// Each load, with its arm.
    pub loads: Vec<(usize, f64)>,
}

impl Batch {
    /// One replicate for each input.
    pub(crate) fn new(design: &Design, arms: &[usize], inputs: &[Hash], rng: &mut ChaCha8Rng) -> Self {
        let mut shuffled = || {
            let mut order = arms.to_vec();
            order.shuffle(rng);
            order
        };
        let (mut steps, mut replicates) = (Vec::new(), Vec::new());
        for input in inputs {
            let start = steps.len();
            let warm = |arm| Step::Warm { arm, input: input.clone(), passes: design.warmup };
            let (timed, batch) = (design.timed, design.batch);
            let burst = |arm| Step::Time { arm, input: input.clone(), dropped: design.dropped[arm], timed, batch };
            if design.loading == Loading::OneAtATime {
                for arm in shuffled() {
                    steps.extend([Step::Load { arm }, warm(arm)]);
                    steps.extend((0..design.rounds).map(|_| burst(arm)));
                    steps.push(Step::Unload { arm });
                }
            } else {
                if design.loading == Loading::Fresh || start == 0 {
                    steps.extend(shuffled().into_iter().flat_map(|arm| [Step::Load { arm }, warm(arm)]));
                }
                // The second round is the first reversed, which cancels a steady drift.
                let mut order = shuffled();
                for _ in 0..design.rounds {
                    steps.extend(order.iter().copied().map(burst));
                    order.reverse();
                }
                if design.loading == Loading::Fresh {
                    steps.extend(shuffled().into_iter().map(|arm| Step::Unload { arm }));
                }
            }
            replicates.push(start..steps.len());
        }
        Self { steps, replicates }
    }

    /// The replicates that were finished, numbered from `first`. One that an arm's failure cut short is left out.
    pub(crate) fn read(&self, answers: &Answers, arms: &[usize], first: usize) -> Result<Vec<Replicate>> {
        let finished = self.replicates.iter().take_while(|steps| steps.end <= answers.done);
        finished.zip(first..).map(|(steps, number)| self.replicate(answers, arms, steps.clone(), number)).collect()
    }

    fn replicate(&self, answers: &Answers, arms: &[usize], steps: Range<usize>, replicate: usize) -> Result<Replicate> {
        let mut bursts = vec![Vec::new(); arms.last().map_or(0, |last| last + 1)];
        let mut parts = vec![[Vec::new(), Vec::new()]; bursts.len()];
        let (mut samples, mut loads) = (Vec::new(), Vec::new());
        for step in steps {
            let (arm, passes, early, phases) = match self.steps[step] {
                Step::Warm { arm, .. } => (arm, 1, 1, [Phase::Cold, Phase::Warm]),
                Step::Time { arm, dropped, batch, .. } => {
                    (arm, batch, dropped as usize, [Phase::Dropped, Phase::Timed])
                }
                Step::Load { arm } => {
                    loads.push((arm, answers.load_time(step)?.as_nanos() as f64));
                    continue;
                }
                _ => continue,
            };
            let ns = answers.samples(step)?;
            let phase = |at| phases[usize::from(at >= early)];
            samples.extend(ns.iter().enumerate().map(|(at, &ns)| Sample {
                replicate,
                arm,
                phase: phase(at),
                passes,
                ns,
            }));
            if phases[1] == Phase::Timed {
                bursts[arm].push(ns[early..].iter().map(|&ns| ns as f64 / f64::from(passes)).collect());
                if let Some(splits) = answers.splits(step)?.get(early..).filter(|splits| !splits.is_empty()) {
                    for (part, bursts) in parts[arm].iter_mut().enumerate() {
                        bursts.push(splits.iter().map(|split| split[part] as f64 / f64::from(passes)).collect());
                    }
                }
            }
        }
        Ok(Replicate {
            bursts: arms.iter().map(|&arm| (arm, Bursts::new(&bursts[arm]).with_parts(&parts[arm]))).collect(),
            samples,
            loads,
        })
    }
}
