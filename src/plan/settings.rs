//! Checks the protocol and each variant's options, and fills in their defaults.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use humantime::format_duration;
use toml::Value;

use super::Protocol;
use super::defaults::Defaults;
use super::written::{self, MAX_MARGIN, THREADS, WARMUP};
use crate::document::{Mistakes, NumberOrList, Numbers, Place, duration, whole};
use crate::wire::{FLUSH_DENORMALS, Optimization, Options};

/// The protocol, and the threads of a variant that sets none. A value that is wrong leaves its default.
pub(crate) fn protocol(
    written: written::Protocol,
    place: &Place,
    defaults: &mut Defaults,
    mistakes: &mut Mistakes,
) -> (Protocol, Numbers) {
    let usual = Protocol::default();
    let margin = defaults.fill(written.margin, &place.key("margin"), usual.margin);
    mistakes.note(place.key("margin").ensure(
        margin > 0.0 && margin <= MAX_MARGIN,
        format!("`margin` must be above 0 and at most {MAX_MARGIN}, not {margin}; it is a fraction, so 2% is 0.02"),
    ));
    mistakes.note(place.key("precision").ensure(
        written.precision.is_none_or(|precision| precision > 0.0 && precision <= MAX_MARGIN),
        format!("`precision` must be above 0 and at most {MAX_MARGIN}; it is a fraction, so ±5% is 0.05"),
    ));
    let threads = defaults.fill(written.threads, &place.key("threads"), NumberOrList::Number(1));
    let threads = mistakes.note(Numbers::check(threads, THREADS, "`threads`", &place.key("threads")));
    let warmup = defaults.fill(written.warmup, &place.key("warmup"), usual.warmup.into());
    let warmup = mistakes.note(whole(warmup, WARMUP, "`warmup`", &place.key("warmup"))).unwrap_or(usual.warmup);

    let mut time = |key: &str, written: Option<Value>, usual: Duration| {
        let place = place.key(key);
        let written = defaults.fill(written, &place, format_duration(usual).to_string().into());
        let time = mistakes.note(duration(&written, key, &place)).unwrap_or(usual);
        mistakes.note(place.ensure(!time.is_zero() || usual.is_zero(), format!("`{key}` must be longer than zero")));
        time
    };
    let protocol = Protocol {
        margin,
        precision: written.precision,
        warmup,
        sets_warmup: written.warmup.is_some(),
        pause: time("pause", written.pause, usual.pause),
        time_limit: time("time_limit", written.time_limit, usual.time_limit),
        step_timeout: time("step_timeout", written.step_timeout, usual.step_timeout),
        seed: written.seed,
        ..usual
    };
    (protocol, threads.unwrap_or(Numbers { values: vec![1], is_list: false }))
}

/// What the variant does not set is `inherited` from the one that it is made from, or else the default.
pub(crate) fn options(
    variant: &written::Variant,
    inherited: Option<&Options>,
    threads: usize,
    place: &Place,
    defaults: &mut Defaults,
) -> Result<Options> {
    let threads = match variant.threads {
        None => inherited.map_or(threads, |options| options.threads),
        Some(NumberOrList::Number(own)) => whole(own, THREADS, "`threads`", &place.key("threads"))?,
        Some(NumberOrList::List(_)) => {
            return Err(place.key("threads").error(
                "a variant's `threads` is one number; to repeat the comparison at each count, put the list in \
                 [protocol], and to compare counts, add a variant for each: { from = \"NAME\", threads = 2 }",
            ));
        }
    };
    let optimization = variant.optimization.or(inherited.map(|options| options.optimization));
    let optimization = defaults.fill(optimization, &place.key("optimization"), Optimization::default());
    let mut own = BTreeMap::new();
    flatten(&variant.config, "", &place.key("config"), &mut own)?;
    if let Some(flush) = variant.flush_denormals {
        let once = own.insert(FLUSH_DENORMALS.into(), u8::from(flush).to_string()).is_none();
        let twice = format!("`flush_denormals` and `{FLUSH_DENORMALS}` in `config` are one setting; keep one of them");
        place.key("flush_denormals").ensure(once, twice)?;
    }
    let config = inherited.into_iter().flat_map(|options| options.config.clone()).chain(own).collect();
    let kv_cache = variant.kv_cache.or(inherited.and_then(|options| options.kv_cache));
    Ok(Options { threads, optimization, config, provider: BTreeMap::new(), kv_cache })
}

/// Joins nested keys with dots, since `session.x = 1` and `"session.x" = 1` are meant alike.
pub(crate) fn flatten(
    table: &toml::Table,
    prefix: &str,
    place: &Place,
    config: &mut BTreeMap<String, String>,
) -> Result<()> {
    for (key, value) in table {
        let (name, place) = (format!("{prefix}{key}"), place.key(key));
        let text = match value {
            Value::Table(inner) => {
                flatten(inner, &format!("{name}."), &place, config)?;
                continue;
            }
            Value::String(text) => text.clone(),
            Value::Integer(number) => number.to_string(),
            Value::Float(number) if number.is_finite() => number.to_string(),
            Value::Boolean(on) => u8::from(*on).to_string(),
            _ => return Err(place.error(format!("`{name}` must be text, a finite number, true or false"))),
        };
        place.name().ensure(!key.trim().is_empty(), "a key is empty")?;
        place.ensure(!name.contains('\0') && !text.contains('\0'), "a setting cannot hold a NUL character")?;
        place.name().ensure(config.insert(name.clone(), text).is_none(), format!("`{name}` is set twice"))?;
    }
    Ok(())
}
