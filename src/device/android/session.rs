//! A phone that is held for one run: found, locked, kept awake, and watched for heat.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use super::health::Caps;
use super::heat::Heat;
use super::properties::Properties;
use crate::analysis::Finding;
use crate::device::Host;
use crate::device::adb::{Adb, Listed, Server, Shell};
use crate::device::file::Reach;
use crate::wire::{Hash, Job, Phone};

/// Where benchctl keeps its files on a phone. `hold.sh` names it too.
pub(crate) const HOME: &str = "/data/local/tmp/benchctl";

/// Between looks at a phone that is in use.
const PATIENCE: Duration = Duration::from_secs(1);

pub struct Session {
    pub adb: Adb,
    pub phone: Phone,
    emulator: bool,
    hold: Shell,
    pub(super) heat: Heat,
}

/// The devices that a server knows.
pub(crate) fn list(server: Server, timeout: Duration, host: &Host) -> Result<Vec<Listed>> {
    let adb = Adb::new(server, "", timeout, host.progress.clone(), host.tokio.clone());
    adb.wait(server.devices()).context("cannot list the attached devices")
}

/// The phone with the given serial, else with `ANDROID_SERIAL`, else the only one.
pub(crate) fn connect(reach: &Reach, host: &Host) -> Result<Adb> {
    let server = Server::find(reach.server.as_deref())?;
    let listed = list(server, reach.timeout, host)?;
    let serials = listed.iter().map(|listed| listed.serial.as_str()).collect::<Vec<_>>().join(", ");
    let serial =
        reach.serial.clone().or_else(|| std::env::var("ANDROID_SERIAL").ok().filter(|serial| !serial.is_empty()));
    let found = match (&serial, &listed[..]) {
        (_, []) => bail!("no phone is attached; plug one in, with USB debugging on"),
        (Some(serial), _) => listed
            .iter()
            .find(|listed| listed.serial == *serial)
            .with_context(|| format!("no phone with the serial `{serial}` is attached; there is: {serials}"))?,
        (None, [only]) => only,
        (None, _) => bail!("several phones are attached ({serials}); name one with `serial` or ANDROID_SERIAL"),
    };
    if let Some(obstacle) = found.obstacle() {
        bail!("{obstacle}");
    }
    Ok(Adb::new(server, &found.serial, reach.timeout, host.progress.clone(), host.tokio.clone()))
}

pub(crate) fn read_properties(adb: &Adb) -> Result<Properties> {
    Ok(Properties::parse(&adb.run("getprop")?))
}

fn hold_script(only_tidy: bool) -> String {
    // A checkout on Windows may have given the script other line ends.
    format!("only_tidy={}\n{}", if only_tidy { "1" } else { "" }, include_str!("hold.sh").replace('\r', ""))
}

/// Cleans up after a run that lost the phone, unless another is using it.
pub(crate) fn tidy(adb: &Adb) -> Result<()> {
    adb.try_run(&hold_script(true)).map(drop)
}

impl Session {
    /// Waits up to the device's timeout for another run to let go of the phone.
    pub fn open(reach: &Reach, host: &Host) -> Result<Self> {
        let adb = connect(reach, host)?;
        let properties = read_properties(&adb)?;
        let (start, unheld) = (Instant::now(), Caps::read(&adb)?);
        let (hold, said) = loop {
            let mut hold = adb.start(&hold_script(false))?;
            let said = adb.wait(hold.line())?.unwrap_or_default();
            match said.split_whitespace().next() {
                Some("held") => break (hold, said),
                Some("busy") if start.elapsed() < adb.timeout => {
                    adb.progress.phase("waiting for another run to finish with the phone")
                }
                Some("busy") => bail!("another run of benchctl is using it; wait for that to end"),
                _ if hold.stderr().contains("No space left") => bail!("its storage is full; free some space on it"),
                _ => bail!("cannot use {HOME} on it: {}", hold.stderr().trim()),
            }
            std::thread::sleep(PATIENCE);
        };
        let phone = Phone { fixed_performance: said.contains("fixed"), ..properties.phone() };
        let heat = Heat::new(reach.cooldown, &unheld, phone.fixed_performance, &adb)?;
        Ok(Self { adb, phone, emulator: properties.is_emulator(), hold, heat })
    }

    /// What the readings around the batches showed since the last call.
    pub(crate) fn take_conditions(&mut self) -> Vec<Finding> {
        self.heat.take_findings().into_iter().chain(self.emulator.then_some(Finding::Emulator)).collect()
    }
}

impl Drop for Session {
    /// If this fails, the phone cleans up by itself once it notices that the connection is gone.
    fn drop(&mut self) {
        let hold = &mut self.hold;
        let _ = self.adb.wait_briefly(async {
            hold.close_stdin().await?;
            while hold.line().await?.is_some() {}
            Ok(())
        });
    }
}

/// A file that the agent left in a job's folder.
pub(super) fn pull_checked(adb: &Adb, folder: &str, file: &Hash) -> Result<Vec<u8>> {
    let bytes = adb.pull(&format!("{folder}/{}/{file}", Job::OUTPUTS)).context("cannot pull a file from it")?;
    ensure!(Hash::of(&bytes) == *file, "a file came from it cut short or damaged; it may have been unplugged");
    Ok(bytes)
}
