//! The ledger, its reports and the farm read what people write, spare their files and publish nothing private.

use std::fs;
use std::path::Path;
use std::process::Command;

use benchctl::ledger::{Body, Ledger};
use benchctl::workspace::Workspace;
use serde_json::{Value, json};

use super::gate::git;
use crate::series::{record, steady};
use crate::support::{QUICK, Ran, Scratch, graphs, with_runtime};

const FROZEN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/frozen");

fn frozen(name: &str) -> Scratch {
    let (home, folder) = (Scratch::new(), Path::new(FROZEN).join(name));
    let pattern = format!("{}/**/*", glob::Pattern::escape(folder.to_str().unwrap()));
    for file in glob::glob(&pattern).unwrap().map(Result::unwrap).filter(|path| path.is_file()) {
        home.write(file.strip_prefix(&folder).unwrap().to_str().unwrap(), fs::read(&file).unwrap());
    }
    home
}

#[test]
fn each_frozen_workspace_opens_whole_with_the_same_series() {
    let workspaces = [
        ("e64d9d7", "e64d9d7/trend.json", 18),
        ("format-1", "format-1-trend.json", 9),
        ("format-1-choices", "format-1-choices/trend.json", 7),
    ];
    for (name, printed, entries) in workspaces {
        let home = frozen(name);
        let stored = home.entries();
        home.run(&["ledger", "verify"]).exits(0).says(&format!("Verified {entries} entries"));
        let old: Value = serde_json::from_slice(&fs::read(Path::new(FROZEN).join(printed)).unwrap()).unwrap();
        let facts = |trend: &Value| {
            let keys = ["series", "model", "subject", "device", "arm", "baseline", "entries", "newest", "time"];
            trend["series"].as_array().unwrap().iter().map(|one| keys.map(|key| one[key].clone())).collect::<Vec<_>>()
        };
        assert_eq!(facts(&home.run(&["ledger", "trend", "--json"]).exits(0).json()), facts(&old));
        home.run(&["report"]).exits(0);
        for id in stored.iter().map(|entry| entry["id"].as_str().unwrap()) {
            home.run(&["ledger", "show", id]).exits(0);
        }
        assert_eq!(home.entries(), stored);
    }
}

#[test]
fn a_night_of_e64d9d7_resumes() {
    let Some(_) = with_runtime() else { return };
    frozen("e64d9d7").run(&["farm", "run", "--resume"]).says("0 of 2 to measure").says("2 of 2 comparisons recorded");
}

/// The ids of the sections that a page gives, with `-` for the text before the first. None of its text may be lost.
fn sections(page: &str) -> String {
    let home = Scratch::new();
    home.write("notes.md", page);
    let added = home.run(&["ledger", "import", home.path("notes.md").to_str().unwrap(), "--json"]).exits(0).json();
    let mut entries = home.entries();
    entries.sort_by_key(|entry| entry["recorded"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap());
    assert_eq!(entries.iter().map(|entry| entry["text"].as_str().unwrap()).collect::<String>(), page);
    assert!(entries.iter().all(|entry| entry["source"] == "notes.md"));
    let ids = added["added"].as_array().unwrap().iter().map(|one| one["section"].as_str().unwrap_or("-"));
    ids.collect::<Vec<_>>().join(" ")
}

#[test]
fn an_import_finds_every_heading_and_takes_nothing_else_for_one() {
    for (page, expected) in [
        ("# M\n\n## §1 A\n\n## §2 B\n\n**§1** still holds.\n\n## §2b C\n", "- 1 2 2b"),
        ("# M\n\n```benchctl run``` was used.\n\n## §1 A\n\n## §2 B\n\n## §2b C\n", "- 1 2 2b"),
        ("# M\n\n§1 A\n------\n\n§2 B\n------\nSee §1.\n§2b C\n------\n", "- 1 2 2b"),
        ("## 1. Speech\n\n### 2 threads\n\n### 4 threads\n\n## 2. Vision\n", "1 2"),
        ("# 3 ways\n## 1. A\n### 1. Setup\n### 1.2 More\n## 2. B\n### 1. Setup\n## 8 bit weights\n", "- 1 1.2 2"),
        ("# 3 Models on a phone\n## 1 Setup\n## 2 Results\n## 3 Threads\n", "- 1 2 3"),
        ("## §1 A\n## ✅ §2 B\n\n<details>\n<summary><b>§3 C</b></summary>\n</details>\n", "1 2 3"),
        ("## 1. Setup\n## 2.Threads\n## 3 - Four\n## 4. May it crash?\n", "1 2 3 4"),
        ("## 12 March 2025\n## 12 April 2025\n", "-"),
        ("## 1 int8\n## 2 fp16\n### 4 threads\n", "1 2"),
        ("## Speech\n### 2 threads\n## Vision\n### 2 threads\n", "-"),
        ("## 1. A\n\n**§1** still holds.\n\n## 2. B\n", "1 2"),
        ("**§1 A**\ntext\n\n**§2 B.** More.\n\n**§1** Holds.\n\n**§3** C\n", "1 2 3"),
        ("## §1 A\n````\n```\n## §7\n````\n> ## §8\n\n<!--\n## §9\n-->\n## 2. B\n", "1 2"),
        ("## <a id=\"a\"></a>`§1` A\n\n<details>\n## §2 B\n</details>\n\n<h2>§3 C</h2>\n", "1 2 3"),
    ] {
        assert_eq!(sections(page), expected, "{page}");
    }
    let home = Scratch::new();
    for rest in ["", "```sh\nrun\n```\n## §3 C\n"] {
        home.write("notes.md", format!("## §1 A\n\n```\nlog\n\n## §2 B\n{rest}"));
        home.run(&["ledger", "import", "notes.md"]).exits(2).says("fence on line 3 is never closed");
    }
}

#[test]
fn imported_text_is_only_text() {
    let home = Scratch::new();
    let anchor = "<a id=\"261225-6gfbampw7v\"></a>";
    home.write("notes.md", format!("## §1 A\u{1b}[2J\n\n{anchor}\n\n```sh\nx\n```\n> {anchor}\u{9b}\n"));
    home.run(&["ledger", "import", "notes.md"]).exits(0);
    for command in [&["ledger", "verify"][..], &["report"], &["ledger", "list"], &["ledger", "show", "1"]] {
        assert!(!home.run(command).exits(0).stdout.contains(['\u{1b}', '\u{9b}']));
    }
}

#[test]
fn an_export_quotes_all_text_and_replaces_only_an_export() {
    let home = Scratch::new();
    record(&home, 0, |run| (run["model"], run["device"]) = (json!("a;=1+1;"), json!("1e5")));
    home.run(&["ledger", "export"]).exits(0).says(r#",,"a;=1+1;",,"embedding","1e5","int8@cpu","int8","cpu",1,"#);
    for name in ["all.csv", "all.csv", "all.json", "all.json"] {
        home.run(&["ledger", "export", "-o", name]).exits(0);
    }
    home.write("labels.csv", "id,label\n");
    home.run(&["ledger", "export", "-o", "labels.csv"]).exits(2).says("is not an export of the ledger");
    assert_eq!(home.read("labels.csv"), "id,label\n");
    home.write("all.csv", home.read("all.csv").replace('\n', ",note\n"));
    home.run(&["ledger", "export", "-o", "all.csv"]).exits(2).says("as benchctl wrote it");
}

#[test]
fn a_trend_names_what_tells_two_series_apart() {
    let home = Scratch::new();
    for (night, length) in [(0, 32), (1, 128)] {
        let shapes = json!([{"name": "x", "dtype": "f32", "smallest": [1, length], "largest": [1, length]}]);
        let inputs = json!({"count": 1, "random": true, "hash": benchctl::wire::Hash::of(b""), "shapes": shapes});
        record(&home, night, |run| run["inputs"] = inputs);
    }
    let ran = home.run(&["ledger", "trend"]).exits(0);
    ran.says("(One, threads=1, input shapes x f32[1, 32])").says("(One, threads=1, input shapes x f32[1, 128])");
}

#[test]
fn the_search_for_a_workspace_stops_at_the_repository_and_passes_over_source_code() {
    let home = steady(1);
    let entries = |folder: &str| {
        let output = home.command(&["ledger", "list", "--json"]).current_dir(home.path(folder)).output().unwrap();
        Ran::from(output).exits(0).json()["entries"].as_array().unwrap().len()
    };
    home.write("project/src/ledger/mod.rs", "");
    assert_eq!(entries("project/src"), 1);
    git(&home, "init project");
    assert_eq!(entries("project/src"), 0);
}

#[test]
fn a_report_leaves_the_users_copies_of_its_files() {
    let home = Scratch::new();
    let id = record(&home, 0, |_| ());
    record(&home, 1, |run| run["nightly"] = json!(true));
    home.run(&["report"]).exits(0);
    let (picture, annotated) =
        (format!("reports/plots/{id}-ratios.svg"), format!("reports/plots/{id}-ratios-annotated.svg"));
    home.write(&annotated, home.read(&picture));
    home.write("reports/log/2026-09-notes.md", home.read("reports/log/2026-09.md"));
    home.run(&["ledger", "retract", &id, "wrong"]).exits(0);
    home.run(&["report"]).exits(0);
    home.run(&["report", "--check"]).exits(0);
    let exists = [&picture, &annotated, "reports/log/2026-09-notes.md"].map(|name| home.path(name).exists());
    assert_eq!(exists, [false, true, true]);
}

fn one_plan(home: &Scratch) {
    home.write("a.toml", QUICK.to_owned() + &home.model("m", "", &[("x", graphs::add(1.0)), ("y", graphs::add(1.0))]));
}

#[test]
fn a_night_replaces_and_prunes_only_its_own_files() {
    let Some(home) = with_runtime() else { return };
    one_plan(&home);
    let night =
        |junit| home.run(&["farm", "run", "a.toml", "--wait-quiet=0s", "--keep-nights=1", "--json", "--junit", junit]);
    home.write("pom.xml", "<project/>");
    night("a.toml").exits(2).says("part of the input");
    night("x.onnx").exits(2).says("is not a JUnit report");
    night("pom.xml").exits(2).says("is not a JUnit report");
    assert_eq!((home.entries().len(), fs::read(home.path("x.onnx")).unwrap()), (0, graphs::add(1.0)));

    let folder = format!("reports/runs/{}", night("night.xml").exits(0).json()["night"].as_str().unwrap());
    home.write(&format!("{folder}/notes.md"), "mine");
    home.write("reports/runs/kept/night.json", home.read(&format!("{folder}/night.json")));
    night("night.xml").exits(0);
    assert_eq!(fs::read_dir(home.path(&folder)).unwrap().count(), 1);
    assert!(home.read(&format!("{folder}/notes.md")) == "mine" && home.path("reports/runs/kept/night.json").exists());
}

#[test]
fn the_nightly_script_commits_and_pushes_only_what_benchctl_wrote() {
    let Some(home) = with_runtime() else { return };
    one_plan(&home);
    let old = record(&home, 0, |_| ());
    home.run(&["report"]).exits(0);
    home.write("reports/plots/tracked.svg", "mine");
    let remote = Scratch::new();
    git(&remote, "init --bare -b trunk");
    let origin = format!("remote add origin {}", remote.root().display());
    for words in ["init -b trunk", "add -A", "commit -m one", &origin, "push -u origin trunk"] {
        git(&home, words);
    }
    // Somebody else has pushed meanwhile, so the script has to pull.
    for words in ["commit --allow-empty -m two", "push", "reset --hard HEAD~"] {
        git(&home, words);
    }
    let picture = format!("reports/plots/{old}-ratios.svg");
    home.write(&picture.replace("ratios", "mine"), home.read(&picture));
    for name in ["reports/mine.md", "reports/log/mine.md", "reports/plots/tracked.svg", "ledger/mine.txt"] {
        home.write(name, "private");
    }
    git(&home, "add reports/mine.md");
    home.run(&["ledger", "retract", &old, "wrong"]).exits(0);

    let mut script = Command::new("bash");
    script.args([concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/nightly.sh"), "a.toml", "--wait-quiet", "0s"]);
    script.envs([
        ("BENCHCTL", env!("CARGO_BIN_EXE_benchctl")),
        ("NIGHTLY_PUSH", "1"),
        ("GIT_CONFIG_GLOBAL", "/dev/null"),
    ]);
    Ran::from(script.current_dir(home.root()).output().unwrap()).exits(0);
    let pushed = git(&remote, "ls-tree -r --name-only trunk");
    assert_eq!(pushed.matches("ledger/entries/").count(), 3);
    assert!(pushed.contains("reports/log/") && !pushed.contains("mine") && !pushed.contains(&picture), "{pushed}");
    assert_eq!(git(&remote, "show trunk:reports/plots/tracked.svg"), "mine");
}

#[test]
fn a_night_publishes_nothing_private_and_a_broken_arm_is_its_failure() {
    let Some(_) = with_runtime() else { return };
    let (mut home, elsewhere) = (Scratch::new(), Scratch::new());
    let file = |name: &str| fs::read(format!("{FROZEN}/e64d9d7/bench-plans/{name}")).unwrap();
    let folder = elsewhere.path("telltale-home");
    for (name, bytes) in [
        ("exact.onnx", file("exact.onnx")),
        ("root.onnx", file("root.onnx")),
        ("good/telltale-1.npy", file("inputs/sample-0.npy")),
        ("bad/telltale-2.npy", b"telltale text".to_vec()),
    ] {
        elsewhere.write(&format!("telltale-home/{name}"), bytes);
    }
    let model = |name: &str, inputs: &str, other: &str| {
        format!(
            "[models.{name}]\nbaseline = 'a'\ninputs = '{inputs}'\nvariants = {{ a = 'exact.onnx', b = '{other}' }}\n"
        )
    };
    let plan =
        [model("nan", "good", "root.onnx"), model("unread", "bad", "root.onnx"), model("lost", "good", "gone.onnx")];
    let plan = elsewhere.write("telltale-home/plan.toml", QUICK.to_owned() + &plan.concat());
    home.write("devices/desk.toml", "kind = 'local'");
    home.write("devices/bad.toml", "kind = 'android'\nserial = 'telltale-3'\nagent = '/telltale/agent'\ncores = 'no'");
    // A server that hangs up on everyone, so that the phone is a gap.
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = server.local_addr().unwrap();
    std::thread::spawn(move || server.incoming().for_each(drop));
    home.write("devices/telltale4.toml", format!("kind = 'android'\nserial = 'TELLTALE4'\nserver = '{address}'"));
    home.env.push(("GITHUB_STEP_SUMMARY".into(), home.path("summary.md").display().to_string()));
    let night = ["farm", "run", plan.to_str().unwrap(), "--wait-quiet=0s", "--attempts=1", "--junit=night.xml"];
    home.run(&night).exits(2).says("telltale-2.npy").says("1 broken arm");

    let (summary, junit) = (home.read("summary.md"), home.read("night.xml"));
    assert!(summary.contains("## Broken arms") && summary.contains("gone.onnx"), "{summary}");
    assert!(junit.contains("type=\"broken\""), "{junit}");
    let log = glob::glob(home.path("reports/log/*.md").to_str().unwrap()).unwrap().next().unwrap().unwrap();
    let pages = [fs::read_to_string(log).unwrap(), home.read("reports/measurements.md")];
    for text in [summary, junit, json!(home.entries()).to_string()].iter().chain(&pages) {
        let folders = [home.root(), &folder].map(|path| path.to_str().unwrap());
        assert!(!text.contains("telltale") && !folders.iter().any(|folder| text.contains(folder)), "{text}");
    }
    home.run(&["farm", "run", "--resume", "--wait-quiet=0s", "--attempts=1"]).exits(2).says("8 of 9 to measure");
}

#[test]
fn models_of_one_name_in_two_folders_are_two_series() {
    let Some(home) = with_runtime() else { return };
    let record = |folder: &str| {
        let files = ["model", "model_q"].map(|stem| format!("{folder}/{stem}.onnx"));
        files.iter().for_each(|file| _ = home.write(file, graphs::add(1.0)));
        home.run(&["compare", &files[0], &files[1], "--time-limit", "1ms", "--record"]).exits(0);
    };
    let series = || {
        let trend = home.run(&["ledger", "trend", "--json"]).exits(0).json();
        trend["series"].as_array().unwrap().iter().map(|one| one["entries"].clone()).collect::<Vec<_>>()
    };
    record("bge");
    // As an earlier release recorded it, with the folder only in its command.
    let mut earlier = home.entries().remove(0);
    earlier["arms"][0].as_object_mut().unwrap().remove("folder").unwrap();
    let earlier = Body::Measurement(serde_json::from_value(earlier).unwrap());
    let ledger = Ledger::new(&Workspace::find(Some(home.root())).unwrap());
    ledger.append(earlier, "2020-01-01T00:00:00Z".parse().unwrap()).unwrap();
    assert_eq!(series(), [2]);
    record("minilm");
    record("bge");
    assert_eq!(series(), [3, 1]);
    home.run(&["ledger", "trend"]).exits(0).says("folder bge").says("folder minilm");
    let page = home.read("reports/measurements.md");
    assert!(page.contains("| model in bge |") && page.contains("| model in minilm |"), "{page}");
}

#[test]
fn a_path_that_is_typed_as_a_name_or_in_a_note_stays_out() {
    let home = Scratch::new();
    home.write("log.txt", "a took 12.5 ms\nb took 6.5 ms\n".repeat(30));
    let flags = ["--pattern", r"(?<arm>\w+) took (?<ms>[\d.]+)", "--model", "/home/telltale/m.onnx", "--record"];
    home.run(&[&["ingest", "log.txt"], &flags[..]].concat()).exits(0);
    let entry = home.entries().remove(0);
    assert!(!entry.to_string().contains("telltale") && !home.read("reports/measurements.md").contains("telltale"));
    home.run(&["ledger", "note", entry["id"].as_str().unwrap(), "see /home/telltale/x.log"])
        .exits(2)
        .says("absolute path");
}
