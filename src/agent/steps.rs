//! The step loop, and the timing of passes.

use std::hint::black_box;
use std::time::Duration;

use anyhow::{Context, Result};

use super::gpu::floors;
use super::helpers::Helpers;
use super::memory::Meter;
use super::reference::Reference;
use super::{Link, Loaded, Loader, Profiling, frames};
use crate::clock::Clock;
use crate::wire::{Burst, Hash, Job, Phases, Record, Step};

/// Hashing this much takes about a millisecond, and reaches past a core's own cache as a model does.
const PROBE_BYTES: usize = 2 << 20;

/// How many ordinary passes, and then fenced ones, are kept from each block of them.
const BLOCK: usize = 4;

struct Slot {
    loaded: Box<dyn Loaded>,
    fed: Option<Hash>,
}

struct Follower<'a> {
    job: &'a Job,
    loader: &'a mut dyn Loader,
    clock: &'a dyn Clock,
    link: &'a mut dyn Link,
    slots: Vec<Option<Slot>>,
    /// With the resident bytes of its first reading.
    meter: Option<(Meter, u64)>,
}

/// Follows the job's steps until one fails.
pub fn follow(job: &Job, loader: &mut dyn Loader, clock: &dyn Clock, link: &mut dyn Link) -> Result<()> {
    follow_some(job, 0..job.steps.len(), &mut Helpers::default(), loader, clock, link)
}

/// The same for these steps, of which `helpers` take their own.
pub(super) fn follow_some(
    job: &Job,
    steps: impl Iterator<Item = usize>,
    helpers: &mut Helpers,
    loader: &mut dyn Loader,
    clock: &dyn Clock,
    link: &mut dyn Link,
) -> Result<()> {
    let slots = job.arms.iter().map(|_| None).collect();
    let mut follower = Follower { job, loader, clock, link, slots, meter: None };
    for index in steps {
        let step = job.steps.get(index).context("the job has no such step")?;
        follower.link.emit(Record::Turn { step: index })?;
        let record = match helpers.of(step) {
            Some(helper) => helper.take(index, clock, follower.link)?,
            None => follower.take(index, step)?,
        };
        if let Some(Some(slot)) = step.arm().and_then(|arm| follower.slots.get_mut(arm)) {
            slot.loaded.rest();
        }
        record.map_or(Ok(()), |record| follower.link.emit(record))?;
    }
    Ok(())
}

impl Follower<'_> {
    fn take(&mut self, step: usize, what: &Step) -> Result<Option<Record>> {
        let stopwatch = Stopwatch { clock: self.clock, pause: Duration::from_nanos(self.job.pause_ns) };
        let arms = &self.job.arms;
        let burst = |arm: usize, dropped, batch| Burst { arm: arms[arm].name.clone(), dropped, batch };
        Ok(Some(match *what {
            Step::Load { arm } => {
                let described = self.job.arms.get(arm).context("the job has no such arm")?;
                let (loaded, ns) = stopwatch.time(self.link, || self.loader.load(described))?;
                let (ns, runtime) = match loaded.apart() {
                    Some(apart) => (apart.load_ns, Some(apart.runtime)),
                    None => (ns, self.loader.version_for(described)),
                };
                self.slots[arm] = Some(Slot { loaded, fed: None });
                Record::Loaded { step, ns, adapter: self.loader.adapter(described), runtime }
            }
            Step::Warm { arm, ref input, passes } => {
                let loaded = fed(&mut self.slots, self.link, self.clock, arm, input)?;
                stopwatch.samples(step, self.link, loaded, passes, burst(arm, passes, 1))?
            }
            Step::Time { arm, ref input, dropped, timed, batch } => {
                let loaded = fed(&mut self.slots, self.link, self.clock, arm, input)?;
                stopwatch.samples(step, self.link, loaded, dropped + timed, burst(arm, dropped, batch))?
            }
            Step::Phases { arm, ref input, passes } => {
                let loaded = fed(&mut self.slots, self.link, self.clock, arm, input)?;
                Record::Phases { step, passes: stopwatch.phases(self.link, loaded, passes as usize)? }
            }
            Step::Frames { arm, ref input, pace, worker, .. } => {
                let loaded = fed(&mut self.slots, self.link, self.clock, arm, input)?;
                let run = if worker { frames::on_worker } else { frames::in_frames };
                Record::Frames { step, passes: run(self.clock, self.link, loaded, pace)? }
            }
            Step::Describe { arm, ref input } => {
                let loaded = fed(&mut self.slots, self.link, self.clock, arm, input)?;
                Record::Values { step, values: stopwatch.time(self.link, || loaded.describe())?.0 }
            }
            Step::Profile { arm, ref input, passes } => {
                let described = self.job.arms.get(arm).context("the job has no such arm")?;
                let (input, scratch) = (self.link.input(input)?, self.link.scratch());
                let begin = || self.link.busy_since(Some(self.clock.now()));
                let asked = Profiling { input: &input, passes, scratch: &scratch, begin: &begin };
                let (profiled, _) = stopwatch.time(self.link, || self.loader.profile(described, &asked))?;
                let graphs = profiled.iter().flat_map(|profiled| &profiled.graphs).map(|graph| self.link.store(graph));
                let graphs = graphs.collect::<Result<_>>()?;
                Record::Profile {
                    step,
                    ns: profiled.as_ref().map(|profiled| profiled.ns),
                    profile: profiled.map(|profiled| profiled.profile),
                    graphs,
                }
            }
            Step::Dump { arm, ref input } => {
                let loaded = fed(&mut self.slots, self.link, self.clock, arm, input)?;
                let (mut outputs, ns) = stopwatch.time(self.link, || loaded.outputs())?;
                for (name, tensor) in &mut outputs.0 {
                    if let Some(conversion) = arms[arm].graphs.iter().find_map(|graph| graph.conversions.get(name)) {
                        *tensor = conversion.to_task(tensor.clone()).with_context(|| format!("output `{name}`"))?;
                    }
                }
                Record::Outputs { step, file: self.link.store(&outputs.encode()?)?, ns: Some(ns) }
            }
            Step::Score { arm, ref input, ref reference, leads } => {
                let loaded = fed(&mut self.slots, self.link, self.clock, arm, input)?;
                let mut reference = Reference::open(&self.link.scratch().join(format!("{reference}.logits")), leads)?;
                let (outputs, _) = stopwatch.time(self.link, || loaded.scored(&mut reference))?;
                let ns = loaded.split().map(|split| (split.first + split.later).as_nanos() as u64);
                Record::Outputs { step, file: self.link.store(&outputs.encode()?)?, ns }
            }
            Step::Memory => {
                let (meter, first) = self.meter.get_or_insert_with(|| {
                    let meter = Meter::start();
                    let first = meter.read().0;
                    (meter, first)
                });
                let apart = self.slots.iter().flatten().find_map(|slot| slot.loaded.memory());
                let (resident, peak) = apart.map_or_else(|| meter.read(), |(now, peak)| (*first + now, *first + peak));
                Record::Memory { step, resident, peak }
            }
            Step::Unload { arm } => {
                let slot = self.slots.get_mut(arm).and_then(Option::take);
                stopwatch.time(self.link, || {
                    drop(slot);
                    Ok(())
                })?;
                return Ok(None);
            }
            Step::Survey => Record::Adapters { step, adapters: stopwatch.time(self.link, || Ok(floors::survey()))?.0 },
            Step::Probe { ns } => {
                let (work, end) = (vec![1; PROBE_BYTES], self.clock.now() + Duration::from_nanos(ns));
                let mut ns = Vec::new();
                while self.clock.now() < end {
                    ns.push(stopwatch.time(self.link, || Ok(black_box(Hash::of(black_box(&work)))))?.1);
                }
                Record::Samples { step, ns, splits: Vec::new(), burst: None }
            }
        }))
    }
}

/// The arm, with `input` as its input.
fn fed<'a>(
    slots: &'a mut [Option<Slot>],
    link: &mut dyn Link,
    clock: &dyn Clock,
    arm: usize,
    input: &Hash,
) -> Result<&'a mut dyn Loaded> {
    let slot = slots.get_mut(arm).and_then(Option::as_mut).context("the job runs an arm that it has not loaded")?;
    if slot.fed.as_ref() != Some(input) {
        let tensors = link.input(input)?;
        // It is not timed, but it may hang.
        Stopwatch { clock, pause: Duration::ZERO }.time(link, || slot.loaded.feed(&tensors))?;
        slot.fed = Some(input.clone());
    }
    Ok(slot.loaded.as_mut())
}

struct Stopwatch<'a> {
    clock: &'a dyn Clock,
    pause: Duration,
}

impl Stopwatch<'_> {
    fn time<T>(&self, link: &dyn Link, work: impl FnOnce() -> Result<T>) -> Result<(T, u64)> {
        let start = self.clock.now();
        link.busy_since(Some(start));
        let result = work();
        let elapsed = self.clock.now() - start;
        link.busy_since(None);
        Ok((result?, elapsed.as_nanos() as u64))
    }

    /// Ordinary passes, each with a fenced one from the block after its own. Empty where passes cannot be fenced.
    ///
    /// The two kinds use memory differently, so a pass that follows one of the other kind faults in
    /// new pages. Each block's first pass is dropped for that.
    fn phases(&self, link: &dyn Link, loaded: &mut dyn Loaded, count: usize) -> Result<Vec<(u64, Phases)>> {
        let mut pairs = Vec::with_capacity(count);
        // The first fenced pass sets up what later ones reuse.
        let can_fence = self.time(link, || loaded.phases())?.0.is_some();
        while can_fence && pairs.len() < count {
            let block = 0..=BLOCK.min(count - pairs.len());
            let ordinary = block.clone().map(|_| Ok(self.time(link, || loaded.pass())?.1));
            let ordinary = ordinary.collect::<Result<Vec<_>>>()?;
            let fenced = block.map(|_| self.time(link, || loaded.phases())?.0.context("a pass was not fenced"));
            pairs.extend(ordinary.into_iter().zip(fenced.collect::<Result<Vec<_>>>()?).skip(1));
        }
        Ok(pairs)
    }

    /// Nothing is written or allocated between the samples of one step.
    fn samples(
        &self,
        step: usize,
        link: &dyn Link,
        loaded: &mut dyn Loaded,
        count: u32,
        burst: Burst,
    ) -> Result<Record> {
        let batch = burst.batch;
        let (mut ns, mut splits) = (Vec::with_capacity(count as usize), Vec::with_capacity(count as usize));
        for _ in 0..count {
            if !self.pause.is_zero() {
                self.clock.sleep(self.pause);
            }
            let passes = || match loaded.timed_passes(batch) {
                Some(own) => own.map(Some),
                None => (0..batch).try_for_each(|_| loaded.pass()).map(|()| None),
            };
            let (own, around) = self.time(link, passes)?;
            ns.push(own.unwrap_or(around));
            // Of several passes that are timed together, the last stands for all.
            splits.extend(
                loaded.split().map(|split| [split.first, split.later].map(|part| (part * batch).as_nanos() as u64)),
            );
        }
        Ok(Record::Samples { step, ns, splits, burst: Some(burst) })
    }
}
