//! The farm on a real Temporal server, which each test starts on loopback.
#![cfg(all(feature = "temporal", unix))]

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::support::{self, QUICK, Ran, Scratch, graphs};

/// Ended with its test, however that ends.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[track_caller]
fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(180), "waited in vain until {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

/// Keeps the user's own server, namespace and keys out of a test.
fn apart(mut command: Command) -> Command {
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("TEMPORAL_")) {
        command.env_remove(name);
    }
    command.env("TEMPORAL_CONFIG_FILE", "/dev/null").env("TEMPORAL_VERSION_CHECK_DISABLED", "1");
    command.env_remove("GITHUB_STEP_SUMMARY");
    command
}

struct Server {
    program: String,
    address: String,
    _process: Running,
}

impl Server {
    fn start() -> Option<Self> {
        support::with_runtime()?;
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/conda-program.sh");
        let found = Ran::from(Command::new("bash").args([script, "temporalio-cli", "temporal"]).output().unwrap());
        if found.status != Some(0) {
            support::skip(&found.stderr);
            return None;
        }
        let program = found.stdout.trim().to_owned();
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
        let mut command = apart(Command::new(&program));
        command.args(["server", "start-dev", "--ip", "127.0.0.1", "--headless", "--port", &port]);
        let process = Running(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        let server = Self { program, address: format!("127.0.0.1:{port}"), _process: process };
        until("the server answers", || server.ask(&["workflow", "count"]).status == Some(0));
        Some(server)
    }

    fn ask(&self, args: &[&str]) -> Ran {
        let mut command = apart(Command::new(&self.program));
        Ran::from(command.args(args).args(["--address", &self.address, "-o", "json"]).output().unwrap())
    }

    fn farm(&self, host: &Scratch, words: &str) -> Command {
        let mut command = apart(host.command(&["farm"]));
        command.args(words.split(' ')).args(["--temporal", &self.address, "--json"]);
        command
    }

    fn run(&self, host: &Scratch, words: &str) -> Ran {
        Ran::from(self.farm(host, words).output().unwrap())
    }

    /// Its stderr goes to the host's file `log`.
    fn spawn(&self, host: &Scratch, words: &str) -> Running {
        let log = File::create(host.path("log")).unwrap();
        Running(self.farm(host, words).stdout(Stdio::null()).stderr(log).spawn().unwrap())
    }
}

/// One host's copy of a project with two plans and two devices.
fn checkout() -> Scratch {
    let host = Scratch::new();
    let model = host.model("sum", "", &[("a", graphs::add(1.0)), ("b", graphs::add(1.0))]);
    host.write("quick.toml", format!("{QUICK}{model}"));
    // Its warm-up alone takes seconds, which leaves time to kill its worker.
    host.write("slow.toml", format!("{QUICK}pause = \"50ms\"\n{model}"));
    for device in ["left", "right"] {
        host.write(&format!("devices/{device}.toml"), "kind = \"local\"\n");
    }
    host
}

const RUN: &str = "run --wait-quiet 0s --backoff 100ms --deadline 5m";

fn text(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}

fn ids(hosts: &[&Scratch]) -> BTreeSet<String> {
    hosts.iter().flat_map(|host| host.entries()).map(|entry| text(&entry["id"])).collect()
}

/// The plan and device of each entry or gap, sorted, with any doubles.
fn pairs(items: &[Value]) -> Vec<String> {
    let mut pairs: Vec<_> =
        items.iter().map(|item| format!("{} {}", text(&item["plan"]), text(&item["device"]))).collect();
    pairs.sort();
    pairs
}

#[test]
fn a_night_outlives_a_killed_worker_and_a_killed_caller() {
    let Some(server) = Server::start() else { return };
    let (caller, left, right) = (checkout(), checkout(), checkout());
    let _right = server.spawn(&right, "worker --device right");
    let doomed = server.spawn(&left, "worker --device left");
    let submitter = server.spawn(&caller, &format!("{RUN} quick.toml slow.toml --worker-timeout 4s"));

    until("the second job begins", || left.read("log").contains("slow.toml: sum on left: measuring"));
    std::thread::sleep(Duration::from_millis(300));
    drop(doomed);
    assert_eq!(pairs(&left.entries()), ["quick.toml left"], "it was not killed in mid-job");
    until("an entry arrives", || caller.read("log").contains("quick.toml: sum on left: recorded"));
    drop(submitter);
    let _left = server.spawn(&left, "worker --device left");

    caller.run(&["farm", "run", "--resume"]).exits(2).says("resume it with --temporal");
    let morning = server.run(&caller, "run --resume").exits(0).json();
    assert_eq!(morning["results"].as_array().unwrap().len(), 4);
    assert_eq!(pairs(&caller.entries()), ["quick.toml left", "quick.toml right", "slow.toml left", "slow.toml right"]);
    assert_eq!(ids(&[&caller]), ids(&[&left, &right]));
    assert!(!left.read("log").contains("quick.toml"), "what was done was asked for again");
    caller.run(&["ledger", "verify"]).exits(0);
}

#[test]
fn a_worker_answers_from_its_ledger_when_it_is_asked_again() {
    let Some(server) = Server::start() else { return };
    let (caller, host) = (checkout(), checkout());
    let worker = server.spawn(&host, "worker --device left");
    server.run(&caller, &format!("{RUN} quick.toml --device left")).exits(0);
    let first = ids(&[&caller]);

    // Only the worker's ledger knows of the entry now, as after a crash between recording and answering.
    drop((worker, server));
    fs::remove_dir_all(caller.path("ledger/entries")).unwrap();
    let server = Server::start().unwrap();
    let _worker = server.spawn(&host, "worker --device left");
    server.run(&caller, &format!("{RUN} --resume")).exits(0);
    assert_eq!((first.len(), ids(&[&caller]), ids(&[&host])), (1, first.clone(), first));
    assert!(!host.read("log").contains("measuring"));
}

#[test]
fn other_files_a_failing_device_and_a_missing_worker_are_gaps() {
    let Some(server) = Server::start() else { return };
    let (caller, host) = (checkout(), checkout());
    // Nothing listens at the port of a listener that has closed.
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    for one in [&caller, &host] {
        one.write("other.toml", format!("{QUICK}{}", one.model("sum", "", &[("c", graphs::add(1.0))])));
        one.write("again.toml", one.read("quick.toml"));
        one.write("third.toml", one.read("quick.toml"));
        one.write("devices/phone.toml", format!("kind = \"android\"\nserial = \"x\"\nserver = \"{closed}\"\n"));
    }
    host.write("c.onnx", graphs::add(2.0));
    host.write("slow.toml", host.read("quick.toml"));
    host.write("quick.toml", host.read("quick.toml").replace('\n', "\r\n"));
    let _worker = server.spawn(&host, "worker --device left --device phone");
    until("the worker is up", || host.read("log").contains("serving"));

    let plans = "other.toml slow.toml quick.toml again.toml third.toml";
    let morning = server.run(&caller, &format!("{RUN} {plans} --attempts 2 --wait-worker 5s")).exits(2).json();
    let gap = |plan: &str, device: &str| {
        let mut gaps = morning["gaps"].as_array().unwrap().iter();
        let gap = gaps.find(|gap| gap["plan"] == plan && gap["device"] == device).unwrap();
        format!("{}: {}", text(&gap["cause"]), text(&gap["reason"]))
    };
    for (plan, device, start) in [
        ("other.toml", "left", "model: the worker's c.onnx has the hash"),
        ("slow.toml", "left", "model: the worker's slow.toml has the hash"),
        ("quick.toml", "right", "device: no worker took its job within 5s"),
        ("third.toml", "phone", "device: set aside"),
    ] {
        assert!(gap(plan, device).starts_with(start), "{morning:#}");
    }
    assert_eq!(pairs(&caller.entries()), ["again.toml left", "quick.toml left", "third.toml left"]);
    let tries = |job: &str| host.read("log").matches(&format!("warning: {job}")).count();
    let jobs = ["other.toml: sum on left", "quick.toml: sum on phone", "third.toml: sum on phone"];
    assert_eq!(jobs.map(tries), [1, 2, 0]);
}

#[test]
fn a_worker_runs_a_plans_command_only_if_it_was_started_to() {
    let Some(server) = Server::start() else { return };
    let (caller, host) = (checkout(), checkout());
    let score = "score = { command = ['sh', 'score.sh'], figures.own = 'lower' }\nbaseline";
    for one in [&caller, &host] {
        one.write("score.sh", "touch ran; yes '{\"own\": 1}' | head -4");
        one.write("quick.toml", one.read("quick.toml").replace("baseline", score));
    }
    let night = format!("{RUN} quick.toml --device left");
    let careful = server.spawn(&host, "worker --device left");
    server.run(&caller, &night).exits(2).says("--allow-commands");
    assert!(!host.path("ran").exists() && !caller.path("ran").exists());
    drop(careful);
    let _trusting = server.spawn(&host, "worker --device left --allow-commands");
    server.run(&caller, &format!("{night} --worker-timeout 4s")).exits(0);
    assert_eq!(caller.entries()[0]["arms"][1]["accuracy"]["own"], 1.0);
}

#[test]
fn a_schedule_is_made_updated_and_gathered_after_its_worker_has_gone() {
    let Some(server) = Server::start() else { return };
    let (caller, host, reader) = (checkout(), checkout(), Scratch::new());
    server.run(&reader, "gather").exits(2).says("`farm schedule` makes one");
    server.run(&caller, "schedule quick.toml --cron often").exits(2).says("refused the schedule");
    let outside = format!("schedule {}", host.path("quick.toml").display());
    server.run(&caller, &outside).exits(2).says("outside the workspace");
    assert_eq!(server.run(&caller, "schedule slow.toml --cron @yearly").exits(0).json()["created"], true);
    let again = "schedule quick.toml --device left --cron @yearly --time-zone Asia/Tokyo --wait-quiet 0s";
    let updated = server.run(&caller, again).exits(0).json();
    assert!(updated["created"] == false && text(&updated["next"]).ends_with("-12-31T15:00:00Z"), "{updated}");
    let described = server.ask(&["schedule", "describe", "-s", "benchctl-nightly"]).exits(0).json();
    assert_eq!(described["schedule"]["policies"]["catchupWindow"], "3600s");
    server.run(&reader, "gather").exits(2).says("has not started a night yet");

    let worker = server.spawn(&host, "worker --device left");
    server.ask(&["schedule", "trigger", "-s", "benchctl-nightly"]).exits(0);
    let ended = ["workflow", "count", "-q", "WorkflowType = 'benchctl-night' AND ExecutionStatus = 'Completed'"];
    until("the night ends", || server.ask(&ended).json()["count"] == "1");
    drop(worker);
    for _ in 0..2 {
        server.run(&reader, "gather --junit night.xml").exits(0);
        assert_eq!(pairs(&reader.entries()), ["quick.toml left"]);
    }
    assert_eq!(ids(&[&reader]), ids(&[&host]));
    assert!(reader.read("night.xml").contains("<testcase"));
}

#[test]
fn with_no_worker_at_all_the_deadline_ends_the_night() {
    let Some(server) = Server::start() else { return };
    let caller = checkout();
    let morning = server.run(&caller, "run quick.toml slow.toml --deadline 2s").exits(2).json();
    let causes: Vec<_> = morning["gaps"].as_array().unwrap().iter().map(|gap| text(&gap["cause"])).collect();
    assert_eq!(causes, ["deadline"; 4]);

    let mut gone = server.farm(&caller, "run quick.toml");
    drop(server);
    Ran::from(gone.output().unwrap()).exits(2).says("cannot reach the Temporal server");
}
