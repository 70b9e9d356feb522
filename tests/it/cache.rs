//! `benchctl cache`, on what real commands leave there and on files that are not benchctl's.

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use crate::support::{Scratch, graphs, number, with_quantizer};

fn with_own_cache() -> Scratch {
    let mut scratch = Scratch::new();
    scratch.env.push(("BENCHCTL_CACHE".into(), scratch.path("cache").display().to_string()));
    scratch
}

fn files(scratch: &Scratch) -> Vec<PathBuf> {
    let pattern = format!("{}/**/*", glob::Pattern::escape(scratch.path("cache").to_str().unwrap()));
    glob::glob(&pattern).unwrap().map(Result::unwrap).filter(|path| path.is_file()).collect()
}

fn quantize(scratch: &Scratch, layers: usize) {
    scratch.write("m.onnx", graphs::matmul_chain(layers, 64));
    scratch.run(&["quantize", "m.onnx", "--to", "weights-f16", "-o", "out.onnx"]).exits(0);
}

fn count(scratch: &Scratch) -> usize {
    scratch.run(&["cache", "--json"]).exits(0).json()["items"].as_array().unwrap().len()
}

#[test]
fn prune_removes_what_has_gone_unused_and_not_what_is_only_old() {
    let scratch = with_own_cache();
    scratch.run(&["cache", "clear"]).exits(0).says("Removed 0 items");
    (1..=2).for_each(|layers| quantize(&scratch, layers));
    let bytes: u64 = files(&scratch).iter().map(|file| file.metadata().unwrap().len()).sum();
    assert_eq!(number(&scratch.run(&["cache", "list", "--json"]).json()["bytes"]), bytes as f64);
    scratch.run(&["cache"]).exits(0).says("quantized 2");
    for file in files(&scratch) {
        File::open(file).unwrap().set_modified(SystemTime::now() - Duration::from_secs(40 * 86_400)).unwrap();
    }
    quantize(&scratch, 2);
    scratch.run(&["cache", "prune", "--older-than", "50d"]).exits(0).says("Removed 0 items");
    scratch.run(&["cache", "prune"]).exits(0).says("Removed 1 item ");
    quantize(&scratch, 2);
    assert_eq!(count(&scratch), 1);
    scratch.run(&["cache", "prune", "--older-than", "soon"]).exits(2).says("--older-than");
}

#[test]
fn clear_leaves_every_file_that_benchctl_did_not_write() {
    let scratch = with_own_cache();
    quantize(&scratch, 1);
    let copy = files(&scratch)[0].parent().unwrap().strip_prefix(scratch.root()).unwrap().display().to_string();
    let theirs = [
        "notes.txt",
        "model.onnx",
        "kernel-mine.wgsl",
        "quantized/mine.onnx",
        "quantized/mine/model.onnx",
        "runtimes/mine/libonnxruntime.so",
        "python/mine/a.py",
        "slices/a.onnx",
        "trials/a.json",
        "android/arm64-v8a/benchctl",
        "benchctl-job-backup/a",
        "hub/models--a--b/blobs/c",
    ];
    let mut theirs = Vec::from_iter(theirs.map(|name| scratch.write(&format!("cache/{name}"), "mine")));
    theirs.push(scratch.write(&format!("{copy}/notes.txt"), "mine"));
    let outside = scratch.write("elsewhere/model.onnx", "mine");
    #[cfg(unix)]
    {
        let link = scratch.path(&format!("cache/quantized/{}-fp16-1", "a".repeat(64)));
        std::os::unix::fs::symlink(outside.parent().unwrap(), &link).unwrap();
        theirs.push(link.join("model.onnx"));
    }
    scratch.run(&["cache", "clear"]).exits(0).says("Removed 1 item ");
    theirs.sort();
    assert_eq!((files(&scratch), fs::read_to_string(outside).unwrap()), (theirs, "mine".into()));
    quantize(&scratch, 1);
    assert_eq!(count(&scratch), 1);
}

#[cfg(unix)]
#[test]
fn what_a_running_benchctl_may_need_is_kept() {
    let scratch = with_own_cache();
    quantize(&scratch, 1);
    let cache = scratch.path("cache");
    let variable =
        |name: &str| if name == "BENCHCTL_CACHE" { Some(cache.clone().into()) } else { std::env::var_os(name) };
    let store = benchctl::assets::Store::with_environment(benchctl::progress::Progress::silent(), variable).unwrap();
    scratch.run(&["cache", "clear"]).exits(0).says("Another benchctl is running");
    assert_eq!(count(&scratch), 1);
    drop(store);
}

#[test]
fn the_real_runtime_and_quantizer_are_listed() {
    let Some(scratch) = with_quantizer() else { return };
    let listed = scratch.run(&["cache", "--json"]).exits(0).json();
    for kind in ["runtimes", "quantizer"] {
        let mut items = listed["items"].as_array().unwrap().iter();
        assert!(items.any(|item| item["kind"] == kind && number(&item["bytes"]) > 1e7), "no {kind} in {listed}");
    }
}
