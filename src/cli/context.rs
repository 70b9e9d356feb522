//! What every command is given.

use anyhow::Result;
use tokio::runtime::Handle;

use super::console::Console;
use crate::assets::Store;
use crate::device::Host;
use crate::progress::Progress;
use crate::workspace::Workspace;

pub(crate) struct Context {
    pub workspace: Workspace,
    pub console: Console,
    pub progress: Progress,
    pub tokio: Handle,
}

impl Context {
    pub(crate) fn host(&self) -> Result<Host> {
        Ok(Host {
            store: Store::new(self.progress.clone())?,
            progress: self.progress.clone(),
            tokio: self.tokio.clone(),
        })
    }

    pub(crate) fn update_reports(&self) {
        crate::run::update_reports(&self.workspace, &self.progress);
    }
}
