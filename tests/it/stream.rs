//! Task `stream`, on small graphs with known answers and on Silero VAD.

use std::io::Read;

use benchctl::wire::DType::{F16, F32, I64};
use serde_json::json;

use crate::support::graphs::{Attr, Builder, tensor};
use crate::support::{Scratch, finding, number, with_runtime};

pub(crate) fn write_wav(home: &Scratch, name: &str, samples: impl IntoIterator<Item = i16>) {
    let sample_format = hound::SampleFormat::Int;
    let spec = hound::WavSpec { channels: 1, sample_rate: 16_000, bits_per_sample: 16, sample_format };
    let mut writer = hound::WavWriter::create(home.path(name), spec).unwrap();
    samples.into_iter().for_each(|sample| writer.write_sample(sample).unwrap());
}

/// Five chunks of four samples of 1/32, and three samples more.
fn with_clip() -> Option<Scratch> {
    with_runtime().inspect(|home| write_wav(home, "clip.wav", [1024; 23]))
}

/// `y` is the state `h` plus all samples of `audio`. The next state is the value named `kept`.
pub(crate) fn summing(audio: &str, kept: &str) -> Builder {
    (Builder::new().input("h", F32, "batch, 1").input("audio", F32, audio))
        .node("ReduceSum", &["audio"], &["heard"])
        .node("Add", &["h", "heard"], &["y"])
        .node("Identity", &[kept], &["hn"])
        .output("hn", F32, "batch, 1")
        .output("y", F32, "batch, 1")
}

fn plan(home: &Scratch, keys: &str, variants: &[(&str, Vec<u8>)]) -> String {
    home.model("m", &format!("task = 'stream'\n{keys}"), variants)
}

#[test]
fn state_and_context_are_carried_and_a_variant_that_forgets_fails() {
    let Some(home) = with_clip() else { return };
    let half = (Builder::new().input("h16", F16, "1, 1").input("audio", F32, "1, 1, 6"))
        .initializer("axes", &tensor(I64, &[1], [2.0]))
        .node("ReduceSum", &["audio", "axes"], &["heard"])
        .attr("keepdims", Attr::Int(0))
        .node("Cast", &["h16"], &["h"])
        .attr("to", Attr::dtype(F32))
        .node("Add", &["h", "heard"], &["y"])
        .node("Identity", &["y"], &["next"])
        .output("next", F32, "1, 1")
        .output("y", F32, "1, 1");
    let variants =
        [("sums", summing("1, 6", "y").bytes()), ("half", half.bytes()), ("forgets", summing("1, 6", "h").bytes())];
    let keys = "inputs = 'clip.wav'\nchunk = 4\nrequire = { decision_agreement_min = 0.9 }";
    let ran = home.run_plan(&plan(&home, keys, &variants)).exits(1);
    let defaults = ran.result()["defaults"].take();
    for default in
        ["context = 2", r#"state = { hn = "h" }"#, r#"output = "y""#, "threshold = 0.5", "rate = 16000 (a guess)"]
    {
        assert!(defaults.as_array().unwrap().contains(&json!(default)), "{defaults}");
    }
    // In 32nds, the baseline gives 4, 10, 16, 22 and 28, and without its state 4, 6, 6, 6 and 6.
    assert_eq!(ran.arm("sums")["accuracy"], json!({ "chunks": 5, "positives": 2 }));
    assert_eq!(
        ran.arm("half")["accuracy"],
        json!({ "max_abs_diff": 0.0, "decision_agreement": 1.0, "chunks": 5, "positives": 2 })
    );
    let forgets = ran.arm("forgets");
    assert_eq!(
        forgets["accuracy"],
        json!({ "max_abs_diff": 22.0 / 32.0, "decision_agreement": 0.6, "chunks": 5, "positives": 0 })
    );
    assert_eq!(finding(&forgets, "accuracy-loss").unwrap()["worst_input"], "clip.wav");
}

#[test]
fn each_recording_starts_from_zero_and_a_silent_baseline_is_nothing_to_compare() {
    let Some(home) = with_clip() else { return };
    write_wav(&home, "silence.wav", [0; 8]);
    let model = summing("batch, samples", "y").bytes();
    let run = |keys: &str| {
        let keys = format!("chunk = 4\nstate = {{ hn = 'h' }}\nrequire.decision_agreement_min = 0.5\n{keys}");
        home.run_plan(&plan(&home, &keys, &[("a", model.clone()), ("b", model.clone())]))
    };
    let both = run("inputs = ['clip.wav', 'silence.wav']").exits(0).arm("b");
    assert_eq!(
        both["accuracy"],
        json!({ "max_abs_diff": 0.0, "decision_agreement": 1.0, "chunks": 7, "positives": 1 })
    );
    let never = run("inputs = 'clip.wav'\nthreshold = 0.9").exits(1).arm("b");
    assert!(never["accuracy"]["decision_agreement"].is_null() && finding(&never, "nothing-to-compare").is_some());
}

#[test]
fn what_cannot_be_guessed_is_asked_for() {
    let Some(home) = with_clip() else { return };
    let (free, fixed) = (summing("batch, samples", "y"), summing("1, 6", "y"));
    let (gain, rated) = (fixed.clone().input("gain", F32, ""), fixed.clone().input("sr", I64, ""));
    for (model, keys, words) in [
        (&free, "", "Add `chunk`"),
        (&free, "chunk = 0", "`chunk` must be from 1"),
        (&free, "chunk = 24", "clip.wav: it has 23 samples at 16000 Hz, less than one chunk of 24"),
        (&fixed, "chunk = 4\ncontext = 1", "make 5 samples of one channel, but the model takes `audio: f32 [1, 6]`"),
        (&fixed, "state = { h = 'hn' }", r#"write hn = "h""#),
        (&fixed, "state = { hm = 'h' }", "did you mean `hn`?"),
        (&fixed, "state = { hn = 'h' }\nfeed = { h = 0 }", "set twice"),
        (&gain, "", r#"add feed = { "gain" = VALUE }"#),
        (&rated, "rate = 8000\nfeed = { sr = 16000 }", "differs from `rate`"),
        (&rated, "context = 0\nfeed = { sr = 2000 }", "at 2000 Hz, less than one chunk of 6"),
    ] {
        let keys = format!("inputs = 'clip.wav'\n{keys}");
        home.run_plan(&plan(&home, &keys, &[("a", model.clone().bytes())])).exits(2).says(words);
    }
}

#[test]
fn silero_vad_needs_no_keys_and_hears_speech_only_with_its_context() {
    let Some(home) = with_runtime() else { return };
    let Some(mut wheel) = crate::support::wheels::SILERO.open() else { return };
    let variants = ["silero_vad", "silero_vad_16k_op15"].map(|name| {
        let mut bytes = Vec::new();
        wheel.by_name(&format!("silero_vad/data/{name}.onnx")).unwrap().read_to_end(&mut bytes).unwrap();
        (name, bytes)
    });
    let clip = hound::WavReader::open(concat!(env!("CARGO_MANIFEST_DIR"), "/bench-plans/inputs/clips/1.wav")).unwrap();
    let second = vec![0; 16_000];
    write_wav(
        &home,
        "padded.wav",
        [second.clone(), clip.into_samples().map(Result::unwrap).collect(), second].concat(),
    );

    let ran = home.run_plan(&plan(&home, "inputs = 'padded.wav'", &variants)).exits(0);
    let ran = ran.says("chunk = 512").says("context = 64").says("feed.sr = 16000");
    assert_eq!(ran.arm("silero_vad")["accuracy"], json!({ "chunks": 154, "positives": 90 }));
    let other = ran.arm("silero_vad_16k_op15");
    assert_eq!(other["accuracy"]["decision_agreement"], 1.0);
    assert!(number(&other["accuracy"]["max_abs_diff"]) < 1e-3);

    let keys = "inputs = 'padded.wav'\nchunk = 512\ncontext = 0\nstate = { stateN = 'state' }\nfeed = { sr = 16000 }";
    let deaf = home.run_plan(&plan(&home, keys, &variants[..1])).exits(0);
    assert_eq!(deaf.arm("silero_vad")["accuracy"], json!({ "chunks": 154, "positives": 0 }));
}
