//! A night with no server: a lane for each device, side by side, with retries and a deadline.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use tokio::task::{JoinSet, spawn_blocking};

use super::{Executor, Member, wait_until_quiet};
use crate::progress::Progress;
use crate::report::morning::{Cause, Gap, Unit};
use crate::text::number;

/// A shorter wait for the rest of the night needs no estimate.
const WORTH_TELLING: Duration = Duration::from_secs(60);

/// A phone that has not come back after this long will not be hurried by a longer wait.
pub(super) const LONGEST_BACKOFF: Duration = Duration::from_secs(600);

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Policy {
    /// A device that fails this often in a row is set aside, and a unit on which it fails this often is given up.
    pub attempts: u32,
    /// The wait after a device's first failure. It doubles with each one in a row.
    pub backoff: Duration,
    pub deadline: Duration,
    /// How long in all the host's own benchmarks wait for it to be quiet.
    pub quiet: Duration,
}

#[derive(Clone)]
struct Lanes {
    executor: Arc<Executor>,
    policy: Policy,
    progress: Progress,
    ended: Arc<AtomicUsize>,
    total: usize,
    began: Instant,
}

/// Runs `units`, and gives the gaps. `progress` is stopped at the deadline, so it must be the night's own, and the one
/// that `executor` was given.
pub async fn run(
    executor: Arc<Executor>,
    members: &[Member],
    units: &[Unit],
    policy: Policy,
    progress: &Progress,
) -> HashMap<Unit, Gap> {
    let lanes = Lanes {
        executor,
        policy,
        progress: progress.clone(),
        ended: Arc::default(),
        total: units.len(),
        began: Instant::now(),
    };
    let mut by_hardware = IndexMap::<&str, Vec<(Member, VecDeque<Unit>)>>::new();
    for member in members {
        let own = units.iter().filter(|unit| unit.device == member.name).cloned().collect();
        by_hardware.entry(&member.hardware).or_default().push((member.clone(), own));
    }
    let (on_host, elsewhere): (Vec<_>, Vec<_>) = by_hardware.into_values().partition(|hardware| hardware[0].0.on_host);
    let mut night = std::pin::pin!(async {
        let side_by_side: JoinSet<_> = elsewhere.into_iter().map(|hardware| lanes.clone().serve(hardware)).collect();
        let mut ended = side_by_side.join_all().await.concat();
        // Driving phones takes the host's processors too, so its own turn comes last.
        ended.extend(lanes.clone().serve(on_host.concat()).await);
        ended
    });
    let (ended, rest) = match tokio::time::timeout(policy.deadline, &mut night).await {
        Ok(ended) => (ended, Gap::new(Cause::Host, "the night was interrupted")),
        Err(_) => {
            progress.stop();
            let deadline = humantime::format_duration(policy.deadline);
            (night.await, Gap::new(Cause::Deadline, format!("the deadline of {deadline} came first")))
        }
    };
    let mut ended: HashMap<Unit, Option<Gap>> = ended.into_iter().collect();
    units.iter().filter_map(|unit| Some((unit.clone(), ended.remove(unit).unwrap_or(Some(rest.clone()))?))).collect()
}

impl Lanes {
    /// Each unit that came to an end, with its gap if it has one.
    async fn serve(self, hardware: Vec<(Member, VecDeque<Unit>)>) -> Vec<(Unit, Option<Gap>)> {
        let (mut ended, mut patience) = (Vec::new(), self.policy.quiet);
        for (member, mut queue) in hardware {
            let (mut in_a_row, mut failures) = (0, HashMap::<Unit, u32>::new());
            while let Some(unit) = queue.pop_front().filter(|_| self.progress.check().is_ok()) {
                let gap = self.attempt(&unit, &member, &mut patience).await;
                match gap {
                    // Whatever went wrong then, being stopped is the reason.
                    Some(_) if self.progress.check().is_err() => break,
                    Some(gap) if gap.cause == Cause::Device && member.open.is_ok() => {
                        in_a_row += 1;
                        let own = *failures.entry(unit.clone()).and_modify(|count| *count += 1).or_insert(1);
                        if in_a_row >= self.policy.attempts {
                            let gap = gap.after(&format!("set aside after {}", tries(in_a_row)));
                            self.progress.warn(format!("{} is {}", member.name, gap.reason));
                            let rest = std::iter::once(unit).chain(queue.drain(..));
                            ended.extend(rest.map(|unit| self.end(unit, Some(gap.clone()))));
                            break;
                        }
                        match own < self.policy.attempts {
                            // To the back, so that a model that takes its phone down does not hold up the others.
                            true => queue.push_back(unit),
                            false => {
                                ended.push(self.end(unit, Some(gap.after(&format!("given up after {}", tries(own))))))
                            }
                        }
                        if !queue.is_empty() {
                            self.back_off(in_a_row, &gap).await;
                        }
                    }
                    gap => {
                        // A broken plan never reached the device, and so says nothing of its health.
                        in_a_row = if gap.is_none() { 0 } else { in_a_row };
                        ended.push(self.end(unit, gap));
                    }
                }
            }
        }
        ended
    }

    async fn attempt(&self, unit: &Unit, member: &Member, patience: &mut Duration) -> Option<Gap> {
        let (Self { executor, progress, .. }, unit, member, longest) =
            (self.clone(), unit.clone(), member.clone(), *patience);
        let work = spawn_blocking(move || {
            let waited = if member.on_host { wait_until_quiet(longest, &progress) } else { Duration::ZERO };
            (waited, executor.run(&unit, &member, &progress).err())
        });
        let (waited, gap) = work.await.unwrap_or_else(|fault| (Duration::ZERO, Some(Gap::new(Cause::Host, fault))));
        *patience = patience.saturating_sub(waited);
        gap
    }

    async fn back_off(&self, in_a_row: u32, gap: &Gap) {
        let wait = self.policy.backoff.saturating_mul(2_u32.saturating_pow(in_a_row - 1));
        let wait = wait.min(LONGEST_BACKOFF.max(self.policy.backoff));
        self.progress.warn(format!("{}; trying again in {}", gap.reason, humantime::format_duration(wait)));
        let _ = tokio::time::timeout(wait, self.progress.stopped()).await;
    }

    fn end(&self, unit: Unit, gap: Option<Gap>) -> (Unit, Option<Gap>) {
        let count = self.ended.fetch_add(1, Ordering::Relaxed) + 1;
        let how = if gap.is_some() { "not measured" } else { "recorded" };
        let left = self.began.elapsed().mul_f64(self.total.saturating_sub(count) as f64 / count as f64);
        let left = if left > WORTH_TELLING { format!("; about {} left", number::wait(left)) } else { String::new() };
        self.progress.phase(format!("[{count}/{}] {} on {}: {how}{left}", self.total, unit.subject(), unit.device));
        (unit, gap)
    }
}

fn tries(count: u32) -> String {
    number::count(count, "failed try", "failed tries")
}
