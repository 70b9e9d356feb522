//! Series, their steps, the gate and the export.

use benchctl::analysis::gate::{self, Measure, Ruling, Sample, Track};
use benchctl::ledger::{Body, Ledger};
use benchctl::wire::Hash;
use benchctl::workspace::Workspace;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use crate::support::Scratch;

const HOSTILE: &str = "=a|<script>]]>";

/// Records `int8` against `fp32` on a night, after `edit` has had its way. Gives the id.
pub(crate) fn record(home: &Scratch, night: i64, edit: impl FnOnce(&mut Value)) -> String {
    let arm = |variant: &str, verdict| {
        json!({
            "name": format!("{variant}@cpu"), "variant": variant, "backend": "cpu", "passes": 9, "verdict": verdict,
            "options": {"threads": 1, "optimization": "all"}, "sources": [], "hash": Hash::of(variant.as_bytes()),
        })
    };
    let mut run = json!({
        "run": "r", "model": "m", "task": "embedding", "device": "local", "baseline": "fp32@cpu", "command": [],
        "arms": [arm("fp32", "baseline"), arm("int8", "faster")],
        "protocol": {"margin": 0.02, "replicates": 10, "warmup": 8, "loading": "fresh", "error_rate": 0.0125},
        "environment": {
            "benchctl": "0.1.0", "kind": "local", "runtime": "onnxruntime 1", "os": "Debian 13", "arch": "x86_64",
            "cpu": "One", "cores": 8, "cpu_features": [], "memory_bytes": (1i64 << 34) - night * 4096,
        },
    });
    let int8 = &mut run["arms"][1];
    int8["time"] = json!({"ratio": 0.5 + 0.001 * (night * 7 % 5) as f64, "low": null, "high": null});
    (int8["size_ratio"], int8["memory_ratio"]) = (json!(0.25), json!(0.4));
    int8["accuracy"] = json!({"cosine_min": 0.98, "max_abs_diff": 1e-7});
    edit(&mut run);
    let ledger = Ledger::new(&Workspace::find(Some(home.root())).unwrap());
    let at = jiff::Timestamp::from_second(1_790_000_000 + night * 86_400).unwrap();
    ledger.append(Body::Measurement(serde_json::from_value(run).unwrap()), at).unwrap().id.to_string()
}

pub(crate) fn steady(nights: i64) -> Scratch {
    let home = Scratch::new();
    for night in 0..nights {
        record(&home, night, |_| ());
    }
    home
}

pub(crate) fn slower(run: &mut Value) {
    run["arms"][1]["time"]["ratio"] = json!(0.6);
    run["environment"]["runtime"] = json!("onnxruntime 2");
}

pub(crate) fn regressions(home: &Scratch) -> Vec<String> {
    let ran = home.run(&["ledger", "gate", "--json"]);
    let found = ran.json()["regressions"].as_array().unwrap().clone();
    ran.exits(i32::from(!found.is_empty()));
    found.iter().map(|one| one["figure"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn each_kind_of_regression_fails_the_gate_and_no_gain_or_rounding_does() {
    for (place, value, expected) in [
        ("/time/ratio", json!(0.55), "time"),
        ("/time/ratio", json!(0.3), ""),
        ("/size_ratio", json!(0.26), "size"),
        ("/size_ratio", json!(0.2501), ""),
        ("/memory_ratio", json!(0.44), "memory"),
        ("/accuracy/cosine_min", json!(0.97), "cosine_min"),
        ("/accuracy/cosine_min", json!(0.999), ""),
        ("/accuracy/cosine_min", Value::Null, "cosine_min"),
        ("/accuracy/max_abs_diff", json!(4e-7), ""),
        ("/accuracy/max_abs_diff", json!(0.01), "max_abs_diff"),
        ("/verdict", json!("failed"), "failed"),
    ] {
        let home = steady(8);
        record(&home, 8, |run| *run["arms"][1].pointer_mut(place).unwrap() = value.clone());
        assert_eq!(regressions(&home).concat(), expected, "{place} = {value}");
    }
}

#[test]
fn a_regression_stays_red_and_is_a_step_with_its_cause() {
    let home = steady(12);
    let mut ids = Vec::new();
    for night in 12..20 {
        ids.push(record(&home, night, slower));
        assert_eq!(regressions(&home).len(), 1, "night {night}");
    }
    let ran = home.run(&["ledger", "trend"]).exits(0).says("20 entries; latest 0.60× the time");
    ran.says(&format!("§{}: time went from 0.50× to 0.60×", ids[0]))
        .says("Changed: runtime onnxruntime 1 → onnxruntime 2.");
}

#[test]
fn one_bad_night_is_no_step_and_hides_no_later_regression() {
    let home = steady(10);
    let id = record(&home, 10, |run| run["arms"][1]["time"]["ratio"] = json!(2.0));
    home.run(&["ledger", "gate"]).exits(1).says(&id).says("Nothing recorded changed.");
    record(&home, 11, |_| ());
    assert!(regressions(&home).is_empty());
    home.run(&["ledger", "trend"]).exits(0).says("no step");
    record(&home, 12, slower);
    assert_eq!(regressions(&home), ["time"]);
}

#[test]
fn short_and_stale_series_pass_and_are_named_but_age_clears_no_regression() {
    let home = steady(8);
    record(&home, 30, |run| run["environment"]["cpu"] = json!("Two"));
    let ran = home.run(&["ledger", "gate"]).exits(0).says("history is too short").says("(Two, threads=1)");
    ran.says("1 series not judged: not measured within 7 days");
    record(&home, 8, slower);
    home.run(&["ledger", "gate"]).exits(1);
    home.run(&["ledger", "gate", "--within", "30"]).exits(1);
    home.run(&["ledger", "gate", "--within", "7"]).exits(0).says("not measured within 7 days");
    home.run(&["ledger", "gate", "--model", "typo"]).exits(2).says("no series matches");
}

#[test]
fn an_arm_that_fails_before_it_reaches_its_gpu_stays_in_its_series() {
    let home = Scratch::new();
    record(&home, 0, |run| {
        run["arms"][1]["backend"] = json!("webgpu");
        run["environment"]["adapter"] = json!({"name": "G", "driver": "1", "api": "vulkan", "software": false});
    });
    record(&home, 1, |run| (run["arms"][1]["backend"], run["arms"][1]["verdict"]) = (json!("webgpu"), json!("failed")));
    assert_eq!(regressions(&home), ["failed"]);
}

#[test]
fn a_plot_keeps_text_as_text_and_spares_a_file_that_is_not_its_own() {
    let home = Scratch::new();
    record(&home, 0, |run| run["model"] = json!(format!("../{HOSTILE}")));
    let listed = home.run(&["ledger", "trend", "--arm", "int8", "--json"]).exits(0).json();
    let path = listed["series"][0]["plot"].as_str().unwrap();
    assert!(path.starts_with("reports/plots/trend-a-script-int8-cpu-"), "{path}");
    let svg = home.read(path);
    assert!(svg.starts_with("<!-- Generated by benchctl -->\n<svg") && svg.contains("&lt;script&gt;]]&gt;"), "{svg}");
    home.run(&["ledger", "trend"]).exits(0);
    home.write(path, "mine");
    home.run(&["ledger", "trend"]).exits(2).says("is not as benchctl wrote it");
    assert_eq!(home.read(path), "mine");
}

#[test]
fn an_export_has_a_row_for_each_standing_entry_and_arm() {
    let home = Scratch::new();
    let id = record(&home, 0, |run| {
        (run["title"], run["arms"][1]["accuracy"]["cosine_min"]) = (json!(HOSTILE), json!(-0.5));
    });
    home.run(&["ledger", "retract", &record(&home, 1, |_| ()), "wrong file"]).exits(0);
    let text = home.run(&["ledger", "export", "--format", "csv"]).exits(0).stdout;
    let rows: Vec<std::collections::HashMap<String, String>> =
        csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect();
    let cells = ["id", "title", "arm", "time_ratio", "cosine_min", "wer"].map(|name| &*rows[1][name]);
    assert_eq!((rows.len(), cells), (2, [&*id, &format!("'{HOSTILE}"), "int8@cpu", "0.5", "-0.5", ""]));
    let empty = Scratch::new().run(&["ledger", "export"]).exits(0).stdout;
    assert_eq!(empty.lines().collect::<Vec<_>>(), text.lines().take(1).collect::<Vec<_>>());

    let document = home.run(&["ledger", "export", "--json"]).exits(0).json();
    assert_eq!(document["rows"][1]["title"], HOSTILE);
    home.run(&["ledger", "export", "-o", "out/all.json"]).exits(0).says("Wrote 2 rows");
    assert_eq!(serde_json::from_str::<Value>(&home.read("out/all.json")).unwrap(), document);
    home.run(&["ledger", "export", "-o", "ledger/entries/all.json"]).exits(2).says("would damage");
    home.run(&["ledger", "export", "--format", "csv", "--json"]).exits(2).says("cannot print CSV");
}

#[test]
fn every_figure_of_accuracy_has_a_direction() {
    // The gate has the figures that the last four are changes of.
    let left_out = ["chunks", "positives", "top1_drop", "wer_rise", "ndcg_drop", "perplexity_ratio"];
    for metric in benchctl::analysis::metric::METRICS {
        assert_eq!(Measure::of_figure(metric).is_none(), left_out.contains(&metric.name), "{}", metric.name);
    }
}

/// `count` values around 0.5, with a relative spread of `noise`.
fn nights(random: &mut ChaCha8Rng, count: usize, noise: f64) -> Vec<f64> {
    let mut normal = || {
        let (radius, angle) = (1.0 - random.random::<f64>(), random.random::<f64>() * std::f64::consts::TAU);
        (-2.0 * radius.ln()).sqrt() * angle.cos()
    };
    (0..count).map(|_| 0.5 * (noise * normal()).exp()).collect()
}

fn track(measure: Measure, values: &[f64]) -> Track {
    Track { measure, samples: values.iter().map(|&value| Sample { value, doubtful: false }).collect(), accepted: None }
}

/// `history` nights and one more, whose time is multiplied by `step`. All four kinds of figure are noisy, which is the
/// hardest case for false alarms.
fn noisy(random: &mut ChaCha8Rng, history: usize, noise: f64, step: f64) -> Vec<Track> {
    let measures = [
        Measure::Time,
        Measure::Size,
        Measure::Memory,
        Measure::of_figure(benchctl::analysis::metric::COSINE_MIN).unwrap(),
    ];
    let mut tracks = measures.map(|measure| track(measure, &nights(random, history + 1, noise)));
    tracks[0].samples[history].value *= step;
    tracks.into()
}

fn is_red(ruling: &Ruling) -> bool {
    matches!(ruling, Ruling::Regressed(_))
}

fn rate(trials: usize, mut trial: impl FnMut() -> bool) -> f64 {
    (0..trials).filter(|_| trial()).count() as f64 / trials as f64
}

/// How many times the quick test's trials to run. The documented rates are those of 20.
fn effort() -> usize {
    std::env::var("BENCHCTL_TEST_EFFORT").map_or(1, |effort| effort.parse().unwrap())
}

#[test]
fn rates_of_the_gate_for_one_series() {
    let random = &mut ChaCha8Rng::seed_from_u64(1);
    for (history, least_of_small_steps) in [(5, 0.4), (10, 0.72), (30, 0.9)] {
        let mut judge = |step| gate::judge(&[noisy(random, history, 0.02, step)]).remove(0);
        let alarms = rate(4000 * effort(), || judge(1.0).iter().any(is_red));
        let [small, large] = [1.1, 1.25].map(|step| rate(500 * effort(), || is_red(&judge(step)[0])));
        println!("one series, {history} nights: false alarms {alarms:.4}, 10% step {small:.3}, 25% step {large:.3}");
        assert!(alarms <= 0.01 && small >= least_of_small_steps && large >= 0.97);
    }
    let steps = rate(4000 * effort(), || gate::levels(Measure::Time, &nights(random, 31, 0.02)).len() > 1);
    println!("false steps {steps:.4}");
    assert!(steps <= 0.002);
}

/// Among 200 steady series, five more step by 10% and five by 25%. Gives the share of nights with a false alarm, and of each
/// kind of step that was caught. Those that step have a noise of 2%.
fn among_200(history: usize, noise: impl Fn(&mut ChaCha8Rng) -> f64) -> [f64; 3] {
    let (random, trials, mut caught) = (&mut ChaCha8Rng::seed_from_u64(2), 60 * effort(), [0, 0]);
    let alarms = rate(trials, || {
        let mut all: Vec<_> = (0..10).map(|at| noisy(random, history, 0.02, [1.1, 1.25][at % 2])).collect();
        for _ in 0..200 {
            let noise = noise(random);
            all.push(noisy(random, history, noise, 1.0));
        }
        let rulings = gate::judge(&all);
        (0..10).for_each(|at| caught[at % 2] += usize::from(is_red(&rulings[at][0])));
        rulings[10..].iter().flatten().any(is_red)
    });
    let [small, large] = caught.map(|caught| caught as f64 / (5 * trials) as f64);
    println!("200 series, {history} nights: false alarms {alarms:.3}, 10% step {small:.3}, 25% step {large:.3}");
    [alarms, small, large]
}

#[test]
fn rates_of_the_gate_for_200_series() {
    let alarms = [(5, 0.1), (10, 0.25), (30, 0.5)].map(|(history, least_of_small_steps)| {
        let [alarms, small, large] = among_200(history, |_| 0.02);
        assert!(small >= least_of_small_steps && large >= 0.96);
        alarms
    });
    assert!(alarms.iter().sum::<f64>() / 3.0 <= 0.05);
}

#[test]
fn rates_of_the_gate_for_200_series_of_unlike_noise() {
    let alarms = [5, 10, 30].map(|history| {
        let [alarms, _, large] = among_200(history, |random| 0.005 * 10_f64.powf(random.random()));
        assert!(large >= 0.97);
        alarms
    });
    assert!(alarms.iter().sum::<f64>() / 3.0 <= 0.05);
}

/// Whether the gate is red on each night from `first` on.
fn nightly(values: &[f64], first: usize) -> impl Iterator<Item = bool> {
    (first..values.len()).map(|night| is_red(&gate::judge(&[vec![track(Measure::Time, &values[..=night])]])[0][0]))
}

#[test]
fn rates_of_staying_red() {
    let random = &mut ChaCha8Rng::seed_from_u64(3);
    let mut always = |levels: &[f64], first| {
        rate(200 * effort(), || {
            let values: Vec<_> = nights(random, levels.len(), 0.02).iter().zip(levels).map(|(a, b)| a * b).collect();
            nightly(&values, first).all(|is_red| is_red)
        })
    };
    let lasting = always(&[&[1.0; 5][..], &[1.25; 30]].concat(), 5);
    let after_a_stray = always(&[1.0, 1.0, 2.0, 1.0, 1.0, 2.0, 2.0, 2.0, 2.0], 5);
    let creeping = always(&Vec::from_iter((0..40).map(|night| 1.01_f64.powi(night))), 30);
    println!("red every night: lasting {lasting:.3}, after a stray {after_a_stray:.3}, creeping {creeping:.3}");
    assert!(lasting >= 0.97 && after_a_stray >= 0.97 && creeping >= 0.95);
}

#[test]
fn a_phone_that_regresses_does_not_hide_behind_its_twin() {
    let home = Scratch::new();
    for night in 0..8 {
        for (turn, device) in ["first", "second"].into_iter().enumerate() {
            record(&home, night * 2 + turn as i64, |run| {
                (run["run"], run["plan"], run["device"]) = (json!(night.to_string()), json!("p.toml"), json!(device));
                if (night, device) == (7, "first") {
                    slower(run);
                }
            });
        }
    }
    let found = home.run(&["ledger", "gate", "--json"]).exits(1).json()["regressions"].clone();
    assert_eq!((found.as_array().unwrap().len(), &found[0]["device"]), (1, &json!("first")));
}
