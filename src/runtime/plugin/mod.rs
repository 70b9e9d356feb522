//! Plugins, on the host. Only a plugin can read its files, so it is started once to tell their signature.

mod check;
mod file;
mod start;

use anyhow::Result;

use super::file::{ModelFile, Stamp};
use super::interface::{FileRequest, Runtime};
use crate::assets::Store;
use crate::onnx::Quantization;
use crate::signature::Signature;
use crate::text::without_paths;
use crate::wire::{Backend, Engine, Program, Wanted};
pub(crate) use check::check;
pub(crate) use file::{all, find};
use start::{signature, start};

/// A note goes into the entry.
const LONGEST_NOTE: usize = 500;

pub(crate) struct Plugins;

impl Runtime for Plugins {
    fn read(&self, file: &FileRequest, store: &Store) -> Result<Result<ModelFile>> {
        let read = || {
            let mut read = ModelFile::new(vec![Stamp::of(file.path)?], Signature::default(), store)?;
            match file.wanted {
                Wanted::Plugin(plugin, options) if !plugin.command.is_empty() => {
                    let mut process = start(plugin, file.timeout, file.progress)?;
                    let greeting = process.hello()?;
                    let load = process.load(&read.path, file.options.threads, options)?;
                    (read.signature, read.note) = (
                        signature(&load),
                        load.note.map(|note| without_paths(&note).chars().take(LONGEST_NOTE).collect()),
                    );
                    read.signature.vocabulary = greeting.decodes.then(|| process.vocabulary()).transpose()?;
                }
                _ => read.is_like_baseline = true,
            }
            Ok(read)
        };
        let read = read();
        file.progress.check().map(|()| read)
    }

    fn reference(&self, backend: &'static Backend) -> &'static Backend {
        backend
    }

    fn engine(&self, wanted: &Wanted, _: &Store) -> Result<Option<Engine>> {
        let Wanted::Plugin(plugin, options) = wanted else { return Ok(None) };
        let (command, folder, options) = (plugin.command.clone(), plugin.folder.clone(), options.clone());
        Ok((!command.is_empty()).then_some(Engine::Plugin { command, folder, options }))
    }

    fn refusal(&self, _: &Backend, _: Option<Quantization>, program: &Program) -> Option<String> {
        match program {
            Program::Single => None,
            Program::Decode(decode) if decode.is_own() => None,
            _ => Some(
                "a plugin cannot run a stream, and runs a language model only if its `hello` says that it `decodes`"
                    .into(),
            ),
        }
    }
}
