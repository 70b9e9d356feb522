//! Text models' own files outrank a guess.

use serde_json::json;

use crate::support::{Ran, Scratch, number, with_runtime};

const TWO: [&str; 2] = ["a.onnx", "b.onnx"];
const IN_ONNX: [&str; 2] = ["onnx/model.onnx", "onnx/model_q.onnx"];

fn case(name: &str) -> Option<Scratch> {
    Some(with_runtime()?.with_case(name))
}

fn plan(scratch: &Scratch, [a, b]: [&str; 2], keys: &str) {
    let model =
        format!("baseline = 'a'\ntask = 'embedding'\ninputs = 'texts.txt'\nvariants = {{ a = '{a}', b = '{b}' }}");
    scratch.write("plan.toml", format!("[protocol]\ntime_limit = '1ms'\n[models.m]\n{model}\n{keys}"));
}

fn embed(scratch: &Scratch, files: [&str; 2], keys: &str) -> Ran {
    plan(scratch, files, keys);
    scratch.run(&["run", "plan.toml", "--json"])
}

#[track_caller]
fn cosine(ran: Ran) -> f64 {
    number(&ran.exits(0).arm("b")["accuracy"]["cosine_mean"])
}

#[track_caller]
fn assert_near(value: f64, expected: f64) {
    assert!((value - expected).abs() < 1e-4, "{value} is not {expected}");
}

#[test]
fn pooling_is_the_one_that_the_models_files_name() {
    let Some(scratch) = case("pooling-config") else { return };
    assert_near(cosine(embed(&scratch, IN_ONNX, "")), 0.5602);
    assert!(cosine(embed(&scratch, IN_ONNX, "pooling = 'mean'")) > 0.99);
    std::fs::remove_file(scratch.path("modules.json")).unwrap();
    assert_near(cosine(embed(&scratch, IN_ONNX, "")), 0.5602);
}

#[test]
fn what_no_file_states_is_a_guess() {
    let Some(scratch) = case("embedder-with-cache") else { return };
    plan(&scratch, TWO, "");
    let ran = scratch.run(&["check", "plan.toml"]).exits(0);
    ran.says("pooling = \"mean\" (a guess)").says("longest text = 512 tokens (a guess)");
    scratch.write("config.json", r#"{ "model_type": "xlm-roberta", "max_position_embeddings": 130 }"#);
    scratch.write("tokenizer_config.json", r#"{ "model_max_length": 1e30 }"#);
    scratch.run(&["check", "plan.toml"]).exits(0).says("longest text = 128 tokens (from");
}

#[test]
fn what_the_files_ask_for_and_cannot_be_done_is_refused() {
    let Some(scratch) = case("pooling-config") else { return };
    let modules = |last: &str| {
        let listed = [("", "Transformer"), ("1_Pooling", "Pooling"), ("2", last)];
        let listed =
            listed.map(|(path, kind)| json!({ "path": path, "type": format!("sentence_transformers.models.{kind}") }));
        scratch.write("modules.json", json!(listed).to_string());
    };
    modules("Dense");
    embed(&scratch, IN_ONNX, "").exits(2).says("lists a Dense module");
    assert_near(cosine(embed(&scratch, IN_ONNX, "pooling = 'cls'")), 0.5602);
    modules("Normalize");
    assert_near(cosine(embed(&scratch, IN_ONNX, "")), 0.5602);
    for (config, words) in [
        (json!({ "pooling_mode": "median" }), "does not know the pooling \"median\""),
        (json!({ "word_embedding_dimension": 384 }), "is for vectors of 384 values"),
    ] {
        scratch.write("1_Pooling/config.json", config.to_string());
        embed(&scratch, IN_ONNX, "").exits(2).says(words);
    }
    std::fs::remove_file(scratch.path("1_Pooling/config.json")).unwrap();
    embed(&scratch, IN_ONNX, "").exits(2).says("config.json, which is missing");
    scratch.write("sentence_bert_config.json", r#"{ "modality_config": { "text": {}, "message": {} } }"#);
    embed(&scratch, IN_ONNX, "").exits(2).says("chat template");
}

#[test]
fn texts_are_cut_where_the_models_files_say() {
    let Some(scratch) = case("sbert-length") else { return };
    assert_near(cosine(embed(&scratch, TWO, "").says("cut to 8 tokens")), 0.7696);
    scratch.write("texts.txt", "bank ".repeat(500) + &"rain ".repeat(6));
    scratch.write("tokenizer_config.json", r#"{ "truncation_side": "left" }"#);
    assert_near(cosine(embed(&scratch, TWO, "")), 0.7696);
}

#[test]
fn letter_case_and_the_default_prompt_follow_the_models_files() {
    let Some(scratch) = case("sbert-length") else { return };
    scratch.write("sentence_bert_config.json", r#"{ "max_seq_length": 8, "do_lower_case": true }"#);
    let prompts = json!({ "prompts": { "query": "Rain rain rain " }, "default_prompt_name": "query" });
    scratch.write("config_sentence_transformers.json", prompts.to_string());
    scratch.write("texts.txt", "RAIN RAIN RAIN the quiet river");
    assert_near(cosine(embed(&scratch, TWO, "")), 0.7696);

    // The two models differ only in `rain`.
    scratch.write("texts.txt", "the quiet river");
    assert!(cosine(embed(&scratch, TWO, "")) < 0.99);
    scratch.write("1_Pooling/config.json", r#"{ "pooling_mode": "mean", "include_prompt": false }"#);
    assert_near(cosine(embed(&scratch, TWO, "")), 1.0);
}

#[test]
fn a_decoder_embeds_with_an_empty_cache() {
    let Some(scratch) = case("embedder-with-cache") else { return };
    assert_near(cosine(embed(&scratch, TWO, "")), 0.9765);
}

#[test]
fn a_reranker_is_fed_both_texts() {
    let Some(scratch) = case("text-pairs") else { return };
    let truth = |ran: Ran| ran.exits(0).arm("b")["accuracy"]["top1_truth"].clone();
    let compare = || {
        let task = ["--task", "classification", "--inputs", "pairs.csv", "--time-limit", "1ms", "--json"];
        scratch.run(&[&["compare", "a.onnx", "b.onnx"][..], &task].concat())
    };
    assert_eq!(truth(compare()), 1.0);
    assert_eq!(truth(scratch.run(&["run", "plan.toml", "--json"])), 1.0);

    let pairs = scratch.read("pairs.csv");
    for names in ["query,snippet", "text,answer"] {
        scratch.write("pairs.csv", pairs.replace("query,passage", names));
        compare().exits(2).says("may be a pair of texts");
    }
}

#[test]
fn a_pair_of_very_long_texts_is_cut() {
    let Some(scratch) = case("text-pairs") else { return };
    let long = "river ".repeat(170_000);
    scratch.write("pairs.csv", format!("query,passage,label\n{long},{long},1\n"));
    let ran = scratch.run(&["check", "plan.toml", "--json"]).exits(0).says("cut to 512 tokens");
    assert_eq!(ran.json()["models"][0]["inputs"]["count"], 1);
}

#[test]
fn a_task_that_takes_no_pair_refuses_one() {
    let Some(scratch) = case("text-pairs") else { return };
    let plan = scratch.read("plan.toml");
    for task in ["embedding", "generation"] {
        scratch.write("plan.toml", plan.replace("classification", task));
        scratch.run(&["check", "plan.toml"]).exits(2).says("takes one text at a time");
    }
    let Some(scratch) = case("background-class") else { return };
    scratch.write("plan.toml", scratch.read("plan.toml") + "column = ['path', 'label']\n");
    scratch.run(&["check", "plan.toml"]).exits(2).says("`column` names one column");
}
