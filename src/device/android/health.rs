//! Reads a phone's heat and battery from what `dumpsys` prints, and the caps on its cores' frequencies.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use crate::device::adb::Adb;

/// The thermal HAL's types of sensor.
const SKIN: i32 = 3;
/// CPU, GPU, NPU, TPU and the whole chip.
const PROCESSORS: [i32; 5] = [0, 1, 9, 10, 13];

/// The worst status that Android defines.
const SHUTTING_DOWN: u8 = 6;

/// Kernels throttle a processor near this temperature, whether or not the HAL has a threshold for its sensor.
const HOT_PROCESSOR: f32 = 90.0;

/// Many phones never offer their cores' top frequency, so a cap this close to it is no sign of heat.
const NEAR_THE_TOP: f64 = 0.85;

/// Each is `None` where the phone does not say, or says what cannot be believed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Health {
    /// The worst that any sensor shows: from 0, not throttled, to 6, shutting down.
    pub thermal_status: Option<u8>,
    /// Of the hottest sensor on a processor or the skin.
    pub celsius: Option<f32>,
    pub battery_percent: Option<u8>,
    pub battery_celsius: Option<f32>,
}

struct Sensor {
    kind: i32,
    /// Degrees, for the kinds that are temperatures. A dead sensor reads 0.
    value: f32,
    status: u8,
}

impl Sensor {
    fn parse(line: &str) -> Option<Self> {
        let fields = line.strip_prefix("Temperature{")?;
        let field =
            |key: &str| fields.split([',', '}']).find_map(|field| field.trim().strip_prefix(key)).unwrap_or_default();
        Some(Self {
            kind: field("mType=").parse().unwrap_or(-1),
            value: field("mValue=").parse().ok().filter(|value: &f32| value.is_finite()).unwrap_or(0.0),
            status: field("mStatus=").parse().unwrap_or(0),
        })
    }

    fn throttling(&self) -> u8 {
        self.status.max(u8::from(PROCESSORS.contains(&self.kind) && self.value >= HOT_PROCESSOR))
    }
}

impl Health {
    pub(crate) fn read(adb: &Adb) -> Result<Self> {
        Ok(Self::parse(&adb.try_run("dumpsys thermalservice; dumpsys battery")?.stdout))
    }

    pub fn parse(text: &str) -> Self {
        let lines = || text.lines().map(str::trim);
        let field = |key: &str| lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':')).map(str::trim);
        // The cached section can be minutes old.
        let current = lines().skip_while(|line| !line.starts_with("Current temperatures from HAL")).skip(1);
        let sensors: Vec<_> =
            current.map_while(Sensor::parse).filter(|_| field("HAL Ready") != Some("false")).collect();
        let live = || sensors.iter().filter(|sensor| sensor.value > 0.0);

        let overall = field("Thermal Status").and_then(|status| status.parse::<u8>().ok());
        let overall = overall.filter(|_| field("IsStatusOverride") != Some("true"));
        let worst = sensors.iter().map(Sensor::throttling).chain(overall).max().unwrap_or(0).min(SHUTTING_DOWN);
        // The overall status follows the skin alone, and stays 0 on a phone that has no sensor there.
        let is_known = worst > 0 || (overall.is_some() && live().any(|sensor| sensor.kind == SKIN));
        let warming = live().filter(|sensor| sensor.kind == SKIN || PROCESSORS.contains(&sensor.kind));

        let is_frozen = lines().any(|line| line.starts_with("(UPDATES STOPPED"));
        let number = |key| field(key)?.parse::<f32>().ok().filter(|number| number.is_finite() && !is_frozen);
        let percent =
            number("level").map(|level| level * 100.0 / number("scale").filter(|&scale| scale > 0.0).unwrap_or(100.0));
        Self {
            thermal_status: is_known.then_some(worst),
            celsius: warming.map(|sensor| sensor.value).reduce(f32::max),
            battery_percent: percent
                .filter(|_| field("present") != Some("false"))
                .map(|percent| percent.clamp(0.0, 100.0) as u8),
            battery_celsius: number("temperature").filter(|&tenths| tenths != 0.0).map(|tenths| tenths / 10.0),
        }
    }

    pub fn is_hot(&self) -> bool {
        self.thermal_status.is_some_and(|status| status > 0)
    }

    /// The same, for a phone that shows throttling in another way.
    pub(crate) fn throttled(self) -> Self {
        Self { thermal_status: self.thermal_status.max(Some(1)), ..self }
    }
}

/// For each core, the frequency that it is held to and the one that it could reach.
pub(crate) struct Caps(BTreeMap<String, (f64, f64)>);

impl Caps {
    pub(crate) fn read(adb: &Adb) -> Result<Self> {
        const COMMAND: &str = "cd /sys/devices/system/cpu && for core in cpu[0-9]*/cpufreq; do \
            read -r cap <$core/scaling_max_freq && read -r top <$core/cpuinfo_max_freq && echo $core $cap $top; done";
        Ok(Self::parse(&adb.try_run(COMMAND)?.stdout))
    }

    fn parse(text: &str) -> Self {
        let core = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [core, cap, top] => Some((core.to_owned(), (cap.parse().ok()?, top.parse().ok()?))),
            _ => None,
        };
        Self(text.lines().filter_map(core).collect())
    }

    /// Whether any core is held well under its top.
    pub(crate) fn is_capped(&self) -> bool {
        self.0.values().any(|(cap, top)| *cap < top * NEAR_THE_TOP)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// These caps as those of a cool phone. One that fell since `earlier` is fixed-performance mode's, and no sign of heat.
    pub(super) fn usual(mut self, earlier: &Self) -> Self {
        for (core, (cap, top)) in &mut self.0 {
            if earlier.0.get(core).is_none_or(|(earlier, _)| *earlier <= *cap) {
                *cap = cap.max(*top * NEAR_THE_TOP);
            }
        }
        self
    }

    /// Whether any of the caps `now` is under these.
    pub(super) fn is_lowered(&self, now: &Self) -> bool {
        now.0.iter().any(|(core, (cap, _))| self.0.get(core).is_some_and(|(usual, _)| cap < usual))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn damaged_readings_give_a_believable_temperature_or_none() {
        let sound =
            b"Thermal Status: 0\nCurrent temperatures from HAL:\n\tTemperature{mValue=41.5, mType=0, mStatus=0}\n";
        crate::mutants::fuzz(sound, |bytes| {
            let health = Health::parse(&String::from_utf8_lossy(bytes));
            assert!(
                health.thermal_status.is_none_or(|status| status <= 6) && health.celsius.is_none_or(f32::is_finite)
            );
            health.celsius.is_some()
        });
    }

    #[test]
    fn a_cap_is_heat_unless_it_is_near_the_top_or_came_with_fixed_performance() {
        let caps = |cap: u32| Caps::parse(&format!("cpu0 1000 1000\ncpu7 {cap} 3000\n"));
        let is_lowered = |unheld, held, now| caps(held).usual(&caps(unheld)).is_lowered(&caps(now));
        assert!(!is_lowered(3000, 3000, 3000) && is_lowered(3000, 3000, 2900));
        assert!(!is_lowered(2800, 2800, 2800) && is_lowered(2000, 2000, 2000));
        assert!(!is_lowered(3000, 2000, 2000) && is_lowered(3000, 2000, 1800));
    }
}
