//! The resident memory of this process, now and at its peak.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

pub(crate) enum Meter {
    /// Linux and Android keep the exact peak.
    Kernel,
    /// Elsewhere a thread samples it, and can miss a peak shorter than its period.
    Sampled(Arc<AtomicU64>),
}

const SAMPLING_PERIOD: Duration = Duration::from_millis(1);

impl Meter {
    pub(crate) fn start() -> Self {
        if from_kernel().is_some() {
            return Self::Kernel;
        }
        let peak = Arc::new(AtomicU64::new(0));
        let weak = Arc::downgrade(&peak);
        std::thread::spawn(move || {
            let Ok(mut system) = System::new() else { return };
            while let Some(peak) = weak.upgrade() {
                peak.fetch_max(resident(&mut system), Ordering::Relaxed);
                std::thread::sleep(SAMPLING_PERIOD);
            }
        });
        Self::Sampled(peak)
    }

    /// Bytes now and at the peak; zeros where the system does not tell.
    pub(crate) fn read(&self) -> (u64, u64) {
        match self {
            Self::Kernel => from_kernel().unwrap_or_default(),
            Self::Sampled(peak) => {
                let now = System::new().map_or(0, |mut system| resident(&mut system));
                (now, peak.load(Ordering::Relaxed).max(now))
            }
        }
    }
}

/// `getrusage` would not do: its peak is inherited from the parent process.
fn from_kernel() -> Option<(u64, u64)> {
    of_process(Path::new("/proc/self"))
}

/// Now and at the peak, from a process's folder in `/proc`.
pub(super) fn of_process(folder: &Path) -> Option<(u64, u64)> {
    let status = std::fs::read_to_string(folder.join("status")).ok()?;
    let bytes = |key: &str| {
        let value = status.lines().find_map(|line| line.strip_prefix(key))?;
        Some(value.trim().strip_suffix("kB")?.trim().parse::<u64>().ok()? * 1024)
    };
    Some((bytes("VmRSS:")?, bytes("VmHWM:")?))
}

fn resident(system: &mut System) -> u64 {
    let Ok(pid) = sysinfo::get_current_pid() else { return 0 };
    let kind = ProcessRefreshKind::nothing().without_tasks().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, kind);
    system.process(pid).map_or(0, sysinfo::Process::memory)
}
