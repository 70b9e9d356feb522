//! The task `kernel` and the backend `wgpu`, on the software driver: structure and rules, never speed.

use serde_json::json;

use crate::support::{Ran, Scratch, finding, number, with_gpu};

const KEYS: &str = "dims.n = 100\nbindings = { x = \"f32[n]\", y = \"f32[n]\" }\ninvocations = \"n\"\n";
const DOUBLE: &str = "y[i] = x[i] * 2.0;";

/// `body` stands on line 6.
fn shader(size: &str, body: &str) -> String {
    format!(
        "@group(0) @binding(0) var<storage, read> x: array<f32>;\n\
         @group(0) @binding(1) var<storage, read_write> y: array<f32>;\n\
         @compute @workgroup_size({size})\n\
         fn main(@builtin(global_invocation_id) id: vec3<u32>) {{\n\
         let i = id.x; if i >= 100u {{ return; }}\n{body}\n}}\n"
    )
}

/// The first variant is the baseline. `more` goes after the variants.
fn run(scratch: &Scratch, keys: &str, variants: &[(&str, String)], more: &str) -> Ran {
    let mut plan =
        format!("[models.k]\ntask = \"kernel\"\nbaseline = \"{}\"\n{keys}\n[models.k.variants]\n", variants[0].0);
    for (name, text) in variants {
        scratch.write(&format!("{name}.wgsl"), text);
        plan += &format!("{name} = \"{name}.wgsl\"\n");
    }
    scratch.run_plan(&(plan + more))
}

#[test]
fn the_example_agrees_with_itself_and_has_shares_and_an_adapter() {
    let Some(scratch) = with_gpu() else { return };
    scratch.write("kernels/softmax-naive.wgsl", include_str!("../../bench-plans/kernels/softmax-naive.wgsl"));
    let by_row = format!("\u{feff}{}", include_str!("../../bench-plans/kernels/softmax-by-row.wgsl"));
    let utf16: Vec<u8> = by_row.replace('\n', "\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect();
    scratch.write("kernels/softmax-by-row.wgsl", utf16);
    let plan = include_str!("../../bench-plans/kernel.toml").split_once('\n').unwrap().1.replace("2048", "[8, 65]");
    let ran = scratch.run_plan(&plan).exits(0);
    let arm = ran.arm("by-row@wgpu");
    assert!(finding(&arm, "software-gpu").is_some() && finding(&arm, "nothing-to-compare").is_none(), "{arm}");
    if let Some(shares) = crate::webgpu::shares(&arm) {
        assert!(["upload", "compute", "readback", "timestamps"].iter().all(|key| number(&shares[key]) > 0.0));
    }
    let entries = scratch.entries();
    let entry = entries.iter().find(|entry| entry["point"]["rows"] == 65).unwrap();
    assert_eq!(entry["arms"][0]["dispatch"], json!({ "entry": "main", "workgroups": [10, 9, 1] }));
    assert_eq!(entry["arms"][1]["dispatch"]["workgroups"], json!([2, 1, 1]));
    assert!(entry["environment"]["adapter"]["name"].as_str().unwrap().contains("llvmpipe"));
}

#[test]
fn wrong_kernels_fail_their_requirement_and_nothing_carries_over() {
    let Some(scratch) = with_gpu() else { return };
    let variants = [
        ("base", shader("64", DOUBLE)),
        ("adds", shader("8", "y[i] += x[i] * 2.0;")),
        ("moved", format!("override SIZE = 16u;\n{}", shader("SIZE", DOUBLE).replace("group(0)", "group(1)"))),
        ("wrong", shader("64", "y[i] = x[i] * 3.0;")),
        ("idle", shader("64", "")),
    ];
    let short = "short = { from = \"base\", workgroups = 1 }\n";
    let ran = run(&scratch, &format!("{KEYS}require.max_abs_diff_max = 0"), &variants, short).exits(1);
    for (name, right) in [("adds", true), ("moved", true), ("wrong", false), ("idle", false), ("short", false)] {
        let arm = ran.arm(name);
        assert!(arm["accuracy"]["identical"] == right && arm["requirements"][0]["holds"] == right, "{arm}");
    }
}

#[test]
fn struct_members_packed_bytes_and_buffers_changed_in_place_hold_the_right_values() {
    let Some(scratch) = with_gpu() else { return };
    let text = "struct P { count: u32, scale: vec2<f32> }
        @group(0) @binding(0) var<uniform> p: P;
        @group(0) @binding(1) var<storage, read> bytes: array<u32>;
        @group(0) @binding(2) var<storage, read_write> y: array<f32>;
        @compute @workgroup_size(1) fn real() { y[0] += f32(p.count) * p.scale.y + f32(bytes[0] >> 16u); }
        @compute @workgroup_size(1) fn known() { y[0] = 1000.0 + 7.0 * 0.5 + 30.0 + 0.25; }";
    let keys = "dims.n = 7\nworkgroups = 1\nentry = \"known\"\nbindings = { bytes = \"u8[3]\", y = \"inout f32[1]\" }\n\
                feed = { p = { count = \"n\", scale = [9, 0.5] }, bytes = [10, 20, 30], y = 1000 }";
    let ran = run(&scratch, keys, &[("known", text.into())], "real = { from = \"known\", entry = \"real\" }").exits(0);
    assert_eq!(number(&ran.arm("real")["accuracy"]["max_abs_diff"]), 0.25);
}

#[test]
fn limits_of_the_adapter_fail_their_own_arm() {
    let Some(scratch) = with_gpu() else { return };
    let large =
        format!("@group(0) @binding(2) var<storage, read_write> z: array<f32>;\n{}", shader("1", "z[0] = 1.0;"));
    let keys = KEYS.replace("{ x", "{ z = \"scratch f32[536870912]\", x");
    let variants = [("base", shader("64", DOUBLE)), ("wide", shader("4096", DOUBLE)), ("large", large)];
    let ran = run(&scratch, &keys, &variants, "many = { from = \"base\", workgroups = [1, 4000000000] }").exits(2);
    for (name, words) in [("wide", "4096"), ("large", "for a storage buffer"), ("many", "along each axis")] {
        assert!(ran.arm(name)["error"].as_str().unwrap().contains(words), "{}", ran.arm(name));
    }
    assert_eq!(ran.arm("base")["verdict"], "baseline");
}

#[test]
fn mistakes_are_shown_at_their_line_in_the_shader_or_the_plan() {
    let scratch = Scratch::new();
    let refused = |keys: &str, body: &str| run(&scratch, keys, &[("a", shader("64", body))], "").exits(2);
    refused(KEYS, "y[i] = z[i];").says("a.wgsl:6:8").says("6 | y[i] = z[i];");
    refused(KEYS, "x[i] = 1.0;").says("a.wgsl:6:");
    refused(&KEYS.replace("y =", "why ="), DOUBLE).says("`y` needs a type and a shape").says("a.wgsl:2:");
    refused(&KEYS.replace("x = \"f32", "x = \"u8"), DOUBLE).says("has it as f32, not u8").says("plan.toml:");
    refused(&KEYS.replace("dims.n", "dims.m"), DOUBLE).says("`n` is neither a whole number nor a name in `dims`");
    refused(&format!("{KEYS}dims.m = [1, 2]"), DOUBLE).says("nothing uses the dimension `m`");
    refused(&format!("{KEYS}entry = \"mian\""), DOUBLE).says("`main`");
    refused(&KEYS.replace("invocations", "#"), DOUBLE).says("a kernel needs `invocations`");
    let uniform = format!("@group(0) @binding(2) var<uniform> k: f32;\n{}", shader("1", "y[i] = k;"));
    run(&scratch, KEYS, &[("a", uniform)], "").exits(2).says("needs a value");
}

#[test]
fn kernels_need_a_plan_and_go_with_wgpu_alone() {
    let scratch = Scratch::new();
    scratch.run(&["compare", "a.wgsl", "b.wgsl"]).exits(2).says("Kernels need a plan");
    scratch.run(&["init", "a.wgsl"]).exits(2).says("Kernels need a plan");
    for (plan, words) in [
        ("backends = [\"cpu\"]\n[models.k]\ntask = \"kernel\"\nvariants.a = \"a.wgsl\"", "on `wgpu` alone"),
        ("backends = [\"wgpu\"]\n[models.k]\nvariants.a = \"a.onnx\"", "takes only the task `kernel`"),
        ("[models.k]\nvariants.a = { path = \"a.onnx\", workgroups = 1 }", "has no `workgroups`"),
        ("[models.k]\ntask = \"kernel\"\nvariants.a = { path = \"a.wgsl\", threads = 2 }", "has no `threads`"),
    ] {
        scratch.write("plan.toml", plan);
        scratch.run(&["check", "plan.toml"]).exits(2).says(words);
    }
}

#[test]
fn doctor_measures_floors_and_succeeds_without_an_adapter() {
    let Some(mut scratch) = with_gpu() else { return };
    let json = scratch.run(&["doctor", "--json"]).exits(0).json();
    let adapter = &json["gpu"]["adapters"][0];
    assert!(adapter["software"] == true && json["webgpu"]["path"].is_string(), "{json}");
    let floors = ["round_trip_ns", "upload_bytes_per_second", "readback_bytes_per_second"];
    assert!(floors.iter().all(|key| number(&adapter["floors"][key]) > 0.0));

    scratch.env.extend(["VK_ICD_FILENAMES", "VK_DRIVER_FILES"].map(|name| (name.into(), "none.json".into())));
    scratch.run(&["doctor"]).exits(0).says("no adapter was found");
    run(&scratch, KEYS, &[("a", shader("64", DOUBLE))], "").exits(2).says("there is no GPU adapter");
}
