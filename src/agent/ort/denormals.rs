//! Gives each arm its own flush-to-zero setting.
//!
//! ONNX Runtime applies `session.set_denormal_as_zero` to the calling thread once in a process, for
//! whichever session is made first. Left so, one arm's setting would decide for all of them.

#[cfg(target_arch = "x86_64")]
pub fn flush(on: bool) {
    use std::arch::asm;
    /// Flush-to-zero and denormals-are-zero in MXCSR.
    const BITS: u32 = 1 << 15 | 1 << 6;
    let mut current = 0_u32;
    // SAFETY: reads and writes this thread's MXCSR through valid pointers, changing only how
    // denormal numbers are treated. The agent's own arithmetic has none.
    unsafe {
        asm!("stmxcsr [{}]", in(reg) &raw mut current, options(nostack));
        let wanted = if on { current | BITS } else { current & !BITS };
        if wanted != current {
            asm!("ldmxcsr [{}]", in(reg) &raw const wanted, options(nostack, readonly));
        }
    }
}

/// ONNX Runtime implements the setting for x86 alone.
#[cfg(not(target_arch = "x86_64"))]
pub fn flush(_on: bool) {}
