//! Reads the events of LiteRT's profiler: the time of each operator, and where each node ran.

use crate::wire::{CPU_PROVIDER, Profile};

/// A node that the interpreter ran itself. A GPU's whole part of the graph is one such node.
const NODE: i32 = 2;
/// A node within a delegate: XNNPACK, or the GPU.
const DELEGATED: [i32; 2] = [4, 8];
/// Begins the name of a GPU's node. Any other node counts as the CPU's, so a GPU that is not known is never credited.
const GPU_NODE: &str = "LITERT_";
const GPU_PROVIDER: &str = "GPU";

pub(super) struct Event {
    pub tag: String,
    pub kind: i32,
    pub ns: u64,
}

/// Adds one pass of `passes`. Nodes are counted for the first alone.
pub(super) fn add(events: &[Event], passes: u64, profile: &mut Profile) {
    let is_first = profile.nodes.is_empty();
    let (mut since_gpu, mut in_gpu) = (None::<Vec<String>>, false);
    for event in events.iter().filter(|event| event.kind == NODE || DELEGATED.contains(&event.kind)) {
        let is_gpu_part = event.kind == NODE && event.tag.starts_with(GPU_NODE);
        // The GPU's operators follow its node, and have names in lower case, as XNNPACK's do not.
        in_gpu = is_gpu_part || in_gpu && event.kind != NODE && !event.tag.starts_with(char::is_uppercase);
        // XNNPACK adds the layout, the type and the kernel, as in `Convolution (NHWC, F32) IGEMM`.
        let operator = event.tag.split(" (").next().unwrap_or_default().to_owned();
        *profile.operators.entry(operator.clone()).or_default() += event.ns / passes;
        if is_first {
            profile.calls += 1;
            let nodes = profile.nodes.entry(if in_gpu { GPU_PROVIDER } else { CPU_PROVIDER }.into()).or_default();
            *nodes.entry(operator.clone()).or_default() += u64::from(!is_gpu_part);
            if is_gpu_part {
                profile.interludes.extend(since_gpu.replace(Vec::new()).filter(|between| !between.is_empty()));
            } else if let Some(between) = since_gpu.as_mut().filter(|_| !in_gpu) {
                between.push(operator);
            }
        }
    }
}
