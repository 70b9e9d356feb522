//! Reads the whole of the time that a pattern's group touches: its sign, all its digits and its unit.

use std::ops::Range;

use super::clean::GROUP_SPACE;

const SECOND: f64 = 1e9;
const MINUTE: f64 = 60.0 * SECOND;

/// In nanoseconds. `m` is a minute only before seconds, as in `1m3s`.
const UNITS: [(f64, &[&str]); 6] = [
    (1e6, &["ms", "msec", "msecs", "millis", "millisec", "millisecond", "milliseconds", "мс", "毫秒", "ミリ秒"]),
    (1e3, &["us", "µs", "μs", "usec", "usecs", "µsec", "μsec", "micros", "microsecond", "microseconds", "мкс", "微秒"]),
    (SECOND, &["s", "sec", "secs", "second", "seconds", "sek", "с", "сек", "秒"]),
    (1.0, &["ns", "nsec", "nsecs", "nanos", "nanosecond", "nanoseconds", "нс", "纳秒"]),
    (MINUTE, &["m", "min", "mins", "minute", "minutes", "мин"]),
    (60.0 * MINUTE, &["h", "hr", "hrs", "hour", "hours"]),
];

/// Whether the pattern spells out what is on each side of a group, spaces aside. Where it does not, the group may
/// hold only part of a name or a number.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Pinned {
    pub before: bool,
    pub after: bool,
}

/// What a number shows of its writer's marks, each a point or a comma.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Marks {
    pub decimal: Option<u8>,
    pub thousands: Option<u8>,
    /// As in `1.247`. The number is read with it as a decimal mark, until its log shows otherwise.
    pub either: Option<u8>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Quantity {
    pub ns: f64,
    /// Of its last digit.
    pub step_ns: f32,
    pub unit_ns: f32,
    /// Whether the line gave the unit, rather than the group's name.
    pub has_unit: bool,
    pub marks: Marks,
    pub neighbour: Option<Neighbour>,
}

/// A number one space before a time, which the pattern passes over.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Neighbour {
    /// As in `1 247`.
    MayBeThousands,
    /// As in `1 24.7`.
    Column,
}

/// Why a line that looks like a timing gives none.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Doubt {
    NotANumber,
    Negative,
    InsideAWord,
    TimeOfDay,
    Rate,
    Spaced,
    TwoTimes,
    UnknownUnit,
    Cut,
}

impl Doubt {
    pub(crate) fn cause(self) -> &'static str {
        match self {
            Self::NotANumber => "its time is not a number; correct the app's logging, or remove the line",
            Self::Negative => "its time is negative, so it cannot be a duration; time with a clock that never jumps",
            Self::InsideAWord => "the time's group begins inside a word; put the words before the time in the pattern",
            Self::TimeOfDay => {
                "the time's group is part of a date or a time of day; put the words before the duration in the pattern"
            }
            Self::Rate => "the time's group holds a rate, which falls as a pass gets slower; match a duration",
            Self::Spaced => {
                "a space beside its time could mark thousands or part two numbers; match both in the pattern, in one \
                 group or apart"
            }
            Self::TwoTimes => "two groups of the pattern hold a time each; let only one match on a line",
            Self::UnknownUnit => {
                "its time has no unit that benchctl knows, unlike other lines; log one unit throughout"
            }
            Self::Cut => "it ends before its time's unit, and too many lines do to leave them out; log shorter lines",
        }
    }
}

/// A group's place in its line.
pub(crate) struct Group<'a> {
    /// The line, without the arm's name and all on the far side of it.
    pub text: &'a str,
    pub range: Range<usize>,
    /// Where the whole pattern's match ends.
    pub match_end: usize,
    pub pinned: Pinned,
    /// That the group is named for.
    pub unit_ns: f64,
}

fn digits(text: &str) -> usize {
    text.bytes().take_while(u8::is_ascii_digit).count()
}

fn last_digits(text: &str) -> usize {
    text.bytes().rev().take_while(u8::is_ascii_digit).count()
}

fn is_separator(character: char) -> bool {
    matches!(character, '.' | ',' | '\'' | '’' | '_' | GROUP_SPACE)
}

fn ends_with_letter(text: &str) -> bool {
    text.ends_with(|last: char| last.is_ascii_alphabetic())
}

pub(crate) fn unit_named(word: &str) -> Option<f64> {
    UNITS.iter().find(|(_, names)| names.iter().any(|name| name.eq_ignore_ascii_case(word))).map(|&(ns, _)| ns)
}

/// The word at the start of `text`, after any spaces, and where it ends.
fn word(text: &str) -> (&str, usize) {
    let rest = text.trim_start();
    // Chinese and Japanese put no space between a Latin unit and the next word.
    let is_latin = rest.starts_with(|first: char| first.is_ascii());
    let length = rest.find(|next: char| !next.is_alphabetic() || is_latin && next > '\u{2e80}').unwrap_or(rest.len());
    (&rest[..length], text.len() - rest.len() + length)
}

/// The unit at the start of `text`, and where it ends.
pub(crate) fn unit(text: &str) -> Option<(f64, usize)> {
    let (word, end) = word(text);
    let (ns, rest) = (unit_named(word)?, &text[end..]);
    // In `avg 12.5 min 11.0`, the word names the next number.
    let names_next = ns >= MINUTE && digits(rest.trim_start_matches([' ', '\t', ':', '('])) > 0;
    (!rest.starts_with('=') && !names_next && !word.eq_ignore_ascii_case("m")).then_some((ns, end))
}

/// What the words near a number say of its unit, as in `time_us=12`, `12 (s)` and `"t": 12, "unit": "ms"`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Hint {
    /// They name the unit in which it was read.
    Agrees,
    /// They name one of ten to this power of nanoseconds.
    Other(u8),
}

pub(crate) fn hint(before: &str, after: &str, unit_ns: f32) -> Option<Hint> {
    const NEAR: usize = 3;
    let parts = |character: char| !character.is_alphabetic();
    let is_word = |word: &&str| !word.is_empty();
    let words = before.rsplit(parts).filter(is_word).take(NEAR).chain(after.split(parts).filter(is_word).take(NEAR));
    // The last part of a name such as `timeMs`.
    let named = |word: &str| {
        unit_named(word).or_else(|| {
            unit_named(&word[word.rfind(char::is_uppercase)?..]).filter(|_| word.starts_with(char::is_lowercase))
        })
    };
    let hints = words.filter_map(named).filter(|&ns| ns <= SECOND);
    let hints = hints.map(|ns| if ns as f32 == unit_ns { Hint::Agrees } else { Hint::Other(ns.log10().round() as u8) });
    hints.min_by_key(|&hint| hint != Hint::Agrees)
}

/// Whether `text` starts as a unit might in another language, or a `µ` in another encoding.
pub(crate) fn may_be_unit(text: &str) -> bool {
    let starts = |stem: &&str| text.get(..stem.len()).is_some_and(|start| start.eq_ignore_ascii_case(stem));
    text.starts_with(|next: char| next == '?' || !next.is_ascii())
        || ["sek", "seg", "secon", "mili", "milli", "micro", "mikro", "nano", "minut"].iter().any(starts)
}

fn is_rate(text: &str) -> bool {
    let (word, end) = word(text);
    let per_time = text[end..].strip_prefix('/').and_then(unit).is_some();
    per_time || ["fps", "hz", "qps"].iter().any(|rate| rate.eq_ignore_ascii_case(word))
}

/// The length of the number at the start of `text`, with the separators that `joins` accepts.
fn length(text: &str, joins: impl Fn(char) -> bool) -> usize {
    let mut end = digits(text);
    while let Some(mark) = text[end..].chars().next().filter(|&mark| joins(mark)) {
        let more = digits(&text[end + mark.len_utf8()..]);
        if more == 0 || mark == ' ' && (more != 3 || text[..end].contains(['.', ','])) {
            break;
        }
        end += mark.len_utf8() + more;
    }
    let Some(exponent) = text[end..].strip_prefix(['e', 'E']) else { return end };
    let unsigned = exponent.strip_prefix(['+', '-']).unwrap_or(exponent);
    if digits(unsigned) == 0 { end } else { text.len() - unsigned.len() + digits(unsigned) }
}

/// A number, as so many of a unit.
fn parse(text: &str, unit_ns: f64, has_unit: bool) -> Option<Quantity> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let is_mark = |character: char| !character.is_ascii_digit();
    let last = mantissa.char_indices().rfind(|&(_, character)| is_mark(character));
    let point = last.filter(|&(at, mark)| matches!(mark, '.' | ',') && !mantissa[..at].contains(mark));
    let (whole, fraction) = point.map_or((mantissa, ""), |(at, _)| (&mantissa[..at], &mantissa[at + 1..]));
    let grouping = whole.chars().find(|&character| is_mark(character));
    if let Some(mark) = grouping {
        // India groups by two above the thousands.
        let sizes: Vec<_> =
            whole.split(mark).map(|group| if group.contains(is_mark) { 0 } else { group.len() }).collect();
        let [1..=3, middle @ .., 3] = &sizes[..] else { return None };
        middle.iter().all(|size| matches!(size, 2 | 3)).then_some(())?;
    }
    let is_either = (1..=3).contains(&whole.len()) && !whole.starts_with('0') && fraction.len() == 3;
    let (decimal, thousands) = (point.map(|(_, mark)| mark as u8), grouping.filter(|mark| matches!(mark, '.' | ',')));
    let marks = if is_either && mantissa.len() == text.len() {
        Marks { either: decimal, ..Marks::default() }
    } else {
        Marks { decimal, thousands: thousands.map(|mark| mark as u8), either: None }
    };
    let steps =
        mantissa.bytes().filter(u8::is_ascii_digit).fold(0.0, |sum, digit| sum * 10.0 + f64::from(digit - b'0'));
    let step_ns = unit_ns * 10_f64.powi(exponent.parse::<i32>().ok()?.checked_sub(fraction.len().try_into().ok()?)?);
    let ns = steps * step_ns;
    // Far beyond any duration, and small enough that sums and squares stay finite.
    (ns < 1e30).then_some(Quantity {
        ns,
        step_ns: step_ns as f32,
        unit_ns: unit_ns as f32,
        has_unit,
        marks,
        neighbour: None,
    })
}

/// A time in parts, such as `1m3.2s` or `1 s 200 ms`, at the start of `text`, and where it ends.
fn in_parts(text: &str) -> Option<(Quantity, usize)> {
    let count = digits(text);
    let (word, end) = word(&text[count..]);
    let large = unit_named(word).filter(|&ns| ns >= SECOND && count > 0)?;
    let rest = &text[count + end..];
    let rest = rest.strip_prefix(' ').unwrap_or(rest);
    let (small, end) = in_parts(rest).or_else(|| {
        let length = length(rest, is_separator);
        let (unit_ns, end) = unit(&rest[length..]).filter(|_| length > 0)?;
        Some((parse(&rest[..length], unit_ns, true)?, length + end))
    })?;
    let next_down = if large == SECOND { 1e6 } else { large / 60.0 };
    let whole = parse(&text[..count], large, true)?;
    (small.unit_ns == next_down as f32 && small.ns < large).then_some((
        Quantity { ns: whole.ns + small.ns, step_ns: small.step_ns, ..whole },
        text.len() - rest.len() + end,
    ))
}

impl Group<'_> {
    /// The time, and where it is, with its unit.
    pub(crate) fn read(&self) -> Result<(Quantity, Range<usize>), Doubt> {
        let (text, range) = (self.text, &self.range);
        let first = text[range.clone()].find(|next: char| next.is_ascii_digit()).ok_or(Doubt::NotANumber)?;
        let first = range.start + first;
        let start = self.start(first);
        let (quantity, place) = match self.on_a_clock(start)?.or_else(|| self.in_parts(start)) {
            Some(read) => read,
            None => self.plain(start)?,
        };
        let before = &text[..place.start];
        // Between two words, a hyphen is no sign.
        let joins = |rest: &str| {
            rest.chars().next_back().map_or(self.pinned.before, |last| last.is_alphanumeric() || last == '-')
        };
        if before.strip_suffix('-').is_some_and(|rest| !joins(rest)) {
            return Err(Doubt::Negative);
        }
        let lead = text.get(range.start..place.start).unwrap_or_default().trim_matches([' ', '\t', '+', '~', '≈']);
        let rest = text.get(place.end..range.end).unwrap_or_default();
        if !lead.is_empty() || rest.contains(|next: char| next.is_ascii_digit()) {
            return Err(Doubt::NotANumber);
        }
        Ok((quantity, place))
    }

    /// Where the number starts that has a digit at `digit`.
    fn start(&self, digit: usize) -> usize {
        let mut start = digit - last_digits(&self.text[..digit]);
        loop {
            let before = &self.text[..start];
            let joins = |mark: char| is_separator(mark) && !(mark == ',' && self.pinned.before);
            let exponent = || before.strip_suffix(['+', '-']).unwrap_or(before).strip_suffix(['e', 'E']);
            let Some(rest) = before.strip_suffix(joins).or_else(exponent) else { return start };
            let earlier = rest.len() - last_digits(rest);
            if earlier == rest.len() {
                let is_bare_fraction = before.ends_with('.') && rest.ends_with([' ', '=', ':', '-']);
                return start - usize::from(is_bare_fraction);
            }
            // The digits of a name, as in `fp32,12.5`.
            if ends_with_letter(&rest[..earlier]) {
                return start;
            }
            start = earlier;
        }
    }

    /// .NET and Python print a duration as `0:00:01.5`. With any hours it is taken for a time of day.
    fn on_a_clock(&self, start: usize) -> Result<Option<(Quantity, Range<usize>)>, Doubt> {
        let text = self.text;
        let on_clock = |character: char| character.is_ascii_digit() || character == ':';
        let from = text[..start].trim_end_matches(on_clock).len();
        let to = text.len() - text[start..].trim_start_matches(on_clock).len();
        // What ends a name, as in `fp32:`, is no part of it.
        let from = if ends_with_letter(&text[..from]) && !text[..from].ends_with('T') {
            (from + digits(&text[from..])).min(start)
        } else {
            from
        };
        let clock = text[from..to].trim_start_matches(':');
        let (from, clock) = (to - clock.len(), clock.trim_end_matches(':'));
        if !clock.contains(':') {
            return Ok(None);
        }
        match clock.split(':').take(4).collect::<Vec<_>>()[..] {
            [hours, minutes, seconds] if minutes.len() == 2 && seconds.len() == 2 => {
                if hours.bytes().any(|digit| digit != b'0') {
                    return Err(Doubt::TimeOfDay);
                }
                let at = from + clock.len() - 2;
                let end = at + length(&text[at..], |mark| matches!(mark, '.' | ','));
                let (seconds, minutes) = (parse(&text[at..end], SECOND, true), parse(minutes, MINUTE, true));
                let (seconds, minutes) = seconds.zip(minutes).ok_or(Doubt::NotANumber)?;
                Ok(Some((Quantity { ns: minutes.ns + seconds.ns, marks: Marks::default(), ..seconds }, from..end)))
            }
            // The pattern may say that the other part is something else, such as a count.
            _ if from < start && !self.pinned.before => Err(Doubt::TimeOfDay),
            _ if start + digits(&text[start..]) < from + clock.len() && !self.pinned.after => Err(Doubt::TimeOfDay),
            _ => Ok(None),
        }
    }

    /// The time in parts of which the number at `start` is one.
    fn in_parts(&self, start: usize) -> Option<(Quantity, Range<usize>)> {
        let part_before = |&start: &usize| {
            let before = &self.text[..start];
            let before = before.strip_suffix(' ').filter(|_| !self.pinned.before).unwrap_or(before);
            let number = before.trim_end_matches(char::is_alphabetic);
            unit_named(&before[number.len()..])?;
            let number = number.strip_suffix(' ').unwrap_or(number);
            let earlier = number.len() - last_digits(number);
            (!number[..earlier].ends_with(|last: char| last.is_alphanumeric() && !"hm".contains(last) || last == '.'))
                .then_some(earlier)
        };
        let read = |from: usize| in_parts(&self.text[from..]).map(|(quantity, end)| (quantity, from..from + end));
        let starts = std::iter::successors(Some(start), part_before).take(4);
        starts.filter_map(read).filter(|(_, place)| place.end > start).last()
    }

    fn plain(&self, start: usize) -> Result<(Quantity, Range<usize>), Doubt> {
        let (before, text) = self.text.split_at(start);
        if ends_with_letter(before) && !self.pinned.before {
            return Err(Doubt::InsideAWord);
        }
        let in_group = self.range.end - start;
        // A comma parts columns where one also comes before the number, or the pattern matches what follows it.
        let is_column = before.ends_with(',')
            || self.pinned.after && text[in_group..].starts_with(',') && self.match_end > self.range.end + 1;
        let without_commas = || length(text, |mark| is_separator(mark) && mark != ',');
        let mut end = length(text, is_separator);
        // A list, as in `12.5,13.5`, is no number.
        let is_list = || text[..without_commas()].contains('.') && parse(&text[..end], 1.0, false).is_none();
        if text[..end].contains(',') && without_commas() >= in_group && (is_column || is_list()) {
            end = without_commas();
        }

        let spaced = length(text, |mark| is_separator(mark) || mark == ' ');
        if spaced > end && text[end..].starts_with(' ') && digits(text) == end && end <= 3 {
            if spaced <= in_group || !self.pinned.after && unit(&text[spaced..]).is_some() {
                end = spaced;
            } else if !self.pinned.after {
                return Err(Doubt::Spaced);
            }
        }
        let neighbour = before.strip_suffix(' ').filter(|_| !self.pinned.before).and_then(|rest| {
            let (words, number) = rest.split_at(rest.len() - last_digits(rest));
            let may_be_thousands = number.len() <= 3 && !number.starts_with('0') && digits(text) == 3;
            (!number.is_empty() && words.ends_with([' ', '=', ':'])).then_some(if may_be_thousands {
                Neighbour::MayBeThousands
            } else {
                Neighbour::Column
            })
        });

        let rest = &text[end..];
        if !self.pinned.after
            && rest.strip_prefix(['-', '/']).is_some_and(|rest| digits(rest) == 2 && rest[2..].starts_with(['-', '/']))
        {
            return Err(Doubt::TimeOfDay);
        }
        let unit = unit(rest);
        if unit.is_none() && is_rate(rest) {
            return Err(Doubt::Rate);
        }
        let (unit_ns, unit_end) = unit.unwrap_or((self.unit_ns, 0));
        let quantity = parse(&text[..end], unit_ns, unit.is_some()).ok_or(Doubt::NotANumber)?;
        Ok((Quantity { neighbour, ..quantity }, start..start + end + unit_end))
    }
}
