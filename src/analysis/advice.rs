//! Puts a finding into words, when it is shown.

use super::{Finding, footprint, levers};
use crate::text::number::times;

/// A wider margin would call arms equivalent that nobody would.
const WIDEST_ADVISED_MARGIN: f64 = 0.25;

const UNSCORED: &str = "A requirement on accuracy fails until `output` names another to judge.";

impl Finding {
    /// The evidence and what to do about it, as plain text.
    pub fn message(&self) -> String {
        match self {
            Self::TooFewReplicates { replicates, needed } => format!(
                "The time limit left room for {replicates} of the {needed} replicates that an interval needs. \
                 Raise time_limit at least {}-fold.",
                needed.div_ceil(*replicates.max(&1)).max(2)
            ),
            Self::Unresolved { replicates, out_of_time, needed, margin } => {
                let stop = if *out_of_time { "with too little of the time limit left" } else { "at the last check" };
                let cure = match needed {
                    Some(needed) => format!("Raise time_limit to allow about {needed} replicates"),
                    None if *out_of_time => "Raise time_limit".to_owned(),
                    None => "Run again on a quieter machine".to_owned(),
                };
                let other_cure = if *margin <= WIDEST_ADVISED_MARGIN {
                    format!(", or set margin = {margin} if a difference that small does not matter")
                } else {
                    String::new()
                };
                format!(
                    "After {replicates} replicates, {stop}, the interval still included 1× and was wider than the margin. \
                     {cure}{other_cure}."
                )
            }
            Self::VerdictNotNeeded { replicates } => format!(
                "Timing stopped after {replicates} replicates, since the choice does not rest on this verdict. Set \
                 `precision` for a narrower interval."
            ),
            Self::CoarseTimer { tick } => format!(
                "One tick of this device's timer is at least {:.1}% of a sample, so rounding could hide a difference \
                 larger than the margin. Remove any pause, which keeps passes from being timed together, or use \
                 larger inputs or a wider margin.",
                tick.get() * 100.0
            ),
            Self::MedianAndBestDisagree { time, best } => format!(
                "Typical passes give {:.3}× but the best passes give {:.3}×, so one arm varies more than the other. \
                 Look at the samples before relying on either.",
                time.get(),
                best.get()
            ),
            Self::TotalDisagrees { typical, total } => format!(
                "A typical pass takes {:.2}× the baseline's time, but all of them together take {:.2}×: a few long \
                 inputs or passes outweigh the rest. A verdict or time_max stands only where both agree; compare the \
                 long ones in a run of their own.",
                typical.get(),
                total.get()
            ),
            Self::LinesLeftOut { count, first } => format!(
                "Line {first} of the log{} looked like a timing, but was left out: it was cut short, or its arm did not \
                 take turns with the others.",
                if *count > 1 { format!(", and {} more,", count - 1) } else { String::new() }
            ),
            Self::SlowPasses { tail, other, other_tail } => format!(
                "One pass in ten takes {:.1}× this arm's median or more, against {:.1}× for {other}. \
                 The ratios hide this; weigh it if the worst case matters.",
                tail.get(),
                other_tail.get()
            ),
            &Self::MemoryOnlyWin { verdict, size, memory, folded } => footprint::message(verdict, size, memory, folded),
            Self::RandomInputs => "The inputs were random, so the accuracy figures show only whether the arms \
                                   compute the same thing. Give real inputs to learn the cost in quality."
                .into(),
            Self::NonFiniteOutput { output, input, in_baseline } => format!(
                "{} output `{output}` holds NaN or infinity on {input}, so accuracy cannot be scored. \
                 Check that the input is valid, and look for overflow.",
                if *in_baseline { "The baseline's" } else { "This arm's" }
            ),
            Self::ScorerFailed { error } => format!("The scorer gave no figures: {error}"),
            Self::ShapeMismatch { input, detail } => format!(
                "The outputs do not match the baseline's in shape on {input}: {detail}. Accuracy cannot be scored, \
                 and the arms may not be doing the same work."
            ),
            Self::NothingToCompare { inputs, of, what } => format!(
                "The baseline gave {what} on {inputs} of {of} inputs, so there was nothing to compare there, and \
                 agreement on them does not count. Check the inputs and how they are prepared."
            ),
            Self::MostlyMissed { missed, of, worst_input } => format!(
                "It has no match for {missed} of the baseline's {of} boxes, so no IoU is given: that of the rest \
                 would flatter it. It misses most on {worst_input}; look at it first."
            ),
            Self::AccuracyLoss { requirement, worst_input: Some(input) } => {
                format!("The requirement {requirement} fails. The worst input is {input}; look at it first.")
            }
            Self::AccuracyLoss { requirement, worst_input: None } => {
                format!("The requirement {requirement} fails, because its figure could not be computed.")
            }
            Self::PairedByPosition { own, baseline } => {
                format!("Its `{own}` is taken to be the baseline's `{baseline}`, by position. Check that it is.")
            }
            Self::OutputNotScored { output } => {
                format!(
                    "The output `{output}` is not a numeric tensor, so it is timed but left out of the accuracy \
                     figures. {UNSCORED}"
                )
            }
            Self::PairedByShape { own, baseline } => {
                format!("Its `{own}` is taken to be the baseline's `{baseline}`, the only one of that shape.")
            }
            Self::OutputsOutOfOrder { own, matches } => format!(
                "Its outputs have other names than the baseline's and seem to be in another order: `{own}` holds the \
                 values of `{matches}`. Accuracy cannot be scored; export it with the baseline's names."
            ),
            Self::RandomOutput { output } => format!(
                "The baseline's output `{output}` depends on random numbers, so it is timed but left out of the \
                 accuracy figures. To score it, export the model with its noise as an input. {UNSCORED}"
            ),
            Self::EmptyOutputs => {
                "All of its outputs are empty on every input, and the baseline's are not. Check its export.".into()
            }
            Self::NoCosine => {
                "An output differs in a way that a cosine cannot show, in a single number or greatly in scale, so \
                 none is given. Judge this model by max_abs_diff."
                    .into()
            }
            Self::InputConverted { input, from, to } => format!(
                "Its input `{input}` is {to} where the baseline's is {from}. Each arm's input was converted outside the \
                 timing, so an app that must convert it will take longer."
            ),
            Self::BaselineBroken => {
                "The baseline is broken, so this arm has no verdict. Fix the baseline first.".into()
            }
            Self::NoCache => "The decoder takes no cache, so each step runs all the tokens again. Use the merged \
                              decoder, or add `decoder_with_past`."
                .into(),
            Self::UnknownSetting { key, nearest } => format!(
                "benchctl does not know the config key `{key}`, and ONNX Runtime ignores a key that it does not know{}",
                nearest.as_ref().map_or(".".into(), |nearest| format!("; did you mean `{nearest}`?"))
            ),
            Self::UnknownValue { key } => {
                format!("`{key}` takes \"0\" or \"1\", so ONNX Runtime may ignore its value.")
            }
            Self::TooManyThreads { threads, cores } => format!(
                "It has more threads ({threads}) than the device has cores ({cores}), so they wait for each other. \
                 Its time says little about a larger machine."
            ),
            Self::ComputeBound { compute, transfer } => levers::compute_bound(*compute, *transfer),
            Self::TransferBound { upload, readback } => levers::transfer_bound(*upload, *readback),
            Self::SharesDoNotAddUp { remainder } => levers::remainder(*remainder),
            Self::TransfersHidden => "This provider hides its transfers inside a pass, so it gives no shares.".into(),
            Self::CpuPingPong { round_trips, operators } => levers::cpu_ping_pong(*round_trips, operators),
            Self::NotOnGpu { operators } => levers::not_on_gpu(operators),
            Self::HeavyFallback { operators } => levers::heavy_fallback(operators),
            Self::Denormals { count, most_in, flushed } => levers::denormals(*count, most_in, *flushed),
            Self::TooSmallForGpu { floors } => levers::too_small(*floors),
            Self::KvRoundTrip { share } => levers::kv_round_trip(*share),
            Self::BlockingStall { median, on_cpu } => levers::blocking_stall(*median, *on_cpu),
            Self::FrameSpike { mode, worst, over_budget } => levers::frame_spike(*mode, *worst, *over_budget),
            Self::NotSliced { why } => format!("The mode `sliced` has no figures: {why}. Use `async` for this arm."),
            Self::NotMeasured { what, error } => format!("The {what} could not be measured: {error}"),
            Self::SoftwareGpu => "The GPU adapter is a program on the CPU. Its outputs and placement hold, but its \
                                  times say nothing about a real GPU."
                .into(),
            Self::BaselineFailed => "The baseline failed, so there is nothing to compare this arm with.".into(),
            Self::Noisy { others } => format!(
                "Other programs used {} of the CPU during timing. The ratio holds for a machine that busy; close \
                 them and run again for a quiet one.",
                others.percent()
            ),
            Self::Quick { allowance } => format!(
                "The difference is large, so timing stopped after two loads, and the intervals were widened by {} \
                 each way. For narrower ones, set `precision` or record the result.",
                allowance.percent()
            ),
            Self::SharedLoads { allowance } => format!(
                "To fit the time limit, replicates shared their loads. Two loads of one file can differ, so the \
                 intervals were widened by {} each way. Raise time_limit to resolve smaller differences.",
                allowance.percent()
            ),
            Self::Throttled { status } => format!(
                "The phone was slowing itself down during timing, at level {status} of 6, and did not cool. The ratio \
                 holds for a hot phone; let it cool, or raise `cooldown`, for a cool one."
            ),
            Self::ThermalUnknown => {
                "The phone gives no thermal reading that can be trusted, so it may have been throttled.".into()
            }
            Self::BaselineSlowed { by } => format!(
                "The baseline came to take {} its first time, and rests did not help, so the phone was probably \
                 throttling. Let it cool, and run again.",
                times(*by)
            ),
            Self::CalibrationLeftOut { inputs, of } => format!(
                "{inputs} of the {of} inputs also calibrated it, so its accuracy is scored on the others alone."
            ),
            Self::RuntimeNote { text } => format!("Its runtime says: {text}"),
            Self::InShell => {
                "The arms ran in an adb shell. Android schedules an app in the foreground differently, so \
                 its times can differ, and a close ratio can too."
                    .into()
            }
            Self::LowBattery { percent } => {
                format!("The battery was at {percent}%, where phones slow down to save power. Charge it and run again.")
            }
            Self::NotInterleaved => {
                "The arms did not take turns, so the ratio includes whatever the device did meanwhile, such \
                                     as warming up, and there is no verdict. Have the app alternate them."
                    .into()
            }
            Self::FewLaunches { launches } => format!(
                "The passes come from too few launches ({launches}) to show how loads differ, which can be by several \
                 percent. Trust a small difference only from a log of 10 launches."
            ),
            Self::UnresolvedLog { too_few_digits: true, .. } => {
                "The times come in steps too coarse to show a difference within the margin. Log more decimals, from a \
                 finer clock."
                    .into()
            }
            Self::UnresolvedLog { replicates, .. } => format!(
                "After the log's {replicates} replicates, the interval still includes 1× and is wider than the margin. Log more turns or \
                 launches, or widen the margin."
            ),
            Self::LinesLost { lines } => format!(
                "The log says that it left out {lines} of the app's lines, so the sample is thinned. Log less often, and \
                 number the lines so that no two are equal."
            ),
            Self::UnevenLaunches { fewest, most } => format!(
                "Launches gave from {fewest} to {most} timings. Unless the app varies their number, the log lost some; \
                 log less often."
            ),
            Self::Emulator => "This is an emulator, so its times say nothing about a phone.".into(),
            Self::StandIn => "A test engine stood in for Sentis, so these figures say nothing about it.".into(),
            Self::InEditor => "This ran in Unity's editor, whose safety checks slow some layers more than others. \
                               Measure a build before relying on it."
                .into(),
            Self::ParityMismatch { detail } => format!(
                "The device's outputs are not the host's for the same file: {detail}. Suspect the device's backend or runtime."
            ),
            Self::OneAtATime => "The arms do not fit in memory together, so they were loaded and timed one at a \
                                 time, in random order. Expect wider intervals."
                .into(),
        }
    }
}
