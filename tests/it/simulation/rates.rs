//! How often verdicts and intervals are wrong, over many seeded runs. `--nocapture` shows the rates.

use std::sync::LazyLock;

use benchctl::analysis::Verdict;

use super::machine::{MS, Machine, Noise, Pass};
use super::{Experiment, runs};

static RUNS: LazyLock<u64> = LazyLock::new(|| runs(400));

/// Enough to show that a disturbance is a real one.
const NAIVE_RUNS: u64 = 200;

/// What multiplies the time of each pass in one run.
type Disturbance = Box<dyn FnMut(&Pass) -> f64>;

/// Passes take 5 ms on the baseline and `ratio` times that on other arms, with 2% noise besides the disturbance.
fn machine(seed: u64, ratio: f64, disturbance: fn(Noise) -> Disturbance) -> Machine {
    let (mut noise, mut disturbance) = (Noise::new(seed), disturbance(Noise::new(!seed)));
    Machine::new(move |pass| {
        5.0 * MS * if pass.arm == 0 { 1.0 } else { ratio } * noise.factor(0.02) * disturbance(pass)
    })
}

/// All of one arm's passes, then all of the next's, and a t-test at 5% on each against the baseline.
fn naive_finds_a_difference(machine: &Machine, arms: usize) -> bool {
    const PASSES: usize = 200;
    machine.begin_job();
    let mean_and_its_variance = |arm| {
        let mut pass = machine.load(arm);
        let times: Vec<f64> = (0..PASSES).map(|_| machine.pass(&mut pass).unwrap()).collect();
        let mean = times.iter().sum::<f64>() / PASSES as f64;
        (mean, times.iter().map(|time| (time - mean).powi(2)).sum::<f64>() / (PASSES * (PASSES - 1)) as f64)
    };
    let all: Vec<(f64, f64)> = (0..arms).map(mean_and_its_variance).collect();
    all[1..].iter().any(|(mean, variance)| (mean - all[0].0).abs() > 1.97 * (variance + all[0].1).sqrt())
}

fn share(count: usize, runs: u64) -> f64 {
    count as f64 / runs as f64
}

/// Holds the runner to its error rates, counting a run as wrong if any arm in it is. Gives the naive method's rate.
fn check(name: &str, arms: usize, disturbance: fn(Noise) -> Disturbance) -> f64 {
    const OTHER_RATIO: f64 = 0.8;
    let experiment = Experiment::new(arms, "");
    let (mut wrong, mut equivalent, mut covered, mut other_covered) = (0, 0, 0, 0);
    for seed in 0..*RUNS {
        let run = experiment.run(seed, machine(seed, 1.0, disturbance));
        wrong += usize::from((1..arms).any(|arm| run.finds_a_difference(arm)));
        equivalent += usize::from((1..arms).all(|arm| run.arm(arm).verdict == Verdict::Equivalent));
        covered += usize::from((1..arms).all(|arm| run.covers(arm, 1.0)));
        let run = experiment.run(*RUNS + seed, machine(*RUNS + seed, OTHER_RATIO, disturbance));
        other_covered += usize::from((1..arms).all(|arm| run.covers(arm, OTHER_RATIO)));
    }
    let [wrong, equivalent, covered, other_covered] =
        [wrong, equivalent, covered, other_covered].map(|count| share(count, *RUNS));
    let naive = (0..NAIVE_RUNS).filter(|&seed| naive_finds_a_difference(&machine(seed, 1.0, disturbance), arms));
    let naive = share(naive.count(), NAIVE_RUNS);
    println!(
        "{name}: false verdicts {wrong:.4} (naive {naive:.3}), equivalent {equivalent:.4}, \
         covers 1 {covered:.4}, covers {OTHER_RATIO} {other_covered:.4}"
    );
    assert!(wrong <= 0.06 && covered >= 0.94 && other_covered >= 0.94);
    // Never giving a verdict would meet the other limits too.
    assert!(equivalent >= 0.8);
    naive
}

fn steady(_: Noise) -> Disturbance {
    Box::new(|_| 1.0)
}

#[test]
fn under_steady_noise() {
    // Here the naive method is sound, which shows that its failures below come from the disturbances.
    assert!(check("steady noise", 2, steady) < 0.1);
}

#[test]
fn under_drift() {
    assert!(check("drift", 2, |_| Box::new(|pass| 1.0 + 0.1 * pass.now)) > 0.9);
}

#[test]
fn under_a_throttling_step() {
    let naive = check("throttling step", 2, |mut noise| {
        let onset = 3.5 * noise.uniform();
        Box::new(move |pass| if pass.now < onset { 1.0 } else { 1.5 })
    });
    assert!(naive > 0.4);
}

#[test]
fn under_spikes() {
    // One pass in a hundred starts 60 ms in which everything takes three times as long.
    let naive = check("spikes", 2, |mut noise| {
        let mut until = 0.0;
        Box::new(move |pass| {
            if noise.uniform() < 0.01 {
                until = pass.now + 60.0 * MS;
            }
            if pass.now < until { 3.0 } else { 1.0 }
        })
    });
    assert!(naive > 0.2);
}

#[test]
fn under_correlated_noise() {
    // An AR(1) process with a standard deviation of 3%.
    let naive = check("correlated noise", 2, |mut noise| {
        let mut level = 0.03 * noise.normal();
        Box::new(move |_| {
            level = 0.96 * level + 0.28 * 0.03 * noise.normal();
            level.exp()
        })
    });
    assert!(naive > 0.5);
}

#[test]
fn under_a_lasting_offset_for_each_load() {
    let naive = check("offset for each load", 2, |mut noise| {
        let mut offsets = Vec::new();
        Box::new(move |pass| {
            while offsets.len() <= pass.load {
                offsets.push(1.0 + 0.05 * noise.uniform());
            }
            offsets[pass.load]
        })
    });
    assert!(naive > 0.5);
}

#[test]
fn with_eight_arms() {
    assert!(check("eight arms", 8, steady) > 0.15);
}

#[test]
fn a_difference_of_five_percent_is_found_under_steady_noise() {
    let experiment = Experiment::new(2, "");
    let found = |&seed: &u64| {
        let (ratio, verdict) = if seed % 2 == 0 { (1.05, Verdict::Slower) } else { (0.95, Verdict::Faster) };
        experiment.run(seed, machine(seed, ratio, steady)).arm(1).verdict == verdict
    };
    let found = share((0..*RUNS).filter(found).count(), *RUNS);
    println!("a difference of 5%: found {found:.4}");
    assert!(found >= 0.95);
}
