//! The one spelling of a JSON value that ids are hashed from. Changing it would void every id, so
//! it is written out here and not left to a library, whose spelling of numbers may change.
//!
//! It has sorted keys and no white space: the same text as Python's
//! `json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)`. Checking a ledger of years is
//! mostly making this text, so it is copied piece by piece from the file's own, and no value is built.

use std::borrow::Cow;
use std::ops::Range;

/// As in `serde_json`.
const MOST_DEPTH: usize = 128;

/// A JSON object in that spelling, less its key `id`.
pub(super) struct Canonical<'a> {
    pub text: String,
    /// Its own keys, each with its value as the source has it.
    values: Vec<(Cow<'a, str>, &'a str)>,
}

impl<'a> Canonical<'a> {
    /// `None` if `json` is no object. It may take text that is not valid JSON, so whoever trusts it must also parse that.
    pub(super) fn of(json: &'a str) -> Option<Self> {
        let (out, spare) = (String::with_capacity(json.len()), String::with_capacity(json.len()));
        let mut copier =
            Copier { rest: json, out, spare, members: Vec::with_capacity(64), top: Vec::with_capacity(32) };
        (copier.peek()? == b'{').then(|| copier.value(0))??;
        Some(Self { text: copier.out, values: copier.top })
    }

    pub(super) fn get<T: serde::Deserialize<'a>>(&self, key: &str) -> Option<T> {
        serde_json::from_str(self.values.iter().find(|(own, _)| own == key)?.1).ok()
    }
}

struct Copier<'a> {
    rest: &'a str,
    out: String,
    /// Holds an object's members while they are put in order.
    spare: String,
    /// Of the objects that are open: each key, and where it stands in `out` with its value.
    members: Vec<(Cow<'a, str>, Range<usize>)>,
    top: Vec<(Cow<'a, str>, &'a str)>,
}

impl<'a> Copier<'a> {
    fn take(&mut self, length: usize) -> Option<&'a str> {
        let (piece, rest) = self.rest.split_at_checked(length)?;
        self.rest = rest;
        Some(piece)
    }

    fn peek(&mut self) -> Option<u8> {
        self.rest = self.rest.trim_ascii_start();
        self.rest.bytes().next()
    }

    fn skip(&mut self, mark: u8) -> bool {
        self.peek() == Some(mark) && self.take(1).is_some()
    }

    fn value(&mut self, depth: usize) -> Option<()> {
        match self.peek().filter(|_| depth < MOST_DEPTH)? {
            b'{' => self.object(depth),
            b'[' => self.array(depth),
            b'"' => self.string().map(drop),
            _ => self.scalar(),
        }
    }

    fn array(&mut self, depth: usize) -> Option<()> {
        self.take(1)?;
        self.out.push('[');
        while !self.skip(b']') {
            if self.skip(b',') {
                self.out.push(',');
            }
            self.value(depth + 1)?;
        }
        self.out.push(']');
        Some(())
    }

    fn object(&mut self, depth: usize) -> Option<()> {
        self.take(1)?;
        let (start, first) = (self.out.len(), self.members.len());
        while !self.skip(b'}') {
            self.skip(b',');
            let (from, key) = (self.out.len() - start, self.string()?);
            self.skip(b':').then(|| self.out.push(':'))?;
            let source = self.rest;
            self.value(depth + 1)?;
            if depth == 0 {
                self.top.push((key.clone(), &source[..source.len() - self.rest.len()]));
            }
            if depth > 0 || key != "id" {
                self.members.push((key, from..self.out.len() - start));
            }
        }
        self.members[first..].sort_unstable_by(|(a, _), (b, _)| a.bytes().cmp(b.bytes()));
        self.spare.clear();
        self.spare.push_str(&self.out[start..]);
        self.out.truncate(start);
        self.out.push('{');
        for (index, (_, member)) in self.members.drain(first..).enumerate() {
            if index > 0 {
                self.out.push(',');
            }
            self.out.push_str(&self.spare[member]);
        }
        self.out.push('}');
        Some(())
    }

    /// Gives what it says.
    fn string(&mut self) -> Option<Cow<'a, str>> {
        let inside = (self.peek()? == b'"').then(|| &self.rest[1..])?;
        let end = inside.bytes().position(|byte| matches!(byte, b'"' | b'\\'))?;
        if inside.as_bytes()[end] == b'"' {
            let quoted = self.take(end + 2)?;
            self.out.push_str(quoted);
            return Some(inside[..end].into());
        }
        let mut values = serde_json::Deserializer::from_str(self.rest).into_iter::<String>();
        let string = values.next()?.ok()?;
        self.take(values.byte_offset())?;
        write_string(&string, &mut self.out);
        Some(string.into())
    }

    fn scalar(&mut self) -> Option<()> {
        let word = self.take(self.rest.bytes().position(|byte| matches!(byte, b',' | b']' | b'}' | ..=b' '))?)?;
        if matches!(word, "true" | "false" | "null") || is_spelled_so(word) {
            self.out.push_str(word);
        } else {
            let number: serde_json::Number = word.parse().ok()?;
            self.out += &if number.is_f64() { float(number.as_f64()?) } else { number.to_string() };
        }
        Some(())
    }
}

/// Whether a number is short, and has no exponent or needless zero, and so has one spelling only.
fn is_spelled_so(number: &str) -> bool {
    let digits = number.strip_prefix('-').unwrap_or(number).as_bytes();
    (1..=16).contains(&digits.len())
        && digits.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'.'))
        && match digits.contains(&b'.') {
            true => !digits.starts_with(b"0.0000") && (!digits.ends_with(b"0") || digits.ends_with(b".0")),
            false => number != "-0",
        }
}

fn write_string(string: &str, out: &mut String) {
    out.push('"');
    for character in string.chars() {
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
        respelled(&serde_json::to_string_pretty(value).unwrap())
    }

    fn respelled(json: &str) -> String {
        let text = Canonical::of(&format!("{{ \"v\": {json}, \"id\": 1 }}")).unwrap().text;
        text["{\"v\":".len()..text.len() - 1].to_owned()
    }

    #[test]
    fn any_spelling_of_a_value_gives_the_same_text() {
        let json =
            r#"[1.50, 0.00001, -0, 1E2, 100000000000000000000, 0.10000000000000001, {"\u00e9\/": [], "id": {}}]"#;
        assert_eq!(respelled(json), r#"[1.5,1e-05,-0.0,100.0,1e+20,0.1,{"id":{},"é/":[]}]"#);
    }

    #[test]
    fn a_damaged_object_keeps_its_value_if_it_has_one() {
        crate::mutants::fuzz(r#"{"b": [1.25, -30, 1e-7, null], "a": {"é\n": "x", "c": true}}"#.as_bytes(), |bytes| {
            let json = String::from_utf8_lossy(bytes);
            let (own, value) = (Canonical::of(&json), serde_json::from_str::<serde_json::Map<String, Value>>(&json));
            value
                .map(|value| assert_eq!(Value::from(value), serde_json::from_str::<Value>(&own.unwrap().text).unwrap()))
                .is_ok()
        });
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
        fn a_short_decimal_is_spelled_as_its_float_is(number in r"-?(0|[1-9][0-9]{0,9})\.0{0,5}[0-9]{1,9}") {
            prop_assert_eq!(respelled(&number), float(number.parse().unwrap()));
        }

        #[test]
        fn the_text_reads_back_as_the_value(number: f64, near in -1e3..1e3f64, string in ".*") {
            let value = json!([number, near, string]);
            prop_assert_eq!(serde_json::from_str::<Value>(&text(&value)).unwrap(), value);
        }
    }
}
