//! Task `retrieval`, on MiniLM.

use serde_json::json;

use crate::support::{Ran, Scratch, number, python, with_hub};

const FILES: [&str; 2] =
    ["hf:Xenova/all-MiniLM-L6-v2/onnx/model.onnx", "hf:Xenova/all-MiniLM-L6-v2/onnx/model_quantized.onnx"];

fn run(scratch: &Scratch, keys: &str) -> Ran {
    let variants = format!("variants = {{ a = '{}', b = '{}' }}", FILES[0], FILES[1]);
    scratch.write("plan.toml", format!("[models.m]\ntask = 'retrieval'\nbaseline = 'a'\n{variants}\n{keys}"));
    scratch.run(&["run", "plan.toml", "--only", "accuracy", "--save-outputs", "--json"])
}

#[test]
fn recall_and_ndcg_are_those_of_trec_eval_with_ties() {
    let Some((scratch, mut write)) = with_hub(&FILES).zip(python()) else { return };
    const SCRIPT: &str = "tests/python/search_quality.py";
    Ran::from(write.args([SCRIPT, "write"]).arg(scratch.path("beir")).output().unwrap()).exits(0);
    let ran = run(&scratch, "inputs = 'beir'").exits(0);
    let folder = scratch.path(&format!("reports/runs/{}", ran.result()["run"].as_str().unwrap()));
    for name in ["a@cpu", "b@cpu"] {
        let scored =
            python().unwrap().args([SCRIPT, "score", ""]).arg(folder.join("outputs/m/local").join(name)).output();
        for (figure, value) in Ran::from(scored.unwrap()).exits(0).json().as_object().unwrap() {
            let own = number(&ran.arm(name)["accuracy"][figure]);
            assert!((own - number(value)).abs() < 1e-9 && own < 0.9, "{figure}: {own}, not {value}");
        }
    }
    let [a, b] = ["a@cpu", "b@cpu"].map(|name| ran.arm(name)["accuracy"].clone());
    assert!((number(&a["ndcg_truth"]) - number(&b["ndcg_truth"]) - number(&b["ndcg_drop"])).abs() < 1e-9);
    assert!(["overlap", "overlap_shared_index"].iter().all(|name| (0.7..1.0).contains(&number(&b[name]))), "{b}");
    assert_eq!(ran.result()["inputs"]["scored"], "30 queries");
    assert!(std::fs::read_to_string(folder.join("report.html")).unwrap().contains("By overlap of results"));
}

#[test]
fn tables_are_read_as_people_save_them_or_refused_with_the_cause() {
    let Some(scratch) = with_hub(&FILES) else { return };
    scratch.write("documents.csv", "ID;Passage\r\nx;Cats purr.\r\n\r\ny z;Stocks fell.\r\n7;It will rain.\r\n");
    scratch.write("plain.txt", "Cats purr.\nStocks fell.\nIt will rain.\n");
    scratch.write("queries.csv", "Query,Relevant\nkitten,\"x, 7\"\nshares,y z\nweather,\n");
    let keys = |documents: &str, k| format!("inputs = 'queries.csv'\ndocuments = '{documents}'\nk = {k}");
    let ran = run(&scratch, &keys("documents.csv", 1)).exits(0).says("recall and nDCG cover the others");
    assert_eq!(ran.arm("a@cpu")["accuracy"], json!({ "ndcg_truth": 1.0, "recall_truth": 0.75 }));
    let prefixed = run(&scratch, &(keys("documents.csv", 1) + "\nprefix.document = 'passage: '")).exits(0).result();
    assert!(
        prefixed["inputs"]["hash"] != ran.result()["inputs"]["hash"]
            && prefixed["inputs"]["shapes"] == ran.result()["inputs"]["shapes"]
    );
    run(&scratch, &keys("documents.csv", 4)).exits(2).says("there are 3 documents");
    run(&scratch, &keys("plain.txt", 1)).exits(2).says("queries.csv line 2: no document has the relevant id \"x\"");
    scratch.write("twice.csv", "id,text\nx,one\nx,two\n");
    run(&scratch, &keys("twice.csv", 1)).exits(2).says("have the same id");
    run(&scratch, "inputs = 'plain.txt'").exits(2).says("needs `documents`");
    run(&scratch, "inputs = 'plain.txt'\ndocuments = 'plain.txt'\nk = 1\nrequire.ndcg_drop_max = 0.1")
        .exits(2)
        .says("no query names a relevant");
}
