//! The gate, `verify` and `--resume` pass only when they should.

use std::process::Command;

use benchctl::wire::DType;
use serde_json::{Value, json};

use crate::series::{record, regressions, slower, steady};
use crate::support::{QUICK, Ran, Scratch, canned, graphs, with_runtime};

fn at(ratio: f64) -> impl Fn(&mut Value) {
    move |run| run["arms"][1]["time"]["ratio"] = json!(ratio)
}

/// The gate's status after each of these ratios, the first of which is of the night `first`.
fn statuses(home: &Scratch, first: i64, ratios: &[f64]) -> Vec<usize> {
    let night = |(night, &ratio): (i64, &f64)| {
        record(home, night, at(ratio));
        regressions(home).len()
    };
    (first..).zip(ratios).map(night).collect()
}

#[test]
fn an_early_stray_hides_no_lasting_regression() {
    let nights = [0.5, 0.5, 1.0, 0.5, 0.5, 1.0, 1.0, 1.0, 1.0, 0.5];
    assert_eq!(statuses(&Scratch::new(), 0, &nights), [0, 0, 0, 0, 0, 1, 1, 1, 1, 0]);
    let nights = [0.5, 0.51, 0.49, 0.8, 0.81, 0.79, 0.8, 0.8, 0.8, 0.8, 0.8, 0.8];
    assert_eq!(statuses(&Scratch::new(), 0, &nights)[5..], [1; 7]);
    let nights = [0.5, 0.51, 1.0, 1.02, 0.99, 1.0, 1.01, 1.0, 0.98, 1.0, 1.0, 1.0, 0.5];
    assert_eq!(statuses(&Scratch::new(), 0, &nights)[5..], [1, 1, 1, 1, 1, 1, 1, 0]);
}

#[test]
fn a_gain_that_lasts_is_the_level_to_keep() {
    assert_eq!(statuses(&steady(8), 8, &[0.3, 0.3, 0.5]), [0, 0, 0]);
    assert_eq!(statuses(&steady(8), 8, &[0.3, 0.3, 0.3, 0.3, 0.3, 0.3, 0.3, 0.5, 0.5])[6..], [0, 1, 1]);
}

#[test]
fn a_regression_is_red_until_it_is_accepted_and_the_new_level_is_then_guarded() {
    let home = steady(8);
    assert_eq!(statuses(&home, 8, &[0.8; 10]), [1; 10]);
    let id = (18..90).map(|night| record(&home, night, at(0.8))).collect::<Vec<_>>().remove(71);
    home.run(&["ledger", "gate"]).exits(1).says("from 0.50× to 0.80×").says("ledger accept");
    let accepted = home.run(&["ledger", "accept", &id, "a larger <vocabulary>", "--json"]).exits(0).json();
    let accepted = accepted["id"].as_str().unwrap();
    assert!(regressions(&home).is_empty());
    assert_eq!(statuses(&home, 90, &[1.0, 0.801]), [1, 0]);

    home.run(&["ledger", "list"]).says(&format!("accepts §{id} a larger <vocabulary>"));
    home.run(&["ledger", "show", &id]).says("a larger <vocabulary>");
    assert_eq!(home.run(&["ledger", "show", accepted, "--json"]).json()["kind"], "acceptance");
    assert!(home.read("reports/measurements.md").contains("**Accepted as the usual level**"));
    home.run(&["ledger", "accept", accepted, "again"]).exits(2).says("is not a measurement");
    let other = Scratch::new();
    other.run(&["ledger", "merge", home.root().to_str().unwrap()]).exits(0);
    assert!(regressions(&other).is_empty());
    other.run(&["ledger", "verify"]).exits(0);

    home.run(&["ledger", "retract", accepted, "it was a bug after all"]).exits(0);
    assert_eq!(regressions(&home), ["time"]);
}

#[test]
fn an_entry_from_the_future_stops_the_gate_until_it_is_retracted() {
    let home = steady(8);
    let a_year_ahead = (jiff::Timestamp::now().as_second() - 1_790_000_000) / 86_400 + 365;
    let ahead = record(&home, a_year_ahead, |run| run["model"] = json!("other"));
    record(&home, 8, slower);
    home.run(&["ledger", "gate"]).exits(2).says(&format!("§{ahead} is dated in the future"));
    home.run(&["ledger", "retract", &ahead, "its clock was wrong"]).exits(0);
    assert_eq!(regressions(&home), ["time"]);
}

#[test]
fn a_series_that_takes_over_a_name_is_held_against_the_old_one() {
    let unoptimized = |ratio: f64| {
        move |run: &mut Value| {
            at(ratio)(run);
            run["arms"][1]["options"]["optimization"] = json!("none");
        }
    };
    let home = steady(6);
    for night in 6..14 {
        record(&home, night, unoptimized(2.0));
        home.run(&["ledger", "gate"]).exits(1).says("optimization=all → threads=1 optimization=none");
    }
    // With the old one measured again, the two stand side by side.
    record(&home, 14, |_| ());
    assert!(regressions(&home).is_empty());

    let home = steady(6);
    record(&home, 6, slower);
    record(&home, 7, unoptimized(0.5));
    assert!(regressions(&home).is_empty());
}

#[test]
fn renaming_a_device_clears_nothing() {
    let home = steady(6);
    for night in 6..14 {
        record(&home, night, |run| {
            slower(run);
            run["device"] = json!("desk");
        });
        assert_eq!(regressions(&home), ["time"]);
    }
    record(&home, 14, |run| run["device"] = json!("desk"));
    assert!(regressions(&home).is_empty());
}

#[test]
fn a_night_that_cannot_be_trusted_clears_nothing() {
    let findings = [json!({"code": "throttled", "status": 3}), json!({"code": "not-interleaved"})];
    let changes = findings.map(|finding| ("findings", json!([finding]))).into_iter().chain([("time", Value::Null)]);
    for (key, value) in changes {
        let home = steady(8);
        let id = record(&home, 8, slower);
        record(&home, 9, |run| run["arms"][1][key] = value);
        home.run(&["ledger", "gate"]).exits(1).says(&format!("§{id}: time went")).says("clears nothing");
        assert_eq!(statuses(&home, 10, &[0.5]), [0]);
    }
}

#[test]
fn a_broken_arm_is_red_with_no_history_and_never_becomes_usual() {
    let home = Scratch::new();
    let broken = |run: &mut Value| run["arms"][1]["findings"] = json!([{"code": "parity-mismatch", "detail": "d"}]);
    let id = record(&home, 0, broken);
    assert_eq!(regressions(&home), ["broken"]);
    home.run(&["ledger", "accept", &id, "known"]).exits(0);
    assert!(regressions(&home).is_empty());
    record(&home, 1, broken);
    assert_eq!(regressions(&home), ["broken"]);
}

#[test]
fn a_missing_or_empty_workspace_passes_nothing() {
    let home = Scratch::new();
    for command in ["gate", "verify", "list", "trend", "export"] {
        home.run(&["--root", "typo", "ledger", command]).exits(2).says("does not exist");
    }
    home.run(&["ledger", "verify"]).exits(2).says("holds no ledger/");
    home.write("ledger/.gitkeep", "");
    home.run(&["ledger", "verify"]).exits(0);
    home.run(&["ledger", "gate"]).exits(2).says("nothing to judge");
}

pub(super) fn git(home: &Scratch, words: &str) -> String {
    let identity = "-c user.name=test -c user.email=test@example.com -c commit.gpgsign=false";
    let mut git = Command::new("git");
    git.args(identity.split(' ').chain(words.split(' '))).current_dir(home.root());
    Ran::from(git.output().unwrap()).exits(0).stdout
}

#[test]
fn verify_says_when_it_cannot_read_the_history() {
    let home = steady(2);
    let verify =
        |name: &str, value: &str| Ran::from(home.command(&["ledger", "verify"]).env(name, value).output().unwrap());
    verify("PATH", "").exits(0);
    git(&home, "init");
    home.run(&["ledger", "verify"]).exits(0);
    for words in ["add -A", "commit -m one", "commit --allow-empty -m two"] {
        git(&home, words);
    }
    home.run(&["ledger", "verify"]).exits(0);
    verify("PATH", "").exits(2).says("history could not be checked").says("add it to PATH");
    // Git's own switch for trying a repository of another owner. No configuration may vouch for it.
    let mut command = home.command(&["ledger", "verify"]);
    command.envs([
        ("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1"),
        ("GIT_CONFIG_GLOBAL", "/dev/null"),
        ("GIT_CONFIG_NOSYSTEM", "1"),
    ]);
    Ran::from(command.env_remove("GIT_CONFIG_COUNT").output().unwrap()).exits(2).says("safe.directory");
    git(&home, "clone --no-local --depth 1 . shallow");
    home.run(&["--root", "shallow", "ledger", "verify"]).exits(2).says("git fetch --unshallow");
    git(&home, "-C shallow fetch --unshallow");
    home.run(&["--root", "shallow", "ledger", "verify"]).exits(0);
}

#[test]
fn a_night_is_not_resumed_once_what_it_measured_has_changed() {
    let Some(home) = with_runtime() else { return };
    let model = home.model("m", "inputs = 'in'", &[("x", graphs::add(1.0)), ("y", graphs::add(2.0))]);
    let plan = QUICK.to_owned() + &model;
    let frozen =
        |name| std::fs::read(format!("{}/tests/frozen/e64d9d7/bench-plans/{name}", env!("CARGO_MANIFEST_DIR")));
    for (name, from) in [("x.onnx", "exact.onnx"), ("y.onnx", "rounded.onnx"), ("in/a.npy", "inputs/sample-0.npy")] {
        home.write(name, frozen(from).unwrap());
    }
    home.write("a.toml", &plan);
    home.write("devices/desk.toml", "kind = 'local'");
    home.run(&["farm", "run", "a.toml", "--wait-quiet", "0s"]).exits(0);
    let resume = || home.run(&["farm", "run", "--resume"]);
    let stricter = plan.replace("inputs =", "require = { cosine_min = 0.9999 }\ninputs =");
    for (file, content, what) in [
        ("a.toml", stricter.clone().into_bytes(), "the plan"),
        ("y.onnx", frozen("root.onnx").unwrap(), "y.onnx"),
        ("in/a.npy", frozen("inputs/sample-1.npy").unwrap(), "in"),
        ("devices/desk.toml", "kind = 'local'\nlabels = ['a']".into(), "the device's file"),
    ] {
        let before = std::fs::read(home.path(file)).unwrap();
        home.write(file, content);
        resume().exits(2).says(&format!(": {what} has changed since a.toml: m"));
        home.write(file, before);
    }
    home.write("a.toml", format!("# A comment changes nothing.\n{plan}"));
    let night =
        home.run(&["farm", "run", "--resume", "--json"]).exits(0).says("0 of 1 to measure").json()["night"].clone();

    // A night of an earlier release has only its entries to go by.
    std::fs::remove_file(home.path(&format!("reports/runs/{}/basis.json", night.as_str().unwrap()))).unwrap();
    home.write("a.toml", stricter);
    resume().exits(2).says("the plan has changed");
    home.write("a.toml", plan);
    home.write("in/a.npy", frozen("inputs/sample-1.npy").unwrap());
    resume().exits(2).says("an input has changed");
}

#[test]
fn verify_misses_no_entry_that_came_in_a_merge() {
    let home = steady(1);
    for words in ["init -b main", "add ledger", "commit -m one", "checkout -b side", "commit --allow-empty -m two"] {
        git(&home, words);
    }
    git(&home, "checkout main");
    git(&home, "merge --no-ff --no-commit side");
    let id = record(&home, 1, at(0.5));
    for words in ["add ledger", "commit -m three", &format!("rm ledger/*{id}.json"), "commit -m four"] {
        git(&home, words);
    }
    home.run(&["ledger", "verify"]).exits(1).says(&id).says("git has it");
}

#[test]
fn a_night_is_not_resumed_once_an_image_has_moved_to_another_class() {
    let Some(home) = with_runtime() else { return };
    let scores = canned::model(&[("logits", graphs::tensor(DType::F32, &[1, 2], [2.0, 1.0]))]);
    let keys = "task = 'classification'\ninputs = 'photos/*/*.png'\nimage = { mean = 0, std = 1 }";
    home.write("a.toml", QUICK.to_owned() + &home.model("m", keys, &[("x", scores)]));
    for name in ["photos/0/a.png", "photos/0/b.png", "photos/1/c.png"] {
        home.write(name, "");
        image::RgbImage::new(8, 8).save(home.path(name)).unwrap();
    }
    home.run(&["farm", "run", "a.toml", "--device", "local", "--wait-quiet", "0s"]).exits(0);
    std::fs::rename(home.path("photos/0/b.png"), home.path("photos/1/b.png")).unwrap();
    home.run(&["farm", "run", "--resume"]).exits(2).says("photos/*/*.png has changed");
}
