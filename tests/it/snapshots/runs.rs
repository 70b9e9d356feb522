//! Runs of tiny models: the terminal, the JSON, the entry, the pages and the jobs.
//!
//! Outputs that are compared come from sums and look-ups, which every processor rounds alike.

use benchctl::wire::DType::{F32, I64};
use serde_json::json;

use super::steady::Steady;
use super::stored::store;
use super::transcript::{files_under, replace};
use crate::support::graphs::{Attr, Builder, add, matmul_chain, npy, tensor};
use crate::support::{Scratch, canned};

impl Steady {
    fn model(&self, keys: &str, variants: &[(&str, Vec<u8>)]) -> String {
        self.log.home.model("m", keys, variants)
    }

    /// Runs `plan.toml` for its JSON and again for its text, and adds what the recorded run wrote.
    fn measure(&mut self) {
        self.run("run plan.toml --no-record --json");
        self.forget_jobs();
        self.run("run plan.toml");
        self.log.files("ledger/entries/*/*");
        self.log.list("reports/**/*");
        self.log.files("reports/measurements.md");
        self.log.files("reports/runs/*/summary.md");
        self.log.outlines("reports/runs/*/report.html");
        self.log.openings("reports/runs/*/*.csv", 12);
    }
}

fn arrays(home: &Scratch) {
    home.write("in/first.npy", npy(&tensor(F32, &[1, 4], [1.0, 2.0, 3.0, 4.0]), [1, 4]));
    home.write("in/second.npy", npy(&tensor(F32, &[1, 4], [-4.0, 0.5, -1.0, 2.0]), [1, 4]));
}

/// Gives NaN for a negative number.
fn root() -> Vec<u8> {
    Builder::new().input("x", F32, "batch, 4").node("Sqrt", &["x"], &["y"]).output("y", F32, "batch, 4").bytes()
}

fn tokenizer(home: &Scratch) {
    let vocab = json!({ "</s>": 0, "a": 1, "b": 2, "c": 3, "d": 4, "e": 5, "f": 6, "g": 7 });
    let model = json!({ "type": "WordLevel", "vocab": vocab, "unk_token": "g" });
    home.write("tokenizer.json", json!({ "model": model, "pre_tokenizer": { "type": "Whitespace" } }).to_string());
}

fn photos(home: &Scratch) {
    for (name, colour) in [("cat", [255, 0, 0]), ("dog", [0, 0, 255])] {
        let path = home.write(&format!("photos/{name}/1.png"), "");
        image::RgbImage::from_pixel(128, 64, image::Rgb(colour)).save(path).unwrap();
    }
}

const PHOTOS: &str = "inputs = 'photos'\nimage = { mean = 0, std = 1 }";

#[test]
fn tensors_with_requirements_that_hold_and_fail() {
    let Some(mut steady) = Steady::new() else { return };
    arrays(&steady.log.home);
    let keys = "inputs = 'in'\nrequire = { cosine_min = 0.99, time_max = 0.9, size_max = 1.5, memory_max = 1.2 }";
    let model = steady.model(keys, &[("base", add(1.0)), ("fast", add(1.125)), ("slow", add(3.0))]);
    let options = "same = { from = 'base', threads = 8, optimization = 'basic' }";
    steady.plan("title = 'Is <fast> worth it?'", &(model + options));
    steady.run("check plan.toml");
    steady.run("check plan.toml --json");
    steady.measure();
    steady.log.run("ledger trend --json");
    steady.jobs();
    steady.log.check("run-tensors");
}

#[test]
fn arms_that_fail_crash_or_are_broken() {
    let Some(mut steady) = Steady::new() else { return };
    arrays(&steady.log.home);
    let variants = [("base", add(1.0)), ("nan", root()), ("damaged", b"?".to_vec()), ("crashes", add(1.0))];
    steady.plan("", &steady.model("inputs = 'in'\nrequire = { identical_min = true }", &variants));
    steady.measure();
    steady.run("check plan.toml");
    steady.log.run("ledger gate");
    steady.run("compare crashes.onnx base.onnx --seed 7 --summary summary.md");
    steady.log.files("summary.md");
    steady.log.check("run-failures");
}

#[test]
fn a_sweep_without_a_plan() {
    let Some(mut steady) = Steady::new() else { return };
    steady.log.home.write("base.onnx", add(1.0));
    steady.log.home.write("fast.onnx", add(1.5));
    let compare = "compare base.onnx fast.onnx --dim batch=1,8 --seed 7";
    steady.run(&format!("{compare} --record --save-plan saved.toml"));
    steady.log.files("saved.toml");
    steady.log.files("ledger/entries/*/*");
    steady.log.files("reports/measurements.md");
    steady.log.outlines("reports/runs/*/report.html");
    steady.log.run("ledger trend --json");
    steady.run(&format!("{compare} --json"));
    steady.log.check("run-sweep");
}

#[test]
fn frames() {
    let Some(mut steady) = Steady::new() else { return };
    let chain = matmul_chain(4, 8);
    let model = steady.model("require = { frame_worst_max = 0.5 }", &[("base", chain.clone()), ("slow", chain)]);
    steady.plan("", &format!("[frames]\nfps = 1000\nslices = 2\n{model}"));
    steady.measure();
    steady.jobs();
    steady.log.check("run-frames");
}

#[test]
fn backends_beside_the_cpu() {
    let Some(mut steady) = Steady::new() else { return };
    steady.plan("backends = ['cpu', 'xnnpack', 'cuda']", &steady.model("", &[("base", add(1.0))]));
    steady.measure();
    steady.log.run("ledger trend --json");
    steady.jobs();
    steady.log.check("run-backends");
}

#[test]
fn embedding() {
    let Some(mut steady) = Steady::new() else { return };
    let encoder = |step: usize| {
        (Builder::new().input("input_ids", I64, "batch, length"))
            .initializer("table", &tensor(F32, &[8, 4], (0..32).map(|at| (at * at % 7 + at % step) as f64)))
            .node("Gather", &["table", "input_ids"], &["last_hidden_state"])
            .output("last_hidden_state", F32, "batch, length, 4")
            .bytes()
    };
    tokenizer(&steady.log.home);
    steady.log.home.write("texts.txt", "a b\nc d e f\ng\n");
    let keys = "task = 'embedding'\ninputs = 'texts.txt'\nrequire = { cosine_min = 0.999 }";
    steady.plan("", &steady.model(keys, &[("base", encoder(1)), ("fast", encoder(3))]));
    steady.measure();
    steady.log.check("run-embedding");
}

#[test]
fn classification() {
    let Some(mut steady) = Steady::new() else { return };
    let scores = |scores: [f64; 6]| canned::model(&[("logits", tensor(F32, &[1, 6], scores))]);
    photos(&steady.log.home);
    let names = json!({ "0": "cat", "1": "dog", "2": "hat", "3": "hen", "4": "owl", "5": "rat" });
    steady.log.home.write("config.json", json!({ "id2label": names }).to_string());
    let keys =
        format!("task = 'classification'\n{PHOTOS}\nrequire = {{ top1_agreement_min = 1, top5_agreement_min = 1 }}");
    let variants = [("base", scores([6., 5., 4., 3., 2., 1.])), ("fast", scores([4., 5., 6., 3., 2., 1.]))];
    steady.plan("", &steady.model(&keys, &variants));
    steady.measure();
    steady.log.check("run-classification");
}

#[test]
fn detection() {
    let Some(mut steady) = Steady::new() else { return };
    let boxes = |rows: [[f64; 6]; 3]| canned::model(&[("output0", tensor(F32, &[1, 3, 6], rows.concat()))]);
    let (cat, dog, hat) = ([0., 16., 20., 36., 0.9, 1.], [30., 20., 50., 40., 0.8, 2.], [2., 40., 10., 48., 0.7, 3.]);
    photos(&steady.log.home);
    let keys = format!("task = 'detection'\n{PHOTOS}\nrequire = {{ iou_min = 0.7 }}");
    let variants = [("base", boxes([cat, dog, hat])), ("fast", boxes([[0., 16., 15., 36., 0.9, 1.], dog, dog]))];
    steady.plan("", &steady.model(&keys, &variants));
    steady.measure();
    steady.log.check("run-detection");
}

#[test]
fn segmentation() {
    let Some(mut steady) = Steady::new() else { return };
    let mask = |classes: &str| {
        let classes = classes.chars().filter_map(|class| class.to_digit(10)).map(f64::from);
        canned::model(&[("mask", tensor(I64, &[1, 1, 4, 4], classes))])
    };
    photos(&steady.log.home);
    let keys = format!("task = 'segmentation'\n{PHOTOS}\nrequire = {{ mask_iou_min = 0.9 }}");
    steady.plan(
        "",
        &steady.model(&keys, &[("base", mask("1100 1100 0022 0000")), ("fast", mask("1100 1000 0020 0000"))]),
    );
    steady.measure();
    steady.log.check("run-segmentation");
}

#[test]
fn stream() {
    let Some(mut steady) = Steady::new() else { return };
    let summing = |kept| crate::stream::summing("1, 6", kept).bytes();
    crate::stream::write_wav(&steady.log.home, "clip.wav", [1024; 23]);
    let keys = "task = 'stream'\ninputs = 'clip.wav'\nchunk = 4\nrequire = { decision_agreement_min = 0.9 }";
    steady.plan("", &steady.model(keys, &[("base", summing("y")), ("fast", summing("h"))]));
    steady.measure();
    steady.jobs();
    steady.log.check("run-stream");
}

/// Chooses `next[sum % 8]`, where `sum` is that of all tokens so far.
fn decoder(next: [usize; 8]) -> Vec<u8> {
    let (past, present) = ("past_key_values.0.key", "present.0.key");
    (Builder::new().input("input_ids", I64, "batch, length").input(past, F32, "batch, 1, past, 1"))
        .initializer("table", &tensor(F32, &[8, 8], (0..64).map(|at| f64::from(next[at / 8] == at % 8))))
        .initializer("column", &tensor(I64, &[4], [1.0, 1.0, -1.0, 1.0]))
        .initializer("cell", &tensor(I64, &[2], [1.0, 1.0]))
        .initializer("eight", &tensor(I64, &[], [8.0]))
        .node("Cast", &["input_ids"], &["floats"])
        .attr("to", Attr::dtype(F32))
        .node("Reshape", &["floats", "column"], &["new"])
        .node("Concat", &[past, "new"], &[present])
        .attr("axis", Attr::Int(2))
        .node("ReduceSum", &[present], &["sum"])
        .node("Cast", &["sum"], &["whole"])
        .attr("to", Attr::dtype(I64))
        .node("Mod", &["whole", "eight"], &["rest"])
        .node("Reshape", &["rest", "cell"], &["row"])
        .node("Gather", &["table", "row"], &["logits"])
        .output("logits", F32, "batch, 1, 8")
        .output(present, F32, "batch, 1, total, 1")
        .bytes()
}

#[test]
fn generation() {
    let Some(mut steady) = Steady::new() else { return };
    tokenizer(&steady.log.home);
    steady.log.home.write("prompts.txt", "a\nb c\n");
    let keys = "task = 'generation'\ninputs = 'prompts.txt'\nmax_tokens = 6\nrequire = { top1_agreement_min = 0.9 }";
    let variants = [("base", decoder([1, 2, 3, 4, 0, 6, 7, 5])), ("fast", decoder([1, 2, 3, 4, 0, 6, 7, 1]))];
    steady.plan("", &steady.model(keys, &variants));
    steady.measure();
    steady.jobs();
    steady.log.check("run-generation");
}

#[test]
fn a_unity_player() {
    let Some(mut steady) = Steady::new() else { return };
    steady.log.home.write("Game/Assets/keep", "");
    steady.log.home.write("Game/ProjectSettings/ProjectVersion.txt", "");
    let model = steady.model("", &[("base", matmul_chain(1, 1))]);
    steady.plan("", &model);
    steady.run("check plan.toml");
    let rest = format!("[frames]\nfps = 1000\nslices = 2\n{model}u8 = {{ from = 'base', quantize = 'weights-u8' }}");
    steady.plan("backends = ['sentis-cpu', 'sentis-gpu-compute']", &rest);
    steady.log.run("stage plan.toml --project Game");
    steady.log.run("stage plan.toml --project Game --json");
    steady.log.list("Game/Assets/**/*");
    steady.log.files("Game/Assets/Benchctl/staged.json");
    steady.player("game", "Game");
    steady.forget_jobs();
    steady.run("run plan.toml --device game");
    steady.log.files("ledger/entries/*/*");
    steady.log.files("reports/measurements.md");
    steady.log.run("ledger trend --json");
    steady.jobs();
    steady.log.check("run-player");
}

#[test]
fn a_night_with_a_regression_failures_and_a_gap() {
    let Some(mut steady) = Steady::new() else { return };
    let home = &steady.log.home;
    arrays(home);
    home.write("devices/desk.toml", "kind = 'local'");
    let good = home.model("good", "inputs = 'in'", &[("base", add(1.0)), ("fast", add(1.0))]);
    steady.plan("", &good);
    steady.run("run plan.toml --device desk");
    let mut earlier = steady.log.home.entries().remove(0);
    for folder in ["ledger", "reports"] {
        std::fs::remove_dir_all(steady.log.home.path(folder)).unwrap();
    }
    for (day, ratio) in (1..).zip([0.300, 0.302, 0.299, 0.301, 0.298, 0.300]) {
        earlier["arms"][1]["time"] = json!({ "ratio": ratio, "low": 0.29, "high": 0.31 });
        store(&steady.log.home, day, earlier.clone());
    }
    let home = &steady.log.home;
    let variants = [("base", add(1.0)), ("slow", add(3.0)), ("nan", root())];
    let bad = home.model("bad", "inputs = 'in'\nrequire = { cosine_min = 0.99 }", &variants);
    let partial = home.model("partial", "inputs = 'in'", &[("base", add(1.0)), ("damaged", b"?".to_vec())]);
    let gap = home.model("gap", "inputs = 'in'", &[("damaged", b"?".to_vec())]);
    steady.plan("", &[good, bad, partial, gap].concat());
    steady.run("farm run plan.toml --wait-quiet 0s --junit night.xml");
    steady.log.list("reports/runs/**/*");
    for file in ["reports/runs/*/morning.*", "reports/runs/*/basis.json", "night.xml"] {
        steady.log.files(file);
    }
    let night = files_under(steady.log.home.root(), "reports/runs/*/night.json").remove(0);
    let night = replace(&steady.log.home.read(&night), r#""seed": [0-9]+"#, |_| r#""seed": [seed]"#.into());
    steady.log.add("night.json", &night);
    steady.run("farm run --resume --wait-quiet 0s --json");
    steady.log.check("farm");
}
