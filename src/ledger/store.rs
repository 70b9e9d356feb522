//! The entries' files: each written once, and checked whenever it is read.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use jiff::Timestamp;

use super::{Body, Damage, Damaged, Entry, EntryId, Harm};
use crate::files::{self, Stamp};
use crate::workspace::Workspace;

/// Thousands of times an ordinary entry, and still read at once.
const MOST_BYTES: usize = 16 << 20;
/// Room for an ordinary entry, so that it is read in one call.
const USUAL_BYTES: usize = 16 << 10;
/// Entries lie one folder down. Looking a little deeper finds moved ones, and ends any loop of links.
const MOST_DEPTH: usize = 4;

pub struct Ledger {
    root: PathBuf,
    folder: PathBuf,
}

impl Ledger {
    pub fn new(workspace: &Workspace) -> Self {
        Self { root: workspace.root().to_owned(), folder: workspace.entries() }
    }

    /// Writes an entry whole or not at all. The same body at the same time is the same entry. Of a measurement, only
    /// what is fit to publish is written.
    pub fn append(&self, mut body: Body, at: Timestamp) -> Result<Entry> {
        if let Body::Measurement(measurement) = &mut body {
            **measurement = measurement.published(&self.root);
        }
        let text = Entry::encode(&body, at)?;
        ensure!(text.len() <= MOST_BYTES, "cannot record it: it is over {} MiB", MOST_BYTES >> 20);
        // An entry stays for ever, so one that could not be read back must never be written.
        let entry = Entry::decode(text.as_bytes())
            .map_err(|damage| anyhow!("cannot record it: it would not read back ({})", damage.message))?;
        if !files::create_new(&self.path_of(&entry.id, entry.recorded), text.as_bytes())? {
            ensure!(self.get(&entry.id, entry.recorded)? == entry, "another entry has the id §{}; run again", entry.id);
        }
        Ok(entry)
    }

    /// Copies one of another ledger's entries, byte for byte.
    pub(crate) fn adopt(&self, from: &Ledger, id: &EntryId, recorded: Timestamp) -> Result<()> {
        let path = from.path_of(id, recorded);
        let bytes = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        files::create_new(&self.path_of(id, recorded), &bytes).map(drop)
    }

    pub fn get(&self, id: &EntryId, recorded: Timestamp) -> Result<Entry> {
        Ok(self.read(&self.path_of(id, recorded)).map_err(|damage| Damaged(vec![damage]))?.0)
    }

    pub(super) fn path_of(&self, id: &EntryId, recorded: Timestamp) -> PathBuf {
        self.folder.join(month(recorded)).join(format!("{id}.json"))
    }

    pub(super) fn read(&self, path: &Path) -> Result<(Entry, Stamp), Damage> {
        let checked = || {
            let mut bytes = Vec::with_capacity(USUAL_BYTES);
            let read = File::open(path).and_then(|file| {
                Ok((Stamp::from(file.metadata()?), file.take(MOST_BYTES as u64 + 1).read_to_end(&mut bytes)?))
            });
            let (stamp, length) =
                read.map_err(|error| Damage::new(Harm::Corrupt, format!("it cannot be read ({error})")))?;
            if length > MOST_BYTES {
                return Err(Damage::new(
                    Harm::Corrupt,
                    format!("it is over {} MiB, which no entry is", MOST_BYTES >> 20),
                ));
            }
            let entry = Entry::decode(&bytes)?;
            let home = self.path_of(&entry.id, entry.recorded);
            if path.as_os_str() != home.as_os_str() {
                let why = format!("it was renamed or copied: §{} belongs at {} only", entry.id, home.display());
                return Err(Damage { id: entry.id.to_string(), ..Damage::new(Harm::Renamed, why) });
            }
            Ok((entry, stamp))
        };
        checked().map_err(|Damage { kind, id, message }| Damage {
            kind,
            id: if id.is_empty() { stem(path) } else { id },
            message: format!("cannot use the entry {}: {message}", path.display()),
        })
    }

    /// Every file that is or was an entry, by name.
    pub(super) fn files(&self) -> Result<Vec<PathBuf>> {
        let mut found = Vec::new();
        collect(&self.folder, MOST_DEPTH, &mut found)?;
        found.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
        Ok(found)
    }
}

/// The folder that an entry of this time lies in, and the name of its monthly page.
pub fn month(recorded: Timestamp) -> String {
    recorded.strftime("%Y-%m").to_string()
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
        let (path, kind) = (item.path(), item.file_type().with_context(unreadable)?);
        let is_json = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
        if kind.is_dir() || (kind.is_symlink() && path.is_dir()) {
            collect(&path, depth - 1, found)?;
        } else if is_json || EntryId::is_well_formed(&stem(&path)) {
            found.push(path);
        }
    }
    Ok(())
}

/// A file's name up to its first dot.
pub(super) fn stem(path: &Path) -> String {
    path.file_prefix().unwrap_or_default().to_string_lossy().into_owned()
}
