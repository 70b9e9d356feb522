//! Measurements of apps that time themselves: from a saved log, or by launching one again and again.

use crate::device::{Batch, Device};
use std::collections::HashSet;
use std::time::Instant;

use anyhow::{Context, Result};

use super::assemble;
use super::measured::Provenance;
use super::timing::design::{ERROR_RATE, LOOKS};
use crate::analysis::logged::Log;
use crate::analysis::require::{self, Requirement};
use crate::analysis::{Clock, Finding, Verdict, choice};
use crate::device::App;
use crate::ledger::{Environment, Loading, MeasuredArm, Measurement, ProtocolUsed};
use crate::plan::{LoggedModel, Protocol};
use crate::progress::{Event, Progress};
use crate::scrape::Scraped;
use crate::text::unknown;

/// What is asked of a log.
pub(crate) struct Question<'a> {
    pub model: &'a str,
    /// The arm that was logged first, if none is named.
    pub baseline: Option<&'a str>,
    /// Whose `warmup` is dropped, unless that is `0`.
    pub protocol: &'a Protocol,
    pub require: &'a [Requirement],
    /// How many times the log may be judged before it is complete.
    pub looks: usize,
}

pub struct Logged {
    pub measurement: Measurement,
    pub clocks: Vec<Option<Clock>>,
    pub log: Log,
}

pub(crate) fn assemble(
    mut log: Log,
    question: &Question,
    provenance: &Provenance,
    kind: &str,
    conditions: &[Finding],
) -> Result<Logged> {
    if let Some(name) = question.baseline {
        // An arm that the log names by an absolute path has lost its folders.
        let ends_path = |arm: &String| name.strip_suffix(arm.as_str()).is_some_and(|rest| rest.ends_with(['/', '\\']));
        let baseline = log.arms.iter().position(|arm| arm == name).or_else(|| log.arms.iter().position(ends_path));
        let baseline = baseline.with_context(|| unknown("baseline", name, &log.arms))?;
        log.put_first(baseline);
    }
    let warmup = log.drop_warm_up(question.protocol.warmup);
    let margin = question.protocol.margin;
    let judged = log.judge(margin, ERROR_RATE / question.looks as f64)?;
    anyhow::ensure!(
        question.require.is_empty() || log.arms.len() > 1,
        "only `{}` was logged, so `require` would check nothing",
        log.arms[0]
    );
    let arms = judged.outcomes.into_iter().enumerate().map(|(index, mut outcome)| {
        outcome.findings.extend_from_slice(conditions);
        outcome.requirements =
            question.require.iter().filter(|_| index > 0).map(|bound| require::check(bound, &outcome, &[])).collect();
        MeasuredArm::logged(outcome)
    });
    let protocol = ProtocolUsed {
        margin,
        replicates: judged.replicates,
        warmup,
        rounds: 0,
        later_rounds: None,
        timed: 0,
        batch: 0,
        loading: Loading::Logged,
        error_rate: judged.error_rate,
        time_limit: String::new(),
        pause: None,
        fps: None,
        choose: None,
        precision: None,
        confidence: None,
    };
    let environment = Environment { kind: kind.into(), ..Environment::default() };
    let mut measurement =
        assemble::measurement(provenance, (question.model, "log"), arms.collect(), protocol, environment);
    let outcomes: Vec<_> = measurement.arms.iter().map(|arm| &arm.outcome).collect();
    measurement.choice = (outcomes.len() > 1).then(|| choice::of_logged(&outcomes, question.require));
    Ok(Logged { measurement, clocks: judged.clocks, log })
}

/// Each launch is a replicate. They go on until a look resolves every arm, or can see that none will.
pub(crate) fn measure(
    model: &LoggedModel,
    protocol: &Protocol,
    app: &mut App,
    provenance: &Provenance,
    progress: &Progress,
) -> Result<Logged> {
    let looks = model.launches.map_or(LOOKS.to_vec(), |launches| vec![launches]);
    let question = Question {
        model: &model.name,
        baseline: model.baseline.as_deref(),
        protocol,
        require: &model.require,
        looks: looks.len(),
    };
    let (mut scraped, mut counts) = (Scraped::new(&model.pattern), Vec::new());
    let mut left = protocol.time_limit;
    app.session.take_conditions();
    let mut judged = None;
    for look in looks {
        while counts.len() < look && (counts.is_empty() || !left.is_zero()) {
            app.before_batch()?;
            progress.phase(format!("{}: launching the app", model.name));
            progress.emit(Event::Count { done: counts.len(), total: look });
            let start = Instant::now();
            let messages = app.messages(&model.done, protocol.step_timeout)?;
            if app.after_batch()? == Batch::Spoiled {
                continue;
            }
            left = left.saturating_sub(start.elapsed());
            let timings = scraped.hear_all(counts.len(), &messages)?;
            if timings == 0 {
                // Where no launch had a timing, this says which lines came nearest.
                scraped.log()?;
                anyhow::bail!("launch {} logged no timing", counts.len() + 1);
            }
            counts.push(timings);
        }
        let logged = judged.insert(assemble(scraped.log()?, &question, provenance, App::KIND, &[])?);
        let is_open = |arm: &MeasuredArm| {
            let is_final =
                |finding: &Finding| matches!(finding, Finding::NotInterleaved | Finding::TotalDisagrees { .. });
            arm.outcome.verdict == Verdict::Unresolved && !arm.outcome.findings.iter().any(is_final)
        };
        if left.is_zero() || !logged.measurement.arms.iter().any(is_open) {
            break;
        }
    }
    let mut logged = judged.context("the app was never launched")?;
    let mut conditions = app.session.take_conditions();
    if counts.iter().collect::<HashSet<_>>().len() > 1 {
        conditions.push(Finding::UnevenLaunches {
            fewest: *counts.iter().min().unwrap_or(&0),
            most: *counts.iter().max().unwrap_or(&0),
        });
    }
    logged.measurement.arms.iter_mut().for_each(|arm| arm.outcome.findings.extend_from_slice(&conditions));
    logged.measurement.environment.phone = Some(app.session.phone.clone());
    Ok(logged)
}
