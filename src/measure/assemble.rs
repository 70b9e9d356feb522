//! Puts what the phases found together as a measurement. Pure.

use std::time::Duration;

use crate::analysis::metric::{self, Against, Metric};
use super::accuracy::Accuracy;
use super::design::LOAD_ALLOWANCE;
use super::memory::Alone;
use super::runner::Runner;
use super::timing::Timing;
use super::{Comparison, Measured, Phase, Provenance, Sample, built_in, config};
use crate::analysis::require::{self, Bound, Subject};
use crate::analysis::stats::median;
use crate::analysis::timing::{Judgement, Look, slow_passes};
use crate::analysis::{Clock, Figure, Finding, Outcome, Ratio, Share, Verdict, memory_only_win};
use crate::assets::Source;
use crate::ledger::{Environment, Loading, MeasuredArm, Measurement, ProtocolUsed};
use crate::wire::{Hello, Origin};

/// Other processes that use this share of all cores compete with the arms for caches, memory and heat.
pub const BUSY: f64 = 0.2;

/// A cold pass cannot be timed together with others, so a shorter one would give a figure made of rounding.
pub const COLD_TICKS: u64 = 10;

struct Evidence<'a> {
    comparison: &'a Comparison,
    alone: &'a [Alone],
    accuracy: &'a [Accuracy],
    timing: &'a Timing,
    /// Each arm's time over all inputs, where it contradicts that of a typical one.
    totals: &'a [Option<Ratio>],
    hello: &'a Hello,
    look: Look,
    live: Vec<usize>,
    shortest_cold_ns: u64,
}

pub fn assemble(
    runner: &Runner,
    provenance: &Provenance,
    alone: &[Alone],
    accuracy: &[Accuracy],
    timing: Timing,
    totals: &[Option<Ratio>],
) -> Measured {
    let comparison = runner.comparison;
    let Comparison { model, protocol, .. } = comparison;
    let design = &timing.design;
    let look = design.look(timing.replicates(), protocol.margin);
    let evidence = Evidence {
        comparison,
        alone,
        accuracy,
        timing: &timing,
        totals,
        hello: &runner.hello,
        look,
        live: runner.live(),
        shortest_cold_ns: runner.hello.tick_ns * COLD_TICKS,
    };
    let mut conditions = evidence.conditions();
    conditions.extend(timing.conditions.iter().cloned());
    conditions.extend(runner.adapter.as_ref().is_some_and(|adapter| adapter.software).then_some(Finding::SoftwareGpu));
    let probe = runner.hello.probe.as_ref();
    conditions.extend(probe.is_some_and(|probe| probe.stand_in).then_some(Finding::StandIn));
    conditions.extend(probe.is_some_and(|probe| probe.origin == Origin::Editor).then_some(Finding::InEditor));
    let (mut arms, mut clocks) = (Vec::new(), Vec::new());
    for (index, arm) in model.arms.iter().enumerate() {
        let error = runner.errors[index].clone();
        let ran = error.is_none();
        let mut outcome =
            if ran { evidence.outcome(index) } else { Outcome { error, ..Outcome::new(&arm.name(), Verdict::Failed) } };
        outcome.findings.extend(comparison.entrants[index].caveats.iter().cloned());
        let (threads, cores) = (arm.options.threads, runner.hello.machine.cores);
        outcome
            .findings
            .extend((ran && cores > 0 && threads > cores).then_some(Finding::TooManyThreads { threads, cores }));
        outcome.findings.extend(conditions.iter().cloned());
        clocks.push(Clock::of(&timing.bursts[index]).filter(|_| ran));
        arms.push(MeasuredArm {
            outcome,
            variant: arm.variant.clone(),
            backend: arm.backend.clone(),
            dispatch: comparison.entrants[index].program.dispatch().cloned(),
            options: (!arm.is_sentis()).then(|| arm.options.clone()),
            sources: arm.files().map(|named| named.written.clone()).collect(),
            paths: arm
                .files()
                .map(|named| if let Source::Path(path) = &named.source { Some(path.clone()) } else { None })
                .collect(),
            commits: comparison.entrants[index].commits.clone(),
            folder: None,
            from: arm.from.clone(),
            quantize: arm.quantize,
            source_hash: comparison.entrants[index].source_hash.clone(),
            // What Sentis quantized is not the host's copy.
            hash: comparison.entrants[index].hash.clone().filter(|_| !arm.is_sentis() || arm.quantize.is_none()),
            dropped: ran.then(|| design.dropped[index]),
        });
    }
    let setting = |duration| humantime::format_duration(duration).to_string();
    let measurement = Measurement {
        run: provenance.run.clone(),
        title: provenance.title.clone(),
        plan: provenance.plan.clone(),
        model: model.name.clone(),
        point: model.point.clone(),
        task: model.task.name.to_owned(),
        device: provenance.device.clone(),
        baseline: model.arms[0].name(),
        arms,
        seed: Some(comparison.seed),
        protocol: ProtocolUsed {
            margin: protocol.margin,
            replicates: timing.replicates(),
            warmup: design.warmup,
            rounds: design.rounds,
            timed: design.timed,
            batch: design.batch,
            loading: design.loading,
            error_rate: design.error_rate,
            time_limit: setting(protocol.time_limit),
            fps: None,
            pause: (!protocol.pause.is_zero()).then(|| setting(protocol.pause)),
        },
        inputs: Some(comparison.inputs.clone()),
        environment: Environment {
            benchctl: env!("CARGO_PKG_VERSION").into(),
            kind: runner.device.kind().into(),
            runtime: runner.hello.runtime.clone(),
            machine: Some(runner.hello.machine.clone()),
            adapter: runner.adapter.clone(),
            phone: runner.device.phone(),
            player: probe.map(|probe| probe.origin),
            commit: provenance.commit.clone(),
        },
        command: provenance.command.clone(),
        nightly: provenance.nightly,
        follows: provenance.follows.clone(),
        lever: None,
    };
    let whole = |(arm, accuracy): (usize, &Accuracy)| {
        let trusted = runner.errors[arm].is_none() && accuracy.spoiled.is_none();
        if trusted { accuracy.tally.rows.clone() } else { Vec::new() }
    };
    let rows = accuracy.iter().enumerate().map(whole).collect();
    Measured { measurement, clocks, samples: timing.samples, rows, in_runtime: runner.in_runtime }
}

impl Evidence<'_> {
    fn name(&self, arm: usize) -> String {
        self.comparison.model.arms[arm].name()
    }

    fn conditions(&self) -> Vec<Finding> {
        let loading = match self.timing.design.loading {
            Loading::Fresh | Loading::Logged => None,
            Loading::Shared => Some(Finding::SharedLoads { allowance: Share::of(LOAD_ALLOWANCE, 1.0) }),
            Loading::OneAtATime => Some(Finding::OneAtATime),
        };
        let noisy = self
            .timing
            .others
            .filter(|&others| others >= BUSY)
            .map(|others| Finding::Noisy { others: Share::of(others, 1.0) });
        let random = (self.comparison.inputs.random && self.live.len() > 1).then_some(Finding::RandomInputs);
        [noisy, loading, random].into_iter().flatten().collect()
    }

    fn outcome(&self, arm: usize) -> Outcome {
        let mut outcome = Outcome::new(&self.name(arm), Verdict::Baseline);
        let own = self.timing.samples.iter().filter(|sample| sample.arm == arm);
        outcome.passes = own.map(|sample| u64::from(sample.passes)).sum();
        outcome.cold_ratio = self.cold_ratio(arm);
        if arm > 0 {
            self.add_ratios(arm, &mut outcome);
        }
        let rivals = if arm == 0 { &self.live[1..] } else { &[0] };
        let bursts = &self.timing.bursts;
        outcome
            .findings
            .extend(rivals.iter().find_map(|&rival| slow_passes(&bursts[arm], &bursts[rival], &self.name(rival))));
        self.add_accuracy(arm, &mut outcome);
        if arm > 0 {
            self.add_requirements(arm, &mut outcome);
        }
        outcome
    }

    /// The median over all loads, each against the replicate that it served.
    fn cold_ratio(&self, arm: usize) -> Option<Ratio> {
        let colds = self.timing.samples.iter().filter(|sample| sample.arm == arm && sample.phase == Phase::Cold);
        let ratio = |cold: &Sample| {
            let warm = self.timing.bursts[arm][cold.replicate].typical();
            Ratio::of_durations(Duration::from_nanos(cold.ns), warm).filter(|_| cold.ns >= self.shortest_cold_ns)
        };
        let logs = colds.map(|cold| Some(ratio(cold)?.get().ln())).collect::<Option<Vec<f64>>>()?;
        (!logs.is_empty()).then(|| Ratio::from_log(median(logs)))
    }

    fn add_ratios(&self, arm: usize, outcome: &mut Outcome) {
        let Timing { bursts, design, out_of_time, .. } = self.timing;
        let judgement = self.look.judge(&bursts[arm], &bursts[0]);
        (outcome.verdict, outcome.time, outcome.best) = (judgement.verdict, Some(judgement.time), Some(judgement.best));
        if judgement.verdict == Verdict::Unresolved {
            outcome.findings.push(self.look.unresolved(judgement.time, *out_of_time, design.error_rate));
        }
        outcome.findings.extend(self.look.disagreement(&judgement));
        if let Some(total) = self.totals[arm].or_else(|| self.slow_passes_total(arm, &judgement)) {
            outcome.findings.push(Finding::TotalDisagrees { typical: judgement.time.ratio, total });
            if self.look.is_contradicted(&judgement, total, None) {
                outcome.verdict = Verdict::Unresolved;
            }
        }
        [outcome.first_token, outcome.next_token] = [0, 1].map(|part| {
            let both = bursts[arm].iter().zip(&bursts[0]);
            let (arm, baseline): (Vec<_>, Vec<_>) =
                both.filter_map(|(arm, baseline)| arm.part(part).zip(baseline.part(part))).unzip();
            (!arm.is_empty())
                .then(|| design.look(arm.len(), self.comparison.protocol.margin).judge(&arm, &baseline).time)
        });
        let bytes = |arm: usize| {
            let entrant = &self.comparison.entrants[arm];
            built_in::of(entrant, self.hello).map_or(entrant.bytes, |built| built.bytes)
        };
        outcome.size_ratio = Ratio::of_counts(bytes(arm), bytes(0));
        // A process's memory leaves out what it holds on a GPU.
        if [0, arm].iter().all(|&arm| self.comparison.model.arms[arm].is_on_cpu()) {
            outcome.memory_ratio = Ratio::of_counts(self.alone[arm].memory, self.alone[0].memory);
        }
        let arm = &self.comparison.model.arms[arm];
        let folded = arm.quantize.is_some() && !arm.is_sentis() && config::folds_constants(&arm.options);
        outcome.findings.extend(memory_only_win(outcome, folded));
    }

    /// The ratio of mean passes, if all of its interval contradicts that of the medians.
    fn slow_passes_total(&self, arm: usize, judgement: &Judgement) -> Option<Ratio> {
        let means = self.look.by_means(&self.timing.bursts[arm], &self.timing.bursts[0]);
        let contradicts = |total| self.look.is_contradicted(judgement, total, self.comparison.model.time_max());
        let is_one_sided =
            (means.low?.get() > 1.0) == (means.high?.get() > 1.0) || judgement.verdict != Verdict::Equivalent;
        (is_one_sided && contradicts(means.low?) && contradicts(means.high?)).then_some(means.ratio)
    }

    /// The baseline gets only the figures that rest on the truth, or on no other arm.
    fn add_accuracy(&self, arm: usize, outcome: &mut Outcome) {
        let Accuracy { tally, spoiled, findings, .. } = &self.accuracy[arm];
        let figures: Vec<(&Metric, Figure)> = match spoiled {
            Some(_) => self.comparison.model.task.metrics.iter().map(|&metric| (metric, Figure::Unknown)).collect(),
            None => tally.figures().collect(),
        };
        let shown = figures.into_iter().filter(|(metric, _)| match metric.against {
            Against::Baseline => arm > 0,
            Against::Truth => self.comparison.task.has_truth(),
            Against::Nothing => true,
        });
        outcome.accuracy = shown.map(|(metric, figure)| (metric.name.to_owned(), figure)).collect();
        outcome.findings.extend(
            findings
                .iter()
                .chain(spoiled)
                .filter(|finding| arm > 0 || !matches!(finding, Finding::RandomOutput { .. }))
                .cloned(),
        );
        if let Some(identical @ Figure::Flag(true)) =
            outcome.accuracy.get_mut(metric::IDENTICAL.name).filter(|_| self.leaves_unscored(arm))
        {
            *identical = Figure::Unknown;
        }
        if let Some(matches) = tally.mostly_missed().filter(|_| spoiled.is_none()) {
            let worst_input = self.comparison.name(matches.worst_input);
            outcome.findings.push(Finding::MostlyMissed { missed: matches.missed, of: matches.of, worst_input });
        }
        let has_no_cosine = outcome.accuracy.get(metric::COSINE_MIN.name) == Some(&Figure::Unknown);
        outcome
            .findings
            .extend((has_no_cosine && spoiled.is_none() && tally.blank().is_none()).then_some(Finding::NoCosine));
        if let Some(blank) = tally.blank().filter(|_| arm > 0 && spoiled.is_none()) {
            let (inputs, of, what) = (blank.inputs, self.comparison.inputs.count, blank.what.to_owned());
            outcome.findings.push(Finding::NothingToCompare { inputs, of, what });
        }
    }

    /// Whether the figures leave out an output, and so say nothing of the whole model.
    fn leaves_unscored(&self, arm: usize) -> bool {
        let mut findings = self.accuracy[arm].findings.iter().chain(&self.comparison.entrants[arm].caveats);
        findings.any(|finding| matches!(finding, Finding::RandomOutput { .. } | Finding::OutputNotScored { .. }))
    }

    fn add_requirements(&self, arm: usize, outcome: &mut Outcome) {
        for requirement in &self.comparison.model.require {
            if matches!(requirement.subject, Subject::Figure(_)) && self.leaves_unscored(arm) {
                outcome.requirements.push(require::judge(requirement, None));
                continue;
            }
            let Some(check) = require::check(requirement, outcome) else { continue };
            if let (false, Subject::Figure(figure)) = (check.holds, requirement.subject) {
                let extremes = self.accuracy[arm].tally.extremes(figure).filter(|_| check.value.is_some());
                let worst =
                    extremes.map(|(lowest, highest)| if requirement.bound == Bound::Min { lowest } else { highest });
                let worst_input = worst.map(|input| self.comparison.name(input));
                outcome.findings.push(Finding::AccuracyLoss { requirement: requirement.key.clone(), worst_input });
            }
            outcome.requirements.push(check);
        }
    }
}
