//! The entries' files: each written once, and checked whenever it is read.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use jiff::Timestamp;

use super::entry::RESTORE;
use super::{Body, Entry, EntryId};
use crate::files;
use crate::workspace::Workspace;

/// Thousands of times an ordinary entry, and still read at once.
const MOST_BYTES: usize = 16 << 20;
/// Entries lie one folder down. Looking a little deeper finds moved ones, and ends any loop of links.
const MOST_DEPTH: usize = 4;
/// How many ids an ambiguous search lists.
const MOST_LISTED: usize = 5;

pub struct Ledger {
    folder: PathBuf,
}

impl Ledger {
    pub fn new(workspace: &Workspace) -> Self {
        Self { folder: workspace.entries() }
    }

    /// Writes an entry whole or not at all. The same body at the same time is the same entry.
    pub fn append(&self, body: Body, at: Timestamp) -> Result<Entry> {
        let text = Entry::encode(&body, at)?;
        ensure!(text.len() <= MOST_BYTES, "cannot record the result: it is over {} MiB", MOST_BYTES >> 20);
        // An entry stays for ever, so one that could not be read back must never be written.
        let entry = Entry::decode(text.as_bytes())
            .map_err(|error| anyhow!("cannot record the result: it would not read back ({})", error.root_cause()))?;
        let path = self.path_of(&entry);
        if !files::create_new(&path, text.as_bytes())? {
            ensure!(self.read(&path)? == entry, "another entry has the id §{}; run again", entry.id);
        }
        Ok(entry)
    }

    /// Every entry, oldest first. One that cannot be trusted is an error.
    pub fn entries(&self) -> Result<Vec<Entry>> {
        let mut entries = self.files()?.iter().map(|path| self.read(path)).collect::<Result<Vec<_>>>()?;
        entries.sort_unstable_by(|a, b| (a.recorded, &a.id).cmp(&(b.recorded, &b.id)));
        Ok(entries)
    }

    /// What `keep` makes of each measurement that is not retracted, oldest first.
    pub fn standing<T: Send>(&self, keep: impl Fn(&Entry, &super::Measurement) -> Option<T> + Sync) -> Result<Vec<T>> {
        let kept = |entry: &Entry| {
            let Body::Measurement(measurement) = &entry.body;
            keep(entry, measurement)
        };
        Ok(self.entries()?.iter().filter_map(kept).collect())
    }

    /// The one entry whose id holds `part`, which may begin with `§`.
    pub fn find(&self, part: &str) -> Result<Entry> {
        let part = part.trim().trim_start_matches('§').trim_start().to_lowercase();
        ensure!(!part.is_empty(), "the id is empty; `benchctl ledger list` shows the ids");
        let mut found = self.files()?;
        found.retain(|path| stem(path).contains(&part));
        let part = part.escape_debug();
        match &found[..] {
            [path] => self.read(path),
            [] => {
                bail!(
                    "no entry in {} has `{part}` in its id; `benchctl ledger list` shows the ids",
                    self.folder.display()
                )
            }
            all => {
                let ids: Vec<_> = all.iter().take(MOST_LISTED).map(|path| format!("§{}", stem(path))).collect();
                let more = if all.len() > MOST_LISTED { ", …" } else { "" };
                bail!("`{part}` is in the ids of {} entries ({}{more}); give more of the id", all.len(), ids.join(", "))
            }
        }
    }

    fn path_of(&self, entry: &Entry) -> PathBuf {
        self.folder.join(entry.recorded.strftime("%Y-%m").to_string()).join(format!("{}.json", entry.id))
    }

    fn read(&self, path: &Path) -> Result<Entry> {
        let checked = || {
            let mut bytes = Vec::new();
            File::open(path)?.take(MOST_BYTES as u64 + 1).read_to_end(&mut bytes)?;
            ensure!(bytes.len() <= MOST_BYTES, "it is over {} MiB, which no entry is; {RESTORE}", MOST_BYTES >> 20);
            let entry = Entry::decode(&bytes)?;
            let home = self.path_of(&entry);
            ensure!(path == home, "it was renamed or copied: §{} belongs at {} only", entry.id, home.display());
            Ok(entry)
        };
        checked().with_context(|| format!("cannot use the entry {}", path.display()))
    }

    /// Every file that is or was an entry, by name.
    fn files(&self) -> Result<Vec<PathBuf>> {
        let mut found = Vec::new();
        collect(&self.folder, MOST_DEPTH, &mut found)?;
        found.sort_unstable();
        Ok(found)
    }
}

fn collect(folder: &Path, depth: usize, found: &mut Vec<PathBuf>) -> Result<()> {
    let unreadable = || format!("cannot read the ledger's folder {}", folder.display());
    ensure!(depth > 0, "{} is nested too deep to be part of the ledger; move it elsewhere", folder.display());
    let items = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        items => items.with_context(unreadable)?,
    };
    for item in items {
        let item = item.with_context(unreadable)?;
        // Hidden files are entries still being written, or what editors and file managers leave behind.
        if item.file_name().as_encoded_bytes().starts_with(b".") {
            continue;
        }
        let path = item.path();
        let is_json = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
        if path.is_dir() {
            collect(&path, depth - 1, found)?;
        } else if is_json || EntryId::is_well_formed(&stem(&path)) {
            found.push(path);
        }
    }
    Ok(())
}

/// A file's name up to its first dot.
fn stem(path: &Path) -> String {
    path.file_prefix().unwrap_or_default().to_string_lossy().into_owned()
}
