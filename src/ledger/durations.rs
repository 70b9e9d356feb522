//! Finds absolute times in free text.

use std::sync::LazyLock;

use regex::Regex;

static DURATION: LazyLock<Regex> = LazyLock::new(|| {
    let units =
        "[nuµμm]?s|[nuµμm]?secs?|(?:nano|micro|milli)[- ]?seconds?|seconds?|millis|mins?|minutes?|h|hrs?|hours?";
    Regex::new(&format!(
        r"(?i)(?:^|[^\w§.,])(?<before>iphone )?(?<time>(?:[0-9]+(?:[.,][0-9]+)*|\.[0-9]+)[\s-]?(?:{units}))\b"
    ))
    .expect("a constant")
});

/// Such as `12 ms` or `1.5s`, but not a phone's name or a decade.
pub fn durations(text: &str) -> impl Iterator<Item = &str> {
    let is_decade =
        |time: &str| time.len() == 5 && time.ends_with("0s") && (time.starts_with("19") || time.starts_with("20"));
    let found = DURATION.captures_iter(text).filter(|found| found.name("before").is_none());
    found.filter_map(|found| Some(found.name("time")?.as_str())).filter(move |time| !is_decade(time))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_found_and_ratios_names_and_ids_are_not() {
        let found: Vec<_> = durations("12 ms, (3,5ms) ~.5 s or 10–20 µs; a 2-second stall, 4 Minutes").collect();
        assert_eq!(found, ["12 ms", "3,5ms", ".5 s", "20 µs", "2-second", "4 Minutes"]);
        assert_eq!(
            durations("0.42× on 16 sentences, an iPhone 6s, the 1990s, S22s, §9h, yolov8s, 3 sessions").count(),
            0
        );
    }
}
