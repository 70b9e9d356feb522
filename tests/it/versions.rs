//! Two versions of ONNX Runtime in one comparison, and its own format.

use crate::litert::with_models;
use crate::support::{graphs, number, with_runtime};

#[test]
fn each_arm_runs_on_its_own_version_and_reports_it() {
    let Some(scratch) = with_runtime() else { return };
    let model = scratch.model("m", "dims = { batch = 64 }", &[("new", graphs::matmul_chain(8, 512))]);
    let ran = scratch
        .run_plan(&format!(
            "{model}old = {{ from = 'new', runtime = '1.23.2' }}\nsame = {{ from = 'new', runtime = '1.32.0' }}"
        ))
        .exits(0);
    let versions = ["new", "old", "same"].map(|arm| ran.arm(arm)["runtime"].clone());
    assert_eq!(versions, ["onnxruntime 1.32.0", "onnxruntime 1.23.2", "onnxruntime 1.32.0"]);
    let old = ran.arm("old");
    assert!(number(&old["accuracy"]["max_abs_diff"]) < 1e-4 && old["operators"]["shares"].is_object(), "{old}");
    // Its memory is its own process's, which holds the weights.
    assert!(old["time"].is_object() && number(&old["clock"]["peak_mb"]) > 8.0, "{old}");

    scratch.write("empty.so", "no library");
    let ran = scratch.run_plan(&format!("{model}bad = {{ from = 'new', runtime = 'empty.so' }}")).exits(2);
    assert!(
        ran.arm("bad")["error"].as_str().unwrap().contains("cannot load ONNX Runtime")
            && ran.arm("new")["error"].is_null()
    );
    scratch.run_plan(&format!("{model}old = {{ from = 'new', runtime = '1.20.0' }}")).exits(2).says("from 1.23 on");
}

#[test]
fn an_ort_file_runs() {
    let Some(scratch) = with_models(with_runtime()) else { return };
    let ran =
        scratch.run(&["compare", "conv.ort", "conv.onnx", "--dim", "batch=2", "--time-limit", "1s", "--json"]).exits(0);
    assert!(number(&ran.result()["arms"][1]["accuracy"]["max_abs_diff"]) < 1e-5);
    assert!(!ran.stdout.contains("not-measured"), "{}", ran.stdout);
}
