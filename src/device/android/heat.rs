//! Watches a phone's heat around the batches: waits for a hot one, and says which batches it spoiled.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::health::{Caps, Health};
use crate::analysis::Finding;
use crate::device::Batch;
use crate::device::adb::Adb;

/// Under this, phones begin to save power; Jetpack Benchmark draws the same line.
const LOW_BATTERY: u8 = 25;

/// Between looks at a hot phone.
const PATIENCE: Duration = Duration::from_secs(1);

/// How long a phone is given to apply fixed-performance mode.
const SETTLING: Duration = Duration::from_millis(300);

/// Batches are halved each time, so a phone that still throttles after so many cannot run one replicate cool.
const MOST_SPOILED: usize = 8;

pub(super) struct Heat {
    cooldown: Duration,
    /// The frequencies that its cores may reach when it is cool.
    usual: Caps,
    seen: Seen,
}

/// In one comparison.
#[derive(Default)]
struct Seen {
    waited: Duration,
    began_hot: bool,
    spoiled: usize,
    hottest: u8,
    heat_unknown: bool,
    lowest_battery: Option<u8>,
}

impl Heat {
    /// `unheld` are its caps from before benchctl asked for fixed-performance mode, which may lower them.
    pub(super) fn new(cooldown: Duration, unheld: &Caps, is_fixed: bool, adb: &Adb) -> Result<Self> {
        if is_fixed && !unheld.is_empty() {
            std::thread::sleep(SETTLING);
        }
        Ok(Self { cooldown, usual: Caps::read(adb)?.usual(unheld), seen: Seen::default() })
    }

    fn read(&self, adb: &Adb) -> Result<Health> {
        let (health, caps) = (Health::read(adb)?, Caps::read(adb)?);
        Ok(if self.usual.is_lowered(&caps) { health.throttled() } else { health })
    }

    /// Waits while the phone is hot, for at most `cooldown` in all in one comparison.
    pub(super) fn before_batch(&mut self, adb: &Adb) -> Result<()> {
        loop {
            let health = self.read(adb)?;
            if !health.is_hot() || !self.rest(PATIENCE, adb)? {
                self.seen.began_hot = health.is_hot();
                self.note(health);
                return Ok(());
            }
        }
    }

    pub(super) fn after_batch(&mut self, adb: &Adb) -> Result<Batch> {
        let health = self.read(adb)?;
        if health.is_hot() && !self.seen.began_hot && self.seen.spoiled < MOST_SPOILED {
            self.seen.spoiled += 1;
            return Ok(Batch::Spoiled);
        }
        self.note(health);
        Ok(Batch::Kept)
    }

    /// False if the `cooldown` is used up.
    pub(super) fn rest(&mut self, longest: Duration, adb: &Adb) -> Result<bool> {
        let (start, length) = (Instant::now(), longest.min(self.cooldown.saturating_sub(self.seen.waited)));
        while let Some(left) = length.checked_sub(start.elapsed()).filter(|left| !left.is_zero()) {
            adb.progress.phase("waiting for the phone to cool");
            adb.progress.check()?;
            std::thread::sleep(left.min(PATIENCE));
        }
        self.seen.waited += length;
        Ok(!length.is_zero())
    }

    fn note(&mut self, health: Health) {
        let seen = &mut self.seen;
        seen.hottest = seen.hottest.max(health.thermal_status.unwrap_or(0));
        seen.heat_unknown |= health.thermal_status.is_none();
        seen.lowest_battery = seen.lowest_battery.into_iter().chain(health.battery_percent).min();
    }

    /// What the readings around the batches that were kept showed, since the last call.
    pub(super) fn take_findings(&mut self) -> Vec<Finding> {
        let Seen { hottest, heat_unknown, lowest_battery, .. } = std::mem::take(&mut self.seen);
        let findings = [
            (hottest > 0).then_some(Finding::Throttled { status: hottest }),
            (hottest == 0 && heat_unknown).then_some(Finding::ThermalUnknown),
            lowest_battery.filter(|&percent| percent < LOW_BATTERY).map(|percent| Finding::LowBattery { percent }),
        ];
        findings.into_iter().flatten().collect()
    }
}
