//! Turns Ctrl-C and its kin into a request to stop, so that work can clean up after itself.

use std::io;
use std::time::Duration;

use tokio::runtime::Runtime;
use tokio_util::sync::CancellationToken;

/// The shell's convention for a command that Ctrl-C ended.
pub(crate) const INTERRUPTED: u8 = 130;

/// How long cleaning up may take before the process ends anyway. A second signal ends it at once.
const GRACE: Duration = Duration::from_secs(15);

pub(crate) fn watch(tokio: &Runtime) -> io::Result<CancellationToken> {
    let _inside = tokio.enter();
    // SIGHUP is left alone, so that `nohup` works; an agent ends by itself when its host is gone.
    #[cfg(unix)]
    let (mut interrupt, mut terminate) = {
        use tokio::signal::unix::{SignalKind, signal};
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?)
    };
    #[cfg(windows)]
    let (mut interrupt, mut terminate) = (tokio::signal::windows::ctrl_c()?, tokio::signal::windows::ctrl_break()?);
    let stop = CancellationToken::new();
    let request = stop.clone();
    tokio.spawn(async move {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
        request.cancel();
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {}, () = tokio::time::sleep(GRACE) => {} }
        crate::device::remove_job_folders();
        std::process::exit(INTERRUPTED.into());
    });
    Ok(stop)
}
