//! The ways in which a ledger can fail to be what was recorded.

use std::fmt;

use serde::Serialize;

/// An error lists this many, and counts the rest.
const MOST_LISTED: usize = 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Harm {
    Edited,
    Renamed,
    Corrupt,
    Deleted,
    /// Not harmed, but beyond this benchctl, so nothing can be said of it.
    Newer,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Damage {
    pub kind: Harm,
    /// As the file's name gives it.
    pub id: String,
    pub message: String,
}

impl Damage {
    /// `why` is to follow the file's name, which the reader adds.
    pub(super) fn new(kind: Harm, why: impl fmt::Display) -> Self {
        // Nothing but the original bytes has the entry's id.
        let cure = match kind {
            Harm::Edited | Harm::Corrupt => "restore it from git or a backup",
            Harm::Deleted => "restore it from git or a backup, and use `ledger retract` to withdraw it",
            Harm::Renamed => "move it back, or delete the copy",
            Harm::Newer => "upgrade benchctl",
        };
        Self { kind, id: String::new(), message: format!("{why}; {cure}") }
    }

    pub fn deleted(id: &str, witness: &str) -> Self {
        Self {
            id: id.to_owned(),
            ..Self::new(Harm::Deleted, format!("§{id} was deleted: {witness}, but the ledger has no such entry"))
        }
    }
}

/// The error of any command that would have to rest on a damaged ledger.
#[derive(Debug)]
pub struct Damaged(pub Vec<Damage>);

impl Damaged {
    pub(crate) fn unless_none(damage: Vec<Damage>) -> Result<(), Self> {
        if damage.is_empty() { Ok(()) } else { Err(Self(damage)) }
    }

    /// Whether it is known to have been tampered with, and not just too new to be judged.
    pub(crate) fn is_certain(&self) -> bool {
        self.0.iter().all(|damage| damage.kind != Harm::Newer)
    }
}

impl fmt::Display for Damaged {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let listed: Vec<&str> = self.0.iter().take(MOST_LISTED).map(|damage| damage.message.as_str()).collect();
        f.write_str(&listed.join("\n"))?;
        match self.0.len().saturating_sub(MOST_LISTED) {
            0 => Ok(()),
            more => write!(f, "\nand {more} more, which `benchctl ledger verify` lists"),
        }
    }
}

impl std::error::Error for Damaged {}
