//! Reduces a log's line to what a person sees in it, so that it is safe to print and its numbers can be read.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

/// What a space between a number's groups of digits becomes, unless it is an ordinary one.
pub(crate) const GROUP_SPACE: char = '\u{202f}';

/// A terminal's escape sequences, and the invisible marks of direction and byte order.
static UNSEEN: LazyLock<Regex> = LazyLock::new(|| {
    let sequences = r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)|\x1b[ -/]+[0-~]";
    let marks = r"[\u{61c}\u{200b}\u{200e}\u{200f}\u{202a}-\u{202e}\u{2060}\u{2066}-\u{2069}\u{feff}]";
    Regex::new(&format!("{sequences}|{marks}")).expect("a constant")
});

static OTHER_DIGIT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[\d--0-9]").expect("a constant"));

/// Has no control character but the tab, and only ASCII digits.
pub(crate) fn clean(text: &str) -> Cow<'_, str> {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\t')) {
        return text.into();
    }
    let seen = UNSEEN.replace_all(text, "");
    let text = OTHER_DIGIT.replace_all(&seen, |digit: &Captures| digit[0].chars().map(ascii_digit).collect::<String>());
    let groups_digits = |at: usize, width: usize| {
        text[..at].ends_with(|before: char| before.is_ascii_digit())
            && text[at + width..].bytes().take(4).take_while(u8::is_ascii_digit).count() == 3
    };
    let plain = |(at, character): (usize, char)| match character {
        ' ' | '\t' => character,
        _ if character.is_control() => char::REPLACEMENT_CHARACTER,
        _ if character.is_whitespace() && groups_digits(at, character.len_utf8()) => GROUP_SPACE,
        _ if character.is_whitespace() => ' ',
        // Arabic's marks for decimals and thousands, a full-width point, and the minus sign.
        '\u{66b}' | '\u{ff0e}' => '.',
        '\u{66c}' => '\'',
        '\u{2212}' => '-',
        _ => character,
    };
    text.char_indices().map(plain).collect::<String>().into()
}

/// Unicode gives each script's digits ten code points in a row, from its zero.
fn ascii_digit(digit: char) -> char {
    let below = ('\0'..digit).rev().take_while(|other| other.is_numeric()).count();
    char::from(b'0' + (below % 10) as u8)
}

/// The start of a line, to quote in a message.
pub(crate) fn excerpt(text: &str) -> String {
    clean(&text.trim().chars().take(160).collect::<String>()).into_owned()
}

/// The same for any two texts that differ only in their digits, spaces and punctuation.
pub(crate) fn wording(text: &str) -> u32 {
    let letters = text.bytes().filter(|byte| byte.is_ascii_alphabetic() || *byte > 127);
    letters.fold(0, |hash: u32, byte| hash.wrapping_mul(0x0100_0193).wrapping_add(byte.into()))
}
