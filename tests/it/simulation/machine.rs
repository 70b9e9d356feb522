//! A made-up machine: its clock moves only by what each load, pass and pause is said to cost.

use std::cell::{Cell, RefCell};
use std::f64::consts::TAU;
use std::time::Duration;

use benchctl::clock::Clock;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// Times on this machine are in seconds.
pub(super) const MS: f64 = 1e-3;

/// What the cost of a pass may depend on.
#[derive(Debug, Clone, Copy)]
pub(super) struct Pass {
    pub arm: usize,
    pub input: usize,
    pub now: f64,
    /// Numbers the machine's loads, of all arms, from 0.
    pub load: usize,
    /// Earlier passes of this load.
    pub since_load: u32,
    /// Earlier passes of this load since another one ran.
    pub in_turn: u32,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Event {
    Load(usize),
    Unload(usize),
    Pass { arm: usize, input: usize },
    Sleep(Duration),
}

pub(super) struct Machine {
    pub load_time: f64,
    pub tick: Duration,
    /// What each arm takes when loaded.
    pub arm_bytes: u64,
    pub available_bytes: u64,
    /// The share of the CPU that other processes use.
    pub others: f64,
    /// Whether the agent dies in this pass.
    pub crashes: fn(&Pass) -> bool,
    /// A phone is watched for a baseline that slows, and can rest.
    pub is_phone: bool,
    pub jobs: RefCell<Vec<Vec<Event>>>,
    cost: RefCell<Box<Cost>>,
    ns: Cell<u64>,
    loads: Cell<usize>,
    /// The load that ran last, and how many passes in a row.
    turn: Cell<(usize, u32)>,
}

type Cost = dyn FnMut(&Pass) -> f64;

impl Machine {
    pub(super) fn new(cost: impl FnMut(&Pass) -> f64 + 'static) -> Self {
        Self {
            load_time: 20.0 * MS,
            tick: Duration::from_nanos(1),
            arm_bytes: 1 << 20,
            available_bytes: 1 << 30,
            others: 0.0,
            crashes: |_| false,
            is_phone: false,
            jobs: RefCell::default(),
            cost: RefCell::new(Box::new(cost)),
            ns: Cell::new(0),
            loads: Cell::new(0),
            turn: Cell::new((0, 0)),
        }
    }

    /// Each arm's passes all take the same time.
    pub(super) fn steady<const ARMS: usize>(times: [f64; ARMS]) -> Self {
        Self::new(move |pass| times[pass.arm])
    }

    pub(super) fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    pub(super) fn begin_job(&self) {
        self.jobs.borrow_mut().push(Vec::new());
    }

    pub(super) fn note(&self, event: Event) {
        self.jobs.borrow_mut().last_mut().unwrap().push(event);
    }

    fn spend(&self, seconds: f64) {
        self.ns.set(self.ns.get() + (seconds * 1e9 + 0.5) as u64);
    }

    /// Gives the first pass of the new load.
    pub(super) fn load(&self, arm: usize) -> Pass {
        self.note(Event::Load(arm));
        self.spend(self.load_time);
        Pass { arm, input: 0, now: 0.0, load: self.loads.replace(self.loads.get() + 1), since_load: 0, in_turn: 0 }
    }

    /// Runs a load's next pass and gives its time, or `None` if the agent dies in it.
    pub(super) fn pass(&self, pass: &mut Pass) -> Option<f64> {
        let (last, passes) = self.turn.get();
        pass.in_turn = if last == pass.load { passes } else { 0 };
        pass.now = self.ns.get() as f64 / 1e9;
        self.turn.set((pass.load, pass.in_turn + 1));
        if (self.crashes)(pass) {
            return None;
        }
        self.note(Event::Pass { arm: pass.arm, input: pass.input });
        let seconds = self.cost.borrow_mut()(pass);
        self.spend(seconds);
        pass.since_load += 1;
        Some(seconds)
    }
}

impl Clock for Machine {
    fn now(&self) -> Duration {
        let ns = self.ns.get();
        Duration::from_nanos(ns - ns % u64::from(self.tick.subsec_nanos()))
    }

    fn sleep(&self, duration: Duration) {
        self.note(Event::Sleep(duration));
        self.spend(duration.as_secs_f64());
    }

    fn tick(&self) -> Duration {
        self.tick
    }
}

/// Random numbers that are unrelated to those which the runner draws from the same seed.
pub(super) struct Noise(ChaCha8Rng);

impl Noise {
    pub(super) fn new(seed: u64) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        rng.set_stream(1);
        Self(rng)
    }

    /// Between 0 and 1, and never either.
    pub(super) fn uniform(&mut self) -> f64 {
        (f64::from(self.0.next_u32()) + 0.5) / (1_u64 << 32) as f64
    }

    /// A standard normal number, by the Box–Muller transform.
    pub(super) fn normal(&mut self) -> f64 {
        (-2.0 * self.uniform().ln()).sqrt() * (TAU * self.uniform()).cos()
    }

    /// A factor around 1 whose logarithm has this standard deviation.
    pub(super) fn factor(&mut self, spread: f64) -> f64 {
        (spread * self.normal()).exp()
    }
}
