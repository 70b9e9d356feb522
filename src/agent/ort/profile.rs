//! Runs an arm under ONNX Runtime's profiler, for a bounded number of runs.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::{fmt, fs};

use anyhow::{Context, Result, ensure};
use ort::session::Session;
use ort::session::builder::SessionBuilder;

use super::error::plain;
use super::events::{self, Run};
use crate::agent::{Loaded, Profiled, Profiling};
use crate::wire::{DOWNLOAD, JobArm, Profile, Program, UPLOAD};

/// Enough to take a merged decoder through both of its branches.
const WARM_UP_RUNS: usize = 2;

/// Each node writes about a kilobyte in each run, so a graph's later runs go unrecorded.
const RECORDED_RUNS: usize = 14;

/// Only a `Loop` of very many turns writes more.
const MOST_BYTES: u64 = 256 << 20;

const SAVED_GRAPH: &str = "graph.onnx";

/// Watches one graph's session, which writes its files in a folder of their own.
pub(crate) struct Trace {
    folder: PathBuf,
    /// Whether to save the graph as the runtime has rewritten it, in place of recording its runs.
    saves: bool,
    warming: AtomicBool,
    runs: AtomicUsize,
}

/// Ends the warm-up pass of a loop early, which would else use up the recorded runs.
#[derive(Debug)]
struct WarmedUp;

impl fmt::Display for WarmedUp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the warm-up is over")
    }
}

impl std::error::Error for WarmedUp {}

impl Trace {
    fn for_each_graph(arm: &JobArm, parent: &Path, saves: bool) -> Result<Vec<Arc<Self>>> {
        let trace = |graph| {
            let folder = parent.join(format!("{}-{graph}", if saves { "graph" } else { "runs" }));
            fs::create_dir_all(&folder).context("cannot make a temporary folder")?;
            Ok(Arc::new(Self { folder, saves, warming: true.into(), runs: 0.into() }))
        };
        (0..arm.graphs.len()).map(trace).collect()
    }

    pub(crate) fn configure(&self, builder: SessionBuilder) -> Result<SessionBuilder> {
        if !self.saves {
            return builder.with_profiling(self.folder.join("profile")).map_err(plain);
        }
        // The weights go to a file that is never read.
        let builder = builder.with_config_entry("session.optimized_model_external_initializers_file_name", "weights");
        builder.map_err(plain)?.with_optimized_model_path(self.folder.join(SAVED_GRAPH)).map_err(plain)
    }

    pub(crate) fn before_run(&self, session: &mut Session) -> Result<()> {
        let runs = self.runs.load(Relaxed);
        if runs == WARM_UP_RUNS && self.warming.load(Relaxed) {
            return Err(WarmedUp.into());
        }
        if runs == RECORDED_RUNS {
            session.end_profiling().map_err(plain)?;
        }
        self.runs.store(runs + 1, Relaxed);
        Ok(())
    }

    /// The session writes its profile when it is dropped, if it has not yet.
    fn recorded(&self) -> Result<Vec<Run>> {
        let file = fs::read_dir(&self.folder)?.next().context("the runtime wrote no profile")??;
        ensure!(file.metadata()?.len() <= MOST_BYTES, "the runtime's profile is over {} MiB", MOST_BYTES >> 20);
        let runs = events::runs(&fs::read(file.path())?)?;
        ensure!(runs.len() == self.runs.load(Relaxed).min(RECORDED_RUNS), "the runtime's profile lacks some runs");
        Ok(runs)
    }
}

/// Loads the arm with one trace for each of its graphs.
type Load<'a> = &'a mut dyn FnMut(&[Arc<Trace>]) -> Result<Box<dyn Loaded>>;

pub(crate) fn take(load: Load, arm: &JobArm, asked: &Profiling) -> Result<Profiled> {
    let folder = asked.scratch.join(format!("benchctl-profile-{}", std::process::id()));
    let profiled = take_in(&folder, load, arm, asked);
    // Whatever stays goes with the job's folder.
    let _ = fs::remove_dir_all(&folder);
    profiled
}

fn take_in(folder: &Path, load: Load, arm: &JobArm, asked: &Profiling) -> Result<Profiled> {
    let traces = Trace::for_each_graph(arm, folder, false)?;
    let start = std::time::Instant::now();
    let mut loaded = load(&traces)?;
    loaded.feed(asked.input)?;
    (asked.begin)();
    loaded.pass().or_else(|error| if error.is::<WarmedUp>() { Ok(()) } else { Err(error) })?;
    let cold: Vec<_> = traces.iter().map(|trace| trace.runs.load(Relaxed)).collect();
    traces.iter().for_each(|trace| trace.warming.store(false, Relaxed));
    for _ in 0..asked.passes {
        (asked.begin)();
        loaded.pass()?;
    }
    let ns = start.elapsed().as_nanos() as u64;
    (asked.begin)();
    drop(loaded);

    let per_pass = |graph: usize| (traces[graph].runs.load(Relaxed) - cold[graph]) / asked.passes.max(1) as usize;
    let (mut profile, mut copies_both_ways) = (Profile::default(), false);
    for (graph, trace) in traces.iter().enumerate() {
        let runs = trace.recorded()?;
        events::place(&runs, &mut profile);
        let has = |operator| runs.iter().flatten().any(|call| call.operator == operator);
        copies_both_ways |= has(DOWNLOAD) && has(UPLOAD);
        // A decoder that serves both stages does other work in the first step of each window.
        let firsts = match &arm.program {
            Program::Decode(decode) if decode.first.graph == graph && decode.later.graph == graph => {
                decode.encoder.map_or(1, per_pass)
            }
            _ => 0,
        };
        let warm = runs.get(cold[graph]..).unwrap_or_default();
        let (first, later) = warm.split_at(firsts.min(1).min(warm.len()));
        events::spend(first, firsts, &mut profile);
        events::spend(later, per_pass(graph).saturating_sub(firsts), &mut profile);
    }
    let graphs = if copies_both_ways { rewritten(folder, load, arm)? } else { Vec::new() };
    Ok(Profiled { profile, graphs, ns })
}

/// A profile has no edges, so it cannot tell a copy in mid-graph from one at an edge. These graphs can.
fn rewritten(folder: &Path, load: Load, arm: &JobArm) -> Result<Vec<Vec<u8>>> {
    let traces = Trace::for_each_graph(arm, folder, true)?;
    load(&traces)?;
    traces.iter().map(|trace| fs::read(trace.folder.join(SAVED_GRAPH)).context("the runtime saved no graph")).collect()
}
