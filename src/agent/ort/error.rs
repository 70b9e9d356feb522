//! ONNX Runtime's errors, as ours.

use anyhow::{Result, anyhow};

/// The runtime's own message. `ort`'s errors can hold a builder, which cannot cross threads.
pub(crate) fn plain<T>(error: ort::Error<T>) -> anyhow::Error {
    anyhow!("{}", error.to_string().trim())
}

/// The outcome of a call to the C API.
pub(crate) fn checked(status: ort::sys::OrtStatusPtr) -> Result<()> {
    // SAFETY: the status comes straight from the runtime, and is not used again.
    unsafe { ort::Error::result_from_status(status) }.map_err(plain)
}
