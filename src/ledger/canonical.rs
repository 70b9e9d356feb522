//! The one spelling of a JSON value that ids are hashed from. Changing it would void every id, so
//! it is written out here and not left to a library, whose spelling of numbers may change.

use std::borrow::Cow;
use std::fmt::{self, Write};

use serde::Deserialize;
use serde::de::{Deserializer, Error, MapAccess, SeqAccess, Visitor};

/// A JSON value that borrows its text and keeps its keys sorted. Checking a ledger of years is mostly
/// building these, which takes a fraction of what a `serde_json::Value` does.
pub(crate) enum Node<'a> {
    Object(Vec<(Cow<'a, str>, Node<'a>)>),
    Array(Vec<Node<'a>>),
    Text(Cow<'a, str>),
    Integer(i128),
    Float(f64),
    Word(&'static str),
}

impl<'a> Node<'a> {
    pub(crate) fn get(&self, key: &str) -> Option<&Self> {
        let Self::Object(fields) = self else { return None };
        fields.iter().find(|(own, _)| own == key).map(|(_, field)| field)
    }

    pub(crate) fn remove(&mut self, key: &str) -> Option<Self> {
        let Self::Object(fields) = self else { return None };
        Some(fields.remove(fields.iter().position(|(own, _)| own == key)?).1)
    }

    pub(crate) fn as_str(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// With sorted keys and no white space: the same text as Python's
    /// `json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)`.
    pub(crate) fn text(&self) -> String {
        let mut out = String::with_capacity(4 << 10);
        self.write(&mut out);
        out
    }

    fn write(&self, out: &mut String) {
        match self {
            Self::Object(fields) => {
                out.push('{');
                for (index, (key, field)) in fields.iter().enumerate() {
                    out.push_str(if index > 0 { "," } else { "" });
                    write_string(key, out);
                    out.push(':');
                    field.write(out);
                }
                out.push('}');
            }
            Self::Array(items) => {
                out.push('[');
                for (index, item) in items.iter().enumerate() {
                    out.push_str(if index > 0 { "," } else { "" });
                    item.write(out);
                }
                out.push(']');
            }
            Self::Text(text) => write_string(text, out),
            // Writing to a string cannot fail.
            Self::Integer(number) => _ = write!(out, "{number}"),
            Self::Float(number) => out.push_str(&float(*number)),
            Self::Word(word) => out.push_str(word),
        }
    }
}

impl<'de> Deserialize<'de> for Node<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Builder)
    }
}

struct Builder;

impl<'de> Visitor<'de> for Builder {
    type Value = Node<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Node<'de>, E> {
        Ok(Node::Word("null"))
    }

    fn visit_bool<E>(self, value: bool) -> Result<Node<'de>, E> {
        Ok(Node::Word(if value { "true" } else { "false" }))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Node<'de>, E> {
        Ok(Node::Integer(value.into()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Node<'de>, E> {
        Ok(Node::Integer(value.into()))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Node<'de>, E> {
        Ok(Node::Float(value))
    }

    fn visit_borrowed_str<E>(self, value: &'de str) -> Result<Node<'de>, E> {
        Ok(Node::Text(value.into()))
    }

    fn visit_str<E>(self, value: &str) -> Result<Node<'de>, E> {
        Ok(Node::Text(value.to_owned().into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Node<'de>, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Node::Array)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Node<'de>, A::Error> {
        let mut fields = Vec::with_capacity(8);
        while let Some((key, field)) = entries.next_entry()? {
            let Node::Text(key) = key else { return Err(A::Error::custom("a key is not text")) };
            fields.push((key, field));
        }
        fields.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
        Ok(Node::Object(fields))
    }
}

fn write_string(string: &str, out: &mut String) {
    out.push('"');
    let plain = string.bytes().position(|byte| matches!(byte, b'"' | b'\\' | ..b' ')).unwrap_or(string.len());
    out.push_str(&string[..plain]);
    for character in string[plain..].chars() {
        match character {
            '"' => out.push_str("\\\""),
            '\\' => out.push_str("\\\\"),
            '\u{8}' => out.push_str("\\b"),
            '\t' => out.push_str("\\t"),
            '\n' => out.push_str("\\n"),
            '\u{c}' => out.push_str("\\f"),
            '\r' => out.push_str("\\r"),
            ..' ' => out.push_str(&format!("\\u{:04x}", u32::from(character))),
            _ => out.push(character),
        }
    }
    out.push('"');
}

/// The fewest digits that read back as `value`, with an exponent below 0.0001 and from 10¹⁶.
fn float(value: f64) -> String {
    // Up to 15 digits there is only one nearest spelling.
    let plain = format!("{value:?}");
    if plain.len() <= 16 && !plain.contains('e') {
        return plain;
    }
    let shortest = format!("{value:e}");
    let digits = shortest.bytes().take_while(|&byte| byte != b'e').filter(u8::is_ascii_digit).count();
    // Between two equally near spellings, `{:e}` takes the higher; a stated precision takes the even one.
    let even = format!("{value:.*e}", digits.saturating_sub(1));
    let chosen = if even.parse() == Ok(value) { even } else { shortest };
    let (mantissa, exponent) = chosen.split_once('e').unwrap_or((&chosen, "0"));
    let exponent: i32 = exponent.parse().unwrap_or_default();
    if !(-4..16).contains(&exponent) {
        return format!("{mantissa}e{exponent:+03}");
    }
    let sign = if value.is_sign_negative() { "-" } else { "" };
    let digits = mantissa.replace(['-', '.'], "");
    match usize::try_from(exponent) {
        Ok(exponent) => {
            let padded = format!("{digits:0<width$}", width = exponent + 2);
            let (whole, fraction) = padded.split_at(exponent + 1);
            format!("{sign}{whole}.{fraction}")
        }
        Err(_) => format!("{sign}0.{}{digits}", "0".repeat(exponent.unsigned_abs() as usize - 1)),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    fn text(value: &Value) -> String {
        Node::deserialize(value).unwrap().text()
    }

    #[test]
    fn floats_are_spelled_as_python_spells_them() {
        let spellings = "0.0 -0.0 1.0 0.42 -12.5 1200.0 0.0001 9.5e-05 1e-07 1000000000000000.0 1e+16 1.5e+300 5e-324 \
                         2.9802322387695312e-08 5.684341886080802e-14 0.30000000000000004";
        for spelling in spellings.split_whitespace() {
            assert_eq!(float(spelling.parse().unwrap()), spelling);
        }
    }

    #[test]
    fn keys_are_sorted_at_every_depth() {
        let value = json!({"b": [{"z": null, "a": true}, u64::MAX], "a": "é\"\\\n\u{1b}/"});
        assert_eq!(text(&value), r#"{"a":"é\"\\\n\u001b/","b":[{"a":true,"z":null},18446744073709551615]}"#);
    }

    proptest! {
        #[test]
        fn the_text_reads_back_as_the_value(number: f64, near in -1e3..1e3f64, string in ".*") {
            let value = json!([number, near, string]);
            prop_assert_eq!(serde_json::from_str::<Value>(&text(&value)).unwrap(), value);
        }
    }
}
