//! Arms that ran, but did not do the baseline's work where they were asked to. Their time says nothing.

use super::{Check, Finding, Outcome, Verdict};

/// The requirement that every arm on Sentis has, as the last gate of an import.
pub(crate) const PARITY_GATE: &str = "parity_error_max";

impl Outcome {
    /// Whether it gave NaN, infinity or nothing where the baseline did not, failed parity, or never reached its GPU.
    pub(crate) fn is_broken(&self) -> bool {
        self.why_broken().is_some()
    }

    /// Why the user's scorer gave no figures for it.
    pub(crate) fn scorer_error(&self) -> Option<&str> {
        self.findings
            .iter()
            .find_map(|finding| if let Finding::ScorerFailed { error } = finding { Some(&**error) } else { None })
    }

    /// Words that follow "is broken:".
    pub(crate) fn why_broken(&self) -> Option<&'static str> {
        let found = self.findings.iter().find_map(|finding| match finding {
            Finding::NonFiniteOutput { in_baseline: false, .. } => Some("it gives NaN or infinity"),
            Finding::EmptyOutputs => Some("its outputs are empty"),
            Finding::ParityMismatch { .. } => Some("its outputs are not the host's"),
            Finding::NotOnGpu { .. } => Some("no part of it ran on the GPU"),
            _ => None,
        });
        let fails_parity = self.requirements.iter().any(|check| check.key == PARITY_GATE && !check.holds);
        found.or(fails_parity.then_some("its outputs were not shown to be the host's"))
    }

    fn withdraw(&mut self, verdict: Verdict) {
        self.verdict = verdict;
        (self.time, self.best, self.first_token, self.next_token) = (None, None, None, None);
        self.load_ratio = None;
        self.budget.iter_mut().for_each(|check| (check.holds, check.decided) = (false, true));
        self.operators.iter_mut().for_each(|operators| operators.difference.clear());
        self.findings.retain(|finding| !finding.is_about_time());
        for check in self.requirements.iter_mut().filter(|check| check.key != PARITY_GATE) {
            if check.holds || check.is_on_time() {
                *check = Check { decided: Some(true), ..Check::new(&check.key, check.limit, None, false) };
            }
        }
    }
}

/// Takes the verdict, the ratios of time and every requirement from a broken arm, and from all arms if the baseline,
/// which comes first, is broken.
pub(crate) fn withdraw_verdicts<'a>(arms: impl IntoIterator<Item = &'a mut Outcome>) {
    let mut arms = arms.into_iter();
    let Some(baseline) = arms.next() else { return };
    let is_baseline_broken = baseline.is_broken();
    if is_baseline_broken {
        baseline.withdraw(Verdict::Baseline);
    }
    for arm in arms.filter(|arm| arm.verdict != Verdict::Failed) {
        if arm.is_broken() {
            arm.withdraw(Verdict::Broken);
        } else if is_baseline_broken {
            arm.withdraw(Verdict::Unresolved);
            arm.findings.push(Finding::BaselineBroken);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_holds_beside_a_broken_baseline() {
        let holding = vec![Check::new("size_max", 1.0, Some(0.5), true)];
        let mismatch = vec![Finding::ParityMismatch { detail: "other values".into() }];
        let mut arms = [
            Outcome { findings: mismatch, ..Outcome::new("a", Verdict::Baseline) },
            Outcome { requirements: holding, ..Outcome::new("b", Verdict::Faster) },
        ];
        withdraw_verdicts(&mut arms);
        assert!(arms[0].is_broken() && !arms[1].requirements[0].holds);
        assert_eq!((arms[1].verdict, &arms[1].findings[..]), (Verdict::Unresolved, &[Finding::BaselineBroken][..]));
    }
}
