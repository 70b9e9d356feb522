//! What each figure of accuracy is. Its requirement keys, its words, its floor in the gate and its column in an
//! export all follow from its row here.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use super::intervals::{Interval, Losses};
use crate::text::number::{amount, percent, significant, similarity};
use Against::{Baseline, Nothing, Truth};
use Fold::{All, Count, Geometric, Least, Max, Mean, Min, P99};
use Scale::{Change, Distance, Errors, Factor, Length, Neutral};

#[derive(Debug)]
pub struct Metric {
    /// As in JSON, entries and requirements.
    pub name: &'static str,
    pub words: &'static str,
    pub print: fn(f64) -> String,
    pub fold: Fold,
    pub scale: Scale,
    pub against: Against,
}

/// How a figure's values on single inputs become one value.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fold {
    Mean,
    /// e to the power of the mean.
    Geometric,
    /// The 99th percentile of all the values that the inputs have.
    P99,
    Min,
    Max,
    /// The least, as a whole number.
    Least,
    /// The total, as a whole number.
    Count,
    /// True if every value is 1.
    All,
}

/// The values that a figure can have, and which of them is best.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Scale {
    /// Best at 1.
    Score { least: f64 },
    /// Best at 0.
    Errors,
    /// Best at 0, and of any order of magnitude.
    Distance,
    /// Best when large.
    Length,
    /// It describes the inputs, and is neither better nor worse for being larger.
    Neutral,
    /// What an arm loses against the baseline in another figure. It is negative for a gain.
    Change,
    /// The same as a ratio: 1 for no loss.
    Factor,
    /// Any number, from the user's own scorer.
    Own(Better),
}

/// Which way a figure is better.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Better {
    Lower,
    Higher,
}

const SHARE: Scale = Scale::Score { least: 0.0 };
const COSINE: Scale = Scale::Score { least: -1.0 };

/// What an arm's outputs are held against. The baseline has a figure unless that is itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Against {
    Baseline,
    /// The user's labels, transcripts or stored outputs.
    Truth,
    Nothing,
}

macro_rules! metrics {
    ($($id:ident: $name:literal, $words:literal, $print:ident, $fold:ident, $scale:ident, $against:ident;)*) => {
        $(pub static $id: &Metric =
            &Metric { name: $name, words: $words, print: $print, fold: $fold, scale: $scale, against: $against };)*

        /// Of an arm's figures, the one that comes first here leads.
        pub static METRICS: &[&Metric] = &[$($id),*];
    };
}

metrics! {
    KL_MEAN: "kl_mean", "mean KL divergence", amount, Mean, Distance, Baseline;
    OVERLAP: "overlap", "overlap of results", percent, Mean, SHARE, Baseline;
    WER: "wer", "word error rate", percent, Mean, Errors, Baseline;
    TOP1_AGREEMENT: "top1_agreement", "top-1 agreement", percent, Mean, SHARE, Baseline;
    DECISION_AGREEMENT: "decision_agreement", "decision agreement", percent, Mean, SHARE, Baseline;
    IOU_MIN: "iou_min", "lowest box IoU", similarity, Min, SHARE, Baseline;
    MASK_IOU_MIN: "mask_iou_min", "lowest mask IoU", similarity, Min, SHARE, Baseline;
    COSINE_MIN: "cosine_min", "lowest cosine", similarity, Min, COSINE, Baseline;
    MAX_ABS_DIFF: "max_abs_diff", "largest difference", amount, Max, Distance, Baseline;
    COSINE_MEAN: "cosine_mean", "mean cosine", similarity, Mean, COSINE, Baseline;
    IOU_MEAN: "iou_mean", "mean box IoU", similarity, Mean, SHARE, Baseline;
    MASK_IOU_MEAN: "mask_iou_mean", "mean mask IoU", similarity, Mean, SHARE, Baseline;
    TOP5_AGREEMENT: "top5_agreement", "top-5 agreement", percent, Mean, SHARE, Baseline;
    EXACT_MATCH: "exact_match", "exact matches", percent, Mean, SHARE, Baseline;
    FIRST_DIVERGENCE: "first_divergence", "tokens before any divergence", amount, Least, Length, Baseline;
    KL_P99: "kl_p99", "99th percentile of KL", amount, P99, Distance, Baseline;
    PERPLEXITY_RATIO: "perplexity_ratio", "perplexity against the baseline's", factor, Geometric, Factor, Baseline;
    PERPLEXITY: "perplexity", "perplexity", four_digits, Geometric, Distance, Nothing;
    OVERLAP_SHARED_INDEX: "overlap_shared_index", "overlap on the baseline's index", percent, Mean, SHARE, Baseline;
    MISSED: "missed", "missed boxes", amount, Count, Errors, Baseline;
    EXTRA: "extra", "extra boxes", amount, Count, Errors, Baseline;
    CHUNKS: "chunks", "chunks", amount, Count, Neutral, Nothing;
    POSITIVES: "positives", "chunks over the threshold", amount, Count, Neutral, Nothing;
    MAX_ABS_DIFF_TRUTH: "max_abs_diff_truth", "largest difference from the stored outputs", amount, Max, Distance, Truth;
    TOP1_TRUTH: "top1_truth", "top-1 accuracy against the labels", percent, Mean, SHARE, Truth;
    WER_TRUTH: "wer_truth", "word error rate against the transcripts", percent, Mean, Errors, Truth;
    NDCG_TRUTH: "ndcg_truth", "nDCG", similarity, Mean, SHARE, Truth;
    RECALL_TRUTH: "recall_truth", "recall", percent, Mean, SHARE, Truth;
    IDENTICAL: "identical", "identical outputs", amount, All, SHARE, Baseline;
    TOP1_DROP: "top1_drop", "drop in top-1 accuracy", percent, Mean, Change, Truth;
    WER_RISE: "wer_rise", "rise in word error rate", percent, Mean, Change, Truth;
    NDCG_DROP: "ndcg_drop", "drop in nDCG", amount, Mean, Change, Truth;
}

fn factor(value: f64) -> String {
    format!("{value:.3}×")
}

fn four_digits(value: f64) -> String {
    significant(value, 4)
}

/// Each figure of the scale [`Change`], and the one that it is a change of.
pub(crate) static CHANGES: [(&Metric, &Metric); 3] =
    [(TOP1_DROP, TOP1_TRUTH), (WER_RISE, WER_TRUTH), (NDCG_DROP, NDCG_TRUTH)];

/// The figures that move with every small change in an output.
pub(crate) static SMOOTH: &[&Metric] = &[COSINE_MEAN, KL_MEAN];

impl Metric {
    /// `None` for a name from a later release's entry.
    pub fn named(name: &str) -> Option<&'static Self> {
        METRICS.iter().copied().find(|metric| metric.name == name)
    }

    /// A figure of the user's own. Each is made once, and then lives as long as the built-in ones.
    pub(crate) fn own(name: &str, better: Better) -> &'static Self {
        static MADE: LazyLock<Mutex<HashMap<(String, Better), &Metric>>> = LazyLock::new(Mutex::default);
        MADE.lock().unwrap_or_else(PoisonError::into_inner).entry((name.to_owned(), better)).or_insert_with(|| {
            let (name, scale) = (&*name.to_owned().leak(), Scale::Own(better));
            Box::leak(Box::new(Self { name, words: name, print: amount, fold: Mean, scale, against: Nothing }))
        })
    }

    pub(crate) fn is_own(&self) -> bool {
        matches!(self.scale, Scale::Own(_))
    }

    pub(crate) fn better(&self) -> Better {
        if self.is_higher_better() { Better::Higher } else { Better::Lower }
    }

    pub(crate) fn is_higher_better(&self) -> bool {
        matches!(self.scale, Scale::Score { .. } | Length | Scale::Own(Better::Higher))
    }

    /// A value as a loss, which is better the smaller it is.
    pub(crate) fn loss(&self, value: f64) -> f64 {
        match self.fold {
            Geometric => value.ln(),
            _ if self.is_higher_better() => 1.0 - value,
            _ => value,
        }
    }

    pub(crate) fn interval(&self, losses: &Losses, confidence: f64) -> Interval {
        let interval = losses.interval(confidence);
        match self.scale {
            Scale::Score { least } => Interval { low: interval.mirrored().low.max(least), ..interval.mirrored() },
            Scale::Own(Better::Higher) => interval.mirrored(),
            _ if self.fold == Geometric => {
                Interval { low: interval.low.exp(), high: interval.high.exp().min(f64::MAX) }
            }
            _ => interval,
        }
    }

    /// What the baseline scores against itself, where that does not depend on the inputs.
    pub(crate) fn perfect(&self) -> Option<f64> {
        match (self.against, self.scale) {
            (Baseline, Scale::Score { .. } | Factor) => Some(1.0),
            (Baseline, Errors | Distance) | (_, Change) => Some(0.0),
            _ => None,
        }
    }

    /// Whether enough inputs give it an interval. A lowest value, say, only grows worse with more inputs.
    pub(crate) fn can_have_interval(&self) -> bool {
        matches!(self.fold, Mean | Geometric | P99)
    }

    /// Whether it is shown in per cent.
    pub(crate) fn is_share(&self) -> bool {
        (self.print)(0.5).ends_with('%')
    }

    pub(crate) fn is_yes_or_no(&self) -> bool {
        self.fold == All
    }
}

impl PartialEq for Metric {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Metric {}

impl std::hash::Hash for Metric {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}
