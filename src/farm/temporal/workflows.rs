//! The night and each device's round. Temporal replays this code from history, so it reads no clock but the
//! server's, does no I/O, and must keep the order of its commands from one release to the next.

use std::ops::ControlFlow::{self, Break, Continue};
use std::time::{Duration, SystemTime};

use humantime::format_duration;
use jiff::Timestamp;
use temporalio_common::RetryPolicy;
use temporalio_common::error::IncomingError;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::workflows::join_all;
use temporalio_sdk::{
    ActivityExecutionError, ActivityOptions, ChildWorkflowCancellationType, ChildWorkflowOptions, TimeoutType,
    WorkflowContext, WorkflowResult,
};

use super::activity::DeviceWorker;
use super::device_queue;
use super::order::{Assignment, Gaps, NightRequest, Round};
use crate::farm::lanes::LONGEST_BACKOFF;
use crate::report::morning::{Cause, Gap};

/// How many units in a row must use up their attempts. One could be a model that takes its phone down.
const SET_ASIDE_AFTER: u32 = 2;

#[workflow]
#[derive(Default)]
pub(crate) struct NightFlow;

#[workflow_methods]
impl NightFlow {
    #[run(name = "benchctl-night")]
    pub(crate) async fn run(ctx: &mut WorkflowContext<Self>, order: NightRequest) -> WorkflowResult<()> {
        let info = ctx.info();
        let started = timestamp(info.start_time());
        let (night, seed) = order.identity(started, info.first_execution_run_id());
        let ends = started.checked_add(order.policy.deadline).unwrap_or(Timestamp::MAX);
        let mut rounds = Vec::new();
        // One by one, since all the rounds in one answer could be more than the server takes.
        for device in order.devices.keys() {
            let round = Round {
                night: night.clone(),
                seed,
                device: device.clone(),
                policy: order.policy,
                patience: order.patience,
                ends,
                works: order.works_of(device).cloned().collect(),
            };
            let options = ChildWorkflowOptions::builder()
                .workflow_id(format!("{}/{device}", ctx.workflow_id()))
                .cancel_type(ChildWorkflowCancellationType::WaitCancellationCompleted)
                .build();
            // A round that did not start or end well leaves gaps, and must not end the others.
            rounds.extend(ctx.start_child_workflow(RoundFlow::run, round, options).await.ok());
        }
        join_all(rounds.into_iter().map(|round| round.result())).await;
        Ok(())
    }
}

#[workflow]
#[derive(Default)]
pub(crate) struct RoundFlow;

#[workflow_methods]
impl RoundFlow {
    #[run(name = "benchctl-round")]
    pub(crate) async fn run(ctx: &mut WorkflowContext<Self>, round: Round) -> WorkflowResult<Gaps> {
        let (mut gaps, mut in_a_row) = (Gaps::new(), 0);
        for (place, work) in round.works.iter().enumerate() {
            let rest = || (place..round.works.len()).collect();
            let left = round.ends.duration_since(timestamp(ctx.workflow_time()));
            let Some(left) = Duration::try_from(left).ok().filter(|left| !left.is_zero()) else {
                gaps.push((out_of_time(&round), rest()));
                break;
            };
            let seen = match work.seen.clone() {
                Ok(seen) => seen,
                Err(gap) => {
                    gaps.push((gap, vec![place]));
                    continue;
                }
            };
            let (night, unit) = (round.night.clone(), work.on(&round.device));
            let assignment = Assignment { night, seed: round.seed, quiet: round.policy.quiet, unit, seen, place };
            let Err(error) = ctx.execute_activity(DeviceWorker::measure, assignment, options(&round, left)).await
            else {
                in_a_row = 0;
                continue;
            };
            let is_late = timestamp(ctx.workflow_time()) >= round.ends;
            let gap = match judge(&error, &round, is_late) {
                Break(gap) => {
                    gaps.push((gap, rest()));
                    break;
                }
                Continue(gap) => gap,
            };
            in_a_row += u32::from(gap.cause == Cause::Device);
            if in_a_row >= SET_ASIDE_AFTER {
                gaps.push((Gap::new(Cause::Device, format!("set aside: {}", gap.reason)), rest()));
                break;
            }
            gaps.push((gap, vec![place]));
        }
        Ok(gaps)
    }
}

pub(crate) fn timestamp(time: Option<SystemTime>) -> Timestamp {
    time.and_then(|time| time.try_into().ok()).unwrap_or_default()
}

fn options(round: &Round, left: Duration) -> ActivityOptions {
    // Temporal takes zero to mean its own default.
    let backoff = round.policy.backoff.max(Duration::from_millis(1));
    let retries = RetryPolicy::builder()
        .maximum_attempts(round.policy.attempts)
        .initial_interval(backoff)
        .maximum_interval(backoff.max(LONGEST_BACKOFF))
        .build();
    ActivityOptions::with_schedule_to_close_timeout(left)
        .task_queue(device_queue(&round.device))
        .schedule_to_start_timeout(round.patience.absence)
        .heartbeat_timeout(round.patience.silence)
        .retry_policy(retries)
        .build()
}

fn out_of_time(round: &Round) -> Gap {
    Gap::new(Cause::Deadline, format!("the deadline of {} came first", format_duration(round.policy.deadline)))
}

/// The gap of a unit that Temporal has given up on, and whether the round can go on.
fn judge(error: &ActivityExecutionError, round: &Round, is_late: bool) -> ControlFlow<Gap, Gap> {
    let of_device = |reason| Gap::new(Cause::Device, reason);
    match error.reason() {
        _ if error.as_cancelled().is_some() => Break(Gap::new(Cause::Host, "the night was cancelled")),
        Some(IncomingError::Application(failure)) => {
            Continue(failure.details().ok().flatten().unwrap_or_else(|| Gap::new(Cause::Host, failure)))
        }
        Some(IncomingError::Timeout(timeout)) => match timeout.timeout_type() {
            TimeoutType::Heartbeat => {
                Continue(of_device(format!("its worker was silent for {}", format_duration(round.patience.silence))))
            }
            TimeoutType::ScheduleToStart if !is_late && round.patience.absence < round.policy.deadline => {
                Break(of_device(format!(
                    "no worker took its job within {}: none serves it, or another night holds it",
                    format_duration(round.patience.absence)
                )))
            }
            _ => Break(out_of_time(round)),
        },
        _ => Continue(Gap::new(Cause::Host, error)),
    }
}
