//! Arms' names from a log. They are the only text of a log that reaches an entry.

use std::collections::HashSet;
use std::sync::LazyLock;

use anyhow::{Result, bail, ensure};
use regex::{Captures, Regex};

use super::clean::{clean, excerpt};

/// A longer name, or one of more words, is part of a line rather than a name.
const LONGEST: usize = 100;
const MOST_WORDS: usize = 5;

/// From the start of an absolute path to its last separator. Its folders may have spaces in their names.
static FOLDERS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(^|[\s=:'"(\[])((?:~?/|[A-Za-z]:[\\/]|\\\\)\S.*[\\/])"#).expect("a constant"));

/// A name without the folders of an absolute path in it, but for the last `kept`.
fn shorten(name: &str, kept: usize) -> String {
    let last_folders = |found: &Captures| {
        let folders = &found[2];
        let start = folders.rmatch_indices(['/', '\\']).nth(kept).map_or(folders.len(), |(at, _)| at + 1);
        format!("{}{}", &found[1], &folders[start..])
    };
    FOLDERS.replace(&clean(name), last_folders).into_owned()
}

/// An absolute path is cut to its file's name, or to its last folders where only those tell the arms apart.
pub(crate) fn fit_to_publish<'a>(names: impl Iterator<Item = &'a str> + Clone) -> Result<Vec<String>> {
    let mut shortened = (0..3).map(|kept| names.clone().map(|name| shorten(name, kept)).collect::<Vec<_>>());
    let Some(names) = shortened.find(|names| names.iter().collect::<HashSet<_>>().len() == names.len()) else {
        bail!("the arms' names differ only in the first folders of their paths; let the group `arm` take a short name");
    };
    for name in &names {
        ensure!(
            name.chars().count() <= LONGEST && name.split_whitespace().count() <= MOST_WORDS,
            "an arm's name has over {LONGEST} characters or {MOST_WORDS} words; let the group `arm` take only the \
             name; it reads: {}",
            excerpt(name)
        );
    }
    Ok(names)
}
