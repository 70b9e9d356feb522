//! The files on a phone, kept by content so that each is pushed once, within a limit.
//! Inputs stay for one run only: `hold.sh` removes them.

use super::session::HOME;
use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{Cursor, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::assets::Store;
use crate::device::adb::{Adb, quote};
use crate::wire::{Hash, Job};

/// Left free for the job's outputs, and for the phone's own sake.
const RESERVE: u64 = 64 << 20;

/// Free space is asked for again after this many bytes; other programs use it too.
const RECHECK: u64 = 16 << 20;

/// Names in one command, which adb keeps short.
const NAMES_A_COMMAND: usize = 40;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
struct Item {
    bytes: u64,
    /// When it was last used, in the phone's seconds.
    used: u64,
}

/// An item is named by its hash: an input is one file, and a program or model is a folder of files.
/// It is pushed under another name and then renamed, so one that exists is whole.
pub(crate) struct Cache {
    adb: Adb,
    store: Store,
    limit: u64,
    folder: String,
    items: HashMap<String, Item>,
    /// What must not be evicted: all folders that this run has used, and its staged inputs.
    folders: HashSet<String>,
    inputs: HashSet<String>,
    /// Bytes that may be pushed without asking for the free space.
    allowance: u64,
}

impl Cache {
    pub(crate) fn open(adb: Adb, store: Store, limit: u64, folder: String) -> Result<Self> {
        let listing = adb.run(&format!(
            "mkdir -p {0} && cd {0} && rm -rf *.part && find . -type f -exec stat -c '%s %Y %n' {{}} +",
            quote(&folder)
        ))?;
        Ok(Self {
            adb,
            store,
            limit,
            folder,
            items: parse_listing(&listing),
            folders: HashSet::new(),
            inputs: HashSet::new(),
            allowance: 0,
        })
    }

    pub(crate) fn put_input(&mut self, bytes: Vec<u8>) -> Result<Hash> {
        let (hash, size) = (Hash::of(&bytes), bytes.len() as u64);
        self.inputs.insert(hash.to_string());
        if !self.items.contains_key(hash.as_str()) {
            self.make_room(size)?;
            self.push(Cursor::new(bytes), size, &format!("{}/{hash}.part", self.folder), None)?;
            self.commit(hash.as_str(), size)?;
        }
        Ok(hash)
    }

    pub(crate) fn release_inputs(&mut self) {
        self.inputs.clear();
    }

    /// Puts the job in `folder`, with the files of the arms that it runs. Gives each file's path there and here.
    pub(crate) fn put_job(&mut self, job: &mut Job, folder: &str) -> Result<Vec<(String, PathBuf)>> {
        let mut renamed = Vec::new();
        for graph in job.used_arms().flat_map(|arm| &mut arm.graphs).filter(|graph| graph.built_in.is_none()) {
            let remote = self.put(&graph.path, &remote_name(&graph.path), &graph.external)?;
            renamed.push((remote.clone(), std::mem::replace(&mut graph.path, remote.into())));
        }
        let bytes = serde_json::to_vec(job)?;
        let size = bytes.len() as u64;
        self.push(Cursor::new(bytes), size, &format!("{folder}/{}", Job::FILE), None)?;
        Ok(renamed)
    }

    /// Puts a file on the phone as `name`, with the files that lie `beside` it, and gives its path there.
    pub(crate) fn put(&mut self, path: &Path, name: &str, beside: &[String]) -> Result<String> {
        let mut files = vec![(path.to_owned(), name)];
        files.extend(beside.iter().map(|name| (path.with_file_name(name), name.as_str())));
        let (mut hashes, mut sizes) = (Vec::new(), Vec::new());
        for (path, name) in &files {
            hashes.extend([self.store.hash(path)?, Hash::of(name.as_bytes())]);
            sizes.push(path.metadata().with_context(|| format!("cannot read {}", path.display()))?.len());
        }
        let key = Hash::combine(&hashes).to_string();
        let (is_new_to_run, home) = (self.folders.insert(key.clone()), format!("{}/{key}", self.folder));
        if !self.items.contains_key(&key) {
            self.make_room(sizes.iter().sum())?;
            for ((path, name), &size) in files.iter().zip(&sizes) {
                let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
                let shown = path.file_name().unwrap_or_default().to_string_lossy();
                self.push(file, size, &format!("{home}.part/{name}"), Some(&shown))?;
            }
            self.commit(&key, sizes.iter().sum())?;
        } else if is_new_to_run {
            self.adb.run(&format!("touch {}", quote(&format!("{home}/{name}"))))?;
        }
        Ok(format!("{home}/{name}"))
    }

    fn push(&self, content: impl Read + Send + 'static, size: u64, remote: &str, shown: Option<&str>) -> Result<()> {
        // adbd may not make a push's folders, nor write in an app's. So it writes here, and the shell moves the file on.
        let passing = format!("{HOME}/passing");
        let pushed = self.adb.push(content, &passing, shown.map(|name| (name, size)));
        let (folder, remote) = (quote(remote.rsplit_once('/').unwrap_or_default().0), quote(remote));
        // Shared storage does not take the owner and mode that `mv` would give a file.
        let transfer = if self.folder.starts_with(HOME) { "mv" } else { "cp" };
        // A pushed file gets the time that the sender states, which would make it look unused.
        let command = format!(
            "mkdir -p {folder} && {transfer} {passing} {remote} && touch {remote} && stat -c %s {remote}; rm -f {passing}"
        );
        let arrived = self.adb.try_run(&command)?.stdout;
        if pushed.is_err() || arrived.trim() != size.to_string() {
            ensure!(self.free()? > RESERVE, "its storage is full; free some space on it");
        }
        pushed.context("cannot push a file to it")?;
        ensure!(arrived.trim() == size.to_string(), "a file arrived on it cut short");
        Ok(())
    }

    fn commit(&mut self, key: &str, bytes: u64) -> Result<()> {
        self.adb.run(&format!("cd {} && rm -rf {key} && mv {key}.part {key}", quote(&self.folder)))?;
        self.items.insert(key.to_owned(), Item { bytes, used: u64::MAX });
        Ok(())
    }

    fn free(&self) -> Result<u64> {
        let said = self.adb.run(&format!("stat -f -c '%a %S' {}", quote(&self.folder)))?;
        let numbers = said.split_whitespace().map(|word| word.parse::<u64>().ok());
        numbers.product::<Option<u64>>().with_context(|| format!("cannot read its free space from `{}`", said.trim()))
    }

    /// Evicts what was used longest ago until `bytes` more fit the limit and the storage. What this
    /// run needs is kept even over the limit.
    fn make_room(&mut self, bytes: u64) -> Result<()> {
        let free = if bytes > self.allowance { Some(self.free()?) } else { None };
        let held: u64 = self.items.values().map(|item| item.bytes).sum();
        let short = free.map_or(0, |free| (bytes + RESERVE).saturating_sub(free));
        let spare = self.items.iter().filter(|(key, _)| !self.folders.contains(*key) && !self.inputs.contains(*key));
        let (evicted, freed) = oldest(spare, short.max((held + bytes).saturating_sub(self.limit)));
        let megabytes = |bytes: u64| bytes.div_ceil(1_000_000);
        ensure!(
            freed >= short,
            "its storage is full: {} MB must be pushed and {} MB kept spare, but {} MB are free; free some space on it",
            megabytes(bytes),
            megabytes(RESERVE),
            megabytes(free.unwrap_or(0) + freed)
        );
        for keys in evicted.chunks(NAMES_A_COMMAND) {
            let names: Vec<String> = keys.iter().map(|key| quote(key)).collect();
            self.adb.run(&format!("cd {} && rm -rf -- {}", quote(&self.folder), names.join(" ")))?;
            keys.iter().for_each(|key| _ = self.items.remove(key));
        }
        self.allowance = if free.is_some() { RECHECK } else { self.allowance - bytes };
        Ok(())
    }
}

/// The least recently used items that together hold `bytes`, as far as they do, and what they hold.
fn oldest<'a>(items: impl Iterator<Item = (&'a String, &'a Item)>, bytes: u64) -> (Vec<String>, u64) {
    let mut items: Vec<_> = items.take(if bytes == 0 { 0 } else { usize::MAX }).collect();
    items.sort_by_key(|(key, item)| (item.used, *key));
    let (mut keys, mut freed) = (Vec::new(), 0);
    for (key, item) in items {
        if freed < bytes {
            keys.push(key.clone());
            freed += item.bytes;
        }
    }
    (keys, freed)
}

/// From lines of size, time and path.
fn parse_listing(listing: &str) -> HashMap<String, Item> {
    let file = |line: &str| {
        let mut words = line.splitn(3, ' ');
        let (bytes, used) = (words.next()?.parse::<u64>().ok()?, words.next()?.parse::<u64>().ok()?);
        let key = words.next()?.strip_prefix("./")?.split('/').next()?;
        Some((Hash::try_from(key.to_owned()).ok()?.to_string(), bytes, used))
    };
    let mut items = HashMap::<String, Item>::new();
    for (key, bytes, used) in listing.lines().filter_map(file) {
        let item = items.entry(key).or_default();
        *item = Item { bytes: item.bytes + bytes, used: item.used.max(used) };
    }
    items
}

/// On a phone a model has a plain name, so the host puts the user's back into what the runtime says.
fn remote_name(path: &Path) -> String {
    let extension = path
        .extension()
        .and_then(|extension| extension.to_str())
        .filter(|text| text.chars().all(char::is_alphanumeric));
    format!("benchctl-model.{}", extension.unwrap_or("onnx"))
}
