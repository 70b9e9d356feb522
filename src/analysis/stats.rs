//! The Hodges–Lehmann estimate of a paired difference, and its Wilcoxon signed-rank interval.

use statrs::distribution::{Binomial, ContinuousCDF, DiscreteCDF, Normal};
use statrs::statistics::{Data, OrderStatistics};

/// Up to this many pairs, subsets are counted and Walsh averages listed. Those take cubic time and square memory.
const FEW: usize = 400;

pub(crate) fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    Data::new(values.into_iter().collect::<Vec<_>>()).median()
}

pub(crate) fn quantile(values: impl IntoIterator<Item = f64>, fraction: f64) -> f64 {
    Data::new(values.into_iter().collect::<Vec<_>>()).quantile(fraction)
}

/// An interval for a median from the sign test, which assumes nothing of the values' distribution.
pub(crate) fn median_interval(values: &[f64], error_rate: f64) -> Option<(f64, f64)> {
    let below = Binomial::new(0.5, values.len() as u64).ok()?;
    let outside = (0..values.len() as u64).take_while(|&count| 2.0 * below.cdf(count) <= error_rate).last()? as usize;
    let mut sorted = values.to_vec();
    sorted.sort_unstable_by(f64::total_cmp);
    Some((sorted[outside], sorted[sorted.len() - 1 - outside]))
}

/// The centre of some differences, and an interval for it unless they are too few.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Shift {
    pub centre: f64,
    pub interval: Option<(f64, f64)>,
}

/// Intervals for samples of one size at one error rate. They assume only that the differences are
/// independent and symmetric about their centre, which random order ensures for identical arms.
pub(crate) struct SignedRank {
    /// How many Walsh averages lie outside each end.
    outside: Option<usize>,
}

impl SignedRank {
    /// The fewest pairs that give an interval: the widest one, from the least difference to the
    /// greatest, misses with probability 2 ÷ 2ⁿ.
    pub(crate) fn fewest(error_rate: f64) -> usize {
        (2.0 / error_rate).log2().ceil() as usize
    }

    /// Finds the largest k with 2 · P(W ≤ k) ≤ `error_rate`, where W is the sum of a random subset of 1…n.
    pub(crate) fn new(n: usize, error_rate: f64) -> Self {
        Self { outside: if n <= FEW { Self::counted(n, error_rate) } else { Self::approximated(n, error_rate) } }
    }

    /// W is nearly normal. Its tails are a little lighter, so this errs towards a wider interval.
    fn approximated(n: usize, error_rate: f64) -> Option<usize> {
        let n = n as f64;
        let (mean, deviation) = (n * (n + 1.0) / 4.0, (n * (n + 1.0) * (2.0 * n + 1.0) / 24.0).sqrt());
        let k = mean + Normal::standard().inverse_cdf(error_rate / 2.0) * deviation - 0.5;
        (k >= 0.0).then_some(k as usize)
    }

    fn counted(n: usize, error_rate: f64) -> Option<usize> {
        let mut subsets = vec![0.0_f64; n * (n + 1) / 4 + 1];
        subsets[0] = 1.0;
        for rank in 1..=n {
            for sum in (rank..subsets.len()).rev() {
                subsets[sum] += subsets[sum - rank];
            }
        }
        let allowed = error_rate / 2.0 * 2_f64.powi(n as i32);
        let cumulative = subsets.iter().scan(0.0, |total, count| {
            *total += count;
            Some(*total)
        });
        cumulative.take_while(|&total| total <= allowed).count().checked_sub(1)
    }

    /// The median of the Walsh averages (dᵢ + dⱼ) ÷ 2 for i ≤ j, and their (k + 1)-th from each end.
    pub(crate) fn shift(&self, differences: &[f64]) -> Shift {
        if differences.len() <= FEW { self.listed(differences) } else { self.searched(differences) }
    }

    fn searched(&self, differences: &[f64]) -> Shift {
        let mut sorted = differences.to_vec();
        sorted.sort_unstable_by(f64::total_cmp);
        let (count, nth) = (sorted.len() * (sorted.len() + 1) / 2, |rank| walsh_average(&sorted, rank));
        Shift {
            centre: (nth(count.div_ceil(2)) + nth(count / 2 + 1)) / 2.0,
            interval: self.outside.map(|k| (nth(k + 1), nth(count - k))),
        }
    }

    fn listed(&self, differences: &[f64]) -> Shift {
        let pairs =
            differences.iter().enumerate().flat_map(|(i, a)| differences[i..].iter().map(move |b| (a + b) / 2.0));
        let mut walsh = Data::new(pairs.collect::<Vec<_>>());
        let count = walsh.iter().len();
        let interval = self.outside.map(|k| (walsh.order_statistic(k + 1), walsh.order_statistic(count - k)));
        Shift { centre: walsh.median(), interval }
    }
}

/// The Walsh average of this rank, from 1, by bisection: one sweep counts those up to any value.
fn walsh_average(sorted: &[f64], rank: usize) -> f64 {
    let up_to = |limit: f64| {
        let mut end = sorted.len();
        let with_later = |(at, first): (usize, &f64)| {
            while end > at && (first + sorted[end - 1]) / 2.0 > limit {
                end -= 1;
            }
            end.saturating_sub(at)
        };
        sorted.iter().enumerate().map(with_later).sum::<usize>()
    };
    let (mut low, mut high) = (sorted[0].next_down(), sorted[sorted.len() - 1]);
    // Each round halves the range, so the last leave it far finer than any ratio is shown.
    for _ in 0..64 {
        let middle = low.midpoint(high);
        if up_to(middle) >= rank { high = middle } else { low = middle }
    }
    high
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn critical_values_are_those_of_the_published_tables() {
        let critical = |n, rate| SignedRank::new(n, rate).outside;
        assert_eq!([5, 6, 10, 20, 30].map(|n| critical(n, 0.05)), [None, Some(0), Some(8), Some(52), Some(137)]);
        assert_eq!([7, 8, 10, 20, 30].map(|n| critical(n, 0.01)), [None, Some(0), Some(3), Some(37), Some(109)]);
    }

    #[test]
    fn the_fewest_pairs_are_the_first_that_give_an_interval() {
        for rate in [0.05, 0.0125, 0.0125 / 7.0, 0.0125 / 255.0] {
            let n = SignedRank::fewest(rate);
            assert!(SignedRank::new(n, rate).outside.is_some() && SignedRank::new(n - 1, rate).outside.is_none());
        }
    }

    #[test]
    fn the_methods_for_many_pairs_agree_with_those_for_few() {
        for rate in [0.05, 0.0125, 0.0125 / 63.0] {
            let (exact, near) = (SignedRank::counted(FEW, rate).unwrap(), SignedRank::approximated(FEW, rate).unwrap());
            assert!(near <= exact && exact - near <= exact / 500, "{near} against {exact}");
        }
        for n in [6, 7, 50, 201] {
            let differences: Vec<f64> = (0..n).map(|at| f64::from(at * at % 23) / 7.0 - 1.0).collect();
            let ranks = SignedRank::new(differences.len(), 0.05);
            let ends = |shift: Shift| [shift.interval.unwrap().0, shift.centre, shift.interval.unwrap().1];
            let (listed, searched) = (ends(ranks.listed(&differences)), ends(ranks.searched(&differences)));
            assert!(listed.iter().zip(searched).all(|(a, b)| (a - b).abs() < 1e-15), "{listed:?} against {searched:?}");
        }
    }

    #[test]
    fn an_interval_from_many_pairs_has_the_width_that_theory_gives() {
        // For differences that are uniform on ±1, the estimate's deviation is 1 ÷ √(3n).
        for n in [1024, 20_000] {
            let differences: Vec<f64> = (0..n).map(|at| (2.0 * at as f64 + 1.0) / n as f64 - 1.0).collect();
            let (low, high) = SignedRank::new(n, 0.05).shift(&differences).interval.unwrap();
            let expected = 1.96 / (3.0 * n as f64).sqrt();
            assert!((high / expected - 1.0).abs() < 0.05 && (low / expected + 1.0).abs() < 0.05, "{low} to {high}");
        }
    }

    #[test]
    fn one_wild_difference_widens_the_interval_but_hardly_moves_the_centre() {
        let shift = SignedRank::new(6, 0.05).shift(&[1.0, 2.0, 3.0, 4.0, 5.0, 100.0]);
        assert_eq!(shift, Shift { centre: 3.5, interval: Some((1.0, 100.0)) });
    }
}
