//! The whole runner and the agent's step loop, on a made-up machine with a fake clock.

mod accuracy;
mod choosing;
mod device;
mod exact;
mod heat;
mod machine;
mod order;
mod quick;
mod rates;
mod slow;

use std::path::Path;
use std::rc::Rc;

use anyhow::Result;
use benchctl::analysis::{Finding, Outcome, Tally, Verdict};
use benchctl::ledger::ProtocolUsed;
use benchctl::measure::{self, Comparison, Measured, Provenance};
use benchctl::plan::Plan;
use benchctl::progress::Progress;
use benchctl::task::Task;
use benchctl::wire::Tensors;
use machine::{Event, Machine};

/// How many seeded runs a rate is taken from. BENCHCTL_TEST_EFFORT multiplies it.
fn runs(usual: u64) -> u64 {
    usual * std::env::var("BENCHCTL_TEST_EFFORT").map_or(1, |effort| effort.parse().unwrap())
}

/// Inputs that hold only their own number.
struct Numbered(usize);

impl Task for Numbered {
    fn count(&self) -> usize {
        self.0
    }

    fn name(&self, index: usize) -> String {
        format!("input {index}")
    }

    fn input(&self, index: usize) -> Result<Tensors> {
        device::tensors_of(index)
    }

    fn score(&self, _: usize, _: &Tensors, _: &Tensors, _: &mut Tally) -> Result<()> {
        Ok(())
    }
}

/// A plan whose variants are named by number, with 0 as the baseline.
struct Experiment {
    plan: Plan,
    inputs: usize,
}

impl Experiment {
    /// `protocol` is the text of the plan's `[protocol]` table.
    fn new(arms: usize, protocol: &str) -> Self {
        Self::asking(arms, protocol, "")
    }

    /// `keys` are more of the model's.
    fn asking(arms: usize, protocol: &str, keys: &str) -> Self {
        let variants: String = (0..arms).map(|arm| format!("v{arm} = '{arm}.onnx'\n")).collect();
        let text =
            format!("[protocol]\n{protocol}\n[models.m]\nbaseline = 'v0'\n{keys}\n[models.m.variants]\n{variants}");
        Self { plan: Plan::parse(&text, "plan.toml", Path::new("."), "plugins".as_ref()).unwrap(), inputs: 1 }
    }

    fn run(&self, seed: u64, machine: Machine) -> Run {
        let (model, progress) = (self.plan.models[0].clone(), Progress::silent());
        let task = Box::new(Numbered(self.inputs));
        let comparison = Comparison::new(model, self.plan.protocol.clone(), seed, task, &progress).unwrap();
        let machine = Rc::new(machine);
        let mut device = device::Simulated::new(machine.clone());
        let ended = measure::measure_by(&*machine, &comparison, &mut device, &Provenance::default()).unwrap();
        Run { measured: ended.result.unwrap(), jobs: machine.jobs.take() }
    }
}

struct Run {
    measured: Measured,
    /// What the machine itself saw of each job.
    jobs: Vec<Vec<Event>>,
}

impl Run {
    fn arm(&self, arm: usize) -> &Outcome {
        &self.measured.measurement.arms[arm].outcome
    }

    fn protocol(&self) -> &ProtocolUsed {
        &self.measured.measurement.protocol
    }

    fn ratio(&self, arm: usize) -> f64 {
        self.arm(arm).time.unwrap().ratio.get()
    }

    fn covers(&self, arm: usize, ratio: f64) -> bool {
        self.arm(arm).time.unwrap().interval().is_some_and(|(low, high)| (low..=high).contains(&ratio))
    }

    fn finds_a_difference(&self, arm: usize) -> bool {
        matches!(self.arm(arm).verdict, Verdict::Faster | Verdict::Slower)
    }

    fn codes(&self, arm: usize) -> Vec<String> {
        self.arm(arm).findings.iter().map(Finding::code).collect()
    }

    /// The events of the last jobs, which together ran the passes that the runner reports.
    fn replicate_events(&self) -> Vec<Event> {
        let mut left: usize = self.measured.samples.iter().map(|sample| sample.passes as usize).sum();
        let mut first = self.jobs.len();
        while left > 0 {
            first -= 1;
            let passes = self.jobs[first].iter().filter(|event| matches!(event, Event::Pass { .. })).count();
            left = left.checked_sub(passes).expect("the samples leave passes out");
        }
        self.jobs[first..].concat()
    }
}

#[track_caller]
fn assert_close(found: f64, expected: f64) {
    assert!((found / expected - 1.0).abs() < 1e-6, "{found} is not {expected}");
}
