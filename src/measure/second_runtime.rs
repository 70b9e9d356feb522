//! Whole comparisons on the runtime that only the tests have.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use super::{Provenance, measure_by, prepare};
use crate::agent::{Link, Runtimes, follow};
use crate::assets::Store;
use crate::clock::Monotonic;
use crate::device::{Device, Ending, Launch};
use crate::plan::Plan;
use crate::progress::Progress;
use crate::wire::{Hash, Hello, Job, Record, Tensors};

/// The agent's own loop, in this process.
#[derive(Default)]
struct Here {
    files: HashMap<Hash, Vec<u8>>,
    records: Vec<Record>,
}

impl Device for Here {
    fn kind(&self) -> &'static str {
        "local"
    }

    fn stage(&mut self, input: &Tensors) -> Result<Hash> {
        self.store(&input.encode()?)
    }

    fn run(&mut self, job: Job, _: Duration) -> Result<Launch> {
        self.emit(Record::Hello(Hello { tick_ns: 1, available_bytes: 1 << 40, ..Hello::default() }))?;
        follow(&job, &mut Runtimes::open(&job, std::path::Path::new("."))?, &Monotonic::default(), self)?;
        Ok(Launch { records: std::mem::take(&mut self.records), ending: Ending::Finished, log: String::new() })
    }

    fn fetch(&mut self, file: &Hash) -> Result<Vec<u8>> {
        Ok(self.files[file].clone())
    }

    fn tidy(&mut self) -> Result<()> {
        Ok(())
    }
}

impl Link for Here {
    fn emit(&mut self, record: Record) -> Result<()> {
        self.records.push(record);
        Ok(())
    }

    fn input(&mut self, file: &Hash) -> Result<Tensors> {
        Tensors::decode(&self.files[file])
    }

    fn store(&mut self, bytes: &[u8]) -> Result<Hash> {
        self.files.insert(Hash::of(bytes), bytes.to_vec());
        Ok(Hash::of(bytes))
    }

    fn busy_since(&self, _: Option<Duration>) {}
}

/// The second formula's arm, against the first's.
fn compare(keys: &str, formulas: [&str; 2], add_inputs: impl Fn(&Path)) -> Value {
    let folder = tempfile::tempdir().unwrap();
    for (name, formula) in ["a.toy", "b.toy"].iter().zip(formulas) {
        fs::write(folder.path().join(name), formula).unwrap();
    }
    add_inputs(folder.path());
    let text = format!(
        "backends = ['toy']\nprotocol.time_limit = '1s'\n[models.m]\n{keys}\nbaseline = 'a'\n\
         variants = {{ a = 'a.toy', b = 'b.toy' }}"
    );
    let (plan, progress) =
        (Plan::parse(&text, "plan.toml", folder.path(), "plugins".as_ref()).unwrap(), Progress::silent());
    let prepared = prepare(&plan.models[0], &plan.protocol, 1, &Store::new(progress.clone()).unwrap(), &progress);
    let comparison = prepared.unwrap().comparison.ok().unwrap();
    let ended = measure_by(&Monotonic::default(), &comparison, &mut Here::default(), &Provenance::default());
    let arm = json!(ended.unwrap().result.unwrap().measurement.arms[1]);
    assert!(arm["name"] == "b@toy" && arm["time"]["ratio"].is_number(), "{arm}");
    arm
}

#[test]
fn it_runs_tensors() {
    let arm = compare("feed.x = [[1, 2, 3, 4]]", ["scale 2", "scale 2.5"], |_| ());
    assert_eq!(arm["accuracy"]["max_abs_diff"], 2.0);
}

#[test]
fn it_runs_a_stream_and_carries_its_state() {
    let arm = compare("task = 'stream'\ninputs = 'a.wav'", ["sum 0.125", "sum 0.0625"], |folder| {
        let sample_format = hound::SampleFormat::Int;
        let spec = hound::WavSpec { channels: 1, sample_rate: 16_000, bits_per_sample: 16, sample_format };
        let mut writer = hound::WavWriter::create(folder.join("a.wav"), spec).unwrap();
        (0..6 * 160_i16).for_each(|sample| writer.write_sample(sample).unwrap());
    });
    assert_eq!((&arm["accuracy"]["chunks"], &arm["accuracy"]["max_abs_diff"]), (&json!(6), &json!(6.0 * 0.0625)));
}

#[test]
fn it_runs_a_decode_loop_with_its_cache() {
    let arm = compare("task = 'generation'\ninputs = 'a.txt'\nmax_tokens = 4", ["count 6", "count 4"], |folder| {
        let vocab: HashMap<_, _> = ["a", "b", "c", "d", "e", "f", "g", "</s>"].into_iter().zip(0..).collect();
        let model = json!({ "type": "WordLevel", "vocab": vocab, "unk_token": "a" });
        let tokenizer = json!({ "model": model, "pre_tokenizer": { "type": "Whitespace" } });
        fs::write(folder.join("tokenizer.json"), tokenizer.to_string()).unwrap();
        fs::write(folder.join("a.txt"), "b c").unwrap();
    });
    // The baseline says 2, 3, 4, 5, and the arm 2, 3, 4, 4.
    assert_eq!((&arm["accuracy"]["top1_agreement"], &arm["accuracy"]["first_divergence"]), (&json!(0.75), &json!(3)));
    assert!(arm["first_token"]["ratio"].is_number());
}
