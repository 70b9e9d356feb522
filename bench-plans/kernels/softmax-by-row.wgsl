// Class scores from a detector's logits. One invocation makes a whole row, so its maximum and sum are found once.

struct Params { rows: u32, classes: u32, temperature: f32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> logits: array<f32>;
@group(0) @binding(2) var<storage, read_write> scores: array<f32>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    if id.x >= params.rows {
        return;
    }
    let row = id.x * params.classes;
    var top = logits[row];
    for (var i = 1u; i < params.classes; i++) {
        top = max(top, logits[row + i]);
    }
    var sum = 0.0;
    for (var i = 0u; i < params.classes; i++) {
        sum += exp((logits[row + i] - top) / params.temperature);
    }
    for (var i = 0u; i < params.classes; i++) {
        scores[row + i] = exp((logits[row + i] - top) / params.temperature) / sum;
    }
}
