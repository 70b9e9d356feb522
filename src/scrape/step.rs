//! The step in which a log's times were measured, which can be far coarser than their last digit.

const MILLISECOND: f64 = 1e6;

/// Windows' timer, as it is and as it is often rounded, and a frame at 60 Hz.
const KNOWN_TICKS: [f64; 3] = [15.625 * MILLISECOND, 15.6 * MILLISECOND, 1e9 / 60.0];

/// How far a time may be from a whole number of ticks, as a share of one. A known tick is often read through a finer
/// clock, which adds some jitter.
const JITTER: f64 = 0.002;
const KNOWN_JITTER: f64 = 0.05;

/// A clock that is coarse enough to matter gives few distinct times.
const CANDIDATES: usize = 1000;

/// Each arm's step, from its passes: the arm, the time and the step of its last digit.
pub(crate) fn of_arms(arms: usize, passes: impl Iterator<Item = (usize, (f64, f64))>) -> Vec<f64> {
    let mut own = vec![Vec::new(); arms];
    passes.for_each(|(arm, time)| own[arm].push(time));
    let (printed, levels): (Vec<f64>, Vec<Vec<f64>>) = own.into_iter().map(printed_and_levels).unzip();
    let shared = tick(&levels, printed.iter().copied().fold(0.0, f64::max));
    let whole_milliseconds = |levels: &[f64]| levels.iter().all(|&ns| is_multiple(ns, MILLISECOND, 1.0));
    let step = |(printed, levels): (&f64, &Vec<f64>)| {
        printed.max(shared).max(if whole_milliseconds(levels) { MILLISECOND } else { 0.0 })
    };
    printed.iter().zip(&levels).map(step).collect()
}

/// The finest digit of an arm's slower half, since a faster pass may be printed in a finer unit; and its distinct times.
fn printed_and_levels(mut times: Vec<(f64, f64)>) -> (f64, Vec<f64>) {
    times.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let printed = times[times.len() / 2..].iter().map(|&(_, step)| step).fold(f64::INFINITY, f64::min);
    times.dedup_by_key(|(ns, _)| *ns);
    (printed, times.into_iter().map(|(ns, _)| ns).collect())
}

fn is_multiple(ns: f64, tick: f64, within: f64) -> bool {
    (ns - (ns / tick).round() * tick).abs() <= within
}

/// The longest tick of which every time is a whole number, or 0.
fn tick(levels: &[Vec<f64>], digit: f64) -> f64 {
    let all = || levels.iter().flatten().copied();
    let (least, most) = (all().fold(f64::INFINITY, f64::min), all().fold(0.0, f64::max));
    // One value throughout shows only that the step is no longer than it.
    if least == most {
        return most;
    }
    let fits = |tick: f64, jitter: f64| {
        // Printing moves a time by less than a digit, which would hide a tick of only a few digits.
        let within = if tick >= 10.0 * digit { (jitter * tick).max(0.99 * digit) } else { JITTER * tick };
        all().all(|ns| is_multiple(ns, tick, within))
    };
    let neighbours = || levels.iter().flat_map(|levels| levels.windows(2)).map(|pair| (pair[0], pair[1]));
    let known = KNOWN_TICKS.into_iter().filter(|&tick| {
        let one_apart = |(low, high): (f64, f64)| (high / tick).round() - (low / tick).round() == 1.0;
        fits(tick, JITTER) || fits(tick, KNOWN_JITTER) && neighbours().any(one_apart)
    });
    // Two of an arm's times may be one tick apart, and the larger then gives that tick more exactly.
    let shown = neighbours().map(|(low, high)| high / (high / (high - low)).round());
    let longer = |best: f64, tick: f64| if tick > 1.5 * best.max(digit) && fits(tick, JITTER) { tick } else { best };
    let round = (1..=6).map(|power| 10_f64.powi(power)).filter(|&tick| all().all(|ns| is_multiple(ns, tick, 0.5)));
    shown.take(CANDIDATES).fold(known.chain(round).fold(0.0, f64::max), longer)
}
