//! What is said in a transcript, without the times, ids, speakers and notes that tools write around it.

use std::sync::LazyLock;

use anyhow::{Result, bail, ensure};
use regex::Regex;

use crate::task::words::normalise;

/// `00:01:02,500`, `1:02` or `62.5s`.
const TIME: &str = r"(?:\d+(?::\d\d){1,2}(?:[.,]\d+)?|\d+\.\d+s?|\d+s)";

/// In these patterns, `TIME` stands for [`TIME`].
macro_rules! patterns {
    ($($(#[$doc:meta])* $name:ident = $pattern:expr;)*) => {
        $($(#[$doc])* static $name: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(&$pattern.replace("TIME", TIME)).expect("the pattern is valid"));)*
    };
}

patterns! {
    /// The line that times a cue of SRT, WebVTT or SubViewer.
    CUE = r"^(?:TIME\s*-->\s*TIME(?:\s+\w+:\S+)*|\d+:\d\d:\d\d\.\d+,TIME)$";
    /// What nobody says at the start of a line: a span, a time with a fraction, Audacity's two columns of seconds,
    /// Whisper's of milliseconds, TIMIT's of samples, HTK's of 100 ns, or a time that is 0 hours or minutes in.
    STAMP = concat!(
        r"^(?:TIME\s*-+>\s*TIME|\d+(?::\d\d){1,2}[.,]\d+(?:\s*[-–]\s*TIME)?|\d+\.\d+\s+\d+\.\d+|[\d.,]+\t[\d.,]+|0 \d{4,}",
        r"|\d{5,} \d{5,}|\(?\d+\.\d+s?\s*[-–,]\s*\d+\.\d+s?\)?",
        r"|(?:\d+:\d\d:\d\d|(?:00?|0\d):\d\d)\s*[-–]\s*TIME|\d+:\d\d:\d\d|00?:\d\d)(?::?\s+|$)"
    );
    BRACKETED = r"^\[\s*TIME";
    /// Either a time in the recording or a time of day that is said.
    CLOCK = r"^\d+:\d\d(?:\s|$)";
    /// `Speaker 1:`, `SPEAKER_00:` or `[Alice]:`, and Otter's line `Speaker 1  0:03`.
    SPEAKER = r"(?i)^[->\s]*(?:(?:speaker|spk)[ _-]?(?:\d+|[a-z])(?:\s*:|\s+TIME:?(?:\s|$)|$)|\[[^\]]*\]:)";
    /// Either a speaker's name or words that are said before a colon.
    NAME = r"^[->\s]*(?<name>\p{Lu}[\w.'’-]*(?: [\p{Lu}\d][\w.'’-]*){0,2}|\p{Ll}[\w-]*|[\p{Han}--[说說道问問]]{1,4}\d*|说话人\d*)\s*(?::(?:\s|$)|：)";
    LIBRISPEECH_ID = r"^\d{1,5}-\d{3,6}-0\d{3}$";
    /// `utt_001` or `LJ001-0001`.
    OTHER_ID = r"^(?:\S*_\S*\d\S*|\pL+\d+-\d{3,})$";
    /// Fonts and other markup, which may stand inside a word.
    MARKUP = r"(?i)</?(?:[biuc]|font)(?:[ .][^<>]*)?>|\{\\[^{}]*\}";
    /// Whatever stands in square or angle brackets, and the times and sounds that are noted in round ones.
    NOTE = concat!(
        r"(?i)\[[^\[\]]*\]|<[^<>\s][^<>]*>|\{[^{}]*\}|【[^【】]*】|\(\s*TIME\s*[-–>]+\s*TIME\s*\)|\(\d+:\d\d[\d:.,]*\)|[(*]\s*(?:\w+ )?",
        r"(?:applause|chuckl|cough|crosstalk|inaudible|laugh|music|noise|pause|sigh|silence|unintelligible)",
        r"(?:e?s|ing|ter)?(?: \w+)?\s*[)*]"
    );
    /// Subtitles keep round brackets for what is heard and not said.
    ROUND = r"\([^()]*\)|（[^（）]*）";
    /// What is left of a way of writing times that is not known here.
    STRAY = concat!(
        r"-->|\d:\d\d:\d\d[.,:]\d|\d\d:\d\d\.\d\d|^\S.*\s\s\d+:\d\d$",
        r#"|^\W*\d+\.\d+s?\W+\d+\.\d+|^[\d.]+[,;][\d.]+[,;]["\pL]"#
    );
}

/// The words of a text, less its notes on what is not speech, such as `[Music]`.
pub(crate) fn words(text: &str) -> Vec<String> {
    normalise(&NOTE.replace_all(text, " "))
}

/// `stem` is the recording's name, which a corpus writes before the words.
pub(crate) fn spoken(text: &str, stem: &str) -> Result<String> {
    let start = text.trim_start();
    ensure!(!start.starts_with("{\\rtf"), "it is rich text; save it as plain text");
    let is_json = start.starts_with(['{', '[']) && text.contains("\":");
    ensure!(!is_json, "it is JSON; save only the words that are said");

    let text = text.replace("\r\n", "\n");
    let mut lines: Vec<(usize, &str)> = (1..).zip(text.split(['\n', '\r']).map(str::trim)).collect();
    let has_cues = start.starts_with("WEBVTT") || lines.iter().any(|(_, line)| CUE.is_match(line));
    if has_cues {
        lines = cues(&lines, start.starts_with("WEBVTT"));
    }
    lines.retain(|(_, line)| !line.is_empty() && *line != "start\tend\ttext");
    // A recording may also be named after its first word.
    let is_id = stem.len() > 3 && stem.contains(|c: char| c.is_ascii_digit()) && stem.parse::<u16>().is_err();
    let is_own = |line: &str| is_id && first_word(line).0 == stem;
    let lists_others = lines.iter().all(|(_, line)| first_word(line).0.contains(|c: char| c.is_ascii_digit()));
    if lists_others && lines.iter().any(|(_, line)| is_own(line)) {
        lines.retain(|(_, line)| is_own(line));
    }
    let is_timed = lines.iter().any(|(_, line)| STAMP.is_match(line));

    let mut said = Vec::new();
    for (number, line) in lines {
        let (first, rest) = first_word(line);
        let line = if is_own(line) || LIBRISPEECH_ID.is_match(first) { rest } else { line };
        match strip(line, has_cues, is_timed) {
            Ok(line) => said.push(line),
            Err(error) => bail!("line {number} {error}"),
        }
    }
    Ok(said.join(" "))
}

fn first_word(line: &str) -> (&str, &str) {
    let (first, rest) = line.split_once([' ', '\t', '|']).unwrap_or((line, ""));
    (first.trim_end_matches(':'), rest.trim_start())
}

/// The text of subtitles. In WebVTT, a block that has no times is the header, a comment or a style.
fn cues<'a>(lines: &[(usize, &'a str)], is_vtt: bool) -> Vec<(usize, &'a str)> {
    let is_cue = |line: Option<&(usize, &str)>| line.is_some_and(|(_, line)| CUE.is_match(line));
    let mut text = Vec::new();
    for block in lines.split(|(_, line)| line.is_empty()) {
        let is_aside = |word| ["WEBVTT", "NOTE", "STYLE", "REGION"].contains(&word);
        let aside = is_vtt && block.first().is_some_and(|(_, line)| is_aside(first_word(line).0));
        let skipped = if aside { block.iter().take_while(|line| !is_cue(Some(line))).count() } else { 0 };
        for (at, &(number, line)) in block.iter().enumerate().skip(skipped) {
            let is_name = is_cue(block.get(at + 1)) && ((is_vtt && at == 0) || line.parse::<u32>().is_ok());
            text.extend((!is_name && !CUE.is_match(line)).then_some((number, line)));
        }
    }
    unroll(text)
}

/// Captions that roll, as YouTube's do, show each line again above the next.
fn unroll(mut lines: Vec<(usize, &str)>) -> Vec<(usize, &str)> {
    let are_same = |one: &(usize, &str), other: &(usize, &str)| words(one.1) == words(other.1);
    let repeats = lines.windows(2).filter(|pair| are_same(&pair[0], &pair[1])).count();
    let tops_a_cue = |three: &[(usize, &str)]| {
        three[0].0 + 1 < three[1].0 && three[1].0 + 1 == three[2].0 && are_same(&three[0], &three[1])
    };
    if repeats * 3 >= lines.len() && lines.windows(3).any(tops_a_cue) {
        lines.dedup_by(|one, other| are_same(one, other));
    }
    lines
}

/// One line's words. An error goes on from the words "line N".
fn strip(line: &str, is_cue: bool, is_timed: bool) -> Result<String> {
    let mut line = MARKUP.replace_all(line, "").into_owned();
    // Once the line's own time is known, a time that follows it is said.
    let mut has_time = is_cue;
    // A speaker may come before the time or after it.
    for _ in 0..2 {
        line = SPEAKER.replace(&line, "").into_owned();
        has_time |= BRACKETED.is_match(&line);
        line = NOTE.replace_all(&line, " ").trim().trim_start_matches(':').trim_start().to_owned();
        if let Some(stamp) = STAMP.find(&line).or(CLOCK.find(&line).filter(|_| is_timed)).filter(|_| !has_time) {
            has_time = true;
            line = line[stamp.end()..].to_owned();
        }
    }
    if is_cue {
        line = ROUND.replace_all(&line, " ").trim().to_owned();
    }
    ensure!(!STRAY.is_match(&line), "has times in a form that benchctl does not know; remove them");
    ensure!(
        has_time || !CLOCK.is_match(&line),
        "begins with a time. Remove it; if it is said, write it without the colon"
    );
    if let Some(found) = NAME.captures(&line) {
        bail!("begins with `{}:`. Remove a speaker's name; if it is said, remove the colon", &found["name"]);
    }
    let first = first_word(&line).0;
    ensure!(!OTHER_ID.is_match(first), "begins with `{first}`, which is not the recording's name; remove such ids");
    ensure!(!line.contains('|'), "has several columns; keep only the words that are said");
    let entities = [("&amp;", "&"), ("&lt;", " "), ("&gt;", " "), ("&nbsp;", " "), ("&quot;", " "), ("&#39;", "'")];
    Ok(entities.iter().fold(line, |line, (entity, text)| line.replace(entity, text)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_tools_write_around_the_words_is_not_said() {
        for text in [
            "[00:00.000 --> 00:02.000]  Hello big\n[00:02.000 --> 00:03.000]  world.",
            "[0.00s -> 2.00s] Hello big world",
            "<|0.00|> Hello big<|1.00|><|1.00|> world<|2.00|>",
            "1\r\n00:00:00,000 --> 00:00:01,000\r\n<i>Hello</i> b<b>i</b>g\r\n\r\n2\r\n00:00:01,000 --> 00:00:02,000\r\n{\\an8}(door slams) world",
            "1\n00:00:00,000 --> 00:00:01,000\nHello\n2\n00:00:01,000 --> 00:00:02,000\nbig world",
            "WEBVTT - a title\nKind: captions\n\nNOTE by me\nand you\n\nintro\n00:00.000 --> 00:01.000 align:start\n<v Ann>Hello&nbsp;big\n\n00:01.000 --> 00:02.000\n<00:01.500><c>world</c>",
            "0:00:00.000,0:00:01.000\nHello big world",
            "00:00:00.000 --> 00:00:01.000 Hello big world",
            "0:00\nHello\n0:58\nbig\n1:02\nworld",
            "00:00:01 - 00:00:02: Hello big\n00:00:03 world",
            "[00:01.20]Hello (0:02) big world",
            "0.000000\t1.500000\tHello big world",
            "start\tend\ttext\n0\t1000\tHello big\n1000\t2000\tworld",
            "0 2500000 hello\n2500000 5000000 big\n5000000 9000000 world",
            "0.00 - 0.50: Hello\n0.5s-0.7s big\n(0.7, 1.0) world",
            "WEBVTT\n\n00:00.000 --> 00:00.500\n \nhello<00:00.300><c> big</c>\n\n00:00.500 --> 00:00.510\nhello big\n \n\n00:00.510 --> 00:01.000\nhello big\nworld",
            "0 46797 Hello big world.",
            "1272-128104-0000 HELLO BIG WORLD",
            "clip_06 Goodbye\nclip_07 Hello big world\nclip_08 Again",
            "clip_07|Hello big world",
            "[00:00.000 --> 00:02.000] SPEAKER_00: Hello\n[Ann]: big\nSpeaker 2  0:03\n>> world",
            "[Music] Hello (laughs) big <unk> world *applause*",
        ] {
            assert_eq!(words(&spoken(text, "clip_07").unwrap()), ["hello", "big", "world"], "{text}");
        }
    }

    #[test]
    fn numbers_and_asides_that_are_said_stay() {
        for (text, stem) in [
            ("1984 was a year (a long one), and we met at 10:30", "1984"),
            ("hello world", "hello"),
            ("1 2 3\n4\n3.5 million is what he said: too much", "1"),
            ("555-123-4567 is the number", "a"),
        ] {
            assert_eq!(words(&spoken(text, stem).unwrap()), normalise(text));
        }
        assert_eq!(spoken("[00:00.000 --> 00:02.000] 10:30 it is", "a").unwrap(), "10:30 it is");
        assert_eq!(spoken("1\n00:00:00,000 --> 00:00:01,000\n42\n\n", "a").unwrap(), "42");
        assert_eq!(spoken("00:00.000 --> 00:01.000\nno\n\n00:01.000 --> 00:02.000\nno", "a").unwrap(), "no no");
    }

    #[test]
    fn what_may_or_may_not_be_said_is_refused_by_its_line() {
        for (text, cause) in [
            ("Hello\nDr. Ann Lee: big world", "line 2 begins with `Dr. Ann Lee:`"),
            ("[00:01] agent: hello", "line 1 begins with `agent:`"),
            ("10:30 hello", "line 1 begins with a time"),
            ("Ann Lee  0:03\nhello", "line 1 has times"),
            ("hello 00:00:01.000 world", "line 1 has times"),
            ("start,end,text\n0,500,\"Hello big\"", "line 2 has times"),
            ("0.0/0.5 hello", "line 1 has times"),
            ("utt_001 hello", "`utt_001`"),
            ("clip_07|Dr. No|Doctor No", "several columns"),
            (r#"{"text": "hello"}"#, "JSON"),
        ] {
            let message = spoken(text, "clip_07").unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }
}
