//! Requirements that have no evidence, and broken arms.

use benchctl::wire::DType::{F32, I64};
use serde_json::{Value, json};

use crate::support::graphs::{Attr, Builder, add, npy, tensor};
use crate::support::{QUICK, Scratch, finding, number, with_gpu, with_runtime};

fn keys(arm: &Value, holds: bool) -> Vec<&str> {
    let checks = arm["requirements"].as_array().unwrap().iter();
    checks.filter(|check| check["holds"] == holds).map(|check| check["key"].as_str().unwrap()).collect()
}

#[test]
fn an_arm_that_gives_nan_is_broken_and_nothing_holds_for_it() {
    let Some(home) = with_runtime() else { return };
    let arms = [("a", add(1.0)), ("b", add(f32::NAN))];
    let arm = home.run_plan(&home.model("m", "require = { time_max = 100, size_max = 2 }", &arms)).exits(1).arm("b");
    assert_eq!((&arm["verdict"], arm.get("time")), (&json!("broken"), None));
    assert_eq!(keys(&arm, false), ["time_max", "size_max"]);
    home.run(&["compare", "a.onnx", "b.onnx", "--time-limit", "1ms"]).exits(1).says("b is broken: it gives NaN");
}

#[test]
fn nan_counts_only_where_the_baseline_has_a_number() {
    let Some(home) = with_runtime() else { return };
    let plus = |values: [f64; 4]| {
        let model = Builder::new().input("x", F32, "4").initializer("k", &tensor(F32, &[4], values));
        model.node("Add", &["x", "k"], &["y"]).output("y", F32, "4").bytes()
    };
    let masked = [f64::NEG_INFINITY, 0.0, 0.0, 0.0];
    let arms = [("a", plus(masked)), ("same", plus(masked)), ("worse", plus([f64::NAN; 4]))];
    let ran = home.run_plan(&home.model("m", "", &arms)).exits(1);
    assert_eq!([ran.arm("same")["verdict"] == "broken", ran.arm("worse")["verdict"] == "broken"], [false, true]);
}

#[test]
fn an_arm_that_never_reached_its_gpu_has_no_verdict_in_its_name() {
    let Some(home) = with_gpu() else { return };
    home.write(
        "m.onnx",
        Builder::new().input("x", F32, "4, 8").node("Hardmax", &["x"], &["y"]).output("y", F32, "4, 8").bytes(),
    );
    let ran =
        home.run(&["compare", "m.onnx", "--backend", "cpu", "--backend", "webgpu", "--time-limit", "1s", "--json"]);
    let arm = ran.exits(1).arm("m@webgpu");
    assert_eq!((&arm["verdict"], arm.get("time")), (&json!("broken"), None));
}

#[test]
fn a_requirement_on_accuracy_needs_inputs_or_leave_to_make_them_up() {
    let Some(home) = with_runtime() else { return };
    let arms = [("a", add(1.0)), ("b", add(1.0))];
    let plan = |keys: &str| home.run_plan(&home.model("m", keys, &arms));
    plan("require = { cosine_min = 0.99 }").exits(2).says("made-up inputs").says("inputs = \"random\"");
    assert!(home.entries().is_empty());
    let allowed = plan("inputs = 'random'\nrequire = { cosine_min = 0.99 }").exits(0);
    assert_eq!(
        (keys(&allowed.arm("b"), true), &allowed.result()["inputs"]["random"]),
        (vec!["cosine_min"], &json!(true))
    );
    plan("feed = { x = 2 }\nrequire = { cosine_min = 0.99 }").exits(0);
    plan("require = { size_max = 1 }").exits(0);
}

#[test]
fn a_floor_on_iou_forbids_lost_boxes_unless_the_plan_allows_them() {
    let Some(home) = with_runtime().map(|home| home.with_case("half-the-boxes")) else { return };
    let arm = home.run(&["run", "plan.toml", "--json"]).exits(1).arm("b");
    assert_eq!((keys(&arm, true), keys(&arm, false)), (vec!["iou_min", "extra_max"], vec!["missed_max"]));
    home.write("plan.toml", home.read("plan.toml").replace("iou_min = 0.9", "iou_min = 0.9, missed_max = 5"));
    home.run(&["run", "plan.toml"]).exits(0);
}

#[test]
fn a_setting_that_the_runtime_would_ignore_is_refused() {
    let Some(home) = with_runtime() else { return };
    let model = home.model("m", "", &[("a", add(1.0))]);
    let with = |config: &str| home.run_plan(&format!("{model}b = {{ from = 'a', config = {{ {config} }} }}\n"));
    with("'session.disable_prepaking' = 1")
        .exits(2)
        .says("did you mean `session.disable_prepacking`?")
        .says("plan.toml:");
    with("disable_prepacking = 1").exits(2).says("did you mean `session.disable_prepacking`?");
    with("'session.disable_prepacking' = 'true'").exits(2).says("takes \"0\" or \"1\"");
    with("'engine.go_faster' = 1").exits(2).says("has no setting `engine.go_faster`");
    // In no list of ours, but the runtime knows it.
    with("'session.use_ort_model_bytes_for_initializers' = 0").exits(0);
}

/// An `.npy` file of f32 `[rows, 4]`.
fn save_rows(home: &Scratch, name: &str, rows: usize) {
    let values = tensor(F32, &[rows, 4], (0..rows * 4).map(|at| (at % 7) as f64 / 7.0));
    home.write(name, npy(&values, [rows, 4]));
}

#[test]
fn the_largest_input_is_timed_and_an_arm_that_it_slows_is_never_faster() {
    let Some(home) = with_runtime() else { return };
    let ending = |model: Builder| {
        let names = ["t0", "t1", "t2", "t3", "t4", "t5"];
        let model = names.windows(2).fold(model, |model, pair| model.node("Tanh", &[pair[0]], &[pair[1]]));
        model.node("ReduceMean", &["t5"], &["y"]).attr("keepdims", Attr::Int(0)).output("y", F32, "").bytes()
    };
    let start = Builder::new().input("x", F32, "n, 4");
    let linear =
        start.clone().initializer("wide", &tensor(I64, &[2], [1.0, 32.0])).node("Tile", &["x", "wide"], &["t0"]);
    let square = start.node("Transpose", &["x"], &["xt"]).node("MatMul", &["x", "xt"], &["t0"]);
    (0..24).for_each(|at| save_rows(&home, &format!("in/{at:02}.npy"), if at == 23 { 2000 } else { 24 }));
    let model = home.model(
        "m",
        "inputs = 'in'\nrequire = { time_max = 2 }",
        &[("linear", ending(linear)), ("square", ending(square))],
    );
    home.write("plan.toml", format!("{}{model}", QUICK.replace("0.5", "0.02").replace("1s", "20s")));
    let ran = home.run(&["run", "plan.toml", "--json"]).exits(1);
    let arm = ran.arm("square");
    assert_ne!(arm["verdict"], "faster");
    // A busy machine may leave too few replicates for an interval, and then there is no verdict to take back.
    assert!(
        finding(&arm, "total-disagrees")
            .map_or(arm["time"]["high"].as_f64().is_none_or(|high| high > 2.0), |found| number(&found["total"]) > 2.0),
        "{arm}"
    );
    let samples = home.read(&format!("reports/runs/{}/samples.csv", ran.result()["run"].as_str().unwrap()));
    assert!(samples.contains("in/23.npy"));
}
