//! What is said of a GPU arm is what happened.

use benchctl::wire::DType::F32;

use crate::support::graphs::Builder;
use crate::support::{finding, with_gpu};

#[test]
fn an_arm_that_never_reached_the_gpu_has_no_shares() {
    let Some(scratch) = with_gpu() else { return };
    let model = Builder::new().input("x", F32, "4, 8").node("Hardmax", &["x"], &["y"]).output("y", F32, "4, 8");
    scratch.write("m.onnx", model.bytes());
    let backends = ["--backend", "cpu", "--backend", "webgpu"];
    let arm =
        scratch.run(&[&["compare", "m.onnx", "--time-limit", "1ms", "--json"], &backends[..]].concat()).arm("m@webgpu");
    assert!(finding(&arm, "not-on-gpu").is_some() && arm.get("shares").is_none(), "{arm}");
    for code in ["transfer-bound", "compute-bound", "too-small-for-gpu", "shares-do-not-add-up", "transfers-hidden"] {
        assert!(finding(&arm, code).is_none(), "{arm}");
    }
}
