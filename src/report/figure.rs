//! The words for each figure of accuracy. A task's new figure is one more row.

use crate::analysis::Figure;
use crate::text::number::{amount, percent, similarity};

/// A figure's name, its words, and how its number is printed.
type Wording = (&'static str, &'static str, fn(f64) -> String);

/// Of an arm's figures, the one that comes first here stands in its sentence.
const WORDINGS: &[Wording] = &[
    ("wer", "word error rate", percent),
    ("top1_agreement", "top-1 agreement", percent),
    ("decision_agreement", "decision agreement", percent),
    ("iou_min", "lowest box IoU", similarity),
    ("mask_iou_min", "lowest mask IoU", similarity),
    ("cosine_min", "lowest cosine", similarity),
    ("max_abs_diff", "largest difference", amount),
    ("cosine_mean", "mean cosine", similarity),
    ("iou_mean", "mean box IoU", similarity),
    ("mask_iou_mean", "mean mask IoU", similarity),
    ("top5_agreement", "top-5 agreement", percent),
    ("exact_match", "exact matches", percent),
    ("first_divergence", "tokens before any divergence", amount),
    ("missed", "missed boxes", amount),
    ("extra", "extra boxes", amount),
    ("chunks", "chunks", amount),
    ("positives", "chunks over the threshold", amount),
    ("max_abs_diff_truth", "largest difference from the stored outputs", amount),
    ("top1_truth", "top-1 accuracy against the labels", percent),
    ("wer_truth", "word error rate against the transcripts", percent),
];

/// Where a figure stands among those that could speak for an arm: the lowest does.
pub fn rank(name: &str, figure: Figure) -> usize {
    match (name, figure) {
        ("identical", Figure::Flag(true)) => 0,
        ("cosine_min", Figure::Unknown) => WORDINGS.len(),
        _ => 1 + WORDINGS.iter().position(|wording| wording.0 == name).unwrap_or(WORDINGS.len()),
    }
}

/// Such as `lowest cosine 0.983`. A figure with no row goes by its name.
pub fn words(name: &str, figure: Figure) -> String {
    let wording = WORDINGS.iter().find(|wording| wording.0 == name);
    let (words, print) = wording.map_or((name, amount as fn(f64) -> String), |&(_, words, print)| (words, print));
    match (name, figure) {
        ("identical", Figure::Flag(true)) => "identical outputs".into(),
        ("identical", Figure::Flag(false)) => "outputs not identical".into(),
        ("identical", Figure::Unknown) => "outputs not comparable".into(),
        (_, Figure::Flag(flag)) => format!("{words}: {}", if flag { "yes" } else { "no" }),
        _ => format!("{words} {}", figure.get().map_or("unknown".into(), print)),
    }
}
