//! Gives each arm its own flush-to-zero setting.
//!
//! ONNX Runtime applies `session.set_denormal_as_zero` to each session's own thread pool, but to the
//! calling thread only once in a process, for whichever session is made first. Left so, one arm's
//! setting would decide for all of them.

#![allow(unsafe_code)]

/// ONNX Runtime implements the setting for x86 alone, and elsewhere ignores it.
pub(crate) const CAN_FLUSH: bool = cfg!(target_arch = "x86_64");

/// This thread's setting during one call into the runtime. Between calls nothing is flushed, so that no
/// arm's setting changes another's inputs as they are converted, or passes to a thread that is started.
pub(crate) struct Flushing;

impl Flushing {
    pub(crate) fn set(on: bool) -> Self {
        flush(on);
        Self
    }
}

impl Drop for Flushing {
    fn drop(&mut self) {
        flush(false);
    }
}

#[cfg(target_arch = "x86_64")]
fn flush(on: bool) {
    use std::arch::asm;
    /// Flush-to-zero and denormals-are-zero in MXCSR.
    const BITS: u32 = 1 << 15 | 1 << 6;
    let mut current = 0_u32;
    // SAFETY: reads and writes this thread's MXCSR through valid pointers, changing only how
    // denormal numbers are treated. Only the runtime computes while they are flushed.
    unsafe {
        asm!("stmxcsr [{}]", in(reg) &raw mut current, options(nostack));
        let wanted = if on { current | BITS } else { current & !BITS };
        if wanted != current {
            asm!("ldmxcsr [{}]", in(reg) &raw const wanted, options(nostack, readonly));
        }
    }
}

#[cfg(not(target_arch = "x86_64"))]
fn flush(_on: bool) {}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use std::hint::black_box;

    use super::*;

    #[test]
    fn flushing_ends_with_the_call() {
        let is_flushed = || black_box(black_box(f32::MIN_POSITIVE) / black_box(4.0)).to_bits() == 0;
        let flushing = Flushing::set(true);
        assert!(is_flushed());
        drop(flushing);
        assert!(!is_flushed());
    }
}
