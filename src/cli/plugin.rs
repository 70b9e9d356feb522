//! `benchctl plugin`

use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::json;

use super::context::Context;
use crate::assets::{Source, Store};
use crate::run::Status;
use crate::runtime::plugin;
use crate::text::escape::plain;
use crate::text::layout::wrap;
use crate::wire::backend::PLUGIN;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  benchctl plugin check executorch model.pte")]
pub(crate) struct Args {
    #[command(subcommand)]
    what: What,
}

#[derive(clap::Subcommand)]
enum What {
    /// Try a plugin against the protocol, and name what it gets wrong
    #[command(after_help = "Example:\n  benchctl plugin check executorch model.pte")]
    Check {
        /// The plugin whose file is plugins/NAME.toml
        name: String,
        /// A model that it can load
        model: String,
        /// The longest wait for each reply
        #[arg(long, value_name = "TIME", default_value = "30s")]
        timeout: humantime::Duration,
    },
}

pub(crate) fn run(Args { what: What::Check { name, model, timeout } }: Args, context: &Context) -> Result<Status> {
    let (store, name) = (Store::new(context.progress.clone())?, name.trim_start_matches(PLUGIN));
    let plugin = plugin::find(name, &context.workspace.plugins())?;
    ensure!(!plugin.command.is_empty(), "the plugin `{name}` has no `command` for this machine");
    let model = std::path::absolute(store.fetch(&Source::parse(&model, Path::new(""))?)?)?;
    let tried = plugin::check(&plugin, &model, *timeout, store.scratch()?.path(), &context.progress)?;

    let is_right = tried.iter().all(|(_, fault)| fault.is_none());
    let checks = Vec::from_iter(
        tried.iter().map(|(what, fault)| json!({ "check": what, "holds": fault.is_none(), "error": fault })),
    );
    context.console.result(json!({ "plugin": name, "checks": checks }), || {
        let line = |(what, fault): &(&str, Option<String>)| match fault {
            Some(fault) => wrap("  FAILS  ", &plain(&format!("{what}: {fault}"))),
            None => format!("  holds  {what}"),
        };
        let verdict = if is_right { "follows" } else { "does not follow" };
        format!(
            "{}\nThe plugin `{}` {verdict} the protocol.",
            Vec::from_iter(tried.iter().map(line)).join("\n"),
            plain(name)
        )
    })?;
    Ok(if is_right { Status::Done } else { Status::CheckFailed })
}
