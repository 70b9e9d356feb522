//! "Did you mean".

/// More names than this make a message harder to read than the manual.
const MAX_LISTED: usize = 16;
/// No typing mistake is worth looking for in a longer word, and the search is quadratic.
const MAX_COMPARED: usize = 100;

/// The known word that `word` is most likely a slip for.
pub fn closest<'a>(word: &str, known: &'a [impl AsRef<str>]) -> Option<&'a str> {
    let plain =
        |text: &str| text.trim().chars().take(MAX_COMPARED).collect::<String>().to_lowercase().replace('-', "_");
    let word = plain(word);
    let near = known.iter().map(AsRef::as_ref).filter_map(|candidate| {
        let other = plain(candidate);
        let edits = strsim::osa_distance(&word, &other);
        let shorter = word.chars().count().min(other.chars().count());
        let is_part = shorter >= 4 && (other.contains(&word) || word.contains(&other));
        (edits <= (shorter + 1) / 3 || is_part).then_some((edits, candidate))
    });
    near.min_by_key(|(edits, _)| *edits).map(|(_, candidate)| candidate)
}

/// `a`, `b` or `c`
pub fn listed(names: &[impl AsRef<str>]) -> String {
    let mut quoted: Vec<_> = names.iter().take(MAX_LISTED).map(|name| format!("`{}`", name.as_ref())).collect();
    if names.len() > MAX_LISTED {
        quoted.push(format!("{} more", names.len() - MAX_LISTED));
    }
    match quoted.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} or {last}", rest.join(", ")),
        _ => quoted.concat(),
    }
}

/// Says that `word` is no known `what`, and what to write instead.
pub fn unknown(what: &str, word: &str, known: &[impl AsRef<str>]) -> String {
    match closest(word, known) {
        Some(meant) => format!("unknown {what} `{word}`; did you mean `{meant}`?"),
        None => format!("unknown {what} `{word}`; expected {}", listed(known)),
    }
}
