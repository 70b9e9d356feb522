//! Keeping users' text as text: in a terminal, in Markdown, in HTML, in a spreadsheet and in a shell.

use super::terminal::is_command;

fn is_ordinary(character: char) -> bool {
    matches!(character, ' '..='~') || !(character.is_whitespace() || is_command(character))
}

/// One line that is safe to print.
pub(crate) fn plain(text: &str) -> String {
    // Nearly all text is so already, and a report has millions of pieces.
    if !text.starts_with(' ') && !text.ends_with(' ') && !text.contains("  ") && text.chars().all(is_ordinary) {
        return text.to_owned();
    }
    let mut line = String::with_capacity(text.len());
    for word in text.split_whitespace() {
        line.extend([if line.is_empty() { "" } else { " " }, word]);
    }
    if line.contains(is_command) { line.replace(is_command, "\u{fffd}") } else { line }
}

/// One line that Markdown shows as it is, in a paragraph, heading, list or table cell.
pub(crate) fn markdown(text: &str) -> String {
    let line = plain(text);
    let digits = line.bytes().take_while(u8::is_ascii_digit).count();
    let (mut out, mut copied) = (String::new(), 0);
    for (at, byte) in line.bytes().enumerate() {
        let (before, after) = (|| line[..at].chars().next_back(), || line[at + 1..].chars().next());
        let (replacement, length) = match byte {
            b'<' => ("&lt;", 1),
            b'>' => ("&gt;", 1),
            b'&' => ("&amp;", 1),
            b'\\' | b'`' | b'*' | b'[' | b']' | b'|' | b'#' | b'~' | b'$' => ("\\", 0),
            b'_' if ![before(), after()].iter().all(|side| side.is_some_and(char::is_alphanumeric)) => ("\\", 0),
            b'-' | b'+' | b'=' if at == 0 => ("\\", 0),
            b'.' | b')' if at > 0 && at == digits && after().is_none_or(|after| after == ' ') => ("\\", 0),
            _ => continue,
        };
        out.extend([&line[copied..at], replacement]);
        copied = at + length;
    }
    if out.is_empty() { line } else { out + &line[copied..] }
}

/// One line that HTML shows as it is, in an element or a quoted attribute.
pub(crate) fn html(text: &str) -> String {
    plain(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// A CSV cell that a spreadsheet will not run as a formula.
pub(crate) fn cell(text: &str) -> String {
    let guard = if text.starts_with(['=', '+', '-', '@', '\t', '\r']) { "'" } else { "" };
    format!("{guard}{text}")
}

/// One word of a shell command, on one line.
pub(crate) fn shell(word: &str) -> String {
    if let Some(quoted) = shlex::try_quote(word).ok().filter(|_| !word.contains(is_command)) {
        return quoted.into_owned();
    }
    let spell = |character: char| {
        if is_command(character) || matches!(character, '\'' | '\\') {
            character.to_string().bytes().map(|byte| format!("\\{byte:03o}")).collect()
        } else {
            character.to_string()
        }
    };
    format!("$'{}'", word.chars().map(spell).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_is_escaped_and_ordinary_names_are_not() {
        assert_eq!(markdown("model_int8@cpu 0.42× (a-b)"), "model_int8@cpu 0.42× (a-b)");
        assert_eq!(markdown("a|b\n# <i>`c`</i> _d_ [e](f)"), r"a\|b \# &lt;i&gt;\`c\`&lt;/i&gt; \_d\_ \[e\](f)");
        assert_eq!([markdown("- a"), markdown("12. a"), markdown("1.5 a")], [r"\- a", r"12\. a", "1.5 a"]);
    }

    #[test]
    fn a_terminal_is_given_nothing_to_obey() {
        assert_eq!(plain("a\u{1b}[2J\r\n\tb\u{202e}\u{9b}"), "a\u{fffd}[2J b\u{fffd}\u{fffd}");
    }

    #[cfg(unix)]
    #[test]
    fn a_shell_reads_back_each_word() {
        for word in ["plan.toml", "", "a b", "it's $HOME `id` \"*\" !", "é\n'\\\u{1b}1\u{202e}"] {
            let script = format!("printf '[%s]' {}", shell(word));
            assert!(!script.contains(is_command));
            let output = std::process::Command::new("bash").args(["-c", &script]).output().unwrap();
            assert_eq!(String::from_utf8(output.stdout).unwrap(), format!("[{word}]"));
        }
    }
}
