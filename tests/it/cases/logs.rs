//! Logs that are easy to misread.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use crate::support::{Ran, Scratch, finding, number};

const TOOK: &str = r"(?<arm>\w+) took (?<ms>[\d.]+) ms";
const NO_UNIT: &str = r"(?<arm>\w+) took (?<ms>[\d.]+)";

/// One pass: its arm, its time in milliseconds, and its round in its launch.
type Pass<'a> = (&'a str, f64, usize);

/// `rounds` turns of `old` and `new`, whose times are those of `costs`, give or take 1.5%.
fn turns(rounds: usize, seed: u64, costs: [f64; 2], line: impl Fn(Pass) -> String) -> String {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let passes = (0..rounds).flat_map(|round| [("old", costs[0], round), ("new", costs[1], round)]);
    passes.map(|(arm, cost, round)| line((arm, cost * random.random_range(0.985..1.015), round)) + "\n").collect()
}

/// A player's log, in which `time` writes each time with its unit.
fn took(costs: [f64; 2], time: impl Fn(f64) -> String) -> String {
    turns(60, 1, costs, |(arm, ms, _)| format!("{arm} took {}", time(ms)))
}

fn plain() -> String {
    took([12.0, 6.0], |ms| format!("{ms:.2} ms"))
}

fn in_logcat(pid: usize, tag: &str, messages: &str) -> String {
    messages.lines().map(|message| format!("05-16 13:00:00.317 {pid:5} {pid:5} I {tag:8}: {message}\n")).collect()
}

fn launches(count: usize, rounds: usize, costs: [f64; 2], line: impl Fn(Pass) -> String) -> String {
    (0..count).map(|launch| in_logcat(1000 + launch, "Unity", &turns(rounds, launch as u64, costs, &line))).collect()
}

fn ingest_with(log: impl AsRef<[u8]>, more: &[&str]) -> Ran {
    let scratch = Scratch::new();
    scratch.write("log.txt", log);
    scratch.run(&[&["ingest", "log.txt", "--json"], more].concat())
}

fn ingest(log: impl AsRef<[u8]>, pattern: &str) -> Ran {
    ingest_with(log, &["--pattern", pattern])
}

/// Asserts the ratio of `new` to `old`, the only arms, and gives `new`.
#[track_caller]
fn reads(ran: Ran, ratio: f64) -> Value {
    let ran = ran.exits(0);
    let new = ran.arm("new");
    assert_eq!(ran.result()["arms"].as_array().unwrap().len(), 2, "{}", ran.stdout);
    assert!((number(&new["time"]["ratio"]) / ratio - 1.0).abs() < 0.015, "{new}");
    assert_eq!(new["verdict"], if ratio < 1.0 { "faster" } else { "slower" }, "{new}");
    new
}

/// The same, where no line may be lost and `new` takes `ms`.
#[track_caller]
fn reads_all(log: &str, pattern: &str, [old, ms]: [f64; 2]) {
    let new = reads(ingest(log, pattern), ms / old);
    assert!(new["passes"] == 60 && (number(&new["clock"]["median_ms"]) / ms - 1.0).abs() < 0.015, "{new}\n{log}");
}

/// A whole number with `mark` between its thousands.
fn grouped(value: f64, mark: &str) -> String {
    let whole = value as u64;
    if whole < 1000 { whole.to_string() } else { format!("{}{mark}{:03}", whole / 1000, whole % 1000) }
}

#[test]
fn a_number_is_read_whole_wherever_the_group_begins_or_ends() {
    let costs = [1240.0, 620.0];
    let like_c = |us: f64| if us < 1e6 { format!("{us:.0}") } else { format!("{:.5}e+06", us / 1e6) };
    let log = turns(60, 1, costs, |(arm, ms, _)| format!("run: {arm}, mean us: {}", like_c(ms * 1e3)));
    reads_all(&log, r"run: (?<arm>\w+), mean us: (?<us>[\d.]+)", costs);
    reads_all(&log, r"run: (?<arm>\w+),.*?(?<us>\d+)$", costs);
    for pattern in
        [r"(?<arm>\w+) took (?<ms>\d+)", r"(?<arm>\w+) .*(?<ms>[\d.]+) ms", r"(?<arm>\w+) took (?<ms>\d+) ms"]
    {
        reads_all(&plain(), pattern, [12.0, 6.0]);
        reads_all(&plain().replace('.', ","), pattern, [12.0, 6.0]);
    }
    reads_all(&took([1.2, 0.6], |ms| format!("{ms:.4} ms").replace("0.", ".")), TOOK, [1.2, 0.6]);
    reads_all(&took([12.0, 6.0], |ms| format!("{ms:+.2} ms")), TOOK, [12.0, 6.0]);
}

#[test]
fn columns_beside_the_time_are_no_part_of_it() {
    let costs = [900.0, 450.0];
    let read = |line: fn(Pass) -> String, pattern| reads_all(&turns(60, 1, costs, line), pattern, costs);
    read(|(arm, ms, _)| format!("{arm},{ms:.0},224"), r"(?<arm>\w+),(?<ms>\d+)");
    read(|(arm, ms, round)| format!("{arm},{round},{ms:.1},7"), r"^(?<arm>\w+),\d+,(?<ms>[\d.]+)");
    read(|(arm, ms, _)| format!("{arm} {ms:.0} 224"), r"(?<arm>\w+) (?<ms>\d+) \d+");
    read(|(arm, ms, round)| format!("{arm} {round}:{ms:.1}"), r"(?<arm>\w+) \d+:(?<ms>[\d.]+)");
    read(|(arm, ms, _)| format!("{arm}-{ms:.1}ms"), r"(?<arm>[a-z]+)-(?<ms>[\d.]+)ms");
    read(|(arm, ms, _)| format!("{arm} avg {ms:.1} min 3.0"), r"(?<arm>\w+) avg (?<ms>[\d.]+)");
    read(|(arm, ms, _)| format!("{arm}: {ms:.1} ms, memory: 30 MB"), r"(?<arm>\w+): (?<ms>[\d.]+)");
    read(|(arm, ms, _)| format!("{arm}: {ms:.1} ms\n{arm}: 30 MB\n{arm}: v2.1"), r"(?<arm>\w+): (?<ms>[\d.]+) ms");
    let last_number = r"(?<arm>old|new).* (?<ms>[\d.]+) ms";
    read(|(arm, ms, round)| format!("{arm} pass {round} {ms:.1} ms"), last_number);
    ingest(took([1240.0, 620.0], |ms| grouped(ms, " ") + " ms"), last_number).exits(2).says("line 1: a space beside");
    let log = turns(60, 1, costs, |(arm, ms, _)| format!("{arm} {ms:.0} 224"));
    ingest(log, r"(?<arm>\w+) (?<ms>\d+)").exits(2).says("line 1: a space beside its time could mark thousands");
}

#[test]
fn the_unit_that_a_line_gives_is_the_one_that_counts() {
    let costs = [900.0, 1125.0];
    let like_go = took(costs, |ms| if ms < 1e3 { format!("{ms:.3}ms") } else { format!("{:.6}s", ms / 1e3) });
    let both = r"(?<arm>\w+) took (?:(?<ms>[\d.]+)ms|(?<s>[\d.]+)s)";
    for pattern in [NO_UNIT, both, r"(?<arm>\w+) took (?<ms>[\d.]+)ms", r"(?<arm>\w+) took (?<ms>\S+)"] {
        reads_all(&like_go, pattern, costs);
    }
    for (small, large) in [("µs", "ms"), ("us", "msec"), ("μs", "Milliseconds"), ("мкс", "мс")] {
        let log =
            took(
                [1.2, 0.6],
                |ms| if ms < 1.0 { format!("{:.0} {small}", ms * 1e3) } else { format!("{ms:.3} {large}") },
            );
        reads_all(&log, TOOK, [1.2, 0.6]);
    }
    let costs = [90e3, 45e3];
    let long: [fn(f64) -> String; 4] = [
        |ms| if ms < 6e4 { format!("{:.2}s", ms / 1e3) } else { format!("1m{:.2}s", ms / 1e3 - 60.0) },
        |ms| if ms < 6e4 { format!("{:.2} sec", ms / 1e3) } else { format!("{:.4} min", ms / 6e4) },
        |ms| format!("{}s{}ms", ms as u32 / 1000, ms as u32 % 1000),
        |ms| format!("00:{:02}:{:010.7}", ms as u32 / 60_000, ms % 6e4 / 1e3),
    ];
    long.into_iter().for_each(|time| reads_all(&took(costs, time), NO_UNIT, costs));
    reads_all(&took(costs, long[2]), r"(?<arm>\w+) took .*?(?<ms>\d+)ms", costs);

    let garbled = took([1.2, 0.6], |ms| if ms < 1.0 { format!("{:.0} ┬╡s", ms * 1e3) } else { format!("{ms:.2} ms") });
    for pattern in [TOOK, NO_UNIT] {
        ingest(garbled.replace("┬╡s", "Mikrosekunden"), pattern).exits(2).says("line 2: its time has no unit");
        ingest(&garbled, pattern).exits(2).says("line 2: its time has no unit that benchctl knows");
    }
    ingest(took([60.0, 30.0], |rate| format!("{rate:.1} it/s")), NO_UNIT).exits(2).says("holds a rate");
}

#[test]
fn thousands_and_digits_are_read_in_any_locale_or_refused() {
    let costs = [1240.0, 620.0];
    for mark in [" ", "\u{a0}", "\u{202f}", "'", "’"] {
        for pattern in [TOOK, NO_UNIT] {
            reads_all(&took(costs, |ms| grouped(ms, mark) + " ms"), pattern, costs);
        }
    }
    for (mark, point, name) in [(".", ",", "point"), (",", ".", "comma")] {
        let open = launches(8, 24, costs, |(arm, ms, _)| format!("{arm} took {} ms", grouped(ms, mark)));
        ingest(open, TOOK).exits(2).says(&format!("line 1: the {name} in 1{mark}2")).says("decimals or thousands");
        reads_all(&took(costs, |ms| format!("{}{point}5 ms", grouped(ms, mark))), TOOK, costs);
        // An arm on both sides of a thousand shows what the mark is.
        reads_all(&took([1000.0, 500.0], |ms| grouped(ms, mark) + " ms"), TOOK, [1000.0, 500.0]);
        reads_all(&took([12.0, 6.0], |ms| format!("{ms:.3} ms").replace('.', mark)), TOOK, [12.0, 6.0]);
    }
    let two_locales =
        took([12.0, 6.0], |ms| if ms > 9.0 { format!("{ms:.3} ms") } else { format!("{ms:.2} ms").replace('.', ",") });
    ingest(two_locales, TOOK).exits(2).says("decimals or thousands");
    for (zero, point) in [('٠', '٫'), ('۰', '٫'), ('०', '.'), ('０', '.')] {
        let digit =
            |digit: char| digit.to_digit(10).and_then(|value| char::from_u32(zero as u32 + value)).unwrap_or(digit);
        let log: String =
            plain().replace('.', &point.to_string()).replace("took ", "took \u{200f}").chars().map(digit).collect();
        reads_all(&log, TOOK, [12.0, 6.0]);
    }
}

#[test]
fn padding_and_colours_lose_no_line() {
    let log = turns(60, 1, [10.2, 8.0], |(arm, ms, round)| {
        format!("{arm} took {:5.2} ms", if arm == "new" && round % 7 == 0 { 12.0 } else { ms })
    });
    reads_all(&log, TOOK, [10.2, 8.0]);
    for (from, to) in
        [("new took", "new   took"), ("took 6", "took\t6"), (" ms", "ms"), ("took ", "took \x1b[1;32m\x1b[K")]
    {
        reads_all(&plain().replacen(from, to, 25), TOOK, [12.0, 6.0]);
    }
    let thread = in_logcat(100, "Bench", &plain());
    let ran =
        ingest_with(thread.replacen(' ', "\u{a0}", 500).replace('\n', "\r"), &["--tag", "Bench", "--pattern", TOOK]);
    assert_eq!(reads(ran, 0.5)["passes"], 60);
}

#[test]
fn every_timing_on_a_line_is_read() {
    let log = plain().replace("ms\nnew took", "ms, new took");
    reads_all(&log, TOOK, [12.0, 6.0]);
    reads_all(&log.replacen("old took", "old took ", 25), TOOK, [12.0, 6.0]);
}

#[test]
fn a_time_that_is_no_duration_is_refused_by_its_line() {
    for (time, cause) in [
        ("NaN", "not a number"),
        ("Infinity", "not a number"),
        ("∞", "not a number"),
        ("<1", "not a number"),
        ("-6.10", "negative"),
        ("−6.10", "negative"),
    ] {
        let log = format!("{}new took {time} ms\n{}", plain(), plain());
        for pattern in [TOOK, NO_UNIT] {
            ingest(&log, pattern).exits(2).says(&format!("line 121: its time is {cause}"));
        }
    }
    let never = turns(60, 1, [12.0, f64::NAN], |(arm, ms, _)| format!("{arm} took {ms:.2} ms"));
    ingest(never, TOOK).exits(2).says("line 2: its time is not a number").says("new took NaN ms");
}

#[test]
fn a_timestamp_is_not_taken_for_a_time() {
    let first_number = r"(?<arm>old|new) .*?(?<ms>[\d.]+)";
    let stamped = |line: fn(Pass) -> String| ingest(turns(60, 1, [12.0, 6.0], line), first_number).exits(2);
    stamped(|(arm, ms, round)| format!("{arm} at 13:05:{round:02}.317 took {ms:.2} ms")).says("a time of day");
    stamped(|(arm, ms, _)| format!("{arm} at 2026-05-16 took {ms:.2} ms")).says("a date");
    stamped(|(arm, ms, round)| format!("{arm} at {}.5 took {ms:.2} ms", 1_778_939_423 + round)).says("only ever rise");
    stamped(|(arm, ms, _)| format!("{arm} conv3 took {ms:.2} ms")).says("begins inside a word");
    // Only the header has a number before the arm.
    ingest(in_logcat(1000, "Bench", &plain()), r"(?<ms>[\d.]+) .*(?<arm>old|new)").exits(2).says("matches nothing");
}

#[test]
fn the_odd_cut_line_is_left_out_and_many_are_refused() {
    let bare = took([1200.0, 600.0], |ms| format!("{ms:.0}"));
    for (log, pattern) in [
        (plain() + "old took 1", TOOK),
        (plain() + "old took 12.1 m", NO_UNIT),
        (bare.clone() + "old took 12", NO_UNIT),
    ] {
        let ran = ingest(log, pattern);
        assert_eq!(ran.arm("old")["passes"], 60);
        assert_eq!(finding(&reads(ran, 0.5), "lines-left-out").unwrap()["first"], 121);
    }
    reads_all(bare.trim_end(), NO_UNIT, [1200.0, 600.0]);
    let cut = took([12.0, 10.0], |ms| format!("{ms:.2} ms")[..7].to_owned());
    ingest(cut, TOOK).exits(2).says("ends before its time's unit");
}

#[test]
fn the_step_is_what_the_values_show() {
    let unresolved = |log: String, truth: f64| {
        let new = ingest(log, TOOK).exits(0).arm("new");
        assert!(number(&new["time"]["low"]) < truth && truth < number(&new["time"]["high"]), "{new}");
        assert!(
            new["verdict"] == "unresolved" && finding(&new, "unresolved-log").unwrap()["too_few_digits"] == true,
            "{new}"
        );
    };
    unresolved(launches(8, 24, [2.1, 2.7], |(arm, ms, _)| format!("{arm} took {:.2} ms", ms.floor())), 2.7 / 2.1);
    for (tick, decimals) in [(15.625, 3), (15.6, 1), (15.625, 0), (4.0, 2), (10.0, 4)] {
        // A pass starts anywhere within a tick.
        let ticks = |(arm, ticks, round): Pass| {
            format!("{arm} took {:.decimals$} ms", (ticks + (round as f64 * 0.618).fract()).floor() * tick)
        };
        unresolved(launches(8, 24, [2.05, 2.3], ticks), 2.3 / 2.05);
    }
    reads(ingest("old took 10.0 ms\nnew took 5.0 ms\n".repeat(60), TOOK), 0.5);
    let equal = ingest(launches(8, 24, [12.0, 12.0], |(arm, ms, _)| format!("{arm} took {ms:.2} ms")), TOOK);
    assert_eq!(equal.exits(0).arm("new")["verdict"], "equivalent");
}

#[test]
fn two_models_are_not_mixed_into_one_arm() {
    let two = |small: &'static str, big: &'static str| {
        let line = |(arm, ms, round): Pass| match round % 2 {
            0 => small.replace('@', &format!("{arm} took {ms:.2} ms")),
            _ => big.replace('@', &format!("{arm} took {:.2} ms", ms * if arm == "new" { 30.0 } else { 10.0 })),
        };
        turns(80, 1, [10.0, 5.0], line)
    };
    ingest(two("small-@", "big-@"), TOOK)
        .exits(2)
        .says("line 3: the group `arm` begins or ends inside a name")
        .says("`big-old`");
    ingest(two("[small] @", "[big] @"), TOOK).exits(2).says("lines 1 and 3 name one arm");
    ingest(two("I/Small: @", "I/Big: @"), TOOK).exits(2).says("--tag");
    reads(ingest_with(two("I/Small: @", "I/Big: @"), &["--tag", "Big", "--pattern", TOOK]), 1.5);
    reads(ingest(two("small-@", "big-@"), &format!("small-{TOOK}")), 0.5);
    ingest(two("v5-@", "v8-@"), TOOK).exits(2).says("both `v5-old` and `v8-old`");
    reads(ingest(turns(60, 1, [12.0, 6.0], |(arm, ms, round)| format!("run{round}-{arm} took {ms:.2} ms")), TOOK), 0.5);
    reads(ingest(plain().replace("old", "Bench.old").replace("new", "Bench.new"), TOOK), 0.5);
}

#[test]
fn a_name_that_takes_no_turns_is_left_out_by_its_line() {
    let new = reads(ingest(plain() + "Total: benchmark took 1764.20 ms\n", TOOK), 0.5);
    let left_out = finding(&new, "lines-left-out").unwrap();
    assert!(left_out["count"] == 1 && left_out["first"] == 121 && finding(&new, "not-interleaved").is_none());
    let with_loads = launches(8, 24, [12.0, 6.0], |(arm, ms, round)| {
        format!("{}{arm} took {ms:.2} ms", if (arm, round) == ("old", 0) { "load took 900 ms\n" } else { "" })
    });
    assert_eq!(finding(&reads(ingest(with_loads, TOOK), 0.5), "lines-left-out").unwrap()["count"], 8);
}

#[test]
fn equal_arms_over_very_many_launches_have_an_honest_interval() {
    let log = launches(1100, 3, [10.0, 10.0], |(arm, ms, _)| format!("{arm} took {ms:.5} ms"));
    let ran = ingest(log, TOOK).exits(0);
    let (new, replicates) = (ran.arm("new"), ran.result()["protocol"]["replicates"].clone());
    let (low, high) = (number(&new["time"]["low"]), number(&new["time"]["high"]));
    // A launch's difference has a deviation of 0.87%, so the mean of 1,100 is known to ±0.05%.
    assert!(replicates == 1100 && new["verdict"] == "equivalent" && (0.0008..0.0014).contains(&(high - low)), "{new}");
    assert!(low < 1.0005 && high > 0.9995, "{new}");
}

#[test]
fn a_log_that_changes_its_encoding_is_refused_at_that_line() {
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let marked = utf16(&format!("\u{feff}{}", plain()));
    for parts in [[plain().into(), utf16(&plain())], [plain().into(), marked.clone()], [marked, plain().into()]] {
        ingest(parts.concat(), TOOK).exits(2).says("line 121 is not text");
    }
    reads_all(&format!("\u{feff}{}\0\0\0", plain()), TOOK, [12.0, 6.0]);
}

#[cfg(target_os = "linux")]
#[test]
fn large_logs_are_read_or_refused_in_little_memory() {
    let scratch = Scratch::new();
    scratch.write("log.txt", "x\n".repeat(2 << 20) + &plain());
    let capped = |source: &str| {
        let script = format!(r#"ulimit -v 250000; {source} | "$0" ingest /dev/stdin --json --pattern "$1""#);
        let mut shell = std::process::Command::new("bash");
        shell.current_dir(scratch.root()).args(["-c", &script, env!("CARGO_BIN_EXE_benchctl"), TOOK]);
        Ran::from(shell.output().unwrap())
    };
    reads(capped("cat log.txt"), 0.5);
    capped("yes | head -c 700M").exits(2).says("over the limit of 512 MiB");
}

#[test]
fn an_earlier_line_of_the_same_process_names_the_arm() {
    let flags = ["--arm-pattern", r"model: (?<arm>\w+)", "--pattern", r"mean us: (?<us>[\d.]+)"];
    let runs = turns(10, 1, [80.0, 40.0], |(arm, ms, _)| format!("model: {arm}|loaded|mean us: {:.0}", ms * 1e3));
    let runs: Vec<_> =
        (3000..).zip(runs.lines()).map(|(pid, run)| in_logcat(pid, "bench", &run.replace('|', "\n"))).collect();
    assert_eq!(reads(ingest_with(runs.concat(), &flags), 0.5)["passes"], 10);
    // Two processes at once, whose lines alternate.
    let mixed =
        |pair: &[String]| pair[0].lines().zip(pair[1].lines()).map(|(a, b)| format!("{a}\n{b}\n")).collect::<String>();
    reads(ingest_with(runs.chunks(2).map(mixed).collect::<String>(), &flags), 0.5);

    // An arm that the pattern does not take lends its times to no other.
    let three = turns(30, 1, [80.0, 40.0], |(arm, ms, _)| {
        format!("model: {arm}\nmean us: {:.0}\nmodel: other\nmean us: 9", ms * 1e3)
    });
    let only_two = ["--arm-pattern", "model: (?<arm>old|new)", flags[2], flags[3]];
    assert_eq!(reads(ingest_with(three, &only_two), 0.5)["passes"], 30);
    ingest_with("mean us: 5\n", &flags)
        .exits(2)
        .says("line 1 holds a timing, but the arm's pattern matches no earlier");
    ingest(runs.concat(), flags[3]).exits(2).says("--arm-pattern");
}

#[test]
fn android_studios_export_is_read_with_its_launches() {
    let message = |pid: u64, tag: &str, text: &str| json!({ "header": { "logLevel": "INFO", "pid": pid, "tid": pid, "tag": tag, "timestamp": { "seconds": 1 } }, "message": text });
    let mut messages = vec![message(1, "Other", "third took 1 ms")];
    for pid in 4000..4007 {
        let launch = turns(4, pid, [20.0, 10.0], |(arm, ms, _)| format!("{arm} took {ms:.2} ms"));
        messages.extend(launch.lines().map(|text| message(pid, "Bench", &format!("{text}\nUnityEngine.Debug:Log"))));
    }
    let export = format!("{:#}", json!({ "metadata": { "filter": "" }, "logcatMessages": messages }));
    let flags = ["--tag", "Bench", "--pattern", TOOK];
    let ran = ingest_with(format!("\u{feff}{export}"), &flags);
    assert_eq!(ran.result()["protocol"]["replicates"], 7);
    assert!(finding(&reads(ran, 0.5), "few-launches").is_none());
    ingest_with(&export[..export.len() / 2], &flags).exits(2).says("cut short or damaged");
}

#[test]
fn lines_that_android_folded_are_counted_again() {
    let turn = |arm: &str, ms: f64| {
        let line = in_logcat(7, "Bench", &format!("{arm} took {ms:.2} ms"));
        format!("{line}{}{line}", in_logcat(7, "chatty", "uid=1(a) identical 3 lines"))
    };
    let log: String = (0..12)
        .map(|round| f64::from(round % 3) / 100.0)
        .map(|more| turn("old", 12.0 + more) + &turn("new", 6.0 + more))
        .collect();
    let new = reads(ingest(log, TOOK), 0.5);
    assert!(new["passes"] == 60 && finding(&new, "lines-lost").is_none(), "{new}");
}

#[test]
fn slow_passes_that_outweigh_the_rest_leave_no_verdict() {
    let stalling = |costs, slow: &'static str, every: usize, factor: f64| {
        let line = |(arm, ms, round): Pass| {
            format!("{arm} took {:.2} ms", if arm == slow && round % every == every - 1 { ms * factor } else { ms })
        };
        ingest(turns(208, 1, costs, line), TOOK).exits(0).arm("new")
    };
    for (costs, slow, total) in
        [([10.0, 5.0], "new", 1.95), ([10.0, 10.0], "new", 3.9), ([10.0, 15.0], "old", 1.5 / 3.9)]
    {
        let new = stalling(costs, slow, 10, 30.0);
        let found = finding(&new, "total-disagrees").unwrap();
        assert!(new["verdict"] == "unresolved" && (number(&found["total"]) / total - 1.0).abs() < 0.02, "{new}");
    }
    assert_eq!(stalling([10.0, 5.0], "new", 10, 5.0)["verdict"], "faster");
    assert_eq!(stalling([10.0, 5.0], "new", 200, 300.0)["verdict"], "unresolved");
    for slow in ["old", "new"] {
        assert_eq!(stalling([10.0, 10.0], slow, 200, 300.0)["verdict"], "equivalent");
    }
}

#[test]
fn an_order_that_hardly_changes_is_not_taking_turns() {
    let blocks = |reversed: fn(u64) -> bool, last: &str| {
        let launch = |launch: u64| {
            let turns = turns(20, launch, [12.0, 6.0], |(arm, ms, _)| format!("{arm} took {ms:.2} ms"));
            let mut lines: Vec<_> = turns.lines().collect();
            lines.sort_by_key(|line| line.starts_with("new") != reversed(launch));
            in_logcat(1000 + launch as usize, "Bench", &(lines.join("\n") + last))
        };
        ingest_with((0..20).map(launch).collect::<String>(), &["--pattern", TOOK, "--baseline", "old"])
    };
    for ran in [
        blocks(|launch| launch == 0, ""),
        blocks(|launch| launch % 10 == 5, ""),
        blocks(|_| false, "\nold took 12.00 ms"),
    ] {
        let new = ran.exits(0).arm("new");
        assert!(
            new["verdict"] == "unresolved"
                && new["time"]["high"].is_null()
                && finding(&new, "not-interleaved").is_some()
        );
    }
    reads(blocks(|launch| launch % 2 == 1, ""), 0.5);
    let cut_short = in_logcat(9000, "Unity", "old took 12.01 ms\nnew took 6.02 ms");
    reads(
        ingest(launches(8, 24, [12.0, 6.0], |(arm, ms, _)| format!("{arm} took {ms:.2} ms")) + &cut_short, TOOK),
        0.5,
    );
}

#[test]
fn no_path_line_or_control_character_of_a_log_gets_out() {
    let scratch = Scratch::new();
    let paths = plain().replace("old", "/home/alice/old/m.onnx").replace("new", "/home/alice/new/m.onnx");
    scratch.write("log.txt", paths + "patient-4711 took 1764.20 ms\n");
    let pattern = r"(?<arm>\S+) took (?<ms>[\d.]+) ms";
    let elsewhere = Scratch::new();
    let log = elsewhere.write("alice/log.txt", scratch.read("log.txt"));
    let ran = scratch.run(&["ingest", log.to_str().unwrap(), "--pattern", pattern, "--record"]);
    ran.exits(0).says("new/m.onnx takes 0.");
    for published in [scratch.entries()[0].to_string(), scratch.read("reports/measurements.md")] {
        assert!(
            !published.contains("alice") && !published.contains("patient") && published.contains("old/m.onnx"),
            "{published}"
        );
    }
    let named = scratch.run(&["ingest", "log.txt", "--pattern", pattern, "--baseline", "/home/alice/new/m.onnx"]);
    named.exits(0).says("new/m.onnx is the baseline");
    let sentence = plain().replace("old", "the scan that Alice sent on Monday");
    ingest(sentence, r"(?<arm>.+) took (?<ms>[\d.]+) ms").exits(2).says("let the group `arm` take only the name");

    let hostile = in_logcat(7, "a\x1b]0;title\x07\u{9b}b", &plain().replace("new", "n\x07\u{202e}\x1b[2Jw"));
    scratch.write("log.txt", hostile);
    for more in [&["--pattern", pattern][..], &["--pattern", pattern, "--tag", "x"], &["--pattern", "(?<arm>z)(?<s>z)"]]
    {
        let ran = scratch.run(&[&["ingest", "log.txt"], more].concat());
        let printed = ran.stdout + &ran.stderr;
        assert!(
            printed.contains('\u{fffd}') && !printed.contains(['\x1b', '\x07', '\u{9b}', '\u{202e}']),
            "{printed:?}"
        );
    }
}

#[test]
fn a_unit_that_stands_apart_from_its_number_must_not_change() {
    let costs = [1400.0, 700.0];
    let json = r#""arm": "(?<arm>\w+)", "t": (?<ms>[\d.]+)"#;
    for (form, pattern) in [
        ("ARM took TIME (UNIT)", NO_UNIT),
        ("ARM,TIME,UNIT", r"(?<arm>\w+),(?<ms>[\d.]+)"),
        ("ARM time_UNIT=TIME", r"(?<arm>\w+) time_\w+=(?<ms>[\d.]+)"),
        (r#"{"arm": "ARM", "t": TIME, "unit": "UNIT"}"#, json),
    ] {
        let log = |second: f64| {
            turns(60, 1, costs, |(arm, ms, _)| {
                let (time, unit) = if ms < second { (ms, "ms") } else { (ms / 1e3, "s") };
                form.replace("ARM", arm).replace("TIME", &format!("{time:.4}")).replace("UNIT", unit)
            })
        };
        reads_all(&log(f64::MAX), pattern, costs);
        ingest(log(1e3), pattern).exits(2).says("lines 1 and 2 name different units");
        if form.contains("time_") {
            reads_all(&log(1e3), r"(?<arm>\w+) time_(?:ms=(?<ms>[\d.]+)|s=(?<s>[\d.]+))", costs);
        }
    }
}

#[test]
fn passes_in_other_words_are_not_dropped_but_another_stage_is() {
    let slow = turns(60, 1, [20.0, 10.0], |(arm, ms, round)| match (arm, round % 3) {
        ("new", 1..) => format!("{arm} (slow) took {:.2} ms", ms * 5.0),
        _ => format!("{arm} took {ms:.2} ms"),
    });
    ingest(slow, TOOK).exits(2).says("`new` has 40 passes fewer").says("new (slow) took");
    let staged = turns(60, 1, [20.0, 10.0], |(arm, ms, _)| format!("{arm} took {ms:.2} ms\n{arm} drew in 3 ms"));
    reads_all(&staged, TOOK, [20.0, 10.0]);
}
