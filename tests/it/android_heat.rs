//! A phone that is hot, or that gets hot, on the rig.

use crate::android::{run_on, two_adds};
use crate::support::rig::{push, shell, steer, with_rig};
use crate::support::{Scratch, finding, number};

/// Which of the findings on heat a run gets.
fn heat(scratch: &Scratch) -> Vec<&'static str> {
    let arm = run_on(scratch, "one").exits(0).arm("b@cpu");
    ["throttled", "thermal-unknown"].into_iter().filter(|code| finding(&arm, code).is_some()).collect()
}

#[test]
fn every_sensor_and_cap_counts_and_a_stale_reading_does_not() {
    let Some(scratch) = with_rig().map(|scratch| scratch.with_case("thermal")) else { return };
    two_adds(&scratch);
    scratch.device("one", 0, "cooldown = '0s'");
    let cool = shell(0, "dumpsys thermalservice");
    scratch.write("overridden.txt", cool.replace("IsStatusOverride: false", "IsStatusOverride: true"));
    scratch.write("cool.txt", cool);
    let readings = [
        ("cpu-severe.txt", vec!["throttled"]),
        ("no-skin.txt", vec!["thermal-unknown"]),
        ("overridden.txt", vec!["thermal-unknown"]),
        ("cool.txt", vec![]),
    ];
    for (file, expected) in readings {
        push(&scratch.path(file), "rig/dumpsys_thermalservice");
        assert_eq!(heat(&scratch), expected, "{file}");
    }
    steer(0, "frequency_cap", "1200000");
    assert_eq!(heat(&scratch), ["throttled"]);
}

#[test]
fn a_batch_in_which_throttling_began_is_measured_again() {
    let Some(scratch) = with_rig() else { return };
    scratch.write("plan.toml", two_adds(&scratch).replace("\"1s\"", "\"1m\""));
    // Notes each batch's bursts. The phone gets hot in the first, and has cooled a moment after its agent ends.
    let script = "cd /data/local/tmp; bursts=$(grep -o '\"do\":\"time\"' $2/job.json | wc -l)
        if [ -e batches ]; then [ $bursts -lt 4 ] || echo $bursts >>batches
        elif [ $bursts -ge 20 ]; then : >batches; echo 3 >rig/thermal_status
          setsid sh -c \"while [ -e /proc/$$ ]; do sleep .05; done; sleep 2; echo 0 >rig/thermal_status\" >/dev/null 2>&1 &
        fi";
    scratch.before_each_job(script, "");
    let ran = run_on(&scratch, "one").exits(0).says("waiting for the phone to cool");
    let later: f64 = shell(0, "cat /data/local/tmp/batches").lines().map(|line| line.parse::<f64>().unwrap()).sum();
    let protocol = &ran.result()["protocol"];
    assert!(later >= 2.0 * number(&protocol["replicates"]) * number(&protocol["rounds"]), "{later} for {protocol}");
    assert!(finding(&ran.arm("b@cpu"), "throttled").is_none());
}
