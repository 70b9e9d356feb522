//! A phone that throttles with no sensor to show it.

use super::machine::{MS, Machine, Pass};
use super::{Experiment, assert_close};

/// From its twelfth load on, the baseline takes twice as long and the arm three times. A rest ends that if it `recovers`.
fn phone(recovers: bool) -> Machine {
    let (mut last, mut has_rested) = (0.0, false);
    let cost = move |pass: &Pass| {
        has_rested |= recovers && pass.now - std::mem::replace(&mut last, pass.now) > 1.0;
        (if pass.load >= 12 && !has_rested { [20.0, 15.0] } else { [10.0, 5.0] })[pass.arm] * MS
    };
    Machine::new(cost).with(|machine| machine.is_phone = true)
}

#[test]
fn a_batch_after_which_the_baseline_has_slowed_is_measured_again() {
    let run = Experiment::new(2, "").run(1, phone(true));
    assert_close(run.ratio(1), 0.5);
    assert!(run.measured.samples.iter().all(|sample| sample.ns < 11_000_000 * u64::from(sample.passes)));
    assert!(!run.codes(1).contains(&"baseline-slowed".into()));
}

#[test]
fn a_phone_that_never_recovers_is_said_to_have_slowed() {
    assert!(Experiment::new(2, "").run(1, phone(false)).codes(1).contains(&"baseline-slowed".into()));
}
