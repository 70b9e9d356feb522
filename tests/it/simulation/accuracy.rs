//! How often intervals on accuracy miss, and limits are wrongly decided. `--nocapture` shows the rates.

use benchctl::analysis::intervals::Losses;

use super::machine::Noise;

/// A way in which inputs lose, with the figure that endless inputs would give.
struct Population {
    name: String,
    truth: f64,
    counts_errors: bool,
    is_difference: bool,
    draw: Box<Draw>,
}

/// Gives one input's loss and its whole.
type Draw = dyn Fn(&mut Noise) -> (f64, f64);

fn populations() -> Vec<Population> {
    let yes = |noise: &mut Noise, chance: f64| f64::from(u8::from(noise.uniform() < chance));
    // From 5 to 25 words, of which 30% are wrong on average in a clip that has errors.
    let clip = move |noise: &mut Noise, chance: f64, words: f64| {
        yes(noise, chance) * (0..words as usize).map(|_| yes(noise, 0.3)).sum::<f64>()
    };
    let words = |noise: &mut Noise| (5.0 + 21.0 * noise.uniform()).floor();
    let mut all = Vec::new();
    let mut add = |name, truth, (counts_errors, is_difference), draw| {
        all.push(Population { name, truth, counts_errors, is_difference, draw })
    };
    for wrong in [0.02, 0.1, 0.5] {
        let draw: Box<dyn Fn(&mut Noise) -> _> = Box::new(move |noise| (yes(noise, wrong), 1.0));
        add(format!("a share of {wrong}"), wrong, (true, false), draw);
    }
    for (lost, won) in [(0.02, 0.0), (0.05, 0.03), (0.2, 0.1)] {
        let draw = move |noise: &mut Noise| match noise.uniform() {
            at if at < lost => (1.0, 1.0),
            at if at < lost + won => (-1.0, 1.0),
            _ => (0.0, 1.0),
        };
        add(format!("a drop of {lost} less {won}"), lost - won, (true, true), Box::new(draw));
    }
    for spread in [0.3_f64, 1.0, 1.5] {
        let draw = move |noise: &mut Noise| (0.001 * noise.factor(spread), 1.0);
        let mean = 0.001 * (spread * spread / 2.0).exp();
        add(format!("a mean of lognormal losses, sigma {spread}"), mean, (false, false), Box::new(draw));
    }
    for chance in [0.05, 0.5] {
        let draw = move |noise: &mut Noise| {
            let words = words(noise);
            (clip(noise, chance, words), words)
        };
        add(format!("word errors in {chance} of clips"), 0.3 * chance, (true, false), Box::new(draw));
        let rise = move |noise: &mut Noise| {
            let words = words(noise);
            (clip(noise, chance, words) - clip(noise, chance / 2.0, words), words)
        };
        add(format!("a rise in those, from {}", chance / 2.0), 0.15 * chance, (true, true), Box::new(rise));
    }
    all
}

#[test]
fn intervals_cover_the_truth_and_limits_are_rarely_decided_wrongly() {
    let mut misses = Vec::new();
    for Population { name, truth, counts_errors, is_difference, draw } in populations() {
        // Coverage of whole counts jumps about, and comes close to the limit, so it needs more runs.
        let runs: u64 = if name.starts_with("a share") || name.starts_with("a drop") { 10_000 } else { 1000 };
        for count in [30, 200] {
            let (mut covered, mut passed, mut failed, mut width) = (0, 0, 0, 0.0);
            for seed in 0..runs {
                let mut noise = Noise::new(seed);
                let inputs: Vec<_> = (0..count).map(|_| draw(&mut noise)).collect();
                let losses = Losses::of(&inputs, counts_errors, is_difference);
                let interval = losses.interval(0.95);
                covered += u64::from((interval.low..=interval.high).contains(&truth));
                // The hardest limits lie right beside the truth, one on each side.
                passed += u64::from(interval.high < truth);
                failed += u64::from(interval.low > truth && losses.is_surely_over(truth, 0.95));
                width += (interval.high - interval.low) / runs as f64;
            }
            println!(
                "{name}, {count} inputs: of {runs}, covered {covered}, wrongly passed {passed}, wrongly failed {failed}; width {width:.4}"
            );
            let is_right = covered * 100 >= runs * 93 && passed.max(failed) * 100 <= runs * 5;
            // An interval that holds everything would be right too.
            if !is_right || (count == 200 && width > (2.0 * truth).max(0.09)) {
                misses.push(format!("{name}, {count} inputs"));
            }
        }
    }
    assert!(misses.is_empty(), "{misses:?}");
}

#[test]
fn no_error_in_a_few_inputs_proves_little_and_it_says_how_many_would() {
    let agreeing = Losses::of(&[(0.0, 1.0); 72], true, false);
    assert!((agreeing.interval(0.95).high - 0.0507).abs() < 1e-4);
    let no_drop = Losses::of(&[(0.0, 1.0); 72], true, true);
    assert_eq!(no_drop.inputs_to_decide(0.01, 0.95), Some(390));
    let settled = Losses::of(&[(0.0, 1.0); 390], true, true);
    assert!(settled.interval(0.95).high <= 0.01);
}
