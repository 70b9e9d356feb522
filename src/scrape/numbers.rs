//! Reads numbers as apps print them in any locale, judging commas by all the numbers of one log.

use anyhow::{Context, Result, bail, ensure};

/// Whether a number's one comma could also be a separator of thousands.
fn is_ambiguous(text: &str) -> bool {
    let three_digits = |rest: &str| rest.len() == 3 && rest.bytes().all(|byte| byte.is_ascii_digit());
    text.split_once(',').is_some_and(|(whole, rest)| {
        (1..=3).contains(&whole.len()) && !whole.starts_with('0') && !whole.contains('.') && three_digits(rest)
    })
}

/// The character before the fraction, as far as this number shows it.
fn decimal_mark(text: &str) -> Option<char> {
    let last = text.chars().rfind(|character| matches!(character, '.' | ',')).filter(|_| !is_ambiguous(text))?;
    let other = if last == '.' { ',' } else { '.' };
    Some(if text.matches(last).count() > 1 { other } else { last })
}

/// `texts` are numbers with their lines. Gives their values, and the finest step that any was printed in.
pub fn read(texts: &[(usize, &str)]) -> Result<(Vec<f64>, f64)> {
    let shown = texts.iter().find_map(|(_, text)| decimal_mark(text));
    let doubtful = texts.iter().find(|(_, text)| is_ambiguous(text));
    // Where every number is ambiguous, both readings give the same ratios.
    if let (None, Some((line, text)), true) = (shown, doubtful, texts.iter().any(|(_, text)| !is_ambiguous(text))) {
        bail!("line {line}: the comma in {text} could mark decimals or thousands; log with a fixed number of decimals");
    }
    let (mut values, mut step) = (Vec::new(), f64::INFINITY);
    for (line, text) in texts {
        let mark = decimal_mark(text).or(shown).unwrap_or(',');
        let is_grouping = |character: &char| {
            matches!(character, '.' | ',' | ' ' | '\'' | '\u{a0}' | '\u{202f}') && *character != mark
        };
        let plain = text
            .chars()
            .filter(|character| !is_grouping(character))
            .collect::<String>()
            .replace(mark, ".")
            .to_lowercase();
        let value: f64 = plain.parse().ok().with_context(|| format!("line {line}: `{text}` is not a number"))?;
        ensure!(value.is_finite() && value >= 0.0, "line {line}: `{text}` cannot be a duration");
        let (digits, exponent) = plain.split_once('e').unwrap_or((&plain, "0"));
        let decimals = digits.split_once('.').map_or(0, |(_, fraction)| fraction.len());
        step = step.min(10_f64.powf(exponent.parse::<f64>().unwrap_or(0.0) - decimals as f64));
        values.push(value);
    }
    Ok((values, step))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(texts: &[&str]) -> Result<(Vec<f64>, f64)> {
        read(&texts.iter().copied().enumerate().collect::<Vec<_>>())
    }

    #[test]
    fn the_other_numbers_say_what_a_comma_is() {
        assert_eq!(of(&["12,5", "1,250", "7"]).unwrap(), (vec![12.5, 1.25, 7.0], 0.001));
        assert_eq!(of(&["1,250", "987.5", "2,000,000"]).unwrap().0, [1250.0, 987.5, 2e6]);
        assert_eq!(of(&["1.250,5", "1,5E-1"]).unwrap().0, [1250.5, 0.15]);
        assert_eq!(of(&["1,250", "2,500"]).unwrap().0, [1.25, 2.5]);
        assert!(of(&["987", "1,023"]).unwrap_err().to_string().contains("line 1: the comma in 1,023"));
        assert!(of(&["NaN"]).is_err() && of(&["-1"]).is_err());
    }
}
