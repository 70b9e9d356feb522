//! From an installed benchctl to a phone that is ready: the wheel, `setup android` and `doctor`.

use std::io::{Cursor, Write};
use std::path::Path;
use std::process::Command;

use zip::write::SimpleFileOptions;

use crate::android::two_adds;
use crate::support::rig::{SERIALS, runtime, steer, with_rig};
use crate::support::{QUICK, Ran, Scratch, built, python, with_hub};

/// An Android package that holds one of this machine's libraries.
pub(crate) fn package_of(library: &Path, name: &str) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let stored = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    zip.start_file(format!("jni/{name}"), stored).unwrap();
    zip.write_all(&std::fs::read(library).unwrap()).unwrap();
    zip.finish().unwrap().into_inner()
}

fn package(abi: &str) -> Vec<u8> {
    package_of(&runtime(), &format!("{abi}/libonnxruntime.so"))
}

/// Gives it a cache and a home of its own, and no Maven.
fn alone(mut scratch: Scratch) -> Scratch {
    let own = ["BENCHCTL_CACHE", "GRADLE_USER_HOME"].map(|name| (name, scratch.path("cache")));
    let paths = [("ORT_DYLIB_PATH", runtime()), ("PATH", scratch.path("nothing"))];
    scratch.env.extend(own.into_iter().chain(paths).map(|(name, path)| (name.into(), path.display().to_string())));
    scratch
}

#[test]
fn a_wrong_package_or_phone_is_named_and_leaves_the_cache_as_it_was() {
    let Some(scratch) = with_rig().map(alone) else { return };
    let whole = package("x86_64");
    scratch.write("cut.aar", &whole[..whole.len() / 2]);
    scratch.write("arm.aar", package("arm64-v8a"));
    scratch.write("whole.aar", whole);
    two_adds(&scratch);
    scratch.write("cache/android/x86_64/benchctl", "");
    for command in [&["setup", "android"][..], &["run", "plan.toml", "--device", SERIALS[0]]] {
        scratch.run(command).exits(2).says("`benchctl setup android --aar onnxruntime-android-1.32.0.aar`");
    }
    scratch.run(&["doctor"]).says("127.0.0.1:5555, x86_64: there is no runtime yet");

    let kept = scratch.write("cache/android/x86_64/libonnxruntime.so", "the earlier one");
    let setup = |more: &[&str]| scratch.run(&[&["setup", "android", "--aar"], more].concat()).exits(2);
    setup(&["cut.aar"]).says("cannot use cut.aar: it is cut short");
    setup(&["whole.aar", "--aar", "cut.aar"]).says("cut short");
    setup(&["arm.aar"]).says("it has no library for x86_64");
    setup(&["arm.aar", "--abi", "arm64-v8a"]).says("is not a library for arm64-v8a");
    for phone in [0, 1] {
        steer(phone, "props", "ro.product.cpu.abi=armeabi-v7a");
    }
    setup(&["whole.aar"]).says("armeabi-v7a is 32-bit Android");
    scratch.run(&["run", "plan.toml", "--device", SERIALS[0]]).exits(2).says("32-bit Android");
    assert_eq!(std::fs::read(kept).unwrap(), b"the earlier one");
    assert_eq!(scratch.path("cache/android").read_dir().unwrap().count(), 1);
}

#[test]
fn the_wheel_runs_the_main_job_and_readies_a_phone_with_no_rust() {
    let files = ["onnx/model.onnx", "onnx/model_quantized.onnx", "tokenizer.json", "tokenizer_config.json"];
    let files = files.map(|file| format!("hf:Xenova/all-MiniLM-L6-v2/{file}"));
    let Some(wheel) = with_hub(&files.each_ref().map(String::as_str)).and_then(|_| built("wheel/*.whl")) else {
        return;
    };
    let (Some(mut python), Some(scratch)) = (python(), with_rig().map(alone)) else { return };
    Ran::from(python.args(["-m", "venv"]).arg(scratch.path("env")).output().unwrap()).exits(0);
    let run = |program: &str, args: &[&str]| {
        let mut command = Command::new(scratch.path("env/bin").join(program));
        Ran::from(command.current_dir(scratch.root()).envs(scratch.env.clone()).args(args).output().unwrap()).exits(0)
    };
    run("pip", &["install", "--no-index", wheel.to_str().unwrap()]);

    scratch.write("plan.toml", format!("{}\n{QUICK}", include_str!("../../bench-plans/minilm.toml")));
    scratch.write("inputs/sentences.txt", include_str!("../../bench-plans/inputs/sentences.txt"));
    run("benchctl", &["run", "plan.toml"]).says("lowest cosine 0.9");

    scratch.write("runtime.aar", package("x86_64"));
    run("benchctl", &["setup", "android", "--aar", "runtime.aar"]).says("x86_64 is ready");
    assert_eq!(run("benchctl", &["doctor", "--json"]).json()["phones"][1]["ready"], true);
    two_adds(&scratch);
    run("benchctl", &["run", "plan.toml", "--device", SERIALS[1]]);
    assert_eq!(scratch.entries().len(), 2);
}
