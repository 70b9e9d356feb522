//! Reads a night out of its histories, as it runs or afterwards, and brings its entries into this ledger.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures_util::stream::{self, LocalBoxStream, SelectAll, StreamExt};
use serde::de::DeserializeOwned;
use temporalio_client::errors::WorkflowInteractionError;
use temporalio_client::tonic::Code;
use temporalio_client::{NamespacedClient, WorkflowExecutionInfo, WorkflowFetchHistoryOptions};
use temporalio_common::protos::proto_ts_to_system_time;
use temporalio_common::protos::temporal::api::common::v1::Payloads;
use temporalio_common::protos::temporal::api::history::v1::HistoryEvent;
use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes;

use super::order::{Gaps, NightRequest, Round, StoredEntry};
use super::workflows::timestamp;
use super::{Server, worker};
use crate::farm::recorded;
use crate::ledger::{Entry, Ledger};
use crate::progress::{Interrupted, Progress};
use crate::report::morning::{Cause, Gap, Unit};
use crate::workspace::Workspace;

/// A server that restarts is waited for: this often, and this long each time.
const RECONNECTS: u32 = 60;
const RECONNECT_AFTER: Duration = Duration::from_secs(10);

/// A night on the server.
pub(crate) struct Following<'a> {
    server: &'a Server,
    pub id: String,
    pub night: String,
    pub seed: u64,
    pub order: NightRequest,
}

impl Server {
    pub(crate) async fn follow(&self, id: &str) -> Result<Following<'_>> {
        let first = self.history(id, None).next().await.context("the server sent an empty history")?;
        let first = first.map_err(|error| match error {
            WorkflowInteractionError::NotFound(status) => anyhow!(
                "cannot find the night `{id}` at {} ({}); a server forgets a night when its retention period ends",
                self.address,
                status.message()
            ),
            error => self.refused("a history", error),
        })?;
        let Some(Attributes::WorkflowExecutionStartedEventAttributes(start)) = first.attributes else {
            bail!("the history of `{id}` has no start")
        };
        let order: NightRequest =
            read(start.input).with_context(|| format!("the workflow `{id}` is not a night of benchctl"))?;
        let started = timestamp(first.event_time.as_ref().and_then(proto_ts_to_system_time));
        let (night, seed) = order.identity(started, &start.first_execution_run_id);
        super::ensure_is_a_name(&night)?;
        Ok(Following { server: self, id: id.to_owned(), night, seed, order })
    }

    /// A workflow's events from its first, until it ends.
    fn history(
        &self,
        id: &str,
        run: Option<String>,
    ) -> LocalBoxStream<'static, Result<HistoryEvent, WorkflowInteractionError>> {
        let info =
            WorkflowExecutionInfo::builder().namespace(self.client.namespace()).workflow_id(id).maybe_run_id(run);
        let options = WorkflowFetchHistoryOptions::builder().wait_new_event(true).build();
        info.build().bind_untyped(self.client.clone()).fetch_history(options).boxed_local()
    }
}

/// What has come in so far.
struct Haul<'a> {
    ledger: Ledger,
    progress: &'a Progress,
    missing: HashMap<Unit, Gap>,
    total: usize,
    /// Outages since the last entry came.
    outages: u32,
}

impl Following<'_> {
    /// Adopts each entry as it arrives, until the night ends. Gives the gap of every unit that has none.
    pub(crate) async fn gather(&self, workspace: &Workspace, progress: &Progress) -> Result<HashMap<Unit, Gap>> {
        let (units, held) = (self.order.units(), recorded(workspace, &self.night)?);
        let unheard = Gap::new(Cause::Host, "its workflow was ended before it had a result");
        let total = units.len();
        let missing = units.into_iter().filter(|unit| !held.contains_key(unit)).map(|unit| (unit, unheard.clone()));
        let mut haul = Haul { ledger: Ledger::new(workspace), progress, missing: missing.collect(), total, outages: 0 };
        drop(held);
        let persist = async {
            // Reading again from the start is harmless: what is in the ledger is passed over.
            while let Err(error) = self.read_all(&mut haul).await {
                let Some(WorkflowInteractionError::Rpc(status)) = error.downcast_ref() else { return Err(error) };
                let passes = matches!(
                    status.code(),
                    Code::Unavailable
                        | Code::Unknown
                        | Code::Cancelled
                        | Code::DeadlineExceeded
                        | Code::ResourceExhausted
                );
                let lost = format!("lost the Temporal server at {} ({})", self.server.address, status.message());
                haul.outages += 1;
                ensure!(passes && haul.outages <= RECONNECTS, "{lost}; `farm gather {}` brings in the rest", self.id);
                progress.warn(format!("{lost}; trying again"));
                tokio::time::sleep(RECONNECT_AFTER).await;
            }
            Ok(())
        };
        let until_stopped = async {
            tokio::select! {
                ended = persist => ended,
                () = progress.stopped() => {
                    progress.warn(format!("the night goes on; `farm gather {}` brings in the rest", self.id));
                    Err(Interrupted.into())
                }
            }
        };
        worker::steering(self.server, until_stopped).await?;
        Ok(haul.missing)
    }

    async fn read_all(&self, haul: &mut Haul<'_>) -> Result<()> {
        // Each round's units, by the number that tags its events.
        let mut rounds: Vec<Vec<Unit>> = Vec::new();
        let tagged = |round: Option<usize>, id: &str, run| stream::repeat(round).zip(self.server.history(id, run));
        let mut events = SelectAll::from_iter([tagged(None, &self.id, None)]);
        while let Some((round, event)) = events.next().await {
            match (round, event?.attributes) {
                (None, Some(Attributes::ChildWorkflowExecutionStartedEventAttributes(child))) => {
                    let child = child.workflow_execution.unwrap_or_default();
                    events.push(tagged(Some(rounds.len()), &child.workflow_id, Some(child.run_id)));
                    rounds.push(Vec::new());
                }
                (Some(index), Some(Attributes::WorkflowExecutionStartedEventAttributes(start))) => {
                    let round: Round = read(start.input)?;
                    rounds[index] = round.works.iter().map(|work| work.on(&round.device)).collect();
                }
                (Some(index), Some(Attributes::ActivityTaskCompletedEventAttributes(done))) => {
                    let stored: StoredEntry = read(done.result)?;
                    let unit =
                        rounds[index].get(stored.place).context("a worker sent an entry that was not ordered")?;
                    haul.adopt(unit, &stored.entry, &self.night)?;
                }
                (Some(index), Some(Attributes::WorkflowExecutionCompletedEventAttributes(end))) => {
                    for (gap, places) in read::<Gaps>(end.result)? {
                        places
                            .iter()
                            .filter_map(|&place| rounds[index].get(place))
                            .for_each(|unit| haul.miss(unit, &gap));
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }
}

impl Haul<'_> {
    fn adopt(&mut self, unit: &Unit, text: &str, night: &str) -> Result<()> {
        if !self.missing.contains_key(unit) {
            return Ok(());
        }
        let is_ordered = |entry: &Entry| {
            entry.measurement().filter(|one| one.run == night).and_then(Unit::of).as_ref() == Some(unit)
        };
        match self.ledger.receive(text, is_ordered)? {
            Ok(_) => {
                self.missing.remove(unit);
                self.outages = 0;
                let (done, total) = (self.total - self.missing.len(), self.total);
                self.progress.phase(format!("[{done}/{total}] {} on {}: recorded", unit.subject(), unit.device));
            }
            Err(why) => self.miss(unit, &Gap::new(Cause::Host, format!("its worker's entry was refused: {why}"))),
        }
        Ok(())
    }

    fn miss(&mut self, unit: &Unit, gap: &Gap) {
        if let Some(known) = self.missing.get_mut(unit) {
            gap.clone_into(known);
        }
    }
}

/// The SDK's default converter writes a value as one payload of plain JSON.
fn read<T: DeserializeOwned>(payloads: Option<Payloads>) -> Result<T> {
    let payload = payloads.and_then(|all| all.payloads.into_iter().next()).context("an event has no payload")?;
    serde_json::from_slice(&payload.data).context("cannot read what the server holds; use one release on all hosts")
}
