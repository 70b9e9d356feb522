//! Gathers the mistakes in a document, so that its author sees them all at once.

use std::fmt;

use anyhow::{Error, Result};

/// A reader fixes these first, and more would scroll them away.
const MOST_SHOWN: usize = 20;

/// An error that already shows its place.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Blamed {
    pub text: String,
    /// The bytes of the document that it points at.
    pub span: Option<std::ops::Range<usize>>,
}

impl fmt::Display for Blamed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl std::error::Error for Blamed {}

/// As an error it may be empty: a check that rests on an earlier mistake has nothing of its own to say.
#[derive(Debug, Default)]
pub(crate) struct Mistakes {
    found: Vec<Blamed>,
    has_failed: bool,
}

impl Mistakes {
    /// The error of a check that an earlier mistake prevents.
    pub(crate) fn told() -> Error {
        Self::default().into()
    }

    /// Every item, or the mistakes of all that have any.
    pub(crate) fn all<T, C: FromIterator<T>>(results: impl IntoIterator<Item = Result<T>>) -> Result<C> {
        let mut mistakes = Self::default();
        let items = results.into_iter().filter_map(|result| mistakes.note(result)).collect();
        mistakes.finish(Some(items))
    }

    /// The mistakes that each of these errors has.
    pub(crate) fn in_common(errors: impl IntoIterator<Item = Option<Error>>) -> Error {
        let lists = errors.into_iter().map(|error| error.map(Self::listed).unwrap_or_default());
        let common = lists.reduce(|all, own| all.into_iter().filter(|one| own.contains(one)).collect());
        Self { found: common.unwrap_or_default(), has_failed: true }.into()
    }

    fn listed(error: Error) -> Vec<Blamed> {
        error.downcast::<Self>().map(|several| several.found).unwrap_or_else(|error| {
            let span = error.downcast_ref::<Blamed>().and_then(|blamed| blamed.span.clone());
            vec![Blamed { text: format!("{error:#}"), span }]
        })
    }

    /// Keeps the error, if there is one, so that checking can go on.
    pub(crate) fn note<T>(&mut self, result: Result<T>) -> Option<T> {
        let keep = |error| {
            self.has_failed = true;
            self.found.extend(Self::listed(error));
        };
        result.map_err(keep).ok()
    }

    /// `value`, unless a mistake was noted.
    pub(crate) fn finish<T>(mut self, value: Option<T>) -> Result<T> {
        self.found.sort_by_key(|one| one.span.as_ref().map(|span| span.start));
        self.found.dedup();
        value.filter(|_| !self.has_failed).ok_or_else(|| self.into())
    }
}

impl fmt::Display for Mistakes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let [only] = &self.found[..] {
            return only.fmt(f);
        }
        write!(f, "there are {} mistakes:", self.found.len())?;
        for (number, one) in (1..=MOST_SHOWN).zip(&self.found) {
            write!(f, "\n\n{number}. {one}")?;
        }
        match self.found.len().saturating_sub(MOST_SHOWN) {
            0 => Ok(()),
            more => write!(f, "\n\nand {more} more"),
        }
    }
}

impl std::error::Error for Mistakes {}
