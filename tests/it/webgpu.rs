//! The backend `webgpu`, on the software driver: structure and rules, never speed.

use benchctl::wire::DType::F32;
use serde_json::Value;

use crate::support::graphs::{self, Builder};
use crate::support::{Ran, Scratch, finding, number, with_gpu, with_hub};

const BOTH: &str = "backends = [\"cpu\", \"webgpu\"]\n";

fn run(scratch: &Scratch, top: &str, model: &str) -> Ran {
    scratch.write("plan.toml", format!("{top}[protocol]\nmargin = 0.5\ntime_limit = \"3s\"\n{model}"));
    scratch.run(&["run", "plan.toml", "--json"])
}

/// An arm's shares, which must be within 10% of an ordinary pass. `None` where they missed it, as on a busy machine,
/// and then the arm must say so.
#[track_caller]
pub(crate) fn shares(arm: &Value) -> Option<&Value> {
    let (shares, missed) = (arm.get("shares"), finding(arm, "shares-do-not-add-up"));
    match (shares, missed) {
        (Some(shares), None) => assert!(number(&shares["remainder"]).abs() <= 0.1, "{arm}"),
        (None, Some(missed)) => {
            assert!(number(&missed["remainder"]).abs() > 0.1, "{arm}");
            assert!(finding(arm, "transfer-bound").is_none() && finding(arm, "compute-bound").is_none(), "{arm}");
        }
        _ => panic!("it must have shares or say why not: {arm}"),
    }
    shares
}

#[test]
fn a_gpu_arm_agrees_with_the_cpu_and_its_entry_names_the_adapter() {
    let Some(scratch) = with_gpu() else { return };
    let ran = run(&scratch, BOTH, &scratch.model("m", "", &[("chain", graphs::matmul_chain(4, 64))])).exits(0);
    let (cpu, gpu) = (ran.arm("chain@cpu"), ran.arm("chain@webgpu"));
    assert!(number(&gpu["accuracy"]["max_abs_diff"]) < 1e-4);
    assert!(finding(&cpu, "software-gpu").is_some() && finding(&gpu, "software-gpu").is_some());
    // A process's memory leaves out the GPU's.
    assert!(gpu.get("memory_ratio").is_none());

    assert_eq!((number(&cpu["shares"]["compute"]), number(&cpu["shares"]["readback"])), (1.0, 0.0));
    if let Some(shares) = shares(&gpu) {
        let [upload, compute, readback, remainder] =
            ["upload", "compute", "readback", "remainder"].map(|key| number(&shares[key]));
        let whole = upload + compute + readback + remainder.max(0.0);
        assert!(compute > 0.0 && readback > 0.0 && (whole - 1.0).abs() < 1e-9, "{gpu}");
    }

    let adapter = &scratch.entries()[0]["environment"]["adapter"];
    assert!(
        adapter["name"].as_str().unwrap().contains("llvmpipe") && adapter["driver"].as_str().unwrap().contains("Mesa")
    );
    assert!(scratch.read("reports/measurements.md").contains("llvmpipe"));
}

#[test]
fn a_missing_adapter_or_provider_fails_its_own_arm_and_says_what_there_is() {
    let Some(mut scratch) = with_gpu() else { return };
    let model = scratch.model("m", "", &[("add", graphs::add(1.0))]);
    let ran = run(&scratch, "backends = [\"cpu\", \"webgpu\", \"coreml\", \"nnapi\"]\nadapter = \"Voodoo\"\n", &model)
        .exits(2);
    let error = |ran: &Ran, arm: &str| ran.arm(arm)["error"].as_str().unwrap().to_owned();
    assert!(error(&ran, "add@webgpu").contains("no GPU adapter matches `Voodoo`; there is: llvmpipe"));
    for arm in ["add@coreml", "add@nnapi"] {
        assert!(error(&ran, arm).contains("has no provider for") && error(&ran, arm).contains("CPU"));
    }
    assert_eq!(ran.arm("add@cpu")["verdict"], "baseline");

    scratch.env.extend(["VK_ICD_FILENAMES", "VK_DRIVER_FILES"].map(|name| (name.into(), "none.json".into())));
    assert!(error(&run(&scratch, BOTH, &model).exits(2), "add@webgpu").contains("there is no GPU adapter"));
}

#[test]
fn provider_options_are_checked_at_their_line_and_kept_in_the_entry() {
    let Some(scratch) = with_gpu() else { return };
    let model = scratch.model("m", "", &[("add", graphs::add(1.0))]);
    let variant = |options: &str| format!("{model}other = {{ from = \"add\", providers.webgpu = {{ {options} }} }}\n");
    run(&scratch, BOTH, &variant("preferedLayout = \"NCHW\"")).exits(2).says("did you mean `preferredLayout`?");
    run(&scratch, BOTH, &variant("validationMode = \"full\"")).exits(2).says("all arms share one WebGPU device");
    run(&scratch, "", &variant("preferredLayout = \"NCHW\"")).exits(2).says("not among the plan's `backends`");
    // Only the provider itself can refuse this, so the option reached it.
    let ran = run(&scratch, BOTH, &variant("preferredLayout = \"sideways\"")).exits(2);
    assert!(ran.arm("other@webgpu")["error"].as_str().unwrap().contains("sideways"));
    assert_eq!(ran.arm("other@webgpu")["options"]["provider"]["preferredLayout"], "sideways");
    assert!(ran.arm("other@cpu")["options"].get("provider").is_none() && ran.arm("add@webgpu").get("error").is_none());
}

#[test]
fn several_outputs_and_an_empty_one_come_back_from_the_gpu() {
    let Some(scratch) = with_gpu() else { return };
    let model = Builder::new()
        .input("x", F32, "3, 5")
        .input("nothing", F32, "0, 5")
        .node("Relu", &["x"], &["y"])
        .node("Neg", &["nothing"], &["none"])
        .node("Shape", &["y"], &["shape"])
        .output("y", F32, "3, 5")
        .output("none", F32, "0, 5")
        .output("shape", benchctl::wire::DType::I64, "2");
    let gpu = run(&scratch, BOTH, &scratch.model("m", "", &[("many", model.bytes())])).exits(0).arm("many@webgpu");
    assert!(gpu["accuracy"]["identical"] == true, "{gpu}");
    shares(&gpu);
}

#[test]
fn minilm_on_the_gpu_agrees_with_the_cpu_and_does_not_ping_pong() {
    const MINILM: &str = "hf:Xenova/all-MiniLM-L6-v2/onnx/model.onnx";
    let Some(scratch) = with_hub(&[MINILM]).and_then(|_| with_gpu()) else { return };
    let model = format!("[models.m]\ndims = {{ sequence_length = 6 }}\nvariants.fp32 = \"{MINILM}\"\n");
    scratch.write("plan.toml", format!("{BOTH}protocol.time_limit = \"1ms\"\n{model}"));
    let gpu = scratch.run(&["run", "plan.toml", "--json"]).exits(0).arm("fp32@webgpu");
    assert!(number(&gpu["accuracy"]["max_abs_diff"]) < 1e-4, "{gpu}");
    shares(&gpu);
    assert!(gpu["fallback"]["round_trips"] == 0 && number(&gpu["fallback"]["nodes"]["WebGpu"]) > 50.0, "{gpu}");
    assert!(finding(&gpu, "cpu-ping-pong").is_none() && finding(&gpu, "not-on-gpu").is_none(), "{gpu}");
}
