// Class scores from a detector's logits. One invocation makes one score, and goes over its whole row to do so.

struct Params { rows: u32, classes: u32, temperature: f32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> logits: array<f32>;
@group(0) @binding(2) var<storage, read_write> scores: array<f32>;

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    if id.x >= params.classes || id.y >= params.rows {
        return;
    }
    let row = id.y * params.classes;
    var top = logits[row];
    for (var i = 1u; i < params.classes; i++) {
        top = max(top, logits[row + i]);
    }
    var sum = 0.0;
    for (var i = 0u; i < params.classes; i++) {
        sum += exp((logits[row + i] - top) / params.temperature);
    }
    scores[row + id.x] = exp((logits[row + id.x] - top) / params.temperature) / sum;
}
