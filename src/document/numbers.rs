//! Numbers and durations as people write them, checked at their place.

use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::time::Duration;

use anyhow::Result;
use humantime::format_duration;
use toml::Value;

use super::{NumberOrList, Place};

/// Longer is a slip, such as "5M", which is five months.
const MAX_DURATION: Duration = Duration::from_secs(7 * 24 * 3600);

/// `value`, if it is in `range`.
pub fn whole<T: TryFrom<i64>>(value: i64, range: RangeInclusive<i64>, what: &str, place: &Place) -> Result<T> {
    let fitting = T::try_from(value).ok().filter(|_| range.contains(&value));
    fitting.ok_or_else(|| place.error(format!("{what} must be from {} to {}, not {value}", range.start(), range.end())))
}

pub fn duration(value: &Value, key: &str, place: &Place) -> Result<Duration> {
    let text = value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_owned());
    let Ok(time) = humantime::parse_duration(&text) else {
        return Err(place.error(match text.parse::<f64>() {
            Ok(number) if number.is_finite() && number > 0.0 => {
                format!("`{key}` needs a unit: write \"{text}ms\", \"{text}s\" or \"{text}m\"")
            }
            _ => format!("`{key}` must be a duration such as \"100ms\", \"30s\" or \"5m\", not {value}"),
        }));
    };
    place.ensure(
        time <= MAX_DURATION,
        format!("`{key}` must be at most 7 days, not {}; minutes are written \"5m\"", format_duration(time)),
    )?;
    Ok(time)
}

/// One number, or a list of at least one.
#[derive(Clone)]
pub struct Numbers {
    pub values: Vec<usize>,
    pub is_list: bool,
}

impl Numbers {
    pub fn check(written: NumberOrList, range: RangeInclusive<i64>, what: &str, place: &Place) -> Result<Self> {
        let list = match written {
            NumberOrList::Number(one) => {
                return Ok(Self { values: vec![whole(one, range, what, place)?], is_list: false });
            }
            NumberOrList::List(list) => list,
        };
        place.ensure(!list.is_empty(), format!("{what} is an empty list; give it a number, or leave it out"))?;
        let (mut values, mut seen) = (Vec::new(), HashSet::new());
        for (index, value) in list.into_iter().enumerate() {
            values.push(whole(value, range.clone(), what, &place.item(index))?);
            place.item(index).ensure(seen.insert(value), format!("{what} lists {value} twice"))?;
        }
        Ok(Self { values, is_list: true })
    }

    pub fn first(&self) -> usize {
        self.values[0]
    }
}

/// Bytes, written with their unit.
pub(crate) fn size(value: &Value, key: &str, place: &Place) -> Result<u64> {
    let text = value.as_str().map(str::trim).filter(|text| text.ends_with(['b', 'B']));
    let size = text.and_then(|text| text.parse::<bytesize::ByteSize>().ok());
    let wrong =
        || place.error(format!("`{key}` must be a size with its unit, such as \"30MB\" or \"1.5GiB\", not {value}"));
    size.map(|size| size.as_u64()).ok_or_else(wrong)
}
