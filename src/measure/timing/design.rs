//! Chooses the counts of the protocol from what passes cost. Pure.

use std::time::Duration;

use crate::analysis::stats::SignedRank;
use crate::analysis::timing::{LONG_LOOKS, Look, MOST_REPLICATES};
use crate::ledger::Loading;
use crate::plan::Protocol;

/// The chance of any false verdict in a comparison, which is split among its looks and arms.
pub(crate) const ERROR_RATE: f64 = 0.05;

/// Looking whenever it suits would find a difference where there is none.
pub(crate) const LOOKS: [usize; 4] = [10, 20, 40, MOST_REPLICATES];

/// Up to here a neighbour's turn shows in the next few passes, so bursts have their full length.
pub(crate) const SHORT_PASS: Duration = Duration::from_millis(20);

/// A longer pass refills the caches by itself, so none of a burst is dropped.
const LONG_PASS: Duration = Duration::from_millis(80);

/// Intervals are widened by one tick of the timer, which at this length is a quarter of the default margin.
const SAMPLE_TICKS: u32 = 200;

/// Passes that read as zero are first batched as if this many filled a tick.
const PASSES_IN_A_TICK: u32 = 20;

/// A burst of shorter samples would be over before the host had read the record that announced it.
const SHORTEST_SAMPLE: Duration = Duration::from_micros(50);

/// Two loads of one file have been seen to differ by 13% for life. Replicates that share a load
/// cannot show that, so their interval is widened by this much.
pub(crate) const LOAD_ALLOWANCE: f64 = 0.15;

/// Caches, allocators and clock speeds have settled after this long, however few passes it took.
const WARM_TIME: Duration = Duration::from_millis(500);
const ROUNDS: u32 = 2;

/// A verdict that is still open after this many replicates suffers from noise, which more rounds of short passes average
/// out for less than more loads do. The change is fixed beforehand, so the intervals stay exact.
pub(crate) const LATER_FROM: usize = LOOKS[1];
const LATER_ROUNDS: u32 = 6;

/// A quick look is tried only where every arm, when it ran alone, was this far from 1 and from a limit on its time.
const LARGE_RATIO: f64 = 1.5;
/// It must also save so much, since its intervals are wider.
const WORTH_SAVING: Duration = Duration::from_millis(500);
pub(crate) const QUICK_LOADS: usize = 2;
const QUICK_TIMED: u32 = 3;
/// Its part of [`ERROR_RATE`], which the looks after it do without.
pub(crate) const QUICK_ERROR_RATE: f64 = 0.01;

/// The fewest warm-up passes that a plan may ask for.
const SHORT_WARMUP: u32 = 5;

/// Below that, warm-up is cut only where it still lasts this long, and never under two passes.
const SHORTEST_WARMUP: Duration = Duration::from_secs(1);

/// The part of the time limit that is planned; estimates of cost are rough.
const PLANNED: f64 = 0.85;

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Cost {
    pub load: Duration,
    pub pass: Duration,
    /// The first after a load.
    pub first_pass: Duration,
    /// A typical input's pass ÷ `pass`.
    pub unevenness: f64,
    /// Passes that were still getting faster after a neighbour's turn.
    pub settling: u32,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Design {
    pub loading: Loading,
    pub warmup: u32,
    pub rounds: u32,
    /// In place of `rounds`, after [`LATER_FROM`] replicates.
    pub later_rounds: Option<u32>,
    pub timed: u32,
    pub batch: u32,
    /// Samples dropped at the start of a burst, parallel to the arms.
    pub dropped: Vec<u32>,
    /// The numbers of replicates after which verdicts are sought.
    pub looks: Vec<usize>,
    /// Of one arm at one look.
    pub error_rate: f64,
    /// One tick of the timer ÷ the shortest sample.
    pub rounding: f64,
}

/// What the design must fit.
pub(crate) struct Limits<'a> {
    pub protocol: &'a Protocol,
    /// What is left of the time limit.
    pub time: Duration,
    pub tick: Duration,
    /// Whether the arms fit in memory together.
    pub together: bool,
    /// Whether more than verdicts must be settled.
    pub asks_more: bool,
    /// What is left of [`ERROR_RATE`].
    pub error_rate: f64,
}

/// How many passes to time together, the same for every arm.
pub(crate) fn batch_for(passes: &[Duration], tick: Duration, pause: Duration) -> u32 {
    let guess = (tick / PASSES_IN_A_TICK).max(Duration::from_nanos(1));
    let known = passes.iter().map(|&pass| if pass.is_zero() { guess } else { pass });
    let (fastest, slowest) = (known.clone().min().unwrap_or(guess), known.max().unwrap_or(guess));
    let for_timer = (tick * SAMPLE_TICKS).div_duration_f64(fastest);
    let for_calm = SHORTEST_SAMPLE.div_duration_f64(fastest).min(SHORT_PASS.div_duration_f64(slowest).floor());
    // With a pause, passes that ran back to back would not be what the plan asks about.
    if pause.is_zero() { for_timer.max(for_calm).ceil().max(1.0) as u32 } else { 1 }
}

impl Design {
    /// For a comparison that times nothing.
    pub(crate) fn none(arms: usize) -> Self {
        let (warmup, rounds, timed, batch, looks, error_rate, rounding) = Default::default();
        Self {
            loading: Loading::Fresh,
            later_rounds: None,
            dropped: vec![0; arms],
            warmup,
            rounds,
            timed,
            batch,
            looks,
            error_rate,
            rounding,
        }
    }

    /// The full protocol if it reaches a first look in time, else the least weakened one that does.
    pub(crate) fn choose(costs: &[Cost], live: &[usize], limits: &Limits) -> Self {
        let full = Self::full(costs, live, limits);
        let fastest = live.iter().map(|&arm| costs[arm].pass + limits.protocol.pause).min().unwrap_or_default();
        let shortest = SHORTEST_WARMUP.div_duration_f64(fastest).ceil().clamp(2.0, SHORT_WARMUP.into()) as u32;
        let is_long = live.iter().any(|&arm| costs[arm].pass + limits.protocol.pause > LONG_PASS);
        let least_timed = if is_long { 1 } else { full.timed };
        let loading = if limits.together { Loading::Shared } else { Loading::OneAtATime };
        let less_warmup = Self { warmup: full.warmup.min(SHORT_WARMUP), ..full.clone() };
        let least_warmup =
            Self { warmup: full.warmup.min(shortest), timed: full.timed.min(least_timed), ..full.clone() };
        let shared = Self { loading, ..least_warmup.clone() };
        let one_round = Self { rounds: 1, ..shared.clone() };

        let room = |design: &Self, planned: f64| {
            let (once, each) = design.cost(costs, live, limits.protocol.pause);
            limits.time.mul_f64(planned).saturating_sub(once).div_duration_f64(each) as usize
        };
        let with_all_looks = |design: &Self| (room(design, PLANNED) >= design.looks[0]).then(|| design.clone());
        let with_one_look = |design: &Self, planned: f64| {
            let error_rate = design.error_rate * design.looks.len() as f64;
            let replicates = room(design, planned).min(design.looks[0]);
            (replicates >= SignedRank::fewest(error_rate)).then(|| Self {
                looks: vec![replicates],
                error_rate,
                ..design.clone()
            })
        };
        with_all_looks(&full)
            .or_else(|| with_all_looks(&less_warmup))
            .or_else(|| with_all_looks(&least_warmup))
            .or_else(|| with_one_look(&least_warmup, PLANNED))
            .or_else(|| with_all_looks(&shared))
            .or_else(|| with_one_look(&shared, PLANNED))
            .or_else(|| with_one_look(&one_round, PLANNED))
            .or_else(|| with_one_look(&one_round, 1.0))
            .unwrap_or(least_warmup)
    }

    /// One look, at replicates that share two loads, where that should settle every arm's ratio against all of `marks`.
    pub(crate) fn quick(costs: &[Cost], live: &[usize], limits: &Limits, marks: &[f64]) -> Option<Self> {
        let is_far = |&arm: &usize| {
            let ratio = costs[arm].pass.div_duration_f64(costs[0].pass);
            marks.iter().all(|mark| (ratio / mark).ln().abs() > LARGE_RATIO.ln())
        };
        if live.len() < 2 || !limits.together || !live[1..].iter().all(is_far) {
            return None;
        }
        let (full, error_rate) = (Self::full(costs, live, limits), QUICK_ERROR_RATE / (live.len() - 1) as f64);
        let replicates = SignedRank::fewest(error_rate).next_multiple_of(QUICK_LOADS);
        let is_long = live.iter().any(|&arm| costs[arm].pass + limits.protocol.pause > LONG_PASS);
        let timed = if is_long { 1 } else { QUICK_TIMED };
        let quick = Self { loading: Loading::Quick, timed, looks: vec![replicates], error_rate, ..full };
        let (load, each) = quick.cost(costs, live, limits.protocol.pause);
        let loads_alone: Duration = live.iter().map(|&arm| costs[arm].load).sum();
        // Should it settle nothing, most of the time must be left.
        let fits = load * QUICK_LOADS as u32 + each * replicates as u32 <= limits.time / 3;
        (fits && loads_alone * (LOOKS[0] - QUICK_LOADS) as u32 >= WORTH_SAVING).then_some(quick)
    }

    /// As it is once so many replicates are done.
    pub(crate) fn after(&self, replicates: usize) -> Self {
        Self { rounds: self.later_rounds.filter(|_| replicates >= LATER_FROM).unwrap_or(self.rounds), ..self.clone() }
    }

    /// Whether the replicates of one job share its loads.
    pub(crate) fn shares_loads(&self) -> bool {
        matches!(self.loading, Loading::Shared | Loading::Quick)
    }

    fn full(costs: &[Cost], live: &[usize], limits: &Limits) -> Self {
        let pause = limits.protocol.pause;
        let passes: Vec<Duration> = live.iter().map(|&arm| costs[arm].pass).collect();
        let batch = batch_for(&passes, limits.tick, pause);
        let warm_passes = |cost: &Cost| {
            1 + WARM_TIME
                .saturating_sub(cost.first_pass + pause)
                .div_duration_f64((cost.pass + pause).max(Duration::from_nanos(1)))
                .ceil()
                .min(1e6) as u32
        };
        let warmup = match limits.protocol.sets_warmup {
            true => limits.protocol.warmup,
            false => live.iter().map(|&arm| warm_passes(&costs[arm])).max().unwrap_or(1).min(limits.protocol.warmup),
        };
        let setting_up: Duration = live.iter().map(|&arm| costs[arm].load + costs[arm].pass * warmup).sum();
        let slowest = passes.iter().copied().max().unwrap_or_default() + pause;
        let timed = match slowest {
            _ if slowest <= SHORT_PASS => 5,
            _ if slowest <= LONG_PASS => 3,
            // Long passes are timed for about as long as loading and warming them takes.
            _ => setting_up.div_duration_f64(passes.iter().sum::<Duration>() * ROUNDS).ceil().clamp(1.0, 3.0) as u32,
        };
        let own = |cost: &Cost| match cost.pass + pause {
            pass if pass <= SHORT_PASS => cost.settling.div_ceil(batch).max(3),
            pass if pass <= LONG_PASS => 1,
            _ => 0,
        };
        // Close rivals drop as many as each other, or the pilot's own noise would become a bias between them.
        let dropped = |cost: &Cost| {
            let rivals = live
                .iter()
                .map(|&arm| &costs[arm])
                .filter(|rival| rival.pass <= cost.pass * 3 / 2 && cost.pass <= rival.pass * 3 / 2);
            rivals.map(own).max().unwrap_or(0)
        };
        let mut looks = if limits.asks_more { LONG_LOOKS.to_vec() } else { LOOKS.to_vec() };
        let error_rate = limits.error_rate / looks.len() as f64 / (live.len() - 1).max(1) as f64;
        looks[0] = looks[0].max(SignedRank::fewest(error_rate));
        let shortest = (passes.iter().copied().min().unwrap_or_default() * batch).max(Duration::from_nanos(1));
        Self {
            loading: if limits.together { Loading::Fresh } else { Loading::OneAtATime },
            warmup,
            rounds: ROUNDS,
            later_rounds: (slowest <= SHORT_PASS && !limits.asks_more).then_some(LATER_ROUNDS),
            timed,
            batch,
            dropped: costs.iter().map(dropped).collect(),
            looks,
            error_rate,
            rounding: limits.tick.div_duration_f64(shortest),
        }
    }

    /// The expected time of a job: what it spends once, and on each replicate.
    pub(crate) fn cost(&self, costs: &[Cost], live: &[usize], pause: Duration) -> (Duration, Duration) {
        let (mut loads, mut bursts) = (Duration::ZERO, Duration::ZERO);
        for &arm in live {
            let pass = costs[arm].pass.mul_f64(costs[arm].unevenness) + pause;
            loads += costs[arm].load + pass * self.warmup;
            bursts += pass * (self.rounds * (self.dropped[arm] + self.timed) * self.batch);
        }
        if self.shares_loads() { (loads, bursts) } else { (Duration::ZERO, loads + bursts) }
    }

    pub(crate) fn look(&self, replicates: usize, margin: f64) -> Look {
        let allowance = if self.shares_loads() { LOAD_ALLOWANCE.ln_1p() } else { 0.0 };
        Look::new(replicates, self.error_rate, margin, allowance, self.rounding)
    }
}
