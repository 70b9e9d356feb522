//! The paced loop, which measures what a frame thread pays for a model.

use std::sync::mpsc::{self, TryRecvError};
use std::time::Duration;

use anyhow::{Result, anyhow, bail};

use super::{Link, Loaded};
use crate::clock::{Clock, Monotonic};
use crate::wire::{Pace, PacedPass};

/// Calls `frame` once a frame, with the number of frames since the pass began. It says whether the result is there.
///
/// A frame that overruns delays the next, and frames that were missed are not made up.
fn paced(clock: &dyn Clock, pace: Pace, mut frame: impl FnMut(usize) -> Result<bool>) -> Result<Vec<PacedPass>> {
    let (budget, mut due) = (Duration::from_nanos(pace.budget_ns), clock.now());
    let end = due + Duration::from_nanos(pace.least_ns);
    let (mut passes, mut frames, mut began) = (Vec::new(), Vec::new(), None);
    loop {
        let start = clock.now();
        let arrived = frame(frames.len())?;
        let now = clock.now();
        frames.push((now - start).as_nanos() as u64);
        let latency_ns = (now - *began.get_or_insert(start)).as_nanos() as u64;
        if arrived {
            passes.push(PacedPass { frames: std::mem::take(&mut frames), latency_ns, garbage: Vec::new() });
            began = None;
            if passes.len() >= pace.least_results && now >= end {
                return Ok(passes);
            }
        }
        due = now.max(due + budget);
        clock.sleep(due.saturating_sub(clock.now()));
    }
}

fn watched(clock: &dyn Clock, link: &dyn Link, work: impl FnOnce() -> Result<()>) -> Result<()> {
    link.busy_since(Some(clock.now()));
    let result = work();
    link.busy_since(None);
    result
}

/// The frame thread runs one slice a frame. An arm that is not sliced has one, which is its whole pass.
pub(crate) fn in_frames(
    clock: &dyn Clock,
    link: &dyn Link,
    loaded: &mut dyn Loaded,
    pace: Pace,
) -> Result<Vec<PacedPass>> {
    paced(clock, pace, |slice| watched(clock, link, || loaded.slice(slice)).map(|()| slice + 1 >= loaded.slices()))
}

/// The frame thread hands each pass to a worker, and looks for its result once in each later frame.
///
/// The calling thread is the worker and the frame thread is the new one, so a session never leaves the
/// thread that made it. Two threads in the WebGPU provider at once would crash it.
pub(crate) fn on_worker(
    clock: &dyn Clock,
    link: &dyn Link,
    loaded: &mut dyn Loaded,
    pace: Pace,
) -> Result<Vec<PacedPass>> {
    let ((ask, asked), (answer, answered)) = (mpsc::sync_channel(1), mpsc::sync_channel::<Result<()>>(1));
    let frame = move |index| {
        if index == 0 {
            ask.send(())?;
            return Ok(false);
        }
        match answered.try_recv() {
            Ok(passed) => passed.map(|()| true),
            Err(TryRecvError::Empty) => Ok(false),
            Err(TryRecvError::Disconnected) => bail!("the worker stopped"),
        }
    };
    let frame_thread = std::thread::Builder::new().spawn(move || paced(&Monotonic::default(), pace, frame))?;
    while asked.recv().is_ok() && answer.send(watched(clock, link, || loaded.pass())).is_ok() {}
    frame_thread.join().map_err(|_| anyhow!("the frame thread stopped"))?
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[derive(Default)]
    struct Fake(Cell<Duration>);

    impl Clock for Fake {
        fn now(&self) -> Duration {
            self.0.get()
        }

        fn sleep(&self, duration: Duration) {
            self.0.set(self.0.get() + duration);
        }

        fn tick(&self) -> Duration {
            Duration::from_nanos(1)
        }
    }

    /// When each frame started, and the passes, for slices of these costs in frames of 10.
    fn run(costs: &[u64], least_ns: u64, least_results: usize) -> (Vec<u128>, Vec<PacedPass>) {
        let (clock, mut starts) = (Fake::default(), Vec::new());
        let passes = paced(&clock, Pace { budget_ns: 10, least_ns, least_results }, |slice| {
            starts.push(clock.now().as_nanos());
            clock.sleep(Duration::from_nanos(costs[slice]));
            Ok(slice + 1 == costs.len())
        });
        (starts, passes.unwrap())
    }

    #[test]
    fn a_frame_that_overruns_delays_the_next_and_missed_frames_are_not_made_up() {
        let (starts, passes) = run(&[3, 35, 2, 4], 0, 2);
        assert_eq!(starts, [0, 10, 45, 55, 65, 75, 110, 120]);
        assert_eq!(passes, vec![PacedPass { frames: vec![3, 35, 2, 4], latency_ns: 59, garbage: vec![] }; 2]);
    }

    #[test]
    fn the_loop_lasts_its_time_and_ends_on_a_result() {
        assert_eq!(run(&[1, 1], 35, 1).0, [0, 10, 20, 30, 40, 50]);
        assert_eq!(run(&[52], 35, 3).0, [0, 52, 104]);
    }
}
