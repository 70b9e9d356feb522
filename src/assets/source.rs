//! The two ways in which a plan names a file.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::place::{HubFile, HubPlace, starts_with_any_case};

const FORM: &str = "hf:OWNER/REPO[@REVISION]/FILE";

/// A file as the user named it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Source {
    /// Already joined to the folder of the file that named it.
    Path(PathBuf),
    Hub(HubFile),
}

impl Source {
    /// Reads a path, relative to `base`, or an `hf:` name.
    pub fn parse(text: &str, base: &Path) -> Result<Self> {
        ensure!(!text.trim().is_empty(), "the file name is empty; give a path or {FORM}");
        if ["http://", "https://", "hf://"].iter().any(|scheme| starts_with_any_case(text, scheme)) {
            match HubPlace::parse(text, None) {
                Ok(Some(place)) if !place.path.is_empty() => {
                    bail!("`{text}` is an address, not a file name; write `{place}`")
                }
                Ok(_) => bail!("`{text}` is an address, not a file name; name one file as {FORM}"),
                Err(_) => bail!("`{text}` is a web address; download the file and give its path, or name it as {FORM}"),
            }
        }
        if starts_with_any_case(text, "hf:") {
            return match HubFile::parse(&text["hf:".len()..]) {
                Ok(file) => Ok(Self::Hub(file)),
                Err(why) => bail!("`{text}` is not of the form {FORM}: {why}"),
            };
        }
        match in_home(Path::new(text)) {
            Some(rest) => {
                let home = dirs::home_dir().with_context(|| format!("`{text}` needs a home folder; set HOME"))?;
                Ok(Self::Path(home.join(rest)))
            }
            None => Ok(Self::Path(base.join(text))),
        }
    }

    /// The file at `relative` from this one's folder. A hub name that would leave its repository
    /// is refused when it is fetched.
    pub fn sibling(&self, relative: &str) -> Self {
        match self {
            Self::Path(path) => Self::Path(path.parent().unwrap_or(Path::new("")).join(relative)),
            Self::Hub(hub) => {
                let mut parts: Vec<_> = hub.file.split('/').collect();
                parts.pop();
                for part in relative.split('/') {
                    match part {
                        "." => {}
                        ".." if parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
                        _ => parts.push(part),
                    }
                }
                Self::Hub(HubFile { file: parts.join("/"), ..hub.clone() })
            }
        }
    }
}

/// What follows `~/` in a path.
pub(super) fn in_home(path: &Path) -> Option<&Path> {
    path.strip_prefix("~").ok()
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(path) => path.display().fmt(f),
            Self::Hub(file) => file.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Source> {
        Source::parse(text, Path::new("plans"))
    }

    #[test]
    fn hub_names_print_as_they_were_written() {
        for name in ["hf:a/b/onnx/m.onnx", "hf:a/b@v1.0/my model.onnx", "hf:a/b@refs%2Fpr%2F1/m.onnx"] {
            assert_eq!(parse(name).unwrap().to_string(), name);
        }
    }

    #[test]
    fn mistakes_say_what_to_write() {
        for (text, advice) in [
            ("", "is empty"),
            ("hf:a/b", "an owner, a repository and a file"),
            ("hf:a/b/", "file name has an empty part"),
            ("hf:a/b@/m", "revision has an empty part"),
            ("hf:a/b/../m", "may not hold `..`"),
            ("hf:a/b@..%2Fx/m", "may not hold `..`"),
            ("hf:a/b/x\\m", "may not hold '\\\\'"),
            ("hf: a/b/m", "may not hold ' '"),
            ("hf:a/b@refs/pr/1/m", "%2F"),
            ("hf://a/b/m.onnx", "write `hf:a/b/m.onnx`"),
            ("https://huggingface.co/a/b/blob/v2/x/m.onnx?download=true", "write `hf:a/b@v2/x/m.onnx`"),
            ("https://huggingface.co/a/b/tree/main", "name one file"),
            ("https://example.com/m.onnx", "download the file"),
        ] {
            let message = parse(text).unwrap_err().to_string();
            assert!(message.contains(advice), "{text}: {message}");
        }
    }

    #[test]
    fn paths_start_at_the_base_or_at_home() {
        assert_eq!(parse("é/m.onnx").unwrap(), Source::Path("plans/é/m.onnx".into()));
        assert_eq!(parse("~m.onnx").unwrap(), Source::Path("plans/~m.onnx".into()));
        assert_eq!(parse("~/m.onnx").unwrap(), Source::Path(dirs::home_dir().unwrap().join("m.onnx")));
    }

    #[test]
    fn siblings_share_folder_and_revision() {
        let model = parse("hf:a/b@v1/onnx/m.onnx").unwrap();
        assert_eq!(model.sibling("./m.data").to_string(), "hf:a/b@v1/onnx/m.data");
        assert_eq!(model.sibling("../config.json").to_string(), "hf:a/b@v1/config.json");
        assert_eq!(parse("x/m.onnx").unwrap().sibling("m.data"), parse("x/m.data").unwrap());
    }
}
