//! The agents that are built for Android, with no NDK.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;

use crate::android::{HOME, run_on};
use crate::support::rig::{push, runtime, shell, with_rig};
use crate::support::{QUICK, Ran, built, graphs, number, wheels, with_hub};

fn agent(abi: &str) -> Option<PathBuf> {
    built(&format!("agents/android/{abi}/benchctl"))
}

fn readelf(part: &str, file: &Path) -> String {
    Ran::from(Command::new("readelf").args(["--wide", part]).arg(file).output().unwrap()).exits(0).stdout
}

#[test]
fn each_imports_only_what_android_has_and_is_aligned_for_large_pages() {
    let listed = include_str!("../fixtures/android/imports.txt").lines().filter(|line| !line.starts_with('#'));
    let listed: BTreeSet<&str> = listed.flat_map(str::split_whitespace).collect();
    for abi in ["arm64-v8a", "x86_64"] {
        let Some(agent) = agent(abi) else { return };
        let (symbols, segments) = (readelf("--dyn-syms", &agent), readelf("--segments", &agent));
        let last_words = |text: &str, with: &str| -> BTreeSet<String> {
            let lines = text.lines().filter(|line| line.contains(with));
            lines.map(|line| line.split_whitespace().last().unwrap().to_owned()).collect()
        };
        let imports = last_words(&symbols, "GLOBAL DEFAULT  UND");
        let unlisted: Vec<_> = imports.iter().filter(|name| !listed.contains(name.as_str())).collect();
        assert!(imports.contains("dlopen") && unlisted.is_empty(), "{abi} imports {unlisted:?}");
        assert_eq!(last_words(&segments, "LOAD "), BTreeSet::from(["0x4000".into()]));
        assert!(segments.contains("interpreter: /system/bin/linker64") && segments.contains("type is DYN"));
    }
}

#[test]
fn on_x86_minilm_gives_the_local_cosines_and_is_pushed_once() {
    let files = ["onnx/model.onnx", "onnx/model_quantized.onnx", "tokenizer.json", "tokenizer_config.json"];
    let files = files.map(|file| format!("hf:Xenova/all-MiniLM-L6-v2/{file}"));
    let Some(agent) = with_hub(&files.each_ref().map(String::as_str)).and_then(|_| agent("x86_64")) else { return };
    let Some(scratch) = with_rig() else { return };
    scratch.device_with("one", 0, [&agent, &runtime()], "");
    let plan = include_str!("../../bench-plans/minilm.toml")
        .replace("[models.minilm]", "protocol.time_limit = \"1ms\"\n[models.minilm]");
    scratch.write("plan.toml", plan);
    scratch.write("inputs/sentences.txt", include_str!("../../bench-plans/inputs/sentences.txt"));
    let first = run_on(&scratch, "one").exits(0).says("pushing model.onnx");
    assert_eq!(first.arm("int8@cpu")["accuracy"], run_on(&scratch, "local").exits(0).arm("int8@cpu")["accuracy"]);
    assert_eq!(first.arm("int8@cpu")["parity"], json!({ "max_abs_diff": 0.0, "cosine_min": 1.0 }));
    assert!(number(&first.arm("int8@cpu")["memory_ratio"]) < 0.8);
    let inodes = || shell(0, &format!("find {HOME}/cache -type f -exec stat -c '%i %n' {{}} + | sort"));
    let before = inodes();
    assert!(!run_on(&scratch, "one").exits(0).stderr.contains("pushing") && inodes() == before);
}

#[test]
fn on_arm_jobs_run_under_qemu() {
    let (Some(agent), Some(mut wheel)) = (agent("arm64-v8a"), wheels::RUNTIME_FOR_ARM.open()) else { return };
    let Some(scratch) = with_rig() else { return };
    let mut library = Vec::new();
    wheel.by_name("onnxruntime/capi/libonnxruntime.so.1.32.0").unwrap().read_to_end(&mut library).unwrap();
    push(&agent, "agent");
    let wrapper = scratch.write("wrapper", "#!/system/bin/sh\nexec arm /data/local/tmp/agent \"$@\"\n");
    scratch.device_with("one", 0, [&wrapper, &scratch.write("runtime.so", library)], "timeout = '2m'");
    let model = scratch.model("m", "", &[("a", graphs::add(1.0)), ("b", graphs::add(3.0))]);
    scratch.write("plan.toml", format!("{QUICK}{model}"));
    let ran = run_on(&scratch, "one").exits(0);
    let arm = ran.arm("b@cpu");
    assert!((number(&arm["accuracy"]["max_abs_diff"]) - 2.0).abs() < 1e-6 && arm["time"].is_object(), "{arm}");
    assert!(arm["parity"]["max_abs_diff"] == 0.0 && ran.result()["environment"].to_string().contains("aarch64"));
}
