//! Puts what the phases found together as a measurement. Pure.

use indexmap::IndexSet;

use super::arm::Arm;
use super::measured::{Measured, Provenance};
use super::requirements;
use super::runner::Runner;
use super::timing::Timing;
use super::timing::design::{LATER_FROM, LOAD_ALLOWANCE};
use crate::analysis::choice::Choice;
use crate::analysis::{Finding, Outcome, Share, Verdict, broken};
use crate::assets::Source;
use crate::ledger::{Environment, Lever, Loading, MeasuredArm, Measurement, ProtocolUsed};
use crate::runtime::QUANTIZER;
use crate::wire::Origin;

/// Other processes that use this share of all cores compete with the arms for caches, memory and heat.
pub const BUSY: f64 = 0.2;

/// The last step for every result, whether benchctl timed it or an app did. `arms` begin with the baseline.
pub(crate) fn measurement(
    provenance: &Provenance,
    (model, task): (&str, &str),
    mut arms: Vec<MeasuredArm>,
    protocol: ProtocolUsed,
    environment: Environment,
) -> Measurement {
    broken::withdraw_verdicts(arms.iter_mut().map(|arm| &mut arm.outcome));
    let Provenance { run, title, plan, device, commit, command, nightly, follows, baseline_folder } =
        provenance.clone();
    arms[0].folder = baseline_folder;
    Measurement {
        run,
        title,
        plan,
        model: model.to_owned(),
        point: Default::default(),
        task: task.to_owned(),
        device,
        baseline: arms[0].outcome.name.clone(),
        lever: follows.is_some().then(|| Lever::of(arms.iter().map(|arm| &arm.outcome))),
        arms,
        choice: None,
        skipped: Vec::new(),
        seed: None,
        protocol,
        inputs: None,
        scorer: None,
        environment: Environment { benchctl: env!("CARGO_PKG_VERSION").into(), commit, ..environment },
        command,
        nightly,
        follows,
    }
}

pub(crate) fn measured(runner: &Runner, timing: Timing, choice: Option<Choice>, provenance: &Provenance) -> Measured {
    let Runner { comparison, hello, device, .. } = runner;
    let (model, conditions) = (&comparison.model, conditions(runner, &timing));
    let arm = |(arm, &dropped)| measured_arm(arm, dropped, hello.machine.cores, &conditions);
    let arms = runner.arms.iter().zip(&timing.design.dropped).map(arm).collect();
    let runtimes: IndexSet<&str> = runner.arms.iter().filter_map(|arm| arm.runtime.as_deref()).collect();
    let environment = Environment {
        kind: device.kind().into(),
        runtime: if runtimes.is_empty() { hello.runtime.clone() } else { Vec::from_iter(runtimes).join(", ") },
        machine: Some(hello.machine.clone()),
        adapter: runner.adapter.clone(),
        phone: device.phone(),
        player: hello.probe.as_ref().map(|probe| probe.origin),
        ..Environment::default()
    };
    let rows = |arm: &Arm| {
        let is_trusted = arm.error.is_none() && arm.accuracy.spoiled.is_none();
        let (tally, figures) = (
            &arm.accuracy.tally,
            model.metrics().into_iter().filter(|metric| arm.outcome.accuracy.contains_key(metric.name)),
        );
        let rows = tally.rows.iter().cloned().chain(figures.flat_map(|metric| tally.scores(metric)));
        if is_trusted { rows.collect() } else { Vec::new() }
    };
    Measured {
        measurement: Measurement {
            point: model.point.clone(),
            choice,
            skipped: requirements::skipped(comparison),
            seed: Some(comparison.seed),
            inputs: Some(comparison.inputs.clone()),
            scorer: comparison.scorer.clone(),
            ..measurement(provenance, (&model.name, model.task.name), arms, protocol(runner, &timing), environment)
        },
        clocks: runner.arms.iter().map(|arm| arm.clock.clone()).collect(),
        samples: timing.samples,
        rows: runner.arms.iter().map(rows).collect(),
        tallies: runner.arms.iter().map(|arm| arm.accuracy.tally.clone()).collect(),
        outputs: None,
        in_runtime: runner.in_runtime,
    }
}

/// What bears on every arm alike.
fn conditions(runner: &Runner, timing: &Timing) -> Vec<Finding> {
    let noisy = timing.others.filter(|&others| others >= BUSY);
    let mut found = Vec::from_iter(noisy.map(|others| Finding::Noisy { others: Share::of(others, 1.0) }));
    found.extend(match timing.design.loading {
        Loading::Fresh | Loading::Logged => None,
        Loading::Shared => Some(Finding::SharedLoads { allowance: Share::of(LOAD_ALLOWANCE, 1.0) }),
        Loading::Quick => Some(Finding::Quick { allowance: Share::of(LOAD_ALLOWANCE, 1.0) }),
        Loading::OneAtATime => Some(Finding::OneAtATime),
    });
    found.extend((runner.comparison.inputs.random && runner.live().len() > 1).then_some(Finding::RandomInputs));
    found.extend(timing.conditions.iter().cloned());
    found.extend(runner.adapter.as_ref().is_some_and(|adapter| adapter.software).then_some(Finding::SoftwareGpu));
    let probe = runner.hello.probe.as_ref();
    found.extend(probe.is_some_and(|probe| probe.stand_in).then_some(Finding::StandIn));
    found.extend(probe.is_some_and(|probe| probe.origin == Origin::Editor).then_some(Finding::InEditor));
    found
}

fn measured_arm(arm: &Arm, dropped: u32, cores: usize, conditions: &[Finding]) -> MeasuredArm {
    let Arm { planned, prepared, .. } = arm;
    let (ran, threads, in_player) = (arm.error.is_none(), planned.options.threads, planned.backend.is_in_player());
    let mut outcome = Outcome { error: arm.error.clone(), ..arm.outcome.clone() };
    if !ran && outcome.verdict != Verdict::Failed {
        outcome = Outcome { error: outcome.error, ..Outcome::new(&outcome.name, Verdict::Failed) };
    }
    outcome.findings.extend(prepared.caveats.iter().cloned());
    outcome
        .findings
        .extend((ran && cores > 0 && threads > cores).then_some(Finding::TooManyThreads { threads, cores }));
    outcome.findings.extend(conditions.iter().chain(&arm.diagnosed).cloned());
    let path = |source: &Source| if let Source::Path(path) = source { Some(path.clone()) } else { None };
    MeasuredArm {
        outcome,
        variant: planned.variant.clone(),
        backend: planned.backend.name.into(),
        runtime: arm.runtime.clone(),
        dispatch: prepared.program.dispatch().cloned(),
        options: (!in_player).then(|| planned.options.clone()),
        sources: planned.files().map(|named| named.written.clone()).collect(),
        paths: planned.files().map(|named| path(&named.source)).collect(),
        commits: prepared.commits.clone(),
        folder: None,
        from: planned.from.clone(),
        quantize: planned.quantize,
        keep: planned.keep.clone(),
        calibration: prepared.calibration.clone(),
        quantizer: planned.quantize.filter(|to| !to.is_weights_only()).map(|_| QUANTIZER.to_owned()),
        source_hash: prepared.source_hash.clone(),
        // What a player quantized is not the host's copy.
        hash: prepared.hash.clone().filter(|_| !in_player || planned.quantize.is_none()),
        dropped: ran.then_some(dropped),
    }
}

fn protocol(runner: &Runner, timing: &Timing) -> ProtocolUsed {
    let (planned, design) = (&runner.comparison.protocol, &timing.design);
    let setting = |duration| humantime::format_duration(duration).to_string();
    ProtocolUsed {
        margin: planned.margin,
        replicates: timing.replicates,
        warmup: design.warmup,
        rounds: design.rounds,
        later_rounds: design.later_rounds.filter(|_| timing.replicates > LATER_FROM).map(|rounds| (LATER_FROM, rounds)),
        timed: design.timed,
        batch: design.batch,
        loading: design.loading,
        error_rate: design.error_rate,
        time_limit: setting(planned.time_limit),
        fps: planned.frames.as_ref().map(|frames| frames.fps),
        choose: runner.comparison.model.choose,
        precision: planned.precision,
        confidence: runner.comparison.model.confidence,
        pause: (!planned.pause.is_zero()).then(|| setting(planned.pause)),
    }
}
