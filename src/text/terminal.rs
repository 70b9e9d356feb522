//! Keeps characters that a terminal would obey from reaching it.

/// Whether a terminal or a browser would obey the character instead of showing it.
pub fn is_command(character: char) -> bool {
    // Beyond the control codes: line separators, and the marks that reverse the direction of what follows.
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn is_unsafe(character: char) -> bool {
    is_command(character) && !matches!(character, '\n' | '\t')
}

/// The same lines, with nothing to obey in them. A carriage return stays only as part of a line's end.
pub fn printable(text: &str) -> String {
    if !text.contains(is_unsafe) {
        return text.to_owned();
    }
    text.split("\r\n").map(|lines| lines.replace(is_unsafe, "\u{fffd}")).collect::<Vec<_>>().join("\r\n")
}

/// The same JSON value. JSON itself escapes only the first 32 control codes.
pub fn printable_json(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for character in json.chars() {
        match is_unsafe(character) {
            true => escaped += &format!("\\u{:04x}", u32::from(character)),
            false => escaped.push(character),
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_and_values_stay_and_commands_go() {
        let text = "a\u{1b}[2J\r\n\tb\rc\u{202e}\u{9b}\u{7f}";
        assert_eq!(printable(text), "a\u{fffd}[2J\r\n\tb\u{fffd}c\u{fffd}\u{fffd}\u{fffd}");
        let json = printable_json(&serde_json::to_string(text).unwrap());
        assert!(!json.contains(is_command));
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), text);
    }
}
