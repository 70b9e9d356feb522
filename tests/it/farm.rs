//! `benchctl farm run`, through the real binary.

use std::collections::HashSet;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::rig::{fault, shell, wait_until, with_rig};
use crate::support::{QUICK, Ran, Scratch, graphs, python, with_runtime};

const NIGHT: [&str; 9] =
    ["farm", "run", "a.toml", "b.toml", "--json", "--junit", "out/night.xml", "--wait-quiet", "0s"];

fn night(home: &Scratch, more: &[&str]) -> Ran {
    home.run(&[&NIGHT, more].concat())
}

/// Both call their model `m`, so only the plan tells their entries apart.
fn two_plans(home: &Scratch, keys: &str) {
    home.write("a.toml", QUICK.to_owned() + &home.model("m", "", &[("x", graphs::add(1.0)), ("y", graphs::add(1.0))]));
    let chains = [("p", graphs::matmul_chain(1, 8)), ("q", graphs::matmul_chain(2, 8))];
    home.write("b.toml", QUICK.to_owned() + &home.model("m", keys, &chains));
}

fn units(home: &Scratch) -> Vec<String> {
    let name = |entry: &Value| format!("{} {} {}", entry["plan"], entry["device"], entry["point"]).replace('"', "");
    let mut units: Vec<_> = home.entries().iter().map(name).collect();
    units.sort();
    units
}

fn entries_so_far(home: &Scratch) -> usize {
    glob::glob(home.path("ledger/entries/*/[0-9]*.json").to_str().unwrap()).unwrap().count()
}

/// Each case as junitparser reads it: `[suite, name, kind, message]`.
fn junit(mut python: Command, home: &Scratch) -> Vec<Value> {
    let ran = Ran::from(python.arg("tests/python/read_junit.py").arg(home.path("out/night.xml")).output().unwrap());
    ran.exits(0).json().as_array().unwrap().clone()
}

#[test]
fn two_plans_on_two_phones_give_four_entries() {
    let Some(home) = with_rig() else { return };
    two_plans(&home, "");
    let json = night(&home, &[]).exits(0).json();
    assert_eq!(units(&home), ["a.toml one null", "a.toml two null", "b.toml one null", "b.toml two null"]);
    assert_eq!((json["results"].as_array().unwrap().len(), &json["gaps"]), (4, &json!([])));
    assert!(json["results"][0]["arms"][1]["clock"]["median_ms"].is_number());
    assert!(json["results"][3]["arms"][1]["parity"]["cosine_min"].is_number());
    assert_eq!(home.read(json["page"].as_str().unwrap()).matches("/report.html\">").count(), 4);
    home.run(&["ledger", "verify"]).exits(0);
    home.run(&["report", "--check"]).exits(0);
}

#[test]
fn a_phone_that_dies_in_mid_run_costs_only_its_own_results() {
    let Some(python) = python() else { return };
    let Some(home) = with_rig() else { return };
    two_plans(&home, "");
    let child = home.spawn(&[&NIGHT[..], &["--backoff", "50ms"]].concat());
    wait_until("its agent ran", || shell(1, "ls /data/local/tmp/benchctl").contains("agent.pid"));
    fault("kill", 1);
    let json = Ran::from(child.wait_with_output().unwrap()).exits(2).json();
    assert_eq!(units(&home), ["a.toml one null", "b.toml one null"]);
    assert_eq!([&json["gaps"][0]["device"], &json["gaps"][1]["cause"]], ["two", "device"]);
    let cases = junit(python, &home);
    assert_eq!(cases.iter().map(|case| case[2].as_str().unwrap()).collect::<Vec<_>>(), ["", "", "Error", "Error"]);
    assert_eq!([&cases[3][0], &cases[3][1]], ["two", "b.toml: m"]);
    let reason = json["gaps"][1]["reason"].as_str().unwrap();
    assert!(reason.contains("set aside after 5 failed tries: device two: it is offline"), "{reason}");
    assert_eq!(
        cases[3][3],
        "not measured: set aside after 5 failed tries: the device could not be reached, or stopped working"
    );
}

#[test]
fn after_kill_9_resume_runs_what_is_missing_once() {
    let Some(home) = with_rig() else { return };
    two_plans(&home, "dims = { batch = [1, 2] }");
    let mut child = home.spawn(&NIGHT);
    wait_until("a point of the sweep was recorded", || entries_so_far(&home) >= 3);
    night(&home, &["--resume"]).exits(2).says("still running");
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(entries_so_far(&home) < 6);
    night(&home, &["--resume"]).exits(0);
    let done = units(&home);
    assert_eq!((done.len(), done.iter().collect::<HashSet<_>>().len()), (6, 6), "{done:?}");
    home.run(&["farm", "run", "--resume"]).exits(0).says("0 of 6 to measure").says("6 of 6 comparisons recorded");
    assert_eq!(units(&home), done);
}

#[test]
fn a_broken_plan_or_device_file_is_a_gap_and_text_stays_text() {
    let (Some(python), Some(mut home)) = (python(), with_runtime()) else { return };
    two_plans(&home, "");
    home.write("devices/b&[x].toml", "kind = 1");
    home.write("b.toml", "[models.m]\n\"<b>|]]>\" = 1\n");
    home.write("devices/desk.toml", "\u{feff}kind = 'local'\r\nlabels = ['fast']\r\n");
    home.write("devices/other.toml", "kind = 'local'\nlabels = ['slow']");
    home.write("devices/bad.toml", "kind = 'andriod'");
    home.env.push(("GITHUB_STEP_SUMMARY".into(), home.write("summary.md", "before\n").display().to_string()));
    night(&home, &["--label", "fats"]).exits(2).says("did you mean `fast`");
    night(&home, &["--device", "dekk"]).exits(2).says("did you mean `desk`");
    let ran = night(&home, &["--label", "fast"]).exits(2);
    assert!(!ran.stderr.contains("trying again"));
    assert_eq!((units(&home), ran.json()["gaps"].as_array().unwrap().len()), (vec!["a.toml desk null".into()], 5));
    let (summary, html) = (home.read("summary.md"), home.read(ran.json()["page"].as_str().unwrap()));
    assert!(summary.starts_with("before\n# Night") && summary.contains(r"b&amp;\[x\]"), "{summary}");
    assert!(html.contains("&lt;b&gt;|]]&gt;") && html.contains("did you mean `android`"), "{html}");
    let cases = junit(python, &home);
    assert!(cases.iter().any(|case| case[0] == "b&[x]"), "{cases:?}");
    assert_eq!(cases[5][3], "not measured: the plan is missing, or has a mistake");
}

#[test]
fn a_regression_or_a_failed_requirement_comes_first_and_exits_with_1() {
    let (Some(python), Some(home)) = (python(), with_runtime()) else { return };
    let plan = |home: &Scratch, keys, constant| {
        let model = home.model(
            "m",
            &format!("inputs = 'random'\n{keys}"),
            &[("x", graphs::add(1.0)), ("y", graphs::add(constant))],
        );
        home.write("a.toml", QUICK.to_owned() + &model);
    };
    let run =
        || home.run(&["farm", "run", "a.toml", "--wait-quiet", "0s", "--junit", "out/night.xml", "--keep-nights", "2"]);
    plan(&home, "require = { max_abs_diff_max = 0.5 }", 2.0);
    run().exits(1).says("Failed requirements a.toml: m on local").says("y fails max_abs_diff_max");
    plan(&home, "", 2.0);
    home.run(&["run", "a.toml"]).exits(0);
    (0..3).for_each(|_| drop(run().exits(0)));
    plan(&home, "", 9.0);
    let ran = run().exits(1).says("Regressions m on local: y@cpu against x@cpu").says("max_abs_diff went from");
    assert!(ran.stdout.find("Regressions") < ran.stdout.find("Verdicts"));
    assert_eq!(junit(python, &home)[0][2], "Failure");
    home.run(&["ledger", "gate"]).exits(1);
    let folders =
        std::fs::read_dir(home.path("reports/runs")).unwrap().filter(|item| item.as_ref().unwrap().path().is_dir());
    assert_eq!((folders.count(), home.entries().len()), (3, 6), "two nights and the plain run keep their folders");
}

#[test]
fn the_nightly_script_commits_the_entries_and_keeps_the_exit_status() {
    let Some(home) = with_runtime() else { return };
    two_plans(&home, "require = { size_max = 0.01 }");
    let run = |program: &str, args: &[&str]| {
        let mut command = Command::new(program);
        command.current_dir(home.root()).args(args).env("BENCHCTL", env!("CARGO_BIN_EXE_benchctl"));
        command.envs([("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_NOSYSTEM", "1")]);
        Ran::from(command.output().unwrap())
    };
    run("git", &["init", "-q"]).exits(0);
    run("git", &["add", "a.toml"]).exits(0);
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/nightly.sh");
    run("bash", &[script, "a.toml", "b.toml", "--wait-quiet", "0s"]).exits(1);
    let committed = run("git", &["show", "--name-only", "--format="]).exits(0).stdout;
    assert_eq!(committed.lines().filter(|path| path.starts_with("ledger/entries/")).count(), 2);
    assert!(
        committed.contains("reports/measurements.md") && !committed.contains("runs/") && !committed.contains("a.toml")
    );
    run("bash", &[script, "--only-resume"]).exits(0);
    assert_eq!(home.entries().len(), 2);
}
