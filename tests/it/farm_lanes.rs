//! Retries, turns and the deadline, with devices that only note when they are opened.

use std::collections::HashMap;
use std::sync::{Arc, Barrier, Mutex};
use std::time::Duration;

use anyhow::bail;
use benchctl::assets::Store;
use benchctl::device::Host;
use benchctl::farm::{self, Executor, Member, Policy};
use benchctl::progress::{Event, Progress};
use benchctl::report::morning::{Cause, Gap, Unit};
use benchctl::wire::Backend;
use benchctl::workspace::Workspace;

use crate::support::{Scratch, graphs};

const POLICY: Policy = Policy {
    attempts: 4,
    backoff: Duration::from_millis(1),
    deadline: Duration::from_secs(100),
    quiet: Duration::ZERO,
};

type Log = Arc<Mutex<Vec<String>>>;

/// Runs a sound model and a damaged one on each member. Warnings go to `log`.
fn night(members: &[Member], policy: Policy, log: &Log) -> HashMap<Unit, Gap> {
    let (home, tokio, log) = (Scratch::new(), tokio::runtime::Runtime::new().unwrap(), log.clone());
    let models = home.model("sound", "", &[("a", graphs::add(1.0))]) + &home.model("damaged", "", &[("b", vec![1])]);
    home.write("plan.toml", models);
    let progress = Progress::new(Default::default(), move |event| {
        log.lock().unwrap().extend(if let Event::Warning(warning) = event { Some(warning) } else { None });
    });
    let host = Host { store: Store::new(progress.clone()).unwrap(), progress, tokio: tokio.handle().clone() };
    let executor = Arc::new(Executor::new(&Workspace::find(Some(home.root())).unwrap(), &host, "night", 1));
    let units = executor.units(&["plan.toml".into()], members);
    tokio.block_on(farm::run(executor, members, &units, policy, &host.progress))
}

fn gap<'a>(gaps: &'a HashMap<Unit, Gap>, model: &str) -> &'a Gap {
    gaps.iter().find(|(unit, _)| unit.model == model).unwrap().1
}

#[test]
fn a_device_is_tried_again_after_longer_and_longer_waits_and_a_model_is_not() {
    let log = Log::default();
    let gaps = night(&[Member::new("phone", |_, _| bail!("gone"))], POLICY, &log);
    let waits = ["1ms", "2ms", "4ms"].map(|wait| format!("gone; trying again in {wait}"));
    assert_eq!(*log.lock().unwrap(), [&waits[..], &["phone is set aside after 4 failed tries: gone".into()]].concat());
    assert_eq!([gap(&gaps, "sound").cause, gap(&gaps, "damaged").cause], [Cause::Device, Cause::Model]);
}

#[test]
fn phones_run_side_by_side_and_the_host_after_them() {
    let (order, both) = (Log::default(), Arc::new(Barrier::new(2)));
    let member = |name: &'static str, on_host: bool| {
        let (order, both) = (order.clone(), both.clone());
        let open = move |_: &[&Backend], _: &Host| {
            if !on_host {
                both.wait();
            }
            order.lock().unwrap().push(name.into());
            bail!("gone")
        };
        Member { on_host, ..Member::new(name, open) }
    };
    night(&[member("host", true), member("one", false), member("two", false)], POLICY, &Log::default());
    assert_eq!(order.lock().unwrap().iter().position(|name| name == "host"), Some(8));
}

#[test]
fn the_deadline_ends_a_job_that_is_running() {
    let stuck = Member::new("phone", |_, host| {
        host.tokio.block_on(host.progress.stopped());
        bail!("stopped")
    });
    let gaps = night(&[stuck], Policy { deadline: Duration::from_millis(200), ..POLICY }, &Log::default());
    let expected = Gap::new(Cause::Deadline, "the deadline of 200ms came first");
    assert_eq!(gaps.into_values().collect::<Vec<_>>(), [expected.clone(), expected]);
}
