//! The attached phones, as `devices`, `doctor` and `setup` see them.

use std::time::Duration;

use anyhow::{Context, Result};
use serde::Serialize;

use crate::device::Host;
use crate::device::adb::{Adb, Listed, Server};
use crate::device::android::aar::Abi;
use crate::device::android::health::{Caps, Health};
use crate::device::android::session;
use crate::device::file::Reach;
use crate::wire::Phone;

/// One frozen phone must not hold up the list for long.
const TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Serialize)]
pub(super) struct Found {
    pub serial: String,
    pub state: String,
    /// The device files that name it.
    pub names: Vec<String>,
    #[serde(flatten)]
    pub phone: Option<Phone>,
    #[serde(flatten)]
    pub health: Option<Health>,
    pub emulator: bool,
    /// Why it cannot be used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}

impl Found {
    /// `None` for a phone that did not answer.
    pub(super) fn abi(&self) -> Option<Result<Abi>> {
        self.phone.as_ref().map(|phone| Abi::named(&phone.abi).with_context(|| format!("cannot use {}", phone.model)))
    }
}

/// `server` is an adb server's address, in place of the usual one.
pub(super) fn attached(server: Option<&str>, host: &Host) -> Result<Vec<Found>> {
    let server = Server::find(server)?;
    let listed = session::list(server, Reach::default().timeout, host)?;
    let found = listed.into_iter().map(|listed| inspect(listed, server, host)).collect();
    host.progress.check().map(|()| found)
}

fn inspect(listed: Listed, server: Server, host: &Host) -> Found {
    let adb = Adb::new(server, &listed.serial, TIMEOUT, host.progress.clone(), host.tokio.clone());
    let problem = listed.obstacle();
    let mut found = Found {
        serial: listed.serial,
        state: listed.state,
        names: Vec::new(),
        phone: None,
        health: None,
        emulator: false,
        problem,
    };
    if found.problem.is_none() {
        match session::tidy(&adb)
            .and_then(|()| session::read_properties(&adb))
            .and_then(|properties| Ok((properties, health(&adb)?)))
        {
            Ok((properties, health)) => {
                (found.phone, found.health, found.emulator) =
                    (Some(properties.phone()), Some(health), properties.is_emulator())
            }
            Err(error) => found.problem = Some(format!("{error:#}")),
        }
    }
    found
}

fn health(adb: &Adb) -> Result<Health> {
    let health = Health::read(adb)?;
    Ok(if Caps::read(adb)?.is_capped() { health.throttled() } else { health })
}
