//! Figures and findings on machines whose true answers are known.

use std::time::Duration;

use benchctl::analysis::{Clock, Finding, Share, Verdict};
use benchctl::measure::Phase;

use super::machine::{MS, Machine, Noise};
use super::{Experiment, Run, assert_close};

fn two_arms(machine: Machine) -> Run {
    Experiment::new(2, "").run(1, machine)
}

fn timed(run: &Run, arm: usize) -> Vec<u64> {
    let own = run.measured.samples.iter().filter(|sample| sample.arm == arm && sample.phase == Phase::Timed);
    own.map(|sample| sample.ns).collect()
}

fn dropped(run: &Run) -> Vec<u32> {
    run.measured.measurement.arms.iter().map(|arm| arm.dropped.unwrap()).collect()
}

#[test]
fn no_timed_pass_is_a_warm_up_or_dropped_pass() {
    let run = two_arms(Machine::new(|pass| {
        let unready = pass.since_load < 8 || pass.in_turn < 3;
        [0.06 * MS, 0.09 * MS][pass.arm] * if unready { 100.0 } else { 1.0 }
    }));
    for (arm, ns) in [(0, 60_000), (1, 90_000)] {
        assert_eq!(timed(&run, arm), [ns; 100]);
        let exact = Duration::from_nanos(ns);
        let Clock { median, min, load, .. } = run.measured.clocks[arm].clone().unwrap();
        assert_eq!((median, min, load), (exact, exact, Some(Duration::from_millis(20))));
    }
    assert_close(run.ratio(1), 1.5);
    assert_close(run.arm(1).best.unwrap().ratio.get(), 1.5);
    assert!(run.arm(1).findings.is_empty());
}

/// Arm 1 needs seven passes to get over a neighbour's turn.
fn settling(baseline: f64) -> Machine {
    Machine::new(move |pass| {
        [baseline, 4.0 * MS * (1.0 + 0.1 * f64::from(7_u32.saturating_sub(pass.in_turn)))][pass.arm]
    })
}

#[test]
fn an_arm_that_settles_slowly_drops_more_and_is_timed_as_often() {
    let run = two_arms(settling(MS));
    assert_eq!(dropped(&run), [3, 7]);
    assert_eq!((timed(&run, 0), timed(&run, 1)), (vec![1_000_000; 100], vec![4_000_000; 100]));
}

#[test]
fn an_arm_settles_after_a_neighbour_with_long_passes_too() {
    let run = two_arms(settling(40.0 * MS));
    assert_eq!(dropped(&run), [1, 7]);
    assert_close(run.ratio(1), 0.1);
}

fn coarse(pass: f64, ratio: f64) -> Machine {
    let mut noise = Noise::new(1);
    Machine::new(move |this| pass * [1.0, ratio][this.arm] * noise.factor(0.005))
        .with(|machine| machine.tick = Duration::from_micros(100))
}

#[test]
fn a_coarse_timer_times_passes_together_and_still_tells_arms_apart() {
    for pass in [0.3 * MS, 0.002 * MS] {
        let run = two_arms(coarse(pass, 1.05));
        assert!(timed(&run, 0).iter().all(|&ns| ns >= 50 * 100_000));
        assert!(run.protocol().batch > 1 && run.covers(1, 1.05), "{:?}", run.arm(1));
        assert_eq!(run.arm(1).verdict, Verdict::Slower);
    }
    assert_eq!(two_arms(coarse(0.3 * MS, 1.0)).arm(1).verdict, Verdict::Equivalent);
}

#[test]
fn a_coarse_timer_with_a_pause_never_passes_rounding_off_as_a_result() {
    let experiment = Experiment::new(2, "pause = '1ms'");
    // The first two pairs round to the same number of ticks, and the last to three and four.
    for (pass, ratio) in [(0.29 * MS, 1.07), (0.001 * MS, 3.0), (0.345 * MS, 1.03)] {
        let run = experiment.run(1, coarse(pass, ratio));
        assert!(run.covers(1, ratio), "{:?}", run.arm(1));
        assert_eq!(run.arm(1).verdict, Verdict::Unresolved);
        assert!(run.codes(1).contains(&"coarse-timer".into()));
    }
    assert_eq!(experiment.run(1, coarse(0.3 * MS, 2.0)).arm(1).verdict, Verdict::Slower);
}

#[test]
fn the_margin_divides_equivalent_from_different() {
    let verdict = |ratio| two_arms(Machine::steady([MS, ratio * MS])).arm(1).verdict;
    let expected = [Verdict::Faster, Verdict::Equivalent, Verdict::Equivalent, Verdict::Slower];
    assert_eq!([0.979, 0.981, 1.019, 1.021].map(verdict), expected);
}

#[test]
fn an_arm_that_is_slow_now_and_then_is_pointed_out() {
    for slow in [0, 1] {
        let run = two_arms(Machine::new(
            move |pass| if pass.arm == slow && pass.since_load % 8 == 5 { 4.0 * MS } else { MS },
        ));
        assert_close(run.ratio(1), 1.0);
        assert_eq!(run.arm(1).verdict, Verdict::Unresolved);
        assert_eq!(total(&run).unwrap() > 1.0, slow == 1);
        let [.., Finding::SlowPasses { tail, other_tail, .. }] = run.arm(slow).findings[..] else {
            panic!("no finding")
        };
        assert_close(tail.get(), 4.0);
        assert_close(other_tail.get(), 1.0);
        assert!(!run.codes(1 - slow).contains(&"slow-passes".to_owned()));
    }
}

#[test]
fn medians_and_minima_that_disagree_are_pointed_out() {
    let run = two_arms(Machine::new(|pass| MS * [1.0, if pass.since_load % 8 == 5 { 0.8 } else { 1.1 }][pass.arm]));
    assert_eq!(run.arm(1).verdict, Verdict::Slower);
    let [Finding::MedianAndBestDisagree { time, best }] = run.arm(1).findings[..] else { panic!("no finding") };
    assert_close(time.get(), 1.1);
    assert_close(best.get(), 0.8);
}

#[test]
fn an_unresolved_arm_names_a_margin_that_resolves_it() {
    let wild = || {
        let mut noise = Noise::new(1);
        Machine::new(move |_| MS * noise.factor(0.3))
    };
    let run = two_arms(wild());
    assert_eq!(run.arm(1).verdict, Verdict::Unresolved);
    let Finding::Unresolved { replicates: 80, out_of_time: false, needed: None, margin } = run.arm(1).findings[0]
    else {
        panic!("{:?}", run.arm(1).findings)
    };
    assert_eq!(Experiment::new(2, &format!("margin = {margin}")).run(1, wild()).arm(1).verdict, Verdict::Equivalent);
}

#[test]
fn a_busy_machine_is_noted_on_every_arm() {
    let run = |others| two_arms(Machine::steady([MS, MS]).with(|machine| machine.others = others));
    let (busy, quiet) = (run(0.5), run(0.1));
    for arm in 0..2 {
        assert_eq!(busy.arm(arm).findings, [Finding::Noisy { others: Share::of(1.0, 2.0) }]);
        assert!(quiet.arm(arm).findings.is_empty());
    }
}

#[test]
fn the_cold_ratio_sets_the_first_pass_against_warm_ones_on_the_same_input() {
    let machine = Machine::new(|pass| {
        MS * (1 + pass.input) as f64 * if pass.since_load == 0 { [7.0, 30.0][pass.arm] } else { [1.0, 2.0][pass.arm] }
    });
    let run = Experiment { inputs: 6, ..Experiment::new(2, "") }.run(1, machine);
    assert_close(run.arm(0).cold_ratio.unwrap().get(), 7.0);
    assert_close(run.arm(1).cold_ratio.unwrap().get(), 15.0);
    assert_close(run.ratio(1), 2.0);
}

fn total(run: &Run) -> Option<f64> {
    run.arm(1).findings.iter().find_map(|finding| match finding {
        Finding::TotalDisagrees { total, .. } => Some(total.get()),
        _ => None,
    })
}

#[test]
fn one_long_input_among_hundreds_takes_the_verdict() {
    let with_long_pass = |long: f64| {
        let machine = Machine::new(move |pass| match (pass.arm, pass.input) {
            (0, _) => 2.0 * MS,
            (_, 217) => long * MS,
            _ => MS,
        });
        Experiment { inputs: 300, ..Experiment::new(2, "") }.run(1, machine)
    };
    let outweighed = with_long_pass(1501.0);
    assert_eq!(outweighed.arm(1).verdict, Verdict::Unresolved);
    assert_close(total(&outweighed).unwrap(), 3.0);
    let still_ahead = with_long_pass(100.0);
    assert_eq!((still_ahead.arm(1).verdict, total(&still_ahead)), (Verdict::Faster, None));
}

#[test]
fn slow_passes_that_outweigh_the_rest_take_the_verdict() {
    let run = two_arms(Machine::new(|pass| match pass.arm {
        0 => 2.0 * MS,
        _ => MS * if pass.in_turn % 5 == 4 { 16.0 } else { 1.0 },
    }));
    assert_close(run.ratio(1), 0.5);
    assert_eq!(run.arm(1).verdict, Verdict::Unresolved);
    assert_close(total(&run).unwrap(), 2.0);
}
