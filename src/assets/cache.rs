//! What benchctl keeps on this machine, and how it is removed. The folder may be one that the user chose and also uses,
//! so a file counts only if benchctl gives files of its kind that very name, in that place.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use regex::Regex;

use crate::files;

/// Beyond this, quantized copies make room for a new one.
pub(crate) const MOST_COPY_BYTES: u64 = 10_000_000_000;

/// A run that is still going may need whatever was used within this time.
pub(crate) const MAY_BE_IN_USE: Duration = Duration::from_secs(24 * 3600);

/// In a folder of Python packages: the paths of the files that were installed, one a line.
const MANIFEST: &str = "installed-by-benchctl.txt";

/// A file that shows that benchctl made a temporary folder.
pub(crate) const OWN_FOLDER: &str = "benchctl.lock";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Kind {
    Quantized,
    Trials,
    Slices,
    Kernels,
    Runtimes,
    Quantizer,
    /// Of runs that were killed.
    Scratch,
}

impl Kind {
    /// The folder of the cache that holds its items.
    pub(crate) fn folder(self) -> &'static str {
        match self {
            Self::Quantized => "quantized",
            Self::Trials => "trials",
            Self::Slices => "slices",
            Self::Runtimes => "runtimes",
            Self::Quantizer => "python",
            Self::Kernels | Self::Scratch => "",
        }
    }
}

enum Content {
    /// The item is one file.
    Itself,
    /// A folder, with files of these names.
    Named(Regex),
    /// A folder with a [`MANIFEST`].
    Listed,
    /// A folder that a run made for itself, under a random name and with [`OWN_FOLDER`] in it.
    Everything,
}

/// Each kind, with the names of its items.
static LAYOUT: LazyLock<Vec<(Kind, Regex, Content)>> = LazyLock::new(|| {
    let names = |pattern: &str| {
        Regex::new(&format!("^(?:{})$", pattern.replace("HASH", "[0-9a-f]{64}").replace("SHORT", "[0-9a-f]{12}")))
            .expect("a constant")
    };
    let copy = names(r"model\.onnx(\.data)?|receipt\.json|lock|\.benchctl-\w+\.tmp");
    let library = names(r"(lib)?(onnxruntime|LiteRt|dxcompiler|dxil)[\w.]*\.(so(\.[0-9.]+)?|dylib|dll)");
    vec![
        (Kind::Quantized, names("HASH-[a-z0-9-]+"), Content::Named(copy)),
        (Kind::Trials, names(r"HASH\.json"), Content::Itself),
        (Kind::Slices, names(r"HASH\.onnx(\.data)?"), Content::Itself),
        (Kind::Kernels, names(r"kernel-HASH\.wgsl|empty-SHORT\.onnx"), Content::Itself),
        (
            Kind::Runtimes,
            names(r"(onnxruntime(-ep-webgpu)?|ai-edge-litert)-[0-9.]+-(manylinux|macosx|win)\w+"),
            Content::Named(library),
        ),
        (Kind::Quantizer, names(r"[a-z]+-SHORT-.+"), Content::Listed),
        (Kind::Scratch, names(r"(\.fetch|benchctl-job)-[0-9A-Za-z]{6}"), Content::Everything),
    ]
});

/// One thing that is kept or removed as a whole.
pub(crate) struct Item {
    pub kind: Kind,
    pub path: PathBuf,
    pub bytes: u64,
    pub used: SystemTime,
    files: Vec<PathBuf>,
}

impl Item {
    fn read(kind: Kind, path: PathBuf, content: &Content) -> Option<Self> {
        let is_folder = path.symlink_metadata().ok()?.is_dir();
        let mut files = if is_folder { files_in(&path) } else { vec![path.clone()] };
        let relative = |file: &PathBuf| file.strip_prefix(&path).unwrap_or(file).to_string_lossy().into_owned();
        match (content, is_folder) {
            (Content::Itself, false) => {}
            (Content::Everything, true) if path.join(OWN_FOLDER).is_file() => {}
            (Content::Named(names), true) => files.retain(|file| names.is_match(&relative(file))),
            (Content::Listed, true) => {
                let listed = fs::read_to_string(path.join(MANIFEST)).ok()?;
                let listed = std::collections::HashSet::<&str>::from_iter(listed.lines());
                files.retain(|file| listed.contains(&*relative(file)));
                files.push(path.join(MANIFEST));
            }
            _ => return None,
        }
        files.retain(|file| file.symlink_metadata().is_ok_and(|found| found.is_file()));
        let found = Vec::from_iter(files.iter().filter_map(|file| file.metadata().ok()));
        let used = found.iter().filter_map(|file| file.modified().ok()).max()?;
        Some(Self { kind, bytes: found.iter().map(fs::Metadata::len).sum(), used, files, path })
    }

    pub(crate) fn is_older_than(&self, age: Duration) -> bool {
        self.used.elapsed().unwrap_or_default() >= age
    }

    /// Removes its files, and each of its folders that this leaves empty.
    pub(crate) fn remove(&self) -> Result<()> {
        for file in &self.files {
            match fs::remove_file(file) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                removed => removed.with_context(|| format!("cannot remove {}", file.display()))?,
            }
            let mut folders = file.ancestors().skip(1).take_while(|folder| folder.starts_with(&self.path));
            _ = folders.try_for_each(fs::remove_dir);
        }
        Ok(())
    }
}

/// At any depth. A link is never followed.
fn files_in(folder: &Path) -> Vec<PathBuf> {
    let inside = |entry: fs::DirEntry| match entry.file_type().is_ok_and(|kind| kind.is_dir()) {
        true => files_in(&entry.path()),
        false => vec![entry.path()],
    };
    fs::read_dir(folder).into_iter().flatten().flatten().flat_map(inside).collect()
}

/// Those of the `wanted` kinds, by kind and then with the longest unused first.
pub(crate) fn items(cache: &Path, wanted: impl Fn(Kind) -> bool) -> Vec<Item> {
    let mut all = Vec::new();
    for (kind, names, content) in LAYOUT.iter().filter(|(kind, ..)| wanted(*kind)) {
        let entries = fs::read_dir(cache.join(kind.folder())).into_iter().flatten().flatten();
        let own = entries.filter(|entry| names.is_match(&entry.file_name().to_string_lossy()));
        all.extend(own.filter_map(|entry| Item::read(*kind, entry.path(), content)));
    }
    all.sort_by_key(|item| (item.kind, item.used));
    all
}

/// Removes quantized copies, the longest unused first, until the rest take at most `most` bytes or may all be in use.
/// Gives the bytes that were removed, and those that are left.
pub(crate) fn trim_copies(cache: &Path, most: u64) -> Result<(u64, u64)> {
    let copies = items(cache, |kind| kind == Kind::Quantized);
    let (all, mut removed) = (copies.iter().map(|copy| copy.bytes).sum::<u64>(), 0);
    for copy in copies.iter().filter(|copy| copy.is_older_than(MAY_BE_IN_USE)) {
        if all - removed > most {
            copy.remove()?;
            removed += copy.bytes;
        }
    }
    Ok((removed, all - removed))
}

/// Marks the item that holds this file as used now. A cache that cannot be written is still good to read.
pub(crate) fn touch(file: &Path) {
    let open = File::open(file).and_then(|file| file.set_modified(SystemTime::now()));
    // Windows needs a file to be open for writing.
    _ = open.or_else(|_| File::options().append(true).open(file)?.set_modified(SystemTime::now()));
}

/// Lists the files that `folder` holds now as benchctl's.
pub(super) fn write_manifest(folder: &Path) -> Result<()> {
    let files = files_in(folder);
    let lines = files.iter().filter_map(|file| Some(format!("{}\n", file.strip_prefix(folder).ok()?.to_str()?)));
    files::replace(&manifest(folder), String::from_iter(lines).as_bytes())
}

pub(super) fn manifest(folder: &Path) -> PathBuf {
    folder.join(MANIFEST)
}

/// Held by every command that may use the cache. Windows locks no folder, but refuses to remove a file that is in use.
pub(super) fn share(cache: &Path) -> Option<File> {
    File::open(cache).ok().filter(|folder| folder.try_lock_shared().is_ok())
}

/// Whether another benchctl is running with this cache.
pub(crate) fn is_shared(cache: &Path) -> bool {
    File::open(cache).is_ok_and(|folder| matches!(folder.try_lock(), Err(fs::TryLockError::WouldBlock)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copies_make_room_from_the_longest_unused_and_never_one_of_today() {
        let cache = tempfile::tempdir().unwrap();
        let copy = |letter: &str| cache.path().join(format!("quantized/{}-fp16-1/model.onnx", letter.repeat(64)));
        for (letter, days) in [("a", 3), ("b", 9), ("c", 0), ("d", 5)] {
            files::replace(&copy(letter), &[0; 100]).unwrap();
            File::open(copy(letter)).unwrap().set_modified(SystemTime::now() - MAY_BE_IN_USE * days).unwrap();
        }
        let left = || ["a", "b", "c", "d"].map(|letter| copy(letter).exists());
        assert_eq!((trim_copies(cache.path(), 250).unwrap(), left()), ((200, 200), [true, false, true, false]));
        assert_eq!((trim_copies(cache.path(), 50).unwrap(), left()), ((100, 100), [false, false, true, false]));
    }
}
