//! Queries, documents, and which documents each query should find: from tables, or from a BEIR folder.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;

use crate::analysis::search::Document;
use crate::assets::Source;
use crate::data::{self, Named, Notes, Table, TextItem, Wanted};
use crate::document::TextOr;
use crate::files::read_text;
use crate::task::keys::Key;
use crate::task::{Setup, columns, items};

pub(super) static DOCUMENTS: Key<TextOr<Vec<String>>, Vec<Named>> = Key::checked(
    "documents",
    "The texts to search, named as `inputs` are. A column `id` names them.",
    |written, key| key.files(written),
);

const IDS: &[&str] = &["id", "doc_id", "document_id", "docid", "corpus_id", "docno"];
const RELEVANT: &[&str] = &["relevant", "relevant_ids", "relevant_id", "relevant_docs", "relevant_documents"];
/// A BEIR folder's judgements, the likeliest first.
const SPLITS: [&str; 3] = ["qrels/test.tsv", "qrels/dev.tsv", "qrels/train.tsv"];

pub(super) struct Collection {
    pub queries: Vec<TextItem>,
    /// Sorted by their ids, which are their labels.
    pub documents: Vec<TextItem>,
    /// For each query that was judged, the gain of each relevant document.
    pub gains: Vec<Option<BTreeMap<Document, f64>>>,
}

impl Collection {
    pub(super) fn read(setup: &mut Setup) -> Result<Self> {
        let model = setup.model;
        let is_beir = |folder: &Path| folder.join("queries.jsonl").is_file();
        match (&model.inputs[..], model.keys.get(&DOCUMENTS)) {
            ([Named { source: Source::Path(folder), place, .. }], documents) if is_beir(folder) => {
                model
                    .place
                    .key("documents")
                    .name()
                    .ensure(documents.is_none(), "a BEIR folder holds its own documents")?;
                Self::of_beir(folder, setup).map_err(|error| place.blame(error))
            }
            (_, Some(documents)) => Self::of_tables(documents, setup),
            (_, None) => Err(model
                .place
                .key("task")
                .error("task `retrieval` needs `documents`, or a BEIR folder as its `inputs`")),
        }
    }

    fn new(queries: Vec<TextItem>, mut documents: Vec<TextItem>) -> Result<Self> {
        documents.sort_by(|a, b| a.label.cmp(&b.label));
        if let Some([one, other]) = documents.windows(2).find(|two| two[0].label == two[1].label) {
            bail!("{} and {} have the same id; give each document its own", one.name, other.name);
        }
        Ok(Self { gains: vec![None; queries.len()], queries, documents })
    }

    fn find(&self, id: &str) -> Option<Document> {
        self.documents.binary_search_by(|document| document.label.as_deref().cmp(&Some(id))).ok()
    }

    fn judge(&mut self, query: usize, id: &str, gain: f64) -> Result<()> {
        let document = self.find(id).with_context(|| format!("no document has the relevant id {id:?}"))?;
        self.gains[query].get_or_insert_default().extend((gain > 0.0).then_some((document, gain)));
        Ok(())
    }

    fn of_tables(documents: &[Named], setup: &mut Setup) -> Result<Self> {
        const EXTENSIONS: &[&str] = &["txt", "csv", "tsv"];
        let (model, mut notes) = (setup.model, Notes::default());
        let [of_queries, of_documents] = columns::named(&model.keys);
        let mut read =
            |files: &[_], text, tags| data::read_texts(files, Wanted { text, tags, ..Wanted::default() }, &mut notes);
        let queries =
            read(&setup.files(EXTENSIONS, "the queries, in a text file or a CSV file")?, of_queries, RELEVANT)?;
        let mut documents = read(&data::expand(documents, EXTENSIONS, setup.store)?, of_documents, IDS)?;
        items::keep(setup, notes);
        if documents.iter().all(|document| document.label.is_none()) {
            setup.defaults.push("documents' ids = their numbers, from 0".into());
            documents.iter_mut().zip(0..).for_each(|(document, number)| document.label = Some(format!("{number}")));
        }
        if let Some(document) = documents.iter().find(|document| document.label.is_none()) {
            bail!("{} has no id, though other documents do", document.name);
        }
        let mut all = Self::new(queries, documents)?;
        for query in 0..all.queries.len() {
            let cell = all.queries[query].label.take().unwrap_or_default();
            // An id may hold a space or a comma itself.
            let ids: Vec<&str> = match all.find(&cell) {
                Some(_) => vec![&cell],
                None if cell.split_whitespace().all(|id| all.find(id).is_some()) => cell.split_whitespace().collect(),
                None => cell.split(|letter: char| letter.is_whitespace() || ",;|".contains(letter)).collect(),
            };
            for id in ids.into_iter().filter(|id| !id.is_empty()) {
                all.judge(query, id, 1.0).with_context(|| all.queries[query].name.clone())?;
            }
        }
        let unjudged = all.gains.iter().filter(|gains| gains.is_none()).count();
        if (1..all.queries.len()).contains(&unjudged) {
            setup
                .warnings
                .push(format!("{unjudged} queries name no relevant document, so recall and nDCG cover the others"));
        }
        Ok(all)
    }

    fn of_beir(folder: &Path, setup: &mut Setup) -> Result<Self> {
        let mut all = Self::new(json_lines(folder, "queries.jsonl")?, json_lines(folder, "corpus.jsonl")?)?;
        let Some(split) = SPLITS.into_iter().find(|split| folder.join(split).is_file()) else {
            ensure!(!folder.join("qrels").exists(), "its folder qrels has no test.tsv, dev.tsv or train.tsv");
            return Ok(all);
        };
        let queries: HashMap<_, _> =
            all.queries.iter().map(|query| query.label.clone().unwrap_or_default()).zip(0..).collect();
        let mut notes = Notes::default();
        let mut read = || {
            const COLUMNS: [&str; 3] = ["query-id", "corpus-id", "score"];
            let table = Table::parse(&read_text(&folder.join(split))?, &COLUMNS, None)?;
            let column = |name| table.column(&[name])?.with_context(|| format!("it has no column {name:?}"));
            let columns = COLUMNS.into_iter().map(column).collect::<Result<Vec<_>>>()?;
            table.for_each_row(&columns, split, &mut notes, |row| {
                let [query, document, gain] = [0, 1, 2].map(|column| row.cell(columns[column]));
                let mut judge = || {
                    let query = *queries.get(query).with_context(|| format!("no query has the id {query:?}"))?;
                    all.judge(
                        query,
                        document,
                        gain.parse::<i32>().map(f64::from).context("its score is no whole number")?,
                    )
                };
                judge().with_context(|| format!("line {}", row.line))
            })
        };
        read().with_context(|| format!("cannot read {split}"))?;
        items::keep(setup, notes);
        (all.queries, all.gains) = all.queries.into_iter().zip(all.gains).filter(|(_, gains)| gains.is_some()).unzip();
        setup.defaults.push(format!("queries = the {} of {} that {split} judges", all.queries.len(), queries.len()));
        Ok(all)
    }
}

/// A title goes before its text, as in BEIR.
fn json_lines(folder: &Path, file: &str) -> Result<Vec<TextItem>> {
    #[derive(Deserialize)]
    struct Line {
        #[serde(alias = "id")]
        _id: Value,
        title: Option<String>,
        text: String,
    }
    let content = read_text(&folder.join(file))?;
    let lines = (1..).zip(content.lines()).filter(|(_, line)| !line.trim().is_empty()).map(|(number, line)| {
        let name = format!("{file} line {number}");
        let Line { _id: id, title, text } =
            serde_json::from_str(line).with_context(|| format!("cannot read {name}"))?;
        let text = format!("{} {text}", title.unwrap_or_default()).trim().to_owned();
        Ok(TextItem { name, text, pair: None, label: Some(id.as_str().map_or_else(|| id.to_string(), String::from)) })
    });
    let items = lines.collect::<Result<Vec<_>>>()?;
    ensure!(!items.is_empty(), "{file} is empty");
    Ok(items)
}
