//! Tasks: from users' files to tensors, and from outputs to figures of accuracy.

pub mod dims;
mod embedding;
pub mod inputs;
mod random;
mod setup;
mod tensors;
mod text;
mod vectors;
pub mod wiring;

use std::fmt;

use anyhow::Result;

use crate::analysis::Tally;
use crate::wire::Tensors;
pub use setup::Setup;

/// Every task. The first is the default.
pub static KINDS: &[&Kind] = &[&tensors::KIND, &embedding::KIND];

/// What a plan may say about a task, and how to start it.
pub struct Kind {
    pub name: &'static str,
    /// The keys that a model with this task may have, beyond those that every model has.
    pub keys: &'static [&'static str],
    pub figures: &'static [&'static str],
    pub open: fn(&mut Setup) -> Result<Box<dyn Task>>,
}

impl fmt::Debug for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// One model's inputs and its measure of quality. A task holds little: it makes each input when asked.
pub trait Task: Send + Sync {
    /// How many inputs there are: at least one.
    fn count(&self) -> usize;

    /// Names an input for the ledger, so by file and line and never by its content.
    fn name(&self, index: usize) -> String;

    /// The same tensors every time, with the same names for every input.
    fn input(&self, index: usize) -> Result<Tensors>;

    /// The baseline's outputs that a pass must produce.
    fn outputs(&self) -> Vec<String>;

    /// Adds to `tally` how an arm did on one input. The outputs carry the baseline's names and are
    /// finite. An error says how their shapes keep them from being compared.
    fn score(&self, index: usize, baseline: &Tensors, arm: &Tensors, tally: &mut Tally) -> Result<()>;

    /// Whether the inputs were made up.
    fn is_random(&self) -> bool {
        false
    }
}
