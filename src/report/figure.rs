//! Figures of accuracy in words, and which of an arm's speaks for it.

use crate::analysis::intervals::Interval;
use crate::analysis::metric::{COSINE_MIN, IDENTICAL};
use crate::analysis::{Figure, Metric};
use crate::text::number::amount;

/// Where a figure stands among those that could speak for an arm: the lowest does.
pub(crate) fn rank(name: &str, figure: Figure, all: &[&Metric]) -> usize {
    match figure {
        Figure::Flag(true) if name == IDENTICAL.name => 0,
        // Any number says more than a cosine that does not apply.
        Figure::Unknown if name == COSINE_MIN.name => all.len() - 1,
        _ => 1 + all.iter().position(|metric| metric.name == name).unwrap_or(all.len() - 1),
    }
}

/// Such as `lowest cosine 0.983`. A figure of a later release goes by its name.
pub(crate) fn words(name: &str, figure: Figure) -> String {
    let (words, print) = Metric::named(name).map_or((name, amount as fn(f64) -> String), |one| (one.words, one.print));
    match (name == IDENTICAL.name, figure) {
        (true, Figure::Flag(true)) => words.into(),
        (true, Figure::Flag(false)) => "outputs not identical".into(),
        (true, Figure::Unknown) => "outputs not comparable".into(),
        (_, Figure::Flag(flag)) => format!("{words}: {}", if flag { "yes" } else { "no" }),
        _ => format!("{words} {}", figure.get().map_or("unknown".into(), print)),
    }
}

/// Such as `87.5% to 99.2%`. `None` where it has no width.
pub(crate) fn interval(name: &str, Interval { low, high }: Interval) -> Option<String> {
    let print = Metric::named(name).map_or(amount as fn(f64) -> String, |metric| metric.print);
    (low < high).then(|| format!("{} to {}", print(low), print(high)))
}
