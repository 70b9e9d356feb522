//! Weight quantization, as a command and in plans, and files that other tools quantized.

use std::fs;
use std::path::Path;

use benchctl::assets::{Source, Store};
use benchctl::onnx::Quantization;
use benchctl::plan::Plan;
use benchctl::progress::Progress;
use benchctl::wire::{DType, Hash, Optimization};
use prost::Message;
use serde_json::Value;

use crate::support::graphs::{Attr, Builder, add, matmul_chain, random, tensor};
use crate::support::{self, QUICK, Ran, Scratch, finding, number, with_runtime};

const KINDS: [&str; 2] = ["weights-f16", "weights-u8"];
const MINILM: [&str; 2] = ["hf:Xenova/all-MiniLM-L6-v2/onnx/model.onnx", "hf:Xenova/all-MiniLM-L6-v2/tokenizer.json"];

fn quantize(home: &Scratch, model: &str, kind: &str, output: &str) -> Ran {
    home.run(&["quantize", model, "--to", kind, "-o", output, "--json"])
}

/// The weights that were quantized, once `onnx.checker` and numpy's formula agree with the file.
#[track_caller]
fn checked(source: &Path, quantized: &Path, kind: &str) -> Option<Vec<String>> {
    let output = support::python()?.arg("tests/python/check_quantized.py").args([source, quantized]).arg(kind).output();
    Some(serde_json::from_value(Ran::from(output.unwrap()).exits(0).json()).unwrap())
}

/// Runs a plan with a cache of its own.
fn run_plan(home: &Scratch, plan: &str) -> Ran {
    home.write("plan.toml", format!("{plan}\n{QUICK}"));
    let runtime = Store::new(Progress::silent()).unwrap().runtime().unwrap();
    let mut command = home.command(&["run", "plan.toml", "--json"]);
    command.env("BENCHCTL_CACHE", home.path("cache")).env("ORT_DYLIB_PATH", runtime).output().unwrap().into()
}

/// `y = x · w`, for 64 by 64 weights.
fn layer() -> Builder {
    let ports = Builder::new().input("x", DType::F32, "1, 64").output("y", DType::F32, "1, 64");
    ports.initializer("w", &random(&[64, 64], 1.0, 1)).node("MatMul", &["x", "w"], &["y"])
}

fn cached(home: &Scratch, source: &str, kind: &str) -> std::path::PathBuf {
    let pattern = home.path(&format!("cache/quantized/{source}-{kind}-*/model.onnx"));
    glob::glob(pattern.to_str().unwrap()).unwrap().next().unwrap().unwrap()
}

#[test]
fn minilm_is_a_half_and_a_quarter_of_the_size_and_its_weights_are_the_formulas() {
    let Some(home) = support::with_hub(&MINILM) else { return };
    home.write("inputs/sentences.txt", include_str!("../../bench-plans/inputs/sentences.txt"));
    let ran = run_plan(&home, include_str!("../../bench-plans/minilm-weights.toml")).exits(0);
    let source = Store::new(Progress::silent()).unwrap().fetch(&Source::parse(MINILM[0], Path::new("")).unwrap());
    for (arm, kind, size, cosine) in [("f16", KINDS[0], 0.5, 0.99999), ("u8", KINDS[1], 0.25, 0.95)] {
        let arm = ran.arm(arm);
        assert!((number(&arm["size_ratio"]) - size).abs() < 0.01, "{arm}");
        assert!((cosine..1.0).contains(&number(&arm["accuracy"]["cosine_min"])), "{arm}");
        let copy = cached(&home, arm["source_hash"].as_str().unwrap(), kind);
        let Some(weights) = checked(source.as_ref().unwrap(), &copy, kind) else { return };
        // Three embedding tables, and six matrices in each of six layers.
        assert_eq!(weights.len(), 39);
    }
}

#[test]
fn weights_are_found_in_every_place_and_the_model_computes_the_same() {
    let Some(home) = with_runtime() else { return };
    let square = |seed| random(&[8, 8], 1.0, seed);
    let branch = |name: &str| Builder::new().output(name, DType::F32, "1, 8");
    let then = branch("t").node("MatMul", &["h4", "outer"], &["t"]);
    let otherwise = branch("e").initializer("inner", &square(1)).node("MatMul", &["h4", "inner"], &["e"]);
    let model = Builder::new()
        .input("x", DType::F32, "1, 8")
        .input("shared", DType::F32, "8, 8")
        .initializer("shared", &square(2))
        .initializer("outer", &square(3))
        .initializer("turned", &square(4))
        .initializer("zeros", &tensor(DType::F32, &[8], [0.0; 8]))
        .initializer("shared_u8", &random(&[8], 1.0, 5))
        .initializer("empty", &tensor(DType::F32, &[8, 0], []))
        .initializer("yes", &tensor(DType::Bool, &[], [1.0]))
        .node("Constant", &[], &["constant"])
        .attr("value", Attr::Tensor(square(6)))
        .node("Gemm", &["x", "shared", "zeros"], &["shared_Cast"])
        .node("MatMul", &["shared_Cast", "shared"], &["h1"])
        .node("Add", &["h1", "shared_u8"], &["h2"])
        .node("MatMul", &["h2", "constant"], &["h3"])
        .node("Transpose", &["turned"], &["back"])
        .node("MatMul", &["h3", "back"], &["h4"])
        .node("MatMul", &["x", "empty"], &["unused"])
        .node("If", &["yes"], &["y"])
        .attr("then_branch", Attr::Graph(then))
        .attr("else_branch", Attr::Graph(otherwise))
        .output("y", DType::F32, "1, 8");
    let source = home.write("m.onnx", model.bytes());
    for kind in KINDS {
        assert_eq!(quantize(&home, "m.onnx", kind, &format!("{kind}.onnx")).exits(0).json()["tensors"], 6);
        let Some(weights) = checked(&source, &home.path(&format!("{kind}.onnx")), kind) else { return };
        assert_eq!(weights, ["constant", "inner", "outer", "shared", "turned", "zeros"]);
    }
    let variants = "a = 'm.onnx'\nf16 = 'weights-f16.onnx'\nu8 = 'weights-u8.onnx'";
    home.run_plan(&format!(
        "[models.m]\nbaseline = 'a'\ninputs = 'random'\nrequire.cosine_min = 0.99\n[models.m.variants]\n{variants}"
    ))
    .exits(0);
}

#[test]
fn old_models_keep_their_versions_and_list_their_weights_as_inputs() {
    let home = Scratch::new();
    for opset in [5, 6, 7] {
        let mut model = layer().input("w", DType::F32, "64, 64").opset("", opset).proto();
        model.ir_version = Some(3);
        // As exporters of that time wrote weights.
        let weights = &mut model.graph.as_mut().unwrap().initializer[0];
        let raw = weights.raw_data.take().unwrap();
        weights.float_data = raw.as_chunks().0.iter().map(|&word| f32::from_le_bytes(word)).collect();
        let source = home.write("m.onnx", model.encode_to_vec());
        quantize(&home, "m.onnx", KINDS[1], "q.onnx").exits(0);
        let Some(weights) = checked(&source, &home.path("q.onnx"), KINDS[1]) else { return };
        assert_eq!(weights, ["w"]);
    }
}

#[test]
fn external_data_is_read_and_written_and_the_input_is_never_overwritten() {
    let home = Scratch::new();
    let two = layer().initializer("v", &random(&[64, 17], 1.0, 2)).node("MatMul", &["x", "v"], &["z"]);
    let (model, data) = two.initializer("other", &random(&[300], 1.0, 3)).bytes_with_external("q.onnx.data");
    let source = home.write("m.onnx", &model);
    home.write("q.onnx.data", &data);
    let external = |output| home.run(&["quantize", "m.onnx", "--to", KINDS[1], "-o", output, "--external-data"]);
    for output in ["m.onnx", "./q.onnx.data", "new/../m.onnx", "q.onnx"] {
        external(output).exits(2).says("is part of the input");
    }
    external("new").exits(2).says("is a folder");
    assert_eq!((fs::read(&source).unwrap(), fs::read(home.path("q.onnx.data")).unwrap()), (model, data));
    assert_eq!(fs::read_dir(home.root()).unwrap().count(), 3, "a refusal leaves no file behind");

    external("out/e.onnx").exits(0).says("e.onnx.data with 2 tensors");
    assert!(fs::metadata(home.path("out/e.onnx")).unwrap().len() < 1024);
    assert_eq!(quantize(&home, "m.onnx", KINDS[1], "one/i.onnx").exits(0).json()["files"].as_array().unwrap().len(), 1);
    for output in ["out/e.onnx", "one/i.onnx"] {
        let Some(weights) = checked(&source, &home.path(output), KINDS[1]) else { return };
        assert_eq!(weights, ["v", "w"]);
    }
}

#[test]
fn tables_of_ids_or_of_scales_stay_exact() {
    let home = Scratch::new();
    let table = |model: Builder, name: &str| {
        let model = model.initializer(name, &tensor(DType::F32, &[2], [1.0, 2.0]));
        model.node("Gather", &[name, "at"], &[&format!("some_{name}")])
    };
    let model = table(table(layer(), "ids"), "scales").node("Resize", &["y", "", "some_scales"], &["large"]);
    home.write("m.onnx", model.node("Cast", &["some_ids"], &["whole"]).attr("to", Attr::dtype(DType::I64)).bytes());
    let ran = quantize(&home, "m.onnx", KINDS[1], "q.onnx").exits(0).says("must be exact");
    assert_eq!(ran.json()["left"], serde_json::json!(["ids", "scales"]));
}

#[test]
fn what_cannot_be_quantized_is_named_and_never_copied() {
    let home = Scratch::new();
    let masked = layer().initializer("mask", &tensor(DType::F32, &[2], [0.0, f64::NEG_INFINITY]));
    home.write("masked.onnx", masked.node("Gather", &["mask", "x"], &["z"]).bytes());
    let ran = quantize(&home, "masked.onnx", KINDS[1], "once.onnx").exits(0).says("the weight \"mask\" stays fp32");
    assert_eq!(ran.json()["left"][0], "mask");

    let mut short = layer().proto();
    short.graph.as_mut().unwrap().initializer[0].dims = vec![64, i64::MAX];
    home.write("short.onnx", short.encode_to_vec());
    home.write("add.onnx", add(1.0));
    home.write("text.onnx", "Not found");
    for (model, words) in [
        ("add.onnx", "add.onnx: there is nothing to quantize"),
        ("once.onnx", "nothing to quantize: the weight \"mask\""),
        ("short.onnx", "do not fill its shape"),
        ("text.onnx", "is text"),
    ] {
        quantize(&home, model, KINDS[1], "q.onnx").exits(2).says(words);
        assert!(!home.path("q.onnx").exists());
    }
}

#[test]
fn a_plans_copy_is_cached_by_content_and_its_entry_says_where_it_came_from() {
    let Some(home) = with_runtime() else { return };
    let plan =
        home.model("m", "", &[("fp32", matmul_chain(2, 64))]) + "u8 = { from = 'fp32', quantize = 'weights-u8' }\n";
    let ran = run_plan(&home, &plan).exits(0);
    let (arm, source) = (&home.entries()[0]["arms"][1], &ran.arm("fp32")["hash"]);
    assert_eq!((&arm["from"], &arm["quantize"], &arm["source_hash"]), (&"fp32".into(), &KINDS[1].into(), source));
    let no_faster = arm["verdict"] != "faster";
    assert!(arm["verdict"] == "unresolved" || finding(arm, "memory-only-win").is_some() == no_faster, "{arm}");
    assert!(home.read("reports/measurements.md").contains("quantized by benchctl to weights-u8"));

    let copy = cached(&home, source.as_str().unwrap(), "weights-u8");
    assert_eq!(arm["hash"], Hash::of(&fs::read(&copy).unwrap()).as_str());
    let made = || fs::metadata(&copy).unwrap().modified().unwrap();
    let first = made();
    run_plan(&home, &plan).exits(0);
    assert_eq!(made(), first);

    fs::write(&copy, matmul_chain(1, 64)).unwrap();
    assert_eq!(run_plan(&home, &plan).exits(0).arm("u8")["hash"], arm["hash"]);

    home.write("fp32.onnx", add(1.0));
    let failed = run_plan(&home, &plan).exits(2).arm("u8");
    assert!(failed["error"].as_str().unwrap().starts_with("fp32.onnx: there is nothing to quantize"), "{failed}");
}

#[test]
fn a_variant_takes_what_it_does_not_set_from_another() {
    let parse = |variants: &str| {
        let text = format!("[models.m]\nbaseline = 'a'\n[models.m.variants]\n{variants}");
        Plan::parse(&text, "p.toml", Path::new(""), "plugins".as_ref())
    };
    let plan = parse(
        "c = { from = 'b', config = { y = 3 } }\n\
         a = { path = 'a.onnx', threads = 2, optimization = 'basic', config = { x = 1, y = 2 } }\n\
         b = { from = 'a', quantize = 'weights-f16', threads = 4 }",
    );
    let c = &plan.unwrap().models[0].arms[1];
    assert_eq!((&*c.variant, &*c.file.written, c.quantize), ("c", "a.onnx", Some(Quantization::WeightsF16)));
    assert_eq!((c.options.threads, c.options.optimization), (4, Optimization::Basic));
    assert_eq!(format!("{:?}", c.options.config), r#"{"x": "1", "y": "3"}"#);
    for (variants, words) in [
        ("a = { from = 'b' }\nb = { from = 'a' }", "circle: a → b → a"),
        ("a = { from = 'a' }", "circle: a → a"),
        ("a = { from = 'fp23' }\nfp32 = 'x'", "did you mean `fp32`?"),
        ("a = 'x'\nb = { from = 'a', path = 'y' }", "not both"),
        ("a = { path = 'x', quantize = 'weights-u8' }\nb = { from = 'a', quantize = 'weights-f16' }", "already"),
        ("a = { path = 'x', quantize = 'weights-i8' }", "expected one of `weights-f16`, `weights-u8`"),
    ] {
        let error = format!("{:#}", parse(variants).unwrap_err());
        assert!(error.contains(words) && error.contains("p.toml:"), "{error}");
    }
}

#[test]
fn files_quantized_by_other_tools_are_ordinary_variants() {
    let Some(home) = with_runtime() else { return };
    // Whole numbers from -8 to 7, which every format holds exactly.
    let weight = |row: usize, column: usize| ((row * 7 + column * column + row * column) % 16) as f64 - 8.0;
    let weights = |dtype| tensor(dtype, &[32, 32], (0..1024).map(|at| weight(at / 32, at % 32)));
    let nibbles =
        (0..512).map(|at| (weight(at % 16 * 2, at / 16) + 8.0) + (weight(at % 16 * 2 + 1, at / 16) + 8.0) * 16.0);
    let ports = |dtype| Builder::new().input("x", dtype, "1, 32").output("y", dtype, "1, 32");
    let plain = |dtype| ports(dtype).initializer("w", &weights(dtype)).node("MatMul", &["x", "w"], &["y"]).bytes();
    let int8 = || ports(DType::F32).initializer("q", &weights(DType::I8));
    let qdq = int8()
        .initializer("one", &tensor(DType::F32, &[], [1.0]))
        .initializer("step", &tensor(DType::F32, &[], [0.03]))
        .initializer("middle", &tensor(DType::U8, &[], [128.0]))
        .node("QuantizeLinear", &["x", "step", "middle"], &["xq"])
        .node("DequantizeLinear", &["xq", "step", "middle"], &["xd"])
        .node("DequantizeLinear", &["q", "one"], &["w"])
        .node("MatMul", &["xd", "w"], &["y"]);
    let dynamic = int8()
        .node("DynamicQuantizeLinear", &["x"], &["xq", "step", "middle"])
        .node("MatMulInteger", &["xq", "q", "middle"], &["sums"])
        .node("Cast", &["sums"], &["wide"])
        .attr("to", Attr::dtype(DType::F32))
        .node("Mul", &["wide", "step"], &["y"]);
    let four = ports(DType::F32)
        .opset("com.microsoft", 1)
        .initializer("q", &tensor(DType::U8, &[32, 1, 16], nibbles))
        .initializer("scales", &tensor(DType::F32, &[32, 1], [1.0; 32]))
        .node("com.microsoft.MatMulNBits", &["x", "q", "scales"], &["y"]);
    let sizes = [("K", 32), ("N", 32), ("bits", 4), ("block_size", 32)];
    let four = sizes.into_iter().fold(four, |model, (name, size)| model.attr(name, Attr::Int(size)));
    let lookup = |dtype| {
        let ports = Builder::new().input("ids", dtype, "4").output("y", DType::F32, "4, 32");
        ports.initializer("w", &weights(DType::F32)).node("Gather", &["w", "ids"], &["y"]).bytes()
    };
    let variants = [
        ("fp32", plain(DType::F32)),
        ("fp16", plain(DType::F16)),
        ("qdq", qdq.bytes()),
        ("dynamic", dynamic.bytes()),
        ("four", four.bytes()),
    ];
    let plan = home.model("m", "inputs = 'random'\nrequire.cosine_min = 0.99", &variants)
        + &home.model("ids", "", &[("i64", lookup(DType::I64)), ("i32", lookup(DType::I32))]);
    let ran = home.run_plan(&plan).exits(0);
    assert!(number(&ran.arm("fp16")["accuracy"]["max_abs_diff"]) > 0.0);
    assert_eq!(ran.arm("i32")["accuracy"]["identical"], Value::Bool(true));
}
