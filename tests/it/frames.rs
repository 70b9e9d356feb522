//! The frame-budget test: structure and rules, never speed.

use benchctl::onnx::slice::Slicer;
use benchctl::wire::DType::{Bool, F32};
use benchctl::wire::Described;
use serde_json::Value;

use crate::support::graphs::{self, Attr, Builder};
use crate::support::{Ran, Scratch, finding, number, with_gpu, with_hub, with_runtime};

fn run(scratch: &Scratch, top: &str, frames: &str, model: &str) -> Ran {
    scratch.write("plan.toml", format!("{top}protocol.time_limit = \"50ms\"\n[frames]\n{frames}\n{model}"));
    scratch.run(&["run", "plan.toml", "--json"])
}

#[track_caller]
fn slices(arm: &Value) -> u64 {
    arm["frames"]["sliced"]["slices"].as_u64().unwrap_or_else(|| panic!("it was not sliced: {arm}"))
}

#[test]
fn every_mode_has_its_figures_in_the_result_and_the_entry() {
    let Some(scratch) = with_runtime() else { return };
    let model = scratch.model("m", "", &[("chain", graphs::matmul_chain(8, 32))]);
    let arm = run(&scratch, "", "fps = 200\nslices = 4", &model).exits(0).arm("chain");
    for mode in ["blocking", "async", "sliced"] {
        let cost = &arm["frames"][mode];
        assert!(0.0 < number(&cost["median"]) && number(&cost["median"]) <= number(&cost["worst"]), "{arm}");
        assert_eq!(number(&cost["over_budget"]) > 0.0, number(&cost["worst"]) > 1.0);
    }
    assert_eq!((slices(&arm), arm["frames"]["sliced"]["frames"].as_u64().unwrap() % 4), (4, 0));
    assert!(number(&arm["frames"]["sliced"]["total"]) > 0.0 && arm["frames"]["async"].get("total").is_none());
    let entry = &scratch.entries()[0];
    assert_eq!((&entry["arms"][0]["frames"], number(&entry["protocol"]["fps"])), (&arm["frames"], 200.0));
    scratch.run(&["run", "plan.toml"]).exits(0).says("sliced: median").says("4 slices cost");
}

#[test]
fn subgraphs_skips_sequences_and_external_weights_survive_the_cuts() {
    let Some(scratch) = with_runtime() else { return };
    let branch = |op| Attr::Graph(Builder::new().node(op, &["early", "w"], &["r"]).output("r", F32, "4, 4"));
    let (model, data) = Builder::new()
        .input("x", F32, "4, 4")
        .initializer("w", &graphs::random(&[4, 4], 1.0, 1))
        .node("Add", &["chosen", "early"], &["y"])
        .node("Neg", &["w"], &["folded"])
        .node("MatMul", &["x", "folded"], &["early"])
        .node("SequenceConstruct", &["early", "x"], &["both"])
        .node("ConcatFromSequence", &["both"], &["joined"])
        .attr("axis", Attr::Int(0))
        .node("ReduceSum", &["joined"], &["sum"])
        .node("Cast", &["sum"], &["flag"])
        .attr("to", Attr::dtype(Bool))
        .node("If", &["flag"], &["chosen"])
        .attr("then_branch", branch("Mul"))
        .attr("else_branch", branch("Sub"))
        .output("y", F32, "4, 4")
        .output("joined", F32, "8, 4")
        .output("folded", F32, "4, 4")
        .bytes_with_external("weights.bin");
    scratch.write("weights.bin", data);
    let model = scratch.model("m", "", &[("knotty", model)]);
    // Seven nodes depend on the input, and a sequence cannot cross a cut.
    assert_eq!(slices(&run(&scratch, "", "modes = ['sliced']\nslices = 256", &model).exits(0).arm("knotty")), 6);
}

#[test]
fn slices_are_even_by_cost_and_hold_only_their_own_weights() {
    let mut model = Builder::new().input("v0", F32, "1, 256").output("v6", F32, "1, 256");
    for layer in 0..6 {
        let [from, to, weight] = [format!("v{layer}"), format!("v{}", layer + 1), format!("w{layer}")];
        model = match layer {
            0 | 1 => model.initializer(&weight, &graphs::random(&[256, 256], 1.0, 0)).node(
                "MatMul",
                &[&from, &weight],
                &[&to],
            ),
            _ => model.node("Relu", &[&from], &[&to]),
        };
    }
    let value = |index| Described { name: format!("v{index}"), dtype: F32, shape: vec![1, 256], fixed: vec![true; 2] };
    let slices = Slicer::new(&model.proto()).unwrap().slices(&(1..=6).map(value).collect::<Vec<_>>(), 2);
    let graphs = slices.iter().map(|slice| slice.graph.as_ref().unwrap());
    let held: Vec<(usize, Vec<_>)> = graphs
        .map(|graph| (graph.node.len(), graph.initializer.iter().map(|weight| weight.name()).collect()))
        .collect();
    assert_eq!(held, [(1, vec!["w0"]), (5, vec!["w1"])]);
}

#[test]
fn slices_that_give_other_outputs_get_no_figures() {
    let Some(scratch) = with_runtime() else { return };
    // The runtime seeds a random node by its place in the graph, which a cut changes.
    let noisy =
        Builder::new().input("x", F32, "64").node("Neg", &["x"], &["r"]).node("RandomUniformLike", &["r"], &["y"]);
    let model = scratch.model("m", "", &[("noisy", noisy.output("y", F32, "64").bytes())]);
    let arm = run(&scratch, "", "modes = ['sliced']", &model).exits(0).arm("noisy");
    assert!(arm.get("frames").is_none(), "{arm}");
    assert!(finding(&arm, "not-sliced").unwrap()["why"].as_str().unwrap().contains("another `y`"));
}

#[test]
fn the_requirement_binds_every_listed_mode_and_a_lone_arm() {
    let Some(scratch) = with_runtime() else { return };
    let model = |limit, variants: &[_]| scratch.model("m", &format!("require.frame_worst_max = {limit}"), variants);
    let both = [("a", graphs::add(1.0)), ("b", graphs::add(1.0))];
    let ran = run(&scratch, "", "modes = ['blocking', 'async']", &model("1e9", &both)).exits(0);
    let worst = ["blocking", "async"].map(|mode| number(&ran.arm("b")["frames"][mode]["worst"]));
    assert_eq!(number(&ran.arm("b")["requirements"][0]["value"]), worst[0].max(worst[1]));
    assert!(ran.arm("a").get("requirements").is_none() && ran.arm("b")["requirements"][1].is_null());

    run(&scratch, "", "modes = ['blocking']", &model("1e-12", &both[..1])).exits(1);
    scratch.run(&["run", "plan.toml"]).exits(1).says("FAILS");
    let uncut = run(&scratch, "", "", &model("1e9", &both[..1])).exits(1).arm("a");
    assert!(finding(&uncut, "not-sliced").is_some() && uncut["requirements"][0]["value"].is_null(), "{uncut}");
}

#[test]
fn mistakes_in_the_plan_are_named() {
    let scratch = Scratch::new();
    let model = scratch.model("m", "require.frame_worst_max = 1", &[("a", graphs::add(1.0))]);
    for (frames, words) in [
        ("fps = 0", "`fps` must be from 1 to 1000"),
        ("fps = nan", "`fps` must be from 1 to 1000"),
        ("modes = []", "names no mode"),
        ("modes = ['asynch']", "`async`"),
        ("modes = ['async', 'async']", "listed twice"),
        ("modes = ['async']\nslices = 3", "is for the mode `sliced`"),
        ("slices = 1", "`slices` must be from 2 to 256"),
    ] {
        run(&scratch, "", frames, &model).exits(2).says(words);
    }
    scratch.run_plan(&model).exits(2).says("`frame_worst_max` needs [frames]");
}

#[test]
fn minilm_runs_in_every_mode_on_the_cpu_and_the_gpu() {
    const MINILM: &str = "hf:Xenova/all-MiniLM-L6-v2/onnx/model.onnx";
    let Some(scratch) = with_hub(&[MINILM]).and_then(|_| with_gpu()) else { return };
    let model = format!("[models.m]\ndims = {{ sequence_length = 4 }}\nvariants.fp32 = \"{MINILM}\"\n");
    let ran = run(&scratch, "backends = ['cpu', 'webgpu']\n", "slices = 8", &model).exits(0);
    for arm in ["fp32@cpu", "fp32@webgpu"].map(|name| ran.arm(name)) {
        assert!(slices(&arm) == 8 && arm["frames"]["async"].is_object(), "{arm}");
    }
}
