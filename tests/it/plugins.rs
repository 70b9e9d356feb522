//! Plugins: the one that the docs teach with, and one that misbehaves.
#![cfg(unix)]

use serde_json::json;

use crate::support::rig::{runtime, shell, wait_until, with_rig};
use crate::support::{QUICK, Scratch, built, graphs, number, python, with_runtime};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn with_echo(scratch: Scratch) -> Scratch {
    let program = format!("'{ROOT}/tests/fixtures/plugin.sh'");
    scratch
        .write("plugins/echo.toml", format!("command = [{program}]\nformats = ['.echo']\nandroid.x86_64 = {program}"));
    scratch
}

fn with_example() -> Option<Scratch> {
    let scratch = python().and(with_runtime())?;
    let command = format!("['{ROOT}/target/python/bin/python', '{ROOT}/plugins/python-example.py']");
    scratch.write("plugins/example.toml", format!("command = {command}\nformats = ['.onnx']"));
    Some(scratch)
}

#[test]
fn the_example_follows_the_protocol_and_agrees_with_the_runtime_that_it_wraps() {
    let Some(scratch) = with_example() else { return };
    let model = scratch.model("m", "", &[("a", graphs::matmul_chain(4, 1024))]);
    scratch.run(&["plugin", "check", "example", "a.onnx"]).exits(0).says("follows the protocol");
    scratch.write("plan.toml", format!("backends = ['cpu', 'plugin:example']\n{QUICK}{model}"));
    let arm = scratch.run(&["run", "plan.toml", "--json"]).exits(0).arm("a@plugin:example");
    assert!(arm["accuracy"]["max_abs_diff"] == 0.0 && arm["runtime"] == "python-onnxruntime 1.32.0", "{arm}");
    assert!(!cfg!(target_os = "linux") || number(&arm["clock"]["peak_mb"]) > 16.0, "{arm}");
    scratch.run(&["compare", "a.onnx", "--backend", "plugin:exmaple"]).exits(2).says("did you mean `example`?");
}

#[test]
fn a_plugin_is_found_by_its_format_and_timed_by_its_own_clock() {
    let scratch = with_echo(Scratch::new());
    scratch.write("slow.echo", "8000000\n");
    scratch.write("fast.echo", "2000000\n");
    let arm = scratch.run(&["compare", "slow.echo", "fast.echo", "--json"]).exits(0).arm("fast@plugin:echo");
    assert!((number(&arm["time"]["ratio"]) - 0.25).abs() < 1e-9 && arm["load_ratio"]["ratio"] == 1.0, "{arm}");
    assert_eq!(arm["accuracy"]["identical"], true);
}

#[test]
fn one_that_misbehaves_costs_only_its_own_arm_and_leaves_no_process() {
    let scratch = with_echo(Scratch::new());
    let faults = [
        ("crash", "ended (signal: 9"),
        ("hang", "longer than step_timeout"),
        ("flood", "no JSON object"),
        ("chatter", "reply to `pass` is wrong"),
        ("words", "no JSON object"),
        ("count", "has 0 durations"),
    ];
    let mut plan =
        "step_timeout = '3s'\n[models.m]\nbaseline = 'a'\n[models.m.variants]\na = 'a.echo'\nb = 'a.echo'\n".to_owned();
    scratch.write("a.echo", "1000000\n");
    for (fault, _) in faults {
        scratch.write(&format!("{fault}.echo"), format!("1000000 {fault}\n"));
        plan += &format!("{fault} = '{fault}.echo'\n");
    }
    let ran = scratch.run_plan(&plan).exits(2).says("a secret of the log");
    for (fault, words) in faults {
        assert!(ran.arm(fault)["error"].as_str().unwrap().contains(words), "{}", ran.arm(fault));
    }
    assert!(ran.arm("b")["time"]["ratio"] == 1.0 && !scratch.entries()[0].to_string().contains("secret"));
    let is_alive =
        |pid: &str| std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z"));
    wait_until("the plugins' processes ended", || !scratch.read("plugins/pids").split_whitespace().any(is_alive));

    let check = |model: &str| scratch.run(&["plugin", "check", "echo", model, "--timeout", "1s"]).exits(1);
    check("hang.echo").says("FAILS pass: the plugin did not answer `pass`");
    scratch.write("liar.echo", "9000000000\n");
    check("liar.echo").says("each duration is one pass, in nanoseconds");
}

#[test]
fn it_runs_on_a_phone_with_or_without_a_program_for_the_host() {
    let Some(agent) = built("agents/android/x86_64/benchctl") else { return };
    let Some(scratch) = with_rig().map(with_echo) else { return };
    scratch.device_with("one", 0, [&agent, &runtime()], "");
    scratch.write("b.echo", "1000000\n");
    let model = scratch.model("m", "", &[("a", graphs::add(0.0))]);
    scratch.write("plan.toml", format!("{QUICK}{model}b = 'b.echo'"));
    let run = |device: &str| scratch.run(&["run", "plan.toml", "--device", device, "--json"]);
    let arm = run("one").exits(0).arm("b@plugin:echo");
    assert_eq!((&arm["accuracy"]["max_abs_diff"], &arm["parity"]["max_abs_diff"]), (&json!(0.0), &json!(0.0)));

    scratch.write("plugins/echo.toml", scratch.read("plugins/echo.toml").split_once('\n').unwrap().1);
    assert_eq!(run("one").exits(0).arm("b")["accuracy"]["max_abs_diff"], 0.0);
    run("local").exits(2).says("names no program for this device");
    assert!(!shell(0, "ps -A -o ARGS").contains("plugin"));
}
