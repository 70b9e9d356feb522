//! Waits until nothing else keeps the host busy.

use std::time::{Duration, Instant};

use sysinfo::System;

use crate::measure::BUSY;
use crate::progress::Progress;

/// Long enough for the system to tell how busy it is.
const LOOK: Duration = Duration::from_millis(500);

/// Blocks for at most `longest`, and gives how long the host was found busy. A run on a host that stays busy is
/// marked `noisy` by its own readings.
pub fn wait_until_quiet(longest: Duration, progress: &Progress) -> Duration {
    let Ok(mut system) = System::new() else { return Duration::ZERO };
    let (start, mut waited) = (Instant::now(), Duration::ZERO);
    system.refresh_cpu_usage();
    while waited < longest && progress.check().is_ok() {
        std::thread::sleep(LOOK);
        system.refresh_cpu_usage();
        if f64::from(system.global_cpu_usage()) / 100.0 < BUSY {
            break;
        }
        progress.phase("waiting for this machine to be quiet");
        waited = start.elapsed();
    }
    waited
}
