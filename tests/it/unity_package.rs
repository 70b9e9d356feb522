//! The Unity package: its layout, that it compiles, and that it reads and writes what the host does.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use benchctl::unity::Project;
use benchctl::wire::{DType, Hash, Job, Line, Record, Tensors};
use serde_json::{Value, json};

use crate::support::graphs::tensor;
use crate::support::mono::{ROOT, compile, stand_in};
use crate::support::{Ran, Scratch};

fn sample(name: &str) -> PathBuf {
    Path::new(ROOT).join("tests/unity/samples").join(name)
}

fn under(folder: &Path) -> Vec<PathBuf> {
    glob::glob(&format!("{}/**/*", glob::Pattern::escape(folder.to_str().unwrap()))).unwrap().flatten().collect()
}

/// Each record as its line has it, without the heartbeats, which come when they will.
fn records(text: &str) -> Vec<Value> {
    let lines = text.lines().filter(|line| !line.contains("\"beat\"") && !line.contains("\"end\""));
    lines.map(|line| serde_json::from_str(line.splitn(4, ' ').last().unwrap()).unwrap()).collect()
}

#[test]
fn the_host_writes_the_sample_job_and_reads_every_key_of_the_sample_records() {
    let written: Value = serde_json::from_slice(&fs::read(sample("job.json")).unwrap()).unwrap();
    assert_eq!(json!(serde_json::from_value::<Job>(written.clone()).unwrap()), written);
    let text = fs::read_to_string(sample("records.log")).unwrap();
    let read: Vec<_> = text.lines().map(|line| Line::parse(line).unwrap().unwrap().record).collect();
    assert_eq!(read.iter().take(read.len() - 1).map(|record| json!(record)).collect::<Vec<_>>(), records(&text));
    assert_eq!(read.last(), Some(&Record::End { count: read.len() as u64, others: None }));
}

#[test]
fn the_core_answers_the_sample_job_with_the_sample_records_and_reads_every_type() {
    let Some(program) = stand_in() else { return };
    let home = Scratch::new();
    let job = fs::read_to_string(sample("job.json")).unwrap();
    let follow = |job: &str, input: Tensors| {
        home.write("job.json", job);
        home.write(&format!("in/{}", "1".repeat(64)), input.encode().unwrap());
        let mut mono = Command::new("mono");
        mono.arg(&program).args(["-counted", "m/é=1000:0", "-staged"]).arg(sample("staged.json")).arg("-benchctlJob");
        Ran::from(mono.arg(home.root()).env("LC_ALL", "sv_SE.UTF-8").output().unwrap()).exits(0);
        records(&home.read("records.log"))
    };
    let only = |name: &str, dtype, values: [f64; 2]| Tensors(vec![(name.into(), tensor(dtype, &[1, 2], values))]);
    let expected = records(&fs::read_to_string(sample("records.log")).unwrap());
    assert_eq!(follow(&job, only("x", DType::F32, [0.5, -2.0])), expected);

    use DType::*;
    let signed = [I8, I16, I32, I64].map(|dtype| (dtype, [-3.0, 100.0]));
    let unsigned = [U8, U16, U32, U64].map(|dtype| (dtype, [200.0, 0.0]));
    let floats = [F16, Bf16, F64].map(|dtype| (dtype, [-1.5, 2f64.powi(-20)]));
    for (dtype, values) in [&signed[..], &unsigned, &floats, &[(Bool, [1.0, 0.0])]].concat() {
        let outputs =
            follow(&job, only("x", dtype, values)).into_iter().find(|record| record["is"] == "outputs").unwrap();
        let bytes = fs::read(home.path("out").join(outputs["file"].as_str().unwrap())).unwrap();
        assert_eq!(outputs["file"], Hash::of(&bytes).as_str());
        assert_eq!(Tensors::decode(&bytes).unwrap(), only("y", F32, values), "{dtype}");
    }
}

#[test]
fn the_adapter_and_the_editor_script_compile_against_the_stubs() {
    let Some(_) = stand_in() else { return };
    let home = Scratch::new();
    compile(&home.path("Core.dll"), &["-t:library"], &["unity/Core/*.cs"]);
    compile(&home.path("Stubs.dll"), &["-t:library", "-nowarn:626,649"], &["tests/unity/stubs/*.cs"]);
    for platform in ["-d:UNITY_STANDALONE", "-d:UNITY_ANDROID", "-d:UNITY_EDITOR"] {
        compile(&home.path("Runtime.dll"), &["-t:library", "-r:Core.dll,Stubs.dll", platform], &["unity/Runtime/*.cs"]);
    }
    compile(&home.path("Editor.dll"), &["-t:library", "-r:Core.dll,Stubs.dll,Runtime.dll"], &["unity/Editor/*.cs"]);
}

#[test]
fn every_asset_has_its_own_meta_file_and_is_staged() {
    let (package, home) = (Path::new(ROOT).join("unity"), Scratch::new());
    home.write("Assets/keep", "");
    home.write("ProjectSettings/keep", "");
    assert!(Project::open(home.root()).unwrap().stage(BTreeMap::new(), &BTreeMap::new()).unwrap().is_some());
    let mut guids = HashSet::new();
    for asset in under(&package).into_iter().filter(|path| path.extension().is_none_or(|extension| extension != "meta"))
    {
        let meta = fs::read_to_string(format!("{}.meta", asset.display())).unwrap();
        assert!(guids.insert(meta.lines().find(|line| line.starts_with("guid: ")).unwrap().to_owned()));
        let copy = home.path("Packages/com.benchctl.probe").join(asset.strip_prefix(&package).unwrap());
        assert_eq!(fs::read(copy).ok(), fs::read(&asset).ok(), "{}", asset.display());
    }
    let version = format!("\"{}\"", env!("CARGO_PKG_VERSION"));
    assert!(
        ["package.json", "Core/Session.cs"]
            .iter()
            .all(|file| fs::read_to_string(package.join(file)).unwrap().contains(&version))
    );
}
