//! The nightly schedule, which the server keeps and fires.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use jiff::Timestamp;
use temporalio_client::schedules::{
    CreateScheduleOptions, ScheduleAction, ScheduleError, ScheduleOverlapPolicy, ScheduleSpec, ScheduleUpdate,
};
use temporalio_client::tonic::Code;

use super::workflows::NightFlow;
use super::{NIGHTS_QUEUE, NightRequest, Server};

/// How late a night may still start after the server was down. Temporal's default is a year, which would run every
/// missed night in the daytime.
const CATCH_UP: Duration = Duration::from_secs(3600);

pub(crate) struct Timetable {
    pub cron: String,
    /// An IANA name.
    pub time_zone: String,
}

pub(crate) struct Scheduled {
    pub created: bool,
    pub paused: bool,
    pub next: Option<Timestamp>,
}

impl Server {
    /// Creates the schedule, or gives the one of this name a new order and timetable. A paused one stays paused.
    pub(crate) async fn schedule(&self, name: &str, timetable: Timetable, order: NightRequest) -> Result<Scheduled> {
        let refused = |error| self.refused_schedule(name, error);
        let spec =
            ScheduleSpec::builder().cron_strings(vec![timetable.cron]).timezone_name(timetable.time_zone).build();
        let action = ScheduleAction::start_workflow(NightFlow::run, order, NIGHTS_QUEUE, name);
        let options = CreateScheduleOptions::builder()
            .action(action.clone())
            .spec(spec.clone())
            .overlap_policy(ScheduleOverlapPolicy::Skip)
            .build();
        let created = match self.client.create_schedule(name, options).await {
            Ok(_) => true,
            Err(ScheduleError::Rpc(status)) if status.code() == Code::AlreadyExists => false,
            Err(error) => return Err(refused(error)),
        };
        // Only an update can set the catch-up window, so a new schedule gets one too.
        let handle = self.client.get_schedule_handle(name);
        let change = move |update: &mut ScheduleUpdate| {
            update.set_action(action).set_spec(spec);
            update.set_overlap_policy(ScheduleOverlapPolicy::Skip).set_catchup_window(CATCH_UP);
        };
        handle.update(change, Default::default()).await.map_err(refused)?;
        let now = handle.describe(Default::default()).await.map_err(refused)?;
        let next = now.future_action_times().first().and_then(|&time| time.try_into().ok());
        Ok(Scheduled { created, paused: now.paused(), next })
    }

    /// The id of the workflow that a schedule started last.
    pub(crate) async fn latest_night(&self, name: &str) -> Result<String> {
        let described = self.client.get_schedule_handle(name).describe(Default::default()).await;
        let nights = described.map_err(|error| self.refused_schedule(name, error))?.recent_actions();
        let latest = nights.into_iter().max_by_key(|night| night.actual_time);
        Ok(latest.with_context(|| format!("the schedule `{name}` has not started a night yet"))?.workflow_id)
    }

    fn refused_schedule(&self, name: &str, error: ScheduleError) -> anyhow::Error {
        let what = format!("the schedule `{name}`");
        match error {
            ScheduleError::Rpc(status) if status.code() == Code::NotFound => {
                anyhow!("cannot find {what} at {} ({}); `farm schedule` makes one", self.address, status.message())
            }
            ScheduleError::Rpc(status) => self.refused(&what, status.message()),
            error => self.refused(&what, error),
        }
    }
}
