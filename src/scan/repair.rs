//! How to mend an export, with a command where there is one.

use super::finding::Repair;
use crate::text::escape::shell;

/// What exports name when nothing says which model they were made from.
const UNKNOWN_ORIGINAL: &str = "OWNER/ORIGINAL-MODEL";
/// Every exporter writes it, and it has LayerNormalization as one operator.
const GOOD_OPSET: &str = "17";

pub const LAST_GATE: &str = "Check parity with ONNX Runtime: `benchctl stage` builds a plan into a Unity player, and \
                             `benchctl run` on that compares their outputs.";

pub(crate) const WITHOUT_STEP: &str = "Export it without the decoding, tokenizing or other processing step, so that it takes \
                                and gives tensors of numbers, and do that step in C#.";

/// What is known of a file's surroundings.
#[derive(Default)]
pub(crate) struct Repairs<'a> {
    /// The file, as the user would type it.
    pub source: String,
    pub on_hub: bool,
    /// The model that it was exported from.
    pub original: Option<String>,
    /// The ONNX files of its folder, by name.
    pub neighbours: &'a [String],
}

impl Repairs<'_> {
    pub(crate) fn export(&self, advice: &str, flags: &[&str]) -> Repair {
        let original = shell(self.original.as_deref().unwrap_or(UNKNOWN_ORIGINAL));
        let words = [&["optimum-cli", "export", "onnx", "--model", &original], flags, &["exported"]].concat();
        Repair { advice: advice.into(), command: Some(words.join(" ")) }
    }

    pub(crate) fn unfuse(&self, convertible: bool) -> Repair {
        let fork = if convertible { " Or add a custom converter for it to a fork of the Sentis package." } else { "" };
        self.export(&format!("Export it unfused, with optimum-cli (no --optimize) or torch.onnx.export.{fork}"), &[])
    }

    pub(crate) fn unmerge(&self) -> Repair {
        let unmerged = |name: &&str| name.contains("decoder") && !name.contains("merged") && !is_quantized(name);
        match self.others().filter(unmerged).collect::<Vec<_>>()[..] {
            [] => {
                self.export("Use an unmerged decoder; there is none beside it, so export one.", &["--no-post-process"])
            }
            ref files => format!("Use the unmerged files beside it: {}.", files.join(", ")).as_str().into(),
        }
    }

    pub(crate) fn dequantize(&self) -> Repair {
        let advice = "Import an fp32 or f16 export, then quantize its weights in Sentis with \
                      ModelQuantizer.QuantizeWeights.";
        let stem = |name: &str| std::path::Path::new(name).file_stem().map(|stem| stem.to_string_lossy().into_owned());
        let own = stem(&self.source).unwrap_or_default();
        let parents = self.others().filter(|name| !is_quantized(name));
        match parents.filter(|name| stem(name).is_some_and(|stem| own.starts_with(&stem))).max_by_key(|name| name.len())
        {
            Some(name) => format!("{advice} By its name, {name} beside it is one.").as_str().into(),
            None => self.export(advice, &[]),
        }
    }

    pub(crate) fn opset(&self) -> Repair {
        self.export("Export it again at an opset that Sentis takes.", &["--opset", GOOD_OPSET])
    }

    pub(crate) fn halve(&self) -> Repair {
        let advice = "Convert it to f16 and save it as one file. Use only Olive's size passes, never its fusion \
                      passes, which write operators that Sentis lacks.";
        let command = format!("olive run-pass --pass-name OnnxFloatToFloat16 -m {} -o f16", self.local());
        Repair { advice: advice.into(), command: Some(command) }
    }

    /// For what `scan --inline` repairs.
    pub(crate) fn rewrite(&self, advice: &str) -> Repair {
        let command = format!("benchctl scan {} --inline inlined.onnx", shell(&self.source));
        Repair { advice: advice.into(), command: Some(command) }
    }

    pub(crate) fn inline_functions(&self) -> Repair {
        let script = "import sys, onnx, onnx.inliner as i; onnx.save(i.inline_local_functions(onnx.load(sys.argv[1])), sys.argv[2])";
        let command = format!("python -c {} {} flat.onnx", shell(script), self.local());
        Repair { advice: "Inline the model's functions.".into(), command: Some(command) }
    }

    fn others(&self) -> impl Iterator<Item = &str> {
        let own = self.source.rsplit(['/', '\\']).next();
        self.neighbours.iter().map(String::as_str).filter(move |name| Some(*name) != own)
    }

    /// The file, for another program: a hub file is named as it would be once downloaded.
    fn local(&self) -> String {
        shell(if self.on_hub { self.source.rsplit('/').next().unwrap_or_default() } else { &self.source })
    }
}

/// Whether a file's name says so.
pub(crate) fn is_quantized(name: &str) -> bool {
    let name = name.to_lowercase();
    ["quant", "int8", "int4", "_q4", "_q8", "bnb4"].iter().any(|mark| name.contains(mark))
}
