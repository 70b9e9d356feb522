//! Nothing private reaches what goes under git.

use std::fs;

use benchctl::wire::DType::{F32, I64};

use crate::support::graphs::{Builder, add, npy, tensor};
use crate::support::rig::{SERIALS, with_rig};
use crate::support::{QUICK, Scratch, finding, with_runtime};

/// All that a workspace would commit, with its files' names.
fn under_git(home: &Scratch) -> String {
    let pattern = format!("{}/work/**/*", glob::Pattern::escape(home.root().to_str().unwrap()));
    let files = glob::glob(&pattern).unwrap().map(Result::unwrap).filter(|path| path.is_file());
    let shown = files.filter_map(|path| {
        let name = path.strip_prefix(home.root()).unwrap().to_str().unwrap().to_owned();
        let is_kept = !name.contains("reports/runs/") || name.ends_with("summary.md");
        is_kept.then(|| format!("{name}\n{}", String::from_utf8_lossy(&fs::read(&path).unwrap())))
    });
    shown.collect()
}

fn save(home: &Scratch, name: &str, value: f64) {
    home.write(name, npy(&tensor(F32, &[1, 4], [value, 1.0, 0.0, 1.0]), [1, 4]));
}

#[test]
fn runs_failures_and_logs_leave_no_telltale_name() {
    let Some(home) = with_runtime() else { return };
    let private = |name: &str| home.path(&format!("Ada Telltale/client-telltale/{name}")).to_str().unwrap().to_owned();
    let start = || Builder::new().input("x", F32, "batch, 4");
    let fails = start()
        .initializer("shape", &tensor(I64, &[1], [5.0]))
        .node("Reshape", &["x", "shape"], &["y"])
        .output("y", F32, "5");
    let reshaped = start().node("Transpose", &["x"], &["y"]).output("y", F32, "4, batch");
    let (external, _) = start()
        .initializer("k", &tensor(F32, &[4], [1.0; 4]))
        .node("Add", &["x", "k"], &["y"])
        .output("y", F32, "batch, 4")
        .bytes_with_external("k.data");
    let variants = [
        ("a", add(1.0)),
        ("off", add(-3.0)),
        ("nan", add(f32::NAN)),
        ("fails", fails.bytes()),
        ("reshaped", reshaped.bytes()),
        ("unknown", start().node("NoSuchOperator", &["x"], &["y"]).output("y", F32, "batch, 4").bytes()),
        ("lacks-data", external),
        ("damaged", b"not a model".to_vec()),
    ];
    let mut plan = format!(
        "{QUICK}[models.m]\nbaseline = 'a'\ninputs = '{}'\nrequire.cosine_min = 0.99\n[models.m.variants]\n",
        private("scans")
    );
    for (name, bytes) in &variants {
        home.write(&private(&format!("{name}.onnx")), bytes);
        plan += &format!("{name} = '{}'\n", private(&format!("{name}.onnx")));
    }
    plan += "relative = { path = 'a.onnx', config.session.log_id = '/home/telltale/id' }\n";
    save(&home, &private("scans/patient-telltale-1.npy"), 9.0);
    save(&home, &private("scans/patient-telltale-2.npy"), 1.0);
    home.write(&private("plan.toml"), plan);
    let turn = |turn| format!("telltale: a took 20.{turn} ms\ntelltale: b took 10.{turn} ms\n");
    home.write(&private("app.log"), (100..160).map(turn).collect::<String>());
    let run = |args: &[&str]| home.run(&[args, &["--root", "work", "--json"]].concat());

    let ran = run(&["run", &private("plan.toml"), "--summary", "work/run.md"]).exits(2);
    assert_eq!(finding(&ran.arm("off"), "accuracy-loss").unwrap()["worst_input"], "patient-telltale-2.npy");
    let inputs = home.read(&format!("work/reports/runs/{}/inputs.csv", ran.result()["run"].as_str().unwrap()));
    assert!(inputs.contains(",2,patient-telltale-2.npy,"), "{inputs}");
    let compare = |baseline: &str, inputs: &str, summary: &str| {
        run(&[
            "compare",
            &private(baseline),
            "Ada Telltale/../Ada Telltale/client-telltale/off.onnx",
            "--inputs",
            &private(inputs),
            "--time-limit",
            "1ms",
            "--record",
            "--summary",
            summary,
        ])
    };
    compare("a.onnx", "scans/patient-telltale-1.npy", "work/compare.md").exits(0);
    compare("fails.onnx", "scans", "work/no-baseline.md").exits(2).says("patient-telltale");
    run(&["ingest", &private("app.log"), "--pattern", r"(?<arm>\w+) took (?<ms>[\d.]+) ms", "--record"]).exits(0);

    let published = under_git(&home);
    assert_eq!(published.matches("\"kind\": \"measurement\"").count(), 3);
    assert!(
        published.contains("The worst input is input 2") && published.contains("fails failed: on input"),
        "{published}"
    );
    for secret in ["telltale", "patient", "scans", &home.root().to_str().unwrap().to_lowercase()] {
        assert_eq!(published.lines().find(|line| line.to_lowercase().contains(secret)), None);
    }
}

#[test]
fn a_phones_serial_stays_out_of_the_ledger() {
    let Some(home) = with_rig() else { return };
    let file = home.read("devices/one.toml");
    home.write(&format!("elsewhere/{}.toml", SERIALS[0]), file);
    home.write("a.onnx", add(1.0));
    let device = format!("elsewhere/{}.toml", SERIALS[0]);
    let args =
        ["compare", "a.onnx", "a.onnx", "--time-limit", "1ms", "--record", "--root", "work", "--summary", "work/s.md"];
    home.run(&[&args[..], &["--device", &device]].concat()).exits(0);
    let published = under_git(&home);
    assert!(published.contains("rig-phone-1") && !published.contains("127.0.0.1"), "{published}");
}

#[test]
fn control_characters_in_a_model_reach_no_terminal() {
    let Some(home) = with_runtime() else { return };
    let name = "y\u{1b}]0;title\u{7}\u{9b}2J\u{202e}";
    home.write("a.onnx", add(1.0));
    home.write(
        "b.onnx",
        Builder::new().input("x", F32, "batch, 4").node("Relu", &["x"], &[name]).output(name, F32, "batch, 4").bytes(),
    );
    let compare = ["compare", "a.onnx", "b.onnx", "--time-limit", "1ms"];
    for args in [&compare[..], &[&compare[..], &["--json"]].concat()] {
        let ran = home.run(args).exits(0).says("]0;title");
        assert!(!(ran.stdout + &ran.stderr).contains(['\u{1b}', '\u{7}', '\u{9b}', '\u{202e}']));
    }
}
