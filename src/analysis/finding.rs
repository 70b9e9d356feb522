//! Findings: each is stored as a code with its evidence.

use serde::{Deserialize, Serialize};

use super::{Ratio, Share, Verdict};
use crate::analysis::frames::Mode;
use crate::text::Redactable;
use crate::wire::DType;

/// Evidence that may name an input, a path or a line of a log is [`Redactable`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(tag = "code", rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Finding {
    TooFewReplicates {
        replicates: usize,
        needed: usize,
    },
    /// `needed` replicates would probably give a verdict, and `margin` would have given `equivalent`.
    Unresolved {
        replicates: usize,
        out_of_time: bool,
        needed: Option<usize>,
        margin: f64,
    },
    /// Timing stopped with this arm unresolved, since the choice did not need its verdict.
    VerdictNotNeeded {
        replicates: usize,
    },
    /// One tick of the timer is this share of a sample, which is more than the margin.
    CoarseTimer {
        tick: Share,
    },
    MedianAndBestDisagree {
        time: Ratio,
        best: Ratio,
    },
    /// `total` is the arm's time over all inputs, or all logged passes, ÷ the baseline's. `typical` is the ratio of a
    /// typical one, whose verdict it contradicts.
    TotalDisagrees {
        typical: Ratio,
        total: Ratio,
    },
    /// `tail` is p90 ÷ median.
    SlowPasses {
        tail: Ratio,
        other: String,
        other_tail: Ratio,
    },
    /// `folded` says that the runtime is known to widen the arm's weights when it loads them.
    MemoryOnlyWin {
        verdict: Verdict,
        size: Ratio,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        memory: Option<Ratio>,
        folded: bool,
    },
    RandomInputs,
    EmptyOutputs,
    NonFiniteOutput {
        output: String,
        input: Redactable,
        in_baseline: bool,
    },
    ScorerFailed {
        error: Redactable,
    },
    ShapeMismatch {
        input: Redactable,
        detail: Redactable,
    },
    NothingToCompare {
        inputs: usize,
        of: usize,
        what: String,
    },
    MostlyMissed {
        missed: usize,
        of: usize,
        worst_input: Redactable,
    },
    AccuracyLoss {
        requirement: String,
        worst_input: Option<Redactable>,
    },
    BaselineFailed,
    BaselineBroken,
    ComputeBound {
        compute: Share,
        transfer: Share,
    },
    TransferBound {
        upload: Share,
        readback: Share,
    },
    SharesDoNotAddUp {
        remainder: f64,
    },
    TransfersHidden,
    CpuPingPong {
        round_trips: usize,
        operators: Vec<String>,
    },
    NotOnGpu {
        operators: Vec<String>,
    },
    HeavyFallback {
        operators: Vec<String>,
    },
    /// `most_in` names a tensor, and `flushed` is the arm's pass with flush-to-zero ÷ without.
    Denormals {
        count: u64,
        most_in: String,
        flushed: Ratio,
    },
    /// The arm's pass ÷ an empty round trip.
    TooSmallForGpu {
        floors: Ratio,
    },
    KvRoundTrip {
        share: Share,
    },
    /// `median` and `worst` are fractions of the frame budget.
    BlockingStall {
        median: Ratio,
        on_cpu: bool,
    },
    FrameSpike {
        mode: Mode,
        worst: Ratio,
        over_budget: Share,
    },
    NotSliced {
        why: String,
    },
    /// Timing and accuracy stand, but a pass that should have explained them failed.
    NotMeasured {
        what: String,
        error: Redactable,
    },
    SoftwareGpu,
    PairedByPosition {
        own: String,
        baseline: String,
    },
    OutputNotScored {
        output: String,
    },
    PairedByShape {
        own: String,
        baseline: String,
    },
    /// Its `own` was paired by position, but holds the values of the baseline's `matches`.
    OutputsOutOfOrder {
        own: String,
        matches: String,
    },
    RandomOutput {
        output: String,
    },
    NoCosine,
    InputConverted {
        input: String,
        from: DType,
        to: DType,
    },
    NoCache,
    /// A plugin's own words about the model.
    RuntimeNote {
        text: String,
    },
    /// So many of the inputs calibrated the arm, and are not in its figures.
    CalibrationLeftOut {
        inputs: usize,
        of: usize,
    },
    /// This and the next are only in stored entries: such a plan is now refused.
    UnknownSetting {
        key: String,
        nearest: Option<String>,
    },
    UnknownValue {
        key: String,
    },
    TooManyThreads {
        threads: usize,
        cores: usize,
    },
    /// The share of all cores that other processes used during timing.
    Noisy {
        others: Share,
    },
    Quick {
        allowance: Share,
    },
    SharedLoads {
        allowance: Share,
    },
    OneAtATime,
    /// The worst that any sensor showed around the batches. A cap on a frequency counts as 1.
    Throttled {
        status: u8,
    },
    ThermalUnknown,
    /// The baseline's pass at its slowest ÷ at the start, where rests did not help.
    BaselineSlowed {
        by: Ratio,
    },
    /// The arms ran in an adb shell, and not in an app.
    InShell,
    LowBattery {
        percent: u8,
    },
    Emulator,
    StandIn,
    InEditor,
    NotInterleaved,
    FewLaunches {
        launches: usize,
    },
    UnresolvedLog {
        replicates: usize,
        too_few_digits: bool,
    },
    LinesLost {
        lines: u64,
    },
    /// Lines of a log that matched its pattern and are no arm's passes. `first` is a line's number.
    LinesLeftOut {
        count: u64,
        first: u64,
    },
    /// The timings in one launch.
    UnevenLaunches {
        fewest: usize,
        most: usize,
    },
    ParityMismatch {
        detail: String,
    },
}

impl Finding {
    pub fn code(&self) -> String {
        <&str>::from(self).to_owned()
    }

    /// Whether this is a condition of the whole run, and so is repeated in every arm.
    pub(crate) fn is_condition(&self) -> bool {
        matches!(
            self,
            Self::Noisy { .. }
                | Self::Quick { .. }
                | Self::SharedLoads { .. }
                | Self::SoftwareGpu
                | Self::OneAtATime
                | Self::Throttled { .. }
                | Self::ThermalUnknown
                | Self::BaselineSlowed { .. }
                | Self::InShell
                | Self::LowBattery { .. }
                | Self::Emulator
                | Self::StandIn
                | Self::InEditor
                | Self::NotInterleaved
                | Self::FewLaunches { .. }
                | Self::LinesLost { .. }
                | Self::LinesLeftOut { .. }
                | Self::UnevenLaunches { .. }
                | Self::RandomInputs
        )
    }

    /// Whether it rests on the arm's time against the baseline's.
    pub(super) fn is_about_time(&self) -> bool {
        matches!(
            self,
            Self::TooFewReplicates { .. }
                | Self::Unresolved { .. }
                | Self::VerdictNotNeeded { .. }
                | Self::CoarseTimer { .. }
                | Self::MedianAndBestDisagree { .. }
                | Self::TotalDisagrees { .. }
                | Self::SlowPasses { .. }
                | Self::MemoryOnlyWin { .. }
                | Self::TooSmallForGpu { .. }
        )
    }

    /// The parts of its evidence that may be private.
    pub(crate) fn redactable(&mut self) -> Vec<&mut Redactable> {
        match self {
            Self::NonFiniteOutput { input: text, .. }
            | Self::MostlyMissed { worst_input: text, .. }
            | Self::AccuracyLoss { worst_input: Some(text), .. }
            | Self::ScorerFailed { error: text }
            | Self::NotMeasured { error: text, .. } => vec![text],
            Self::ShapeMismatch { input, detail } => vec![input, detail],
            _ => Vec::new(),
        }
    }
}
