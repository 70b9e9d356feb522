//! What a sweep's points say together: whether the winner changes. Raw text, for whoever shows it to escape.

use indexmap::IndexMap;

use super::phrase;
use crate::analysis::{Outcome, Verdict};
use crate::ledger::Measurement;
use crate::plan::{Model, Point};

/// A line for each of `models` that has several points and several arms. `measured` are from one device.
pub(crate) fn summaries(models: &[Model], measured: &[Measurement]) -> Vec<String> {
    let winner_at = |model: &Model| {
        let measurement = measured.iter().find(|one| one.model == model.name && one.point == model.point)?;
        if let Some(choice) = measurement.choice.as_ref().filter(|_| measurement.is_choosing()) {
            return Some(phrase::name(measurement, measurement.arm(choice.arm.as_ref().filter(|_| choice.decided)?)?));
        }
        let outcomes: Vec<_> = measurement.arms.iter().map(|arm| &arm.outcome).collect();
        Some(phrase::name(measurement, &measurement.arms[winner(&outcomes)?]))
    };
    let sweeps = models
        .chunk_by(|a, b| a.name == b.name)
        .filter(|sweep| sweep.len() > 1 && sweep[0].arms.len() > 1 && measured.iter().all(Measurement::is_timed));
    let line = |sweep: &[Model]| {
        let points: Vec<_> = sweep.iter().map(|model| (&model.point, winner_at(model))).collect();
        format!(
            "{}: {}.",
            sweep[0].name,
            summary(&points, if sweep[0].choose.is_some() { "the choice" } else { "fastest" })
        )
    };
    sweeps.map(line).collect()
}

/// The arm that is clearly faster than all others that ran. Two arms that each beat the baseline were not judged
/// against each other, so one wins only if their intervals are apart.
fn winner(arms: &[&Outcome]) -> Option<usize> {
    let beats = |arm: &Outcome, other: &Outcome| match (arm.verdict, other.verdict) {
        (Verdict::Baseline, Verdict::Slower) | (Verdict::Faster, Verdict::Baseline) => true,
        (Verdict::Faster, _) => {
            let interval = |arm: &Outcome| arm.time?.interval();
            interval(arm).zip(interval(other)).is_some_and(|((_, high), (low, _))| high < low)
        }
        _ => false,
    };
    let ran: Vec<usize> =
        (0..arms.len()).filter(|&arm| arms[arm].verdict != Verdict::Failed && !arms[arm].is_broken()).collect();
    let wins = |&arm: &usize| ran.len() > 1 && ran.iter().all(|&other| other == arm || beats(arms[arm], arms[other]));
    ran.iter().copied().find(wins)
}

fn summary(points: &[(&Point, Option<&str>)], best: &str) -> String {
    let mut won: IndexMap<Option<&str>, Vec<String>> = IndexMap::new();
    points.iter().for_each(|(point, winner)| won.entry(*winner).or_default().push(point.to_string()));
    let unclear = won.shift_remove(&None).map(|points| format!("no arm is clearly {best} at {}", points.join(", ")));
    let mut parts: Vec<_> = won
        .iter()
        .filter_map(|(arm, points)| Some(format!("{} is {best} at {}", (*arm)?, points.join(", "))))
        .collect();
    parts.extend(unclear.clone());
    match (won.keys().flatten().collect::<Vec<_>>().as_slice(), unclear) {
        ([], _) => format!("no arm is clearly {best} at any point"),
        ([only], None) => format!("{only} is {best} at every point"),
        ([_], Some(_)) => parts.join("; "),
        _ => format!("the winner changes: {}", parts.join("; ")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_winner_is_clearly_faster_than_every_arm_that_ran() {
        use Verdict::*;
        let winner_of = |others: &[(Verdict, f64, f64)]| {
            let mut arms = vec![Outcome::new("base", Baseline)];
            for &(verdict, low, high) in others {
                let time = serde_json::from_value(json!({ "ratio": (low + high) / 2.0, "low": low, "high": high }));
                arms.push(Outcome { time: time.unwrap(), ..Outcome::new("arm", verdict) });
            }
            winner(&arms.iter().collect::<Vec<_>>())
        };
        assert_eq!(winner_of(&[(Slower, 1.1, 1.2), (Failed, 0.1, 0.2)]), Some(0));
        assert_eq!(winner_of(&[(Faster, 0.7, 0.8), (Faster, 0.4, 0.5)]), Some(2));
        assert_eq!(winner_of(&[(Faster, 0.45, 0.8), (Faster, 0.4, 0.5)]), None);
        assert_eq!(winner_of(&[(Slower, 1.1, 1.2), (Unresolved, 0.9, 1.5)]), None);
        assert_eq!(winner_of(&[(Equivalent, 0.98, 0.99)]), None);
        assert_eq!(winner_of(&[(Failed, 1.1, 1.2)]), None);
    }

    #[test]
    fn only_two_clear_winners_are_a_change() {
        let points = [1, 8, 32].map(|size| Point([("batch".to_owned(), size)].into()));
        let said = |winners: [Option<&str>; 3]| summary(&points.iter().zip(winners).collect::<Vec<_>>(), "fastest");
        assert_eq!(
            said([Some("a"), None, Some("b")]),
            "the winner changes: a is fastest at batch=1; b is fastest at batch=32; \
             no arm is clearly fastest at batch=8"
        );
        assert_eq!(
            said([None, Some("b"), Some("b")]),
            "b is fastest at batch=8, batch=32; no arm is clearly fastest at batch=1"
        );
        assert_eq!(said([Some("a"); 3]), "a is fastest at every point");
        assert_eq!(said([None; 3]), "no arm is clearly fastest at any point");
    }
}
