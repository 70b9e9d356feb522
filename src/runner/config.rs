//! Doubts about a variant's session config entries. ONNX Runtime passes over a key or a value that
//! it does not know, and the arm would then be called equivalent for a setting that never applied.

use crate::analysis::Finding;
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

/// A key this few edits from a known one is taken for a slip.
const SLIP_EDITS: usize = 3;

/// These are not errors, since every release of the runtime adds keys.
pub fn doubts(options: &Options) -> impl Iterator<Item = Finding> {
    options.config.iter().filter_map(|(key, value)| {
        if SWITCHES.contains(&key.as_str()) {
            return (value != "0" && value != "1").then(|| Finding::UnknownValue { key: key.clone() });
        }
        let near = |known: &&&str| known.ends_with(key.as_str()) || strsim::levenshtein(known, key) <= SLIP_EDITS;
        let nearest = SWITCHES.iter().chain(SETTINGS).find(near).map(|known| (*known).to_owned());
        (!SETTINGS.contains(&key.as_str())).then(|| Finding::UnknownSetting { key: key.clone(), nearest })
    })
}

/// Whether ONNX Runtime is sure to compute, at load, what depends on constants alone.
pub fn folds_constants(options: &Options) -> bool {
    let interferes = |key: &String| key.contains("constant_folding") || key.contains("disable_specified_optimizers");
    options.optimization != Optimization::None && !options.config.keys().any(interferes)
}
