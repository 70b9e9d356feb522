//! How far a phase is, and how long it has left, in words. Pure.

use std::time::Duration;

use crate::text::number;

/// A rate over less time says little.
const LEAST_EVIDENCE: Duration = Duration::from_secs(2);

/// All times count from the start of the phase.
#[derive(Default)]
pub(super) struct Pace {
    /// The first count that was heard, and when.
    first: Option<(u64, Duration)>,
    latest: (u64, Duration),
    total: Option<u64>,
    is_in_bytes: bool,
    end: Option<Duration>,
}

impl Pace {
    pub(super) fn count(&mut self, done: u64, total: Option<u64>, is_in_bytes: bool, now: Duration) {
        if self.first.is_none() || done < self.latest.0 {
            self.first = Some((done, now));
        }
        (self.latest, self.total, self.is_in_bytes) = ((done, now), total, is_in_bytes);
    }

    pub(super) fn limit(&mut self, left: Duration, now: Duration) {
        self.end = Some(now + left);
    }

    /// Such as `12 of 40`.
    pub(super) fn amount(&self) -> Option<String> {
        let show = |count: u64| if self.is_in_bytes { number::bytes(count) } else { count.to_string() };
        self.first.map(|_| Vec::from_iter([self.latest.0].into_iter().chain(self.total).map(show)).join(" of "))
    }

    /// Such as `about 2m 10s left`. `None` while nothing shows it, and once the estimate has run out.
    pub(super) fn left(&self, now: Duration) -> Option<String> {
        let estimate = self.first.zip(self.total).and_then(|((first, began), total)| {
            let (done, heard) = self.latest;
            let took = Some(heard - began).filter(|&took| took >= LEAST_EVIDENCE && done > first)?;
            let rest = took.as_secs_f64() * total.saturating_sub(done) as f64 / (done - first) as f64;
            Duration::try_from_secs_f64(rest).ok()?.checked_sub(now - heard)
        });
        let most = self.end.and_then(|end| end.checked_sub(now));
        match (estimate.filter(|&estimate| most.is_none_or(|most| estimate < most)), most) {
            (Some(estimate), Some(most)) => {
                Some(format!("about {} to the next check, at most {} left", number::wait(estimate), number::wait(most)))
            }
            (Some(estimate), None) => Some(format!("about {} left", number::wait(estimate))),
            (None, most) => most.map(|most| format!("at most {} left", number::wait(most))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn the_time_left_follows_the_rate_since_the_first_count() {
        let mut pace = Pace::default();
        pace.count(10, Some(100), false, SECOND * 5);
        assert_eq!((pace.amount().unwrap(), pace.left(SECOND * 9)), ("10 of 100".into(), None));
        pace.count(20, Some(100), false, SECOND * 25);
        assert_eq!(pace.left(SECOND * 35).unwrap(), "about 2m 30s left");
        assert_eq!(pace.left(SECOND * 200), None);
        pace.limit(SECOND * 300, SECOND * 35);
        assert_eq!(pace.left(SECOND * 35).unwrap(), "about 2m 30s to the next check, at most 5m left");
        pace.limit(SECOND * 40, SECOND * 35);
        assert_eq!(pace.left(SECOND * 35).unwrap(), "at most 40s left");
    }
}
