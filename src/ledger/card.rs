//! What the catalog keeps of an entry.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Body, Entry, EntryId};
use crate::files::Stamp;
use crate::plan::Point;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Card {
    pub id: EntryId,
    pub recorded: Timestamp,
    pub kind: Kind,
    /// Of its file, when the card was made.
    pub stamp: Stamp,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    Measurement { subject: (String, String, Point, Option<String>), nightly: bool, follows: Option<EntryId> },
    Note(EntryId),
    Retraction(EntryId),
    Acceptance(EntryId),
    Imported { section: Option<String> },
}

impl Card {
    pub(super) fn new(entry: &Entry, stamp: Stamp) -> Self {
        let kind = match &entry.body {
            Body::Measurement(one) => Kind::Measurement {
                subject: (one.model.clone(), one.device.clone(), one.point.clone(), one.folder()),
                nightly: one.nightly,
                follows: one.follows.clone(),
            },
            Body::Note(remark) => Kind::Note(remark.about.clone()),
            Body::Retraction(remark) => Kind::Retraction(remark.about.clone()),
            Body::Acceptance(remark) => Kind::Acceptance(remark.about.clone()),
            Body::Imported(imported) => Kind::Imported { section: imported.section.clone() },
        };
        Self { id: entry.id.clone(), recorded: entry.recorded, kind, stamp }
    }

    /// The earlier entry that it speaks of.
    pub fn about(&self) -> Option<&EntryId> {
        match &self.kind {
            Kind::Measurement { follows, .. } => follows.as_ref(),
            Kind::Note(about) | Kind::Retraction(about) | Kind::Acceptance(about) => Some(about),
            Kind::Imported { .. } => None,
        }
    }

    /// The id that it had in a hand-kept report, such as `9b`.
    pub fn section(&self) -> Option<&str> {
        if let Kind::Imported { section } = &self.kind { section.as_deref() } else { None }
    }
}
