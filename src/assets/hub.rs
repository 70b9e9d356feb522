//! Getting one file from the Hugging Face hub into the cache, whole or not at all.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail, ensure};
use url::Url;

use super::http::{self, Client, Method, Reply};
use super::hub_cache::{Cache, is_commit};
use super::retry::{Transient, persist};
use super::revisions::Revisions;
use super::settings::Settings;
use super::{HubFile, hashes, refusal};
use crate::files;
use crate::progress::{Event, Interrupted, Progress};
use crate::wire::Hash;

pub(crate) struct Hub<'a> {
    settings: &'a Settings,
    progress: &'a Progress,
    revisions: &'a Revisions,
    name: &'a HubFile,
    cache: Cache<'a>,
}

/// What the hub says of a file before it is downloaded.
struct Description {
    commit: String,
    /// The SHA-256 of a large file, and Git's name for a small one.
    etag: String,
    length: u64,
    address: Url,
}

enum Answer {
    Present(Description),
    Absent { commit: Option<String> },
}

impl Answer {
    fn commit(&self) -> Option<&String> {
        match self {
            Self::Present(description) => Some(&description.commit),
            Self::Absent { commit } => commit.as_ref(),
        }
    }
}

impl<'a> Hub<'a> {
    pub(crate) fn new(
        settings: &'a Settings,
        progress: &'a Progress,
        revisions: &'a Revisions,
        name: &'a HubFile,
    ) -> Result<Self> {
        name.check().map_err(|why| anyhow!("cannot fetch {name}: {why}"))?;
        Ok(Self { settings, progress, revisions, name, cache: Cache::new(&settings.hub_cache, name) })
    }

    pub(crate) fn require(&self) -> Result<PathBuf> {
        let name = self.name;
        self.obtain(true)?.ok_or_else(|| match self.settings.offline {
            true => anyhow!(
                "{name} is not in the cache ({}), and HF_HUB_OFFLINE forbids fetching it; unset that for one run",
                self.settings.hub_cache.display()
            ),
            false => anyhow!("{name} is not on the hub (404); check the name and its letter case"),
        })
    }

    pub(crate) fn find(&self) -> Result<Option<PathBuf>> {
        self.obtain(false)
    }

    /// A `needed` file is asked for even if it was absent before, as it may only have been from a mirror.
    fn obtain(&self, needed: bool) -> Result<Option<PathBuf>> {
        self.fetch(needed).map_err(|error| {
            if error.is::<Interrupted>() { error } else { anyhow!("cannot fetch {}: {error:#}", self.name) }
        })
    }

    fn fetch(&self, needed: bool) -> Result<Option<PathBuf>> {
        let answer = if self.revisions.commit(self.name).is_none() { self.follow_revision()? } else { None };
        let Some(commit) = self.revisions.commit(self.name) else { return Ok(None) };
        let is_first = answer.is_some() && self.cache.commit().is_none();
        let found = match self.cache.file(&commit) {
            None if !self.settings.offline && (needed || !self.cache.is_known_absent(&commit)) => {
                self.bring(&commit, answer)?
            }
            cached => cached,
        };
        // Only now, so that a download that fails leaves the earlier commit to fall back on.
        if is_first || found.is_some() && !self.settings.offline {
            // A cache that cannot be written still serves this command.
            self.cache.record_commit(&commit).ok();
        }
        Ok(found)
    }

    /// Settles the commit that a branch or tag stands for, and gives what the hub said of this file on the way.
    /// Nothing is settled where there is no such file and no commit is known.
    fn follow_revision(&self) -> Result<Option<Answer>> {
        let held = self.cache.commit();
        if self.settings.offline {
            if let Some(held) = held {
                self.revisions.settle(self.name, &held);
            }
            return Ok(None);
        }
        let answer = match held.filter(|held| self.cache.file(held).is_some() || self.cache.is_known_absent(held)) {
            None => self.ask(&self.client()?, &self.name.revision)?,
            Some(held) => match self.glance(&held)? {
                Ok(answer) => answer,
                Err(why) => {
                    let HubFile { repo, revision, .. } = self.name;
                    self.progress.warn(format!("using the cached commit {held} for `{revision}` of {repo}: {why:#}"));
                    self.revisions.settle(self.name, &held);
                    return Ok(None);
                }
            },
        };
        if let Some(commit) = answer.commit() {
            self.revisions.settle(self.name, commit);
        }
        Ok(Some(answer))
    }

    /// Asks once and briefly about a file that the cache knows at `held`. The inner error is a reason to use the cache.
    fn glance(&self, held: &str) -> Result<Result<Answer>> {
        if self.revisions.is_unreachable() {
            return Ok(Err(anyhow!("the hub cannot be reached")));
        }
        let client = Client::new(self.settings, self.settings.glance, self.progress)?;
        let reply = match self.head(&client, &self.name.revision) {
            Err(error) if error.is::<Interrupted>() => return Err(error),
            Err(error) => {
                self.revisions.note_unreachable();
                return Ok(Err(error));
            }
            Ok(reply) if reply.last("x-error-code") == Some("RevisionNotFound") => return Err(self.refusal(&reply)),
            Ok(reply) => reply,
        };
        Ok(match self.understand(reply) {
            Ok(Answer::Absent { commit: None }) if self.cache.file(held).is_some() => {
                Err(anyhow!("the server knows no commit of it (404); check HF_ENDPOINT"))
            }
            other => other,
        })
    }

    fn client(&self) -> Result<Client<'a>> {
        Client::new(self.settings, self.settings.patience, self.progress)
    }

    /// Gets the file at this commit. `answer` is what the hub has said of it at the branch, if it was asked.
    fn bring(&self, commit: &str, answer: Option<Answer>) -> Result<Option<PathBuf>> {
        let client = self.client()?;
        let is_of_another = |answer: &Answer| answer.commit().is_some_and(|own| own != commit);
        // Mirrors may know a branch but not its commits, so the branch is asked first.
        let mut answer = answer.map_or_else(|| self.ask(&client, &self.name.revision), Ok)?;
        if is_of_another(&answer) && self.name.revision != commit {
            answer = self.ask(&client, commit)?;
        }
        ensure!(!is_of_another(&answer), "the hub gives it from another commit than {commit}; check HF_ENDPOINT");
        match answer {
            Answer::Absent { .. } => {
                // A cache that cannot be written only costs the same question next time.
                self.cache.record_absence(commit).ok();
                Ok(None)
            }
            Answer::Present(file) => {
                let blob = self.cache.blob(&file.etag);
                let length = fs::metadata(&blob).map(|metadata| metadata.len()).ok();
                if length != Some(file.length) || !self.has_promised_hash(&blob, &file)? {
                    self.download(&client, &file, &blob)?;
                }
                self.cache.record_file(commit, &file.etag).map(Some)
            }
        }
    }

    fn ask(&self, client: &Client, revision: &str) -> Result<Answer> {
        persist(self.settings.max_wait, self.progress, || self.understand(self.head(client, revision)?))
    }

    fn head(&self, client: &Client, revision: &str) -> Result<Reply> {
        let described =
            |reply: &Reply| ["x-linked-etag", "x-linked-size"].iter().all(|name| reply.first(name).is_some());
        client.request(Method::Head, self.name.address(&self.settings.endpoint, revision)?, described)
    }

    fn understand(&self, reply: Reply) -> Result<Answer> {
        let commit = reply.first("x-repo-commit").filter(|commit| is_commit(commit)).map(str::to_owned);
        match (reply.status, reply.last("x-error-code")) {
            (404, None | Some("EntryNotFound")) => return Ok(Answer::Absent { commit }),
            (200 | 300..400, _) => {}
            _ => return Err(self.refusal(&reply)),
        }
        let etag = (reply.first("x-linked-etag").or(reply.last("etag")))
            .map(|etag| etag.trim_start_matches("W/").trim_matches('"').to_owned())
            // It becomes a file name.
            .filter(|etag| !etag.is_empty() && etag.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-'));
        let length = reply.first("x-linked-size").or(reply.last("content-length")).and_then(|text| text.parse().ok());
        let (Some(commit), Some(etag), Some(length)) = (commit, etag, length) else {
            bail!(
                "the answer lacks the file's commit, hash or length, so it is not from a model hub; \
                 check HF_ENDPOINT, and whether this network wants you to sign in"
            );
        };
        Ok(Answer::Present(Description { commit, etag, length, address: reply.address }))
    }

    fn refusal(&self, reply: &Reply) -> anyhow::Error {
        refusal::explain(reply, &self.name.repo, &self.name.revision, self.settings)
    }

    fn has_promised_hash(&self, path: &Path, file: &Description) -> Result<bool> {
        match Hash::try_from(file.etag.clone()) {
            Ok(promised) => Ok(hashes::of_file(path, self.progress)? == promised),
            Err(_) => Ok(true),
        }
    }

    fn download(&self, client: &Client, file: &Description, blob: &Path) -> Result<()> {
        let unwritable = |error| files::write_error(blob, error);
        let mut temporary = files::temporary_beside(blob).map_err(unwritable)?;
        let mut done = 0;
        while done < file.length {
            // A connection that brought more than any before it is taken up at once, with all its tries again.
            let furthest = done;
            persist(self.settings.max_wait, self.progress, || {
                match self.receive(client, file, temporary.as_file_mut(), &mut done, &unwritable) {
                    Err(error) if error.is::<Transient>() && done > furthest => Ok(()),
                    other => other,
                }
            })?;
        }
        ensure!(
            self.has_promised_hash(temporary.path(), file)?,
            "the download does not have the SHA-256 that the hub gave; nothing was kept. Run again, or check your proxy"
        );
        temporary.as_file().sync_all().map_err(unwritable)?;
        match temporary.persist(blob) {
            // Windows refuses to replace a blob that another run has just fetched and opened.
            Err(failure) if !(blob.is_file() && self.has_promised_hash(blob, file)?) => Err(unwritable(failure.error)),
            _ => Ok(()),
        }
    }

    /// Adds what one connection brings to the `done` bytes in `output`, and fails unless that completes the file.
    fn receive(
        &self,
        client: &Client,
        file: &Description,
        output: &mut File,
        done: &mut u64,
        unwritable: &impl Fn(io::Error) -> anyhow::Error,
    ) -> Result<()> {
        let reply = client.request(Method::GetFrom(*done), file.address.clone(), |_| false)?;
        let resumed = reply.last("content-range").is_some_and(|range| range.starts_with(&format!("bytes {done}-")));
        match reply.status {
            206 if resumed => {}
            200 => {
                output.set_len(0).and_then(|()| output.rewind()).map_err(unwritable)?;
                *done = 0;
            }
            _ => return Err(self.refusal(&reply)),
        }
        ensure!(
            reply.first("x-repo-commit").is_none_or(|commit| commit == file.commit),
            "its branch moved during the download; nothing was kept, so run again"
        );
        let name = self.name.file.rsplit('/').next().unwrap_or_default();
        loop {
            self.progress.emit(Event::Transfer { name: name.into(), done: *done, total: Some(file.length) });
            match reply.next_chunk(self.progress)? {
                Some(Ok(chunk)) => {
                    *done += chunk.len() as u64;
                    ensure!(
                        *done <= file.length,
                        "the download is longer than the {} bytes that the hub gave; check your proxy",
                        file.length
                    );
                    output.write_all(&chunk).map_err(unwritable)?;
                }
                _ if *done == file.length => return Ok(()),
                Some(Err(error)) if http::is_timeout(&error) => bail!(Transient::new(
                    format!("the download stalled for {} s", self.settings.patience.as_secs_f64()),
                    "nothing was kept. Run again, or raise HF_HUB_DOWNLOAD_TIMEOUT"
                )),
                Some(Err(_)) | None => bail!(Transient::new(
                    format!("the download was cut at {done} of {} bytes", file.length),
                    "nothing was kept, so run again"
                )),
            }
        }
    }
}
