//! Reads what the scorer printed: one JSON object a line, for each input in order.

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value};

use crate::analysis::Metric;

/// An input, a figure, and the part and the whole that it adds.
type Score = (usize, &'static Metric, [f64; 2]);

pub(super) fn parse(printed: &str, figures: &[&'static Metric], inputs: usize) -> Result<Vec<Score>> {
    let lines = (1..).zip(printed.trim_start_matches('\u{feff}').lines()).filter(|(_, line)| !line.trim().is_empty());
    let mut scores = Vec::new();
    for (input, (number, line)) in lines.clone().enumerate().take(inputs) {
        let own = of_line(line, figures).with_context(|| format!("its line {number} is wrong"))?;
        scores.extend(own.into_iter().map(|(metric, score)| (input, metric, score)));
    }
    let count = lines.count();
    ensure!(count == inputs, "it must print one line for each of the {inputs} inputs, but gave {count}");
    Ok(scores)
}

fn of_line(line: &str, figures: &[&'static Metric]) -> Result<Vec<(&'static Metric, [f64; 2])>> {
    let Ok(object) = serde_json::from_str::<Option<Map<String, Value>>>(line) else {
        ensure!(
            !line.contains("NaN") && !line.contains("Infinity"),
            "it holds NaN or infinity; `null` leaves an input out"
        );
        bail!("it is no JSON object; anything else belongs on stderr");
    };
    let Some(object) = object else { return Ok(Vec::new()) };
    if let Some(name) = object.keys().find(|name| figures.iter().all(|metric| metric.name != *name)) {
        // The name goes into the entry, so it must be no path.
        let name: String =
            name.chars().take_while(|letter| letter.is_alphanumeric() || *letter == '_').take(40).collect();
        bail!("it has the figure `{name}`, which `figures` does not declare");
    }
    let mut scores = Vec::new();
    for &metric in figures {
        let name = metric.name;
        let score = match object.get(name).with_context(|| format!("it lacks `{name}`; `null` leaves an input out"))? {
            Value::Null => continue,
            Value::Bool(yes) => Some([f64::from(u8::from(*yes)), 1.0]),
            Value::Number(value) => value.as_f64().map(|value| [value, 1.0]),
            pair => serde_json::from_value(pair.clone()).ok().filter(|[_, whole]: &[f64; 2]| *whole >= 0.0),
        };
        scores.push((
            metric,
            score.with_context(|| {
                format!("`{name}` must be a number, `null`, or [part, whole] with a whole of 0 or more")
            })?,
        ));
    }
    Ok(scores)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mutants::fuzz;

    #[test]
    fn damaged_lines_give_finite_scores_or_are_refused() {
        let figures = [Metric::own("cer", crate::analysis::metric::Better::Lower)];
        fuzz(b"{\"cer\": 0.25}\n{\"cer\": [3, 6e1]}\nnull\n{\"cer\": null}\n", |bytes| {
            let scores = parse(&String::from_utf8_lossy(bytes), &figures, 4);
            assert!(
                scores
                    .iter()
                    .flatten()
                    .all(|(input, _, pair)| *input < 4 && pair.iter().all(|value| value.is_finite()))
            );
            scores.is_ok()
        });
    }
}
