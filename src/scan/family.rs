//! Judging a model that has no ONNX file yet, by its `config.json`.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::finding::{Code, Finding, Repair};
use super::repair::Repairs;
use super::rules::Rules;
use super::size::{self, Size};

#[derive(Deserialize)]
struct Table {
    families: Vec<Row>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Row {
    name: String,
    exportable: Option<bool>,
    /// Whether all of its weights go into one ONNX file.
    #[serde(default)]
    one_file: bool,
    advice: String,
    types: Vec<String>,
    #[serde(default)]
    marks: Vec<String>,
    /// The flags with which optimum-cli exports it, if it does.
    optimum: Option<Vec<String>>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Family {
    pub name: String,
    pub model_type: Option<String>,
    /// `None` for an unknown family.
    exportable: Option<bool>,
}

impl Row {
    fn matches(&self, config: &Value) -> bool {
        let kind = model_type(config).map(|kind| kind.to_lowercase());
        let layers = |mark: &str| config["layer_types"].as_array().is_some_and(|all| all.iter().any(|one| one == mark));
        kind.is_some_and(|kind| self.types.contains(&kind))
            || self.marks.iter().any(|mark| !config[mark].is_null() || layers(mark))
    }
}

fn model_type(config: &Value) -> Option<&str> {
    config["model_type"].as_str()
}

/// `weights` is the length of its safetensors or PyTorch files, if it has any.
pub(crate) fn judge(
    config: &Value,
    weights: Option<u64>,
    rules: &Rules,
    repairs: &Repairs,
) -> Result<(Family, Option<Size>, Vec<Finding>)> {
    let table: Table = toml::from_str(include_str!("rules/families.toml")).context("the families are damaged")?;
    // A part that cannot be exported condemns the whole; one that can says nothing of the rest.
    let row = table
        .families
        .into_iter()
        .find(|row| row.matches(config) || (row.exportable == Some(false) && row.matches(&config["text_config"])));
    let kind = model_type(config).map(String::from);
    let evidence = kind.as_ref().map_or("no model_type".into(), |kind| format!("the model_type {kind:?}"));
    let stored_as = config["dtype"].as_str().or(config["torch_dtype"].as_str());
    let is_narrow = stored_as.is_some_and(|dtype| dtype.ends_with("16"));
    let half = |bytes: u64| if is_narrow { bytes } else { bytes / 2 };
    let size = weights.map(|bytes| Size {
        bytes,
        widened_bytes: is_narrow.then(|| bytes.saturating_mul(2)),
        ..Size::default()
    });
    let Some(row) = row else {
        let message = format!("it has no ONNX file, and its family is unknown: its configuration has {evidence}");
        let repair = repairs.export("Nothing is known of whether it exports. Try, and scan the result.", &[]);
        let family = Family { name: "unknown".into(), model_type: kind, exportable: None };
        return Ok((family, size, vec![Finding::new(Code::NoOnnx, message, repair)]));
    };

    let exportable = row.exportable.unwrap_or(true);
    let repair = match &row.optimum {
        Some(flags) => repairs.export(&row.advice, &Vec::from_iter(flags.iter().map(String::as_str))),
        None => Repair::from(row.advice.as_str()),
    };
    let can = if exportable { "can" } else { "cannot" };
    let message = format!("it has no ONNX file. Its family, {} by {evidence}, {can} be exported for Sentis", row.name);
    let mut findings = vec![Finding::new(Code::NoOnnx, message, repair.clone())];
    if !exportable {
        findings.push(Finding::new(Code::Recurrence, "it carries a state through a loop of its own", repair));
    }
    if let Some(bytes) = weights.filter(|bytes| row.one_file && half(*bytes).saturating_mul(2) > rules.max_bytes) {
        let mut finding = size::over_cap(half(bytes).saturating_mul(2), half(bytes), rules, repairs);
        finding.message = format!("as fp32 {}", finding.message);
        if finding.code == Code::Over2gb {
            finding.repair = "Export it with --dtype fp16.".into();
        }
        findings.push(finding);
    }
    Ok((Family { name: row.name, model_type: kind, exportable: Some(exportable) }, size, findings))
}
