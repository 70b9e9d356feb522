//! The TOML parser's and serde's errors, in the words of someone who writes the file.

use serde_json::Value;
use toml::de::Error;

use super::MAX_DEPTH;
use crate::text::{closest, unknown};

pub fn too_deep() -> String {
    format!("tables and lists are nested more than {MAX_DEPTH} deep")
}

/// Explains why `text` is not TOML.
pub fn syntax(error: &Error, text: &str) -> String {
    let message = error.message();
    if message.contains("recurs") {
        return too_deep();
    }
    let (before, after) = split_at(error, text);
    let (before, after) = (before.rsplit('\n').next().unwrap_or(""), after.split('\n').next().unwrap_or(""));
    let line = format!("{before}{after}");
    let is_digit = |c: char| c.is_ascii_digit();
    let hint = if message.contains("duplicate") {
        "each key and each [table] may be written only once"
    } else if line.contains('\\') && line.contains('"') {
        r#"a backslash between double quotes starts an escape; write a path as "C:/models/a.onnx" or 'C:\models\a.onnx'"#
    } else if line.contains(['“', '”', '„', '‘', '’', '«', '»']) {
        "this line has typographic quotes; replace them with plain ones (\")"
    } else if line.contains(|c: char| (c.is_whitespace() && !c.is_ascii()) || c == '\u{200b}') {
        "this line has a no-break or invisible space; replace it with a plain one"
    } else if line
        .split(',')
        .zip(line.split(',').skip(1))
        .any(|(a, b)| a.ends_with(is_digit) && b.starts_with(is_digit))
    {
        "write a number with a decimal point and no commas, as in 0.95"
    } else if before.trim_end().ends_with('=') && after.starts_with(char::is_alphanumeric) {
        "text, paths and durations go between quotes, as in \"5m\""
    } else {
        return format!("not valid TOML: {message}");
    };
    format!("not valid TOML: {message}; {hint}")
}

/// Explains why a TOML document does not fit its schema.
pub fn content(error: &Error, text: &str, schema: &Value) -> String {
    let message = error.message();
    if let Some((key, known)) = rejected(message, "unknown field `") {
        let homes = homes(schema, key);
        return if !homes.is_empty() {
            format!("unknown key `{key}` here; it belongs {}", homes.join(" or "))
        } else if closest(key, &known).is_none() && split_at(error, text).0.ends_with('.') {
            format!("unknown key `{key}`; a name that holds a dot goes between quotes, as in \"v1.5\"")
        } else {
            unknown("key", key, &known)
        };
    }
    if let Some((word, known)) = rejected(message, "unknown variant `") {
        return unknown("value", word, &known);
    }
    if let Some(key) = message.strip_prefix("missing field ") {
        return format!("the key {key} is missing");
    }
    if message.starts_with("wanted ") {
        return "expected one word, between quotes".to_owned();
    }
    let mismatch = message.strip_prefix("invalid type: ").or(message.strip_prefix("invalid value: "));
    match mismatch.and_then(|rest| rest.rsplit_once(", expected ")) {
        Some((found, expected)) => format!("expected {}, found {}", plain_type(expected), plain_type(found)),
        None => message.to_owned(),
    }
}

/// The text before an error's place, and from it on.
fn split_at<'a>(error: &Error, text: &'a str) -> (&'a str, &'a str) {
    text.split_at(text.floor_char_boundary(error.span().map_or(0, |span| span.start)))
}

/// The word that serde refused and those that it would take, which it gives only as a sentence.
fn rejected<'a>(message: &'a str, opening: &str) -> Option<(&'a str, Vec<&'a str>)> {
    let (word, known) = message.strip_prefix(opening)?.rsplit_once("`, expected ")?;
    Some((word, known.split('`').skip(1).step_by(2).collect()))
}

fn plain_type(serde_words: &str) -> String {
    match serde_words {
        "u32" | "u64" | "usize" | "i64" => "a whole number".to_owned(),
        "f64" => "a number".to_owned(),
        "a string" => "text between quotes".to_owned(),
        "a sequence" | "sequence" => "a list".to_owned(),
        "a map" | "map" => "a table".to_owned(),
        _ => match serde_words.split_once(' ') {
            Some(("string", text)) => format!("the text {text}"),
            Some(("integer" | "boolean", value)) => value.to_owned(),
            Some(("floating", value)) => value.trim_start_matches("point ").to_owned(),
            _ => serde_words.to_owned(),
        },
    }
}

/// The tables of a schema that do take `key`.
fn homes(schema: &Value, key: &str) -> Vec<String> {
    fn search(schema: &Value, key: &str, table: &[&str], found: &mut Vec<String>) {
        for (name, inner) in schema["properties"].as_object().into_iter().flatten() {
            match table {
                _ if name != key => search(inner, key, &[table, &[name.as_str()]].concat(), found),
                [] => found.push("at the top of the file, before any [table]".to_owned()),
                _ => found.push(format!("in [{}]", table.join("."))),
            }
        }
        if let Some(inner) = schema.get("additionalProperties") {
            search(inner, key, &[table, &["NAME"]].concat(), found);
        }
        schema["anyOf"].as_array().into_iter().flatten().for_each(|inner| search(inner, key, table, found));
    }
    let mut found = Vec::new();
    search(schema, key, &[], &mut found);
    found
}
