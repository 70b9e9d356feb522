//! Sweeps: one comparison for each value of a list.

use std::collections::BTreeSet;
use std::path::Path;

use benchctl::plan::Plan;
use serde_json::json;

use crate::support::graphs::matmul_chain;
use crate::support::{Scratch, with_runtime};

fn parse(protocol: &str, dims: &str, options: &str) -> anyhow::Result<Plan> {
    let text = format!(
        "[protocol]\n{protocol}\n[models.m]\nbaseline = 'a'\ndims = {{ {dims} }}\n\
         [models.m.variants]\na = {{ path = 'a.onnx', threads = 3 }}\nb = {{ path = 'b.onnx', {options} }}"
    );
    Plan::parse(&text, "p.toml", Path::new(""), "plugins".as_ref())
}

#[test]
fn lists_multiply_and_a_variant_keeps_its_own_threads() {
    let plan = parse("threads = [2, 1]", "batch = [8, 1], length = 5", "").unwrap();
    let points = plan.models.iter().map(|model| {
        let threads: Vec<_> = model.arms.iter().map(|arm| arm.options.threads).collect();
        format!("{} {:?} {threads:?}", model.label(), model.dims.values())
    });
    let expected = [
        "m (batch=8 threads=2) [8, 5] [3, 2]",
        "m (batch=8 threads=1) [8, 5] [3, 1]",
        "m (batch=1 threads=2) [1, 5] [3, 2]",
        "m (batch=1 threads=1) [1, 5] [3, 1]",
    ];
    assert_eq!(points.collect::<Vec<_>>(), expected);
    assert_eq!(parse("threads = 2", "batch = 8", "").unwrap().models[0].label(), "m");
}

#[test]
fn a_list_that_means_nothing_is_refused_at_its_line() {
    let nine = "[1, 2, 3, 4, 5, 6, 7, 8, 9]";
    for (protocol, dims, options, words) in [
        ("threads = []", "", "", "`threads` is an empty list"),
        ("threads = [1, 0]", "", "", "from 1 to 1024, not 0"),
        ("", "batch = [1, 8, 1]", "", "`batch` lists 1 twice"),
        ("", "batch = [1, 'x']", "", "expected i64"),
        ("", "batch = '1,8'", "", "expected a whole number or a list of them"),
        (&format!("threads = {nine}"), &format!("batch = {nine}"), "", "at most 64 points, and these lists give 81"),
        ("threads = [1, 2]", "threads = [1, 2]", "", "a dimension named `threads`"),
        ("threads = [1, 2]", "", "threads = 1", "every variant here sets its own"),
        ("", "", "threads = [1, 2]", "put the list in [protocol]"),
    ] {
        let error = format!("{:#}", parse(protocol, dims, options).unwrap_err());
        assert!(error.contains(words) && error.contains("p.toml:"), "{error}");
    }
    Scratch::new().run(&["compare", "a.onnx", "--dim", "batch=1,024"]).exits(2).says("batch_size=1024");
}

#[test]
fn each_point_is_its_own_result_entry_and_current_verdict() {
    let Some(home) = with_runtime() else { return };
    let variants = [("a", matmul_chain(1, 16)), ("b", matmul_chain(2, 16))];
    let ran =
        home.run_plan(&home.model("m", "dims = { batch = [1, 8] }", &variants)).exits(0).says("m (batch=8): timing");
    let results = ran.json()["results"].clone();
    let (entries, listed) = (home.entries(), home.run(&["ledger", "list", "--json"]).exits(0).json());
    assert_eq!(entries.len(), 2);
    let report = home.read("reports/measurements.md");
    for (index, batch) in [1, 8].into_iter().enumerate() {
        let (result, point) = (&results[index], json!({ "batch": batch }));
        assert_eq!((&result["model"], &result["point"]), (&json!("m"), &point));
        assert_eq!(result["inputs"]["shapes"][0]["largest"], json!([batch, 16]));
        for entries in [&entries, listed["entries"].as_array().unwrap()] {
            assert!(entries.iter().any(|entry| entry["id"] == result["id"] && entry["point"] == point));
        }
        assert!(report.replace('\\', "").contains(&format!("| m (batch={batch}) | local |")), "{report}");
    }
    let samples = home.path(&format!("reports/runs/{}/samples.csv", results[0]["run"].as_str().unwrap()));
    let rows = csv::Reader::from_path(samples).unwrap().into_records().map(Result::unwrap);
    let points: BTreeSet<_> = rows.map(|row| row.iter().next_back().unwrap().to_owned()).collect();
    assert_eq!(Vec::from_iter(points), ["batch=1", "batch=8"]);
    home.run(&["ledger", "list"]).exits(0).says("m (batch=8) on local");
    home.run(&["check", "plan.toml"]).exits(0).says("m (batch=8): task tensors");
}

#[test]
fn compare_sweeps_and_sums_up() {
    let Some(home) = with_runtime() else { return };
    home.write("a.onnx", matmul_chain(1, 16));
    home.write("b.onnx", matmul_chain(20, 16));
    let words = "compare a.onnx b.onnx --dim batch=4 --threads 1,2 --time-limit 1s --record --save-plan p.toml";
    home.run(&words.split(' ').collect::<Vec<_>>()).exits(0).says("a (threads=2) on local").says("fastest at");
    let entries = home.entries();
    assert_eq!(entries.len(), 2);
    for entry in entries {
        assert_eq!(entry["point"], json!({ "threads": entry["arms"][1]["options"]["threads"] }));
        assert!(entry["command"].to_string().contains(r#""--threads","1,2""#), "{entry}");
    }
    assert!(home.read("p.toml").contains("threads = [1, 2]"));
}
