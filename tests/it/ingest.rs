//! `benchctl ingest`, and the reading of logcat's formats.

use benchctl::scrape::logcat::{Line, Parser};
use benchctl::scrape::{Pattern, Scraped};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::support::{Ran, Scratch, finding, number};

const PATTERN: &str = r"(?P<arm>\w+) took (?P<ms>[\d.]+)";

/// Every format of logcat's that has a tag, and Android Studio's, for the pid 4321.
const FORMATS: [&str; 13] = [
    "05-16 13:50:23.317  4321  4400 I Bench   : @",
    "2026-05-16 13:50:23.317123 +0200  4321  4400 I Bench   : @",
    "05-16 13:50:23.317 u0_a16  4321  4400 I Bench   : @",
    "05-16 13:50:23.317 10016: 4321  4400 I Bench   : @",
    "         1778939423.317  4321  4400 I Bench   : @",
    "\x1b[38;5;40m05-16 13:50:23.317  4321  4400 I Bench   : @\x1b[0m",
    "I/Bench   ( 4321): @",
    "I/Bench   (10016: 4321): @",
    "05-16 13:50:23.317 I/Bench   ( 4321): @",
    "I( 4321) @  (Bench)",
    "[ 05-16 13:50:23.317  4321: 4400 I/Bench    ]\n@\n",
    "2026-05-16 13:50:23.317  4321-4400  Bench                   com.example.app                      I  @",
    "2026-05-16 13:50:23.317 4321-4400/com.example.app I/Bench: @",
];

/// `slow` takes 1.5 times as long as `base`, after a warm-up in which it takes a hundred times.
fn passes() -> Vec<String> {
    let pass = |round: u32, arm, cost: f64| format!("{arm} took {:.3} ms", cost * (1.0 + f64::from(round % 7) / 100.0));
    (0..68)
        .flat_map(|round| [pass(round, "base", 10.0), pass(round, "slow", if round < 8 { 1000.0 } else { 15.0 })])
        .collect()
}

fn log(format: &str, messages: &[String]) -> String {
    "--------- beginning of main\n".to_owned()
        + &messages.iter().map(|message| format.replace('@', message) + "\n").collect::<String>()
}

fn ingest(content: impl AsRef<[u8]>, more: &[&str]) -> Ran {
    let scratch = Scratch::new();
    scratch.write("app.log", content);
    scratch.run(&[&["ingest", "app.log", "--json", "--pattern", PATTERN], more].concat())
}

#[track_caller]
fn assert_slower_by_half(ran: Ran) {
    let slow = ran.exits(0).arm("slow");
    assert!(slow["verdict"] == "slower" && slow["passes"] == 68, "{slow}");
    assert!((number(&slow["time"]["ratio"]) - 1.5).abs() < 1e-3 && number(&slow["time"]["high"]) < 1.51, "{slow}");
    assert!(number(&slow["clock"]["median_ms"]) < 16.0);
}

#[test]
fn every_format_and_encoding_gives_the_same_result() {
    for format in FORMATS {
        let other = format.replace("Bench", "Other").replace('@', "slow took 1 ms");
        assert_slower_by_half(ingest(log(format, &passes()) + &other, &["--tag", "Bench"]));
    }
    for format in ["I/Bench   : @", "I( 4321: 4400) @", "@\nUnityEngine.Debug:Log (object)\n"] {
        assert_slower_by_half(ingest(log(format, &passes()), &[]));
    }
    let commas: Vec<String> = passes().iter().map(|pass| pass.replace('.', ",")).collect();
    let text = log(FORMATS[0], &commas).replace('\n', "\r\r\n");
    assert_slower_by_half(ingest(
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
        &[],
    ));
    assert_slower_by_half(ingest([text.as_bytes(), b"cut \xe2\x82"].concat(), &[]));
}

#[test]
fn all_of_one_arm_before_the_other_has_a_ratio_and_no_verdict() {
    let mut sorted = passes();
    sorted.sort_by_key(|pass| pass.starts_with("slow"));
    // Repeating the same order in many launches does not mend it.
    let launches =
        (0..12).map(|pid| log(&FORMATS[0].replace("4321", &format!("50{pid:02}")), &sorted)).collect::<String>();
    for content in [log(FORMATS[0], &sorted), launches] {
        let slow = ingest(content, &[]).exits(0).arm("slow");
        assert!(
            slow["verdict"] == "unresolved"
                && slow["time"]["low"].is_null()
                && finding(&slow, "not-interleaved").is_some()
        );
        assert!((number(&slow["time"]["ratio"]) - 1.5).abs() < 0.01);
    }
}

#[test]
fn whole_milliseconds_cannot_show_that_short_passes_are_equivalent() {
    let turn = |digits: &str| format!("a took 3{digits}\nb took 3{digits}\n");
    let arm = |digits: [&str; 2]| ingest(digits.map(turn).concat().repeat(25), &[]).exits(0).arm("b");
    let whole = arm(["", ""]);
    assert!(whole["verdict"] == "unresolved" && finding(&whole, "unresolved-log").unwrap()["too_few_digits"] == true);
    assert_eq!(arm([".000", ".001"])["verdict"], "equivalent");
}

#[test]
fn mistakes_show_what_the_log_does_hold() {
    let text =
        log(FORMATS[0], &passes()).replace("took", "needed") + "05-16 13:50:23.317  1  1 I Wifi    : signal 4 of 5\n";
    ingest(&text, &[]).exits(2).says("the nearest lines are: base needed 10.000 ms slow needed");
    ingest(&text, &["--tag", "bench"]).exits(2).says("it has Bench, Wifi");
    ingest(log(FORMATS[0], &passes()), &["--baseline", "bsae"]).exits(2).says("did you mean `base`?");
    ingest("", &[]).exits(2).says("app.log: it is empty");
    assert!(Pattern::new(r"(?<arm>\w+) (\d+)", None).is_err() && Pattern::new(r"(?<ms>\d+)", None).is_err());
}

#[test]
fn folded_lines_are_noticed_and_an_entry_holds_no_time() {
    let scratch = Scratch::new();
    scratch.write(
        "app.log",
        log(FORMATS[0], &passes()) + "05-16 13:50:23.317  4321  4400 I chatty  : uid=1(a) identical 3 lines\n",
    );
    let ran =
        scratch.run(&["ingest", "app.log", "--pattern", PATTERN, "--tag", "Bench", "--baseline", "slow", "--record"]);
    ran.exits(0).says("base takes 0.667× the time").says("left out 3 of the app's lines");
    let entry = scratch.entries().remove(0);
    assert!(
        entry["baseline"] == "slow"
            && !entry.to_string().contains("median_ms")
            && entry["arms"][0].get("options").is_none()
    );
    scratch.run(&["ledger", "show", entry["id"].as_str().unwrap()]).exits(0).says("as the app ran them");
}

#[test]
fn folded_lines_stack_traces_a_slow_start_and_a_refused_install_are_read() {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/android");
    let read = |name: &str| std::fs::read_to_string(folder.join(name)).unwrap();
    let lines = |name| read(name).lines().filter_map(|line| Parser::default().take(line)).collect::<Vec<_>>();
    assert_eq!(lines("logcat-chatty.txt").iter().map(Line::lost).collect::<Vec<_>>(), [Some(1), Some(7), Some(1)]);
    let unity = lines("logcat-unity.txt");
    assert!(
        unity.len() == 15 && unity.iter().all(|line| line.pid == Some(20417) && line.tag.as_deref() == Some("Unity"))
    );
    assert_eq!((&*unity[0].message, &*unity[2].message), ("KiteSpawner:LoadWind()", ""));

    use benchctl::device::android::launch::{install_error, start_error};
    assert_eq!(start_error(&read("am-start-timeout.txt")), None);
    let refusal = install_error(&read("install-failure.txt")).unwrap();
    assert!(refusal.starts_with("INSTALL_FAILED_UPDATE_INCOMPATIBLE") && refusal.contains("uninstall the app first"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_message_comes_back_from_every_format(format in 0..FORMATS.len(), message in r"[a-zé(\[][ -?A-~é]{0,30}[a-z:)]") {
        let (mut parser, text) = (Parser::default(), FORMATS[format].replace('@', &message));
        let lines: Vec<Line> = text.lines().filter_map(|line| parser.take(line)).collect();
        prop_assert_eq!(lines, [Line { pid: Some(4321), tag: Some("Bench".into()), message }]);
    }

    #[test]
    fn any_number_is_read_or_refused(number in "([0-9]{1,3}|[.,eE+:'’ msµa\u{202f}-]){1,10}") {
        static ANY: std::sync::LazyLock<[Pattern; 5]> = std::sync::LazyLock::new(|| {
            [r"(?<arm>a) (?<us>\S+)", r"(?<arm>\w+).*(?<ms>\d)", r"(?<s>[\d.]+).*(?<arm>\w)", r"(?<arm>.)(?<ms>.*?) ms", r"(?<arm>.(?<ns>.+))"]
                .map(|text| Pattern::new(text, None).unwrap())
        });
        for pattern in ANY.iter() {
            let mut scraped = Scraped::new(pattern);
            scraped.hear(0, &format!("a {number}")).unwrap();
            prop_assert!(scraped.log().ok().is_none_or(|log| log.passes[0].ns >= 0.0));
        }
    }
}

#[test]
fn a_no_break_space_is_a_space_and_an_endless_line_is_refused() {
    let home = Scratch::new();
    let ingest = |log: String| {
        home.write("app.log", log);
        home.run(&["ingest", "app.log", "--json", "--pattern", r"(?<arm>\w+) took (?<ms>[\d.]+) ms"])
    };
    assert_eq!(ingest("a took 4.00\u{202f}ms\nb took 2.00 ms\n".repeat(40)).exits(0).arm("a")["verdict"], "baseline");
    ingest("a".repeat(17 << 20)).exits(2).says("a line is over the limit of 16 MiB");
}
