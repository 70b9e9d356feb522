//! Entries that are written straight into a ledger, for what no run on this machine could give.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::Scratch;

/// Writes an entry as of a day of March 2026, and gives its id. No number in it may need an exponent.
pub(super) fn store(home: &Scratch, day: usize, mut entry: Value) -> String {
    entry["format"] = json!(1);
    entry["recorded"] = json!(format!("2026-03-{day:02}T02:00:00Z"));
    if entry["kind"] == "measurement" {
        entry["run"] = json!(format!("2603{day:02}-020000-0000"));
    }
    entry.as_object_mut().unwrap().remove("id");
    entry.sort_all_objects();
    let bits = u64::from_be_bytes(Sha256::digest(entry.to_string())[..8].try_into().unwrap());
    let letters =
        (1..=10).map(|at| char::from(b"0123456789abcdefghjkmnpqrstvwxyz"[(bits >> (64 - 5 * at) & 31) as usize]));
    let id = format!("2603{day:02}-{}", String::from_iter(letters));
    entry["id"] = json!(id);
    home.write(&format!("ledger/entries/2026-03/{id}.json"), entry.to_string());
    id
}

/// `base`, with the fields of `more` added or put in their place.
pub(super) fn with(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

pub(super) fn estimate(ratio: f64) -> Value {
    json!({ "ratio": ratio, "low": ratio - 0.01, "high": ratio + 0.01 })
}

/// An arm with no figures. Its name is a variant and a backend.
pub(super) fn arm(name: &str, verdict: &str) -> Value {
    let (variant, backend) = name.split_once('@').unwrap();
    json!({
        "name": name, "verdict": verdict, "passes": 240, "findings": [], "variant": variant, "backend": backend,
        "options": { "threads": 1, "optimization": "all" }, "sources": [format!("{variant}.onnx")],
        "hash": data_encoding::HEXLOWER.encode(&Sha256::digest(variant)), "dropped": 3,
    })
}

pub(super) fn timed(name: &str, ratio: f64) -> Value {
    let verdict = if ratio < 1.0 { "faster" } else { "slower" };
    let figures = json!({ "time": estimate(ratio), "best": estimate(ratio), "size_ratio": 0.25, "memory_ratio": 0.5 });
    with(arm(name, verdict), figures)
}

/// The first arm is the baseline. The machine has a GPU.
pub(super) fn measurement(model: &str, arms: &[Value]) -> Value {
    json!({
        "kind": "measurement", "model": model, "task": "tensors", "device": "desk", "baseline": arms[0]["name"],
        "arms": arms, "seed": 7,
        "protocol": {
            "margin": 0.02, "replicates": 10, "warmup": 8, "rounds": 2, "timed": 5, "batch": 1, "loading": "fresh",
            "error_rate": 0.0125, "time_limit": "5m",
        },
        "inputs": {
            "count": 3, "random": false, "hash": "1".repeat(64),
            "shapes": [{ "name": "x", "dtype": "f32", "smallest": [1, 4], "largest": [1, 16] }],
        },
        "environment": {
            "benchctl": "0.1.0", "kind": "local", "runtime": "onnxruntime 1.30.0", "os": "Linux (Stored 1)",
            "arch": "x86_64", "cpu": "Stored CPU", "cores": 8, "cpu_features": ["avx2", "avx"],
            "memory_bytes": 16_u64 << 30,
            "adapter": { "name": "Stored GPU", "driver": "1.0", "api": "vulkan", "software": false },
        },
        "command": ["benchctl", "run", "plan.toml", "--seed", "7"],
    })
}
