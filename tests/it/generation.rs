//! Task `generation`, on a decoder whose next token is looked up from the sum of all tokens so far.
//!
//! Real GPT-2 needs an export with PyTorch, so no test runs it. To check by hand, export `distilbert/distilgpt2` with
//! `optimum-cli export onnx --task text-generation-with-past`. "The quick brown fox" should go on with the text of the
//! tokens 274, 389, 257, 2219, 6504, 287, 262, 4295, 11, 290, 389, 1690, 1043, 287, 262 and 4295.

use benchctl::wire::DType::{Bool, F32, I64};
use serde_json::json;

use crate::support::graphs::{Attr, Builder, tensor};
use crate::support::{Ran, Scratch, finding, number, with_gpu, with_runtime};

const WORDS: [&str; 8] = ["</s>", "a", "b", "c", "d", "e", "f", "g"];
const PAST: &str = "past_key_values.0.key";
const PRESENT: &str = "present.0.key";

/// By the sum modulo 8. From "a" it goes on with 2, 4, 5 and 0, the stop token.
const NEXT: [usize; 8] = [1, 2, 3, 4, 0, 6, 7, 5];

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Cached,
    Merged,
    /// Gives a cache but takes none: the first half of an unmerged pair.
    First,
}

fn decoder(next: [usize; 8], form: Form, logit: f64) -> Vec<u8> {
    let table = next.iter().flat_map(|&next| (0..8).map(move |token| if token == next { logit } else { 0.0 }));
    let mut model = Builder::new()
        .input("input_ids", I64, "batch, length")
        .initializer("table", &tensor(F32, &[8, 8], table))
        .initializer("column", &tensor(I64, &[4], [1.0, 1.0, -1.0, 1.0]))
        .initializer("cell", &tensor(I64, &[2], [1.0, 1.0]))
        .initializer("eight", &tensor(I64, &[], [8.0]))
        .node("Cast", &["input_ids"], &["floats"])
        .attr("to", Attr::dtype(F32))
        .node("Reshape", &["floats", "column"], &["new"]);
    model = match form {
        Form::First => model.node("Identity", &["new"], &[PRESENT]),
        _ => model
            .input(PAST, F32, "batch, 1, past, 1")
            .node("Concat", &[PAST, "new"], &[PRESENT])
            .attr("axis", Attr::Int(2)),
    };
    if form == Form::Merged {
        model = model.input("use_cache_branch", Bool, "1");
    }
    model
        .node("ReduceSum", &[PRESENT], &["sum"])
        .node("Cast", &["sum"], &["whole"])
        .attr("to", Attr::dtype(I64))
        .node("Mod", &["whole", "eight"], &["rest"])
        .node("Reshape", &["rest", "cell"], &["row"])
        .node("Gather", &["table", "row"], &["logits"])
        .output("logits", F32, "batch, 1, 8")
        .output(PRESENT, F32, "batch, 1, total, 1")
        .bytes()
}

/// Gives these logits at every step.
fn constant(logits: [f64; 8]) -> Vec<u8> {
    (Builder::new().input("input_ids", I64, "batch, length"))
        .initializer("always", &tensor(F32, &[1, 1, 8], logits))
        .node("Identity", &["always"], &["logits"])
        .output("logits", F32, "1, 1, 8")
        .bytes()
}

fn scratch(prompts: &str) -> Option<Scratch> {
    let scratch = with_runtime()?;
    let vocab: serde_json::Map<_, _> = WORDS.iter().zip(0..).map(|(word, id)| ((*word).into(), json!(id))).collect();
    let model = json!({ "type": "WordLevel", "vocab": vocab, "unk_token": "g" });
    scratch.write("tokenizer.json", json!({ "model": model, "pre_tokenizer": { "type": "Whitespace" } }).to_string());
    scratch.write("prompts.txt", prompts);
    Some(scratch)
}

fn run(scratch: &Scratch, keys: &str, variants: &[(&str, Vec<u8>)], more: &str) -> Ran {
    let keys = format!("task = \"generation\"\ninputs = \"prompts.txt\"\n{keys}");
    scratch.run_plan(&(scratch.model("m", &keys, variants) + more))
}

fn choices(arm: &serde_json::Value) -> serde_json::Value {
    json!(["top1_agreement", "first_divergence", "transcripts"].map(|name| &arm["accuracy"][name]))
}

#[test]
fn a_wrong_choice_is_counted_once_and_fails_its_requirement() {
    let Some(scratch) = scratch("a\n") else { return };
    let mut broken = NEXT;
    broken[7] = 1;
    let variants = [("good", decoder(NEXT, Form::Cached, 1.0)), ("broken", decoder(broken, Form::Cached, 1.0))];
    let ran = run(&scratch, "require = { top1_agreement_min = 0.9, first_divergence_min = 2 }", &variants, "").exits(1);
    let arm = ran.arm("broken@cpu");
    // The third choice is wrong, and the fourth is right only if the arm went on with the baseline's third.
    assert_eq!(choices(&arm), json!([0.75, 2, ["b d a"]]));
    // One of the four steps swaps two tokens, with chances of e and 1 in e + 7.
    let kl = (1_f64.exp() - 1.0) / (1_f64.exp() + 7.0) / 4.0;
    assert!((number(&arm["accuracy"]["kl_mean"]) - kl).abs() < 1e-6, "{arm}");
    assert_eq!(ran.arm("good@cpu")["accuracy"]["transcripts"], json!(["b d e </s>"]));
    assert_eq!((&arm["requirements"][0]["holds"], &arm["requirements"][1]["holds"]), (&json!(false), &json!(true)));
    assert_eq!(finding(&arm, "accuracy-loss").unwrap()["worst_input"], "prompts.txt line 1");
    assert!(number(&arm["first_token"]["ratio"]) > 0.0 && number(&arm["next_token"]["ratio"]) > 0.0);
}

#[test]
fn merged_unmerged_and_cacheless_decoders_choose_the_same_tokens() {
    let Some(scratch) = scratch("a\nb c\ne f g a\n") else { return };
    let variants = [("cached", Form::Cached), ("merged", Form::Merged), ("alone", Form::First)];
    let variants = variants.map(|(name, form)| (name, decoder(NEXT, form, 1.0)));
    let pair = "pair = { decoder = \"alone.onnx\", decoder_with_past = \"cached.onnx\" }\n";
    let ran = run(&scratch, "max_tokens = 6", &variants, pair).exits(0);
    for name in ["merged@cpu", "alone@cpu", "pair@cpu"] {
        let arm = ran.arm(name);
        assert!(arm["accuracy"]["top1_agreement"] == 1.0 && arm["accuracy"]["first_divergence"] == 6, "{arm}");
        assert_eq!(finding(&arm, "no-cache").is_some(), name == "alone@cpu");
    }
    assert!(number(&ran.arm("pair@cpu")["size_ratio"]) > 1.5);
}

#[test]
fn an_arm_that_would_stop_at_once_is_still_timed_on_all_the_baselines_tokens() {
    let Some(scratch) = scratch("a\n") else { return };
    let variants = [("talks", decoder([1; 8], Form::Cached, 1.0)), ("stops", decoder([0; 8], Form::Cached, 1.0))];
    let arm = run(&scratch, "max_tokens = 50", &variants, "").exits(0).arm("stops@cpu");
    assert_eq!(choices(&arm), json!([0.0, 0, ["</s>"]]));
    // Left to itself it would have no later token.
    assert!(arm["next_token"].is_object(), "{arm}");
}

#[test]
fn nan_logits_and_a_baseline_that_says_nothing_pass_no_requirement() {
    let Some(scratch) = scratch("d\n") else { return };
    let variants = [("good", 1.0), ("same", 2.0), ("nan", f64::NAN)]
        .map(|(name, logit)| (name, decoder(NEXT, Form::Cached, logit)));
    let ran = run(&scratch, "require = { top1_agreement_min = 0.1 }", &variants, "").exits(1);
    for (name, code) in [("same@cpu", "nothing-to-compare"), ("nan@cpu", "non-finite-output")] {
        let arm = ran.arm(name);
        assert!(finding(&arm, code).is_some() && arm["accuracy"]["top1_agreement"].is_null(), "{arm}");
    }
}

#[test]
fn a_prompt_too_long_for_the_model_is_named_before_anything_runs() {
    let Some(scratch) = scratch("a\na b c d e f\n") else { return };
    scratch.write("config.json", r#"{ "n_positions": 8 }"#);
    let ran = run(&scratch, "max_tokens = 4", &[("good", decoder(NEXT, Form::Cached, 1.0))], "").exits(2);
    assert!(!ran.says("prompts.txt line 2: its 6 tokens").stderr.contains("measuring"));
}

#[test]
fn the_models_own_rules_of_decoding_are_followed_or_refused() {
    let Some(scratch) = scratch("a\n") else { return };
    // Left alone, it says "a" for ever. Every other token's logit is 0, and the first of those is the stop token.
    let variants = [("m", decoder([1; 8], Form::Cached, 1.0))];
    let run = |config: &str| {
        scratch.write("generation_config.json", config);
        run(&scratch, "max_tokens = 3", &variants, "")
    };
    for (config, text) in [
        (r#"{ "do_sample": true, "repetition_penalty": 1.0, "min_length": 0, "bad_words_ids": [] }"#, "a a a"),
        (r#"{ "eos_token_id": [7, 1] }"#, "a"),
        (r#"{ "eos_token_id": 1, "min_new_tokens": 2 }"#, "</s> </s> a"),
        (r#"{ "suppress_tokens": [0], "begin_suppress_tokens": [1] }"#, "b a a"),
        (r#"{ "bad_words_ids": [[1]] }"#, "</s>"),
        (r#"{ "no_repeat_ngram_size": 2 }"#, "a </s>"),
    ] {
        assert_eq!(run(config).exits(0).arm("m")["accuracy"]["transcripts"], json!([text]), "{config}");
    }
    run(r#"{ "sequence_bias": [[[1], -9.0]] }"#).exits(2).says("generation_config.json sets `sequence_bias`");
    run(r#"{ "eos_token_id": "</s>" }"#).exits(2).says("in `eos_token_id` is not a token's id");
}

#[test]
fn a_repetition_penalty_lowers_the_tokens_that_are_in_the_text() {
    let Some(scratch) = scratch("a\n") else { return };
    scratch.write("generation_config.json", r#"{ "repetition_penalty": 2.0 }"#);
    let ran = run(&scratch, "max_tokens = 3", &[("m", constant([-9.0, 4.0, 3.0, 2.5, 0.0, 0.0, 0.0, 0.0]))], "");
    assert_eq!(ran.exits(0).arm("m")["accuracy"]["transcripts"], json!(["b c a"]));
}

#[test]
fn the_tokenizers_config_gives_the_first_and_the_last_token() {
    let Some(scratch) = scratch("a\n") else { return };
    let variants = [("m", decoder(NEXT, Form::Cached, 1.0))];
    run(&scratch, "", &variants, "").exits(0).says("stop tokens = [0] (a guess)");
    scratch.write(
        "tokenizer_config.json",
        r#"{ "add_bos_token": true, "bos_token": { "content": "a" }, "eos_token": "g" }"#,
    );
    // "d" follows a sum of 3, which is "a b", and "g" the sums of 6 alone.
    scratch.write("prompts.txt", "b\na b\ne\n");
    let ran = run(&scratch, "max_tokens = 2", &variants, "").exits(0);
    assert_eq!(ran.arm("m")["accuracy"]["transcripts"], json!(["d e", "d e", "g"]));
}

#[test]
fn a_logit_that_is_not_finite_is_seen_though_its_token_is_not_chosen() {
    let Some(scratch) = scratch("a\n") else { return };
    scratch.write("generation_config.json", r#"{ "suppress_tokens": [7] }"#);
    let with = |sixth, seventh| constant([0.0, 1.0, 0.0, 0.0, 0.0, f64::NEG_INFINITY, sixth, seventh]);
    let variants = [
        ("masks", with(0.0, 0.0)),
        ("same", with(0.5, f64::NEG_INFINITY)),
        ("nan", with(0.0, f64::NAN)),
        ("over", with(0.0, f64::INFINITY)),
        ("under", with(f64::NEG_INFINITY, 0.0)),
    ];
    let ran = run(&scratch, "max_tokens = 2\nrequire.top1_agreement_min = 1", &variants, "").exits(1);
    assert_eq!(ran.arm("same")["accuracy"]["top1_agreement"], 1.0);
    for name in ["nan", "over", "under"] {
        assert!(finding(&ran.arm(name), "non-finite-output").is_some(), "{}", ran.arm(name));
    }
}

#[test]
fn a_pair_of_columns_is_no_prompt() {
    let Some(scratch) = scratch("") else { return };
    scratch.write("pairs.csv", "query,passage\na,b\n");
    let keys = "task = 'generation'\ninputs = 'pairs.csv'\ncolumn = ['query', 'passage']";
    let plan = scratch.model("m", keys, &[("m", decoder(NEXT, Form::Cached, 1.0))]);
    scratch.run_plan(&plan).exits(2).says("takes one text at a time");
}

#[test]
fn on_a_gpu_the_cache_has_its_share_and_may_stay_there() {
    let Some((mut scratch, gpu)) = scratch("a\nb c\n").zip(with_gpu()) else { return };
    scratch.env = gpu.env;
    let keys = "task = \"generation\"\ninputs = \"prompts.txt\"\nmax_tokens = 6";
    let model = scratch.model("m", keys, &[("host", decoder(NEXT, Form::Cached, 1.0))]);
    let stays = "stays = { from = \"host\", kv_cache = \"device\" }\n";
    scratch
        .write("plan.toml", format!("backends = [\"cpu\", \"webgpu\"]\nprotocol.time_limit = \"1ms\"\n{model}{stays}"));
    let ran = scratch.run(&["run", "plan.toml", "--json"]).exits(0);
    let (host, stays) = (ran.arm("host@webgpu"), ran.arm("stays@webgpu"));
    assert!(host["accuracy"]["top1_agreement"] == 1.0 && stays["accuracy"]["top1_agreement"] == 1.0, "{stays}");
    // On a noisy machine the shares can miss an ordinary pass, and are then withheld.
    let withheld = |arm: &serde_json::Value| finding(arm, "shares-do-not-add-up").is_some();
    assert!(
        withheld(&host) || number(&host["shares"]["kv_cache"]) > 0.0 && finding(&host, "kv-round-trip").is_some(),
        "{host}"
    );
    assert!((withheld(&stays) || stays["shares"].is_object()) && finding(&stays, "kv-round-trip").is_none(), "{stays}");
}
