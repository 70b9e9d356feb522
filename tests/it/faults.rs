//! What goes wrong in a run: damaged files, and arms that fail or hang.

use benchctl::wire::DType;

use crate::support::graphs::{Attr, Builder, add, matmul_chain, random, tensor};
use crate::support::{finding, number, with_runtime};

/// Has the signature of [`add`], and loops for ever.
pub(crate) fn endless() -> Vec<u8> {
    let body = Builder::new()
        .input("turn", DType::I64, "")
        .input("go", DType::Bool, "")
        .input("before", DType::F32, "batch, 4")
        .node("Identity", &["go"], &["again"])
        .node("Neg", &["before"], &["after"])
        .output("again", DType::Bool, "")
        .output("after", DType::F32, "batch, 4");
    let model = Builder::new().input("x", DType::F32, "batch, 4").initializer("yes", &tensor(DType::Bool, &[], [1.0]));
    model
        .node("Loop", &["", "yes", "x"], &["y"])
        .attr("body", Attr::Graph(body))
        .output("y", DType::F32, "batch, 4")
        .bytes()
}

fn unknown_operator() -> Vec<u8> {
    let model = Builder::new().input("x", DType::F32, "batch, 4").node("Sparkle", &["x"], &["y"]);
    model.output("y", DType::F32, "batch, 4").bytes()
}

#[test]
fn each_damaged_file_gets_its_own_message_and_fails_alone() {
    let Some(home) = with_runtime() else { return };
    let split = Builder::new().input("x", DType::F32, "batch, 4").initializer("w", &random(&[4], 1.0, 0));
    let split = split.node("Add", &["x", "w"], &["y"]).output("y", DType::F32, "batch, 4");
    let damaged = [
        ("cut", matmul_chain(2, 16)[..1000].to_vec(), "cut.onnx is truncated"),
        ("pointer", b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n".into(), "Git LFS pointer"),
        ("page", b"\n<!DOCTYPE html>\n<html></html>".into(), "page.onnx is an HTML page"),
        ("split", split.bytes_with_external("gone.data").0, "there is no file gone.data"),
        ("empty", Vec::new(), "empty.onnx is empty"),
        ("unknown", unknown_operator(), "Sparkle"),
        ("wide", matmul_chain(1, 16), "invalid dimensions"),
    ];
    let mut variants = vec![("a", add(1.0)), ("b", add(1.0))];
    variants.extend(damaged.iter().map(|(name, bytes, _)| (*name, bytes.clone())));
    let ran = home.run_plan(&home.model("m", "", &variants)).exits(2);
    for (name, _, words) in damaged {
        let arm = ran.arm(name);
        assert!(arm["verdict"] == "failed" && arm["error"].as_str().unwrap().contains(words), "{arm}");
        assert!(arm.get("time").is_none() && arm.get("clock").is_none(), "{arm}");
    }
    assert!(number(&ran.arm("b")["time"]["ratio"]) > 0.0);
    let folder = home.root().file_name().unwrap().to_str().unwrap();
    assert!(!home.entries()[0].to_string().contains(folder), "the entry names a folder of this machine");
    home.run(&["check", "plan.toml"]).exits(2).says("b@cpu runs").says("unknown@cpu fails");
}

#[test]
fn a_failed_baseline_writes_no_entry_and_later_models_still_run() {
    let Some(home) = with_runtime() else { return };
    let unloadable = home.model("unloadable", "", &[("unknown", unknown_operator()), ("b", add(1.0))]);
    let unreadable = home.model("unreadable", "", &[("junk", b"junk".into()), ("c", add(1.0))]);
    let sound = home.model("sound", "", &[("d", add(1.0))]);
    let ran = home.run_plan(&format!("{unloadable}{unreadable}{sound}")).exits(2);
    assert_eq!([&ran.arm("unknown")["verdict"], &ran.arm("junk")["verdict"]], ["failed"; 2]);
    assert!(["b", "c"].iter().all(|arm| finding(&ran.arm(arm), "baseline-failed").is_some()));
    assert!(ran.result().get("id").is_none());
    assert_eq!(home.entries().iter().map(|entry| &entry["model"]).collect::<Vec<_>>(), ["sound"]);
}

#[test]
fn an_arm_that_hangs_fails_alone() {
    let Some(home) = with_runtime() else { return };
    let model = home.model("m", "", &[("a", add(1.0)), ("endless", endless()), ("b", add(1.0))]);
    let ran = home.run_plan(&format!("step_timeout = \"2s\"\n{model}")).exits(2);
    assert!(ran.arm("endless")["error"].as_str().unwrap().contains("longer than step_timeout (2s)"), "{}", ran.stdout);
    assert!(number(&ran.arm("b")["time"]["ratio"]) > 0.0);
}

#[test]
fn a_config_entry_may_not_contradict_the_recorded_threads() {
    let Some(home) = with_runtime() else { return };
    let other = r#"b = { path = "a.onnx", config = { "session.intra_op_num_threads" = 2 } }"#;
    let ran = home.run_plan(&format!("{}{other}", home.model("m", "", &[("a", add(1.0))])));
    ran.exits(2).says("set the variant's `threads` in place of");
}

#[test]
fn an_error_under_json_is_one_document() {
    let Some(home) = with_runtime() else { return };
    home.write("a.onnx", add(1.0));
    for words in ["run none.toml", "check none.toml", "compare none.onnx", "compare a.onnx --device none", "run"] {
        let ran = home.run(&words.split(' ').chain(["--json"]).collect::<Vec<_>>()).exits(2);
        assert!(ran.json()["error"].is_string() && ran.stderr.contains("error: "), "{ran:?}");
    }
}
