//! KL, perplexity, chat and tokens a second, on models whose figures are known exactly.
#![cfg(unix)]

use benchctl::assets::Store;
use benchctl::measure::prepare;
use benchctl::plan::Plan;
use benchctl::progress::Progress;
use serde_json::{Value, json};

use crate::support::rig::{runtime, with_rig};
use crate::support::{QUICK, Ran, Scratch, built, number, python, skip, with_hub, with_runtime};

const CORPUS: &str = "corpus = 'corpus.txt'\nwindow = 64\nunscored = 3";

/// Also gives NumPy's figures for `b` against `a`.
fn small(scratch: Option<Scratch>) -> Option<(Scratch, Value)> {
    let scratch = scratch?;
    let written = python()?.arg("tests/python/small_language.py").arg(scratch.root()).output().unwrap();
    scratch.write("prompts.txt", "a b w1\nw7\n");
    Some((scratch, Ran::from(written).exits(0).json()))
}

fn model(keys: &str, more: &str) -> String {
    format!(
        "[models.m]\ntask = 'generation'\nbaseline = 'a'\nmax_tokens = 4\n{keys}\n[models.m.variants]\na = 'a.onnx'\nb = 'b.onnx'\n{more}"
    )
}

#[track_caller]
fn agrees(arm: &Value, expected: &Value) {
    for (name, value) in expected.as_object().unwrap() {
        let (own, interval) = (number(&arm["accuracy"][name]), &arm["accuracy_intervals"][name]);
        assert!((own / number(value) - 1.0).abs() < 1e-4, "{name} is {own}, not {value}");
        assert!(number(&interval["low"]) <= own && own <= number(&interval["high"]), "{name}: {interval}");
    }
}

#[test]
fn the_figures_are_numpys_and_kl_leads() {
    let Some((scratch, expected)) = small(with_runtime()) else { return };
    let keys = format!("{CORPUS}\nchoose = 'accuracy'\nrequire = {{ kl_mean_max = 0.01, perplexity_ratio_max = 1.5 }}");
    let ran = scratch.run_plan(&model(&keys, "same = 'a.onnx'")).exits(0);
    agrees(&ran.arm("b@cpu"), &expected);
    let (same, baseline) = (ran.arm("same@cpu"), ran.arm("a@cpu"));
    assert_eq!(
        (&same["accuracy"]["kl_p99"], &same["accuracy_intervals"]["perplexity_ratio"]["high"]),
        (&json!(0.0), &json!(1.0))
    );
    assert_eq!(baseline["accuracy"]["perplexity"], same["accuracy"]["perplexity"]);
    assert!(ran.result()["choice"]["figure"] == "kl_mean" && ran.arm("b@cpu")["requirements"][0]["holds"] == false);
    assert_eq!(ran.result()["inputs"]["scored"], "4 prompts and 14 windows");
}

#[test]
fn a_sweep_times_prompts_of_exact_lengths_and_scores_the_real_ones() {
    let Some((scratch, _)) = small(with_runtime()) else { return };
    let keys =
        "inputs = 'prompts.txt'\nprompt_tokens = [5, 40]\nrequire = { first_token_max = 1000, next_token_max = 0.001 }";
    let results = scratch.run_plan(&model(keys, "")).exits(1).json()["results"].clone();
    for (result, length) in results.as_array().unwrap().iter().zip([5, 40]) {
        let arm = &result["arms"][1];
        assert_eq!(
            (&result["point"]["prompt_tokens"], &result["inputs"]["shapes"][0]["largest"]),
            (&json!(length), &json!([length]))
        );
        assert!(arm["requirements"][0]["holds"] == true && arm["requirements"][1]["holds"] == false, "{arm}");
        assert!(
            number(&arm["clock"]["prefill_tokens_per_s"]) > 0.0 && number(&arm["clock"]["decode_tokens_per_s"]) > 0.0
        );
        assert!(number(&arm["accuracy"]["kl_mean"]) > 0.01 && arm["accuracy"].get("perplexity").is_none(), "{arm}");
        assert_eq!(arm["accuracy"]["transcripts"].as_array().unwrap().len(), 2);
    }
    assert!(!scratch.entries()[0].to_string().contains("per_s"));
}

#[test]
fn what_cannot_be_scored_is_refused_with_the_cause() {
    let Some((scratch, _)) = small(with_runtime()) else { return };
    scratch.write("empty.txt", "\n");
    for (keys, cause) in [
        ("corpus = 'empty.txt'", "it is empty"),
        ("corpus = 'corpus.txt'\nwindow = 129", "longer than the model's context of 128"),
        ("corpus = 'corpus.txt'\nwindow = 8\nunscored = 8", "none is scored"),
        ("inputs = 'prompts.txt'\nchat = true", "needs the model's chat template"),
        ("inputs = 'prompts.txt'\nwindow = 8", "`window` needs `corpus`"),
        ("inputs = 'prompts.txt'\nprompt_tokens = 127", "over the model's 128"),
        ("inputs = 'prompts.txt'\nrequire.perplexity_max = 9", "needs `corpus`"),
    ] {
        scratch.run_plan(&model(keys, "")).exits(2).says(cause);
    }
    // One window shows no spread, so nothing holds with confidence.
    let keys = "corpus = 'prompts.txt'\nrequire = { perplexity_ratio_max = 100, confidence = 0.9 }";
    assert_eq!(scratch.run_plan(&model(keys, "")).exits(1).arm("b@cpu")["requirements"][0]["decided"], false);
}

#[test]
fn a_chat_prompt_has_the_ids_that_transformers_gives() {
    const REPO: &str = "hf:HuggingFaceTB/SmolLM2-135M-Instruct";
    /// From `apply_chat_template` of Transformers 5.27.
    const IDS: [u32; 43] = [
        1, 9690, 198, 2683, 359, 253, 5356, 5646, 11173, 3365, 3511, 308, 34519, 28, 7018, 411, 407, 19712, 8182, 2,
        198, 1, 4093, 198, 4182, 216, 34, 2067, 216, 35, 1456, 476, 19380, 2756, 18, 3091, 47, 2, 198, 1, 520, 9531,
        198,
    ];
    let Some((scratch, _)) = small(with_hub(&[&format!("{REPO}/tokenizer.json")])) else { return };
    scratch.write("prompts.txt", "Is 2 < 3 & \"été\" warm?\n");
    let ids = |keys: &str| {
        let path = scratch.write("plan.toml", model(&format!("inputs = 'prompts.txt'\nchat = true\n{keys}"), ""));
        let (plan, store) = (Plan::load(&path, scratch.root()).unwrap(), Store::new(Progress::silent()).unwrap());
        let prepared = prepare(&plan.models[0], &plan.protocol, 0, &store, &Progress::silent()).unwrap();
        Vec::from_iter(prepared.comparison.unwrap().task.input(0).unwrap().0[0].1.values().map(|id| id as u32))
    };
    assert_eq!(ids(&format!("tokenizer = '{REPO}/tokenizer.json'")), IDS);
    scratch.write("tokenizer_config.json", r#"{ "chat_template": "b" }"#);
    scratch.write("chat_template.jinja", "w0 {% if add_generation_prompt %}w1{% endif %}\n");
    assert_eq!(ids(""), [4, 5]);
}

#[test]
fn llama_cpp_gives_the_figures_of_the_onnx_twin_and_another_vocabulary_is_refused() {
    let program = concat!(env!("CARGO_MANIFEST_DIR"), "/plugins/llama-cpp/build/plugin");
    if !std::path::Path::new(program).exists() {
        return skip("the plugin for llama.cpp is not built; scripts/test.sh builds it");
    }
    let Some((scratch, expected)) = small(with_runtime()) else { return };
    scratch.write("plugins/llama.toml", format!("command = ['{program}']\nformats = ['.gguf']"));
    scratch.run(&["plugin", "check", "llama", "mixing.gguf"]).exits(0).says("decoding");
    let ran = scratch.run_plan(&model(CORPUS, "gguf = 'b.gguf'\nother = 'other.gguf'")).exits(2);
    let arm = ran.arm("gguf@plugin:llama");
    agrees(&arm, &expected);
    assert!(
        arm["runtime"].as_str().unwrap().starts_with("llama.cpp ggml") && number(&arm["next_token"]["ratio"]) > 0.0,
        "{arm}"
    );
    assert!(ran.arm("other@plugin:llama")["error"].as_str().unwrap().contains("token 30 is \"w27\" to it"));
    scratch.run(&["compare", "b.gguf"]).exits(2).says("needs the task `generation`");
}

#[test]
fn a_phone_holds_the_logits_against_each_other_itself() {
    let Some(agent) = built("agents/android/x86_64/benchctl") else { return };
    let Some((scratch, expected)) = small(python().and_then(|_| with_rig())) else { return };
    scratch.device_with("one", 0, [&agent, &runtime()], "");
    scratch.write("plan.toml", format!("{QUICK}{}", model(CORPUS, "")));
    agrees(&scratch.run(&["run", "plan.toml", "--device", "one", "--json"]).exits(0).arm("b@cpu"), &expected);
}
