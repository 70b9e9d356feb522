//! A plugin's file: `plugins/NAME.toml` in the workspace.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::document;
use crate::text::unknown;
use crate::wire::Plugin;

const ABIS: [&str; 2] = ["arm64-v8a", "x86_64"];

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Written {
    command: Option<Vec<String>>,
    formats: Vec<String>,
    #[serde(default)]
    android: BTreeMap<String, String>,
}

/// The names and files of the plugins in `folder`.
pub(crate) fn all(folder: &Path) -> BTreeMap<String, PathBuf> {
    let paths = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let files = paths.filter(|path| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")));
    files.map(|path| (path.file_stem().unwrap_or_default().to_string_lossy().into_owned(), path)).collect()
}

pub(crate) fn find(name: &str, folder: &Path) -> Result<Plugin> {
    let all = all(folder);
    let path = all.get(name).with_context(|| match all.is_empty() {
        true => {
            format!("there is no plugin `{name}`; describe it in {}", folder.join(format!("{name}.toml")).display())
        }
        false => unknown("plugin", name, &Vec::from_iter(all.keys())),
    })?;
    let (Written { command, formats, android }, top) =
        document::parse(&document::load(path)?, Some(&path.display().to_string()))?;
    let (command, folder) = (command.unwrap_or_default(), std::path::absolute(folder)?);
    top.key("command").ensure(
        !command.is_empty() || !android.is_empty(),
        "a plugin needs `command`: a list of words, such as [\"python3\", \"run.py\"]",
    )?;
    let formats = Vec::from_iter(
        formats.iter().map(|format| format!(".{}", format.trim().trim_start_matches(['*', '.']).to_lowercase())),
    );
    top.key("formats").ensure(
        !formats.is_empty() && !formats.contains(&".".into()),
        "`formats` lists the endings of its files, such as [\".pte\"]",
    )?;
    for abi in android.keys() {
        top.key("android").key(abi).name().ensure(ABIS.contains(&abi.as_str()), unknown("ABI", abi, &ABIS))?;
    }
    let android = android.into_iter().map(|(abi, path)| (abi, folder.join(path))).collect();
    Ok(Plugin { name: name.to_owned(), command, folder, formats, android })
}
