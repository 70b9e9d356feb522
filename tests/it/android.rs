//! Kind `android` and `benchctl devices`, on the rig.

use std::process::Child;

use serde_json::json;

use crate::support::rig::{SERIALS, fault, runtime, shell, steer, wait_until, with_rig};
use crate::support::{QUICK, Ran, Scratch, finding, graphs, number};

pub(crate) const HOME: &str = "/data/local/tmp/benchctl";

pub(crate) fn run_on(scratch: &Scratch, device: &str) -> Ran {
    scratch.run(&["run", "plan.toml", "--json", "--device", device])
}

pub(crate) fn two_adds(scratch: &Scratch) -> String {
    let plan = QUICK.to_owned() + &scratch.model("m", "", &[("a", graphs::add(1.0)), ("b", graphs::add(1.0))]);
    scratch.write("plan.toml", &plan);
    plan
}

fn agent_runs(device: usize) -> bool {
    shell(device, &format!("grep -c agent /proc/$(cat {HOME}/agent.pid)/cmdline"))
        .parse::<u32>()
        .is_ok_and(|count| count > 0)
}

/// Starts a run whose first model is soon recorded and whose second takes minutes, and waits for the second's agent.
pub(crate) fn in_mid_run(scratch: &Scratch, device: &str) -> Child {
    let quick = scratch.model("first", "", &[("a", graphs::add(1.0))]);
    let slow = scratch.model("second", "dims = { batch = 8192 }", &[("c", graphs::matmul_chain(100, 512))]);
    scratch.write("plan.toml", format!("[protocol]\nwarmup = 100\n{quick}{slow}"));
    let child = scratch.spawn(&["run", "plan.toml", "--device", device]);
    wait_until("the first model was recorded", || scratch.path("reports/measurements.md").exists());
    wait_until("the agent ran", || agent_runs(0));
    child
}

pub(crate) fn ended(child: Child) -> Ran {
    Ran::from(child.wait_with_output().unwrap())
}

/// Every file of benchctl's on the first phone that is not in a folder of its cache, as programs and models are.
pub(crate) fn left_behind() -> String {
    shell(
        0,
        &format!("find {HOME} /sdcard/Android/data/*/files/benchctl -type f | grep -Ev '/(cache|in)/[0-9a-f]{{64}}/'"),
    )
}

fn wait_until_released() {
    wait_until("the phone was released", || !shell(0, &format!("ls {HOME}")).contains("lock"));
    assert!(
        shell(0, "cat /data/local/tmp/rig/power_calls").ends_with("true\nset-fixed-performance-mode-enabled false")
    );
    assert_eq!(left_behind(), "");
    assert!(!shell(0, "ps -A -o ARGS").contains("benchctl agent"));
}

#[test]
fn devices_lists_phones_and_writes_a_file_that_is_never_overwritten() {
    let Some(scratch) = with_rig() else { return };
    steer(0, "battery_level", "61");
    fault("kill", 1);
    wait_until("adb noticed", || scratch.run(&["devices"]).stdout.contains("it is offline"));
    scratch
        .run(&["devices"])
        .exits(0)
        .says("(--device one) Rig Phone 1, x86_64, Android 14 battery 61%; thermal status 0");
    let listed = scratch.run(&["devices", "--json"]).exits(0).json();
    assert_eq!((&listed["devices"][0]["abi"], &listed["devices"][1]["state"]), (&json!("x86_64"), &json!("offline")));

    scratch.run(&["devices", "--write", "pixel"]).exits(2).says("several phones are attached");
    Ran::from(scratch.command(&["devices", "--write", "pixel"]).env("ANDROID_SERIAL", SERIALS[0]).output().unwrap())
        .exits(0);
    assert!(scratch.read("devices/pixel.toml").contains("serial = \"127.0.0.1:5555\""));
    scratch.run(&["devices", "--write", "pixel", "--serial", SERIALS[0]]).exits(2).says("already exists");
    two_adds(&scratch);
    scratch.write("typo.toml", format!("devices = ['locl']\n{}", scratch.read("plan.toml")));
    scratch.run(&["run", "typo.toml"]).exits(2).says("did you mean `local`?").says("typo.toml:1:12");
    run_on(&scratch, "pixle").exits(2).says("did you mean `pixel`?");
    run_on(&scratch, "two").exits(2).says("device two: it is offline");

    // This one is not running yet, and ends with the rig.
    let started = scratch.command(&["devices"]).env("ANDROID_ADB_SERVER_PORT", "5999").output().unwrap();
    Ran::from(started).exits(0).says("No phone is attached");
}

#[test]
fn an_entry_names_the_phone_and_its_conditions_but_never_its_serial() {
    let Some(mut scratch) = with_rig() else { return };
    let (model, data) = graphs::Builder::new()
        .input("x", benchctl::wire::DType::F32, "1, 64")
        .initializer("w", &graphs::random(&[64, 64], 1.0, 1))
        .node("MatMul", &["x", "w"], &["y"])
        .output("y", benchctl::wire::DType::F32, "1, 64")
        .bytes_with_external("it's $HOME `id` data");
    scratch.write("odd \"name\" $(id).onnx", model);
    scratch.write("it's $HOME `id` data", data);
    scratch.write("plan.toml", format!("{QUICK}[models.m.variants]\n'a $b' = 'odd \"name\" $(id).onnx'\n"));
    scratch.device("one", 0, "cores = [0]\ncooldown = '1s'\nenv = { NOTE = \"it's $x\" }");
    let calm = run_on(&scratch, "one").exits(0).result();
    let phone = &calm["environment"]["phone"];
    assert_eq!(
        (&phone["model"], &phone["pinned"]["cores"], &phone["fixed_performance"]),
        (&json!("Rig Phone 1"), &json!([0]), &json!(true))
    );
    let conditions = ["throttled", "low-battery", "emulator"];
    assert!(conditions.iter().all(|code| finding(&calm["arms"][0], code).is_none()));

    for (file, value) in [("thermal_status", "3"), ("battery_level", "9"), ("props", "ro.kernel.qemu=1")] {
        steer(0, file, value);
    }
    let strained = run_on(&scratch, "one").exits(0).says("waiting for the phone to cool").arm("a $b@cpu");
    assert!(conditions.iter().all(|code| finding(&strained, code).is_some()), "{strained}");
    wait_until_released();

    // By its serial alone, a phone gets the builds for its ABI.
    let runtime = runtime();
    scratch.env.extend([
        ("BENCHCTL_CACHE".into(), scratch.path("cache").display().to_string()),
        ("ORT_DYLIB_PATH".into(), runtime.display().to_string()),
    ]);
    run_on(&scratch, SERIALS[1]).exits(2).says("scripts/build-android.sh x86_64");
    for (name, path) in
        [("benchctl", env!("CARGO_BIN_EXE_benchctl").as_ref()), ("libonnxruntime.so", runtime.as_path())]
    {
        std::fs::copy(path, scratch.write(&format!("cache/android/x86_64/{name}"), "")).unwrap();
    }
    assert_eq!(run_on(&scratch, SERIALS[1]).exits(0).result()["device"], "rig-phone-2");
    let stored = format!("{:?}{}", scratch.entries(), scratch.read("reports/measurements.md"));
    assert!(stored.contains("in-shell") && stored.contains("ran in an adb shell"));
    assert!(stored.contains("Rig Phone 2") && !stored.contains("127.0.0.1") && !stored.contains("RIG000"));
}

#[test]
fn a_wrong_agent_or_a_full_phone_is_refused_and_the_cache_stays_bounded() {
    let Some(scratch) = with_rig() else { return };
    two_adds(&scratch);
    scratch.write("devices/old", "#!/system/bin/sh\necho benchctl agent 0.0.1\n");
    scratch.write(
        "devices/stale.toml",
        format!("kind = 'android'\nserial = '{}'\nagent = 'old'\nruntime = 'old'\n", SERIALS[0]),
    );
    run_on(&scratch, "stale").exits(2).says("its agent is `benchctl agent 0.0.1`");

    scratch.device("one", 0, "cache_mb = 1");
    let unused = format!("{HOME}/cache/{}", "0".repeat(64));
    shell(0, &format!("mkdir {unused} && echo x >{unused}/model"));
    run_on(&scratch, "one").exits(0);
    assert_eq!(shell(0, &format!("ls {unused} 2>/dev/null")), "");

    shell(1, "fallocate -l $(( $(stat -f -c %a /data) * 4096 - 20000000 )) /data/local/tmp/ballast");
    run_on(&scratch, "two").exits(2).says("device two: its storage is full");
}

#[test]
fn a_frozen_phone_ends_the_run_and_what_was_finished_is_kept() {
    let Some(scratch) = with_rig() else { return };
    scratch.device("one", 0, "timeout = '5s'");
    let child = in_mid_run(&scratch, "one");
    fault("freeze", 0);
    ended(child).exits(2).says("device one").says("has not answered for 5s");
    assert_eq!(scratch.entries().len(), 1);
    fault("thaw", 0);
    wait_until_released();
}

#[test]
fn an_unplugged_phone_ends_the_run_and_blames_no_arm() {
    let Some(scratch) = with_rig() else { return };
    let child = in_mid_run(&scratch, "one");
    fault("kill", 0);
    assert!(!ended(child).exits(2).says("error: device one").stdout.contains("failed"));
    assert_eq!(scratch.entries().len(), 1);
}

#[test]
fn a_phone_serves_one_run_and_is_put_back_however_that_ends() {
    for signal in ["INT", "KILL", "the agent"] {
        let Some(scratch) = with_rig() else { return };
        let child = in_mid_run(&scratch, "one");
        if signal == "the agent" {
            scratch.device("same", 0, "timeout = '3s'");
            run_on(&scratch, "same").exits(2).says("another run of benchctl is using it");
            wait_until("the agent was killed", || {
                shell(0, &format!("kill -9 $(cat {HOME}/agent.pid) && echo done")) == "done"
            });
            ended(child).exits(2).says("the agent crashed (it was killed");
        } else {
            assert!(
                std::process::Command::new("kill")
                    .args(["-s", signal, &child.id().to_string()])
                    .status()
                    .unwrap()
                    .success()
            );
            assert_eq!(ended(child).status, (signal == "INT").then_some(130));
        }
        wait_until_released();
    }
}

#[test]
fn an_arm_that_fails_on_the_phone_is_named_as_the_plan_names_it() {
    let Some(scratch) = with_rig() else { return };
    let unknown =
        graphs::Builder::new().input("x", benchctl::wire::DType::F32, "batch, 4").node("Nonsense", &["x"], &["y"]);
    let plan = two_adds(&scratch) + "bad = \"bad.onnx\"\n";
    scratch.write("bad.onnx", unknown.output("y", benchctl::wire::DType::F32, "batch, 4").bytes());
    scratch.write("plan.toml", plan);
    let ran = run_on(&scratch, "two").exits(2);
    let error = ran.arm("bad@cpu")["error"].as_str().unwrap().to_owned();
    assert!(error.contains("bad.onnx") && error.contains("Nonsense") && !error.contains("/data"), "{error}");
    assert!(number(&ran.arm("b@cpu")["time"]["ratio"]) > 0.0);
}

#[test]
fn settings_that_a_killed_script_left_are_restored_at_the_next_connection() {
    let Some(scratch) = with_rig() else { return };
    let setting = || shell(0, "settings get global stay_on_while_plugged_in");
    shell(0, "settings put global stay_on_while_plugged_in 2");
    let mut child = in_mid_run(&scratch, "one");
    shell(0, &format!("kill -9 $(readlink {HOME}/lock)"));
    child.kill().unwrap();
    ended(child);
    assert_eq!(setting(), "7");
    scratch.run(&["devices"]).exits(0);
    assert_eq!(setting(), "2");
    wait_until_released();
}

#[test]
fn a_native_crash_is_explained_from_the_crash_log() {
    let Some(scratch) = with_rig() else { return };
    two_adds(&scratch);
    let report = "printf '%s\\n' \"pid: $$, tid: $$, name: benchctl\" 'signal 11 (SIGSEGV), code 1' \
                  'Cause: null pointer dereference' '      #00 pc 0042 libonnxruntime.so' | log -t DEBUG";
    scratch.before_each_job(
        &format!("if grep -q '\"do\":\"load\"' $2/job.json; then {report}; sleep 0.2; kill -SEGV $$; fi"),
        "",
    );
    run_on(&scratch, "one").exits(2).says("null pointer dereference; #00 pc 0042 libonnxruntime.so");
}

#[test]
fn xnnpack_gets_the_sizes_of_free_dimensions_that_never_change() {
    let Some(scratch) = with_rig() else { return };
    scratch.before_each_job("cat $2/job.json >>/data/local/tmp/jobs", "");
    let model = scratch.model("m", "dims = { batch = 3 }", &[("a", graphs::add(1.0))]);
    scratch.write("plan.toml", format!("backends = ['cpu', 'xnnpack']\n{QUICK}{model}"));
    // This machine's runtime lacks the provider.
    run_on(&scratch, "one").exits(2);
    let jobs = shell(0, "cat /data/local/tmp/jobs");
    let last = serde_json::Deserializer::from_str(&jobs).into_iter::<serde_json::Value>().last().unwrap().unwrap();
    assert_eq!([0, 1].map(|arm| last["arms"][arm]["graphs"][0]["dims"].clone()), [json!(null), json!({ "batch": 3 })]);
}
