//! `benchctl scan` on files and folders.

use benchctl::plan::Plan;
use benchctl::wire::DType;
use prost::Message;
use serde_json::{Value, json};

use crate::support::graphs::{self, Builder, random};
use crate::support::{Scratch, finding, number};

fn offline() -> Scratch {
    let mut home = Scratch::new();
    home.env.push(("HF_HUB_OFFLINE".into(), "1".into()));
    home
}

fn scan(home: &Scratch, args: &[&str], status: i32) -> Value {
    home.run(&[&["scan", "--json"], args].concat()).exits(status).json()["candidates"][0].clone()
}

fn layer() -> Builder {
    (Builder::new().input("x", DType::F32, "1, 64").output("y", DType::F32, "1, 64"))
        .initializer("w", &random(&[64, 64], 1.0, 1))
        .node("MatMul", &["x", "w"], &["y"])
}

#[test]
fn size_is_held_against_the_budget_and_foretells_quantization() {
    let home = offline();
    home.write("m.onnx", graphs::matmul_chain(4, 256));
    let size = scan(&home, &["m.onnx", "--budget", "0.6 MB"], 0)["size"].clone();
    assert_eq!((&size["within_budget"], &size["fits_inline"]), (&json!(false), &json!(true)));
    for (kind, key) in [("weights-f16", "f16_bytes"), ("weights-u8", "u8_bytes")] {
        let written = home.run(&["quantize", "m.onnx", "--to", kind, "-o", "q.onnx", "--json"]).exits(0).json();
        assert!((number(&written["bytes"]) / number(&size[key]) - 1.0).abs() < 0.01);
    }
    home.run(&["scan", "m.onnx", "--budget", "600kb"])
        .exits(0)
        .says("over the budget of 600 kB")
        .says("(within the budget)");
    home.run(&["scan", "m.onnx", "--budget", "150"]).exits(2).says("with its unit");
}

#[test]
fn sixteen_bit_numbers_count_at_the_size_that_they_are_imported_at() {
    let home = offline();
    let halves = graphs::tensor(DType::F16, &[100, 100], [1.0; 10_000]);
    let model = Builder::new().initializer("w", &halves).initializer("bias", &halves);
    home.write("m.onnx", model.node("MatMul", &["x", "w"], &["h"]).node("Add", &["h", "bias"], &["y"]).bytes());
    let size = scan(&home, &["m.onnx", "--budget", "45kB"], 0)["size"].clone();
    let kilobytes = ["bytes", "widened_bytes", "f16_bytes", "u8_bytes"].map(|key| size[key].as_u64().unwrap() / 1000);
    assert_eq!((kilobytes, &size["within_budget"]), ([40, 80, 60, 50], &json!(false)));

    home.write("source/config.json", r#"{"model_type": "bert", "torch_dtype": "bfloat16"}"#);
    home.write("source/model.safetensors", [0; 40_000]);
    assert_eq!(scan(&home, &["source", "--budget", "45kB"], 1)["size"]["within_budget"], false);
}

#[test]
fn a_model_over_the_cap_is_fixable_only_if_half_fits() {
    let home = offline();
    for (rows, verdict) in [(750_000, "fixable"), (1_100_000, "not-fixable")] {
        let mut model = benchctl::onnx::proto::ModelProto::decode(&layer().bytes_with_external("w.bin").0[..]).unwrap();
        let weight = &mut model.graph.as_mut().unwrap().initializer[0];
        weight.dims = vec![rows, 1000];
        weight.external_data.retain(|entry| entry.key() != "length");
        home.write("m.onnx", model.encode_to_vec());
        let found = scan(&home, &["m.onnx"], 1);
        assert_eq!((&found["verdict"], &found["findings"][0]["code"]), (&json!(verdict), &json!("over-2gb")));
        assert!(finding(&found, "external-data").unwrap()["message"].as_str().unwrap().ends_with("w.bin is missing"));
        home.run(&["scan", "m.onnx", "--inline", "out.onnx"]).exits(2).says("over the cap");
    }
}

#[test]
fn inline_mends_external_data_and_stays_in_the_folder() {
    let home = offline();
    let (model, data) = layer().bytes_with_external("data/w.bin");
    home.write("é m/m.onnx", &model);
    home.write("é m/data/w.bin", &data);
    let found = scan(&home, &["é m"], 1);
    assert_eq!(found["size"]["bytes"], model.len() + data.len());
    assert_eq!(found["findings"][0]["command"], "benchctl scan 'é m/m.onnx' --inline inlined.onnx");
    assert_eq!(scan(&home, &["é m", "--inline", "out.onnx"], 0)["verdict"], "as-is");
    assert_eq!(std::fs::read(home.path("out.onnx")).unwrap(), layer().bytes());
    home.run(&["scan", "é m", "--inline", "é m/m.onnx"]).exits(2).says("never overwritten");

    home.write("secret.bin", &data);
    home.write("bad/up.onnx", layer().bytes_with_external("../secret.bin").0);
    home.run(&["scan", "bad/up.onnx", "--inline", "stolen.onnx"]).exits(2).says("outside the model's folder");
    #[cfg(unix)]
    {
        home.write("bad/link.onnx", layer().bytes_with_external("w.bin").0);
        std::os::unix::fs::symlink(home.path("secret.bin"), home.path("bad/w.bin")).unwrap();
        home.run(&["scan", "bad/link.onnx", "--inline", "stolen.onnx"]).exits(2).says("outside the model's folder");
    }
    assert!(!home.path("stolen.onnx").exists());
}

#[test]
fn a_bad_file_costs_only_itself() {
    let home = offline();
    let whole = layer().bytes();
    let mut absurd = layer().proto();
    absurd.graph.as_mut().unwrap().initializer[0].dims = vec![i64::MAX, i64::MAX];
    home.write("m/absurd.onnx", absurd.encode_to_vec());
    home.write("m/cut.onnx", &whole[..whole.len() / 2]);
    home.write("m/GOOD.ONNX", whole);
    let ran = home.run(&["scan", "m", "nowhere", "--json"]).exits(2).says("is truncated").says("more elements than");
    let json = ran.says("nowhere does not exist").json();
    assert_eq!((json["candidates"].as_array().unwrap().len(), json["errors"].as_array().unwrap().len()), (1, 3));
}

#[test]
fn the_card_the_licence_file_and_the_language_are_read_however_they_were_saved() {
    let home = offline();
    home.write("m/onnx/model.onnx", layer().bytes());
    assert_eq!(scan(&home, &["m"], 0)["licence"]["flags"], json!(["missing"]));
    let card =
        "\u{feff}---\r\nlicense: MIT\r\nbase_model: org/base\r\nlanguage:\r\n- no\r\n- pt-BR\r\n---\r\n# Title\r\n";
    home.write("m/README.md", card.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    home.write("m/License.txt", "GNU AFFERO GENERAL\nPUBLIC LICENSE\nVersion 3");
    for (language, claim) in [("NO", "claimed"), ("pt", "claimed"), ("de", "not-claimed")] {
        let found = scan(&home, &["m/onnx/model.onnx", "--language", language], 0);
        assert_eq!(found["licence"]["flags"], json!(["copyleft", "differs", "unseen"]));
        assert_eq!((&found["language"]["claim"], &found["language"]["proven"]), (&json!(claim), &json!(false)));
    }
    let ran = home.run(&["scan", "m", "--language", "pt"]).exits(0).says("unproven: the card claims pt");
    assert!(ran.says("not legal advice").stdout.rsplit("\n\n").next().unwrap().contains("parity with ONNX Runtime"));
}

#[test]
fn the_plan_for_a_language_is_a_valid_plan() {
    let home = offline();
    let text = Builder::new().input("input_ids", DType::I64, "1, n").output("logits", DType::F32, "1, 2");
    let speech = Builder::new().input("input_features", DType::F32, "1, 80, 3000").output("y", DType::F32, "1");
    for (model, task) in [(text, "classification"), (speech, "speech")] {
        home.write("encoder.onnx", model.bytes());
        let plan = scan(&home, &["encoder.onnx", "--language", "de"], 0)["language"]["plan"].clone();
        assert!(plan.as_str().unwrap().contains(task));
        Plan::load(&home.write("plan.toml", plan.as_str().unwrap()), "plugins".as_ref()).unwrap();
    }
}

#[test]
fn without_onnx_the_family_is_judged_from_its_configuration() {
    let home = offline();
    for (config, family, verdict) in [
        (r#"{"model_type": "llama"}"#, "decoder-only", "needs-source"),
        (r#"{"model_type": "whisper"}"#, "encoder-decoder", "needs-source"),
        (r#"{"model_type": "sam2"}"#, "SAM's image path", "needs-source"),
        (r#"{"model_type": "sam2_video"}"#, "SAM with video memory", "not-fixable"),
        (r#"{"model_type": "mamba2", "time_step_limit": [0.0, Infinity]}"#, "state-space", "not-fixable"),
        (
            r#"{"model_type": "new", "text_config": {"layer_types": ["linear_attention"]}}"#,
            "state-space",
            "not-fixable",
        ),
        (r#"{"model_type": "new", "architectures": ["NewForCausalLM"]}"#, "unknown", "needs-source"),
    ] {
        home.write("m/config.json", config);
        let found = scan(&home, &["m"], 1);
        assert!(found["family"]["name"].as_str().unwrap().starts_with(family), "{found}");
        assert!(found["verdict"] == verdict && finding(&found, "no-onnx").is_some(), "{found}");
    }
    home.write("m/config.json", "{");
    home.run(&["scan", "m"]).exits(2).says("config.json: it is not JSON");
}

#[test]
fn several_candidates_give_a_choice_and_the_plan_that_breaks_a_tie() {
    let home = offline();
    home.write("m/large.onnx", graphs::matmul_chain(3, 64));
    home.write("m/small.onnx", graphs::matmul_chain(2, 64));
    home.write("m/small_int8.onnx", layer().node("MatMulInteger", &["x"], &["z"]).bytes());
    home.write("m/z_head.onnx", layer().input("state", DType::F32, "1").node("GRU", &["x"], &["z"]).bytes());
    let json = home.run(&["scan", "m", "--json", "--save-plan", "plans/tie.toml"]).exits(1).json();
    let choice = &json["recommendation"];
    assert_eq!(
        [&choice["source"], &choice["tied"][0], &choice["parts"][0]],
        ["m/small.onnx", "m/large.onnx", "m/z_head.onnx"]
    );
    assert_eq!(choice["measurement"], "benchctl compare m/small.onnx m/large.onnx");
    assert!(json["candidates"][2]["findings"][0]["repair"].as_str().unwrap().contains("small.onnx beside it"));
    Plan::load(&home.path("plans/tie.toml"), "plugins".as_ref()).unwrap();
    assert!(home.read("plans/tie.toml").contains("large = \"../m/large.onnx\""));
    home.run(&["scan", "m", "--budget", "40kB"])
        .exits(1)
        .says("the next best is over the budget as it is")
        .says("verdict size licence source");
}
