//! Nothing of the user stays on a phone.

use std::process::{Child, Command};

use crate::android::{HOME, ended, in_mid_run, left_behind, two_adds};
use crate::support::rig::{SERIALS, shell, wait_until, with_rig};
use crate::support::{Scratch, graphs, with_runtime};

const APP: &str = "/sdcard/Android/data/com.example.app/files";

fn signal(child: &Child, name: &str) {
    assert!(Command::new("kill").args(["-s", name, &child.id().to_string()]).status().unwrap().success());
}

#[test]
fn inputs_and_outputs_are_on_the_phone_only_during_a_run() {
    let Some(scratch) = with_rig() else { return };
    let child = in_mid_run(&scratch, "one");
    assert!(left_behind().contains("/cache/"));
    signal(&child, "INT");
    ended(child).exits(130);
    wait_until("the inputs were removed", || left_behind().is_empty());

    two_adds(&scratch);
    scratch.run(&["run", "plan.toml", "--device", "one"]).exits(0);
    assert_eq!(left_behind(), "");
    assert!(shell(0, &format!("find {HOME}/cache")).contains("benchctl-model.onnx"));
}

#[test]
fn an_app_keeps_no_input_even_if_it_fails() {
    let Some(scratch) = with_rig() else { return };
    two_adds(&scratch);
    let script = "#!/system/bin/sh\n# package: com.example.app\nfor job; do :; done\n\
                  mkdir -p $job/out; cp $job/in/* $job/out/; ls $job/out >$job/../seen; echo x >$job/records.log\n\
                  log -t Bench 'out of memory'\n";
    scratch.write("devices/app.apk", script);
    let app = "kind = 'android-app'\napk = 'app.apk'\npackage = 'com.example.app'\nactivity = '.Main'\ntag = 'Bench'";
    scratch.write("devices/app.toml", format!("{app}\nserial = '{}'\n", SERIALS[0]));
    scratch.run(&["run", "plan.toml", "--device", "app"]).exits(2);
    assert!(shell(0, &format!("cat {APP}/seen")).len() >= 64, "the app had no input, or its own file is gone");
    assert_eq!(left_behind(), "");
}

#[test]
fn what_a_lost_connection_left_is_removed_at_the_next() {
    let Some(scratch) = with_rig() else { return };
    two_adds(&scratch);
    let hash = "0".repeat(64);
    let files = format!("{HOME}/cache/{hash} {HOME}/job/out/{hash} {APP}/benchctl/in/{hash} {APP}/benchctl/out/{hash}");
    for command in [&["devices"][..], &["run", "plan.toml", "--device", "one"]] {
        shell(0, &format!("for f in {files}; do mkdir -p ${{f%/*}}; echo private >$f; done; ln -s 99999 {HOME}/lock"));
        assert_eq!(left_behind().lines().count(), 4);
        scratch.run(command).exits(0);
        assert_eq!(left_behind(), "");
    }
    assert_eq!(shell(1, "ls /data/local/tmp | grep benchctl"), "");
}

#[test]
#[cfg(unix)]
fn a_jobs_folder_on_the_host_is_private_and_the_next_run_removes_one_that_was_abandoned() {
    use std::os::unix::fs::PermissionsExt;

    let Some(mut scratch) = with_runtime() else { return };
    let own = scratch.write("tmp/benchctl-job-notes/mine.txt", "");
    scratch.env.push(("TMPDIR".into(), scratch.path("tmp").display().to_string()));
    let folders = |scratch: &Scratch| -> Vec<_> {
        let paths = scratch.path("tmp").read_dir().unwrap().map(|entry| entry.unwrap().path());
        paths.filter(|path| path.join("in").exists()).collect()
    };
    let slow = scratch.model("m", "dims = { batch = 1024 }", &[("c", graphs::matmul_chain(20, 512))]);
    scratch.write("slow.toml", format!("[protocol]\nwarmup = 1000\n{slow}"));
    two_adds(&scratch);
    let child = scratch.spawn(&["run", "slow.toml"]);
    wait_until("an input was staged", || {
        signal(&child, "STOP");
        let staged = !folders(&scratch).is_empty();
        if !staged {
            signal(&child, "CONT");
        }
        staged
    });
    let held = folders(&scratch);
    let beside = scratch.run(&["doctor"]);
    let (after, mode) = (folders(&scratch), held[0].metadata().map(|found| found.permissions().mode() & 0o777));
    signal(&child, "KILL");
    ended(child);
    beside.exits(0);
    assert_eq!((after, mode.unwrap()), (held, 0o700));

    scratch.run(&["run", "plan.toml"]).exits(0);
    assert!(folders(&scratch).is_empty() && own.exists());
}
