//! Where the time goes: structure and rules, never speed.

use benchctl::wire::DType::{Bool, F32};
use serde_json::{Value, json};

use crate::support::graphs::{self, Attr, Builder};
use crate::support::{QUICK, Scratch, finding, number, with_gpu, with_runtime};

/// `x`, then each of these operators in turn. A MatMul has weights of its own.
fn chain(operators: &[&str]) -> Vec<u8> {
    let mut model = Builder::new().input("v0", F32, "4, 16");
    for (index, &operator) in operators.iter().enumerate() {
        let (from, to, weights) = (format!("v{index}"), format!("v{}", index + 1), format!("w{index}"));
        model = match operator {
            "MatMul" => model.initializer(&weights, &graphs::random(&[16, 16], 1.0, index as u64)).node(
                operator,
                &[&from, &weights],
                &[&to],
            ),
            _ => model.node(operator, &[&from], &[&to]),
        };
    }
    model.output(&format!("v{}", operators.len()), F32, "4, 16").bytes()
}

fn on_gpu(scratch: &Scratch, operators: &[&str], status: i32) -> Value {
    let model = scratch.model("m", "", &[("chain", chain(operators))]);
    scratch.write("plan.toml", format!("backends = [\"webgpu\"]\nprotocol.time_limit = \"1ms\"\n{model}"));
    scratch.run(&["run", "plan.toml", "--json"]).exits(status).arm("chain")
}

#[test]
fn a_cpu_arm_has_operator_shares_that_count_a_subgraph_once_and_leave_no_file() {
    let Some(mut scratch) = with_runtime() else { return };
    let branch = |operator| Attr::Graph(Builder::new().node(operator, &["h"], &["z"]).output("z", F32, "128, 128"));
    let model = Builder::new()
        .input("x", F32, "128, 128")
        .input("flag", Bool, "")
        .node("MatMul", &["x", "x"], &["h"])
        .node("If", &["flag"], &["y"])
        .attr("then_branch", branch("Softmax"))
        .attr("else_branch", branch("Erf"))
        .output("y", F32, "128, 128");
    std::fs::create_dir(scratch.path("temp")).unwrap();
    scratch.env.push(("TMPDIR".into(), scratch.path("temp").display().to_string()));
    let arm = scratch.run_plan(&scratch.model("m", "feed.flag = true", &[("if", model.bytes())])).exits(0).arm("if");
    let shares = arm["operators"]["shares"].as_object().unwrap();
    assert!(shares.len() == 2 && shares.contains_key("MatMul") && shares.contains_key("Softmax"), "{arm}");
    assert!((shares.values().map(number).sum::<f64>() - 1.0).abs() < 1e-9);
    assert!(arm.get("fallback").is_none() && arm.get("new_shape_ratio").is_none(), "{arm}");
    assert_eq!(scratch.entries()[0]["arms"][0]["operators"], arm["operators"]);
    let names = |folder| std::fs::read_dir(scratch.path(folder)).unwrap().map(|file| file.unwrap().file_name());
    assert!(!names("temp").chain(names(".")).any(|name| name.to_string_lossy().contains("profile")));
    scratch.run(&["run", "plan.toml"]).exits(0).says("Softmax").says("on a CPU there is no transfer");
}

#[test]
fn hardmax_between_matmuls_is_named_as_the_cause_of_ping_pong() {
    let Some(scratch) = with_gpu() else { return };
    let arm = on_gpu(&scratch, &["MatMul", "Hardmax"].repeat(3), 0);
    // The last Hardmax gives the output, so its copy is at the edge.
    let expected = json!({ "round_trips": 2, "causes": ["Hardmax"], "nodes": { "CPU": 3, "WebGpu": 3 }, "on_cpu": { "Hardmax": 3 } });
    assert_eq!(arm["fallback"], expected, "{arm}");
    assert!(finding(&arm, "cpu-ping-pong").unwrap()["message"].as_str().unwrap().contains("to run Hardmax"));
    assert!(arm.get("operators").is_none() && finding(&arm, "compute-bound").is_none(), "{arm}");
}

#[test]
fn one_round_trip_is_no_finding_and_operators_at_the_edges_do_not_cause_it() {
    let Some(scratch) = with_gpu() else { return };
    let arm = on_gpu(&scratch, &["Softsign", "MatMul", "Hardmax", "MatMul", "Softsign"], 0);
    assert_eq!(
        (&arm["fallback"]["round_trips"], &arm["fallback"]["causes"]),
        (&json!(1), &json!(["Hardmax"])),
        "{arm}"
    );
    assert!(finding(&arm, "cpu-ping-pong").is_none() && finding(&arm, "not-on-gpu").is_none());
}

#[test]
fn a_gpu_arm_that_ran_no_node_there_says_so() {
    let Some(scratch) = with_gpu() else { return };
    let arm = on_gpu(&scratch, &["Hardmax"], 1);
    assert_eq!(finding(&arm, "not-on-gpu").unwrap_or_else(|| panic!("{arm}"))["operators"], json!(["Hardmax"]));
}

#[test]
fn inputs_that_differ_in_shape_give_the_cost_of_a_new_one() {
    let Some(scratch) = with_runtime() else { return };
    for rows in [8, 16, 24] {
        let values = graphs::random(&[rows, 128], 1.0, 0);
        scratch.write(&format!("in/{rows}.npy"), graphs::npy(&values, [rows, 128]));
    }
    let model = scratch.model("m", "inputs = \"in/*.npy\"", &[("chain", graphs::matmul_chain(4, 128))]);
    assert!(number(&scratch.run_plan(&model).exits(0).arm("chain")["new_shape_ratio"]) > 0.0);
    scratch.run(&["run", "plan.toml"]).exits(0).says("the first at a new shape");
}

/// Intel's CPUs take hundreds of times as long over this, and AMD's no longer, so the finding must follow the cost.
#[test]
fn weights_that_turn_denormal_when_folded_are_blamed_where_they_cost() {
    let Some(scratch) = with_runtime() else { return };
    let model = |size: f64| {
        let each = |value| graphs::tensor(F32, &[16], [value; 16]);
        Builder::new()
            .input("x", F32, "1, 16, 24, 24")
            .initializer("weights", &graphs::random(&[16, 16, 3, 3], size, 0))
            .initializer("scale", &each(size))
            .initializer("zero", &each(0.0))
            .initializer("one", &each(1.0))
            .node("Conv", &["x", "weights"], &["h"])
            .node("BatchNormalization", &["h", "scale", "zero", "zero", "one"], &["y"])
            .output("y", F32, "1, 16, 22, 22")
            .bytes()
    };
    let model = scratch.model("m", "", &[("plain", model(1.0)), ("tiny", model(1e-20))]);
    scratch.write("plan.toml", format!("protocol.margin = 0.25\n{model}"));
    let arm = scratch.run(&["run", "plan.toml", "--json"]).exits(0).arm("tiny");
    assert_eq!(finding(&arm, "denormals").is_some(), number(&arm["time"]["ratio"]) > 2.0, "{arm}");
}

#[test]
fn flush_denormals_reaches_only_its_own_arm() {
    let Some(scratch) = with_runtime() else { return };
    // Gives about x ÷ 100, or zero where the denormal factor is flushed.
    let model = Builder::new()
        .input("x", F32, "4, 16")
        .initializer("tiny", &graphs::tensor(F32, &[], [1e-40]))
        .initializer("huge", &graphs::tensor(F32, &[], [1e38]))
        .node("Mul", &["x", "tiny"], &["h"])
        .node("Mul", &["h", "huge"], &["y"])
        .output("y", F32, "4, 16");
    let model = scratch.model("m", "", &[("plain", model.bytes())]);
    let others = "flushed = { from = \"plain\", flush_denormals = true }\nheir = { from = \"flushed\" }\n\
                  after = { from = \"flushed\", flush_denormals = false }\n";
    let ran = scratch.run_plan(&format!("{model}{others}")).exits(0);
    assert_eq!(ran.arm("after")["accuracy"]["identical"], true);
    for arm in ["flushed", "heir"].map(|name| ran.arm(name)) {
        assert_eq!(arm["options"]["config"]["session.set_denormal_as_zero"], "1");
        assert_eq!(arm["accuracy"]["identical"], !cfg!(target_arch = "x86_64"));
        assert!(finding(&arm, "denormals").is_none());
    }
    let twice = "both = { from = \"plain\", flush_denormals = true, config.session.set_denormal_as_zero = 0 }\n";
    scratch.write("plan.toml", format!("{QUICK}{model}{twice}"));
    scratch.run(&["run", "plan.toml"]).exits(2).says("keep one of them");
}

#[test]
fn loops_of_more_runs_than_are_recorded_are_profiled_too() {
    let Some(scratch) = with_runtime() else { return };
    let stream = Builder::new()
        .input("x", F32, "1, 512")
        .initializer("w", &graphs::random(&[512, 256], 0.05, 0))
        .node("MatMul", &["x", "w"], &["h"])
        .node("ReduceMax", &["h"], &["y"])
        .output("y", F32, "1, 1");
    scratch.write("clip.wav", include_bytes!("../../bench-plans/inputs/clips/1.wav"));
    let model =
        scratch.model("m", "task = \"stream\"\ninputs = \"clip.wav\"\nchunk = 512", &[("loop", stream.bytes())]);
    let arm = scratch.run_plan(&model).exits(0).arm("loop");
    assert!(number(&arm["accuracy"]["chunks"]) > 14.0 && arm["operators"]["shares"]["MatMul"].is_number(), "{arm}");
}
