//! The time limit, and what the pilot gives up to get a slow model a verdict within it.

use benchctl::analysis::{Finding, Verdict};
use benchctl::ledger::Loading;

use super::machine::{Event, MS, Machine, Noise};
use super::{Experiment, Run, assert_close};

const LOAD: f64 = 2.0;

/// Each load is quick or, as often, 13% slower for life: the worst case that has been seen.
fn slow(seed: u64, times: [f64; 2]) -> Machine {
    let (mut noise, mut offsets) = (Noise::new(seed), Vec::new());
    let machine = Machine::new(move |pass| {
        while offsets.len() <= pass.load {
            offsets.push(if noise.uniform() < 0.5 { 1.0 } else { 1.13 });
        }
        times[pass.arm] * offsets[pass.load] * noise.factor(0.01)
    });
    machine.with(|machine| machine.load_time = LOAD)
}

fn seconds_in_replicates(run: &Run) -> f64 {
    let loads = run.replicate_events().iter().filter(|event| matches!(event, Event::Load(_))).count();
    loads as f64 * LOAD + run.measured.samples.iter().map(|sample| sample.ns as f64 / 1e9).sum::<f64>()
}

#[test]
fn one_replicate_finishes_however_short_the_limit_and_gives_no_interval() {
    let run = Experiment::new(2, "time_limit = '1ms'").run(1, Machine::steady([MS, 3.0 * MS]));
    let time = run.arm(1).time.unwrap();
    assert_eq!((run.protocol().replicates, time.low, time.high), (1, None, None));
    assert_close(time.ratio.get(), 3.0);
    assert_eq!(run.arm(1).verdict, Verdict::Unresolved);
    assert_eq!(run.arm(1).findings, [Finding::TooFewReplicates { replicates: 1, needed: 8 }]);
}

#[test]
fn the_limit_ends_a_run_between_looks_and_the_finding_says_so() {
    let run = Experiment::new(2, "time_limit = '60s'").run(1, slow(1, [MS, MS]));
    assert!((11..20).contains(&run.protocol().replicates));
    assert!((50.0..=60.0).contains(&seconds_in_replicates(&run)));
    let finding = &run.arm(1).findings[0];
    assert!(matches!(finding, Finding::Unresolved { out_of_time: true, .. }), "{finding:?}");
    assert!(finding.message().contains("Raise time_limit"));
}

#[test]
fn a_slow_model_with_a_large_difference_gets_a_verdict_within_the_default_limit() {
    let experiment = Experiment::new(2, "");
    for times in [[0.5, 0.25], [2.0, 1.0], [5.0, 2.5], [15.0, 5.0], [15.0, 7.5]] {
        for seed in 0..50 {
            let run = experiment.run(seed, slow(seed, times));
            assert_eq!(run.arm(1).verdict, Verdict::Faster, "{times:?} {seed} {:?}", run.protocol());
            assert!(seconds_in_replicates(&run) <= 300.0, "{times:?} {seed} {:?}", run.protocol());
        }
    }
}

#[test]
fn the_entry_records_what_the_pilot_gave_up() {
    let cases = [
        ([0.5, 0.25], (Loading::Fresh, 2, 2, 10)),
        ([5.0, 2.5], (Loading::Fresh, 1, 2, 9)),
        ([15.0, 5.0], (Loading::Shared, 1, 1, 10)),
    ];
    for (times, chosen) in cases {
        let run = Experiment::new(2, "").run(1, Machine::steady(times).with(|machine| machine.load_time = LOAD));
        let used = run.protocol();
        assert_eq!((used.loading, used.warmup, used.rounds, used.replicates), chosen);
        assert_eq!(run.codes(1) == ["shared-loads"], used.loading == Loading::Shared);

        let events = run.replicate_events();
        let count = |wanted| events.iter().filter(|&&event| event == wanted).count();
        let loads = if used.loading == Loading::Shared { 1 } else { used.replicates };
        let passes = loads * used.warmup as usize + used.replicates * (used.rounds * used.timed) as usize;
        assert_eq!((count(Event::Load(1)), count(Event::Pass { arm: 1, input: 0 })), (loads, passes));
    }
}

#[test]
fn identical_slow_arms_are_not_told_apart_by_the_luck_of_their_loads() {
    const RUNS: u64 = 2000;
    let experiment = Experiment::new(2, "");
    for time in [3.0, 15.0] {
        let (mut wrong, mut without_interval) = (0, 0);
        for seed in 0..RUNS {
            let run = experiment.run(seed, slow(seed, [time; 2]));
            wrong += u64::from(run.finds_a_difference(1));
            without_interval += u64::from(run.arm(1).time.unwrap().interval().is_none());
        }
        println!("{time} s a pass: {wrong} false verdicts, and {without_interval} without an interval, in {RUNS} runs");
        assert!(wrong * 100 <= RUNS * 6 && without_interval == 0);
    }
}
