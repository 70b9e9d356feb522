//! What some commands printed and wrote, as one text.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use regex::{Captures, Regex};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::support::{Ran, Scratch};

pub(super) const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// JSON that fits this many columns goes on one line.
const WIDTH: usize = 140;

pub(super) struct Transcript {
    pub home: Scratch,
    text: String,
    /// Whether entries and runs are made as it goes, so that their ids and dates differ each time.
    is_live: bool,
    /// The ids of entries and runs, in the order in which they were first shown.
    ids: Vec<String>,
}

impl Transcript {
    /// For commands that record nothing. Ids and dates stay as they are.
    pub(super) fn fixed(mut home: Scratch) -> Self {
        home.env.extend([("COLUMNS", "100"), ("GITHUB_STEP_SUMMARY", "")].map(|(key, to)| (key.into(), to.into())));
        Self { home, text: String::new(), is_live: false, ids: Vec::new() }
    }

    pub(super) fn live(home: Scratch) -> Self {
        Self { is_live: true, ..Self::fixed(home) }
    }

    /// Runs benchctl with these words, quoted as for a shell.
    pub(super) fn run(&mut self, line: &str) -> Ran {
        let words = shlex::split(line).unwrap();
        let command = self.home.command(&Vec::from_iter(words.iter().map(String::as_str)));
        self.run_as(line, command)
    }

    pub(super) fn run_as(&mut self, line: &str, mut command: Command) -> Ran {
        let ran = Ran::from(command.output().unwrap());
        let stderr: String = ran.stderr.lines().map(|line| format!("2> {line}\n")).collect();
        // Masked first, or the length of what varies would move the folds.
        let stdout = folded_if_json(&self.masked(&ran.stdout));
        self.add(&format!("benchctl {line} (status {})", ran.status.unwrap()), &(stderr + &stdout));
        ran
    }

    pub(super) fn add(&mut self, heading: &str, text: &str) {
        let part = self.masked(&format!("━━ {heading}\n{text}\n"));
        self.text += &part;
    }

    /// Adds the names of the files that match.
    pub(super) fn list(&mut self, pattern: &str) {
        let names: String = self.matches(pattern).iter().map(|name| format!("{name}\n")).collect();
        self.add(&format!("the files {pattern}"), &names);
    }

    /// Adds each file that matches, whole.
    pub(super) fn files(&mut self, pattern: &str) {
        self.files_as(pattern, folded_if_json);
    }

    /// The same, with each picture cut down to its words, and without the style sheet.
    pub(super) fn outlines(&mut self, pattern: &str) {
        self.files_as(pattern, outline);
    }

    /// The same, cut down to its first lines.
    pub(super) fn openings(&mut self, pattern: &str, lines: usize) {
        self.files_as(pattern, |text| opening(text, lines));
    }

    fn files_as(&mut self, pattern: &str, show: impl Fn(&str) -> String) {
        for name in self.matches(pattern) {
            let content = self.masked(&self.home.read(&name));
            self.add(&name, &show(&content));
        }
    }

    /// In the order of their masked names, which is the same each time for files whose ids have been shown.
    #[track_caller]
    fn matches(&mut self, pattern: &str) -> Vec<String> {
        let mut names = files_under(self.home.root(), pattern);
        assert!(!names.is_empty(), "nothing matches {pattern} after:\n{}", self.text);
        names.sort_by_cached_key(|name| self.masked(name));
        names
    }

    fn masked(&mut self, text: &str) -> String {
        let root = self.home.root().canonicalize().unwrap();
        let mut text =
            text.replace(root.to_str().unwrap(), "[root]").replace(self.home.root().to_str().unwrap(), "[root]");
        text = text.replace(env!("CARGO_PKG_VERSION"), "[version]");
        // The last digits of a logarithm depend on the system's library.
        text = replace(&text, r"[0-9]+\.[0-9]{10,}", |found| {
            format!("{:?}", format!("{:.9}", found[0].parse::<f64>().unwrap()).parse::<f64>().unwrap())
        });
        if !self.is_live {
            return text;
        }
        text = replace(&text, "[0-9]{6}-(?:([0-9]{6}-[0-9a-f]{4})|[0-9a-hjkmnp-tv-z]{10})", |found| {
            if !self.ids.iter().any(|id| *id == found[0]) {
                self.ids.push(found[0].to_owned());
            }
            let number = 1 + self.ids.iter().position(|id| *id == found[0]).unwrap();
            format!("[{} {number}]", if found.get(1).is_some() { "run" } else { "entry" })
        });
        text = replace(&text, "[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9:.]+Z", |_| "[timestamp]".into());
        text = replace(&text, "[0-9]{4}-[0-9]{2}-[0-9]{2} [0-9]{2}:[0-9]{2}", |_| "[date] [time]".into());
        text = replace(&text, "[0-9]{4}-[0-9]{2}-[0-9]{2}", |_| "[date]".into());
        replace(&text, "(entries/|log/)[0-9]{4}-[0-9]{2}", |found| format!("{}[month]", &found[1]))
    }

    /// Compares all of it with `tests/snapshots/<name>.txt`.
    #[track_caller]
    pub(super) fn check(self, name: &str) {
        let path = PathBuf::from(format!("{ROOT}/tests/snapshots/{name}.txt"));
        let expected = snapbox::Data::read_from(&path, Some(snapbox::data::DataFormat::Text)).raw();
        snapbox::Assert::new().action_env("SNAPSHOTS").eq(snapbox::Data::text(self.text).raw(), expected);
    }
}

/// Their paths from `folder`.
pub(super) fn files_under(folder: &Path, pattern: &str) -> Vec<String> {
    let pattern = format!("{}/{pattern}", glob::Pattern::escape(folder.to_str().unwrap()));
    let files = glob::glob(&pattern).unwrap().map(Result::unwrap).filter(|path| path.is_file());
    files.map(|path| path.strip_prefix(folder).unwrap().to_str().unwrap().to_owned()).collect()
}

pub(super) fn replace(text: &str, pattern: &str, with: impl FnMut(&Captures) -> String) -> String {
    static COMPILED: Mutex<Vec<Regex>> = Mutex::new(Vec::new());
    let regex = {
        let mut compiled = COMPILED.lock().unwrap();
        if !compiled.iter().any(|regex| regex.as_str() == pattern) {
            compiled.push(Regex::new(pattern).unwrap());
        }
        compiled.iter().find(|regex| regex.as_str() == pattern).unwrap().clone()
    };
    regex.replace_all(text, with).into_owned()
}

fn digest(text: &str) -> String {
    data_encoding::HEXLOWER.encode(&Sha256::digest(text)[..6])
}

/// The first lines, and a digest of the rest.
pub(super) fn opening(text: &str, lines: usize) -> String {
    let all: Vec<_> = text.split_inclusive('\n').collect();
    match all.split_at_checked(lines) {
        Some((first, rest)) if !rest.is_empty() => {
            format!("{}[{} more lines, digest {}]\n", first.concat(), rest.len(), digest(&rest.concat()))
        }
        _ => text.to_owned(),
    }
}

fn outline(page: &str) -> String {
    let page = replace(page, "(?s)<style>.*?</style>", |style| format!("[style, digest {}]", digest(&style[0])));
    replace(&page, "(?s)<svg.*?</svg>", |picture| {
        let words: Vec<_> = picture[0].lines().filter(|line| !line.starts_with('<')).collect();
        format!("[picture, digest {}: {}]", digest(&picture[0]), words.join(" | "))
    })
}

/// Only JSON in serde's pretty layout is folded, so a change of layout still shows.
fn folded_if_json(text: &str) -> String {
    match serde_json::from_str::<Value>(text) {
        Ok(value) if text.strip_suffix('\n') == Some(&format!("{value:#}")) => folded(&value, 0) + "\n",
        _ => text.to_owned(),
    }
}

/// Puts as many of an object's or a list's short members on a line as fit.
pub(super) fn folded(value: &Value, depth: usize) -> String {
    let (members, [open, close]): (Vec<_>, _) = match value {
        _ if value.to_string().len() + depth <= WIDTH => return value.to_string(),
        Value::Array(items) => (items.iter().map(|item| folded(item, depth + 1)).collect(), ['[', ']']),
        Value::Object(fields) => {
            (fields.iter().map(|(key, field)| format!("{key:?}:{}", folded(field, depth + 1))).collect(), ['{', '}'])
        }
        _ => return value.to_string(),
    };
    let mut lines: Vec<String> = Vec::new();
    for member in members {
        match lines.last_mut() {
            Some(line) if line.len() + member.len() < WIDTH => *line += &format!(", {member}"),
            _ => lines.push(format!("{:1$}{member}", "", depth + 1)),
        }
    }
    format!("{open}\n{}\n{:depth$}{close}", lines.join(",\n"), "")
}
