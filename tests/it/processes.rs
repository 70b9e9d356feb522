//! Runs that are disturbed from outside: by signals, a changed file or a full disk.
#![cfg(target_os = "linux")]

use std::fs;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use crate::faults::endless;
use crate::support::graphs::add;
use crate::support::{self, QUICK, Ran, Scratch, number, with_runtime};

#[track_caller]
fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(started.elapsed() < Duration::from_secs(60), "waited in vain for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// The fields of `/proc/<pid>/stat` after the name; `None` once the process has ended.
fn stat(pid: u32) -> Option<Vec<String>> {
    let text = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let fields: Vec<String> = text.rsplit_once(')')?.1.split_whitespace().map(String::from).collect();
    (fields[0] != "Z").then_some(fields)
}

fn signal(name: &str, pid: u32) {
    assert!(Command::new("sh").args(["-c", &format!("kill -s {name} {pid}")]).status().unwrap().success());
}

/// A run whose agent is stuck in the arm `endless`.
struct Stuck {
    host: Child,
    agent: u32,
}

impl Stuck {
    fn start(home: &Scratch) -> Self {
        let model = home.model("m", "", &[("a", add(1.0)), ("endless", endless()), ("b", add(1.0))]);
        let chatty = "endless = { path = 'endless.onnx', config.session.log_severity_level = 0 }";
        let model = model.replace("endless = \"endless.onnx\"", chatty);
        home.write("plan.toml", format!("{QUICK}step_timeout = \"1m\"\n{model}"));
        fs::create_dir(home.path("tmp")).unwrap();
        let mut command = home.command(&["run", "plan.toml", "--json"]);
        let host =
            command.env("TMPDIR", home.path("tmp")).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        // No other arm's job takes half a second of CPU time, which is 50 ticks.
        let is_stuck =
            |fields: Vec<String>| fields[1] == host.id().to_string() && fields[11].parse::<u32>().unwrap() > 50;
        let agent = wait_for("the agent to reach the endless arm", || {
            let mut pids =
                fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
            pids.find(|&pid| stat(pid).is_some_and(is_stuck))
        });
        Self { host, agent }
    }

    fn end(self) -> Ran {
        self.host.wait_with_output().unwrap().into()
    }
}

#[test]
fn an_arm_whose_agent_dies_fails_alone() {
    let Some(home) = with_runtime() else { return };
    let stuck = Stuck::start(&home);
    signal("KILL", stuck.agent);
    let ran = stuck.end().exits(2);
    assert!(ran.arm("endless")["error"].as_str().unwrap().contains("the agent crashed (signal: 9"), "{}", ran.stdout);
    assert!(number(&ran.arm("b")["time"]["ratio"]) > 0.0);
    assert!(ran.arm("endless")["error"].as_str().unwrap().contains("after printing: "), "{}", ran.stdout);
    let [entry] = &home.entries()[..] else { panic!("there must be one entry") };
    assert!(
        entry["arms"][1]["error"].as_str().unwrap().contains("crashed")
            && !entry.to_string().contains("after printing")
    );
}

#[test]
fn ctrl_c_leaves_no_process_no_entry_and_no_temporary_file() {
    let Some(home) = with_runtime() else { return };
    let stuck = Stuck::start(&home);
    let agent = stuck.agent;
    signal("INT", stuck.host.id());
    assert!(stuck.end().exits(130).says("interrupted").json()["error"].is_string());
    assert_eq!(stat(agent), None);
    assert!(home.entries().is_empty());
    assert_eq!(fs::read_dir(home.path("tmp")).unwrap().count(), 0);
}

#[test]
fn an_agent_ends_when_its_host_is_killed() {
    let Some(home) = with_runtime() else { return };
    let mut stuck = Stuck::start(&home);
    stuck.host.kill().unwrap();
    wait_for("the agent to end", || stat(stuck.agent).is_none().then_some(()));
    assert_eq!(stuck.end().status, None);
    assert!(home.entries().is_empty());
}

#[test]
fn a_model_that_is_exported_anew_during_the_run_gives_no_figures() {
    let Some(home) = with_runtime() else { return };
    let stuck = Stuck::start(&home);
    home.write("b.onnx", add(2.0));
    signal("KILL", stuck.agent);
    let ran = stuck.end().exits(2).says("b.onnx changed during the run");
    assert!(ran.result().is_null() && home.entries().is_empty());
}

/// Runs the plan in a mount namespace where `small/` is a disk with this many free KiB, and then lists that disk's files.
fn on_small_disk(home: &Scratch, free: usize, start: &str) -> Option<Ran> {
    fs::create_dir_all(home.path("small")).unwrap();
    let inside = |script: &str| {
        let mount =
            format!("mount -t tmpfs -o size=256k tmpfs small && head -c {}k /dev/zero >small/filler", 256 - free);
        let mut command = Command::new("unshare");
        command.args(["-Urm", "sh", "-c", &format!("{mount} && {script}"), env!("CARGO_BIN_EXE_benchctl")]);
        command.current_dir(home.root()).output()
    };
    if !inside("true").is_ok_and(|output| output.status.success()) {
        support::skip("`unshare` may not mount a small disk here");
        return None;
    }
    Some(inside(&format!("{start} run plan.toml --json; s=$?; find small -type f >files; exit $s")).unwrap().into())
}

#[test]
fn a_full_workspace_is_named_and_holds_no_half_entry() {
    let Some(home) = with_runtime() else { return };
    home.write("plan.toml", format!("{QUICK}{}", home.model("m", "", &[("a", add(1.0)), ("b", add(1.0))])));
    // With 4 KiB the run starts, and only its entry finds no room.
    for free in [0, 4] {
        let Some(ran) = on_small_disk(&home, free, "\"$0\" --root small") else { return };
        let ran = ran.exits(2).says("the disk is full");
        assert!(ran.result().get("id").is_none() && !home.read("files").contains("ledger"), "{}", home.read("files"));
    }
}

#[test]
fn a_full_temporary_folder_is_named_and_blamed_on_no_arm() {
    let Some(home) = with_runtime() else { return };
    let model = home.model("m", "", &[("a", add(1.0)), ("b", add(1.0))]);
    // So many warm-up passes make records too long for a line, which then go through files.
    home.write("plan.toml", format!("[protocol]\nwarmup = 10000\n{model}"));
    for free in [0, 8, 128] {
        let Some(ran) = on_small_disk(&home, free, "TMPDIR=\"$PWD/small\" \"$0\"") else { return };
        let ran = ran.exits(2).says("the disk is full");
        assert!(ran.result().is_null() && home.entries().is_empty(), "{}", ran.stdout);
        assert_eq!(home.read("files"), "small/filler\n");
    }
}
