//! Words that the user may see whole, and that go under git without their private parts.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

/// How an absolute path begins, on any system.
const ROOT: &str = r"(?:file://|/[^\s/]|~[/\\]|[A-Za-z]:[/\\]|\\\\)";

/// Text in two forms. It is shown and serialised whole until it is [redacted](Self::redact).
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Redactable {
    whole: String,
    #[serde(skip)]
    public: Option<String>,
}

impl Redactable {
    /// `public` stands for `whole` wherever others may read it.
    pub fn new(whole: impl Into<String>, public: impl Into<String>) -> Self {
        Self { whole: whole.into(), public: Some(public.into()) }
    }

    /// The form that is fit to publish.
    pub(crate) fn public(&self) -> String {
        without_paths(self.public.as_ref().unwrap_or(&self.whole))
    }

    pub(crate) fn redact(&mut self) {
        *self = self.public().into();
    }

    /// The same change to both forms.
    pub fn map(&self, change: impl Fn(&str) -> String) -> Self {
        self.map_each(&change, &change)
    }

    pub(crate) fn map_each(&self, whole: impl Fn(&str) -> String, public: impl Fn(&str) -> String) -> Self {
        Self::new(whole(&self.whole), public(self.public.as_ref().unwrap_or(&self.whole)))
    }

    /// One text that is made of two.
    pub fn join(&self, other: &Self, join: impl Fn(&str, &str) -> String) -> Self {
        Self::new(join(self, other), join(&self.public(), &other.public()))
    }
}

/// For words that hold nothing private but, perhaps, paths.
impl From<String> for Redactable {
    fn from(whole: String) -> Self {
        Self { whole, public: None }
    }
}

impl From<&str> for Redactable {
    fn from(whole: &str) -> Self {
        whole.to_owned().into()
    }
}

impl std::ops::Deref for Redactable {
    type Target = str;

    fn deref(&self) -> &str {
        &self.whole
    }
}

impl fmt::Display for Redactable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.whole)
    }
}

/// Whether a path starts at a root or at the home folder, on this system or another.
pub fn is_absolute(path: &str) -> bool {
    static START: LazyLock<Regex> = LazyLock::new(|| Regex::new(&format!("^{ROOT}")).expect("the pattern is valid"));
    START.is_match(path)
}

/// The text with `<path>` for each absolute path. Folders' names may hold spaces, so what lies between a path's start
/// and the last separator of its line, or its closing quote, goes too.
pub fn without_paths(text: &str) -> String {
    static PATH: LazyLock<Regex> = LazyLock::new(|| {
        let quoted = ["\"", "'", "`"].map(|quote| format!("{quote}{ROOT}[^{quote}\n]*{quote}\\B")).join("|");
        Regex::new(&format!(r"(?<before>^|[^\w./\\…])(?:{quoted}|{ROOT}(?:[^\n]*[/\\])?\S*)"))
            .expect("the pattern is valid")
    });
    PATH.replace_all(text, "${before}<path>").into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn absolute_paths_go_and_other_words_stay() {
        for (text, expected) in [
            ("cannot read /home/a b/c d/m.onnx: gone", "cannot read <path> gone"),
            (r#"from "C:\Users\A B\my model.onnx" failed"#, "from <path> failed"),
            (r"at \\server\share\x and ~/y", "at <path>"),
            ("path=/tmp/x\nnext: models/a.onnx", "path=<path>\nnext: models/a.onnx"),
            ("see '/home/o'hara/m.onnx' now", "see '<path> now"),
        ] {
            assert_eq!(without_paths(text), expected);
        }
        for text in ["hf:owner/repo/m.onnx", "../m.onnx", "…/m.onnx", "a / b", "1/255", "https://example.org/a"] {
            assert_eq!(without_paths(text), text);
        }
    }
}
