//! logcat's lines, benchctl's records in them, and an app's own timings.
#![no_main]

use std::sync::LazyLock;

use benchctl::scrape::{Gathered, Pattern, Scraped, logcat};
use benchctl::wire::Line;

static PATTERN: LazyLock<Pattern> = LazyLock::new(|| Pattern::new(r"(?<arm>\w+) took (?<ms>\S+) ms", None).unwrap());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    let (mut parser, mut gathered, mut scraped) = (logcat::Parser::default(), Gathered::default(), Scraped::new(&PATTERN));
    for line in text.lines().filter_map(|line| parser.take(line)) {
        line.lost();
        scraped.hear(0, &line.message).ok();
        if let Some(Ok(line)) = Line::parse(&line.message) {
            gathered.add(line);
        }
    }
    gathered.without_gaps().ok();
    scraped.log().ok();
});
