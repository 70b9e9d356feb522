//! How large a model is, from its files and never from what its card says.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Result, ensure};
use serde::Serialize;

use super::finding::{Code, Finding};
use super::repair::Repairs;
use super::rules::Rules;
use crate::onnx::proto::{ModelProto, TensorProto};
use crate::onnx::{self, element};
use crate::text::number::bytes_against;
use crate::wire::DType;

/// The most elements that a byte of a file can hold.
const ELEMENTS_PER_BYTE: u64 = 4;

#[derive(Debug, Clone, Default, Serialize)]
pub struct Size {
    /// The file with its external data.
    pub bytes: u64,
    #[serde(skip_serializing_if = "is_zero")]
    pub external_bytes: u64,
    /// Whether that is under the cap for one file. Left out where there is no ONNX file yet.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fits_inline: Option<bool>,
    /// With the weights that Sentis quantizes at two bytes and at one, and the rest as it is imported.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub f16_bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub u8_bytes: Option<u64>,
    /// What the importer makes of a file with f16 tensors.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub widened_bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub within_budget: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub u8_within_budget: Option<bool>,
}

impl Size {
    /// What it adds to a build as it is.
    pub(crate) fn imported_bytes(&self) -> u64 {
        self.widened_bytes.unwrap_or(self.bytes)
    }

    pub fn against(self, budget: Option<u64>) -> Self {
        let fits = |bytes: Option<u64>| Some(bytes? <= budget?);
        Self { within_budget: fits(Some(self.imported_bytes())), u8_within_budget: fits(self.u8_bytes), ..self }
    }
}

fn is_zero(bytes: &u64) -> bool {
    *bytes == 0
}

/// An external file: the length that the model needs of it, and the length that it has.
type Externals = BTreeMap<String, (u64, Option<u64>)>;

fn total(sizes: impl Iterator<Item = u64>) -> u64 {
    sizes.fold(0, u64::saturating_add)
}

/// `whole`, once each of these tensors has elements of `width` bytes.
fn with_width(whole: u64, tensors: &[&TensorProto], width: u64) -> u64 {
    let (before, elements) = (tensors.iter().map(|one| one.declared_bytes()), tensors.iter().map(|one| one.elements()));
    whole.saturating_sub(total(before)).saturating_add(total(elements).saturating_mul(width))
}

pub(crate) fn weigh(
    model: &ModelProto,
    file_bytes: u64,
    externals: &Externals,
    rules: &Rules,
    repairs: &Repairs,
) -> Result<(Size, Vec<Finding>)> {
    let tensors = model.tensors();
    for tensor in tensors.iter().filter(|tensor| tensor.data_location() != element::EXTERNAL) {
        ensure!(
            tensor.elements() <= file_bytes.saturating_mul(ELEMENTS_PER_BYTE),
            "{} is a damaged ONNX model: its tensor {:?} has more elements than the file could hold; export it again",
            repairs.source,
            tensor.name()
        );
    }
    let external_bytes = total(externals.values().map(|(needed, has)| has.unwrap_or(0).max(*needed)));
    let bytes = file_bytes.saturating_add(external_bytes);
    let of_types = |types: &[DType]| {
        let wanted = |tensor: &&TensorProto| element::dtype(tensor.data_type()).is_some_and(|one| types.contains(&one));
        tensors.iter().copied().filter(wanted).collect::<Vec<_>>()
    };
    let (weights, narrow) = (onnx::weights(model), of_types(&[DType::F16]));
    let quantized = model.nodes().iter().any(|node| rules.quantized.iter().any(|name| name == node.op_type()));
    let is_weight: HashSet<_> = weights.iter().map(|weight| std::ptr::from_ref(*weight)).collect();
    let others: Vec<_> = narrow.iter().copied().filter(|one| !is_weight.contains(&std::ptr::from_ref(*one))).collect();
    let rest_widened = with_width(bytes, &others, 4);
    let narrowed = |width| (!weights.is_empty() && !quantized).then(|| with_width(rest_widened, &weights, width));
    let size = Size {
        bytes,
        external_bytes,
        fits_inline: Some(bytes <= rules.max_bytes),
        f16_bytes: narrowed(2),
        u8_bytes: narrowed(1),
        widened_bytes: (!narrow.is_empty()).then(|| with_width(bytes, &narrow, 4)),
        ..Size::default()
    };

    let mut findings = Vec::new();
    if bytes > rules.max_bytes {
        findings.push(over_cap(bytes, with_width(bytes, &of_types(&[DType::F32, DType::F64]), 2), rules, repairs));
    }
    if let Some(first) = externals.keys().next() {
        let files = if externals.len() == 1 { first.clone() } else { format!("{} other files", externals.len()) };
        let mut message = format!("its weights are in {files}, and the importer ignores their offsets");
        if let Some((name, (_, has))) = externals.iter().find(|(_, (needed, has))| *has < Some(*needed)) {
            message += &format!("; {name} is {}", if has.is_some() { "too short" } else { "missing" });
        }
        let repair = if bytes > rules.max_bytes {
            "Make it fit in one file first.".into()
        } else {
            repairs.rewrite("Put the weights into the model's own file.")
        };
        findings.push(Finding::new(Code::ExternalData, message, repair));
    }
    Ok((size, findings))
}

/// For a model over the cap, which takes `half` as f16.
pub(crate) fn over_cap(bytes: u64, half: u64, rules: &Rules, repairs: &Repairs) -> Finding {
    let [bytes, shown] = [bytes, half].map(|bytes| bytes_against(bytes, Some(rules.max_bytes)));
    let message =
        format!("it takes {bytes}, over the cap of 2 GiB (2.147 GB) for one file; as f16 it would take {shown}");
    if half <= rules.max_bytes {
        Finding::new(Code::Over2gb, message, repairs.halve())
    } else {
        Finding::new(Code::HalfOver2gb, message, "No export as one file imports. Choose a smaller model.")
    }
}
