//! From the files, folders, globs and hub names of a plan to a list of files, in the same order on every machine.

use std::collections::HashSet;
use std::fs;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use glob::{MatchOptions, Pattern};

use super::named::{Named, WILDCARDS};
use crate::assets::{Source, Store};

/// Stops a search that was aimed at a whole disk by mistake.
const MAX_ENTRIES: usize = 200_000;
/// What Windows and macOS leave in folders, besides hidden files.
const LITTER: &[&str] = &["thumbs.db", "desktop.ini", "__macosx"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct InputFile {
    pub path: PathBuf,
    /// A short distinct name, for the terminal and the run's folder.
    pub label: String,
}

impl InputFile {
    /// Whether the file's name ends in one of these, in any letter case.
    pub(crate) fn has_extension(&self, extensions: &[&str]) -> bool {
        let own = self.path.extension().unwrap_or_default();
        extensions.iter().any(|extension| own.eq_ignore_ascii_case(extension.trim_start_matches('.')))
    }
}

/// Each file once. `extensions` choose among the files of a folder, or of a glob that gives no extension itself.
pub fn expand(named: &[Named], extensions: &[&str], store: &Store) -> Result<Vec<InputFile>> {
    let (mut files, mut paths, mut labels) = (Vec::new(), HashSet::new(), HashSet::new());
    for name in named {
        let found = match &name.source {
            Source::Path(path) => local(path, Path::new(&name.written), extensions),
            Source::Hub(hub) => store.fetch(&name.source).map(|path| vec![InputFile { path, label: hub.file.clone() }]),
        };
        for InputFile { path, label: wanted } in found.map_err(|error| name.place.blame(error))? {
            if !paths.insert(path.clone()) {
                continue;
            }
            let (mut label, mut number) = (wanted.clone(), 1);
            while !labels.insert(label.clone()) {
                number += 1;
                label = format!("{wanted} ({number})");
            }
            files.push(InputFile { path, label });
        }
    }
    Ok(files)
}

/// The files with these extensions that the same names give, and that are not among those `used`.
pub fn others_among(named: &[Named], extensions: &[&str], used: &[InputFile], store: &Store) -> Vec<InputFile> {
    let used: HashSet<_> = used.iter().map(|file| &file.path).collect();
    // A name that gives no such file is an error to `expand`, and the usual case here.
    let found = named.chunks(1).flat_map(|name| expand(name, extensions, store)).flatten();
    found.filter(|file| file.has_extension(extensions) && !used.contains(&file.path)).collect()
}

fn local(path: &Path, written: &Path, extensions: &[&str]) -> Result<Vec<InputFile>> {
    // The part that exists is literal, whatever characters it holds; only the rest can be a glob.
    let root = path.ancestors().find(|ancestor| ancestor.exists()).unwrap_or(Path::new(""));
    let rest = path.strip_prefix(root)?;
    let prefix = portable_prefix(written, rest.components().count());
    let file = |relative: &Path| InputFile { path: root.join(relative), label: slashed(&prefix.join(relative)) };
    let kinds =
        extensions.iter().map(|kind| format!(".{}", kind.trim_start_matches('.'))).collect::<Vec<_>>().join(", ");
    let shown = path.display();

    if path.is_dir() {
        let mut files: Vec<_> = walk(root, usize::MAX)?.iter().map(|relative| file(relative)).collect();
        files.retain(|file| file.has_extension(extensions));
        ensure!(!files.is_empty(), "the folder {shown} holds no input file; this task reads {kinds}");
        return Ok(files);
    }
    if path.exists() {
        let label =
            if prefix.as_os_str().is_empty() { Path::new(path.file_name().unwrap_or_default()) } else { &prefix };
        return Ok(vec![InputFile { path: path.to_owned(), label: slashed(label) }]);
    }
    let glob = slashed(rest);
    ensure!(glob.contains(WILDCARDS), "the input {shown} does not exist; check its path");
    let pattern =
        Pattern::new(&glob).map_err(|error| anyhow!("{shown} is neither a file nor a glob: {}", error.msg))?;
    let options = MatchOptions { case_sensitive: false, require_literal_separator: true, ..MatchOptions::new() };
    let depth = if glob.contains("**") { usize::MAX } else { rest.components().count() };
    let gives_extension = rest.extension().is_some_and(|own| !own.to_string_lossy().contains(WILDCARDS));
    let matches = walk(root, depth)?.into_iter().filter(|relative| pattern.matches_with(&slashed(relative), options));
    let mut files: Vec<_> = matches.map(|relative| file(&relative)).collect();
    ensure!(!files.is_empty(), "no file matches {shown}; check the pattern (`**/` also searches subfolders)");
    files.retain(|file| gives_extension || file.has_extension(extensions));
    ensure!(!files.is_empty(), "no input file matches {shown}; this task reads {kinds}");
    Ok(files)
}

/// What the user wrote, less its last `dropped` parts. Nothing if it leads out of the plan's folder.
fn portable_prefix(written: &Path, dropped: usize) -> PathBuf {
    let parts: Vec<_> = written.components().filter(|part| *part != Component::CurDir).collect();
    if !parts.iter().all(|part| matches!(part, Component::Normal(_))) {
        return PathBuf::new();
    }
    parts[..parts.len().saturating_sub(dropped)].iter().collect()
}

fn slashed(path: &Path) -> String {
    path.iter().map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/")
}

/// The visible files at most `depth` levels below `root`, relative to it and sorted.
fn walk(root: &Path, depth: usize) -> Result<Vec<PathBuf>> {
    let root = if root.as_os_str().is_empty() { Path::new(".") } else { root };
    let (mut files, mut visited, mut entries) = (Vec::new(), HashSet::new(), 0);
    let mut waiting = vec![(PathBuf::new(), 1)];
    while let Some((relative, level)) = waiting.pop() {
        let folder = root.join(&relative);
        let cannot_list = || format!("cannot list the folder {}", folder.display());
        // Links can lead in a circle.
        if !visited.insert(fs::canonicalize(&folder).with_context(cannot_list)?) {
            continue;
        }
        let mut folders = Vec::new();
        for entry in fs::read_dir(&folder).with_context(cannot_list)? {
            entries += 1;
            ensure!(entries <= MAX_ENTRIES, "{} holds over {MAX_ENTRIES} files; name a smaller folder", root.display());
            let name = entry.with_context(cannot_list)?.file_name();
            let lower = name.to_string_lossy().to_lowercase();
            // `~$` marks the lock file of a document that is open in Office.
            if lower.starts_with('.') || lower.starts_with("~$") || LITTER.contains(&lower.as_str()) {
                continue;
            }
            if !folder.join(&name).is_dir() {
                files.push(relative.join(name));
            } else if level < depth {
                folders.push((relative.join(name), level + 1));
            }
        }
        folders.sort();
        waiting.extend(folders.into_iter().rev());
    }
    files.sort();
    Ok(files)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A plan's folder, whose own name looks like a glob.
    fn folder() -> tempfile::TempDir {
        let folder = tempfile::Builder::new().prefix("plan [v2]").tempdir().unwrap();
        let visible = ["d/b.TXT", "d/a.txt", "d/sub/c.csv", "d/notes.md", "x[1].txt", "x1.txt"];
        for name in visible.into_iter().chain(["d/._a.txt", "d/.git/e.txt", "d/Thumbs.db", "d/~$a.csv"]) {
            crate::files::replace(&folder.path().join(name), b"").unwrap();
        }
        folder
    }

    fn labels(base: &Path, written: &str) -> Result<Vec<String>> {
        let files = local(&base.join(written), Path::new(written), &["txt", "csv"])?;
        assert!(files.iter().all(|file| file.path.is_file()));
        Ok(files.into_iter().map(|file| file.label).collect())
    }

    #[test]
    fn files_folders_and_globs_give_sorted_relative_labels() {
        let base = folder();
        let cases: &[(&str, &[&str])] = &[
            ("./d/notes.md", &["d/notes.md"]),
            ("d/", &["d/a.txt", "d/b.TXT", "d/sub/c.csv"]),
            ("d/*", &["d/a.txt", "d/b.TXT"]),
            ("d/*.txt", &["d/a.txt", "d/b.TXT"]),
            ("*/*.md", &["d/notes.md"]),
            ("**/*.csv", &["d/sub/c.csv"]),
            ("x[1].txt", &["x[1].txt"]),
            ("x[12].txt", &["x1.txt"]),
        ];
        for (written, expected) in cases {
            assert_eq!(labels(base.path(), written).unwrap(), *expected, "{written}");
        }
    }

    #[test]
    fn labels_hold_nothing_of_the_machine() {
        let base = folder();
        for (name, expected) in [("d/a.txt", "a.txt"), ("d/sub", "c.csv"), ("d/*/*.csv", "sub/c.csv")] {
            assert_eq!(labels(base.path(), base.path().join(name).to_str().unwrap()).unwrap(), [expected]);
        }
        assert_eq!(labels(&base.path().join("d"), "../x1.txt").unwrap(), ["x1.txt"]);
    }

    #[test]
    fn finding_nothing_is_an_error() {
        let base = folder();
        fs::create_dir(base.path().join("none")).unwrap();
        let cases = [
            ("gone.txt", "does not exist"),
            ("none", "holds no input file; this task reads .txt, .csv"),
            ("*.wav", "no file matches"),
            ("d/note*", "no input file matches"),
            ("x[.txt", "neither a file nor a glob"),
        ];
        for (written, words) in cases {
            let message = labels(base.path(), written).unwrap_err().to_string();
            assert!(message.contains(words), "{message}");
        }
    }

    #[cfg(unix)]
    #[test]
    fn a_circle_of_links_is_walked_once() {
        let base = folder();
        std::os::unix::fs::symlink("..", base.path().join("d/sub/up")).unwrap();
        assert_eq!(labels(base.path(), "d").unwrap().len(), 3);
    }
}
