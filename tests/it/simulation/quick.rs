//! The quick look, which settles a large difference from two loads. `--nocapture` shows its rates.

use benchctl::analysis::Verdict;
use benchctl::ledger::Loading;

use super::machine::{Event, MS, Machine, Noise};
use super::{Experiment, Run};

fn unrecorded(protocol: &str, keys: &str) -> Experiment {
    let mut experiment = Experiment::asking(2, protocol, keys);
    experiment.plan.protocol.may_be_quick = true;
    experiment
}

fn slow_to_load(machine: Machine) -> Machine {
    machine.with(|machine| machine.load_time = 150.0 * MS)
}

fn timed_loads(run: &Run) -> usize {
    run.replicate_events().iter().filter(|&&event| event == Event::Load(1)).count()
}

#[test]
fn half_the_time_is_settled_from_two_loads_and_says_so() {
    let run = unrecorded("", "").run(1, slow_to_load(Machine::steady([8.0 * MS, 4.0 * MS])));
    assert_eq!((run.protocol().loading, timed_loads(&run), run.arm(1).verdict), (Loading::Quick, 2, Verdict::Faster));
    assert!(run.covers(1, 0.44) && run.covers(1, 0.57) && run.codes(1) == ["quick"]);
}

#[test]
fn whatever_needs_more_than_a_large_difference_gets_fresh_loads() {
    let loads = |experiment: Experiment, ratio: f64| {
        timed_loads(&experiment.run(1, slow_to_load(Machine::steady([8.0 * MS, 8.0 * ratio * MS]))))
    };
    assert_eq!(loads(unrecorded("", "require = { time_max = 0.9 }"), 0.5), 2);
    assert_eq!(loads(unrecorded("", "require = { time_max = 0.55 }"), 0.5), 10);
    assert_eq!(loads(unrecorded("", "choose = 'time'"), 0.5), 10);
    assert_eq!(loads(unrecorded("precision = 0.1", ""), 0.5), 10);
    assert_eq!(loads(unrecorded("", ""), 0.8), 10);
    assert_eq!(loads(Experiment::new(2, ""), 0.5), 10);
    assert_eq!(timed_loads(&unrecorded("", "").run(1, Machine::steady([8.0 * MS, 4.0 * MS]))), 10);
}

/// Each load is up to 13% slower for life, and each pass has 2% of noise. The first passes after a load, from which the
/// quick look is decided on, are up to five times as long.
#[test]
fn rates_hold_when_the_first_passes_mislead_and_loads_differ() {
    static RUNS: std::sync::LazyLock<u64> = std::sync::LazyLock::new(|| super::runs(200));
    let run = |seed: u64, ratio: f64| {
        let (mut noise, mut loads) = (Noise::new(seed), Vec::new());
        let machine = Machine::new(move |pass| {
            while loads.len() <= pass.load {
                loads.push([1.0 + 0.13 * noise.uniform(), 1.0 + 4.0 * noise.uniform()]);
            }
            let [lasting, cold] = loads[pass.load];
            5.0 * MS
                * [1.0, ratio][pass.arm]
                * lasting
                * noise.factor(0.02)
                * if pass.since_load < 2 { cold } else { 1.0 }
        });
        unrecorded("", "").run(seed, slow_to_load(machine))
    };
    let (mut wrong, mut covered, mut quick) = (0, 0, 0);
    for seed in 0..*RUNS {
        wrong += u64::from(run(seed, 1.0).finds_a_difference(1));
        let half = run(*RUNS + seed, 0.5);
        covered += u64::from(half.covers(1, 0.5) && half.arm(1).verdict == Verdict::Faster);
        quick += u64::from(half.protocol().loading == Loading::Quick);
    }
    println!(
        "of {runs}: false verdicts {wrong}, 0.5 found and covered {covered}, by the quick look {quick}",
        runs = *RUNS
    );
    assert!(wrong <= *RUNS * 5 / 100 && covered >= *RUNS * 95 / 100 && quick >= *RUNS / 2);
}
