//! Jobs and records: all that passes between the host and an agent.

mod hash;
mod job;
mod machine;
mod options;
mod program;
mod record;
mod tensor;
mod tensor_file;

pub use hash::Hash;
pub use job::{Feed, Job, JobArm, JobGraph, Step};
pub use machine::Machine;
pub use options::{Optimization, Options};
pub use program::{Carried, Decode, Program, Rules, Stage, Stream, Supply};
pub use record::{Hello, Line, Record};
pub use tensor::{DType, Tensor, Tensors};
