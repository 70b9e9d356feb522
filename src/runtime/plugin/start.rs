//! Starts a plugin on this machine.

use std::time::Duration;

use anyhow::{Result, ensure};

use crate::agent::plugin::{Process, protocol};
use crate::progress::Progress;
use crate::signature::{Dim, Port, Signature};
use crate::wire::Plugin;

pub(super) fn start(plugin: &Plugin, timeout: Duration, progress: &Progress) -> Result<Process> {
    let progress = progress.clone();
    Process::start(&plugin.command, &plugin.folder, false, move |waited| {
        ensure!(waited < timeout, "it took longer than step_timeout ({})", humantime::format_duration(timeout));
        progress.check()
    })
}

pub(super) fn signature(load: &protocol::Load) -> Signature {
    let port = |port: &protocol::Port| {
        let shape = Some(port.shape.iter().map(|size| size.map_or(Dim::Unknown, Dim::sized)).collect());
        Port {
            name: port.name.clone(),
            dtype: Some(port.dtype),
            type_name: port.dtype.to_string(),
            shape,
            index_limit: None,
        }
    };
    let [inputs, outputs] = [&load.inputs, &load.outputs].map(|ports| ports.iter().map(port).collect());
    Signature { inputs, outputs, ..Signature::default() }
}
