//! `benchctl tune`, on a small model with one sensitive node.

use benchctl::wire::DType;
use serde_json::json;

use crate::recipes::write_rows;
use crate::support::rig::with_rig;
use crate::support::{QUICK, Ran, Scratch, graphs, with_quantizer};

const WIDTH: usize = 256;

/// Six MatMuls. The fourth has one row of weights so large that eight bits lose the others, and that row is fed zero.
fn model() -> Vec<u8> {
    let mut model = graphs::Builder::new().input("h0", DType::F32, "1, 256").output("h6", DType::F32, "1, 256");
    for layer in 0..6 {
        let random = graphs::random(&[WIDTH, WIDTH], (3.0 / WIDTH as f64).sqrt(), layer);
        let values = random.values().enumerate().map(|(at, value)| match layer {
            2 if at % WIDTH == 0 => 0.0,
            3 if at < WIDTH => 8.0,
            _ => value,
        });
        let (name, weights) = (format!("w{layer}"), graphs::tensor(DType::F32, &[WIDTH, WIDTH], values));
        model = model.initializer(&name, &weights).node(
            "MatMul",
            &[&format!("h{layer}"), &name],
            &[&format!("h{}", layer + 1)],
        );
    }
    model.bytes()
}

fn write_plan(scratch: &Scratch, keys: &str) {
    scratch.write("plans/fp32.onnx", model());
    write_rows(scratch, "plans/rows", 0..24, WIDTH);
    scratch
        .write("plans/plan.toml", format!("{QUICK}[models.m]\ninputs = 'rows'\n{keys}\nvariants.fp32 = 'fp32.onnx'\n"));
}

fn tune(scratch: &Scratch, more: &[&str]) -> Ran {
    scratch.run(&[&["tune", "plans/plan.toml", "-o", "out", "--json"], more].concat())
}

const SMALLEST: &str = "choose = 'size'\nrequire = { cosine_min = 0.998 }";

#[test]
fn the_one_sensitive_node_is_kept_and_the_plan_makes_the_same_bytes_again() {
    let Some(mut scratch) = with_quantizer() else { return };
    write_plan(&scratch, SMALLEST);
    let ran = tune(&scratch, &[]).exits(0);
    let tuned = &ran.json()["tuned"][0];
    assert_eq!(tuned["recipe"]["keep"], json!(["MatMul_3"]), "{tuned}");
    assert_eq!(tuned["inputs"], json!({ "calibration": 4, "search": 10, "confirmation": 10 }));
    assert!(tuned["sensitivity"][0]["node"] == "MatMul_3" && ran.result()["inputs"]["count"] == 10, "{tuned}");
    assert!(ran.result()["choice"]["arm"] == "tuned@cpu" && scratch.entries().len() == 1);
    let page = scratch.read(&format!("reports/runs/{}/report.html", scratch.entries()[0]["run"].as_str().unwrap()));
    assert!(page.contains("every candidate") && page.contains("the nodes that cost the most accuracy"));

    // A second search finds every score in the cache, and may replace its own files.
    assert!(!tune(&scratch, &["--no-record"]).exits(0).stderr.contains("trying") && scratch.entries().len() == 1);
    let written = std::fs::read(scratch.path("out/m.onnx")).unwrap();
    scratch.write("out/m.onnx", graphs::add(1.0));
    tune(&scratch, &[]).exits(2).says("out/m.onnx is not as benchctl wrote it");

    // Only the quantizer itself is taken from the usual cache.
    let usual = dirs::cache_dir().unwrap().join("benchctl");
    let usual = std::env::var_os("BENCHCTL_CACHE").map_or(usual, Into::into);
    std::fs::create_dir(scratch.path("cache")).unwrap();
    #[cfg(unix)]
    std::os::unix::fs::symlink(usual.join("python"), scratch.path("cache/python")).unwrap();
    scratch.env.push(("BENCHCTL_CACHE".into(), scratch.path("cache").display().to_string()));
    scratch.run(&["quantize", "out/m.toml", "-o", "again.onnx"]).exits(0).says("quantizing to");
    assert!(std::fs::read(scratch.path("again.onnx")).unwrap() == written);
}

#[test]
fn an_impossible_floor_writes_no_model_and_shows_the_nearest() {
    let Some(scratch) = with_quantizer() else { return };
    write_plan(&scratch, "require = { max_abs_diff_max = 1e-12, size_max = 0.1 }");
    let json = tune(&scratch, &[]).exits(1).json();
    assert!(
        json["tuned"][0]["file"].is_null() && json["tuned"][0]["nearest"]["recipe"]["quantize"] == "fp16",
        "{json}"
    );
    assert!(scratch.path("out").read_dir().unwrap().count() == 0 && scratch.entries().is_empty());
    scratch.run(&["tune", "plans/plan.toml", "-o", "out"]).exits(1).says("The nearest was fp16");
}

#[test]
fn a_failed_confirmation_writes_no_model() {
    let Some(scratch) = with_quantizer() else { return };
    write_plan(&scratch, "choose = 'size'\nrequire = { max_abs_diff_max = 10 }");
    tune(&scratch, &[]).exits(0);
    let run = scratch.entries()[0]["run"].as_str().unwrap().to_owned();
    let held_out = scratch.read(&format!("reports/runs/{run}/inputs.csv"));
    let name = held_out.lines().nth(1).unwrap().split(',').nth(3).unwrap().rsplit('/').next().unwrap();
    scratch.write(&format!("plans/rows/{name}"), graphs::npy(&graphs::random(&[1, WIDTH], 1000.0, 1), [1, WIDTH]));
    std::fs::remove_dir_all(scratch.path("out")).unwrap();
    let tuned = &tune(&scratch, &[]).exits(1).json()["tuned"][0];
    assert!(tuned["reason"].as_str().unwrap().contains("failed max_abs_diff_max in the confirmation"), "{tuned}");
    assert!(tuned["nearest"].is_object() && !scratch.path("out/m.onnx").exists());
}

#[test]
fn what_cannot_be_tuned_is_refused_with_the_cause() {
    let Some(scratch) = with_quantizer() else { return };
    write_plan(&scratch, "require = { size_max = 0.5 }");
    tune(&scratch, &[]).exits(2).says("needs a floor on accuracy");
    write_plan(&scratch, SMALLEST);
    tune(&scratch, &["--model", "n"]).exits(2).says("unknown model `n`");
    scratch.run(&["tune", "plans/plan.toml", "-o", "plans/fp32.onnx"]).exits(2).says("is a file");
    for copy in 11..24 {
        std::fs::copy(scratch.path("plans/rows/0.npy"), scratch.path(&format!("plans/rows/{copy}.npy"))).unwrap();
    }
    tune(&scratch, &[]).exits(2).says("11 different inputs are too few to split");
    scratch.write("m.onnx", model());
    scratch.run(&["quantize", "m.onnx", "--to", "int8-dynamic", "-o", "plans/fp32.onnx"]).exits(0);
    tune(&scratch, &[]).exits(2).says("the model is quantized already");
}

#[test]
fn for_sentis_only_weights_are_narrowed() {
    let Some(scratch) = with_quantizer() else { return };
    write_plan(&scratch, SMALLEST);
    scratch.write("plans/plan.toml", format!("backends = ['sentis-cpu']\n{}", scratch.read("plans/plan.toml")));
    let json = tune(&scratch, &[]).exits(0).json();
    let tried =
        Vec::from_iter(json["tuned"][0]["tried"].as_array().unwrap().iter().map(|trial| &trial["recipe"]["quantize"]));
    assert_eq!(tried, ["weights-u8", "weights-f16"]);
    assert!(scratch.read("out/m.toml").contains("sentis-cpu"));
}

#[test]
fn the_survivors_are_timed_and_confirmed_on_a_phone() {
    let Some(scratch) = with_quantizer().and_then(|_| with_rig()) else { return };
    write_plan(&scratch, SMALLEST);
    let ran = tune(&scratch, &["--device", "one"]).exits(0);
    assert!(
        ran.result()["device"] == "one"
            && ran.arm("tuned")["parity"].is_object()
            && scratch.path("out/m.onnx").exists()
    );
}
