//! What a pass is for each kind of program, written once for every runtime.

mod cache;
mod decode;
mod graph;
mod single;
mod sliced;
mod steps;
mod stream;

use anyhow::{Context, Result, bail};

use super::Loaded;
use super::session::Session;
use crate::wire::{JobArm, Program};
pub(crate) use decode::Decoder;
use graph::Graph;
pub(crate) use steps::{Logits, Steps};

/// The arm's program, over one session for each of its graphs.
pub(crate) fn start<S: Session>(arm: &JobArm, sessions: Vec<S>) -> Result<Box<dyn Loaded>> {
    let mut graphs: Vec<_> = sessions.into_iter().zip(&arm.graphs).map(|(one, wired)| Graph::new(one, wired)).collect();
    let mut only = || graphs.pop().context("the arm has no graph");
    Ok(match &arm.program {
        Program::Kernel(_) => bail!("the backend `{}` cannot run a WGSL kernel", arm.backend),
        Program::Single => Box::new(single::Single::new(only()?)),
        Program::Decode(program) => {
            Box::new(Decoder::new(cache::Cached::new(graphs, (**program).clone())?, program.rules.clone()))
        }
        Program::Sliced { outputs } => Box::new(sliced::Sliced::new(graphs, outputs.clone())),
        Program::Stream(program) => Box::new(stream::Streamer::new(only()?, program.clone())),
    })
}
