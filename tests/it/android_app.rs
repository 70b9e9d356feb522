//! Kind `android-app`, on the rig, where an app is a script.

use crate::support::rig::{SERIALS, push, runtime, shell, steer, with_rig};
use crate::support::{QUICK, Ran, Scratch, finding, graphs, number};

const LOGGED: &str = "[models.m]\nlog = { pattern = '(?<arm>\\w+): (?<ms>[\\d.]+) ms', done = 'finished' }\n";

fn run_app(scratch: &Scratch, script: &str, keys: &str, plan: &str) -> Ran {
    scratch.write("devices/my app.apk", format!("#!/system/bin/sh\n# package: com.example.app\n{script}\n"));
    let app = "kind = 'android-app'\napk = 'my app.apk'\npackage = 'com.example.app'\nactivity = '.Main$Inner'\ntag = 'Bench'";
    scratch.write("devices/app.toml", format!("{app}\nserial = '{}'\n{keys}", SERIALS[0]));
    scratch.write("plan.toml", plan);
    let ran = scratch.run(&["run", "plan.toml", "--device", "app", "--json"]);
    assert_eq!(shell(0, "pidof com.example.app"), "");
    ran
}

#[test]
fn an_apps_own_timings_are_read_launch_by_launch_and_no_other_line_counts() {
    let Some(scratch) = with_rig() else { return };
    shell(0, "log -t Bench 'stale: 1.0 ms'; log -t Bench finished");
    let script = "sleep 0.1; RIG_APP_PID=1 log -t Bench 'intruder: 1.0 ms'\n\
                  for i in $(seq 10 29); do echo \"fp32: 10,0$i ms\"; echo \"int8: 5,0$i ms\"; done | log -t Bench\n\
                  log -t Bench finished; sleep 600";
    let ran = run_app(&scratch, script, "", &format!("{LOGGED}require = {{ time_max = 0.4 }}\n")).exits(1);
    let (result, int8) = (ran.result(), ran.arm("int8"));
    assert!(result["arms"].as_array().unwrap().len() == 2 && result["protocol"]["replicates"] == 10, "{result}");
    assert!(
        int8["verdict"] == "faster" && int8["passes"] == 200 && (number(&int8["time"]["ratio"]) - 0.501).abs() < 0.002,
        "{int8}"
    );
    assert!(
        finding(&int8, "few-launches").is_none()
            && scratch.entries()[0]["environment"]["phone"]["model"] == "Rig Phone 1"
    );
    scratch.run(&["check", "plan.toml", "--device", "app"]).exits(0).says("fp32, int8");
    scratch.run(&["run", "plan.toml"]).exits(2).says("needs a device of the kind `android-app`");
}

#[test]
fn a_crash_a_silence_lost_lines_and_a_bad_apk_each_have_their_message() {
    let Some(scratch) = with_rig() else { return };
    let fails =
        |script: &str, words: &str| _ = run_app(&scratch, script, "timeout = '4s'", LOGGED).exits(2).says(words);
    fails(
        "log -t Bench 'a: 1.0 ms'; log -t Bench 'out of memory'",
        "crashed or ended before its `done` line; its last lines were: a: 1.0 ms | out of memory",
    );
    fails("log -p e -t AndroidRuntime 'FATAL EXCEPTION: main'; sleep 600", "FATAL EXCEPTION: main");
    fails("sleep 600", "silent for its `timeout` of 4s; it logged nothing under the tag `Bench`");
    fails("log -t Bench 'a took 3 ms'; log -t Bench finished; sleep 600", "the nearest lines are: a took 3 ms");
    fails("log -t chatty 'uid=1 identical 7 lines'; sleep 600", "left out 7 of the app's lines");
    scratch.write("devices/my app.apk", "not an APK");
    scratch.run(&["run", "plan.toml", "--device", "app"]).exits(2).says("INSTALL_PARSE_FAILED_NOT_APK");
    assert!(scratch.entries().is_empty());
}

/// Wraps the real agent. Its records go through `filter` into the log, behind a burst that overflows it.
fn follows_jobs(scratch: &Scratch, copy: &str, filter: &str) -> Ran {
    push(env!("CARGO_BIN_EXE_benchctl").as_ref(), "agent");
    let script = format!(
        "for job; do :; done\n/data/local/tmp/agent agent $job | tee {copy} >/data/local/tmp/lines\n\
         cat /data/local/tmp/lines >>/data/local/tmp/all\n\
         {{ seq -f 'a line of a burst, which is long enough to fill the log before the records come %g' 5000; {filter} /data/local/tmp/lines; }} | log -t Bench\nsleep 600"
    );
    let model = scratch.model("m", "", &[("a", graphs::add(1.0)), ("b", graphs::add(3.0))]);
    run_app(scratch, &script, &format!("runtime = '{}'", runtime().display()), &format!("{QUICK}{model}"))
}

#[test]
fn records_that_the_log_loses_or_cuts_are_recovered_from_the_copy_or_fail_the_run() {
    let Some(scratch) = with_rig() else { return };
    let damage = "sed -e 2d -e '3s/.....$//'";
    let arm = follows_jobs(&scratch, "$job/records.log", damage).exits(0).arm("b@cpu");
    assert!((number(&arm["accuracy"]["max_abs_diff"]) - 2.0).abs() < 1e-6 && arm["time"].is_object(), "{arm}");

    let saved = shell(0, "cat /data/local/tmp/all");
    scratch.write("whole.log", &saved);
    assert!(
        scratch.run(&["ingest", "whole.log", "--json", "--baseline", "a@cpu"]).exits(0).arm("b@cpu")["time"]
            .is_object()
    );
    scratch.write("thin.log", saved.replacen("\"is\":\"samples\"", "", 1));
    scratch.run(&["ingest", "thin.log"]).exits(2).says("1 of").says("records were lost or cut");

    let lost = follows_jobs(&scratch, "/dev/null", damage).exits(2);
    assert!(lost.stderr.contains("the log lost records") || lost.stderr.contains("sent no record"), "{}", lost.stderr);
    assert_eq!(scratch.entries().len(), 1);
}

#[test]
fn a_running_apps_lines_are_read_as_a_saved_logs_are() {
    let Some(scratch) = with_rig() else { return };
    let plan = "[models.m]\nrequire = { time_max = 0.9 }\n[models.m.log]\nlaunches = 6\ndone = 'finished'\n\
                arm_pattern = 'model (?<arm>\\w+)'\npattern = 'took (?<ms>[\\d.]+) ms'\n";
    let run = |lines: &str| run_app(&scratch, &format!("({lines}; echo finished) | log -t Bench; sleep 600"), "", plan);
    let (old, new) = ("echo model old; echo \"took  1,2${i}0 s\"", "echo model new; echo \"took 6$i,5 ms\"");
    let arm = run(&format!("for i in $(seq 10 19); do {old}; {new}; done")).exits(0).arm("new");
    assert!(arm["verdict"] == "faster" && (number(&arm["time"]["ratio"]) - 0.507).abs() < 0.005, "{arm}");

    let blocks = run(&format!("for i in $(seq 10 19); do {old}; done; for i in $(seq 10 19); do {new}; done")).exits(1);
    assert!(
        finding(&blocks.arm("new"), "not-interleaved").is_some()
            && blocks.arm("new")["requirements"][0]["holds"] == false
    );
    run(&format!("i=10; {old}; echo model new; echo took NaN ms")).exits(2).says("its time is not a number");
}

#[test]
fn a_keyguard_is_dismissed_or_named() {
    let Some(scratch) = with_rig() else { return };
    let script = "for i in 1 2 3 4; do echo \"a: 2.00$i ms\"; done | log -t Bench; log -t Bench finished; sleep 600";
    steer(0, "keyguard", "swipe");
    run_app(&scratch, script, "timeout = '4s'", LOGGED).exits(0);
    steer(0, "keyguard", "pin");
    run_app(&scratch, script, "", LOGGED).exits(2).says("its screen is locked");
}
