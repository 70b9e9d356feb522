//! Checking that a path names a readable file, and saying what was meant when it does not.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};

/// Keeps the search quick in a folder that holds a whole data set.
const MAX_NEIGHBOURS: usize = 10_000;

pub(crate) fn find(path: &Path) -> Result<Option<PathBuf>> {
    let shown = path.display();
    match fs::metadata(path) {
        Ok(found) if found.is_dir() => bail!("{shown} is a folder; name a file in it"),
        // Opening a pipe would wait for ever, and a file is read more than once.
        Ok(found) if !found.is_file() => bail!("{shown} is a pipe or a device; save its content to a file"),
        Ok(_) => match File::open(path) {
            Ok(_) => Ok(Some(path.into())),
            Err(error) => bail!("cannot read {shown}: {error}"),
        },
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        Err(error) => bail!("cannot read {shown}: {error}"),
    }
}

pub(crate) fn require(path: &Path) -> Result<PathBuf> {
    find(path)?.ok_or_else(|| {
        let shown = path.display();
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        if let Ok(target) = fs::read_link(path) {
            anyhow!("{shown} is a link to {}, which does not exist", target.display())
        } else if !folder.is_dir() {
            anyhow!("{shown} does not exist, nor does its folder")
        } else if let Some(name) = likest_neighbour(folder, path) {
            anyhow!("{shown} does not exist; did you mean `{name}`?")
        } else {
            anyhow!("{shown} does not exist")
        }
    })
}

fn likest_neighbour(folder: &Path, path: &Path) -> Option<String> {
    let names =
        fs::read_dir(folder).ok()?.take(MAX_NEIGHBOURS).filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    let mut names: Vec<_> = names.collect();
    names.sort();
    crate::text::closest(&path.file_name()?.to_string_lossy(), &names).map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_of_missing_has_its_message() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("model.onnx"), "x").unwrap();
        let message = |name: &str| require(&folder.path().join(name)).unwrap_err().to_string();
        assert!(message("Modle.onnx").ends_with("did you mean `model.onnx`?"));
        assert!(message("tokenizer.json").ends_with("does not exist"));
        assert!(message("onnx/model.onnx").ends_with("nor does its folder"));
        assert!(message(".").contains("is a folder"));
        assert_eq!(find(&folder.path().join("config.json")).unwrap(), None);
        assert!(require(&folder.path().join("model.onnx")).is_ok());
    }
}
