//! What a pattern says around its groups, and a looser pattern for the lines that it only just misses.

use anyhow::Result;
use regex::{Regex, RegexBuilder};
use regex_syntax::hir::{Class, Hir, HirKind};

use super::quantity::{Pinned, unit_named};

/// Anything that an app may print where a time belongs.
const ANY_TIME: &str = concat!(
    r"[-+<>~≈]?(?:\.?[0-9](?:[0-9]|[.,:'’_][0-9]|\s[0-9]{3}|[eE][+-]?[0-9]|\s?(?:h|m|min|s)\s?[0-9])*",
    r"|(?i-u:nan|infinity|inf)|∞)"
);

#[derive(Debug, Clone)]
pub(crate) struct Shape(Hir);

/// Which group a looser pattern lets hold more.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Loosen {
    Time,
    Arm,
}

impl Shape {
    pub(crate) fn of(pattern: &str) -> Result<Self> {
        Ok(Self(regex_syntax::parse(pattern)?))
    }

    pub(crate) fn pinned(&self, group: &str) -> Pinned {
        pinned(&self.0, group, Pinned::default()).unwrap_or_default()
    }

    /// Whether a unit is spelt out after a time's group.
    pub(crate) fn has_unit(&self) -> bool {
        any(&self.0, &|hir| (0..hir.kind().subs().len()).any(|at| unit_after(hir, at).is_some()))
    }

    /// Whether it spells out any text outside its groups.
    pub(crate) fn has_words(&self) -> bool {
        self.0.kind().subs().iter().any(|part| literal(part).is_some_and(|text| text.contains(char::is_alphabetic)))
    }

    /// Matches all that the pattern does, and the same with other padding, and another number and unit or another arm.
    pub(crate) fn loose(&self, what: Loosen) -> Result<Regex> {
        Ok(RegexBuilder::new(&loosen(&self.0, what, self.has_unit())).size_limit(100 << 20).build()?)
    }
}

fn any(hir: &Hir, holds: &impl Fn(&Hir) -> bool) -> bool {
    holds(hir) || hir.kind().subs().iter().any(|part| any(part, holds))
}

fn group_name(hir: &Hir) -> Option<&str> {
    let HirKind::Capture(group) = hir.kind() else { return None };
    group.name.as_deref()
}

fn is_time(hir: &Hir) -> bool {
    matches!(group_name(hir), Some("s" | "ms" | "us" | "ns"))
}

fn literal(hir: &Hir) -> Option<&str> {
    let HirKind::Literal(literal) = hir.kind() else { return None };
    str::from_utf8(&literal.0).ok()
}

fn accepts(class: &Class, character: char) -> bool {
    match class {
        Class::Unicode(class) => class.iter().any(|range| (range.start()..=range.end()).contains(&character)),
        Class::Bytes(class) => class.iter().any(|range| (range.start()..=range.end()).contains(&(character as u8))),
    }
}

fn is_space(hir: &Hir) -> bool {
    match hir.kind() {
        HirKind::Class(class) => accepts(class, ' ') && !('!'..='~').any(|other| accepts(class, other)),
        HirKind::Repetition(repeated) => is_space(&repeated.sub),
        _ => literal(hir).is_some_and(|text| text.trim().is_empty()),
    }
}

/// Such as `.*` and `\S+`, which take letters and punctuation alike.
fn is_wildcard(hir: &Hir) -> bool {
    match hir.kind() {
        HirKind::Class(class) => accepts(class, 'a') && accepts(class, '-') && accepts(class, '#'),
        HirKind::Repetition(_) | HirKind::Capture(_) => hir.kind().subs().iter().all(is_wildcard),
        _ => false,
    }
}

fn pinned(hir: &Hir, group: &str, outer: Pinned) -> Option<Pinned> {
    if group_name(hir) == Some(group) {
        return Some(outer);
    }
    let parts = hir.kind().subs();
    let counts = |part: &&Hir| !is_space(part) && !matches!(part.kind(), HirKind::Look(_));
    let pins = |part: &Hir| group_name(part).is_some() || !is_wildcard(part);
    parts.iter().enumerate().find_map(|(at, part)| {
        let sides = Pinned {
            before: parts[..at].iter().rfind(counts).map_or(outer.before, pins),
            after: parts[at + 1..].iter().find(counts).map_or(outer.after, pins),
        };
        pinned(part, group, if matches!(hir.kind(), HirKind::Concat(_)) { sides } else { outer })
    })
}

/// Where part `at` of a sequence is a time's group and a unit follows: the text after that unit, and the later parts.
fn unit_after(sequence: &Hir, at: usize) -> Option<(&str, &[Hir])> {
    let HirKind::Concat(parts) = sequence.kind() else { return None };
    is_time(&parts[at]).then_some(())?;
    let next = at + 1 + parts[at + 1..].iter().position(|part| !is_space(part))?;
    let text = literal(&parts[next])?.trim_start();
    let rest = text.trim_start_matches(char::is_alphabetic);
    unit_named(&text[..text.len() - rest.len()]).map(|_| (rest, &parts[next + 1..]))
}

fn padded(text: &str) -> String {
    let mut out = String::new();
    for (at, word) in text.split(char::is_whitespace).enumerate() {
        if at > 0 && !out.ends_with(r"\s+") {
            out += r"\s+";
        }
        out += &regex::escape(word);
    }
    out
}

fn loosen(hir: &Hir, what: Loosen, has_unit: bool) -> String {
    let inner = |part: &Hir| loosen(part, what, has_unit);
    match (hir.kind(), group_name(hir)) {
        (HirKind::Capture(group), Some(name)) if is_time(hir) => {
            // A unit shows where the time ends, so all before it can be taken.
            let own = &group.sub;
            let time = if has_unit { format!(r"{ANY_TIME}|{own}|\S+") } else { format!("{own}|{ANY_TIME}") };
            format!(r"\s*(?<{name}>{time})\s*?")
        }
        (HirKind::Capture(group), Some("arm")) => {
            format!(r"\s*(?<arm>{}{})\s*?", group.sub, if what == Loosen::Arm { r"|\S+" } else { "" })
        }
        (HirKind::Capture(group), _) => format!("(?:{})", inner(&group.sub)),
        (HirKind::Repetition(repeated), _) => {
            let most = repeated.max.map(|most| most.to_string()).unwrap_or_default();
            format!("(?:{}){{{},{most}}}{}", inner(&repeated.sub), repeated.min, if repeated.greedy { "" } else { "?" })
        }
        (HirKind::Alternation(choices), _) => {
            format!("(?:{})", choices.iter().map(inner).collect::<Vec<_>>().join("|"))
        }
        (HirKind::Concat(parts), _) => {
            let mut out = String::new();
            for (at, part) in parts.iter().enumerate() {
                out += &inner(part);
                if let Some((text, later)) = unit_after(hir, at) {
                    let rest = padded(text) + &later.iter().map(inner).collect::<String>();
                    // Any word in the unit's place, or a line that ends before the unit does.
                    return format!(r"{out}(?:\s*[a-zA-Z?[:^ascii:]]*?{rest}|\s*[mnuµ]?$)");
                }
            }
            out
        }
        _ if literal(hir).is_none() && is_space(hir) => r"\s+".into(),
        _ => literal(hir).map_or_else(|| format!("(?:{hir})"), padded),
    }
}
