//! What makes two series of one arm's name two, in words.

use serde_json::{Value, json};

use super::{InputShape, MeasuredArm, Measurement};
use crate::analysis::Finding;

pub(crate) const NAMES: [&str; 14] = [
    "input shapes",
    "folder",
    "options",
    "baseline's options",
    "task",
    "kind of device",
    "GPU",
    "architecture",
    "cores",
    "memory",
    "CPU features",
    "chip",
    "pinned cores",
    "player",
];
/// The place of the input shapes.
pub(crate) const INPUTS: usize = 0;

/// In the order of [`NAMES`]. One that does not apply is empty.
pub(crate) type Traits = [String; NAMES.len()];

fn words(words: impl IntoIterator<Item = String>) -> String {
    words.into_iter().collect::<Vec<_>>().join(" ")
}

fn shape(InputShape { name, dtype, smallest, largest }: &InputShape) -> String {
    let to = if smallest == largest { String::new() } else { format!(" to {largest:?}") };
    format!("{name} {dtype}{smallest:?}{to}")
}

fn options(arm: &MeasuredArm) -> String {
    let tables = [json!(arm.options), json!(arm.dispatch)];
    let word = |(key, value): (&String, &Value)| format!("{key}={}", value.to_string().replace('"', ""));
    words(tables.iter().filter_map(Value::as_object).flatten().map(word))
}

pub(crate) fn of(measurement: &Measurement, [arm, baseline]: [&MeasuredArm; 2], adapter: Option<&str>) -> Traits {
    let environment = &measurement.environment;
    let (machine, phone) = (environment.machine.as_ref(), environment.phone.as_ref());
    let stand_in = if arm.outcome.findings.contains(&Finding::StandIn) { " with a test engine" } else { "" };
    [
        measurement.inputs.as_ref().map(|inputs| words(inputs.shapes.iter().map(shape))),
        measurement.folder(),
        Some(options(arm)),
        Some(options(baseline)),
        Some(measurement.task.clone()),
        Some(environment.kind.clone()),
        adapter.map(String::from),
        machine.map(|machine| words(std::iter::once(machine.arch.clone()).chain(phone.map(|phone| phone.abi.clone())))),
        machine.map(|machine| machine.cores.to_string()),
        machine.map(|machine| format!("{} GiB", machine.memory_bytes.saturating_add(1 << 29) >> 30)),
        machine.map(|machine| words(std::collections::BTreeSet::from_iter(machine.cpu_features.clone()))),
        phone.and_then(|phone| phone.chip.clone()),
        phone.map(|phone| phone.pinned.as_ref().map_or("none".into(), |pin| format!("{:?}", pin.cores))),
        environment.player.map(|origin| format!("{origin:?}{stand_in}").to_lowercase()),
    ]
    .map(Option::unwrap_or_default)
}

/// For each of a group, the traits that are not the same in all of it.
pub(crate) fn distinctions(group: &[&Traits]) -> Vec<String> {
    let differs = |at: &usize| group.iter().any(|traits| traits[*at] != group[0][*at]);
    let differing: Vec<usize> = (0..NAMES.len()).filter(differs).collect();
    let name = |traits: &&Traits| {
        let own = differing.iter().filter(|&&at| !traits[at].is_empty());
        own.map(|&at| format!("{} {}", NAMES[at], traits[at])).collect::<Vec<_>>().join(", ")
    };
    group.iter().map(name).collect()
}
