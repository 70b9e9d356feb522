//! Checks how a variant is quantized: `quantize`, `keep` and `calibration`.

use std::path::Path;

use anyhow::Result;

use super::resolved::{Arm, Calibration};
use super::written;
use crate::data::Named;
use crate::document::{self, Place, TextOr};
use crate::onnx::Quantization;

/// As `inputs`, it asks for made-up ones.
pub(super) const RANDOM: &str = "random";

/// Files, folders and globs. `key` names them in a message.
pub(super) fn files(written: Option<TextOr<Vec<String>>>, key: &str, place: Place, base: &Path) -> Result<Vec<Named>> {
    written.map_or(Ok(Vec::new()), |written| Named::all(written, key, place, base))
}

/// A file or folder of that name is real evidence, and comes first.
pub(super) fn says_random(written: &Option<TextOr<Vec<String>>>, base: &Path) -> bool {
    matches!(written, Some(TextOr::Text(text)) if text.eq_ignore_ascii_case(RANDOM) && !base.join(text).exists())
}

/// What the variant does not say, it takes from its `parent`.
pub(super) fn resolve(
    variant: &written::Variant,
    parent: Option<&Arm>,
    place: &Place,
    base: &Path,
) -> Result<(Option<Quantization>, Vec<String>, Option<Calibration>)> {
    place.ensure_read(&["quantize", "from", "calibration"])?;
    let quantize = variant.quantize.or(parent.and_then(|parent| parent.quantize));
    let is_static = quantize == Some(Quantization::Int8Static);
    place.key("keep").name().ensure(variant.keep.is_none() || quantize.is_some(), "`keep` needs `quantize`")?;
    for key in place.keys().filter(|key| key.starts_with("calibration")) {
        place.key(key).name().ensure(is_static, format!("`{key}` is only for quantize = \"int8-static\""))?;
    }
    let keep = match variant.keep.clone() {
        Some(TextOr::Text(name)) => vec![name],
        Some(TextOr::Full(names)) => names,
        None => parent.map(|parent| parent.keep.clone()).unwrap_or_default(),
    };
    let inherited = parent.and_then(|parent| parent.calibration.clone());
    let inputs = match files(variant.calibration.clone(), "calibration", place.key("calibration"), base)? {
        own if own.is_empty() => inherited.as_ref().map(|calibration| calibration.inputs.clone()).unwrap_or_default(),
        own => own,
    };
    place.key("quantize").ensure(
        !is_static || !(inputs.is_empty() || says_random(&variant.calibration, base)),
        "`int8-static` needs `calibration`: some real inputs, named as for `inputs`. Random ones would give wrong ranges",
    )?;
    let whole = |count| document::whole(count, 1..=1_000_000, "`calibration_count`", &place.key("calibration_count"));
    let count = variant.calibration_count.map(whole).transpose()?.or(inherited.and_then(|inherited| inherited.count));
    Ok((quantize, keep, is_static.then_some(Calibration { inputs, count })))
}
