//! Tasks: from users' files to tensors, and from outputs to figures of accuracy.

pub mod dims;
pub mod inputs;

/// What a plan may say about a task.
#[derive(Debug)]
pub struct Kind {
    pub name: &'static str,
    /// The keys that a model with this task may have, beyond those that every model has.
    pub keys: &'static [&'static str],
    pub figures: &'static [&'static str],
}

/// Every task. The first is the default.
pub static KINDS: &[&Kind] = &[
    &Kind { name: "tensors", keys: &["dims"], figures: &["max_abs_diff", "cosine_min", "identical"] },
    &Kind {
        name: "embedding",
        keys: &["tokenizer", "pooling", "output", "column"],
        figures: &["cosine_mean", "cosine_min"],
    },
];
