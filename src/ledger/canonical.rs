//! The one spelling of a JSON value that ids are hashed from. Changing it would void every id, so
//! it is written out here and not left to a library, whose spelling of numbers may change.

use serde_json::Value;

/// `value` with sorted keys and no white space: the same text as Python's
/// `json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)`.
pub fn text(value: &Value) -> String {
    let mut out = String::new();
    write(value, &mut out);
    out
}

fn write(value: &Value, out: &mut String) {
    match value {
        Value::Object(fields) => {
            let mut fields: Vec<_> = fields.iter().collect();
            fields.sort_unstable_by_key(|&(key, _)| key);
            out.push('{');
            for (index, (key, field)) in fields.into_iter().enumerate() {
                out.push_str(if index > 0 { "," } else { "" });
                write_string(key, out);
                out.push(':');
                write(field, out);
            }
            out.push('}');
        }
        Value::Array(items) => {
            out.push('[');
            for (index, item) in items.iter().enumerate() {
                out.push_str(if index > 0 { "," } else { "" });
                write(item, out);
            }
            out.push(']');
        }
        Value::String(string) => write_string(string, out),
        Value::Number(number) => {
            out.push_str(&number.as_f64().filter(|_| number.is_f64()).map_or_else(|| number.to_string(), float));
        }
        Value::Bool(_) | Value::Null => out.push_str(&value.to_string()),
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
    use serde_json::json;

    use super::*;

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
