//! A plan as it is written. The comments on its fields are the descriptions in the JSON Schema.

use std::ops::RangeInclusive;

use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde_json::json;

use super::frames::FrameKeys;
use super::require;
use super::scorer::ScoreKeys;
use crate::analysis::choice::Goal;
use crate::document::{NumberOrList, Table, TextOr, schema_for};
use crate::onnx::Quantization;
use crate::runtime::wgsl::keys::Axes;
use crate::task::{KINDS, all_keys};
use crate::wire::{Backend, Layout, Optimization, Residence};

/// Beyond this, an arm that takes half the time would be called equivalent.
pub const MAX_MARGIN: f64 = 0.5;

/// More threads than any machine has cores is a slip, and can exhaust the system.
pub(crate) const THREADS: RangeInclusive<i64> = 1..=1024;

/// With fewer passes, the first timed ones still pay for allocation and cold caches.
pub(crate) const WARMUP: RangeInclusive<i64> = 5..=10_000;

/// Which variants of which models to compare, and what is required of them.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "benchctl plan", extend("required" = ["models"]))]
pub(crate) struct Plan {
    /// The question that the plan asks, shown in results and reports.
    pub title: Option<String>,
    /// Each variant runs on those of these that read its files. Default: the CPU of each file's own runtime.
    #[schemars(extend("items" = { "anyOf": [{ "enum": Backend::names() }, { "pattern": "^plugin:" }] }))]
    pub backends: Option<Vec<String>>,
    /// The GPU for webgpu and wgpu: "high-performance" (the default), "low-power", or part of its name.
    pub adapter: Option<String>,
    /// Options of execution providers, by backend.
    #[serde(default)]
    #[schemars(schema_with = "providers_schema", skip_serializing)]
    pub providers: IndexMap<String, toml::Table>,
    /// Where to run: "local", or the names of device files or serials of phones. Default: ["local"].
    pub devices: Option<Vec<String>>,
    /// How to measure.
    pub protocol: Option<Table<Protocol>>,
    /// Adds the frame-budget test: what each arm costs the frame thread of a paced loop.
    pub frames: Option<Table<FrameKeys>>,
    /// The models, by name. Each is its own comparison and its own ledger entry.
    pub models: Option<IndexMap<String, Table<Model>>>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Protocol {
    /// Ratios within this fraction of 1 are equivalent. Default: 0.02.
    #[schemars(extend("exclusiveMinimum" = 0, "maximum" = MAX_MARGIN))]
    pub margin: Option<f64>,
    /// Go on until each interval is within this fraction of its ratio, such as 0.05. Default: off.
    #[schemars(extend("exclusiveMinimum" = 0, "maximum" = MAX_MARGIN))]
    pub precision: Option<f64>,
    /// Threads for each variant that does not set its own. A list gives one comparison for each. Default: 1.
    #[schemars(range(min = *THREADS.start(), max = *THREADS.end()), inner(range(min = *THREADS.start(), max = *THREADS.end())))]
    pub threads: Option<NumberOrList>,
    /// Untimed passes after each load. Default: 8, or fewer if they last half a second.
    #[schemars(range(min = *WARMUP.start(), max = *WARMUP.end()))]
    pub warmup: Option<i64>,
    /// Idle time before every pass, such as "100ms", for a model that runs only now and then. Default: none.
    #[schemars(with = "Option<String>")]
    pub pause: Option<toml::Value>,
    /// The longest time spent timing each model on each device. Default: "5m".
    #[schemars(with = "Option<String>")]
    pub time_limit: Option<toml::Value>,
    /// A load or pass that takes longer fails its arm. Default: "5m".
    #[schemars(with = "Option<String>")]
    pub step_timeout: Option<toml::Value>,
    /// Fixes the order of execution and generated inputs. Default: a new one for each run.
    pub seed: Option<u64>,
}

/// The keys that every model may have. Any other belongs to the tasks that list it.
pub(crate) const COMMON_KEYS: &[&str] =
    &["task", "baseline", "inputs", "require", "choose", "budget", "score", "variants"];

#[derive(Debug, Deserialize, JsonSchema)]
#[schemars(transform = add_task_keys, extend("additionalProperties" = false, "anyOf" = [{ "required": ["variants"] }, { "required": ["log"] }]))]
pub(crate) struct Model {
    /// In place of variants, for an app that times itself: how to read its log.
    pub log: Option<Table<Log>>,
    /// How inputs are read and outputs are scored. Default: "tensors".
    #[schemars(extend("enum" = KINDS.iter().map(|kind| kind.name).collect::<Vec<_>>()))]
    pub task: Option<String>,
    /// The variant, or the arm (variant@backend), that the others are compared with. Needed with more than one variant.
    pub baseline: Option<String>,
    /// A file, a glob or a folder, or a list of them, relative to the plan. "random" says that made-up inputs will do.
    pub inputs: Option<TextOr<Vec<String>>>,
    /// Bounds that every arm but the baseline must meet. Time, size and memory are ratios to the baseline.
    #[serde(default)]
    #[schemars(schema_with = "require_schema", skip_serializing)]
    pub require: toml::Table,
    /// What the arm to ship should be best at. With it, an arm that loses fails nothing.
    pub choose: Option<Goal>,
    /// Absolute limits that every arm must meet to be chosen.
    pub budget: Option<Table<Budget>>,
    /// Your own measure of quality: a command that turns each arm's outputs into figures.
    pub score: Option<Table<ScoreKeys>>,
    /// The variants, by name: each a path or hf:OWNER/REPO[@REVISION]/FILE, or a table with options.
    pub variants: Option<IndexMap<String, TextOr<Table<Variant>>>>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Log {
    /// A regular expression for a line with one pass's time, with the groups `arm` and one of `s`, `ms`, `us`, `ns`.
    pub pattern: String,
    /// A regular expression for an earlier line that names the arm, with the group `arm`. `pattern` then has none.
    pub arm_pattern: Option<String>,
    /// A regular expression for the line that ends a launch.
    pub done: String,
    /// How many times to launch the app. Default: 10, and up to 80 while an arm is unresolved.
    #[schemars(range(min = 1, max = 80))]
    pub launches: Option<i64>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Variant {
    /// The model's file: a path relative to the plan, or hf:OWNER/REPO[@REVISION]/FILE.
    pub path: Option<String>,
    /// For speech: the encoder's ONNX file.
    pub encoder: Option<String>,
    /// For speech or generation, in place of `path`: the decoder's ONNX file, merged or not.
    pub decoder: Option<String>,
    /// For an unmerged decoder: the file for the steps after the first.
    pub decoder_with_past: Option<String>,
    /// In place of files: another variant of this model, whose files and options this one starts from.
    pub from: Option<String>,
    /// Run a quantized copy of the files.
    pub quantize: Option<Quantization>,
    /// With `quantize`: the nodes that stay fp32, by name. `*` stands for any characters.
    pub keep: Option<TextOr<Vec<String>>>,
    /// For "int8-static": files, as for `inputs`, that show the ranges of the model's values.
    pub calibration: Option<TextOr<Vec<String>>>,
    /// Take only so many of the inputs in `calibration`, always the same ones. Default: all.
    #[schemars(range(min = 1))]
    pub calibration_count: Option<i64>,
    /// Threads for this variant. Default: those of the protocol.
    #[schemars(with = "Option<i64>", range(min = *THREADS.start(), max = *THREADS.end()))]
    pub threads: Option<NumberOrList>,
    /// A version of its runtime, such as "1.23.2", or the path of a library. Default: the pinned one.
    pub runtime: Option<String>,
    /// The order of its images' axes, where their shapes do not show it.
    pub layout: Option<Layout>,
    /// How far ONNX Runtime rewrites the graph when it loads it. Default: "all".
    pub optimization: Option<Optimization>,
    /// Treat denormal numbers as zero, on x86 CPUs. Default: false.
    pub flush_denormals: Option<bool>,
    /// ONNX Runtime's session config entries, LiteRT's `signature`, or a plugin's options.
    #[serde(default)]
    #[schemars(schema_with = "config_schema", skip_serializing)]
    pub config: toml::Table,
    /// Options of execution providers, by backend, over those of the plan.
    #[serde(default)]
    #[schemars(schema_with = "providers_schema", skip_serializing)]
    pub providers: IndexMap<String, toml::Table>,
    /// For speech and generation on a GPU: where the key-value cache stays between steps. Default: "host".
    pub kv_cache: Option<Residence>,
    /// For a kernel: its invocations, in place of the model's.
    pub invocations: Option<Axes>,
    /// For a kernel: its workgroups, in place of the model's.
    pub workgroups: Option<Axes>,
    /// For a kernel: its @compute function, in place of the model's.
    pub entry: Option<String>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Budget {
    /// The median pass, such as "16ms".
    #[schemars(with = "Option<String>")]
    pub time: Option<toml::Value>,
    /// The median load, such as "500ms".
    #[schemars(with = "Option<String>")]
    pub load: Option<toml::Value>,
    /// All of a variant's files, such as "30MB".
    #[schemars(with = "Option<String>")]
    pub size: Option<toml::Value>,
    /// The peak memory of an arm on a CPU, such as "200MB".
    #[schemars(with = "Option<String>")]
    pub memory: Option<toml::Value>,
    /// For speech and generation: the time to the first token.
    #[schemars(with = "Option<String>")]
    pub first_token: Option<toml::Value>,
    /// For speech and generation: the time for each later token.
    #[schemars(with = "Option<String>")]
    pub next_token: Option<toml::Value>,
}

fn require_schema(_: &mut SchemaGenerator) -> Schema {
    let keys = KINDS.iter().flat_map(|kind| require::keys(kind, &[]));
    let types = |subject| if require::is_yes_or_no(subject) { json!(["number", "boolean"]) } else { json!("number") };
    let mut properties: serde_json::Map<_, _> =
        keys.map(|(key, subject, _)| (key, json!({ "type": types(subject) }))).collect();
    let [least, most] = require::CONFIDENCES;
    properties.insert(require::CONFIDENCE.into(), json!({ "type": "number", "minimum": least, "maximum": most }));
    json_schema!({ "type": "object", "propertyNames": { "pattern": "_(min|max)$|^confidence$" }, "properties": properties })
}

fn providers_schema(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({ "type": "object", "propertyNames": { "enum": Backend::names() }, "additionalProperties": config_schema(generator) })
}

fn config_schema(_: &mut SchemaGenerator) -> Schema {
    json_schema!({ "type": "object", "additionalProperties": { "type": ["string", "number", "boolean", "object"] } })
}

pub fn schema() -> serde_json::Value {
    schema_for::<Plan>()
}

fn add_task_keys(model: &mut Schema) {
    if let Some(properties) = model.get_mut("properties").and_then(|properties| properties.as_object_mut()) {
        properties.extend(all_keys().map(|key| (key.name().to_owned(), key.schema())));
    }
}
