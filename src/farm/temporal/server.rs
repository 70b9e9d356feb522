//! The connection to a Temporal server, by Temporal's usual settings.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use temporalio_client::envconfig::LoadClientConfigProfileOptions;
use temporalio_client::errors::WorkflowStartError;
use temporalio_client::{
    Client, ClientOptions, Connection, ConnectionOptions, WorkflowIdReusePolicy, WorkflowStartOptions,
};
use temporalio_common::envconfig::load_client_config_profile;

use super::workflows::NightFlow;
use super::{NIGHTS_QUEUE, NightRequest};

const CONNECT_WITHIN: Duration = Duration::from_secs(15);

pub(crate) struct Server {
    pub(super) client: Client,
    pub address: String,
}

impl Server {
    /// The address that is given wins over `TEMPORAL_ADDRESS` and the profile's. There is no default.
    pub(crate) async fn connect(address: Option<&str>) -> Result<Self> {
        let unusable = "cannot use Temporal's settings";
        let mut profile = load_client_config_profile(LoadClientConfigProfileOptions::default(), None)
            .map_err(|error| anyhow!("{unusable}: {error}"))?;
        let address = address.map(str::to_owned).or(profile.address.take());
        let address = address.context("name the server, with --temporal HOST:PORT or TEMPORAL_ADDRESS")?;
        ensure!(!address.trim().is_empty(), "the Temporal server's address is empty; write HOST:PORT");
        profile.address = Some(address.clone());
        let namespace = profile.namespace.clone().unwrap_or_else(|| "default".into());
        let mut options =
            ConnectionOptions::try_from(profile).map_err(|error| anyhow!("{unusable} for {address}: {error}"))?;
        options.identity = format!("{}@{}", std::process::id(), sysinfo::System::host_name().unwrap_or_default());
        let unreachable = |why: &dyn std::fmt::Display| {
            anyhow!(
                "cannot reach the Temporal server at {address} ({why}); check the address, and that the server runs \
                 and agrees with the TLS settings"
            )
        };
        let connection = tokio::time::timeout(CONNECT_WITHIN, Connection::connect(options))
            .await
            .map_err(|_| unreachable(&"it does not answer"))?
            .map_err(|error| unreachable(&anyhow!(error).root_cause()))?;
        Ok(Self { client: Client::new(connection, ClientOptions::new(namespace).build())?, address })
    }

    /// Starts a night, unless the server has one of this id already, running or ended.
    pub(crate) async fn submit(&self, id: &str, order: NightRequest) -> Result<()> {
        let options =
            WorkflowStartOptions::new(NIGHTS_QUEUE, id).id_reuse_policy(WorkflowIdReusePolicy::RejectDuplicate).build();
        match self.client.start_workflow(NightFlow::run, order, options).await {
            Ok(_) | Err(WorkflowStartError::AlreadyStarted { .. }) => Ok(()),
            Err(WorkflowStartError::Rpc(status)) => Err(self.refused("the night", status.message())),
            Err(error) => Err(self.refused("the night", error)),
        }
    }

    pub(super) fn refused(&self, what: &str, why: impl std::fmt::Display) -> anyhow::Error {
        anyhow!("the Temporal server at {} refused {what}: {why}", self.address)
    }
}
