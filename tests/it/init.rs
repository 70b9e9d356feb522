//! `init` and `completions`, through the real binary.

use benchctl::assets::Source;
use benchctl::plan::Plan;
use benchctl::wire::DType;

use crate::support::Scratch;
use crate::support::graphs::{self, Builder};

fn file(source: &Source) -> std::path::PathBuf {
    let Source::Path(path) = source else { panic!("{source:?} is not a path") };
    path.canonicalize().unwrap()
}

#[test]
fn init_writes_a_plan_from_the_signature() {
    let scratch = Scratch::new();
    let model = Builder::new().input("x\ny", DType::F32, "batch,?,past_length").node("Relu", &["x\ny"], &["y"]).output(
        "y",
        DType::F32,
        "batch,?,past_length",
    );
    let model = scratch.write("models/my net.v2.onnx", model.bytes());
    scratch.run(&["init", "models/my net.v2.onnx"]).exits(0).says("benchctl run 'bench-plans/my net.v2.toml'");
    assert!(scratch.path("ledger/.gitkeep").is_file());
    assert_eq!(scratch.read(".gitignore"), "/reports/runs/\n");

    let path = "bench-plans/my net.v2.toml";
    let written = Plan::load(&scratch.path(path), "plugins".as_ref()).unwrap().models.remove(0);
    assert_eq!(file(&written.arms[0].file.source), model.canonicalize().unwrap());
    assert_eq!(format!("{:?}", written.dims), r#"{"batch": 1, "past_length": 0, "x\ny:1": 32}"#);

    let offered = ["inputs", "require", "int8", "two-threads"];
    let text =
        offered.iter().fold(scratch.read(path), |text, key| text.replace(&format!("# {key} ="), &format!("{key} =")));
    let uncommented = Plan::load(&scratch.write(path, text), "plugins".as_ref()).unwrap().models.remove(0);
    assert_eq!((uncommented.arms.len(), uncommented.require.len(), uncommented.inputs.len()), (3, 1, 1));
}

#[test]
fn init_loses_nothing() {
    let scratch = Scratch::new();
    scratch.write("m.onnx", graphs::add(1.0));
    scratch.write(".gitignore", "target");
    scratch.run(&["init", "m.onnx"]).exits(0).says("Wrote");
    scratch.run(&["init", "m.onnx"]).exits(0).says("Kept");
    scratch.write("bench-plans/m.toml", "# mine");
    scratch.run(&["init", "m.onnx"]).exits(2).says("already exists");
    assert_eq!(scratch.read("bench-plans/m.toml"), "# mine");
    assert_eq!(scratch.read(".gitignore"), "target\n/reports/runs/\n");
}

#[test]
fn a_bad_model_leaves_nothing_behind() {
    let scratch = Scratch::new();
    scratch.write("m.onnx", "<!DOCTYPE html><html></html>");
    scratch.run(&["init", "m.onnx"]).exits(2).says("m.onnx");
    assert_eq!(std::fs::read_dir(scratch.root()).unwrap().count(), 1);
}

#[test]
fn the_starter_plan_comes_with_its_inputs() {
    let scratch = Scratch::new();
    let result = scratch.run(&["init", "--root", "w", "--json"]).exits(0).json();
    assert_eq!(result["next"], "benchctl run w/bench-plans/starter.toml --root w");
    let model = Plan::load(result["plan"].as_str().unwrap().as_ref(), "plugins".as_ref()).unwrap().models.remove(0);
    assert_eq!(model.arms.len(), 2);
    assert!(std::fs::read_to_string(file(&model.inputs[0].source)).unwrap().lines().count() > 3);
}

#[test]
fn completions_know_the_commands() {
    let scratch = Scratch::new();
    for shell in ["bash", "zsh", "fish", "powershell"] {
        let script = scratch.run(&["completions", shell]).exits(0).says("init").stdout;
        let document = scratch.run(&["completions", shell, "--json"]).exits(0).json();
        assert_eq!(document["script"].as_str().unwrap().trim_end(), script.trim_end());
    }
}
