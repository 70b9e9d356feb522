//! The words for findings that explain where an arm's time goes: the evidence, and then the lever.

use super::{Ratio, Share};
use crate::analysis::frames::Mode;

pub(crate) fn blocking_stall(median: Ratio, on_cpu: bool) -> String {
    let (wait, lever) = match on_cpu {
        true => ("runs the pass itself", "Run it on a worker thread, and collect the result on a later frame."),
        false => (
            "waits for the outputs",
            "Read back asynchronously. The read also waits for the compute, which a smaller output will not shorten.",
        ),
    };
    format!("When blocking, the frame thread {wait}, for {:.2}× the budget in a typical frame. {lever}", median.get())
}

pub(crate) fn frame_spike(mode: Mode, worst: Ratio, over_budget: Share) -> String {
    let lever = match mode {
        Mode::Blocking => "Slice the graph across frames: that is smoother, never shorter.",
        Mode::Async => {
            "It only hands passes over, so it was kept from a core: use fewer threads, or a quieter machine."
        }
        Mode::Sliced => "Raise `slices`. If that does not help, one node is too heavy for a frame: use `async`.",
    };
    format!(
        "In the mode `{mode}` the frame thread's worst frame takes {:.2}× the budget, and {:.1}% of frames are over it. {lever}",
        worst.get(),
        over_budget.get() * 100.0
    )
}

pub(crate) fn compute_bound(compute: Share, transfer: Share) -> String {
    format!(
        "Compute is {} of a pass, so removing all transfer would save at most {}. Try other backends or kernels; after that only a \
         smaller model, input or depth helps.",
        compute.percent(),
        transfer.percent()
    )
}

pub(crate) fn transfer_bound(upload: Share, readback: Share) -> String {
    format!(
        "Removing the upload would save at most {} of a pass, and removing the readback at most {}. Keep tensors on the \
         device, and reduce them there, as with argmax or NMS.",
        upload.percent(),
        readback.percent()
    )
}

pub(crate) fn remainder(remainder: f64) -> String {
    let size = format!("{:.0}%", remainder.abs() * 100.0);
    let (gap, cause) = match remainder > 0.0 {
        true => (format!("leave {size} of an ordinary pass unexplained"), "Work on the host"),
        false => (format!("take {size} longer than an ordinary pass"), "Waiting for the GPU after each"),
    };
    format!(
        "Timed apart, upload, compute and readback {gap}, so they cannot be given as its shares. {cause}, or a busy machine, can cause that."
    )
}

pub(crate) fn too_small(floors: Ratio) -> String {
    format!(
        "It loses to the CPU, and a pass takes only {:.1}× as long as an empty round trip to this GPU. Run this model on the CPU.",
        floors.get()
    )
}

/// Under this share, moving the cache is not worth the work of avoiding it.
const WORTH_IT: f64 = 0.1;

pub(crate) fn kv_round_trip(share: Share) -> String {
    let lever = match share.get() >= WORTH_IT {
        true => "Test that with a variant that has kv_cache = \"device\".",
        false => "That is hardly worth it.",
    };
    format!(
        "Moving the key-value cache to the host and back is {} of the loop, which is the most that keeping it on the \
         device would save. {lever}",
        share.percent()
    )
}

/// A list of operator types that fits in a sentence.
pub(crate) fn some_of<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    const NAMED: usize = 6;
    let names: Vec<_> = names.into_iter().map(String::as_str).collect();
    match names.split_at_checked(NAMED) {
        Some((first, rest)) if !rest.is_empty() => format!("{} and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

pub(crate) fn cpu_ping_pong(round_trips: usize, operators: &[String]) -> String {
    format!(
        "Data goes to the CPU and back {round_trips} times in mid-graph, to run {}. Export the model without what is \
         named here, or run all of it on the CPU.",
        some_of(operators)
    )
}

pub(crate) fn not_on_gpu(operators: &[String]) -> String {
    format!(
        "No node ran on the GPU, so this arm's time is the CPU's: the provider did not take {}. Export the model with \
         other operators or types, or run it on the CPU.",
        some_of(operators)
    )
}

pub(crate) fn heavy_fallback(operators: &[String]) -> String {
    format!(
        "Sentis runs {} on the CPU, as it does all that feeds a shape which depends on data. Split the model before \
         that shape, or export it with fixed shapes.",
        some_of(operators)
    )
}

pub(crate) fn denormals(count: u64, most_in: &str, flushed: Ratio) -> String {
    let place = if most_in.is_empty() { String::new() } else { format!(", most in `{most_in}`") };
    let digits = if flushed.get() < 0.01 { 4 } else { 2 };
    if count == 0 {
        return format!(
            "It computes with denormal numbers, though its stored weights hold none: with flush-to-zero a quick check \
             took {:.digits$}× its time. Give the variant flush_denormals = true.",
            flushed.get()
        );
    }
    format!(
        "Its weights hold denormal numbers ({count}{place}), and with flush-to-zero a quick check took {:.digits$}× its \
         time. Give the variant flush_denormals = true, or set those weights to zero.",
        flushed.get()
    )
}
