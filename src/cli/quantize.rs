//! `benchctl quantize`

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use serde_json::json;

use super::context::Context;
use crate::analysis::Ratio;
use crate::assets::{Source, Store};
use crate::onnx::{self, Destination, Layout, Quantization, Whole};
use crate::run::Status;
use crate::text::escape::plain;
use crate::text::layout::wrap;
use crate::text::number;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  benchctl quantize model.onnx --to weights-u8 -o model_u8.onnx")]
pub(crate) struct Args {
    /// A model file with fp32 weights, or hf:OWNER/REPO/FILE
    #[arg(value_name = "MODEL")]
    model: String,
    /// How to store the weights; arithmetic stays fp32
    #[arg(long, value_name = "KIND")]
    to: Quantization,
    /// The file to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Put the weights in FILE.data [default: only if they pass 2 GiB]
    #[arg(long)]
    external_data: bool,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<Status> {
    let store = Store::new(context.progress.clone())?;
    let path = crate::runtime::fetch_model(&Source::parse(&args.model, Path::new(""))?, &store)?;
    let layout = if args.external_data { Layout::External } else { Layout::Inline };
    let destination = Destination::claim(&args.output, layout, &path)?;
    context.progress.phase(format!("quantizing {}", args.model));
    let mut whole = Whole::load(&path)?;
    let before = bytes(&whole.sources)?;
    let done = onnx::quantize(&mut whole.model, args.to, &context.progress).with_context(|| args.model.clone())?;
    done.warnings().for_each(|warning| context.progress.warn(warning));
    let written = destination.save(whole)?;
    let after = bytes(&written)?;

    let ratio = Ratio::of_counts(after, before);
    let files: Vec<_> = written.iter().map(|path| path.display().to_string()).collect();
    let left: Vec<_> = done.left.iter().map(|(name, _)| name.as_str()).collect();
    let document = json!({
        "source": args.model, "to": args.to, "files": files, "tensors": done.tensors, "left": left,
        "source_bytes": before, "bytes": after, "size_ratio": ratio,
    });
    context.console.result(document, || {
        let size = ratio.map(|ratio| format!(", at {} the size", number::times(ratio))).unwrap_or_default();
        let tensors = number::count(done.tensors, "tensor", "tensors");
        let kept = if left.is_empty() { String::new() } else { format!(" Kept in fp32: {}.", left.join(", ")) };
        wrap("", &plain(&format!("Wrote {} with {tensors} as {}{size}.{kept}", files.join(" and "), args.to)))
    })?;
    Ok(Status::Done)
}

fn bytes(files: &[PathBuf]) -> Result<u64> {
    let length = |path: &PathBuf| Ok(path.metadata().with_context(|| format!("cannot read {}", path.display()))?.len());
    files.iter().map(length).sum()
}
