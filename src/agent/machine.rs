//! Describes the machine, and watches how much of it other processes use.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use sysinfo::{CpuRefreshKind, ProcessRefreshKind, ProcessesToUpdate, System};

use crate::wire::Machine;

pub(crate) struct Watch {
    system: System,
    started: Instant,
    own_at_start: Duration,
}

impl Watch {
    pub(crate) fn start() -> Result<Self> {
        let mut system = System::new().context("cannot read the state of this machine")?;
        system.refresh_memory();
        system.refresh_cpu_list(CpuRefreshKind::nothing().with_usage());
        let own_at_start = own_cpu_time(&mut system).unwrap_or_default();
        Ok(Self { system, started: Instant::now(), own_at_start })
    }

    pub(crate) fn machine(&self) -> Machine {
        Machine {
            os: System::long_os_version().unwrap_or_else(|_| std::env::consts::OS.into()),
            arch: std::env::consts::ARCH.into(),
            cpu: self.system.cpus().first().map(|cpu| cpu.brand().trim().to_owned()).unwrap_or_default(),
            cores: self.system.cpus().len(),
            cpu_features: cpu_features(),
            memory_bytes: self.system.total_memory(),
        }
    }

    /// A container's limit counts where it is below the machine's.
    pub(crate) fn available_bytes(&self) -> u64 {
        let in_container = self.system.cgroup_limits().map(|limits| limits.total_memory.saturating_sub(limits.rss));
        self.system.available_memory().min(in_container.unwrap_or(u64::MAX))
    }

    /// The share of all cores that other processes have used since the start. The system counts in
    /// steps of about 10 ms, so a short job has no answer.
    pub(crate) fn others(&mut self) -> Option<f64> {
        let elapsed = self.started.elapsed();
        if elapsed <= sysinfo::MINIMUM_CPU_UPDATE_INTERVAL || self.system.cpus().is_empty() {
            return None;
        }
        self.system.refresh_cpu_usage();
        let own = own_cpu_time(&mut self.system)?.saturating_sub(self.own_at_start);
        let own_share = own.as_secs_f64() / elapsed.as_secs_f64() / self.system.cpus().len() as f64;
        Some((f64::from(self.system.global_cpu_usage()) / 100.0 - own_share).clamp(0.0, 1.0))
    }
}

fn own_cpu_time(system: &mut System) -> Option<Duration> {
    let pid = sysinfo::get_current_pid().ok()?;
    let kind = ProcessRefreshKind::nothing().without_tasks().with_cpu();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, kind);
    Some(Duration::from_millis(system.process(pid)?.accumulated_cpu_time()) + super::system::time_of_children())
}

fn cpu_features() -> Vec<String> {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    macro_rules! detected {
        ($detect:ident: $($name:tt)*) => { [$(($name, std::arch::$detect!($name))),*] };
    }
    #[cfg(target_arch = "x86_64")]
    let features = detected!(is_x86_feature_detected:
        "sse4.2" "avx" "avx2" "fma" "f16c" "avxvnni" "avx512f" "avx512bw" "avx512vnni" "avx512bf16" "avx512fp16");
    #[cfg(target_arch = "aarch64")]
    let features = detected!(is_aarch64_feature_detected: "neon" "fp16" "dotprod" "i8mm" "bf16" "sve" "sve2");
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let features: [(&str, bool); 0] = [];
    features.into_iter().filter(|&(_, present)| present).map(|(name, _)| name.to_owned()).collect()
}
