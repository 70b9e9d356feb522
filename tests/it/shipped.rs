//! What the repository ships, and what users stored with earlier releases.

use std::path::{Path, PathBuf};

use benchctl::assets::Store;
use benchctl::device::file::DeviceFile;
use benchctl::plan::Plan;
use benchctl::progress::Progress;
use benchctl::workspace::Workspace;

use crate::support::{QUICK, Scratch, graphs, with_runtime};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Never edit or regenerate this: add a folder for each new format.
const FROZEN: &str = "tests/frozen/format-1";

fn files(pattern: &str) -> Vec<PathBuf> {
    let found: Vec<_> = glob::glob(&format!("{}/{pattern}", glob::Pattern::escape(ROOT))).unwrap().flatten().collect();
    assert!(!found.is_empty(), "nothing matches {pattern}");
    found
}

#[test]
fn the_shipped_plans_are_valid_and_the_shipped_reports_are_those_of_the_ledger() {
    for plan in files("bench-plans/*.toml") {
        Plan::load(&plan, "plugins".as_ref()).unwrap();
    }
    let scratch = Scratch::new();
    scratch.run(&["--root", ROOT, "ledger", "verify", &format!("{ROOT}/README.md")]).exits(0);
    scratch.run(&["--root", ROOT, "report", "--check"]).exits(0);
}

/// Copies the examples to the same place in a scratch workspace.
fn copy_example_devices(home: &Scratch) {
    for path in files("devices/examples/*") {
        home.write(path.strip_prefix(ROOT).unwrap().to_str().unwrap(), std::fs::read(&path).unwrap());
    }
}

#[test]
fn each_kind_of_device_has_an_example_that_is_valid_once_copied_as_it_says() {
    let (home, store) = (Scratch::new(), Store::new(Progress::silent()).unwrap());
    copy_example_devices(&home);
    for named in ["game.apk", "arm64-v8a/benchctl", "arm64-v8a/libonnxruntime.so"] {
        home.write(&format!("devices/{named}"), "");
    }
    let schema = home.run(&["schema", "device"]).exits(0).json();
    let kinds = schema["properties"]["kind"]["enum"].as_array().unwrap();
    assert_eq!(kinds.len(), files("devices/examples/*").len());
    let commented_key = regex::Regex::new(r"(?m)^# (\w+ = )").unwrap();
    for kind in kinds {
        let example = format!("devices/examples/{}.toml", kind.as_str().unwrap());
        let text = home.read(&example);
        assert!(text.lines().any(|line| line == format!("kind = {kind}")), "{example}");
        let copy = text.lines().find_map(|line| line.strip_prefix(&format!("#   cp {example} "))).unwrap();
        assert_eq!(Path::new(copy).parent(), Some(Path::new("devices")), "{example}");

        let with_every_key = commented_key.replace_all(&text, "$1");
        assert_ne!(with_every_key, text);
        for text in [&*text, &*with_every_key] {
            DeviceFile::load(&home.write(copy, text), &store).unwrap_or_else(|error| panic!("{example}: {error:#}"));
        }
    }
}

#[test]
fn a_bare_farm_run_ignores_the_example_devices() {
    let Some(home) = with_runtime() else { return };
    copy_example_devices(&home);
    // The listing comes first: if an example were picked up, the run would look for a phone on the user's adb server.
    let workspace = Workspace::find(Some(home.root())).unwrap();
    assert_eq!(benchctl::device::files(&workspace), []);

    let variants = [("a", graphs::add(1.0)), ("b", graphs::add(1.0))];
    home.write("plan.toml", QUICK.to_owned() + &home.model("m", "", &variants));
    let night = home.run(&["farm", "run", "plan.toml", "--wait-quiet", "0s", "--json"]).exits(0).json();
    assert_eq!(night["gaps"], serde_json::json!([]));
    assert_eq!(Vec::from_iter(home.entries().iter().map(|entry| entry["device"].clone())), ["local"]);
}

#[test]
fn a_workspace_of_format_1_opens_whole() {
    for plan in files(&format!("{FROZEN}/bench-plans/*.toml")) {
        Plan::load(&plan, "plugins".as_ref()).unwrap();
    }
    for device in files(&format!("{FROZEN}/devices/*.toml")) {
        DeviceFile::load(&device, &Store::new(Progress::silent()).unwrap()).unwrap();
    }
    let (scratch, entries) = (Scratch::new(), files(&format!("{FROZEN}/ledger/entries/*/*.json")));
    scratch.run(&["ledger", "merge", Path::new(ROOT).join(FROZEN).to_str().unwrap()]).exits(0);
    let report = scratch.read("reports/measurements.md");
    for path in entries {
        let stored: serde_json::Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
        let id = stored["id"].as_str().unwrap();
        assert!(report.contains(id), "{id}");
        let shown = scratch.run(&["ledger", "show", id, "--json"]).exits(0).json();
        assert_holds(&shown, &stored, id);
    }
}

#[test]
fn plans_that_choose_tune_and_score_still_open() {
    let workspace = format!("{FROZEN}-choices");
    for plan in files(&format!("{workspace}/*/*.toml")).iter().filter(|path| !path.ends_with("plugins/llama-cpp.toml"))
    {
        Plan::load(plan, &Path::new(ROOT).join(&workspace).join("plugins")).unwrap();
    }
}

#[test]
fn a_night_of_format_1_resumes_and_its_samples_keep_their_columns() {
    let Some(home) = with_runtime() else { return };
    for path in files(&format!("{FROZEN}/**/*")).into_iter().filter(|path| path.is_file()) {
        let name = path.strip_prefix(Path::new(ROOT).join(FROZEN)).unwrap();
        home.write(name.to_str().unwrap(), std::fs::read(&path).unwrap());
    }
    home.run(&["farm", "run", "--resume"]).exits(0).says("0 of 1 to measure").says("1 of 1 comparison recorded");
    let run = home.run(&["run", "bench-plans/depth.toml", "--json"]).exits(0).result()["run"].clone();
    let frozen = std::fs::read_to_string(&files(&format!("{FROZEN}/reports/runs/*/*/samples.csv"))[0]).unwrap();
    let samples = home.read(&format!("reports/runs/{}/samples.csv", run.as_str().unwrap()));
    assert!(samples.starts_with(frozen.lines().next().unwrap()));
}

/// Every stored fact is still read, and still means the same.
fn assert_holds(shown: &serde_json::Value, stored: &serde_json::Value, at: &str) {
    match stored {
        serde_json::Value::Object(fields) => {
            let facts = fields.iter().filter(|(key, _)| *key != "format");
            facts.for_each(|(key, field)| assert_holds(&shown[key], field, &format!("{at}.{key}")));
        }
        serde_json::Value::Array(items) => {
            items.iter().enumerate().for_each(|(index, item)| assert_holds(&shown[index], item, at))
        }
        _ => assert_eq!(shown, stored, "{at}"),
    }
}
