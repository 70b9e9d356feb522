//! A card for every entry: enough to find it, and to know what later entries say of it.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::{Result, bail, ensure};

use super::store::stem;
use super::{Card, Damage, Damaged, Entry, EntryId, Index, Kind, Ledger, Measurement};
use crate::files::Stamp;
use crate::parallel::in_parallel;

/// How many ids an ambiguous search lists.
const MOST_LISTED: usize = 5;

pub struct Catalog {
    /// Of the sound entries, oldest first.
    pub cards: Vec<Card>,
    pub damage: Vec<Damage>,
    /// For an entry, the cards that speak of it.
    mentions: HashMap<EntryId, Vec<usize>>,
}

impl Catalog {
    /// Reads and checks every entry, but for those whose files are as `index` remembers them. Also
    /// gives, parallel to the cards, what `keep` made of each entry that was read.
    pub fn scan<T: Send>(
        ledger: &Ledger,
        index: Option<&Index>,
        keep: impl Fn(&Entry) -> Option<T> + Sync,
    ) -> Result<(Self, Vec<Option<T>>)> {
        let known: HashMap<&str, &Card> =
            index.iter().flat_map(|index| &index.cards).map(|card| (card.id.as_str(), card)).collect();
        let read = |path: &std::path::PathBuf| {
            let is_as_known =
                |card: &&&Card| Stamp::of(path).is_ok_and(|stamp| card.stamp == stamp) && is_at_home(card, path);
            match (!known.is_empty()).then(|| known.get(&*stem(path))).flatten().filter(is_as_known) {
                Some(&card) => Ok((card.clone(), None)),
                None => ledger.read(path).map(|(entry, stamp)| (Card::new(&entry, stamp), keep(&entry))),
            }
        };
        let (mut sound, mut damage) = (Vec::new(), Vec::new());
        for result in in_parallel(&ledger.files()?, read) {
            result.map_or_else(|harm| damage.push(harm), |card| sound.push(card));
        }
        sound.sort_by(|(a, _), (b, _)| (a.recorded, &a.id).cmp(&(b.recorded, &b.id)));
        let (cards, kept): (Vec<Card>, _) = sound.into_iter().unzip();
        let mut mentions = HashMap::<_, Vec<_>>::new();
        for (at, about) in cards.iter().enumerate().filter_map(|(at, card)| Some((at, card.about()?.clone()))) {
            mentions.entry(about).or_default().push(at);
        }
        let mut catalog = Self { cards, damage, mentions };
        let spoken_of = catalog
            .cards
            .iter()
            .filter_map(|card| Some((card.about()?.to_string(), format!("§{} speaks of it", card.id))));
        catalog.expect(spoken_of.collect::<Vec<_>>());
        Ok((catalog, kept))
    }

    /// Quickly, through the index, for a command that needs a sound ledger.
    pub fn open(workspace: &crate::workspace::Workspace) -> Result<Self> {
        Ok(Self::scan(&Ledger::new(workspace), Some(&Index::load(workspace)), |_| None::<()>)?.0.whole()?)
    }

    pub fn whole(mut self) -> Result<Self, Damaged> {
        Damaged::unless_none(std::mem::take(&mut self.damage)).map(|()| self)
    }

    /// Adds to the damage each of these ids that has no file. Each comes with what shows that it had one.
    pub fn expect(&mut self, ids: impl IntoIterator<Item = (String, String)>) {
        let mut ids = ids.into_iter().peekable();
        if ids.peek().is_none() {
            return;
        }
        let present: HashSet<&str> = self.cards.iter().map(|card| card.id.as_str()).collect();
        let mut told: HashSet<String> = self.damage.iter().map(|damage| damage.id.clone()).collect();
        let lost = ids.filter(|(id, _)| !present.contains(id.as_str()) && told.insert(id.clone()));
        self.damage.extend(lost.map(|(id, witness)| Damage::deleted(&id, &witness)));
    }

    /// The notes on an entry, its retraction, and the measurements that follow it, oldest first.
    pub(crate) fn mentions(&self, id: &EntryId) -> impl Iterator<Item = &Card> {
        self.mentions.get(id).into_iter().flatten().map(|&at| &self.cards[at])
    }

    pub(crate) fn retraction(&self, id: &EntryId) -> Option<&Card> {
        self.mentions(id).find(|card| matches!(card.kind, Kind::Retraction(_)))
    }

    /// The latest acceptance of an entry that has not been retracted.
    pub fn acceptance(&self, id: &EntryId) -> Option<&Card> {
        let stands = |card: &&Card| matches!(card.kind, Kind::Acceptance(_)) && self.retraction(&card.id).is_none();
        self.mentions(id).filter(stands).last()
    }

    /// The imported section with this id, else the one entry whose id holds `part`. It may begin with `§`.
    pub fn find(&self, part: &str) -> Result<&Card> {
        let part = part.trim().trim_start_matches('§').trim_start().to_lowercase();
        ensure!(!part.is_empty(), "the id is empty; `benchctl ledger list` shows the ids");
        if let Some(card) = self.cards.iter().find(|card| card.section() == Some(&part)) {
            return Ok(card);
        }
        let found: Vec<&Card> = self.cards.iter().filter(|card| card.id.as_str().contains(&part)).collect();
        let part = part.escape_debug();
        match found[..] {
            [card] => Ok(card),
            [] => bail!("no entry has `{part}` in its id; `benchctl ledger list` shows the ids"),
            _ => {
                let ids: Vec<_> = found.iter().take(MOST_LISTED).map(|card| format!("§{}", card.id)).collect();
                let more = if found.len() > MOST_LISTED { ", …" } else { "" };
                bail!(
                    "`{part}` is in the ids of {} entries ({}{more}); give more of the id",
                    found.len(),
                    ids.join(", ")
                )
            }
        }
    }
}

/// Moving a file keeps its stamp.
fn is_at_home(card: &Card, path: &Path) -> bool {
    let ending = Path::new("entries").join(super::month(card.recorded)).join(format!("{}.json", card.id));
    path.ends_with(ending)
}

impl Ledger {
    /// What `keep` makes of each measurement that is not retracted, oldest first. Entries are read on
    /// all cores and dropped at once, so only what is kept takes memory.
    pub fn standing<T: Send>(&self, keep: impl Fn(&Entry, &Measurement) -> Option<T> + Sync) -> Result<Vec<T>> {
        let (catalog, kept) = Catalog::scan(self, None, |entry| keep(entry, entry.measurement()?))?;
        let catalog = catalog.whole()?;
        let stands = catalog.cards.iter().map(|card| catalog.retraction(&card.id).is_none());
        Ok(kept.into_iter().zip(stands).filter_map(|(kept, stands)| kept.filter(|_| stands)).collect())
    }
}
