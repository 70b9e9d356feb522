//! The commands that run no model.

use benchctl::wire::DType::F32;

use super::transcript::Transcript;
use crate::support::Scratch;
use crate::support::graphs::{Builder, add, matmul_chain};

#[test]
fn help() {
    let mut log = Transcript::fixed(Scratch::new());
    let commands =
        "run compare check farm quantize scan stage ingest devices doctor init schema completions ledger report";
    let ledger = "list show note retract accept import merge verify trend gate export";
    for line in ["--help", "-h", "--version", "rnu", "run"] {
        log.run(line);
    }
    for (parent, names) in [("", commands), ("farm ", "run worker schedule gather"), ("ledger ", ledger)] {
        for name in names.split(' ') {
            log.run(&format!("{parent}{name} --help")).exits(0);
        }
    }
    log.check("help");
}

#[test]
fn schemas() {
    let mut log = Transcript::fixed(Scratch::new());
    log.run("schema plan");
    log.run("schema device");
    log.check("schemas");
}

#[test]
fn init_and_quantize() {
    let mut log = Transcript::fixed(Scratch::new());
    log.home.write("models/chain.onnx", matmul_chain(2, 64));
    let image = Builder::new().input("pixel_values", F32, "batch, 3, height, width");
    let image = image.node("Flatten", &["pixel_values"], &["logits"]).output("logits", F32, "batch, 1000");
    log.home.write("models/image.onnx", image.bytes());
    for line in ["init", "init models/chain.onnx", "init models/chain.onnx", "init models/image.onnx --json"] {
        log.run(line);
    }
    log.list("**/*");
    log.files("bench-plans/*.toml");
    log.files(".gitignore");
    log.run("quantize models/chain.onnx --to weights-u8 -o u8.onnx");
    log.run("quantize models/chain.onnx --to weights-f16 -o f16.onnx --json");
    log.check("init");
}

#[test]
fn scan() {
    let mut log = Transcript::fixed(Scratch::new());
    let one = |operator| Builder::new().input("x", F32, "4, 4").node(operator, &["x"], &["y"]).output("y", F32, "4, 4");
    log.home.write("models/plain.onnx", matmul_chain(2, 64));
    log.home.write("models/small.onnx", matmul_chain(1, 64));
    log.home.write("models/quantized.onnx", one("DynamicQuantizeLinear").bytes());
    log.home.write("models/unsupported.onnx", one("Det").bytes());
    log.home.write("models/README.md", "---\nlicense: cc-by-nc-4.0\nlanguage: [en]\n---\n");
    log.home.write("add.onnx", add(1.0));
    log.home.write("damaged.onnx", "?");
    for line in ["add.onnx", "models/quantized.onnx", "models --budget 20kB --language de", "damaged.onnx add.onnx"] {
        log.run(&format!("scan {line}"));
        log.run(&format!("scan {line} --json"));
    }
    log.check("scan");
}

/// Forty turns, in which each arm's time wanders by up to its share.
fn turns(arms: &[(&str, f64, f64)]) -> String {
    let line = |turn: usize, at: usize| {
        let (name, ms, wander) = arms[at];
        format!("{name} took {:.3} ms\n", ms * (1.0 + wander * ((turn * (at + 3) % 11) as f64 / 5.0 - 1.0)))
    };
    (0..40).flat_map(|turn| (0..arms.len()).map(move |at| line(turn, at))).collect()
}

#[test]
fn ingest_and_corrections() {
    let mut log = Transcript::live(Scratch::new());
    let arms =
        [("fp32", 10.0, 0.005), ("int8", 5.0, 0.01), ("f16", 13.0, 0.01), ("copy", 10.0, 0.005), ("odd", 10.0, 0.3)];
    log.home.write("turns.log", turns(&arms));
    log.home.write("blocks.log", turns(&arms[..1]) + &turns(&arms[1..2]));
    log.home.write("other.log", "fp32 needed 10 ms\n");
    let pattern = r"--pattern '(?<arm>\w+) took (?<ms>[\d.]+) ms'";
    for name in ["turns", "blocks", "other"] {
        log.run(&format!("ingest {name}.log {pattern}"));
        log.run(&format!("ingest {name}.log {pattern} --json"));
    }
    log.run(&format!("ingest turns.log {pattern} --model m --device game --record"));
    log.files("ledger/entries/*/*");
    log.list("reports/**/*");
    let id = log.home.entries()[0]["id"].as_str().unwrap().to_owned();
    log.home.write("notes.md", "# Notes\n\n## §1 Slicing\n\nIt saved 12 ms.\n");
    for words in
        ["note ID 'It took 12 ms'", "note ID 'On battery'", "accept ID Fine --json", "retract ID 'Wrong build'"]
    {
        log.run(&format!("ledger {}", words.replace("ID", &id)));
    }
    log.run("ledger import notes.md");
    log.run("ledger list");
    log.files("reports/measurements.md");
    log.check("ingest");
}
