//! Decides whether a command may replace or delete a file. Every write outside benchctl's cache and run folders asks here.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

/// A file shows its kind within this many bytes.
const OPENING_BYTES: u64 = 4096;

/// What an output flag writes.
pub struct Kind<'a> {
    /// Such as "a JUnit report".
    pub name: &'static str,
    /// Whether an existing file is of this kind, given its path and its first bytes.
    pub recognise: &'a dyn Fn(&Path, &[u8]) -> bool,
}

/// Why a command thinks that it may replace or delete a file.
#[derive(Clone, Copy)]
pub enum Claim<'a> {
    /// The user named it as an output of this kind.
    Named(&'a Kind<'a>),
    /// benchctl chose the name. The function says whether the file is one that benchctl wrote.
    Written(&'a dyn Fn(&Path) -> bool),
}

/// Fails, with what to do, unless replacing or deleting `path` loses nothing of the user's. `inputs` are the files that
/// the same command reads. An empty file holds nothing to lose.
pub fn ensure_replaceable(path: &Path, claim: Claim, inputs: &[&Path]) -> Result<()> {
    if let (Claim::Named(_), Some(folder)) = (claim, path.parent()) {
        // Until its folders exist, `new/../model.onnx` cannot be recognised as the file that it will be.
        super::create_folder(folder)?;
    }
    let shown = path.display();
    let found = match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        found => found.map_err(|error| super::write_error(path, error))?,
    };
    ensure!(!found.is_dir(), "{shown} is a folder; name a file to write");
    if !found.is_file() {
        // A pipe or a terminal, such as /dev/stdout, stores nothing.
        ensure!(matches!(claim, Claim::Named(_)), "{shown} is not an ordinary file, so it is left as it is");
        return Ok(());
    }
    let is_input = inputs.iter().any(|input| input.is_file() && same_file::is_same_file(input, path).unwrap_or(false));
    ensure!(!is_input, "{shown} is part of the input, which is never overwritten; choose another name");
    match claim {
        _ if found.len() == 0 => Ok(()),
        Claim::Named(kind) if (kind.recognise)(path, &opening(path)?) => Ok(()),
        Claim::Named(kind) => {
            bail!("{shown} exists and is not {}, so it is left as it is; name another file, or delete it", kind.name)
        }
        Claim::Written(is_ours) if is_ours(path) => Ok(()),
        Claim::Written(_) => {
            bail!("{shown} is not as benchctl wrote it, so it is left as it is; move it away, or delete it")
        }
    }
}

/// The start of a file.
pub fn opening(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(OPENING_BYTES).read_to_end(&mut bytes));
    read.map(|_| bytes).with_context(|| format!("cannot read {}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOTE: Kind = Kind { name: "a note", recognise: &|_, opening| opening.starts_with(b"note") };

    #[test]
    fn only_a_file_that_holds_nothing_of_the_users_may_go() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        for (name, text) in [("empty", ""), ("note", "note 1"), ("input", "note 2"), ("model", "weights")] {
            fs::write(path(name), text).unwrap();
        }
        fs::hard_link(path("input"), path("link")).unwrap();
        let allowed = |name: &str, claim| ensure_replaceable(&path(name), claim, &[&path("input")]).is_ok();
        let named = |name| allowed(name, Claim::Named(&NOTE));
        assert_eq!(["absent", "empty", "note"].map(named), [true; 3]);
        assert_eq!(["model", "input", "link", "new/../input", "."].map(named), [false; 5]);
        assert!(allowed("model", Claim::Written(&|_| true)) && !allowed("note", Claim::Written(&|_| false)));
        assert!(!allowed("input", Claim::Written(&|_| true)));
    }
}
