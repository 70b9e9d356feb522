//! Task `speech`, on the real Whisper-tiny.

use std::path::Path;

use benchctl::wire::DType::{F32, I64};
use serde_json::json;

use crate::support::graphs::{Builder, tensor};
use crate::support::{Scratch, finding, number, with_hub};

const ENCODER: &str = "hf:Xenova/whisper-tiny/onnx/encoder_model.onnx";
const DECODER: &str = "hf:Xenova/whisper-tiny/onnx/decoder_model_merged.onnx";
const TOKENIZER: &str = "hf:Xenova/whisper-tiny/tokenizer.json";

fn clip(name: &str) -> Vec<u8> {
    std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("bench-plans/inputs/clips").join(name)).unwrap()
}

fn truth(name: &str) -> String {
    String::from_utf8(clip(name)).unwrap().trim().to_owned()
}

fn whisper() -> Option<Scratch> {
    with_hub(&[ENCODER, DECODER, TOKENIZER])
}

fn plan(keys: &str, more: &str) -> String {
    format!(
        "[models.m]\ntask = \"speech\"\nbaseline = \"fp32\"\ninputs = \"clips\"\n{keys}\n\
         [models.m.variants]\nfp32 = {{ encoder = \"{ENCODER}\", decoder = \"{DECODER}\" }}\n{more}"
    )
}

#[test]
fn whisper_hears_both_clips_exactly_and_a_deaf_variant_fails() {
    let Some(scratch) = whisper() else { return };
    for name in ["1.wav", "1.txt", "2.wav", "2.txt"] {
        scratch.write(&format!("clips/{name}"), clip(name));
    }
    let deaf = Builder::new()
        .input("input_features", F32, "1, 80, 3000")
        .initializer("shape", &tensor(I64, &[3], [1.0, 1500.0, 384.0]))
        .node("ConstantOfShape", &["shape"], &["last_hidden_state"])
        .output("last_hidden_state", F32, "1, 1500, 384");
    scratch.write("deaf.onnx", deaf.bytes());
    let deaf = format!("deaf = {{ encoder = \"deaf.onnx\", decoder = \"{DECODER}\" }}\n");
    let ran = scratch.run_plan(&plan("max_tokens = 24\nrequire = { wer_max = 0.2 }", &deaf)).exits(1);

    let expected = json!({ "wer_truth": 0.0, "transcripts": [truth("1.txt"), truth("2.txt")] });
    assert_eq!(ran.arm("fp32@cpu")["accuracy"], expected);
    let deaf = ran.arm("deaf@cpu");
    assert!(number(&deaf["accuracy"]["wer"]) > 0.8 && deaf["accuracy"]["wer"] == deaf["accuracy"]["wer_truth"]);
    assert_eq!(deaf["accuracy"]["exact_match"], 0.0);
    assert!(finding(&deaf, "accuracy-loss").unwrap()["worst_input"].as_str().unwrap().ends_with(".wav"));
    assert!(deaf["first_token"].is_object() && deaf["next_token"].is_object());

    let words = truth("1.txt");
    assert!(
        !scratch.entries()[0].to_string().contains(&words) && !scratch.read("reports/measurements.md").contains(&words)
    );
    let run = ran.result()["run"].as_str().unwrap().to_owned();
    assert!(scratch.read(&format!("reports/runs/{run}/transcripts.csv")).contains(&words));
    let languages = scratch.read(&format!("reports/runs/{run}/languages.csv"));
    let detected: Vec<_> =
        languages.lines().skip(1).map(|line| line.split(',').nth(4).unwrap().trim_matches('"')).collect();
    assert_eq!(detected, ["en"; 4]);
}

#[test]
fn a_long_stereo_recording_at_another_rate_is_heard_window_by_window() {
    let Some(scratch) = whisper() else { return };
    let samples =
        |name| hound::WavReader::new(&clip(name)[..]).unwrap().samples::<i16>().map(Result::unwrap).collect::<Vec<_>>();
    let mut mono = samples("1.wav");
    mono.resize(30 * 16_000, 0);
    mono.extend(samples("2.wav"));
    let spec = hound::WavSpec {
        channels: 2,
        sample_rate: 48_000,
        bits_per_sample: 24,
        sample_format: hound::SampleFormat::Int,
    };
    let mut writer = hound::WavWriter::create(scratch.write("clips/long.WAV", ""), spec).unwrap();
    mono.iter().flat_map(|&sample| [i32::from(sample) << 8; 6]).for_each(|sample| writer.write_sample(sample).unwrap());
    writer.finalize().unwrap();
    scratch.write("clips/long.txt", format!("\u{feff}{}\r\n{}\r\n", truth("1.txt").to_uppercase(), truth("2.txt")));
    assert_eq!(scratch.run_plan(&plan("", "")).exits(0).arm("fp32@cpu")["accuracy"]["wer_truth"], 0.0);
}

#[test]
fn a_bad_recording_or_language_is_named_before_anything_runs() {
    let Some(scratch) = whisper() else { return };
    scratch.write("clips/1.wav", clip("1.wav"));
    scratch.run_plan(&plan("language = \"klingon\"", "")).exits(2).says("no language `klingon`").says("plan.toml:");
    scratch.run_plan(&plan("", "half = \"decoder.onnx\"\n")).exits(2).says("is { encoder =");
    scratch.write("clips/2.wav", "<html>Not found</html>");
    let ran = scratch.run_plan(&plan("", "")).exits(2).says("2.wav: it is not a WAV, FLAC, MP3 or Ogg Vorbis file");
    assert!(!ran.stderr.contains("measuring"));
}
