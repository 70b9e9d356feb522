//! Jobs and records: all that passes between the host and an agent.

mod hash;
mod machine;
mod options;
mod tensor;

pub use hash::Hash;
pub use machine::Machine;
pub use options::{Optimization, Options};
pub use tensor::{DType, Tensor, Tensors};
