//! Checks a variant's session config entries. ONNX Runtime passes over a key or a value that it does not know, and the
//! arm would then get a verdict for a setting that never applied.

use anyhow::{Context, Result};

use crate::assets::Store;
use crate::document::Place;
use crate::text::closest;
use crate::wire::{Optimization, Options};

/// Keys that take "0" or "1".
const SWITCHES: &[&str] = &[
    "mlas.disable_kleidiai",
    "mlas.enable_gemm_fastmath_arm64_bfloat16",
    "mlas.use_lut_gemm",
    "optimization.enable_cast_chain_elimination",
    "optimization.enable_gelu_approximation",
    "session.allow_released_opsets_only",
    "session.disable_aot_function_inlining",
    "session.disable_cpu_ep_fallback",
    "session.disable_double_qdq_remover",
    "session.disable_prepacking",
    "session.disable_qdq_constant_folding",
    "session.disable_quant_qdq",
    "session.enable_dq_matmulnbits_fusion",
    "session.enable_quant_qdq_cleanup",
    "session.force_spinning_stop",
    "session.inter_op.allow_spinning",
    "session.intra_op.allow_spinning",
    "session.qdqisint8allowed",
    "session.set_denormal_as_zero",
    "session.strict_shape_type_inference",
    "session.use_device_allocator_for_initializers",
    "session.use_env_allocators",
    "session.x64quantprecision",
];

/// Keys that take a number or a list.
const SETTINGS: &[&str] = &[
    "optimization.constant_folding_max_output_size_in_bytes",
    "optimization.disable_specified_optimizers",
    "session.dynamic_block_base",
    "session.graph_optimizations_loop_level",
    "session.intra_op.spin_backoff_max",
    "session.intra_op.spin_duration_us",
    "session.intra_op_thread_affinities",
    "session.qdq_matmulnbits_accuracy_level",
    "session.qdq_matmulnbits_block_size",
];

pub(crate) fn check(options: &Options, variant: &Place, store: &Store) -> Result<()> {
    for (key, value) in &options.config {
        let place = variant.key("config").key(key);
        if SWITCHES.contains(&key.as_str()) {
            let message =
                format!("`{key}` takes \"0\" or \"1\" (false or true), and ONNX Runtime would ignore {value:?}");
            place.ensure(value == "0" || value == "1", message)?;
        } else if !SETTINGS.contains(&key.as_str()) && !is_in_runtime(key, store)? {
            let advice = match closest(key, &[SWITCHES, SETTINGS].concat()) {
                _ if key.starts_with("ep.") => "a provider's options go in `providers`".to_owned(),
                Some(meant) => format!("did you mean `{meant}`?"),
                None => "check its spelling, and that this version has it".to_owned(),
            };
            return Err(place
                .name()
                .error(format!("ONNX Runtime has no setting `{key}`, and would ignore it; {advice}")));
        }
    }
    Ok(())
}

/// Every release adds keys, and no call lists them. The library holds each key that it looks up as a C string.
fn is_in_runtime(key: &str, store: &Store) -> Result<bool> {
    let path = store.runtime()?;
    let library = std::fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(key.contains('.') && library.split(|&byte| byte == 0).any(|text| text == key.as_bytes()))
}

/// Whether ONNX Runtime is sure to compute, at load, what depends on constants alone.
pub(crate) fn folds_constants(options: &Options) -> bool {
    let interferes = |key: &String| key.contains("constant_folding") || key.contains("disable_specified_optimizers");
    options.optimization != Optimization::None && !options.config.keys().any(interferes)
}
