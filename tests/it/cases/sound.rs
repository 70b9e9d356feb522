//! Recordings, transcripts, Whisper's own files, and guesses about streams.

use std::f64::consts::TAU;
use std::fs;

use benchctl::onnx::proto::StringStringEntryProto;
use benchctl::wire::DType::{F32, I64};
use prost::Message;
use serde_json::{Value, json};

use crate::stream::{summing, write_wav};
use crate::support::graphs::{Builder, tensor};
use crate::support::{Ran, Scratch, finding, number, with_runtime};

/// One second at 16 kHz of the tone that `tests/cases/tones` holds.
fn tone() -> impl Iterator<Item = f64> {
    (0..16_000).map(|at| 0.5 * (TAU * 440.0 * f64::from(at) / 16_000.0).sin())
}

fn chunk(name: &[u8; 4], body: &[u8]) -> Vec<u8> {
    [name, &(body.len() as u32).to_le_bytes(), body, &[0][..body.len() % 2]].concat()
}

fn format(tag: u16, channels: u16, rate: u32, bits: u16, extension: &[u8]) -> Vec<u8> {
    let block = channels * bits / 8;
    let [tag, channels, frame, bits] = [tag, channels, block, bits].map(u16::to_le_bytes);
    let [rate, speed] = [rate, rate * u32::from(block)].map(u32::to_le_bytes);
    chunk(b"fmt ", &[&tag[..], &channels, &rate, &speed, &frame, &bits, extension].concat())
}

fn wav(chunks: &[Vec<u8>]) -> Vec<u8> {
    chunk(b"RIFF", &[&b"WAVE"[..], &chunks.concat()].concat())
}

fn samples16() -> Vec<u8> {
    chunk(b"data", &tone().flat_map(|sample| ((sample * 32_768.0) as i16).to_le_bytes()).collect::<Vec<_>>())
}

fn plain_wav() -> Vec<u8> {
    wav(&[format(1, 1, 16_000, 16, &[]), samples16()])
}

/// Compares a model that gives what it hears with one that gives the tone. Both fade in and out, since lossy formats
/// and resampling blur a sudden start.
fn against_the_tone(home: &Scratch, inputs: &str) -> Ran {
    let fade = (0..16_000).map(|at| if (800..15_200).contains(&at) { 1.0 } else { 0.0 });
    let base = (Builder::new().input("audio", F32, "1, 16000").output("y", F32, "1, 16000"))
        .initializer("fade", &tensor(F32, &[1, 16_000], fade));
    let known = base.clone().initializer("tone", &tensor(F32, &[1, 16_000], tone()));
    home.write("heard.onnx", base.node("Mul", &["audio", "fade"], &["y"]).bytes());
    home.write("known.onnx", known.node("Mul", &["tone", "fade"], &["y"]).bytes());
    let task = ["--task", "stream", "--time-limit", "1ms", "--json"];
    home.run(&[&["compare", "heard.onnx", "known.onnx", "--inputs", inputs][..], &task].concat())
}

#[track_caller]
fn error_of(home: &Scratch, name: &str) -> f64 {
    number(&against_the_tone(home, name).exits(0).arm("known")["accuracy"]["max_abs_diff"])
}

#[test]
fn wav_files_with_odd_chunks_padded_samples_and_open_lengths_hold_the_same_tone() {
    let Some(home) = with_runtime() else { return };
    let wide = |mask: i32| {
        let samples = tone().flat_map(|sample| ((sample * 2_f64.powi(31)) as i32 & mask).to_le_bytes());
        chunk(b"data", &samples.collect::<Vec<_>>())
    };
    let pcm = b"\x16\0\x18\0\0\0\0\0\x01\0\0\0\0\0\x10\0\x80\0\0\xaa\0\x38\x9b\x71";
    let plain = || format(1, 1, 16_000, 16, &[]);
    let lengths = |whole: u32, samples: u32| {
        let mut bytes = plain_wav();
        bytes[4..8].copy_from_slice(&whole.to_le_bytes());
        bytes[40..44].copy_from_slice(&samples.to_le_bytes());
        bytes
    };
    for (name, bytes) in [
        ("24-in-32.wav", wav(&[format(0xfffe, 1, 16_000, 32, pcm), wide(!0xff)])),
        ("32-with-size.wav", wav(&[format(1, 1, 16_000, 32, &[0, 0]), wide(!0)])),
        ("odd-list.wav", wav(&[plain(), chunk(b"LIST", b"INFOISFT\x05\0\0\0Lavf\0"), samples16()])),
        ("not-padded.wav", wav(&[plain(), b"note\x01\0\0\0a".to_vec(), samples16()])),
        ("tag-after.wav", wav(&[plain(), samples16(), chunk(b"id3 ", &[7; 9000])])),
        ("ffmpeg-pipe.wav", lengths(u32::MAX, u32::MAX)),
        ("sox-pipe.wav", lengths(0x7fff_f024, 0x7fff_f000)),
        ("not-closed.wav", lengths(36, 0)),
    ] {
        home.write(name, bytes);
        assert!(error_of(&home, name) < 0.001, "{name}");
    }
    for (bytes, cause) in [(plain_wav()[..30_000].to_vec(), "cut short"), (plain_wav().repeat(2), "goes on past")] {
        home.write("bad.wav", bytes);
        against_the_tone(&home, "bad.wav").exits(2).says("bad.wav: it").says(cause);
    }
}

#[test]
fn flac_mp3_and_ogg_are_read_whole_or_refused() {
    let Some(home) = with_runtime().map(|home| home.with_case("tones")) else { return };
    for (name, most) in [("tone.flac", 0.001), ("tone.mp3", 0.03), ("tone.ogg", 0.03)] {
        assert!(error_of(&home, name) < most, "{name}");
        let bytes = fs::read(home.path(name)).unwrap();
        home.write(name, &bytes[..bytes.len() * 3 / 4]);
        against_the_tone(&home, name).exits(2).says("cut short");
    }
    // Its header gives no length, and its first second takes far more bytes than the two of silence that follow.
    assert_eq!(against_the_tone(&home, "untagged.mp3").exits(0).arm("known")["accuracy"]["chunks"], 3);
}

#[test]
fn a_recording_in_another_format_is_not_passed_over() {
    let Some(home) = with_runtime() else { return };
    home.write("clips/a.wav", plain_wav());
    home.write("clips/b.m4a", b"\0\0\0\x20ftypM4A ");
    against_the_tone(&home, "clips").exits(2).says("clips/b.m4a: it is not a WAV").says("ffmpeg");
    home.write("clips/b.wav", plain_wav());
    assert_eq!(against_the_tone(&home, "clips").exits(0).says("b.m4a").arm("known")["accuracy"]["chunks"], 2);
}

#[cfg(target_os = "linux")]
#[test]
fn three_hours_are_refused_in_little_memory_with_or_without_a_length() {
    let Some(home) = with_runtime() else { return };
    home.write("m.onnx", summing("1, 512", "y").bytes());
    let bytes: u32 = 3 * 3600 * 48_000 * 4;
    for stated in [bytes, u32::MAX] {
        let header = wav(&[format(1, 2, 48_000, 16, &[]), [*b"data", stated.to_le_bytes()].concat()]);
        let file = fs::File::options().write(true).open(home.write("long.wav", header)).unwrap();
        file.set_len(44 + u64::from(bytes)).unwrap();
        let script = r#"ulimit -v 1500000; exec "$0" compare m.onnx --task stream --inputs long.wav"#;
        let mut capped = std::process::Command::new("sh");
        capped.args(["-c", script, env!("CARGO_BIN_EXE_benchctl")]).current_dir(home.root());
        Ran::from(capped.output().unwrap()).exits(2).says("long.wav: it is over the limit of 30 minutes");
    }
}

const WORDS: [(&str, usize); 12] = [
    ("hello", 1),
    ("big", 2),
    ("world", 3),
    ("<|endoftext|>", 4),
    ("<|startoftranscript|>", 5),
    ("<|en|>", 6),
    ("<|transcribe|>", 7),
    ("<|notimestamps|>", 8),
    ("bonjour", 9),
    ("translated", 10),
    ("<|fr|>", 20),
    ("<|translate|>", 40),
];
const VOCABULARY: usize = 41;

/// A decoder that looks its next token up by the sum of those so far. It says "hello big world" in English, "bonjour"
/// in French, and "translated" when told to translate French. With a `lean` of 1 it takes a tone for French and
/// silence for English, and with −1 the other way round.
fn decoder(lean: f64) -> Vec<u8> {
    let next = |sum| match sum {
        5 | 26 => 1,
        27 => 2,
        29 => 3,
        40 => 9,
        73 => 10,
        _ => 4,
    };
    let table = (0..100).flat_map(|sum| (0..VOCABULARY).map(move |id| if id == next(sum) { 100.0 } else { 0.0 }));
    (Builder::new().input("input_ids", I64, "1, length").input("encoder_hidden_states", F32, "1, 1, 1"))
        .initializer("table", &tensor(F32, &[100, VOCABULARY], table))
        .initializer("lean", &tensor(F32, &[VOCABULARY], (0..VOCABULARY).map(|id| if id == 20 { lean } else { 0.0 })))
        .node("ReduceSum", &["input_ids"], &["sum"])
        .node("Gather", &["table", "sum"], &["row"])
        .node("Mul", &["encoder_hidden_states", "lean"], &["bias"])
        .node("Add", &["row", "bias"], &["logits"])
        .output("logits", F32, "1, 1, 41")
        .bytes()
}

/// It gives the loudest feature, which is below 0 for silence.
fn encoder(shape: &str) -> Vec<u8> {
    (Builder::new().input("input_features", F32, shape))
        .node("ReduceMax", &["input_features"], &["last_hidden_state"])
        .output("last_hidden_state", F32, "1, 1, 1")
        .bytes()
}

/// The model lies in `model/onnx`, its tokenizer elsewhere, and a tone in `clips`.
fn whisper() -> Option<Scratch> {
    let home = with_runtime()?;
    let mut names: Vec<String> = (0..VOCABULARY).map(|id| format!("w{id}")).collect();
    WORDS.iter().for_each(|&(word, id)| names[id] = word.to_owned());
    let vocab: serde_json::Map<_, _> = names.into_iter().zip(0..).map(|(word, id)| (word, json!(id))).collect();
    let model = json!({ "type": "WordLevel", "vocab": vocab, "unk_token": "w0" });
    home.write("borrowed/tokenizer.json", json!({ "model": model }).to_string());
    home.write("model/onnx/encoder.onnx", encoder("1, 80, 3000"));
    home.write("model/onnx/a.onnx", decoder(1.0));
    home.write("model/onnx/b.onnx", decoder(-1.0));
    home.write("clips/1.wav", plain_wav());
    Some(home)
}

fn transcribe(home: &Scratch, keys: &str, variants: &[&str]) -> Ran {
    let variant = |name| {
        format!("variants.{name} = {{ encoder = 'model/onnx/encoder.onnx', decoder = 'model/onnx/{name}.onnx' }}\n")
    };
    let variants: String = variants.iter().map(variant).collect();
    let model = "task = 'speech'\nbaseline = 'a'\ninputs = 'clips'\ntokenizer = 'borrowed/tokenizer.json'";
    home.write("plan.toml", format!("protocol.time_limit = '1ms'\n[models.m]\n{model}\n{keys}\n{variants}"));
    home.run(&["run", "plan.toml", "--json"])
}

#[test]
fn times_ids_and_speakers_in_a_transcript_are_no_word_errors() {
    let Some(home) = whisper() else { return };
    fs::remove_file(home.path("clips/1.wav")).unwrap();
    for (clip, name, text) in [
        ("a.wav", "a.txt", "[00:00:00.000 --> 00:00:01.000]  Hello big world.\n"),
        ("b.wav", "B.SRT", "1\n00:00:00,000 --> 00:00:01,000\nHello big\nworld.\n"),
        ("c.wav", "c.wav.vtt", "WEBVTT\n\n00:00.000 --> 00:01.000\n<v Ann>Hello big world.\n"),
        ("d.wav", "d.txt", "SPEAKER_00: Hello big world. [Music]\n"),
        ("84-121-0001.wav", "84-121.trans.txt", "84-121-0000 GOODBYE\n84-121-0001 HELLO SMALL WORLD\n"),
    ] {
        home.write(&format!("clips/{clip}"), plain_wav());
        home.write(&format!("clips/{name}"), text);
    }
    let ran = transcribe(&home, "language = 'en'", &["a"]).exits(0);
    assert_eq!(number(&ran.arm("a")["accuracy"]["wer_truth"]), 1.0 / 15.0);
}

#[test]
fn a_transcript_that_is_unclear_empty_or_missing_is_refused() {
    let Some(home) = whisper() else { return };
    let run = |text: &str, keys: &str| {
        home.write("clips/1.txt", text);
        transcribe(&home, &format!("language = 'en'\n{keys}"), &["a"])
    };
    run("Hello\nAnn: big world", "").exits(2).says("1.txt: line 2 begins with `Ann:`");
    run("\n", "").exits(2).says("the transcript of clips/1.wav is empty");
    home.write("clips/2.wav", plain_wav());
    home.write("clips/1.txt", "Hello big world");
    transcribe(&home, "require.wer_truth_max = 0.1", &["a", "b"]).exits(2).says("clips/2.wav has none");
    home.write("clips/2.txt", "[silence]");
    assert_eq!(run("Hello big world", "").exits(0).arm("a")["accuracy"]["wer_truth"], 1.0);
}

#[test]
fn a_night_is_not_resumed_once_a_transcript_has_changed() {
    let Some(home) = whisper() else { return };
    home.write("clips/1.txt", "Hello big world");
    transcribe(&home, "language = 'en'", &["a"]).exits(0);
    let plan = home.read("plan.toml");
    assert!(plan.contains("'clips'"));
    home.write("plan.toml", plan.replace("'clips'", "'clips/*.wav'"));
    home.run(&["farm", "run", "plan.toml", "--device", "local", "--wait-quiet", "0s"]).exits(0);
    home.run(&["farm", "run", "--resume"]).exits(0);
    home.write("clips/1.txt", "Other words");
    home.run(&["farm", "run", "--resume"]).exits(2).says("a transcript has changed");
}

#[test]
fn the_language_and_the_task_come_from_the_models_own_files() {
    let Some(home) = whisper() else { return };
    write_wav(&home, "clips/1.wav", [0; 1600]);
    home.write("borrowed/generation_config.json", r#"{ "language": "en" }"#);
    let run = |config: Value, keys: &str| {
        home.write("model/generation_config.json", config.to_string());
        transcribe(&home, keys, &["a"])
    };
    for (config, keys, heard) in [
        (json!({ "language": "French" }), "", "bonjour"),
        (json!({ "language": "<|fr|>", "task": "translate" }), "", "translated"),
        (json!({ "forced_decoder_ids": [[1, 20], [2, 40], [3, 8]] }), "", "translated"),
        (json!({ "language": "fr", "forced_decoder_ids": [[1, 6], [2, 40]] }), "", "bonjour"),
        (json!({ "language": "fr" }), "language = 'en'", "hello big world"),
    ] {
        assert_eq!(run(config.clone(), keys).exits(0).arm("a")["accuracy"]["transcripts"], json!([heard]), "{config}");
    }
    for (config, cause) in [
        (json!({ "language": "german" }), r#"no language "german""#),
        (json!({ "task": "summarise" }), "`task` must be"),
        (json!({ "forced_decoder_ids": [[1, 20], [2, 1]] }), "1 is neither"),
        (json!({ "no_timestamps_token_id": 9 }), "is another model's"),
    ] {
        run(config, "").exits(2).says("generation_config.json").says(cause);
    }
}

#[test]
fn the_baseline_detects_each_recordings_language_and_every_arm_is_given_it() {
    let Some(home) = whisper() else { return };
    write_wav(&home, "clips/2.wav", [0; 1600]);
    home.write("model/generation_config.json", r#"{ "forced_decoder_ids": [[1, null], [2, 7]] }"#);
    // As in Transformers, this counts only where the other file has no such key.
    home.write("model/config.json", r#"{ "forced_decoder_ids": [[1, 6], [2, 7], [3, 8]] }"#);
    let ran = transcribe(&home, "", &["a", "b"]).exits(0);
    for name in ["a", "b"] {
        assert_eq!(ran.arm(name)["accuracy"]["transcripts"], json!(["bonjour", "hello big world"]), "{name}");
    }
}

#[test]
fn the_preprocessors_config_shapes_the_features_or_is_refused() {
    let Some(home) = whisper() else { return };
    home.write("model/onnx/encoder.onnx", encoder("1, 40, 200"));
    let run = |config: Value| {
        home.write("model/preprocessor_config.json", config.to_string());
        transcribe(&home, "language = 'fr'", &["a"])
    };
    let own = json!({ "feature_size": 40, "sampling_rate": 8000, "chunk_length": 2, "hop_length": 80, "n_fft": 200 });
    assert_eq!(run(own.clone()).exits(0).arm("a")["accuracy"]["transcripts"], json!(["bonjour"]));
    run(json!({ "dither": 0.1 })).exits(2).says("preprocessor_config.json: benchctl follows `dither` only");
    run(json!({ "feature_extractor_type": "Wav2Vec2FeatureExtractor" })).exits(2).says("Whisper's features");
    home.write("model/config.json", r#"{ "num_mel_bins": 128 }"#);
    run(own).exits(2).says("`num_mel_bins` is 128");
}

/// Gives `offset + gain × ` the sum of a chunk's four samples.
fn linear(gain: f64, offset: f64) -> Vec<u8> {
    (Builder::new().input("audio", F32, "1, 4").output("y", F32, "1, 1"))
        .initializer("gain", &tensor(F32, &[], [gain]))
        .initializer("offset", &tensor(F32, &[], [offset]))
        .node("ReduceSum", &["audio"], &["sum"])
        .node("Mul", &["sum", "gain"], &["scaled"])
        .node("Add", &["scaled", "offset"], &["y"])
        .bytes()
}

#[test]
fn a_threshold_that_separates_nothing_or_meets_logits_gives_no_agreement() {
    let Some(home) = with_runtime() else { return };
    // The chunks sum to 0, 1/2 and 1.
    write_wav(&home, "clip.wav", [[0; 4], [4096; 4], [8192; 4]].concat());
    let run = |keys: &str, baseline: Vec<u8>, arm: Vec<u8>| {
        let keys = format!("task = 'stream'\ninputs = 'clip.wav'\nrequire.decision_agreement_min = 0.9\n{keys}");
        home.run_plan(&home.model("m", &keys, &[("a", baseline), ("b", arm)])).exits(1).arm("b")
    };
    // Logits of -4, 0.25 and 4.5 against -5, -2 and 1 fall on the same sides of 0.5, but not of 0.
    let logits = |keys| run(keys, linear(8.5, -4.0), linear(6.0, -5.0));
    let stuck = run("", linear(0.3, 0.6), linear(0.0, 1.0));
    for arm in [logits(""), stuck] {
        assert!(
            arm["accuracy"]["decision_agreement"].is_null() && finding(&arm, "nothing-to-compare").is_some(),
            "{arm}"
        );
    }
    assert_eq!(number(&logits("threshold = 0")["accuracy"]["decision_agreement"]), 2.0 / 3.0);
}

#[test]
fn state_is_not_guessed_between_two_outputs_that_fit_and_features_are_not_fed_samples() {
    let Some(home) = with_runtime() else { return };
    home.write("clip.wav", plain_wav());
    let run = |keys: &str, model: Builder| {
        home.run_plan(&home.model(
            "m",
            &format!("task = 'stream'\ninputs = 'clip.wav'\n{keys}"),
            &[("a", model.bytes())],
        ))
    };
    let unnamed = (Builder::new().input("audio", F32, "1, 8000").input("memory", F32, "1, 1"))
        .node("Identity", &["memory"], &["first"])
        .node("ReduceMax", &["audio"], &["second"])
        .output("first", F32, "1, 1")
        .output("second", F32, "1, 1");
    run("", unnamed.clone()).exits(2).says(r#"state = { OUTPUT = "memory" }"#);
    let ran = run("output = 'second'", unnamed).exits(0);
    assert!(ran.result()["defaults"].as_array().unwrap().contains(&json!(r#"state = { first = "memory" } (a guess)"#)));
    let two = (Builder::new().input("audio", F32, "1, 8000").node("ReduceMax", &["audio"], &["level"]))
        .node("Tanh", &["audio"], &["clean"])
        .output("level", F32, "1, 1")
        .output("clean", F32, "1, 8000");
    run("", two.clone()).exits(0).says("only the output `level` is scored");
    let variants = [("a", two.clone().bytes()), ("b", two.bytes())];
    let required = home.model("m", "task = 'stream'\ninputs = 'clip.wav'\nrequire.max_abs_diff_max = 0.1", &variants);
    home.run_plan(&required).exits(2).says("set `output` to `level` or `clean`");
    let features = Builder::new().input("fbank", F32, "1, frames, 80").node("ReduceMax", &["fbank"], &["y"]);
    run("", features.output("y", F32, "1, 1, 1")).exits(2).says("`fbank: f32 [1, frames, 80]` takes features");
}

#[test]
fn a_stream_is_heard_at_the_rate_in_the_models_metadata() {
    let Some(home) = with_runtime() else { return };
    home.write("clip.wav", plain_wav());
    let mut model = summing("1, 1000", "y").proto();
    model.metadata_props.push(StringStringEntryProto { key: Some("sample_rate".into()), value: Some("8000".into()) });
    let plan = home.model("m", "task = 'stream'\ninputs = 'clip.wav'", &[("a", model.encode_to_vec())]);
    assert_eq!(home.run_plan(&plan).exits(0).arm("a")["accuracy"]["chunks"], 8);
}
