//! Pictures, a run's page and summaries. Set `BENCHCTL_TEST_PICTURES` to a folder to keep samples to look at.

use benchctl::ledger::Measurement;
use benchctl::report::block::Render;
use benchctl::report::plot::{self, Pass, StepMark, TrendPoint};
use benchctl::report::render::Html;
use benchctl::report::result::Private;
use benchctl::report::{result, summary};
use serde_json::{Value, json};

use crate::support::graphs::matmul_chain;
use crate::support::{QUICK, Scratch, with_runtime};

const HOSTILE: &str = "=a|b <script>\"]]> &amp; \u{1b}[2J\u{ffff}";

fn keep(name: &str, text: &str) {
    if let Some(folder) = std::env::var_os("BENCHCTL_TEST_PICTURES") {
        std::fs::write(std::path::Path::new(&folder).join(name), text).unwrap();
    }
}

fn arm(name: &str, ratio: f64, cosine: f64) -> Value {
    json!({
        "name": name, "variant": name, "passes": 240, "sources": [], "size_ratio": 0.25,
        "verdict": if ratio < 1.0 { "faster" } else { "slower" }, "accuracy": {"cosine_min": cosine},
        "time": {"ratio": ratio, "low": ratio * 0.96, "high": ratio * 1.04},
    })
}

fn measurement(model: &str, mut arms: Vec<Value>) -> Measurement {
    arms.insert(0, json!({"name": "fp32", "variant": "fp32", "passes": 240, "sources": [], "verdict": "baseline"}));
    serde_json::from_value(json!({
        "run": "first", "model": model, "task": "embedding", "device": "local", "baseline": "fp32", "arms": arms,
        "protocol": {"margin": 0.02, "replicates": 10, "warmup": 8, "loading": "fresh", "error_rate": 0.01, "fps": 60},
        "environment": {"benchctl": "0.1.0", "kind": "local"}, "command": ["benchctl", "run", model],
    }))
    .unwrap()
}

/// Arms of every kind, with every picture.
fn full(model: &str, name: &str) -> Measurement {
    let cost =
        |median, worst| json!({"median": median, "worst": worst, "over_budget": 0.1, "latency": 2, "frames": 90});
    let (mut gpu, mut rough, mut failed) = (arm(name, 0.42, 0.983), arm("rough", 1.3, 0.9991), arm("broken", 1.0, 1.0));
    gpu["shares"] = json!({"upload": 0.2, "compute": 0.55, "readback": 0.18});
    gpu["frames"] = json!({"blocking": cost(1.4, 2.5), "async": cost(0.004, 0.03)});
    rough["time"] = json!({"ratio": 1.3});
    rough["verdict"] = json!("unresolved");
    (failed["time"], failed["verdict"], failed["error"]) = (Value::Null, json!("failed"), json!(name));
    measurement(model, vec![gpu, arm("fp16", 1.12, 0.9999), rough, failed])
}

fn names(measurement: &Measurement) -> Vec<&'static str> {
    plot::for_entry(measurement).unwrap().iter().map(|picture| picture.name).collect()
}

/// One attribute of each element with this tag.
fn numbers(svg: &str, tag: &str, attribute: &str) -> Vec<i32> {
    let elements = svg.lines().filter(|line| line.starts_with(&format!("<{tag} ")));
    let values =
        elements.map(|line| line.split(&format!(" {attribute}=\"")).nth(1).unwrap().split('"').next().unwrap());
    values.map(|value| value.parse().unwrap()).collect()
}

fn passes(count: usize) -> Vec<Pass> {
    let ns = |index: usize| (1 + index / 10 % 2) as f64 * (4e6 + (index * index % 97) as f64 * 5e3);
    let pass =
        |index| Pass { arm: index / 10 % 2, ns: ns(index) * if index < 20 { 3.0 } else { 1.0 }, timed: index >= 20 };
    (0..count).map(pass).collect()
}

#[test]
fn only_the_pictures_that_apply_are_drawn() {
    assert!(names(&measurement("m", vec![])).is_empty());
    assert_eq!(names(&measurement("m", vec![arm("a", 0.5, 0.9)])), ["ratios"]);
    assert_eq!(names(&measurement("m", vec![arm("a", 0.5, 1.0), arm("b", 2.0, 1.0)])), ["ratios"]);
    let full = full("minilm", "int8");
    assert_eq!(names(&full), ["ratios", "accuracy", "shares", "frames"]);
    keep(
        "full.html",
        &Html
            .render(&[
                result::run_title("first"),
                result::in_run(
                    &full,
                    None,
                    Private { names: &["fp32", "int8"], passes: &passes(600), ..Private::default() },
                )
                .unwrap(),
            ])
            .unwrap(),
    );
}

#[test]
fn equal_factors_are_equal_distances_and_thirty_arms_stay_inside() {
    let ratio = |index| 0.0004 * 2.5e6f64.powf(f64::from(index) / 29.0);
    let arms = (0..30).map(|index| arm(&format!("arm{index}"), ratio(index), 1.0 - f64::from(index % 3) * 0.01));
    let pictures = plot::for_entry(&measurement("many", arms.collect())).unwrap();
    let dots = numbers(&pictures[0].svg, "circle", "cx");
    assert_eq!(dots.len(), 30);
    assert!(dots.windows(2).all(|pair| (16..=17).contains(&(pair[1] - pair[0]))), "{dots:?}");
    for picture in &pictures {
        keep(&format!("many-{}.svg", picture.name), &picture.svg);
        assert!(picture.svg.starts_with("<svg"));
        for (attribute, size) in [("x", "width"), ("y", "height")] {
            let inside = 8..numbers(&picture.svg, "svg", size)[0] - 8;
            assert!(numbers(&picture.svg, "text", attribute).iter().all(|at| inside.contains(at)));
        }
    }
}

#[test]
fn users_text_stays_text() {
    let name = format!("{HOSTILE}{}", "Wide_模型_name".repeat(8));
    let measured = full(HOSTILE, &name);
    let sections = [
        result::run_title(HOSTILE),
        result::in_run(&measured, None, Private { names: &[&name, "b"], passes: &passes(60), ..Private::default() })
            .unwrap(),
        result::failure(&[HOSTILE.into()]),
    ];
    let (page, summary) = (Html.render(&sections).unwrap(), summary::of(&measured, None));
    keep("hostile.html", &page);
    let pictures: Vec<_> = plot::for_entry(&measured).unwrap().into_iter().map(|picture| picture.svg).collect();
    assert!(pictures.iter().all(|svg| !svg.contains('\u{ffff}')));
    for text in pictures.iter().chain([&page, &summary]) {
        assert!(text.contains("&lt;script&gt;") && text.contains("&amp;amp;"));
        assert!(!text.contains("<script") && !text.contains("]]>") && !text.contains('\u{1b}'));
    }
    assert!(summary.contains(r"| \=a\|b "));
}

#[test]
fn a_trend_takes_one_point_or_thousands() {
    let point = |day: usize, step| {
        let ratio = if day < step { 0.42 } else { 0.47 } + (day * day % 13) as f64 * 0.001;
        let time = jiff::Timestamp::from_second(1_798_000_000 + day as i64 * 86_400).unwrap();
        TrendPoint { time, ratio, interval: (day != 3).then_some((ratio - 0.01, ratio + 0.01)) }
    };
    for count in [1, 30, 5000] {
        let points: Vec<_> = (0..count).map(|day| point(day, count / 2)).collect();
        let steps = [count / 2, count / 2 + 1].map(|at| StepMark { at, label: format!("runtime {HOSTILE}") });
        let svg = plot::trend("minilm int8 on local", &points, &steps).unwrap();
        keep(&format!("trend-{count}.svg"), &svg);
        assert!(svg.contains("runtime =a|b &lt;script&gt;") && svg.contains("2026-12-23") && svg.len() < 60_000);
    }
    assert!(plot::trend("none", &[], &[]).is_err());
}

#[test]
fn a_long_run_makes_a_small_page() {
    let pictures = plot::for_passes(&["a", "b", "failed"], &passes(200_000)).unwrap();
    assert!(pictures[0].svg.contains("99990 samples"));
    assert!(pictures.iter().map(|picture| picture.svg.len()).sum::<usize>() < 60_000);
}

#[test]
fn an_ingested_log_has_a_page() {
    let home = Scratch::new();
    home.write("app.log", "slow took 15.000\nbase took 10.000\n".repeat(70));
    let pattern = r"(?<arm>\w+) took (?<ms>[\d.]+)";
    let ran =
        home.run(&["ingest", "app.log", "--pattern", pattern, "--baseline", "base", "--record", "--json"]).exits(0);
    let page = home.read(&format!("reports/runs/{}/report.html", ran.result()["run"].as_str().unwrap()));
    let after =
        |name| page.split("Distribution of").nth(1).unwrap().split(name).nth(1).unwrap().split("median ").nth(1);
    assert!(after("\nbase\n").unwrap().starts_with("10 ms") && after("\nslow\n").unwrap().starts_with("15 ms"));
}

#[test]
fn a_run_writes_its_page_and_summary_and_compare_needs_no_ledger() {
    let Some(home) = with_runtime() else { return };
    let model = home.model("m", "", &[("short", matmul_chain(1, 64)), ("long", matmul_chain(20, 64))]);
    home.write("plan.toml", format!("{QUICK}{model}"));
    home.write("bad.onnx", "not a model");
    home.run(&["run", "plan.toml", "--summary", "."]).exits(2).says(". is a folder");

    let ran = home.run(&["run", "plan.toml", "--summary", "out/pr.md"]).exits(0);
    let paths: Vec<_> = ran.stdout.lines().filter_map(|line| line.strip_prefix("Plots: ")).collect();
    assert_eq!(paths.len(), 1);
    let (page, summary) = (home.read(paths[0]), home.read("out/pr.md"));
    keep("real.html", &page);
    keep("real.md", &summary);
    assert_eq!(page.matches("<svg").count(), 3);
    assert_eq!(summary, home.read(&paths[0].replace("report.html", "summary.md")));
    let id = format!("§{}", home.entries()[0]["id"].as_str().unwrap());
    assert!(summary.contains(&id) && page.contains(&id) && summary.contains("| long |"));

    let compare = ["compare", "short.onnx", "bad.onnx", "--time-limit", "1s", "--summary", "out/pr.md"];
    assert!(!home.run(&compare).exits(2).stdout.contains("Plots"));
    let summary = home.read("out/pr.md");
    assert!(summary.contains("bad failed") && summary.contains("not recorded") && !summary.contains(&id), "{summary}");
}
