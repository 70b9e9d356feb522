//! Task `retrieval`: an embedder ranks documents for queries, and arms are compared by what they find.

mod collection;

use std::ops::Range;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::columns::COLUMN;
use super::embedding::{POOLING, Vectors};
use super::keys::Key;
use super::setup::OUTPUT;
use super::text::{TOKENIZER, TextEncoder};
use super::{Kind, Setup, Task};
use crate::analysis::metric::{self, Against};
use crate::analysis::require::Subject;
use crate::analysis::search::{Search, unit};
use crate::analysis::{Cell, Listing, Tally};
use crate::data::TextItem;
use crate::document::Table;
use crate::wire::Tensors;
use collection::{Collection, DOCUMENTS};

pub(crate) static KIND: Kind = Kind {
    name: "retrieval",
    keys: &[&TOKENIZER, &POOLING, &OUTPUT, &COLUMN, &DOCUMENTS, &PREFIX, &K],
    graphs: &[],
    metrics: &[
        metric::OVERLAP,
        metric::OVERLAP_SHARED_INDEX,
        metric::NDCG_TRUTH,
        metric::RECALL_TRUTH,
        metric::NDCG_DROP,
    ],
    open,
};

static PREFIX: Key<Table<Prefixes>> =
    Key::plain("prefix", "What goes before each text. Default: the model's own prompts.");
static K: Key<i64, usize> = Key::whole("k", [1, 1000], "How many results each query has. Default: 10.");
static RESULTS: Listing = Listing { file: "results.csv", columns: &["results"] };

const DEFAULT_K: usize = 10;
/// Enough of a text to know it by.
const EXCERPT: usize = 40;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Prefixes {
    query: Option<String>,
    document: Option<String>,
}

struct Retrieval {
    collection: Collection,
    /// For queries, and for documents.
    encoders: [TextEncoder; 2],
    vectors: Vectors,
    k: usize,
}

fn open(setup: &mut Setup) -> Result<Box<dyn Task>> {
    let (model, collection) = (setup.model, Collection::read(setup)?);
    let (k, count) = (setup.fill("k", model.keys.cloned(&K), DEFAULT_K), collection.documents.len());
    let too_few =
        format!("there are {count} documents, so the best {k} are all of them for any arm; give more, or lower `k`");
    model.place.key("k").ensure(count > k, too_few)?;
    let given = model.keys.get(&PREFIX).map(|Table(prefixes)| prefixes);
    let mut encoder = |texts: &[TextItem], given: Option<&String>, names: &[&str]| {
        TextEncoder::open_with(setup, texts, |files| {
            given.or_else(|| names.iter().find_map(|name| files.prompts.get(*name))).cloned()
        })
    };
    let encoders = [
        encoder(&collection.queries, given.and_then(|given| given.query.as_ref()), &["query"])?,
        encoder(
            &collection.documents,
            given.and_then(|given| given.document.as_ref()),
            &["document", "passage", "corpus"],
        )?,
    ];
    // Both encoders note what they share.
    for notes in [&mut setup.defaults, &mut setup.guesses] {
        *notes = indexmap::IndexSet::<_>::from_iter(notes.drain(..)).into_iter().collect();
    }
    let vectors = Vectors::open(setup, Some(&encoders[0].files))?;
    let task = Retrieval { collection, encoders, vectors, k };
    let needs_truth = |subject| matches!(subject, Subject::Figure(metric) if metric.against == Against::Truth);
    for one in model.require.iter().filter(|one| needs_truth(one.subject)) {
        let missing = "no query names a relevant document; add the column `relevant`, with documents' ids";
        model.place.key("require").key(&one.key).name().ensure(task.has_truth(), missing)?;
    }
    Ok(Box::new(task))
}

fn excerpt(text: &str) -> String {
    let start = text.split_whitespace().flat_map(|word| word.chars().chain([' '])).take(EXCERPT);
    format!("{}{}", String::from_iter(start).trim_end(), if text.chars().nth(EXCERPT).is_some() { "…" } else { "" })
}

impl Retrieval {
    /// The queries come first.
    fn at(&self, index: usize) -> (&TextItem, &TextEncoder) {
        match index.checked_sub(self.count()) {
            Some(document) => (&self.collection.documents[document], &self.encoders[1]),
            None => (&self.collection.queries[index], &self.encoders[0]),
        }
    }
}

impl Task for Retrieval {
    fn count(&self) -> usize {
        self.collection.queries.len()
    }

    fn untimed(&self) -> usize {
        self.collection.documents.len()
    }

    fn samples(&self) -> Vec<(Range<usize>, [&'static str; 2])> {
        vec![(0..self.count(), ["query", "queries"])]
    }

    fn name(&self, index: usize) -> String {
        let (item, _) = self.at(index);
        format!("{} ({})", item.name, excerpt(&item.text))
    }

    fn input(&self, index: usize) -> Result<Tensors> {
        let (item, encoder) = self.at(index);
        encoder.encode(item)
    }

    fn outputs(&self) -> Option<Vec<String>> {
        Some(vec![self.vectors.output.clone()])
    }

    fn score(&self, index: usize, baseline: &Tensors, arm: &Tensors, tally: &mut Tally) -> Result<()> {
        let vectors = self.vectors.pair(baseline, arm, Some(self.at(index)))?.map(|vector| unit(&vector));
        match index.checked_sub(self.count()) {
            Some(document) => tally.searches.iter_mut().for_each(|search| search.meet(document, &vectors, self.k)),
            None => tally.searches.push(Search::new(tally.input(), index, vectors)),
        }
        Ok(())
    }

    fn finish(&self, tally: &mut Tally) {
        for search in std::mem::take(&mut tally.searches) {
            tally.begin(search.input);
            if search.is_blank() {
                tally.note_blank("a zero vector");
            }
            for (metric, found) in [metric::OVERLAP, metric::OVERLAP_SHARED_INDEX].into_iter().zip(search.overlaps()) {
                tally.add(metric, (!search.is_blank()).then_some(found / self.k as f64));
            }
            let quality = self.collection.gains[search.query].as_ref().map(|gains| search.quality(gains));
            tally.add(metric::NDCG_TRUTH, quality.map(|[_, ndcg]| ndcg));
            tally.add(metric::RECALL_TRUTH, quality.map(|[recall, _]| recall));
            let results = search.results().map(|document| &self.collection.documents[document]);
            let results = results
                .map(|found| format!("{}: {}", found.label.as_deref().unwrap_or_default(), excerpt(&found.text)));
            tally.list(&RESULTS, vec![Cell::Text(Vec::from_iter(results).join(" | "))]);
        }
    }

    fn has_truth(&self) -> bool {
        self.collection.gains.iter().any(Option::is_some)
    }
}
