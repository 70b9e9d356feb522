//! `benchctl stage` and kind `player`, with the probe's real core as a child process.

use benchctl::wire::DType;
use serde_json::{Value, json};

use crate::support::graphs::{self, Builder};
use crate::support::mono::stand_in;
use crate::support::{Ran, Scratch, finding, number, with_runtime};

/// A project in which `a` adds 1 and `b` adds 3 are staged. `top` starts the plan.
fn staged(top: &str) -> Option<Scratch> {
    let home = stand_in().and(with_runtime())?;
    home.write("My Game/Assets/keep", "");
    home.write("My Game/ProjectSettings/ProjectVersion.txt", "");
    let model = home.model("m", "", &[("a", graphs::add(1.0)), ("b", graphs::add(3.0))]);
    home.write("plan.toml", format!("{top}\n[protocol]\ntime_limit = '30s'\n{model}"));
    stage(&home).exits(0).says("Staged 2 models and the probe").says("-projectPath 'My Game'");
    Some(home)
}

fn stage(home: &Scratch) -> Ran {
    home.run(&["stage", "plan.toml", "--project", "My Game"])
}

/// `words` are the stand-in's.
fn run(home: &Scratch, words: &str) -> Ran {
    let start = ["mono", stand_in().unwrap().to_str().unwrap(), "-staged", "../My Game/Assets/Benchctl/staged.json"]
        .map(String::from);
    play(home, json!([start.to_vec(), words.split(' ').map(String::from).collect()].concat()), "")
}

fn play(home: &Scratch, command: Value, keys: &str) -> Ran {
    let env = "env = { LANG = 'de_DE.UTF-8', LC_ALL = 'de_DE.UTF-8' }";
    home.write("devices/game.toml", format!("kind = 'player'\ncommand = {command}\n{env}\n{keys}"));
    home.run(&["run", "plan.toml", "--device", "game", "--json"])
}

const CPU: &str = "backends = ['sentis-cpu']";

#[test]
fn ratio_and_accuracy_come_out_right_in_real_time_under_a_decimal_comma() {
    let Some(home) = staged(CPU) else { return };
    let b = run(&home, "m/a=2000:1 m/b=1000:3").exits(0).arm("b");
    assert!(b["verdict"] == "faster" && (number(&b["best"]["ratio"]) - 0.5).abs() < 0.05, "{b}");
    assert!((number(&b["accuracy"]["max_abs_diff"]) - 2.0).abs() < 1e-6 && b["parity"]["max_abs_diff"] == 0.0, "{b}");
    let entry = &home.entries()[0];
    assert!(entry["arms"].as_array().unwrap().iter().all(|arm| finding(arm, "stand-in").is_some()));
    let environment = &entry["environment"];
    assert_eq!(
        [&environment["kind"], &environment["player"], &environment["runtime"]],
        ["player", "build", "stand-in 1,5"]
    );
    home.run(&["ledger", "verify"]).exits(0);
}

#[test]
fn shares_frames_garbage_and_fallback_are_exact_even_through_a_lossy_log() {
    let Some(home) = staged("backends = ['sentis-gpu-compute', 'sentis-gpu-pixel']\n[frames]\nfps = 100\nslices = 2")
    else {
        return;
    };
    let ran = run(&home, "-counted -lossy -editor m/a=40000:1 m/b=10000:3").exits(0);
    let (a, pixel) = (ran.arm("a@sentis-gpu-compute"), ran.arm("b@sentis-gpu-pixel"));
    let close = |value: &Value, expected: f64| {
        assert!((number(value) - expected).abs() < 1e-6, "{value} for {expected} in {a}")
    };
    close(&pixel["time"]["ratio"], 0.25);
    [("upload", 0.1), ("compute", 0.7), ("readback", 0.2)]
        .iter()
        .for_each(|(phase, share)| close(&a["shares"][phase], *share));
    close(&a["frames"]["blocking"]["worst"], 4.0);
    close(&a["frames"]["async"]["worst"], 0.8);
    close(&a["frames"]["sliced"]["latency"], 4.8);
    assert_eq!(a["frames"]["blocking"]["garbage"], json!({ "mean_bytes": 96, "worst_bytes": 96 }));
    assert_eq!(finding(&a, "cpu-ping-pong").unwrap()["operators"], json!(["Compress", "NonZero"]));
    assert_eq!(finding(&a, "heavy-fallback").unwrap()["operators"], json!(["MatMul"]));
    assert!(finding(&pixel, "not-measured").unwrap()["message"].as_str().unwrap().contains("not checked"));
    assert!(finding(&pixel, "transfers-hidden").is_some() && finding(&pixel, "in-editor").is_some());
    assert_eq!(ran.result()["environment"]["player"], "editor");
}

#[test]
fn selecting_boxes_is_a_round_trip_on_gpu_compute_too() {
    let Some(home) = staged("backends = ['sentis-gpu-compute']") else { return };
    let a = run(&home, "-counted -layers Add,NonMaxSuppression,Add,NonZero,NonMaxSuppression m/a=2000:1 m/b=1000:3")
        .arm("a");
    let trips = finding(&a, "cpu-ping-pong").unwrap();
    assert_eq!((&trips["round_trips"], &trips["operators"]), (&json!(3), &json!(["NonMaxSuppression", "NonZero"])));
}

#[test]
fn an_import_that_computes_something_else_fails_the_last_gate() {
    let Some(home) = staged(CPU) else { return };
    let ran = run(&home, "-counted m/a=2000:1 m/b=1000:4").exits(1);
    let gate = |arm| ran.arm(arm)["requirements"][0].clone();
    assert_eq!(
        [&gate("b")["key"], &gate("a")["holds"], &gate("b")["holds"]],
        [&json!("parity_error_max"), &json!(true), &json!(false)]
    );
}

#[test]
fn a_player_with_other_models_is_refused() {
    let Some(home) = staged(CPU) else { return };
    let plan = home.read("plan.toml");
    home.write("b.onnx", graphs::add(5.0));
    run(&home, "m/a=1:1 m/b=1:5").exits(2).says("the player's m/b was built from a file with the hash");
    stage(&home).exits(0);
    assert_eq!(std::fs::read_dir(home.path("My Game/Assets/Benchctl/Models")).unwrap().count(), 2);
    home.write("plan.toml", plan + "c = 'a.onnx'");
    run(&home, "m/a=1:1").exits(2).says("does not hold the model m/c");
    assert!(home.entries().is_empty());
}

#[test]
fn a_crash_or_hang_costs_one_arm_and_a_silent_player_is_stopped() {
    let Some(home) = staged(CPU) else { return };
    run(&home, "-counted m/a=1000:1 m/b=crash:3").exits(2).says("crashed (exit status: 7)");
    home.write("plan.toml", home.read("plan.toml").replace("[protocol]", "[protocol]\nstep_timeout = '2s'"));
    run(&home, "-counted m/a=1000:1 m/b=hang:3").exits(2).says("longer than step_timeout");
    assert_eq!(home.entries().len(), 2);
    play(&home, json!(["sh", "-c", "echo no display; exit 1"]), "").exits(2).says("its last line was `no display`");
    play(&home, json!(["sh", "-c", "sleep 600 & echo $! >pid; wait"]), "timeout = '1s'")
        .exits(2)
        .says("silent for its `timeout` of 1s");
    let state = std::fs::read_to_string(format!("/proc/{}/stat", home.read("devices/pid").trim()));
    assert!(state.is_err() || state.unwrap().contains(") Z "));
    play(&home, json!(["./missing"]), "").exits(2).says("cannot start the player");
}

#[test]
fn what_the_probe_cannot_run_is_refused_before_the_build() {
    let Some(home) = staged("backends = ['sentis-gpu-compute']") else { return };
    run(&home, "-nographics").exits(2).says("turns off `sentis-gpu-compute`");
    home.run(&["run", "plan.toml"]).exits(2).says("needs a device of the kind `player`");
    home.run(&["stage", "plan.toml", "--project", "."]).exits(2).says("not a Unity project");
    let (plan, list) = (home.read("plan.toml"), home.read("My Game/Assets/Benchctl/staged.json"));
    for (from, to, words) in [
        ("baseline", "task = 'stream'\ninputs = 'a.wav'\nbaseline", "cannot run the task `stream`"),
        ("'sentis-gpu-compute'", "'sentis-cpu', 'cpu'", "cannot take turns"),
        ("'sentis-gpu-compute'", "'cpu'", "none of the plan's backends is Sentis's"),
        ("\"b.onnx\"", "{ path = 'b.onnx', threads = 2 }", "Sentis would ignore them"),
    ] {
        home.write("plan.toml", plan.replace(from, to));
        stage(&home).exits(2).says(words);
    }
    home.write("plan.toml", plan);
    home.write(
        "b.onnx",
        Builder::new().input("x", DType::F32, "1, 4").node("Det", &["x"], &["y"]).output("y", DType::F32, "").bytes(),
    );
    stage(&home).exits(1).says("b.onnx: needs-source").says("Nothing was staged");
    assert_eq!(home.read("My Game/Assets/Benchctl/staged.json"), list);
}

#[test]
fn external_data_is_inlined_and_quantizing_is_left_to_sentis() {
    let Some(home) = staged(CPU) else { return };
    let weights = graphs::tensor(DType::F32, &[2, 2], [1.0, 0.0, 0.0, 1.0]);
    let model =
        Builder::new().input("x", DType::F32, "1, 2").initializer("w", &weights).node("MatMul", &["x", "w"], &["y"]);
    let model = model.output("y", DType::F32, "1, 2");
    let (graph, data) = model.clone().bytes_with_external("w.bin");
    home.write("a.onnx", graph);
    home.write("w.bin", data);
    home.write("plan.toml", home.read("plan.toml").replace("\"b.onnx\"", "{ from = 'a', quantize = 'weights-u8' }"));
    let staged = home.run(&["stage", "plan.toml", "--project", "My Game", "--json"]).exits(0).json()["staged"].clone();
    assert_eq!((&staged["m/b"]["file"], &staged["m/b"]["quantize"]), (&staged["m/a"]["file"], &json!("weights-u8")));
    let file = format!("My Game/Assets/Benchctl/Models/{}", staged["m/a"]["file"].as_str().unwrap());
    assert_eq!(std::fs::read(home.path(&file)).unwrap(), model.bytes());
    assert_eq!(run(&home, "-counted m/a=1000:0 m/b=1000:0").exits(0).arm("b")["size_ratio"], 0.25);
    assert!(home.read("reports/measurements.md").contains("quantized by Sentis"));
}
