//! `benchctl ledger gate`: fails while any series is worse than its usual level.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use serde_json::json;

use super::trend;
use crate::analysis::gate::FEWEST;
use crate::cli::context::Context;
use crate::ledger::gate;
use crate::ledger::series::Series;
use crate::report::series::{self, describe, heading, summary};
use crate::run::Status;
use crate::text::escape::plain;
use crate::text::layout::wrap;
use crate::text::number::count;

/// How many series the text names for each reason that they were not judged.
const MOST_LISTED: usize = 5;
/// A series that passes and has not been measured for longer is listed apart.
const STALE_DAYS: u32 = 7;
const SECONDS_A_DAY: i64 = 86_400;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  benchctl ledger gate --within 2")]
pub(crate) struct Args {
    #[command(flatten)]
    which: trend::Args,
    /// Judge only series measured within this many days of the most recent one [default: all]
    #[arg(long, value_name = "DAYS")]
    within: Option<u32>,
}

pub(crate) fn run(args: &Args, context: &Context) -> Result<Status> {
    let all = args.which.select(context)?;
    ensure!(
        !all.is_empty(),
        "the gate has nothing to judge: {} holds no recorded comparison; check --root, or record one with `benchctl run`",
        plain(&context.workspace.root().to_string_lossy())
    );
    gate::ensure_none_is_ahead(&all, jiff::Timestamp::now())?;
    let mut cases = gate::cases(&all);
    if let Some(device) = &args.which.device {
        // Where the name has no case of its own in a series, the device has been renamed since.
        let is_own = |case: &Series| *case.newest().device == **device;
        let measured: HashSet<_> = cases.iter().filter(|case| is_own(case)).map(Series::id).collect();
        cases.retain(|case| is_own(case) || !measured.contains(&case.id()));
    }
    let second = |series: &Series| series.newest().recorded.as_second();
    let days = args.within.unwrap_or(STALE_DAYS);
    let cutoff = cases.iter().map(second).max().unwrap_or_default() - i64::from(days) * SECONDS_A_DAY;
    let (cases, left_out): (Vec<_>, Vec<_>) =
        cases.into_iter().partition(|case| args.within.is_none() || second(case) >= cutoff);
    let all = gate::judge(cases);
    let (mut judged, mut short, mut stale) = (Vec::new(), Vec::new(), Vec::from_iter(&left_out));
    let mut regressions = Vec::new();
    for one in &all {
        // Time alone clears nothing: a series that regressed stays red though it is no longer measured.
        let list = match one.is_long_enough {
            _ if one.regressions.is_empty() && second(&one.series) < cutoff => &mut stale,
            true => &mut judged,
            false => &mut short,
        };
        list.push(&one.series);
        regressions.extend(one.regressions.iter().map(|regression| (&one.series, regression)));
    }
    let summaries = |list: &[&Series]| list.iter().copied().map(summary).collect::<Vec<_>>();
    let document = json!({
        "passed": regressions.is_empty(),
        "regressions": regressions.iter().map(|(series, regression)| describe(series, regression)).collect::<Vec<_>>(),
        "judged": summaries(&judged),
        "too_short": summaries(&short),
        "stale": summaries(&stale),
    });
    context.console.result(document, || {
        let among = format!("{} series judged", judged.len());
        let mut lines = vec![match regressions.len() {
            0 if judged.is_empty() => "The gate passes, but judged nothing: history is too short.".into(),
            0 => format!("The gate passes: no regression in {among}."),
            found => format!("The gate fails: {} in {among}.", count(found, "regression", "regressions")),
        }];
        for (series, regression) in &regressions {
            lines.extend([
                String::new(),
                wrap("", &heading(series)),
                wrap("  ", &series::regression(series, regression)),
            ]);
        }
        if !regressions.is_empty() {
            lines.push("\nIf a change is meant, `benchctl ledger accept ID REASON` makes it the usual level.".into());
        }
        lines.extend(unjudged(&short, &format!("history is too short ({FEWEST} earlier entries are needed)")));
        lines.extend(unjudged(&stale, &format!("not measured within {}", count(days, "day", "days"))));
        lines.join("\n")
    })?;
    Ok(if regressions.is_empty() { Status::Done } else { Status::CheckFailed })
}

fn unjudged(list: &[&Series], why: &str) -> Option<String> {
    let mut lines = vec![format!("\n{} series not judged: {why}.", list.len())];
    lines.extend(list.iter().take(MOST_LISTED).map(|series| wrap("  ", &heading(series))));
    lines.extend((list.len() > MOST_LISTED).then(|| "  and more, which --json lists".into()));
    (!list.is_empty()).then(|| lines.join("\n"))
}
