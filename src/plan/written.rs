//! A plan as it is written. The comments on its fields are the descriptions in the JSON Schema.

use indexmap::IndexMap;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde_json::json;

use super::frames::FrameKeys;
use super::settings::{MAX_MARGIN, THREADS, WARMUP};
use super::{ImageKeys, require};
use crate::document::{NumberOrList, Table, TextOr};
use crate::onnx::Quantization;
use crate::runtime::wgsl::keys::Axes;
use crate::task::KINDS;
use crate::task::boxes::Boxes;
use crate::task::embedding::Pooling;
use crate::wire::{Backend, Optimization, Residence};

/// Which variants of which models to compare, and what is required of them.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "benchctl plan", extend("required" = ["models"]))]
pub struct Plan {
    /// The question that the plan asks, shown in results and reports.
    pub title: Option<String>,
    /// Every variant runs on each of these. Default: ["cpu"], or ["wgpu"] for kernels.
    #[schemars(extend("items" = { "enum": Backend::names() }))]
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
pub struct Protocol {
    /// Ratios within this fraction of 1 are equivalent. Default: 0.02.
    #[schemars(extend("exclusiveMinimum" = 0, "maximum" = MAX_MARGIN))]
    pub margin: Option<f64>,
    /// Threads for each variant that does not set its own. A list gives one comparison for each. Default: 1.
    #[schemars(range(min = *THREADS.start(), max = *THREADS.end()), inner(range(min = *THREADS.start(), max = *THREADS.end())))]
    pub threads: Option<NumberOrList>,
    /// Untimed passes after each load. Default: 8.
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

/// The keys that every model may have. Any other field of [`Model`] is only for the tasks that list it.
pub const COMMON_KEYS: &[&str] = &["task", "baseline", "inputs", "require", "variants"];

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("anyOf" = [{ "required": ["variants"] }, { "required": ["log"] }]))]
pub struct Model {
    /// In place of variants, for an app that times itself: how to read its log.
    pub log: Option<Table<super::logged::Written>>,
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
    /// Sizes of free dimensions, by name, or as "input:axis" where one has no name. A list gives one comparison for each.
    pub dims: Option<IndexMap<String, NumberOrList>>,
    /// Inputs that are set to a constant, by name. A single value fills the input's shape.
    #[serde(default)]
    #[schemars(schema_with = "feed_schema", skip_serializing)]
    pub feed: toml::Table,
    /// The new samples in each step of a stream.
    #[schemars(range(min = 1))]
    pub chunk: Option<i64>,
    /// How many earlier samples come before each chunk.
    #[schemars(range(min = 0))]
    pub context: Option<i64>,
    /// The state that a stream carries, as { OUTPUT = "INPUT" }. Default: guessed from the model's names.
    pub state: Option<IndexMap<String, String>>,
    /// The sample rate that the model hears, in Hz. Default: the fed `sr`, else 16000.
    pub rate: Option<i64>,
    /// A tokenizer.json, as a path or as hf:OWNER/REPO[@REVISION]/FILE.
    pub tokenizer: Option<String>,
    /// How the vectors of a text's tokens become one vector.
    pub pooling: Option<Pooling>,
    /// The output to score, where the model has several.
    pub output: Option<String>,
    /// The CSV column that holds the text, or the images' paths. Two columns are a pair of texts, as for a reranker.
    pub column: Option<TextOr<Vec<String>>>,
    /// The CSV column that holds the labels.
    pub label_column: Option<String>,
    /// Added to each label's number: 1 where the model's first score is a background class, -1 where labels count from 1.
    pub label_offset: Option<i64>,
    /// How images become tensors: a table, or the name of a preprocessor_config.json.
    pub image: Option<TextOr<Table<ImageKeys>>>,
    /// How a detector's outputs hold its boxes. Default: what the model's files, shapes and values show.
    pub boxes: Option<Boxes>,
    /// For "yolov5", "yolov8" and "yolox": a box is dropped if its IoU with a better one of its class is over this. Default: 0.7.
    #[schemars(extend("exclusiveMinimum" = 0, "exclusiveMaximum" = 1))]
    pub nms_iou: Option<f64>,
    /// A box, a mask's pixel or an output of one score means yes above this. Default: 0.25 for YOLO, else 0.5.
    pub threshold: Option<f64>,
    /// The language that is spoken, as a code. Default: the one in generation_config.json, else what the baseline detects.
    pub language: Option<String>,
    /// The most tokens to decode. Default: 32 for generation, and the model's limit for speech.
    #[schemars(range(min = 1))]
    pub max_tokens: Option<i64>,
    /// A kernel's buffers by their variables' names, each like "f32[3, height, width]" or "inout u32[n]".
    pub bindings: Option<IndexMap<String, String>>,
    /// A kernel's invocations along x, y and z. Each shader gets enough workgroups to cover them.
    pub invocations: Option<Axes>,
    /// In place of `invocations`: a kernel's workgroups along x, y and z.
    pub workgroups: Option<Axes>,
    /// The @compute function to run, where a shader has several.
    pub entry: Option<String>,
    /// The variants, by name: each a path or hf:OWNER/REPO[@REVISION]/FILE, or a table with options.
    pub variants: Option<IndexMap<String, TextOr<Table<Variant>>>>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Variant {
    /// The ONNX or WGSL file: a path relative to the plan, or hf:OWNER/REPO[@REVISION]/FILE.
    pub path: Option<String>,
    /// For speech: the encoder's ONNX file.
    pub encoder: Option<String>,
    /// For speech or generation, in place of `path`: the decoder's ONNX file, merged or not.
    pub decoder: Option<String>,
    /// For an unmerged decoder: the file for the steps after the first.
    pub decoder_with_past: Option<String>,
    /// In place of files: another variant of this model, whose files and options this one starts from.
    pub from: Option<String>,
    /// Run a copy of the files with their weights stored small.
    pub quantize: Option<Quantization>,
    /// Threads for this variant. Default: those of the protocol.
    #[schemars(with = "Option<i64>", range(min = *THREADS.start(), max = *THREADS.end()))]
    pub threads: Option<NumberOrList>,
    /// How far ONNX Runtime rewrites the graph when it loads it. Default: "all".
    pub optimization: Option<Optimization>,
    /// Treat denormal numbers as zero, on x86 CPUs. Default: false.
    pub flush_denormals: Option<bool>,
    /// ONNX Runtime's session config entries. True and false stand for "1" and "0".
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

fn require_schema(_: &mut SchemaGenerator) -> Schema {
    let keys = KINDS.iter().flat_map(|kind| require::keys(kind));
    let types = |subject| if require::is_yes_or_no(subject) { json!(["number", "boolean"]) } else { json!("number") };
    let properties: serde_json::Map<_, _> =
        keys.map(|(key, subject, _)| (key, json!({ "type": types(subject) }))).collect();
    json_schema!({ "type": "object", "properties": properties, "additionalProperties": false })
}

fn feed_schema(_: &mut SchemaGenerator) -> Schema {
    json_schema!({ "type": "object", "additionalProperties": { "type": ["number", "boolean", "array"] } })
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

/// A JSON Schema in the draft that TOML editors read.
pub fn schema_for<T: JsonSchema>() -> serde_json::Value {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    settings.with_transform(RecursiveTransform(drop_null)).into_generator().into_root_schema_for::<T>().to_value()
}

/// TOML has no null, so an editor should not offer one.
fn drop_null(schema: &mut Schema) {
    for (keyword, null) in [("type", json!("null")), ("enum", json!(null)), ("anyOf", json!({ "type": "null" }))] {
        if let Some(choices) = schema.get_mut(keyword).and_then(|value| value.as_array_mut()) {
            choices.retain(|choice| *choice != null);
        }
    }
}
