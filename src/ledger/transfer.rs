//! Entries on their way between hosts, as the text of their files.

use anyhow::{Context, Result, ensure};

use super::{Entry, Ledger};
use crate::files;

impl Ledger {
    pub fn stored(&self, entry: &Entry) -> Result<String> {
        let path = self.path_of(&entry.id, entry.recorded);
        std::fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))
    }

    /// Writes another ledger's entry byte for byte, unless it is here already. The inner error says why it is
    /// refused: it does not match its id, or is not what was expected.
    pub(crate) fn receive(&self, text: &str, is_expected: impl Fn(&Entry) -> bool) -> Result<Result<Entry, String>> {
        let entry = match Entry::decode(text.as_bytes()) {
            Ok(entry) if is_expected(&entry) => entry,
            Ok(entry) => return Ok(Err(format!("§{} is not what was asked for", entry.id))),
            Err(damage) => return Ok(Err(damage.message)),
        };
        if !files::create_new(&self.path_of(&entry.id, entry.recorded), text.as_bytes())? {
            ensure!(self.get(&entry.id, entry.recorded)? == entry, "another entry has the id §{}", entry.id);
        }
        Ok(Ok(entry))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ledger::{Body, Imported};
    use crate::workspace::Workspace;

    #[test]
    fn only_an_intact_and_expected_entry_is_received_and_only_once() {
        let folder = tempfile::tempdir().unwrap();
        let [from, to] = ["a", "b"].map(|name| Ledger::new(&Workspace::find(Some(&folder.path().join(name))).unwrap()));
        let body = Body::Imported(Imported { source: "old.md".into(), section: None, text: "faster".into() });
        let entry = from.append(body, jiff::Timestamp::now()).unwrap();
        let text = from.stored(&entry).unwrap();

        assert!(to.receive(&text.replace("faster", "slower"), |_| true).unwrap().unwrap_err().contains("edited"));
        assert!(to.receive(&text, |_| false).unwrap().is_err());
        assert!(to.files().unwrap().is_empty());
        for _ in 0..2 {
            assert_eq!(to.receive(&text, |_| true).unwrap().unwrap(), entry);
        }
        assert_eq!((to.files().unwrap().len(), to.stored(&entry).unwrap()), (1, text));
    }
}
