//! LiteRT beside ONNX Runtime.

use std::io::Read;
use std::path::PathBuf;

use benchctl::assets::Store;
use benchctl::progress::Progress;
use benchctl::wire::DType;
use serde_json::json;

use crate::android_setup::package_of;
use crate::support::rig::{runtime, with_rig};
use crate::support::{
    QUICK, Ran, Scratch, built, finding, graphs, number, python, skip, wheels, with_gpu, with_runtime,
};

fn library() -> Option<PathBuf> {
    Store::new(Progress::silent()).unwrap().litert("2.4.1").inspect_err(|error| skip(&format!("{error:#}"))).ok()
}

pub(crate) fn with_models(scratch: Option<Scratch>) -> Option<Scratch> {
    let scratch = library().and(scratch)?;
    Ran::from(python()?.arg("tests/python/small_models.py").arg(scratch.root()).output().unwrap()).exits(0);
    Some(scratch)
}

fn score(scratch: &Scratch, words: &str) -> Ran {
    scratch.run(&Vec::from_iter("compare --only accuracy --json".split(' ').chain(words.split(' '))))
}

fn difference(ran: Ran) -> f64 {
    number(&ran.exits(0).result()["arms"][1]["accuracy"]["max_abs_diff"])
}

#[test]
fn real_pairs_agree_with_either_runtime_as_the_baseline() {
    let (Some(scratch), Some(mut wheel)) = (library().and(with_runtime()), wheels::OPENWAKEWORD.open()) else { return };
    for (model, shape) in
        [("embedding_model", &[1, 76, 32, 1][..]), ("melspectrogram", &[1, 12800]), ("alexa_v0.1", &[1, 16, 96])]
    {
        let [onnx, tflite] = ["onnx", "tflite"].map(|ending| format!("{model}.{ending}"));
        for name in [&onnx, &tflite] {
            let mut bytes = Vec::new();
            wheel.by_name(&format!("openwakeword/resources/models/{name}")).unwrap().read_to_end(&mut bytes).unwrap();
            scratch.write(name, bytes);
        }
        scratch.write("x.npy", graphs::npy(&graphs::random(shape, 1.0, 1), shape));
        for files in [format!("{onnx} {tflite}"), format!("{tflite} {onnx}")] {
            assert!(difference(score(&scratch, &format!("{files} --inputs x.npy"))) < 1e-4, "{files}");
        }
    }
    let ran = scratch
        .run_plan("[models.m]\nbaseline = 'a'\nvariants = { a = 'embedding_model.onnx', b = 'embedding_model.tflite' }")
        .exits(0);
    let arm = ran.arm("b@litert-cpu");
    assert!(arm["runtime"] == "litert 2.4.1" && ran.arm("a@cpu")["runtime"] == "onnxruntime 1.32.0", "{arm}");
    assert!(number(&arm["operators"]["shares"]["Convolution"]) > 0.3, "{arm}");
    assert!(["time", "load_ratio", "size_ratio", "memory_ratio"].iter().all(|key| !arm[key].is_null()), "{arm}");
    assert_eq!(scratch.entries()[0]["environment"]["runtime"], "onnxruntime 1.32.0, litert 2.4.1");
}

#[test]
fn channels_first_and_last_are_not_mixed_up_and_a_shape_that_leaves_it_open_is_asked_about() {
    let Some(scratch) = with_models(with_runtime()) else { return };
    for files in ["conv.onnx conv.tflite --dim batch=3", "conv.tflite conv.onnx"] {
        assert!(difference(score(&scratch, files)) < 1e-5, "{files}");
    }
    score(&scratch, "cube.onnx cube.tflite").exits(2).says("give the variant layout =");
    let stated = |layout: &str| {
        scratch.run_plan(&format!("[models.m]\nbaseline = 'a'\nvariants = {{ a = 'cube.onnx', b = {{ path = 'cube.tflite', layout = '{layout}' }} }}"))
    };
    assert!(difference(stated("nhwc")) < 1e-5 && difference(stated("nchw")) > 0.1);
    scratch.run(&["init", "conv.tflite"]).exits(0);
    scratch.run(&["check", "bench-plans/conv.toml"]).exits(0).says("original@litert-cpu runs");
}

#[test]
fn quantized_ports_are_scored_as_the_values_that_they_stand_for() {
    let Some(scratch) = with_models(with_runtime()) else { return };
    scratch.write("x.npy", graphs::npy(&graphs::tensor(DType::F32, &[1, 4], [-0.5, 0.11, 1.3, 4.0]), [1, 4]));
    for files in ["int8.onnx int8.tflite", "int8.tflite int8.onnx"] {
        // Half a step of the input, twice, and half a step of the output.
        assert!((1e-3..0.046).contains(&difference(score(&scratch, &format!("{files} --inputs x.npy")))), "{files}");
    }
}

#[test]
fn a_signature_is_chosen_by_name_and_an_older_version_runs_beside_the_pinned_one() {
    let Some(scratch) = with_models(with_runtime()) else { return };
    score(&scratch, "int8.onnx two.tflite").exits(2).says("it has several signatures").says("`double` or `square`");
    let variants = "a = 'int8.onnx'\nb = { path = 'two.tflite', config.signature = 'double' }\n\
                    c = { from = 'b', config.signature = 'square' }\nd = { from = 'b', runtime = '2.3.0' }";
    let ran = scratch.run_plan(&format!("[models.m]\nbaseline = 'a'\n[models.m.variants]\n{variants}")).exits(0);
    assert_eq!(["b", "c", "d"].map(|arm| ran.arm(arm)["accuracy"]["max_abs_diff"] == 0.0), [true, false, true]);
    assert_eq!(["b", "d"].map(|arm| ran.arm(arm)["runtime"].clone()), ["litert 2.4.1", "litert 2.3.0"]);
}

#[test]
fn a_cut_file_and_an_unknown_version_are_named() {
    let Some(scratch) = with_models(with_runtime()) else { return };
    let whole = std::fs::read(scratch.path("conv.tflite")).unwrap();
    for length in [12, whole.len() / 2, whole.len() - 20] {
        scratch.write("cut.tflite", &whole[..length]);
        score(&scratch, "conv.onnx cut.tflite").exits(2).says("cannot read cut.tflite: it is cut short");
    }
    scratch.write("other.so", [std::fs::read(library().unwrap()).unwrap(), vec![0]].concat());
    let run = |runtime: &str| {
        scratch
            .run_plan(&format!("[models.m.variants]\na = {{ path = 'conv.tflite', runtime = '{runtime}' }}"))
            .exits(2)
    };
    run("2.1.5").says("does not know the functions of LiteRT 2.1.5").says("plan.toml:");
    run("other.so").says("other.so is a LiteRT of an unknown version");
}

#[cfg(target_os = "linux")]
#[test]
fn the_count_of_threads_reaches_the_runtime() {
    let Some(scratch) = with_models(with_runtime()) else { return };
    let most_threads = |version: &str, threads: usize| {
        let variant = format!("a = {{ path = 'conv.tflite', threads = {threads}, runtime = '{version}' }}");
        scratch.write("plan.toml", format!("[protocol]\npause = '10ms'\n[models.m.variants]\n{variant}"));
        let (mut child, mut most) = (scratch.spawn(&["run", "plan.toml", "--no-record"]), 0);
        while child.try_wait().unwrap().is_none() {
            let agents =
                std::fs::read_to_string(format!("/proc/{0}/task/{0}/children", child.id())).unwrap_or_default();
            let counts = agents
                .split_whitespace()
                .filter_map(|pid| Some(std::fs::read_dir(format!("/proc/{pid}/task")).ok()?.count()));
            most = counts.fold(most, usize::max);
            std::thread::sleep(std::time::Duration::from_millis(2));
        }
        most
    };
    Store::new(Progress::silent()).unwrap().litert("2.3.0").unwrap();
    for version in ["2.4.1", "2.3.0"] {
        assert_eq!(most_threads(version, 2), most_threads(version, 1) + 1, "{version}");
    }
}

#[test]
fn a_gpu_arm_is_credited_only_with_what_ran_on_the_gpu() {
    let Some(scratch) = with_models(with_gpu()) else { return };
    let ran = score(&scratch, "conv.onnx conv.tflite --backend litert-gpu").exits(0);
    let arm = &ran.result()["arms"][1];
    assert!(arm["name"] == "conv-2@litert-gpu" && arm["fallback"]["on_cpu"] == json!({}), "{arm}");
    assert!(finding(arm, "software-gpu").is_some() && difference(ran) < 1e-4);
    let ran = scratch.run(&[
        "compare",
        "atan2.tflite",
        "--backend",
        "litert-cpu",
        "--backend",
        "litert-gpu",
        "--time-limit",
        "1s",
        "--json",
    ]);
    let arm = ran.exits(1).arm("atan2@litert-gpu");
    assert!(
        arm["verdict"] == "broken" && arm["time"].is_null() && arm["fallback"]["on_cpu"] == json!({ "ATAN2": 1 }),
        "{arm}"
    );
}

#[test]
fn it_runs_on_a_phone_from_its_package() {
    let (Some(library), Some(agent)) = (library(), python().and(built("agents/android/x86_64/benchctl"))) else {
        return;
    };
    let Some(mut scratch) = with_rig().and_then(|scratch| with_models(Some(scratch))) else { return };
    scratch.device_with("one", 0, [&agent, &runtime()], "");
    let cache = scratch.path("cache");
    std::fs::create_dir(&cache).unwrap();
    #[cfg(unix)]
    std::os::unix::fs::symlink(library.ancestors().nth(2).unwrap(), cache.join("runtimes")).unwrap();
    scratch.env.push(("BENCHCTL_CACHE".into(), cache.display().to_string()));
    scratch.write(
        "plan.toml",
        format!("{QUICK}[models.m]\nbaseline = 'a'\nvariants = {{ a = 'conv.onnx', b = 'conv.tflite' }}"),
    );
    let run = || scratch.run(&["run", "plan.toml", "--device", "one", "--json"]);
    run().exits(2).says("--aar litert-2.3.2.aar");

    scratch.write("onnx.aar", package_of(&runtime(), "x86_64/libonnxruntime.so"));
    scratch.write("litert.aar", package_of(&library, "x86_64/libLiteRt.so"));
    scratch.run(&["setup", "android", "--aar", "onnx.aar", "--aar", "litert.aar"]).says("x86_64/litert/libLiteRt.so");
    let ran = run();
    assert_eq!(ran.arm("b@litert-cpu")["parity"]["max_abs_diff"], 0.0);
    assert!(difference(ran) < 1e-5);
}
