//! The lines to show when a pattern matches nothing.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::clean::{excerpt, wording};

const KEPT: usize = 20_000;
const SHOWN: usize = 3;

pub(crate) fn holds_a_time(line: &str) -> bool {
    static TIME: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?i)[0-9] ?(?:[mnuµ]?s|sec[a-z]*)(?-u:\b)").expect("a constant"));
    TIME.is_match(line)
}

/// One line of each wording that holds a number.
#[derive(Default)]
pub(crate) struct Unmatched {
    wordings: HashSet<u32>,
    lines: Vec<String>,
}

impl Unmatched {
    pub(crate) fn add(&mut self, line: &str) {
        let has_room = self.lines.len() < KEPT;
        if has_room && line.bytes().any(|byte| byte.is_ascii_digit()) && self.wordings.insert(wording(line)) {
            self.lines.push(excerpt(line));
        }
    }

    /// Those that share most with the pattern's words and look most like timings.
    pub(crate) fn nearest(&self, pattern: &str) -> Vec<&str> {
        static SYNTAX: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\(\?P?<\w+>|\\.|\[[^\]]*\]|[^\w :=]").expect("a constant"));
        let words = SYNTAX.replace_all(pattern, "").to_lowercase();
        let kind = |line: &str| line.to_lowercase().replace(|character: char| character.is_ascii_digit(), "");
        let likeness =
            |line: &str| strsim::sorensen_dice(&words, &kind(line)) + if holds_a_time(line) { 0.25 } else { 0.0 };
        let mut lines: Vec<_> = self.lines.iter().map(String::as_str).collect();
        lines.sort_by_cached_key(|line| (-(likeness(line) * 1e6) as i64, kind(line)));
        lines.truncate(SHOWN);
        lines
    }
}
