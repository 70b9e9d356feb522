//! The Hodges–Lehmann estimate of a paired difference, and its exact Wilcoxon signed-rank interval.

use statrs::statistics::{Data, OrderStatistics};

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    Data::new(values.into_iter().collect::<Vec<_>>()).median()
}

pub fn quantile(values: impl IntoIterator<Item = f64>, fraction: f64) -> f64 {
    Data::new(values.into_iter().collect::<Vec<_>>()).quantile(fraction)
}

/// The centre of some differences, and an interval for it unless they are too few.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Shift {
    pub centre: f64,
    pub interval: Option<(f64, f64)>,
}

/// Intervals for samples of one size at one error rate. They assume only that the differences are
/// independent and symmetric about their centre, which random order ensures for identical arms.
pub struct SignedRank {
    /// How many Walsh averages lie outside each end.
    outside: Option<usize>,
}

impl SignedRank {
    /// The fewest pairs that give an interval: the widest one, from the least difference to the
    /// greatest, misses with probability 2 ÷ 2ⁿ.
    pub fn fewest(error_rate: f64) -> usize {
        (2.0 / error_rate).log2().ceil() as usize
    }

    /// Finds the largest k with 2 · P(W ≤ k) ≤ `error_rate`, where W is the sum of a random subset of 1…n.
    pub fn new(n: usize, error_rate: f64) -> Self {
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
        Self { outside: cumulative.take_while(|&total| total <= allowed).count().checked_sub(1) }
    }

    /// The median of the Walsh averages (dᵢ + dⱼ) ÷ 2 for i ≤ j, and their (k + 1)-th from each end.
    pub fn shift(&self, differences: &[f64]) -> Shift {
        let pairs =
            differences.iter().enumerate().flat_map(|(i, a)| differences[i..].iter().map(move |b| (a + b) / 2.0));
        let mut walsh = Data::new(pairs.collect::<Vec<_>>());
        let count = walsh.iter().len();
        let interval = self.outside.map(|k| (walsh.order_statistic(k + 1), walsh.order_statistic(count - k)));
        Shift { centre: walsh.median(), interval }
    }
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
    fn one_wild_difference_widens_the_interval_but_hardly_moves_the_centre() {
        let shift = SignedRank::new(6, 0.05).shift(&[1.0, 2.0, 3.0, 4.0, 5.0, 100.0]);
        assert_eq!(shift, Shift { centre: 3.5, interval: Some((1.0, 100.0)) });
    }
}
