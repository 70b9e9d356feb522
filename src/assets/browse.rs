//! Looking at the hub without downloading from it: a repository's card and files, and search.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use super::http::{Client, Method, Reply};
use super::hub_cache::{Cache, is_commit};
use super::place::DEFAULT_REVISION;
use super::ranges::Ranges;
use super::retry::persist;
use super::settings::Settings;
use super::{HubFile, HubPlace, address, refusal};
use crate::progress::Progress;

/// A repository with tens of thousands of files describes itself in a few megabytes.
const MAX_ANSWER_BYTES: usize = 32 << 20;
/// The hub lists a thousand files a page.
const MAX_PAGES: usize = 50;
/// The tag of models that are published for Sentis.
const SENTIS_TAG: &str = "unity-sentis";

pub struct Browser<'a> {
    client: Client<'a>,
    settings: &'a Settings,
    progress: &'a Progress,
}

/// What the hub says of a repository.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct About {
    pub id: String,
    pub sha: Option<String>,
    /// `false`, or how access is granted.
    pub gated: Value,
    pub tags: Vec<String>,
    pub downloads: u64,
    #[serde(rename = "cardData")]
    pub card: Value,
    /// A few keys of `config.json`, which a gated repository shows too.
    pub config: Value,
}

impl About {
    fn is_for_sentis(&self) -> bool {
        self.tags.iter().any(|tag| tag == SENTIS_TAG)
    }
}

#[derive(Deserialize)]
struct Listed {
    r#type: String,
    path: String,
    #[serde(default)]
    size: u64,
}

impl<'a> Browser<'a> {
    pub(super) fn new(settings: &'a Settings, progress: &'a Progress) -> Result<Self> {
        Ok(Self { client: Client::new(settings, settings.patience, progress)?, settings, progress })
    }

    pub fn place(&self, text: &str) -> Result<Option<HubPlace>> {
        HubPlace::parse(text, Some(&self.settings.endpoint))
    }

    pub(crate) fn is_offline(&self) -> bool {
        self.settings.offline
    }

    pub fn about(&self, place: &HubPlace) -> Result<About> {
        let mut path = format!("/{}", address::escape_path(&place.repo));
        if place.revision != DEFAULT_REVISION {
            path += &format!("/revision/{}", address::escape(&place.revision));
        }
        Ok(self.page(self.api(&path)?, |reply| self.refusal(reply, place))?.0)
    }

    /// Each file's path and length.
    pub fn files(&self, place: &HubPlace) -> Result<BTreeMap<String, u64>> {
        let path = format!("/{}/tree/{}?recursive=true", place.repo, address::escape(&place.revision));
        let (mut next, mut files) = (Some(self.api(&path)?), BTreeMap::new());
        for _ in 0..MAX_PAGES {
            let Some(address) = next else { return Ok(files) };
            let page: Vec<Listed>;
            (page, next) = self.page(address, |reply| self.refusal(reply, place))?;
            let usable = |listed: &Listed| listed.r#type == "file" && place.file(&listed.path).check().is_ok();
            files.extend(page.into_iter().filter(usable).map(|listed| (listed.path, listed.size)));
        }
        bail!("{} has over {MAX_PAGES} pages of files; download the model and scan that", place.repo)
    }

    /// At most `limit` repositories, by downloads, with those that are tagged for Sentis first.
    pub fn search(&self, text: Option<&str>, task: Option<&str>, limit: usize) -> Result<Vec<About>> {
        let mut query = format!("?sort=downloads&direction=-1&limit={limit}");
        for (key, value) in [("search", text), ("pipeline_tag", task)] {
            query.extend(value.map(|value| format!("&{key}={}", address::escape(value))));
        }
        let mut found: Vec<About> = Vec::new();
        for tagged in [true, false] {
            let filter = if tagged { format!("&filter={SENTIS_TAG}") } else { String::new() };
            let mut next = Some(self.api(&format!("{query}{filter}"))?);
            for _ in 0..MAX_PAGES {
                let Some(address) = next.take().filter(|_| found.len() < limit) else { break };
                let page: Vec<About>;
                (page, next) = self.page(address, refusal::general).context("cannot search the hub")?;
                for about in page {
                    if (about.is_for_sentis() || !tagged) && found.iter().all(|seen| seen.id != about.id) {
                        found.push(about);
                    }
                }
            }
        }
        found.sort_by_key(|about| Reverse((about.is_for_sentis(), about.downloads)));
        found.truncate(limit);
        Ok(found)
    }

    /// A small file, which is not kept.
    pub fn read(&self, file: &HubFile, limit: usize) -> Result<Vec<u8>> {
        let refusal = |reply: &Reply| refusal::explain(reply, &file.repo, &file.revision, self.settings);
        Ok(self.get(file.address(&self.settings.endpoint, &file.revision)?, limit, refusal)?.1)
    }

    /// A file of this length, of which only the parts that are read are fetched.
    pub fn open<'b>(&'b self, file: &'b HubFile, length: u64) -> Result<Ranges<'b>> {
        Ranges::new(&self.client, self.settings, self.progress, file, length)
    }

    /// The file in the cache, if that holds it: at this commit, where one is given.
    pub fn cached(&self, file: &HubFile, commit: Option<&str>) -> Option<PathBuf> {
        let cache = Cache::new(&self.settings.hub_cache, file);
        cache.file(&commit.map_or_else(|| cache.commit(), |commit| is_commit(commit).then(|| commit.to_owned()))?)
    }

    fn api(&self, rest: &str) -> Result<Url> {
        address::web_address(&format!("{}/api/models{rest}", self.settings.endpoint))
            .context("the name does not make a web address")
    }

    fn get(&self, address: Url, limit: usize, refusal: impl Fn(&Reply) -> Error) -> Result<(Reply, Vec<u8>)> {
        ensure!(!self.settings.offline, "HF_HUB_OFFLINE forbids asking the hub; unset that for one run");
        persist(self.settings.max_wait, self.progress, || {
            let reply = self.client.request(Method::GetFrom(0), address.clone(), |_| false)?;
            ensure!(reply.status == 200, refusal(&reply));
            let body = reply.body(limit, self.progress)?;
            Ok((reply, body))
        })
    }

    fn refusal(&self, reply: &Reply, place: &HubPlace) -> Error {
        refusal::explain(reply, &place.repo, &place.revision, self.settings)
    }

    /// One answer, and the address of the next if there are more.
    fn page<T: DeserializeOwned>(&self, address: Url, refusal: impl Fn(&Reply) -> Error) -> Result<(T, Option<Url>)> {
        let (reply, body) = self.get(address, MAX_ANSWER_BYTES, refusal)?;
        let page = serde_json::from_slice(&body).map_err(|error| {
            anyhow!("the answer is not a model hub's ({error}); check HF_ENDPOINT, and whether you must sign in")
        })?;
        let links = reply.last("link").into_iter().flat_map(|links| links.split('<'));
        let next = links.filter_map(|link| link.split_once('>')).find(|(_, words)| words.contains("next"));
        Ok((page, next.map(|(next, _)| address::redirected(&reply.address, next)).transpose()?))
    }
}
