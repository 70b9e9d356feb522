//! Choices, limits and budgets on the fake clock. `--nocapture` shows the rates.

use benchctl::analysis::choice::Choice;

use super::machine::{MS, Machine, Noise};
use super::{Experiment, Run};

static RUNS: std::sync::LazyLock<u64> = std::sync::LazyLock::new(|| super::runs(40));

/// Each load is up to 8% slower for life, and each pass has 3% of noise.
fn noisy(seed: u64, ratios: &[f64]) -> Machine {
    let (mut noise, mut offsets, ratios) = (Noise::new(seed), Vec::new(), ratios.to_vec());
    Machine::new(move |pass| {
        while offsets.len() <= pass.load {
            offsets.push(1.0 + 0.08 * noise.uniform());
        }
        5.0 * MS * ratios[pass.arm] * offsets[pass.load] * noise.factor(0.03)
    })
}

fn choice(run: &Run) -> &Choice {
    run.measured.measurement.choice.as_ref().unwrap()
}

#[test]
fn the_best_arm_is_the_choice_or_among_its_ties() {
    let close = [1.0, 0.803, 0.803, 0.8, 0.803, 0.81, 0.83, 0.9];
    for (ratios, best) in [(&[1.0, 0.997][..], 1), (&[1.0, 1.003], 0), (&[1.0, 0.95], 1), (&close, 3)] {
        for keys in ["", "choose = 'time'"] {
            let (experiment, best) = (Experiment::asking(ratios.len(), "", keys), format!("v{best}@cpu"));
            let (mut missed, mut decided) = (0, 0);
            for seed in 0..*RUNS {
                let run = experiment.run(seed, noisy(seed, ratios));
                missed += u64::from(choice(&run).arm.as_ref() != Some(&best) && !choice(&run).ties.contains(&best));
                decided += u64::from(choice(&run).decided);
            }
            println!(
                "{ratios:?} {keys}: of {runs}, the best was left out of {missed}, and {decided} were decided",
                runs = *RUNS
            );
            assert!(missed * 100 <= *RUNS * 5);
            assert!(keys.is_empty() || decided * 100 >= *RUNS * 90);
        }
    }
}

#[test]
fn a_limit_is_rarely_decided_wrongly_wherever_the_truth_lies() {
    let experiment = Experiment::asking(2, "", "require = { time_max = 0.5 }");
    for truth in [0.48, 0.499, 0.501, 0.52] {
        let (mut wrong, mut right) = (0, 0);
        for seed in 0..*RUNS {
            let check = experiment.run(seed, noisy(seed, &[1.0, truth])).arm(1).requirements[0].clone();
            let is_right = check.holds == (truth < 0.5);
            wrong += u64::from(check.decided == Some(true) && !is_right);
            right += u64::from(check.decided == Some(true) && is_right);
        }
        println!(
            "a limit of 0.5 on a ratio of {truth}: of {runs}, decided rightly {right}, wrongly {wrong}",
            runs = *RUNS
        );
        assert!(wrong * 100 <= *RUNS * 5);
        assert!((truth - 0.5_f64).abs() < 0.01 || right * 100 >= *RUNS * 95);
    }
}

#[test]
fn more_looks_do_not_tell_identical_arms_apart() {
    let experiment = Experiment::asking(2, "precision = 0.008", "");
    let wrong = (0..*RUNS).filter(|&seed| experiment.run(seed, noisy(seed, &[1.0; 2])).finds_a_difference(1)).count();
    println!("identical arms, with a precision: {wrong} of {runs} called different", runs = *RUNS);
    assert!(wrong as u64 * 100 <= *RUNS * 5);
}

#[test]
fn precision_goes_on_past_the_verdict() {
    let run = |protocol| Experiment::new(2, protocol).run(1, noisy(1, &[1.0, 0.5]));
    let (plain, precise) = (run(""), run("precision = 0.01"));
    assert_eq!(plain.protocol().replicates, 10);
    let (low, high) = precise.arm(1).time.unwrap().interval().unwrap();
    assert!(precise.protocol().replicates > 40 && low >= precise.ratio(1) * 0.99 && high <= precise.ratio(1) * 1.01);
}

#[test]
fn an_arm_that_has_lost_is_timed_no_further_but_only_under_choose() {
    let ratios = [1.0, 0.5, 0.5, 3.0];
    let run = Experiment::asking(4, "", "choose = 'time'").run(1, noisy(1, &ratios));
    assert!(run.protocol().replicates > 10);
    assert_eq!([1, 2, 3].map(|arm| run.arm(arm).left_after), [None, None, Some(10)]);
    assert!(run.covers(3, 3.0) && choice(&run).decided);
    assert_eq!((choice(&run).arm.as_deref(), &choice(&run).ties[..]), (Some("v1@cpu"), &["v2@cpu".to_owned()][..]));

    let run = Experiment::new(4, "").run(1, noisy(1, &ratios));
    assert_eq!((run.protocol().replicates, choice(&run).decided), (10, false));
}

#[test]
fn budgets_bind_every_arm_and_the_nearest_is_named() {
    let run = |budget: &str| {
        Experiment::asking(3, "", &format!("budget = {{ {budget} }}"))
            .run(1, Machine::steady([8.0 * MS, 4.0 * MS, 5.0 * MS]))
    };
    let fits = run("time = '5.5ms', load = '40ms', memory = '2MiB'");
    assert_eq!(
        (choice(&fits).arm.as_deref(), &choice(&fits).rejected[0].keys[..]),
        (Some("v1@cpu"), &["time".to_owned()][..])
    );
    let used: Vec<_> =
        fits.measured.clocks[1].as_ref().unwrap().used.iter().map(|used| (used.unwrap() * 100.0).round()).collect();
    assert_eq!(used, [73.0, 50.0, 50.0]);

    let none = run("time = '3ms'");
    assert_eq!(
        (&choice(&none).arm, choice(&none).nearest.as_deref(), choice(&none).decided),
        (&None, Some("v1@cpu"), true)
    );
}

#[test]
fn a_slow_model_spends_its_wait_on_timed_passes() {
    let run = Experiment::new(2, "").run(1, Machine::steady([1.0, 0.5]).with(|machine| machine.load_time = 0.5));
    assert_eq!((run.protocol().warmup, run.protocol().replicates), (1, 10));
    let timed = run.measured.samples.iter().filter(|sample| sample.phase == benchctl::measure::Phase::Timed);
    assert!(timed.map(|sample| sample.ns as f64 / 1e9).sum::<f64>() >= 0.45 * run.measured.in_runtime.as_secs_f64());
}

#[test]
fn a_verdict_that_the_choice_did_not_need_is_not_blamed_on_the_machine() {
    let run = Experiment::asking(3, "margin = 0.001", "choose = 'time'").run(1, noisy(1, &[1.0, 0.5, 1.0]));
    assert_eq!((run.protocol().replicates, run.codes(2)), (10, vec!["verdict-not-needed".to_owned()]));
}
