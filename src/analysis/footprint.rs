//! An arm that is smaller and not faster: when to say so, and in what words.

use super::{Finding, Outcome, Ratio, Verdict};

/// A size or a peak of memory counts as less below this ratio. Smaller savings decide nothing, and peaks vary that much.
const LESS: f64 = 0.95;

/// An unresolved arm is called no faster only where its interval stays above this.
const HARDLY_FASTER: f64 = 0.9;

/// `folded` says that the runtime is known to widen this arm's weights when it loads them.
pub fn memory_only_win(outcome: &Outcome, folded: bool) -> Option<Finding> {
    let size = outcome.size_ratio.filter(|size| size.get() < LESS)?;
    let verdict = outcome.verdict;
    let least = outcome.time.and_then(|time| time.low).map_or(0.0, Ratio::get);
    let no_faster = match verdict {
        Verdict::Unresolved => least >= HARDLY_FASTER,
        other => matches!(other, Verdict::Slower | Verdict::Equivalent),
    };
    no_faster.then_some(Finding::MemoryOnlyWin { verdict, size, memory: outcome.memory_ratio, folded })
}

pub(super) fn message(verdict: Verdict, size: Ratio, memory: Option<Ratio>, folded: bool) -> String {
    let time = match verdict {
        Verdict::Slower => "but it is slower",
        Verdict::Equivalent => "and it is no faster",
        _ => "and its time is unresolved, though it is at best a little faster",
    };
    let advice = match memory.map(Ratio::get) {
        Some(..LESS) => "Keep it only where memory or file size is the limit.",
        Some(_) if folded => {
            "Memory did not fall, because ONNX Runtime folds the weights back to fp32 when it loads them. Keep it \
             only where file size is the limit, or for a runtime that keeps them small."
        }
        Some(_) => {
            "Memory did not fall; a runtime may widen small weights to fp32 when it loads them. Keep it only where \
             file size is the limit."
        }
        None => "Its memory could not be measured. Keep it only where file size is the limit.",
    };
    let memory = memory.map(|memory| format!(" and takes {:.2}× the memory", memory.get())).unwrap_or_default();
    let digits = if size.get() < 0.01 { 4 } else { 2 };
    format!("It is {:.digits$}× the size{memory}, {time}. {advice}", size.get())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn said(verdict: Verdict, size: u64, memory: u64, folded: bool) -> Option<String> {
        let (size_ratio, memory_ratio) = (Ratio::of_counts(size, 100), Ratio::of_counts(memory, 100));
        let outcome = Outcome { size_ratio, memory_ratio, ..Outcome::new("arm", verdict) };
        let bound = |percent| Ratio::of_counts(percent, 100);
        let unsure = Outcome {
            time: Some(crate::analysis::Estimate { ratio: bound(100)?, low: bound(60), high: bound(140) }),
            ..outcome.clone()
        };
        assert!(verdict != Verdict::Unresolved || memory_only_win(&unsure, folded).is_none());
        let outcome =
            Outcome { time: unsure.time.map(|time| crate::analysis::Estimate { low: bound(96), ..time }), ..outcome };
        memory_only_win(&outcome, folded).map(|finding| finding.message())
    }

    #[test]
    fn it_is_given_to_an_arm_that_is_smaller_and_not_faster() {
        assert_eq!(said(Verdict::Faster, 25, 40, false), None);
        assert_eq!(said(Verdict::NotTimed, 25, 40, false), None);
        assert_eq!(said(Verdict::Slower, 99, 100, false), None);
        for (verdict, memory, folded, words) in [
            (Verdict::Slower, 40, true, "0.25× the size and takes 0.40× the memory, but it is slower. Keep it only"),
            (Verdict::Equivalent, 130, true, "no faster. Memory did not fall, because ONNX Runtime folds"),
            (Verdict::Equivalent, 100, false, "Memory did not fall; a runtime may"),
            (Verdict::Unresolved, 0, true, "at best a little faster. Its memory could not be measured"),
        ] {
            let message = said(verdict, 25, memory, folded).unwrap();
            assert!(message.contains(words), "{message}");
        }
    }
}
