//! Rounding that does not mislead: a number gets more digits until it prints on its own side of
//! whatever the reader will hold it against.

/// With this many digits, any two doubles print differently.
const MOST_DIGITS: usize = 17;
/// Closer to 1 than this, a cosine shows only the rounding of the outputs' own type.
const NEAREST_TO_ONE: f64 = 0.999_999_999;

fn fixed(value: f64, decimals: usize) -> String {
    format!("{value:.decimals$}")
}

/// What a reader takes `value` to be, when it is printed with so many decimals.
fn shown(value: f64, decimals: usize) -> f64 {
    fixed(value, decimals).parse().unwrap_or(value)
}

/// The first count of digits, from `least` up, that is honest.
fn enough(least: usize, honest: impl Fn(usize) -> bool) -> usize {
    (least..least + MOST_DIGITS).find(|&digits| honest(digits)).unwrap_or(least + MOST_DIGITS)
}

fn same_side(value: f64, shown: f64, mark: f64) -> bool {
    value.partial_cmp(&mark) == shown.partial_cmp(&mark)
}

/// The decimals that give `value` so many significant digits.
fn decimals_for(value: f64, significant: i32) -> usize {
    if value.is_normal() { (significant - 1 - value.abs().log10().floor() as i32).max(0) as usize } else { 0 }
}

fn ratio_decimals(value: f64) -> usize {
    decimals_for(value, if value < 1.0 { 2 } else { 3 })
}

/// Such as `0.42×`, `0.00040×` or `1234×`.
pub(crate) fn times(ratio: impl Into<f64>) -> String {
    let ratio = ratio.into();
    format!("{}×", fixed(ratio, ratio_decimals(ratio)))
}

/// A ratio and its interval, with all three numbers rounded alike.
pub struct Rounded {
    /// With its `×`.
    pub ratio: String,
    pub ends: Option<(String, String)>,
}

impl Rounded {
    /// An interval that excludes 1, leaves the margin or has any width is printed as doing so.
    pub fn new(ratio: f64, interval: Option<(f64, f64)>, margin: f64) -> Self {
        let Some((low, high)) = interval else { return Self { ratio: times(ratio), ends: None } };
        let traits = |low: f64, high: f64| {
            // Ends that differ only by the error of floating point are one number.
            [low > 1.0 || high < 1.0, low < 1.0 - margin || high > 1.0 + margin, high - low > high * 1e-9]
        };
        let decimals = enough(ratio_decimals(ratio), |decimals| {
            shown(low, decimals) > 0.0 && traits(shown(low, decimals), shown(high, decimals)) == traits(low, high)
        });
        Self {
            ratio: format!("{}×", fixed(ratio, decimals)),
            ends: Some((fixed(low, decimals), fixed(high, decimals))),
        }
    }
}

impl std::fmt::Display for Rounded {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.ends {
            Some((low, high)) => write!(f, "{} ({low}–{high})", self.ratio),
            None => write!(f, "{} (no interval)", self.ratio),
        }
    }
}

/// A figure whose best value is 1, such as a cosine. Only 1 prints as `1.000`.
pub(crate) fn similarity(value: f64) -> String {
    if value > NEAREST_TO_ONE && value < 1.0 {
        return format!("over {NEAREST_TO_ONE}");
    }
    fixed(value, enough(3, |decimals| value >= 1.0 || shown(value, decimals) < 1.0))
}

/// A fraction in hundredths. Only none prints as `0%`, and only all as `100%`.
pub(crate) fn percent(fraction: f64) -> String {
    let value = fraction * 100.0;
    let honest = |decimals| [0.0, 100.0].iter().all(|&mark| same_side(value, shown(value, decimals), mark));
    format!("{}%", shown(value, enough(1, honest)))
}

/// A fraction that somebody chose, such as the margin, in hundredths and not rounded.
pub(crate) fn exact_percent(fraction: f64) -> String {
    // Ten decimals drop only the error of the multiplication.
    format!("{}%", shown(fraction * 100.0, 10))
}

/// Whether a number is easier to read with an exponent.
fn is_extreme(value: f64) -> bool {
    value != 0.0 && !(1e-4..1e9).contains(&value.abs())
}

pub(crate) fn significant(value: f64, digits: usize) -> String {
    if is_extreme(value) {
        format!("{value:.*e}", digits - 1)
    } else if value.fract() == 0.0 {
        value.to_string()
    } else {
        fixed(value, decimals_for(value, digits as i32))
    }
}

/// Any amount, to three significant digits.
pub(crate) fn amount(value: f64) -> String {
    significant(value, 3)
}

/// A size in decimal units, such as `90.4 MB`, that prints on its own side of `limit`.
pub(crate) fn bytes_against(bytes: u64, limit: Option<u64>) -> String {
    let units = [(1e9, "GB"), (1e6, "MB"), (1e3, "kB")];
    let (scale, unit) = units.into_iter().find(|(scale, _)| bytes as f64 >= *scale).unwrap_or((1.0, "bytes"));
    let value = bytes as f64 / scale;
    format!("{} {unit}", limit.map_or_else(|| amount(value), |limit| against(value, limit as f64 / scale)))
}

pub(crate) fn bytes(bytes: u64) -> String {
    bytes_against(bytes, None)
}

/// A number that somebody chose, not rounded.
pub(crate) fn exact(value: f64) -> String {
    if is_extreme(value) { format!("{value:e}") } else { value.to_string() }
}

/// An amount that prints on its own side of `limit`, and of 1.
pub(crate) fn against(value: f64, limit: f64) -> String {
    let honest = |digits| {
        let shown = significant(value, digits).parse().unwrap_or(value);
        same_side(value, shown, limit) && same_side(value, shown, 1.0)
    };
    significant(value, enough(3, honest))
}

/// Such as `1 thread` or `2 threads`.
pub(crate) fn count<N: std::fmt::Display>(number: N, one: &str, many: &str) -> String {
    let number = number.to_string();
    format!("{number} {}", if number == "1" { one } else { many })
}

pub(crate) fn duration(duration: std::time::Duration) -> String {
    match duration.as_nanos() as f64 / 1e6 {
        ms @ ..0.1 => format!("{} µs", amount(ms * 1e3)),
        ms @ ..1e4 => format!("{} ms", amount(ms)),
        ms => format!("{} s", amount(ms / 1e3)),
    }
}

/// A time to wait, in whole seconds, and from ten minutes on in whole minutes.
pub(crate) fn wait(time: std::time::Duration) -> String {
    let step = if time.as_secs() < 600 { 1 } else { 60 };
    humantime::format_duration(std::time::Duration::from_secs(time.as_secs().max(1).next_multiple_of(step))).to_string()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn rounded(middle: f64, low: f64, high: f64) -> Rounded {
        Rounded::new(middle, Some((low, high)), 0.02)
    }

    #[test]
    fn ratios_read_well_at_any_scale() {
        let printed = [0.0004, 0.042, 0.4249, 1.0, 12.34, 1234.4].map(times);
        assert_eq!(printed, ["0.00040×", "0.042×", "0.42×", "1.00×", "12.3×", "1234×"]);
    }

    #[test]
    fn an_interval_keeps_what_its_verdict_rests_on() {
        assert_eq!(rounded(0.421, 0.402, 0.438).to_string(), "0.42× (0.40–0.44)");
        assert_eq!(rounded(1.001, 0.992, 1.013).to_string(), "1.00× (0.99–1.01)");
        assert_eq!(rounded(1.02, 1.0004, 1.04).to_string(), "1.0200× (1.0004–1.0400)");
        assert_eq!(rounded(1.01, 0.99, 1.023).to_string(), "1.010× (0.990–1.023)");
        assert_eq!(rounded(0.421, 0.419, 0.423).to_string(), "0.421× (0.419–0.423)");
        assert_eq!(rounded(0.5, 0.001, 3.0).to_string(), "0.500× (0.001–3.000)");
    }

    #[test]
    fn nearly_perfect_is_not_perfect() {
        let printed = [0.98304, 0.99996, 1.0, 1.0 - 1e-15, -0.25].map(similarity);
        assert_eq!(printed, ["0.983", "0.99996", "1.000", "over 0.999999999", "-0.250"]);
        assert_eq!([0.0, 0.00004, 0.875, 0.99996, 1.0].map(percent), ["0%", "0.004%", "87.5%", "99.996%", "100%"]);
        assert_eq!([0.0, 1.2345e-7, 0.012345, 3.0, 1234.5678].map(amount), ["0", "1.23e-7", "0.0123", "3", "1235"]);
        assert_eq!([against(0.94996, 0.95), against(1.0001e-5, 1e-5)], ["0.94996", "1.0001e-5"]);
        assert_eq!([0.07, 0.0025].map(exact_percent), ["7%", "0.25%"]);
    }

    proptest! {
        #[test]
        fn a_value_prints_on_its_side_of_the_limit(scale in -12.0..12.0f64, gap in -16.0..0.0f64, above: bool) {
            let limit = 10f64.powf(scale);
            let value = limit * (1.0 + 10f64.powf(gap) * if above { 1.0 } else { -1.0 });
            let read = |text: String| text.parse::<f64>().unwrap();
            prop_assert_eq!(read(against(value, limit)).partial_cmp(&read(exact(limit))), value.partial_cmp(&limit));
        }

        #[test]
        fn an_interval_that_excludes_one_prints_so(gap in -12.0..2.0f64, width in 0.0..1.0f64) {
            let low = 1.0 + 10f64.powf(gap);
            prop_assert!(rounded(low, low, low + width).ends.unwrap().0.parse::<f64>().unwrap() > 1.0);
            let high = 1.0 / low;
            prop_assert!(rounded(high, high / (1.0 + width), high).ends.unwrap().1.parse::<f64>().unwrap() < 1.0);
        }
    }
}
