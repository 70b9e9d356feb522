//! Plans: what they resolve to, and how each mistake is shown.

use std::path::Path;
use std::time::Duration;

use anyhow::anyhow;
use benchctl::analysis::metric;
use benchctl::analysis::require::{Bound, Subject};
use benchctl::assets::Source;
use benchctl::document::Place;
use benchctl::plan::{Arm, Draft, Plan};
use benchctl::progress::Interrupted;
use benchctl::task::embedding::Pooling;
use benchctl::wire::Optimization;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::support::Scratch;

const FULL: &str = r#"title = "Größe"
[protocol]
margin = 0.05
threads = 2
warmup = 5
pause = "20ms"
time_limit = "1m 30s"
seed = 7

[models.z]
task = "embedding"
baseline = "fp32@cpu"
inputs = ["b.txt", "a/*.txt"]
tokenizer = "hf:o/r/tokenizer.json"
pooling = "cls"
require = { cosine_min = 0.95, cosine_mean_min = 0.99, time_max = 1 }

[models.z.variants]
u8 = "u8.onnx"
int8 = { path = "q.onnx", threads = 4, optimization = "basic", config = { "a.b" = "x", a.c = true, n = 3 } }
fp32 = "f.onnx"

[models."a.1"]
dims = { batch = 2, "x:1" = 3 }
variants.only = "m.onnx"
"#;

fn parse(text: &str) -> anyhow::Result<Plan> {
    Plan::parse(text, "p.toml", Path::new("plans"), "plugins".as_ref())
}

fn strings(items: &[&str]) -> Vec<String> {
    items.iter().map(|item| item.to_string()).collect()
}

/// A sound plan with `top` on line 1, `protocol` on line 3, `model` on line 6 and `variant` on line 10.
fn with(top: &str, protocol: &str, model: &str, variant: &str) -> String {
    format!(
        "{top}\n[protocol]\n{protocol}\n[models.m]\nbaseline = 'fp32'\n{model}\n\
         [models.m.variants]\nfp32 = 'a.onnx'\nint8 = 'b.onnx'\n{variant}\n"
    )
}

#[track_caller]
fn refused(text: &str, at: &str, words: &str) {
    let error = format!("{:#}", parse(text).expect_err(text));
    assert!(error.contains(words) && error.contains(&format!("p.toml:{at}")), "no `{words}` at {at} in:\n{error}");
}

#[test]
fn a_plan_resolves_in_the_order_written_with_the_baseline_first() {
    let plan = parse(FULL).unwrap();
    let protocol = &plan.protocol;
    assert_eq!((protocol.margin, protocol.warmup, protocol.seed), (0.05, 5, Some(7)));
    assert_eq!((protocol.pause, protocol.time_limit), (Duration::from_millis(20), Duration::from_secs(90)));
    let [z, a] = &plan.models[..] else { panic!("{plan:?}") };
    assert_eq!(z.arms.iter().map(Arm::name).collect::<Vec<_>>(), ["fp32@cpu", "u8@cpu", "int8@cpu"]);
    assert_eq!(z.arms.iter().map(|arm| arm.options.threads).collect::<Vec<_>>(), [2, 2, 4]);
    assert_eq!(z.arms[0].file.source, Source::Path("plans/f.onnx".into()));
    assert_eq!(z.arms[2].options.optimization, Optimization::Basic);
    assert_eq!(format!("{:?}", z.arms[2].options.config), r#"{"a.b": "x", "a.c": "1", "n": "3"}"#);
    assert_eq!(
        (z.inputs[1].written.as_str(), z.keys.cloned(&benchctl::task::embedding::POOLING)),
        ("a/*.txt", Some(Pooling::Cls))
    );
    assert_eq!(
        z.require.iter().map(|r| (r.subject, r.bound, r.limit)).collect::<Vec<_>>(),
        [
            (Subject::Figure(metric::COSINE_MIN), Bound::Min, 0.95),
            (Subject::Figure(metric::COSINE_MEAN), Bound::Min, 0.99),
            (Subject::Time, Bound::Max, 1.0)
        ]
    );
    assert_eq!((a.task.name, a.dims["x:1"]), ("tensors", 3));
    assert_eq!(
        plan.defaults,
        [
            r#"backends = ["cpu"]"#,
            r#"devices = ["local"]"#,
            r#"protocol.step_timeout = "5m""#,
            r#"models.z.variants.u8.optimization = "all""#,
            r#"models.z.variants.fp32.optimization = "all""#,
            r#"models."a.1".task = "tensors""#,
            r#"models."a.1".variants.only.optimization = "all""#,
            r#"models."a.1".baseline = "only""#,
        ]
    );
}

#[test]
fn keywords_take_any_letter_case_but_names_keep_theirs() {
    let plan = |spell: fn(&str) -> String| {
        let [backend, task, filter, recipe, level] =
            ["cpu", "classification", "bicubic", "weights-f16", "none"].map(spell);
        let text = format!(
            "backends = ['{backend}']\n[models.CPU]\ntask = '{task}'\ninputs = 'Photos'\nimage.filter = '{filter}'\n\
             baseline = 'None'\nvariants.None = 'A.onnx'\n\
             variants.b = {{ from = 'None', quantize = '{recipe}', optimization = '{level}' }}"
        );
        let model = parse(&text).unwrap().models.remove(0);
        let arms: Vec<_> = model.arms.iter().map(|arm| (arm.name(), arm.quantize, arm.options.clone())).collect();
        (model.name, model.task.name, arms)
    };
    let shouted = plan(str::to_uppercase);
    assert_eq!(shouted, plan(str::to_owned));
    assert_eq!((&*shouted.0, &*shouted.2[0].0), ("CPU", "None@cpu"));
}

#[test]
fn a_mistake_shows_its_line() {
    let error = parse(&with("", "treads = 2", "", "")).unwrap_err().to_string();
    assert_eq!(
        error,
        "unknown key `treads`; did you mean `threads`?\n --> p.toml:3:1\n  |\n3 | treads = 2\n  | ^^^^^^"
    );
}

#[test]
fn mistakes_at_the_top_and_in_the_protocol() {
    for (line, words) in [
        ("backend = ['cpu']", "did you mean `backends`?"),
        ("backends = ['cpus']", "did you mean `cpu`?"),
        ("backends = 'cpu'", "expected a sequence"),
        ("backends = []", "names no backend"),
        ("backends = ['cpu', 'cpu']", "listed twice"),
        ("devices = ['local', 'local']", "listed twice"),
        ("margin = 0.1", "it belongs in [protocol]"),
        ("title = “x”", "not valid TOML"),
        ("title\u{a0}= 'x'", "not valid TOML"),
    ] {
        refused(&with(line, "", "", ""), "1:", words);
    }
    for (line, words) in [
        ("margin = nan", "above 0"),
        ("margin = 0", "above 0"),
        ("margin = 2", "2% is 0.02"),
        ("margin = 0,02", "not valid TOML"),
        ("threads = 0", "from 1 to 1024"),
        ("threads = 1.5", "expected a whole number"),
        ("warmup = 4", "from 5 to"),
        ("seed = -1", "expected u64"),
        ("time_limit = 30", r#""30s""#),
        ("time_limit = 5m", "not valid TOML"),
        ("time_limit = '0s'", "longer than zero"),
        ("step_timeout = '5M'", "at most 7 days"),
        ("pause = '-1s'", "must be a duration"),
        ("title = 'x'", "at the top of the file"),
    ] {
        refused(&with("", line, "", ""), "3:", words);
    }
}

#[test]
fn mistakes_in_a_model_and_its_variants() {
    for (line, words) in [
        ("task = 'embeddings'", "did you mean `embedding`?"),
        ("tokenizer = 't.json'", "`tensors` does not take `tokenizer`; it is for the task `embedding`"),
        ("pooling = 'mean'", "it is for the task `embedding`"),
        ("dims = { batch = 0 }", "`batch` must be from 1"),
        ("inputs = []", "empty list"),
        ("inputs = ['a', '']", "name is empty"),
        ("require = { max_abs_diff = 1 }", "did you mean `max_abs_diff_max`?"),
        ("require = { identical = true }", "did you mean `identical_min`?"),
        ("require = { cosine_min_min = 1 }", "did you mean `cosine_min`?"),
        ("require = { cosine_mean_min = 1 }", "needs the task `embedding`"),
        ("require = { cosine_min = 95 }", "from -1 to 1"),
        ("require = { time_max = 0 }", "above 0"),
        ("require = { size_max = inf }", "above 0"),
        ("require = { memory_max = true }", "a ratio"),
        ("require = { max_abs_diff_max = nan }", "finite"),
    ] {
        refused(&with("", "", line, ""), "6:", words);
    }
    refused(&with("", "", "task = 'embedding'\nrequire.cosine_mean = 1", ""), "7:9", "`cosine_mean_min`?");
    for (line, words) in [
        ("'a@b' = 'c.onnx'", "cannot hold `@`"),
        (r#""a\u001b" = 'c.onnx'"#, "control characters"),
        ("v1.5 = 'c.onnx'", "goes between quotes"),
        ("c = { threads = 2 }", "`path` is missing"),
        ("c = { path = 'c', thread = 2 }", "did you mean `threads`?"),
        ("c = { path = 'c', optimization = 'extnded' }", "unknown value `extnded`"),
        ("c = { path = 'c', config = { a.b = 1, 'a.b' = 2 } }", "`a.b` is set twice"),
        ("c = { path = 'c', config = { a = [1] } }", "must be text"),
        ("c = ['c.onnx']", "expected a table"),
        ("c = 'hf:owner'", "hf:OWNER/REPO"),
        (r#"c = "C:\Users\c.onnx""#, "not valid TOML"),
        (r#"c = "models\new.onnx""#, "backslash"),
        ("int8 = 'c.onnx'", "duplicate key"),
        ("baseline = 'fp32'", "move it up"),
    ] {
        refused(&with("", "", "", line), "10:", words);
    }
}

#[test]
fn mistakes_of_omission() {
    let sound = with("", "", "", "");
    refused(&sound.replace("= 'fp32'", "= 'fp23'"), "5:12", "did you mean `fp32`?");
    refused(&sound.replace("= 'fp32'", "= 'int8@gpu'"), "5:12", "did you mean `int8@cpu`?");
    refused(&sound.replace("baseline = 'fp32'", ""), "4:", "needs `baseline`");
    refused("[models.m]\nvariants.a = 'a'\nrequire.time_max = 1", "3:", "would check nothing");
    refused("[models.m]", "1:", "no variants");
    refused("", " ", "no models");
}

#[test]
fn identical_takes_true_or_one() {
    for value in ["true", "1"] {
        let plan = parse(&with("", "", &format!("require.identical_min = {value}"), "")).unwrap();
        assert_eq!(plan.models[0].require[0].limit, 1.0);
    }
}

#[test]
fn limits_are_stated() {
    let numbered = |count, line: fn(usize) -> String| (0..count).map(line).collect::<String>();
    let variant = |n| format!("v{n} = 'a'\n");
    assert_eq!(parse(&with("", "", "", &numbered(254, variant))).unwrap().models[0].arms.len(), 256);
    refused(&with("", "", "", &numbered(255, variant)), "7:", "at most 256 arms");
    refused(&numbered(1001, |n| format!("models.m{n}.variants.a = 'a'\n")), "1001:", "at most 1000 models");
    for (depth, words) in [(20, "nested more than 16"), (100_000, "max recursion depth")] {
        refused(&format!("title = {}{}", "[".repeat(depth), "]".repeat(depth)), "1:", words);
    }
    let big = Scratch::new();
    let error = Plan::load(&big.write("big.toml", "#".repeat((1 << 20) + 1)), "plugins".as_ref()).unwrap_err();
    assert!(error.to_string().contains("over 1 MiB"), "{error}");
}

#[test]
fn every_way_of_saving_reads_the_same() {
    let scratch = Scratch::new();
    let read =
        |bytes: Vec<u8>| format!("{:?}", Plan::load(&scratch.write("p.toml", bytes), "plugins".as_ref()).unwrap());
    let windows = format!("\u{feff}{}", FULL.replace('\n', "\r\n"));
    let clean = read(FULL.into());
    assert_eq!(read(windows.encode_utf16().flat_map(u16::to_le_bytes).collect()), clean);
    assert_eq!(read(windows.encode_utf16().flat_map(u16::to_be_bytes).collect()), clean);
    assert_eq!(read(windows.into()), clean);
}

#[test]
fn blame_shows_the_whole_chain_once_and_lets_interruptions_pass() {
    let model = parse(FULL).unwrap().models.remove(0);
    let blamed = model.inputs[1].place.blame(anyhow!("cause").context("cannot read"));
    let shown = blamed.to_string();
    assert!(shown.starts_with("cannot read: cause\n") && shown.contains("p.toml:13:20"), "{shown}");
    assert_eq!(format!("{:#}", model.place.blame(blamed.context("z"))), format!("z: {shown}"));
    assert!(model.place.key("absent").blame(anyhow!("x")).to_string().contains("p.toml:10:"));
    assert!(model.place.blame(anyhow::Error::new(Interrupted).context("loading")).is::<Interrupted>());
    assert_eq!(Place::default().key("a").blame(anyhow!("x")).to_string(), "x");
}

#[test]
fn variants_are_named_by_stem() {
    let files = strings(&["a/model.onnx", "b/model.onnx", "model-1.onnx", "hf:o/r@v/q@8.onnx"]);
    let names: Vec<_> = Draft::name_variants(&files).into_iter().map(|(name, _)| name).collect();
    assert_eq!(names, ["model-2", "model-3", "model-1", "q_8"]);
}

#[test]
fn a_draft_is_written_with_paths_from_its_folder() {
    let draft = Draft {
        model: "v1.5".into(),
        variants: Draft::name_variants(&strings(&["./m/a b.onnx", "hf:o/r/q.onnx"])),
        inputs: strings(&["not/made/x.npy"]),
        dims: vec![("x:0".into(), vec![2])],
        threads: vec![2],
        ..Draft::default()
    };
    let expected = r#"[protocol]
threads = 2

[models."v1.5"]
baseline = "a b"
inputs = "x.npy"
dims = { "x:0" = 2 }

[models."v1.5".variants]
"a b" = "../../m/a b.onnx"
q = "hf:o/r/q.onnx"
"#;
    assert_eq!(draft.to_toml(Path::new("not/made")).unwrap(), expected);
    let plan = draft.resolve("plugins".as_ref()).unwrap();
    assert_eq!(plan.models[0].arms[0].file.source, Source::Path("./m/a b.onnx".into()));
    assert_eq!(plan.models[0].place.blame(anyhow!("x")).to_string(), "x");
    let error = Draft { task: Some("tensor".into()), ..draft }.resolve("plugins".as_ref()).unwrap_err();
    assert_eq!(error.to_string(), "unknown task `tensor`; did you mean `tensors`?");
}

#[test]
fn the_schema_describes_every_key() {
    let schema = Scratch::new().run(&["schema"]).exits(0).json();
    let model = &schema["properties"]["models"]["additionalProperties"];
    let variant = &model["properties"]["variants"]["additionalProperties"]["anyOf"][1];
    for table in [&schema, &schema["properties"]["protocol"], model, variant] {
        assert_eq!(table["additionalProperties"], false);
        for (key, property) in table["properties"].as_object().unwrap() {
            assert!(property["description"].is_string(), "{key}");
        }
    }
    assert_eq!(model["properties"]["chunk"]["minimum"], 1);
    assert!(model["properties"]["require"]["properties"]["max_abs_diff_max"].is_object());
}

#[test]
fn the_examples_in_the_manual_are_plans() {
    let blocks: Vec<_> = include_str!("../../docs/plans.md").split("```toml").skip(1).collect();
    assert!(!blocks.is_empty());
    for block in blocks {
        parse(block.split("```").next().unwrap()).unwrap();
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_name_survives_a_draft(title in "(?s)x.{0,20}", name in "[a'\"\\\\.#=é][^@\\p{Cc}]{0,12}") {
        let variants = vec![(name.clone(), "a.onnx".to_owned())];
        let draft = Draft { title: Some(title.clone()), model: name.clone(), variants, ..Draft::default() };
        let plan = parse(&draft.to_toml(Path::new(".")).unwrap()).unwrap();
        prop_assert_eq!((plan.title, &plan.models[0].name, &plan.models[0].arms[0].variant), (Some(title), &name, &name));
    }

    #[test]
    fn any_damage_is_refused_with_a_place(at in 0..FULL.len(), cut in 0..9_usize, text in "[\\[\\]{}\"'=.,\n\\\\é日\u{1}\t]{0,3}") {
        let mut damaged = FULL.to_owned();
        damaged.replace_range(FULL.floor_char_boundary(at)..FULL.ceil_char_boundary(at + cut), &text);
        if let Err(error) = parse(&damaged) {
            prop_assert!(error.to_string().contains("p.toml:"), "{}", error);
        }
    }
}

/// The lines that the mistakes point at.
fn lines_of(error: &str) -> Vec<usize> {
    error.split("p.toml:").skip(1).map(|rest| rest.split(':').next().unwrap().parse().unwrap()).collect()
}

#[test]
fn every_mistake_is_reported_at_once_in_the_order_of_the_file() {
    let scratch = Scratch::new();
    scratch.write("a.onnx", "never read");
    let plan = [
        "titel = 'x'",
        "backends = ['cpu', 'cpuu']",
        "[protocol]",
        "margin = 2",
        "warmup = 'many'",
        "time_limit = 5",
        "[models.m]",
        "task = 'embedding'",
        "baseline = 'fp23'",
        "inputs = 'absent.txt'",
        "pooling = 'meen'",
        "require.cosine_mn = 0.9",
        "require.time_max = -1",
        "budget.size = 30",
        "variants.fp32 = 'a.onnx'",
        "variants.int8.path = 'b.onnx'",
        "variants.int8.threads = 0",
        "[models.n]",
        "task = 'clasification'",
        "require = { top1_drop_max = 0.02, size_max = 'half' }",
        "variants.only = 'c.onnx'",
    ];
    scratch.write("p.toml", plan.join("\n"));
    for command in ["check", "run", "tune"] {
        let flags = if command == "tune" { &["-o", "out"][..] } else { &[] };
        let ran = scratch.run(&[&[command, "p.toml"], flags].concat()).exits(2).says("there are 16 mistakes");
        assert_eq!(lines_of(&ran.stderr), [1, 2, 4, 5, 6, 9, 10, 11, 12, 13, 14, 16, 17, 19, 20, 21], "{}", ran.stderr);
    }
}

#[test]
fn one_mistake_does_not_show_as_several() {
    let sound = "backends = ['webgpu']\nadapter = 'low-power'\nframes = { fps = 30 }\n[models.m]\ntask = 'embedding'\n\
                 baseline = 'fp32'\npooling = 'cls'\ninputs = 'a.txt'\nchoose = 'accuracy'\n\
                 score = { command = ['x'], figures = { cer = 'lower' } }\n\
                 require = { cer_max = 0.1, cosine_min = 0.9, frame_worst_max = 0.5 }\n\
                 [models.m.variants]\nfp32 = { path = 'a.onnx' }\nint8 = { from = 'fp32', quantize = 'fp16', keep = 'n' }\n";
    let parse = |text: &str| Plan::parse(text, "p.toml", Path::new("."), "plugins".as_ref());
    parse(sound).unwrap();
    let slips = [
        ("backends", "backend"),
        ("'webgpu'", "'web'"),
        ("['webgpu']", "3"),
        ("frames =", "frame ="),
        ("task", "tsk"),
        ("'embedding'", "'embeding'"),
        ("'embedding'", "1"),
        ("baseline", "baselin"),
        ("baseline = 'fp32'", "baseline = 32"),
        ("inputs", "input"),
        ("score", "scores"),
        ("'lower'", "'less'"),
        ("command", "comand"),
        ("m.variants", "m.variant"),
        ("path", "pth"),
        ("{ path = 'a.onnx' }", "7"),
        ("from", "form"),
        ("quantize", "quantise"),
        ("'fp16'", "'fp15'"),
    ];
    for (right, wrong) in slips {
        let error = format!("{:#}", parse(&sound.replacen(right, wrong, 1)).unwrap_err());
        assert!(lines_of(&error).len() == 1 && !error.contains("mistakes"), "{wrong}:\n{error}");
    }
}
