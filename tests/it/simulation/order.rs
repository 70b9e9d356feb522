//! The order of execution, as the machine saw it.

use std::collections::BTreeSet;
use std::time::Duration;

use benchctl::analysis::Verdict;
use benchctl::ledger::Loading;
use benchctl::measure::Phase;

use super::machine::{Event, MS, Machine, Noise};
use super::{Experiment, Run, assert_close};

const WARMUP: usize = 8;
const BURST: usize = 3 + 5;

fn three_arms(seed: u64) -> Run {
    Experiment { inputs: 4, ..Experiment::new(3, "") }.run(seed, Machine::steady([MS, 2.0 * MS, 3.0 * MS]))
}

/// For arms that each have a load, a warm-up, two bursts and an unload in a replicate.
fn replicates(run: &Run, arms: usize) -> Vec<Vec<Event>> {
    let events = run.replicate_events();
    let length = arms * (1 + WARMUP + 2 * BURST + 1);
    assert_eq!(events.len(), length * run.protocol().replicates);
    events.chunks(length).map(<[Event]>::to_vec).collect()
}

fn loads(events: &[Event]) -> Vec<usize> {
    events.iter().filter_map(|event| if let Event::Load(arm) = *event { Some(arm) } else { None }).collect()
}

/// The arm and input of each.
fn passes(events: &[Event]) -> Vec<(usize, usize)> {
    let pass = |event: &Event| if let Event::Pass { arm, input } = *event { Some((arm, input)) } else { None };
    events.iter().filter_map(pass).collect()
}

fn first_round(replicate: &[Event]) -> Vec<usize> {
    passes(replicate)[3 * WARMUP..].iter().step_by(BURST).take(3).map(|&(arm, _)| arm).collect()
}

#[test]
fn a_replicate_loads_and_warms_each_arm_then_runs_a_round_and_its_reverse_on_one_input() {
    for replicate in replicates(&three_arms(1), 3) {
        let (loaded, round, input) = (loads(&replicate), first_round(&replicate), passes(&replicate)[0].1);
        let mut expected = Vec::new();
        for &arm in &loaded {
            expected.push(Event::Load(arm));
            expected.extend([Event::Pass { arm, input }; WARMUP]);
        }
        expected.extend(round.iter().chain(round.iter().rev()).flat_map(|&arm| [Event::Pass { arm, input }; BURST]));
        let (ran, unloads) = replicate.split_at(expected.len());
        assert_eq!(ran, expected);
        assert!(
            (0..3).all(|arm| loaded.contains(&arm) && round.contains(&arm) && unloads.contains(&Event::Unload(arm)))
        );
    }
}

#[test]
fn every_order_of_loads_meets_every_order_of_turns() {
    let all = (0..40).flat_map(|seed| replicates(&three_arms(seed), 3));
    let orders: BTreeSet<_> = all.map(|replicate| (loads(&replicate), first_round(&replicate))).collect();
    assert_eq!(orders.len(), 6 * 6);
}

#[test]
fn the_order_changes_between_replicates_and_is_fixed_by_the_seed() {
    let run = three_arms(7);
    let orders: BTreeSet<_> = replicates(&run, 3).iter().map(|replicate| loads(replicate)).collect();
    assert!(orders.len() > 2);
    assert_eq!(run.jobs, three_arms(7).jobs);
    assert_ne!(run.replicate_events(), three_arms(8).replicate_events());
}

#[test]
fn replicates_take_every_input_before_any_comes_again() {
    let inputs: Vec<usize> = replicates(&three_arms(1), 3).iter().map(|replicate| passes(replicate)[0].1).collect();
    assert_eq!(inputs[..4].iter().collect::<BTreeSet<_>>().len(), 4);
    assert_eq!(inputs[4..], inputs[..6]);
}

#[test]
fn the_samples_are_the_passes_in_the_order_in_which_they_ran() {
    let run = three_arms(1);
    let ran: Vec<usize> = passes(&run.replicate_events()).iter().map(|&(arm, _)| arm).collect();
    assert_eq!(run.measured.samples.iter().map(|sample| sample.arm).collect::<Vec<_>>(), ran);
    let burst = [vec![Phase::Dropped; 3], vec![Phase::Timed; 5]].concat();
    let replicate = [vec![Phase::Cold], vec![Phase::Warm; WARMUP - 1], burst.clone(), burst].concat();
    for arm in 0..3 {
        let own = run.measured.samples.iter().filter(|sample| sample.arm == arm);
        assert_eq!(own.map(|sample| sample.phase).collect::<Vec<_>>(), replicate.repeat(10));
        assert_eq!(run.arm(arm).passes, 240);
    }
}

#[test]
fn a_pause_comes_before_every_pass_and_is_never_timed() {
    // Without a pause, passes this short would be timed in batches.
    let run = Experiment::new(2, "pause = '10ms'").run(1, Machine::steady([0.01 * MS, 0.02 * MS]));
    let events = run.replicate_events();
    for pair in events.windows(2) {
        assert_eq!(pair[0] == Event::Sleep(Duration::from_millis(10)), matches!(pair[1], Event::Pass { .. }));
    }
    assert_close(run.ratio(1), 2.0);
    assert!(run.measured.samples.iter().all(|sample| sample.ns == [10_000, 20_000][sample.arm]));
    assert_eq!(run.protocol().pause.as_deref(), Some("10ms"));
}

#[test]
fn runs_end_only_at_the_fixed_looks() {
    let ends = |arms: usize| -> BTreeSet<usize> {
        let experiment = Experiment::new(arms, "");
        let end = |seed| {
            let (mut noise, spread) = (Noise::new(seed), 0.005 * seed as f64);
            experiment.run(seed, Machine::new(move |_| MS * noise.factor(spread))).protocol().replicates
        };
        (0..40).map(end).collect()
    };
    assert_eq!(ends(2), [10, 20, 40, 80].into());
    // Ten replicates give no interval at the error rate that is left for each of seven arms.
    assert_eq!(ends(8), [11, 20, 40, 80].into());
}

#[test]
fn arms_that_do_not_fit_in_memory_together_are_never_loaded_together() {
    let machine = Machine::steady([MS, 2.0 * MS]).with(|machine| machine.arm_bytes = machine.available_bytes / 2);
    let run = Experiment::new(2, "").run(1, machine);
    let mut loaded = 0;
    for event in run.jobs.concat() {
        loaded += i32::from(matches!(event, Event::Load(_))) - i32::from(matches!(event, Event::Unload(_)));
        assert!(loaded <= 1);
    }
    let orders: BTreeSet<_> = replicates(&run, 2).iter().map(|replicate| loads(replicate)).collect();
    assert_eq!(orders, [vec![0, 1], vec![1, 0]].into());
    assert_eq!((run.protocol().loading, run.arm(1).verdict), (Loading::OneAtATime, Verdict::Slower));
    assert_eq!(run.codes(1), ["one-at-a-time"]);
    assert_close(run.ratio(1), 2.0);
}

#[test]
fn a_crash_drops_its_arm_and_the_replicate_is_run_again_without_it() {
    // Nine loads come before the first replicate, so the twenty-second is the fifth replicate's first.
    let machine = Machine::steady([MS, 2.0 * MS, 3.0 * MS])
        .with(|machine| machine.crashes = |pass| pass.arm == 1 && pass.load >= 21 && pass.since_load == 20);
    let run = Experiment { inputs: 10, ..Experiment::new(3, "") }.run(1, machine);
    let [.., crashed, after] = &run.jobs[..] else { panic!("too few jobs") };
    assert_eq!((loads(crashed).len(), loads(after).len()), (5 * 3, 6 * 2));
    assert!(!loads(after).contains(&1));
    let input = passes(crashed).last().unwrap().1;
    assert_eq!(passes(after)[0].1, input);

    assert_eq!((run.arm(1).verdict, run.arm(1).time, &run.measured.clocks[1]), (Verdict::Failed, None, &None));
    assert_eq!(
        run.arm(1).error.as_deref().map(String::from),
        Some(format!("on input {input}: the agent crashed (signal 11)"))
    );
    assert_eq!((run.protocol().replicates, run.arm(0).passes, run.arm(2).passes), (10, 240, 240));
    assert_close(run.ratio(2), 3.0);
}

#[test]
fn a_verdict_that_stays_open_gets_more_rounds_from_the_21st_replicate() {
    let mut noise = super::machine::Noise::new(1);
    let run = Experiment::new(2, "margin = 0.001").run(1, Machine::new(move |_| MS * noise.factor(0.1)));
    let timed = |replicate| {
        let samples = run.measured.samples.iter().filter(|one| one.replicate == replicate && one.arm == 1);
        samples.filter(|one| one.phase == benchctl::measure::Phase::Timed).count()
    };
    assert_eq!(([19, 20, 79].map(timed), run.protocol().later_rounds), ([10, 30, 30], Some((20, 6))));
}
