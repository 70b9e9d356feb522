//! Whether a model will import into Unity Sentis, and if not, what repairs it. No weights are read.

mod card;
mod choice;
mod family;
mod finding;
mod graph;
pub(crate) mod language;
pub(crate) mod licence;
mod repair;
mod rules;
mod site;
mod size;
mod surroundings;

use std::collections::{BTreeSet, HashMap};
use std::thread;

use anyhow::{Result, anyhow};
use serde::Serialize;

pub use choice::{Recommendation, recommend};
pub use finding::{Code, Finding, Repair, Verdict};
pub use graph::Status;
pub use repair::LAST_GATE;
pub use rules::Rules;
pub use site::Found;
pub use size::Size;

use crate::assets::Browser;
use crate::onnx::Graph;
use crate::progress::{Event, Progress};
use crate::task::guess::{Takes, guess};
use repair::Repairs;
use site::{Site, folder_of, join};
use surroundings::{Bases, Surroundings};

/// Reading a file on the hub is mostly waiting, so this many are read at once.
const HUB_READERS: usize = 8;

/// One ONNX file, or a repository that has none.
#[derive(Debug, Clone, Serialize)]
pub struct Candidate {
    pub source: String,
    pub verdict: Verdict,
    #[serde(flatten)]
    pub graph: graph::Examined,
    /// The worst first.
    pub findings: Vec<Finding>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<Size>,
    pub licence: licence::Licence,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub language: Option<language::Language>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub family: Option<family::Family>,
    /// How much of a file on the hub was read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fetched_bytes: Option<u64>,
    last_gate: &'static str,
    /// The names of its inputs, if it is an ONNX file.
    #[serde(skip)]
    inputs: Option<BTreeSet<String>>,
    /// Its folder, if it was found by looking through one.
    #[serde(skip)]
    folder: Option<String>,
}

pub(crate) struct Scanner<'a> {
    pub rules: Rules,
    pub budget: Option<u64>,
    pub language: Option<String>,
    browser: &'a Browser<'a>,
    progress: &'a Progress,
    bases: Bases,
}

/// A graph's findings alone, as for a file with nothing around it.
pub fn findings(graph: &Graph, file_bytes: u64, rules: &Rules) -> Result<Vec<Finding>> {
    let externals = graph.external_extents()?.into_iter().map(|(name, needed)| (name, (needed, None))).collect();
    let (_, mut findings) = size::weigh(&graph.model, file_bytes, &externals, rules, &Repairs::default())?;
    findings.extend(graph::examine(&graph.model, rules, &Repairs::default()).1);
    Ok(findings)
}

impl<'a> Scanner<'a> {
    pub(crate) fn new(browser: &'a Browser<'a>, progress: &'a Progress) -> Result<Self> {
        Ok(Self { rules: Rules::newest()?, budget: None, language: None, browser, progress, bases: Bases::default() })
    }

    /// Each candidate's name, and its verdict or why it has none.
    pub(crate) fn scan(&self, found: &Found) -> Result<Vec<(String, Result<Candidate>)>> {
        let Found { site, models, .. } = found;
        let gather = |folder| Surroundings::gather(site, folder, &self.bases, self.browser);
        if models.is_empty() {
            let judged = self.without_onnx(found, &gather(&found.folder));
            self.progress.check()?;
            return Ok(vec![(site.name(&found.folder), judged)]);
        }
        let (mut around, mut results) = (HashMap::new(), Vec::new());
        for batch in models.chunks(if matches!(site, Site::Hub { .. }) { HUB_READERS } else { 1 }) {
            self.progress.emit(Event::Count { done: results.len(), total: models.len() });
            for file in batch {
                around.entry(folder_of(file)).or_insert_with(|| gather(folder_of(file)));
            }
            let judge = |file: &String| (site.name(file), self.file(found, file, &around[folder_of(file)]));
            match batch {
                [only] => results.push(judge(only)),
                _ => thread::scope(|scope| {
                    let readers: Vec<_> = batch.iter().map(|file| scope.spawn(|| judge(file))).collect();
                    let finish = |reader: thread::ScopedJoinHandle<_>| {
                        reader.join().unwrap_or_else(|bug| std::panic::resume_unwind(bug))
                    };
                    results.extend(readers.into_iter().map(finish));
                }),
            }
            self.progress.check()?;
        }
        Ok(results)
    }

    fn file(&self, found: &Found, file: &str, around: &Surroundings) -> Result<Candidate> {
        let (site, folder) = (&found.site, folder_of(file));
        let (graph, fetched_bytes) = site.graph(file, self.browser)?;
        let repairs = Repairs {
            source: site.name(file),
            on_hub: fetched_bytes.is_some(),
            original: around.original(site, folder, true),
            neighbours: &around.models,
        };
        let with_length = |(name, needed): (String, u64)| (name.clone(), (needed, site.length(&join(folder, &name))));
        let externals = graph.external_extents()?.into_iter().map(with_length).collect();
        let length = site.length(file).unwrap_or(0);
        let (size, mut findings) = size::weigh(&graph.model, length, &externals, &self.rules, &repairs)?;
        let (examined, of_graph) = graph::examine(&graph.model, &self.rules, &repairs);
        findings.extend(of_graph);

        let mut metadata = graph.model.metadata_props.iter();
        let embedded = metadata.find(|entry| entry.key().eq_ignore_ascii_case("license")).map(|entry| entry.value());
        let task = guess(&graph.signature).filter(|guess| guess.takes != Takes::Images).map(|guess| guess.task);
        Ok(Candidate {
            graph: examined,
            licence: licence::judge(&around.papers, embedded.filter(|text| !text.trim().is_empty())),
            fetched_bytes,
            inputs: Some(graph.signature.inputs.iter().map(|port| port.name.clone()).collect()),
            folder: found.is_folder.then(|| site.name(folder)),
            ..self.candidate(repairs.source, findings, Some(size), around, task)
        })
    }

    fn without_onnx(&self, found: &Found, around: &Surroundings) -> Result<Candidate> {
        let Found { site, folder, .. } = found;
        let config = around.config.as_ref().map_err(|error| anyhow!("{error}"))?;
        let lengths = around.weights_files().into_iter().filter_map(|name| site.length(&join(folder, name)));
        let repairs = Repairs { original: around.original(site, folder, false), ..Repairs::default() };
        let (family, size, findings) =
            family::judge(config, lengths.reduce(u64::saturating_add), &self.rules, &repairs)?;
        Ok(Candidate { family: Some(family), ..self.candidate(site.name(folder), findings, size, around, None) })
    }

    fn candidate(
        &self,
        source: String,
        mut findings: Vec<Finding>,
        size: Option<Size>,
        around: &Surroundings,
        task: Option<&str>,
    ) -> Candidate {
        findings.sort_by_key(|finding| finding.code);
        Candidate {
            verdict: findings.iter().map(|finding| finding.code.verdict()).max().unwrap_or(Verdict::AsIs),
            graph: graph::Examined::default(),
            findings,
            size: size.map(|size| size.against(self.budget)),
            licence: licence::judge(&around.papers, None),
            language: self.language.as_ref().map(|wanted| language::judge(wanted, &around.papers, task, &source)),
            family: None,
            fetched_bytes: None,
            last_gate: LAST_GATE,
            inputs: None,
            folder: None,
            source,
        }
    }
}
