//! A night's folder, `reports/runs/<night>/`: what the night was asked to do, and the lock of whoever is doing it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::files::{self, Claim};
use crate::report::morning::Unit;
use crate::report::result::PAGE;
use crate::run::folder::{RunFolder, new_run_name};
use crate::workspace::Workspace;

const FILE: &str = "night.json";
/// What its units rest on.
pub(super) const BASIS_FILE: &str = "basis.json";
const LOCK: &str = ".lock";
/// In the folder of a night that runs on Temporal, the file that holds its workflow's id.
pub const WORKFLOW_FILE: &str = "workflow-id";
const FORMAT: u32 = 1;

/// What was done is not kept here: the ledger alone says that, so the two cannot disagree after a crash.
#[derive(Debug, Serialize, Deserialize)]
pub struct Night {
    format: u32,
    /// The `run` of its entries.
    pub name: String,
    pub started: Timestamp,
    pub seed: u64,
    /// As seen from the workspace's root.
    pub plans: Vec<String>,
    pub devices: Vec<String>,
    #[serde(skip)]
    folder: PathBuf,
    /// The system lets go of it when the process ends, however it ends.
    #[serde(skip)]
    lock: Option<File>,
}

impl Night {
    pub fn begin(workspace: &Workspace, seed: u64, plans: Vec<String>, devices: Vec<String>) -> Result<Self> {
        Self::named(workspace, &new_run_name(Timestamp::now()), seed, plans, devices)
    }

    /// Fails now, and not in the morning, if the workspace cannot be written.
    pub fn named(
        workspace: &Workspace,
        name: &str,
        seed: u64,
        plans: Vec<String>,
        devices: Vec<String>,
    ) -> Result<Self> {
        let folder = RunFolder::create(workspace, name)?.path().to_owned();
        files::create_folder(&folder)?;
        let (name, started) = (name.to_owned(), Timestamp::now());
        let night = Self { format: FORMAT, name, started, seed, plans, devices, folder, lock: None }.locked()?;
        files::replace(&night.folder.join(FILE), serde_json::to_string_pretty(&night)?.as_bytes())?;
        Ok(night)
    }

    /// The newest night that had these plans and these devices. An empty list matches any.
    pub fn resume(workspace: &Workspace, plans: &[String], devices: &[String]) -> Result<Option<Self>> {
        let matches = |wanted: &[String], had: &[String]| {
            wanted.is_empty() || (wanted.len() == had.len() && wanted.iter().all(|name| had.contains(name)))
        };
        for night in newest_first(workspace) {
            let night = night?;
            if matches(plans, &night.plans) && matches(devices, &night.devices) {
                return night.locked().map(Some);
            }
        }
        Ok(None)
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    fn read(folder: PathBuf) -> Result<Self> {
        let path = folder.join(FILE);
        let read = || -> Result<Self> { Ok(serde_json::from_slice(&fs::read(&path)?)?) };
        let night = read().with_context(|| format!("cannot read {}", path.display()))?;
        ensure!(night.format <= FORMAT, "{} was written by a newer benchctl", path.display());
        Ok(Self { folder, ..night })
    }

    fn locked(self) -> Result<Self> {
        let path = self.folder.join(LOCK);
        let lock = files::try_lock(&path).map_err(|error| files::write_error(&path, error))?;
        ensure!(lock.is_some(), "the night {} is still running in another process", self.name);
        Ok(Self { lock, ..self })
    }
}

/// Those that cannot be read come last.
fn newest_first(workspace: &Workspace) -> Vec<Result<Night>> {
    let folders = fs::read_dir(workspace.runs()).into_iter().flatten().flatten().map(|item| item.path());
    let mut nights: Vec<_> = folders.filter(|folder| folder.join(FILE).is_file()).map(Night::read).collect();
    // A night's folder that was copied or renamed is the user's.
    nights.retain(|night| night.as_ref().map_or(true, |night| night.folder.ends_with(&night.name)));
    nights.sort_by_key(|night| std::cmp::Reverse(night.as_ref().ok().map(|night| night.started)));
    nights
}

/// Deletes the folders of all but the newest `keep` nights, unless they are still running. Entries, and the folders
/// of `run` and `compare`, are never touched, and neither is a file that somebody else put in a night's folder.
pub fn prune(workspace: &Workspace, keep: usize) -> Result<()> {
    for Night { folder, lock, .. } in newest_first(workspace).into_iter().flatten().skip(keep).flat_map(Night::locked) {
        // Windows cannot delete a file that is open.
        drop(lock);
        clear(&folder, true).with_context(|| format!("cannot delete the old night {}", folder.display()))?;
    }
    Ok(())
}

/// Whether a night writes such a file, in its own folder or in a unit's.
fn is_written(path: &Path) -> bool {
    const NAMES: [&str; 9] =
        [FILE, LOCK, WORKFLOW_FILE, BASIS_FILE, "morning.md", "morning.html", PAGE, "summary.md", "agent.log"];
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    // The samples, the inputs, and each task's listing.
    let is_table = name.strip_suffix(".csv").is_some_and(|stem| stem.bytes().all(|byte| byte.is_ascii_lowercase()))
        && files::opening(path).is_ok_and(|opening| opening.starts_with(b"model,"));
    is_table || NAMES.contains(&&*name) || name.starts_with(".benchctl-")
}

/// Deletes what a night wrote in a folder, and the folder if that was all.
fn clear(folder: &Path, has_units: bool) -> Result<()> {
    for item in fs::read_dir(folder)? {
        let item = item?;
        let path = item.path();
        if item.file_type()?.is_dir() {
            if has_units && Unit::is_folder(&item.file_name().to_string_lossy()) {
                clear(&path, false)?;
            }
        } else if is_written(&path) && files::ensure_replaceable(&path, Claim::Written(&is_written), &[]).is_ok() {
            fs::remove_file(&path)?;
        }
    }
    if fs::read_dir(folder)?.next().is_none() {
        fs::remove_dir(folder)?;
    }
    Ok(())
}
