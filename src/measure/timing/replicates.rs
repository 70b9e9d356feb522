//! Runs batches of replicates until the plan's question is answered, the last look comes, or time runs out.

use std::cell::Cell;
use std::time::Duration;

use anyhow::Result;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::design::{Cost, Design, ERROR_RATE, LATER_FROM, Limits, QUICK_ERROR_RATE, QUICK_LOADS};
use super::pilot;
use super::schedule::Batch;
use super::slowdown::Slowdown;
use super::state::Timing;
use crate::analysis::Verdict;
use crate::analysis::timing::MOST_REPLICATES;
use crate::clock::Clock;
use crate::device;
use crate::ledger::Loading;
use crate::measure::runner::Runner;
use crate::progress::Event;
use crate::wire::Step;

/// The share of the available memory that the arms may take together.
const MEMORY_SHARE: f64 = 0.8;

/// A job is planned to last no longer, so that a wrong estimate cannot overrun the time limit by much.
const LONGEST_JOB: Duration = Duration::from_secs(10);

/// A baseline alone has nothing to resolve, and gets this many replicates for its own figures.
const REPLICATES_ALONE: usize = 3;

/// Long enough for the system to tell how busy it is.
const PROBE: Duration = Duration::from_millis(250);

pub(crate) fn run(runner: &mut Runner, clock: &dyn Clock, is_answered: Question) -> Result<Timing> {
    runner.phase("timing");
    // What was seen in a comparison that ended early is not this one's.
    runner.device.take_conditions();
    let (model, protocol) = (&runner.comparison.model, &runner.comparison.protocol);
    let allowed = Allowed { clock, end: Cell::new(clock.now() + protocol.time_limit) };
    let memory: u64 = runner.live().iter().map(|&arm| runner.arms[arm].solo.memory).sum();
    let available = runner.hello.available_bytes;
    let mut limits = Limits {
        protocol,
        asks_more: model.asks_more(protocol),
        time: allowed.left(),
        tick: Duration::from_nanos(runner.hello.tick_ns),
        together: available == 0 || runner.live().len() == 1 || memory as f64 <= available as f64 * MEMORY_SHARE,
        error_rate: ERROR_RATE,
    };

    let (rough, marks) = (pilot::rough_costs(runner), Vec::from_iter(model.time_max().into_iter().chain([1.0])));
    let is_yes_or_no = protocol.may_be_quick && protocol.precision.is_none() && model.choose.is_none();
    if let Some(design) = is_yes_or_no.then(|| Design::quick(&rough, &runner.live(), &limits, &marks)).flatten() {
        let timing = gather(runner, design, &rough, &allowed, is_answered)?;
        if is_answered(runner, &timing) {
            return Ok(timing);
        }
        runner.arms.iter_mut().for_each(|arm| (arm.bursts, arm.loads) = Default::default());
        limits.error_rate -= QUICK_ERROR_RATE;
    }
    let costs = pilot::costs(runner, limits.together)?;
    let design = Design::choose(&costs, &runner.live(), &Limits { time: allowed.left(), ..limits });
    let mut timing = gather(runner, design, &costs, &allowed, is_answered)?;
    // A single look was planned for want of time, so more time is the cure there too.
    timing.out_of_time |= timing.design.looks.len() == 1;
    Ok(timing)
}

/// The time limit.
struct Allowed<'a> {
    clock: &'a dyn Clock,
    end: Cell<Duration>,
}

impl Allowed<'_> {
    fn left(&self) -> Duration {
        self.end.get().saturating_sub(self.clock.now())
    }

    /// Leaves the time since then out, as a wait for the device is.
    fn forgive_since(&self, then: Duration) {
        self.end.set(self.end.get() + (self.clock.now() - then));
    }
}

fn gather(
    runner: &mut Runner,
    design: Design,
    costs: &[Cost],
    allowed: &Allowed,
    is_answered: Question,
) -> Result<Timing> {
    let (comparison, clock) = (runner.comparison, allowed.clock);
    let (protocol, asks_more) = (&comparison.protocol, comparison.model.asks_more(&comparison.protocol));
    let (per_job, mut per_replicate) = design.cost(costs, &runner.live(), protocol.pause);
    let mut most_in_a_batch = if design.loading == Loading::Quick { design.looks[0] / QUICK_LOADS } else { usize::MAX };
    let mut rng = ChaCha8Rng::seed_from_u64(comparison.seed);
    let mut looks = design.looks.clone().into_iter().peekable();
    let mut timing = Timing::new(design, protocol.margin);
    let (mut busy, mut slowdown) = (Vec::new(), Slowdown::default());
    while let Some(&look) = looks.peek() {
        let (live, done) = (runner.timed(), timing.replicates);
        let is_alone = live.len() == 1 && comparison.model.budget.iter().all(|budget| !budget.resource.is_duration());
        let look = if is_alone { REPLICATES_ALONE } else { look };
        let room = allowed.left().saturating_sub(per_job).div_duration_f64(per_replicate) as usize;
        if done >= look {
            if is_alone || is_answered(runner, &timing) {
                break;
            }
            if !asks_more && is_hopeless(runner, &timing, done.saturating_add(room)) {
                timing.out_of_time = true;
                break;
            }
            looks.next();
            if done == LATER_FROM {
                let cost = |design: &Design| design.cost(costs, &live, protocol.pause).1.max(Duration::from_nanos(1));
                per_replicate =
                    per_replicate.mul_f64(cost(&timing.design.after(done)).div_duration_f64(cost(&timing.design)));
            }
            continue;
        }
        // The look at the time limit takes the place, and the error rate, of the one that it prevents.
        if room == 0 && done > 0 {
            timing.out_of_time = true;
            break;
        }
        let longest = if timing.design.shares_loads() { Duration::MAX } else { LONGEST_JOB };
        let count =
            (look - done).min(room).min(most_in_a_batch).min(longest.div_duration_f64(per_replicate) as usize).max(1);

        let waiting = clock.now();
        runner.device.before_batch()?;
        runner.phase("timing");
        allowed.forgive_since(waiting);
        runner.progress.emit(Event::Limit(allowed.left()));
        runner.progress.emit(Event::Count { done, total: look });
        let began = clock.now();
        let inputs = (done..done + count)
            .map(|replicate| runner.stage(comparison.input_of(replicate)))
            .collect::<Result<Vec<_>>>()?;
        let batch = Batch::new(&timing.design.after(done), &live, &inputs, &mut rng);
        let answers = runner.run(&batch.steps)?;
        let (heat, replicates) = (runner.device.after_batch()?, batch.read(&answers, &live, done)?);
        let took = clock.now() - began;
        let is_spoiled =
            [heat, slowdown.check(runner, &timing.design, &replicates, took)?].contains(&device::Batch::Spoiled);
        runner.tidy()?;
        if is_spoiled {
            allowed.forgive_since(began);
            most_in_a_batch = count.div_ceil(2);
            continue;
        }
        for replicate in replicates {
            replicate.bursts.into_iter().for_each(|(arm, bursts)| runner.arms[arm].bursts.push(bursts));
            replicate.loads.into_iter().for_each(|(arm, ns)| runner.arms[arm].loads.push(ns));
            timing.replicates += 1;
            timing.samples.extend(replicate.samples);
        }
        let took = clock.now() - began;
        busy.extend(answers.others.map(|others| (others, took.as_secs_f64())));
        if answers.is_whole() {
            per_replicate = took.saturating_sub(per_job).max(took / 4) / count as u32;
        }
    }
    timing.conditions = runner.device.take_conditions();
    timing.conditions.extend(slowdown.finding());
    timing.others = match busy.iter().map(|(_, seconds)| seconds).sum::<f64>() {
        // The probe cannot see other processes.
        _ if runner.hello.probe.is_some() => None,
        0.0 => runner.run(&[Step::Probe { ns: PROBE.as_nanos() as u64 }])?.others,
        total => Some(busy.iter().map(|(others, seconds)| others * seconds).sum::<f64>() / total),
    };
    Ok(timing)
}

/// Whether the replicates so far answer all that the plan asks. It may also send arms that have lost away.
pub(crate) type Question = fn(&mut Runner, &Timing) -> bool;

/// Whether the time limit allows so few replicates, `reachable`, that no open verdict can be expected from them.
/// Stopping then cannot cause a false verdict. The first look is too rough to tell.
fn is_hopeless(runner: &Runner, timing: &Timing, reachable: usize) -> bool {
    let look = timing.look(timing.replicates);
    let judged =
        runner.timed().into_iter().skip(1).map(|arm| look.judge(&runner.arms[arm].bursts, &runner.arms[0].bursts));
    let mut open = judged.filter(|judgement| judgement.verdict == Verdict::Unresolved);
    timing.replicates > timing.design.looks[0]
        && reachable < MOST_REPLICATES
        && open.all(|judgement| look.replicates_needed(judgement.time).is_none_or(|needed| needed > reachable))
}
