//! From each arm's samples and scores to its verdict, its ratios and its figures of accuracy. Pure.

use std::time::Duration;

use super::arm::{Accuracy, Arm};
use super::comparison::Comparison;
use super::runner::Runner;
use super::timing::{COLD_TICKS, Phase, Sample, Timing};
use crate::analysis::metric::{self, Against, Metric};
use crate::analysis::stats::median;
use crate::analysis::timing::{Judgement, slow_passes};
use crate::analysis::{Clock, Figure, Finding, Outcome, Ratio, Verdict, memory_only_win};
use crate::wire::Hello;

pub(crate) fn each_arm(runner: &mut Runner, timing: &Timing) {
    let (comparison, live) = (runner.comparison, runner.live());

    let evidence = Evidence { comparison, arms: &runner.arms, timing, hello: &runner.hello };
    let outcomes: Vec<_> = live.iter().map(|&arm| evidence.outcome(arm, &live)).collect();
    for (arm, outcome) in live.into_iter().zip(outcomes) {
        runner.arms[arm].clock = clock(runner, &runner.arms[arm]);
        runner.arms[arm].outcome = outcome;
    }
}

fn clock(runner: &Runner, arm: &Arm) -> Option<Clock> {
    let [prefill_rate, decode_rate] = [0, 1]
        .map(|part| Some(runner.ns_a_token(arm, part)).filter(|all| !all.is_empty()).map(|all| 1e9 / median(all)));
    Some(Clock {
        prefill_rate,
        decode_rate,
        load: (!arm.loads.is_empty()).then(|| Duration::from_nanos(median(arm.loads.iter().copied()) as u64)),
        first_answer: Some(arm.solo.load + arm.solo.first_pass),
        memory: arm.memory().map(|peak| (peak, arm.solo.steady_memory)),
        ..Clock::of(&arm.bursts)?
    })
}

struct Evidence<'a> {
    comparison: &'a Comparison,
    arms: &'a [Arm<'a>],
    timing: &'a Timing,
    hello: &'a Hello,
}

impl Evidence<'_> {
    fn outcome(&self, arm: usize, live: &[usize]) -> Outcome {
        let own = &self.arms[arm];
        let mut outcome = Outcome::new(&own.planned.name(), Verdict::Baseline);
        let samples = self.timing.samples.iter().filter(|sample| sample.arm == arm);
        outcome.passes = samples.map(|sample| u64::from(sample.passes)).sum();
        outcome.cold_ratio = self.cold_ratio(arm);
        outcome.left_after = Some(own.bursts.len()).filter(|&count| count < self.timing.replicates);
        if arm > 0 {
            match self.comparison.protocol.only_accuracy {
                true => outcome.verdict = Verdict::NotTimed,
                false => self.add_times(arm, &mut outcome),
            }
            self.add_sizes(arm, &mut outcome);
        }
        let mut rivals = if arm == 0 { &live[1..] } else { &[0] }.iter().map(|&rival| &self.arms[rival]);
        outcome
            .findings
            .extend(rivals.find_map(|rival| slow_passes(&own.bursts, &rival.bursts, &rival.planned.name())));
        self.add_accuracy(arm, &mut outcome);
        outcome
    }

    /// The median over all loads, each against the replicate that it served.
    fn cold_ratio(&self, arm: usize) -> Option<Ratio> {
        let colds = self.timing.samples.iter().filter(|sample| sample.arm == arm && sample.phase == Phase::Cold);
        let ratio = |cold: &Sample| {
            let warm = self.arms[arm].bursts[cold.replicate].typical();
            Ratio::of_durations(Duration::from_nanos(cold.ns), warm)
                .filter(|_| cold.ns >= self.hello.tick_ns * COLD_TICKS)
        };
        let logs = colds.map(|cold| Some(ratio(cold)?.get().ln())).collect::<Option<Vec<f64>>>()?;
        (!logs.is_empty()).then(|| Ratio::from_log(median(logs)))
    }

    fn add_times(&self, arm: usize, outcome: &mut Outcome) {
        let (own, baseline) = (&self.arms[arm], &self.arms[0]);
        let look = self.timing.look_at(own, baseline);
        let judgement = look.judge(&own.bursts, &baseline.bursts);
        (outcome.verdict, outcome.time, outcome.best) = (judgement.verdict, Some(judgement.time), Some(judgement.best));
        if judgement.verdict == Verdict::Unresolved && outcome.left_after.is_none() {
            let Timing { replicates, out_of_time, ref design, .. } = *self.timing;
            let stopped_early = !out_of_time && design.looks.last().is_some_and(|&last| replicates < last);
            outcome.findings.push(match self.comparison.model.choose.is_some() && stopped_early {
                true => Finding::VerdictNotNeeded { replicates },
                false => look.unresolved(judgement.time, out_of_time),
            });
        }
        outcome.findings.extend(look.disagreement(&judgement));
        if let Some(total) = own.total.or_else(|| self.slow_passes_total(arm, &judgement)) {
            outcome.findings.push(Finding::TotalDisagrees { typical: judgement.time.ratio, total });
            if look.is_contradicted(&judgement, total, None) {
                outcome.verdict = Verdict::Unresolved;
            }
        }
        [outcome.first_token, outcome.next_token] = [0, 1].map(|part| {
            let both = own.bursts.iter().zip(&baseline.bursts);
            let (arm, baseline): (Vec<_>, Vec<_>) =
                both.filter_map(|(arm, baseline)| arm.part(part).zip(baseline.part(part))).unzip();
            (!arm.is_empty()).then(|| self.timing.look(arm.len()).judge(&arm, &baseline).time)
        });
        let loads = own.loads.len().min(baseline.loads.len());
        outcome.load_ratio = (loads > 0).then(|| self.timing.look(loads).ratio(&own.loads, &baseline.loads));
    }

    fn add_sizes(&self, arm: usize, outcome: &mut Outcome) {
        let (own, baseline) = (&self.arms[arm], &self.arms[0]);
        outcome.size_ratio = Ratio::of_counts(own.bytes(self.hello), baseline.bytes(self.hello));
        outcome.memory_ratio =
            own.memory().zip(baseline.memory()).and_then(|(own, baseline)| Ratio::of_counts(own, baseline));
        let folds = own.graph_tools().is_some_and(|tools| tools.folds_constants(&own.planned.options));
        let folded = own.planned.quantize.is_some_and(|to| to.is_weights_only()) && folds;
        outcome.findings.extend(memory_only_win(outcome, folded));
    }

    /// The ratio of mean passes, if all of its interval contradicts that of the medians.
    fn slow_passes_total(&self, arm: usize, judgement: &Judgement) -> Option<Ratio> {
        let look = self.timing.look_at(&self.arms[arm], &self.arms[0]);
        let means = look.by_means(&self.arms[arm].bursts, &self.arms[0].bursts);
        let contradicts = |total| look.is_contradicted(judgement, total, self.comparison.model.time_max());
        let is_one_sided =
            (means.low?.get() > 1.0) == (means.high?.get() > 1.0) || judgement.verdict != Verdict::Equivalent;
        (is_one_sided && contradicts(means.low?) && contradicts(means.high?)).then_some(means.ratio)
    }

    /// The baseline gets only the figures that rest on the truth, or on no other arm.
    fn add_accuracy(&self, arm: usize, outcome: &mut Outcome) {
        let Accuracy { tally, spoiled, findings, .. } = &self.arms[arm].accuracy;
        let figures: Vec<(&Metric, Figure)> = match spoiled {
            Some(_) => self.comparison.model.metrics().into_iter().map(|metric| (metric, Figure::Unknown)).collect(),
            None => tally.figures().collect(),
        };
        let shown = figures.into_iter().filter(|(metric, _)| match metric.against {
            Against::Baseline => arm > 0,
            Against::Truth => self.comparison.task.has_truth() && (arm > 0 || metric.perfect().is_none()),
            Against::Nothing => true,
        });
        for (metric, figure) in shown {
            outcome.accuracy.insert(metric.name.to_owned(), figure);
            let losses = figure.get().and(self.arms[arm].accuracy.losses(metric));
            let interval = losses.map(|losses| metric.interval(&losses, self.comparison.confidence()));
            outcome.accuracy_intervals.extend(interval.map(|interval| (metric.name.to_owned(), interval)));
        }
        outcome.findings.extend(
            findings
                .iter()
                .chain(spoiled)
                .filter(|finding| arm > 0 || !matches!(finding, Finding::RandomOutput { .. }))
                .cloned(),
        );
        if let Some(identical @ Figure::Flag(true)) =
            outcome.accuracy.get_mut(metric::IDENTICAL.name).filter(|_| self.arms[arm].leaves_unscored())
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
}
