//! The conditions of a measurement in words: all that a reader needs to judge whether it speaks for their case.

use crate::analysis::intervals::USUAL_CONFIDENCE;
use crate::ledger::{Environment, InputShape, InputsUsed, Loading, MeasuredArm, Measurement, ProtocolUsed};
use crate::text::number::{count, exact_percent, percent};
use crate::wire::backend::RuntimeId;
use crate::wire::{Backend, Origin, Phone};

/// Labels and raw texts, for whoever shows them to escape.
pub(crate) fn describe(measurement: &Measurement) -> Vec<(&'static str, String)> {
    let Measurement { environment, protocol, .. } = measurement;
    let commit = environment.commit.as_ref().map(|commit| format!("; workspace at commit {commit:.12}"));
    let mut rows = vec![
        ("device", device(&measurement.device, environment)),
        (
            "software",
            format!("{}, benchctl {}{}", environment.runtime, environment.benchctl, commit.unwrap_or_default())
                .trim_start_matches(", ")
                .to_owned(),
        ),
    ];
    if measurement.is_timed() {
        rows.extend([("protocol", timing(protocol)), ("verdicts", verdicts(protocol))]);
    }
    if measurement.arms.iter().any(|arm| !arm.outcome.accuracy_intervals.is_empty()) {
        let level = exact_percent(protocol.confidence.unwrap_or(USUAL_CONFIDENCE));
        rows.push(("accuracy", format!("each interval at {level} confidence, over inputs")));
    }
    rows.splice(2..2, measurement.inputs.iter().map(|used| ("inputs", inputs(used, &measurement.task))));
    let guesses = measurement.inputs.iter().map(|used| &used.guesses).filter(|guesses| !guesses.is_empty());
    rows.splice(3..3, guesses.map(|guesses| ("guessed", guesses.join("; "))));
    let adapter = environment.adapter.iter().map(|gpu| {
        let compiler = gpu.compiler.iter().map(|compiler| format!(", compiled by {compiler}")).collect::<String>();
        ("gpu", format!("{}, driver {}, through {}{compiler}", gpu.name, gpu.driver, gpu.api))
    });
    rows.splice(1..1, adapter);
    rows.splice(1..1, environment.phone.iter().map(|one| ("phone", phone(one))));
    rows.extend(measurement.arms.iter().map(|one| ("arm", arm(one))));
    rows.push((
        "run",
        measurement.seed.map_or(measurement.run.clone(), |seed| format!("{}, seed {seed}", measurement.run)),
    ));
    rows
}

fn device(name: &str, environment: &Environment) -> String {
    let Environment { kind, machine, .. } = environment;
    let origin =
        environment.player.map_or("", |origin| if origin == Origin::Editor { ", in the editor" } else { ", a build" });
    let name = if kind == name && origin.is_empty() { name.to_owned() } else { format!("{name} ({kind}{origin})") };
    let Some(machine) = machine else { return name };
    let features: Vec<_> = std::iter::once(&machine.arch).chain(&machine.cpu_features).map(String::as_str).collect();
    format!(
        "{name}: {} ({}), {}, {:.1} GiB, {}",
        machine.cpu,
        features.join(", "),
        count(machine.cores, "logical core", "logical cores"),
        machine.memory_bytes as f64 / f64::from(1 << 30),
        machine.os
    )
}

fn phone(phone: &Phone) -> String {
    let mut parts = vec![phone.model.clone(), phone.abi.clone()];
    parts.extend(phone.chip.iter().map(|chip| format!("chip {chip}")));
    parts.extend(phone.android.iter().map(|version| format!("Android {version}")));
    parts.extend(phone.build.iter().map(|build| format!("build {build}")));
    parts.extend(phone.pinned.iter().map(|pinned| format!("pinned to the {} cores {:?}", pinned.to, pinned.cores)));
    parts.extend(phone.fixed_performance.then(|| "fixed-performance mode".into()));
    parts.join(", ")
}

fn inputs(inputs: &InputsUsed, task: &str) -> String {
    let amount = if inputs.random { count(inputs.count, "random input", "random inputs") } else { inputs.counted() };
    let head = format!("{amount} for the task {}, hash {}", task, inputs.hash.short());
    std::iter::once(head).chain(inputs.shapes.iter().map(shape)).collect::<Vec<_>>().join("; ")
}

/// Such as `input_ids i64 1×(7–42)`.
fn shape(input: &InputShape) -> String {
    let range =
        |(least, most): (&usize, &usize)| if least == most { least.to_string() } else { format!("({least}–{most})") };
    let whole = |shape: &[usize]| format!("{shape:?}");
    let extent = match (&input.smallest[..], &input.largest[..]) {
        ([], []) => "scalar".into(),
        (least, most) if least.len() == most.len() => least.iter().zip(most).map(range).collect::<Vec<_>>().join("×"),
        (least, most) => format!("{} to {}", whole(least), whole(most)),
    };
    format!("{} {} {extent}", input.name, input.dtype)
}

fn timing(protocol: &ProtocolUsed) -> String {
    let loading = match protocol.loading {
        Loading::Fresh => "arms loaded afresh for each replicate",
        Loading::Shared => "each load shared by several replicates, to fit the time limit",
        Loading::Quick => "arms loaded twice, since their differences are large",
        Loading::OneAtATime => "arms loaded one at a time, to fit the memory",
        Loading::Logged => {
            let replicates = count(protocol.replicates, "replicate", "replicates");
            return format!(
                "{replicates}, from passes as the app ran them; up to {} dropped a launch as warm-up",
                protocol.warmup
            );
        }
    };
    let mut parts = vec![
        format!(
            "{} of {}, with {} a burst",
            count(protocol.replicates, "replicate", "replicates"),
            count(protocol.rounds, "round", "rounds"),
            count(protocol.timed, "timed sample", "timed samples")
        ),
        loading.into(),
        format!("{} a load", count(protocol.warmup, "warm-up pass", "warm-up passes")),
    ];
    parts.extend(
        protocol.later_rounds.map(|(first, rounds)| format!("{rounds} rounds after the first {first} replicates")),
    );
    parts.extend((protocol.batch > 1).then(|| format!("{} passes a sample", protocol.batch)));
    parts.extend(protocol.pause.iter().map(|pause| format!("a pause of {pause} between passes")));
    parts.push(format!("time limit {}", protocol.time_limit));
    parts.join("; ")
}

fn verdicts(protocol: &ProtocolUsed) -> String {
    let (margin, confidence) = (exact_percent(protocol.margin), percent(1.0 - protocol.error_rate));
    format!("equivalent within ±{margin}; each interval at {confidence} confidence")
}

fn arm(arm: &MeasuredArm) -> String {
    let mut parts = arm.sources.clone();
    parts.extend(arm.runtime.iter().map(|runtime| format!("on {runtime}")));
    parts.extend(arm.commits.iter().map(|commit| format!("commit {commit:.12}")));
    parts.extend(arm.from.iter().map(|from| format!("from {from}")));
    parts.extend(arm.source_hash.iter().map(|hash| format!("source hash {}", hash.short())));
    let quantizer = if Backend::named(&arm.backend).is_some_and(Backend::is_in_player) { "Sentis" } else { "benchctl" };
    let quantizer = arm.quantizer.as_deref().unwrap_or(quantizer);
    parts.extend(arm.quantize.map(|to| format!("quantized by {quantizer} to {to}")));
    parts.extend((!arm.keep.is_empty()).then(|| format!("keeping {}", arm.keep.join(" "))));
    parts.extend(arm.calibration.iter().map(|used| format!("calibrated on {}", count(used.count, "input", "inputs"))));
    parts.extend(arm.hash.iter().map(|hash| format!("hash {}", hash.short())));
    if let Some(dispatch) = &arm.dispatch {
        let [x, y, z] = dispatch.workgroups;
        parts.push(format!("{} in {x} × {y} × {z} workgroups", dispatch.entry));
    } else if let Some(options) = &arm.options {
        parts.push(count(options.threads, "thread", "threads"));
        let is_onnx = Backend::named(&arm.backend).is_none_or(|backend| backend.runtime == RuntimeId::OnnxRuntime);
        parts.extend(is_onnx.then(|| format!("optimization {:?}", options.optimization).to_lowercase()));
        parts.extend(options.kv_cache.map(|place| format!("cache on the {place}")));
        parts.extend(options.config.iter().chain(&options.provider).map(|(key, value)| format!("{key}={value}")));
    }
    parts.push(count(arm.outcome.passes, "pass", "passes"));
    parts.extend(arm.dropped.map(|dropped| format!("{dropped} dropped a burst")));
    format!("{}: {}", arm.outcome.name, parts.join(", "))
}
