//! Reads a phone's heat and battery from what `dumpsys` prints.

use serde::Serialize;

pub(crate) const COMMAND: &str = "dumpsys thermalservice; dumpsys battery";

/// Each is `None` where the phone does not say.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Health {
    /// From 0, not throttled, to 6, shutting down.
    pub thermal_status: Option<u8>,
    /// Of the hottest sensor on a processor or the skin.
    pub celsius: Option<f32>,
    pub battery_percent: Option<u8>,
    pub battery_celsius: Option<f32>,
}

/// The HAL's types for CPU, GPU, skin and NPU.
const HEAT_SENSORS: [&str; 4] = ["0", "1", "3", "9"];

impl Health {
    pub fn parse(text: &str) -> Self {
        let lines = || text.lines().map(str::trim);
        let field = |key: &str| lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':')).map(str::trim);
        // The cached section can be minutes old.
        let current = lines().skip_while(|line| !line.starts_with("Current temperatures from HAL")).skip(1);
        let sensors: Vec<(f32, bool)> = current.map_while(sensor).filter(|&(celsius, _)| celsius > 0.0).collect();
        // With no HAL behind it, or with a status set by hand, the service says 0 however hot the phone is.
        let trusted =
            !sensors.is_empty() && field("HAL Ready") != Some("false") && field("IsStatusOverride") != Some("true");
        let number = |key| field(key)?.parse::<f32>().ok().filter(|number| number.is_finite());
        let percent =
            number("level").map(|level| level * 100.0 / number("scale").filter(|&scale| scale > 0.0).unwrap_or(100.0));
        Self {
            thermal_status: field("Thermal Status")
                .and_then(|status| status.parse().ok())
                .filter(|&status| status > 0 || trusted),
            celsius: sensors.iter().filter(|(_, counts)| *counts).map(|&(celsius, _)| celsius).reduce(f32::max),
            battery_percent: percent
                .filter(|_| field("present") != Some("false"))
                .map(|percent| percent.clamp(0.0, 100.0) as u8),
            battery_celsius: number("temperature").filter(|&tenths| tenths != 0.0).map(|tenths| tenths / 10.0),
        }
    }

    pub fn is_hot(&self) -> bool {
        self.thermal_status.is_some_and(|status| status > 0)
    }
}

/// A sensor's reading, and whether it measures what throttles the phone.
fn sensor(line: &str) -> Option<(f32, bool)> {
    let fields = line.strip_prefix("Temperature{")?;
    let field = |key: &str| fields.split([',', '}']).find_map(|field| field.trim().strip_prefix(key));
    let celsius = field("mValue=").and_then(|value| value.parse::<f32>().ok()).filter(|value| value.is_finite());
    Some((celsius.unwrap_or(0.0), field("mType=").is_some_and(|kind| HEAT_SENSORS.contains(&kind))))
}
