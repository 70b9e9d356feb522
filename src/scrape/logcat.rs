//! Splits logcat's lines, in any of its formats, into process, tag and message.

use std::sync::LazyLock;

use regex::Regex;

use super::clean::clean;

/// A line that is in none of logcat's formats, as a player's log has, is all message.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Line {
    pub pid: Option<u32>,
    pub tag: Option<String>,
    pub message: String,
}

/// A date and time, with or without year and zone, or seconds since the epoch or the boot.
const TIME: &str = r"\s*(?:(?:\d{4}-)?\d\d-\d\d \d\d:\d\d:\d\d|\d+)[.,]\d{3,9}(?: ?[+-]\d{4}| [A-Z]{2,5})?";

fn compile(format: &str) -> Regex {
    let ascii = format
        .replace("TIME", TIME)
        .replace(r"\d", "[0-9]")
        .replace(r"\w", "[0-9A-Za-z_]")
        .replace("LEVEL", "[VDIWEFA]");
    Regex::new(&ascii).expect("the formats are constants")
}

/// The message is what follows the match, unless a group holds it.
static FORMATS: LazyLock<[Regex; 7]> = LazyLock::new(|| {
    [
        // threadtime, with or without a user
        r"^TIME\s+(?:\w+:?\s+)?(?<pid>\d+)\s+\d+ LEVEL (?<tag>.*?)\s*:(?: |$)",
        // brief and time
        r"^(?:TIME:? )?LEVEL/(?<tag>.*?)\s*\(\s*(?:\w+:\s*)?(?<pid>\d+)\):(?: |$)",
        // Android Studio's, new and old
        r"^TIME\s+(?<pid>\d+)-\d+\s+(?<tag>\S.*?)\s+\S+\s+LEVEL  ?",
        r"^TIME\s+(?<pid>\d+)-\d+/\S+ LEVEL/(?<tag>.*?)\s*:(?: |$)",
        // tag
        r"^LEVEL/(?<tag>.*?)\s*:(?: |$)",
        // thread, then process
        r"^LEVEL\(\s*(?:\w+:\s*)?(?<pid>\d+):\s*\d+\) ?",
        r"^LEVEL\(\s*(?:\w+:\s*)?(?<pid>\d+)\) (?<message>.*?)  \((?<tag>[^()]*)\)$",
    ]
    .map(compile)
});

/// The format `long` has this on a line of its own, before the message's lines.
static HEADER: LazyLock<Regex> =
    LazyLock::new(|| compile(r"^\[TIME\s+(?:\w+:\s*)?(?<pid>\d+):\s*\w+ LEVEL/(?<tag>.*?)\s* \]$"));

/// `chatty` says how many lines it folded or threw away.
static FOLDED: LazyLock<Regex> = LazyLock::new(|| compile(r"(?:identical|expire) (\d+) lines?$"));

#[derive(Default)]
pub struct Parser {
    header: Line,
}

impl Parser {
    /// `None` for a line that holds no message. What it gives is safe to print.
    pub fn take(&mut self, text: &str) -> Option<Line> {
        let text = clean(text.trim_end());
        let text = text.trim_end();
        if text.is_empty() || text.starts_with("--------- ") {
            return None;
        }
        let read = |found: regex::Captures| Line {
            pid: found.name("pid").and_then(|pid| pid.as_str().parse().ok()),
            tag: found.name("tag").map(|tag| tag.as_str().to_owned()),
            message: found.name("message").map_or(&text[found.get_match().end()..], |message| message.as_str()).into(),
        };
        if let Some(header) = text.starts_with('[').then(|| HEADER.captures(text)).flatten() {
            self.header = read(header);
            return None;
        }
        // Most lines in no format are known by their start, which is far quicker than trying each.
        let may_have_header =
            matches!(text.as_bytes(), [b' ' | b'\t' | b'0'..=b'9', _, _, _, ..] | [_, b'/' | b'(', ..]);
        let formats = if may_have_header && self.header.tag.is_none() { &FORMATS[..] } else { &[] };
        let known = formats.iter().find(|format| format.is_match(text)).and_then(|format| format.captures(text));
        Some(known.map_or_else(|| Line { message: text.to_owned(), ..self.header.clone() }, read))
    }
}

impl Line {
    /// Whether the lines that were `lost` here are copies of the one before.
    pub(crate) fn stands_for_copies(&self) -> bool {
        self.tag.as_deref() == Some("chatty") && self.message.contains("identical ")
    }

    /// How many lines of this process the log says that it left out here.
    pub fn lost(&self) -> Option<u64> {
        match self.tag.as_deref()? {
            "chatty" => FOLDED.captures(&self.message)?[1].parse().ok(),
            // What a process could not write, because the log was full.
            "liblog" => self.message.trim().parse().ok(),
            _ => None,
        }
    }
}
