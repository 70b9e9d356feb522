//! Jobs and records: all that passes between the host and an agent.

pub(crate) mod backend;
mod conversion;
mod engine;
mod frames;
mod gpu;
mod hash;
mod job;
mod kernel;
mod machine;
mod options;
mod probe;
mod profile;
mod program;
mod record;
mod tensor;
mod tensor_file;

pub use backend::Backend;
pub use conversion::{Conversion, Layout, Scale};
pub use engine::{Engine, Plugin, Wanted};
pub use frames::{Described, Pace, PacedPass};
pub use gpu::{Adapter, Floors, Phases, Surveyed};
pub use hash::Hash;
pub use job::{Feed, Job, JobArm, JobGraph, Libraries, Step};
pub use kernel::{Buffer, Dispatch, Kernel, Part};
pub use machine::{Machine, Phone, Pinned};
pub use options::{FLUSH_DENORMALS, Optimization, Options, Residence};
pub use probe::{BuiltIn, Origin, Probe};
pub use profile::{CPU_PROVIDER, DOWNLOAD, Profile, UPLOAD};
pub use program::{Carried, Decode, Program, Rules, Stage, Stream, Supply};
pub(crate) use record::AFTER_PRINTING;
pub use record::{Burst, Hello, Line, Record};
pub use tensor::{DType, Tensor, Tensors};
