//! Ids, which an entry's content alone decides.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::canonical::Canonical;

/// Crockford's base 32, which leaves out the letters that are misread: i, l, o and u.
const ALPHABET: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
/// 50 bits: a thousand entries on one day collide with a chance under one in a billion.
const HASH_LENGTH: usize = 10;

/// Such as `261225-k3f9qa7m2x`: the UTC date, and the start of the entry's hash.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct EntryId(String);

impl EntryId {
    /// The id of a stored entry.
    pub(super) fn of(content: &Canonical, recorded: Timestamp) -> Self {
        let digest = Sha256::digest(&content.text);
        let bits = digest.iter().take(8).fold(0u64, |bits, &byte| bits << 8 | u64::from(byte));
        let hash: String =
            (1..=HASH_LENGTH).map(|n| char::from(ALPHABET[(bits >> (64 - 5 * n)) as usize % 32])).collect();
        Self(format!("{}-{hash}", recorded.strftime("%y%m%d")))
    }

    /// Whether `text` has the form of an id.
    pub(crate) fn is_well_formed(text: &str) -> bool {
        text.split_once('-').is_some_and(|(date, hash)| {
            (date.len(), hash.len()) == (6, HASH_LENGTH)
                && date.bytes().all(|byte| byte.is_ascii_digit())
                && hash.bytes().all(|byte| ALPHABET.contains(&byte))
        })
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for EntryId {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if Self::is_well_formed(&text) { Ok(Self(text)) } else { Err(format!("`{text}` is not an id")) }
    }
}

impl fmt::Display for EntryId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected id comes from the Python program in docs/ledger.md.
    #[test]
    fn the_documented_recipe_gives_the_same_id() {
        let recorded = "2026-12-25T23:59:59Z";
        let content =
            serde_json::json!({"recorded": recorded, "title": "½ ×", "arms": [{"ratio": 0.42, "diff": 1e-7}]});
        let id = EntryId::of(&Canonical::of(&content.to_string()).unwrap(), recorded.parse().unwrap());
        assert_eq!(id.as_str(), "261225-smnwjad57w");
        assert!(EntryId::is_well_formed(id.as_str()));
    }
}
