//! A file on the hub that can be read and stepped through as if it were here.

use std::io::{self, Read, Seek, SeekFrom};

use anyhow::{Result, bail, ensure};
use url::Url;

use super::http::{Client, Method};
use super::retry::{Transient, persist};
use super::settings::Settings;
use super::{HubFile, refusal};
use crate::progress::Progress;

/// What is asked for after a jump, where often only a tensor's name and shape are wanted.
const LEAST_BYTES: u64 = 8 << 10;
/// Reading on asks for twice as much each time, up to this.
const MOST_BYTES: u64 = 1 << 20;

pub struct Ranges<'a> {
    client: &'a Client<'a>,
    settings: &'a Settings,
    progress: &'a Progress,
    file: &'a HubFile,
    address: Url,
    /// Where that redirects to, which saves a request for each range.
    direct: Option<Url>,
    length: u64,
    at: u64,
    /// The latest range, and where it starts.
    held: (u64, Vec<u8>),
    etag: Option<String>,
    /// A server that has failed is not asked again.
    failure: Option<String>,
    pub fetched_bytes: u64,
}

impl<'a> Ranges<'a> {
    pub(super) fn new(
        client: &'a Client<'a>,
        settings: &'a Settings,
        progress: &'a Progress,
        file: &'a HubFile,
        length: u64,
    ) -> Result<Self> {
        let (address, held) = (file.address(&settings.endpoint, &file.revision)?, (0, Vec::new()));
        // The hub's file host signs an address for the very range that was asked for, so none is asked for here.
        let reply = persist(settings.max_wait, progress, || {
            client.request(Method::Head, address.clone(), |reply| reply.first("x-linked-size").is_some())
        })?;
        let direct = Some(reply.address).filter(|direct| reply.status < 400 && *direct != address);
        let (at, etag, failure, fetched_bytes) = (0, None, None, 0);
        Ok(Self { client, settings, progress, file, address, direct, length, at, held, etag, failure, fetched_bytes })
    }

    fn held_end(&self) -> u64 {
        self.held.0 + self.held.1.len() as u64
    }

    fn fetch(&mut self) -> Result<()> {
        let reads_on = self.at == self.held_end();
        let wanted = if reads_on { (2 * self.held.1.len() as u64).clamp(LEAST_BYTES, MOST_BYTES) } else { LEAST_BYTES };
        let (first, count) = (self.at, wanted.min(self.length - self.at));
        let last = first + count - 1;
        let address = self.direct.as_ref().unwrap_or(&self.address).clone();
        let reply = self.client.request(Method::GetRange(first, last), address, |_| false)?;
        match reply.status {
            206 => ensure!(
                reply.last("content-range") == Some(&format!("bytes {first}-{last}/{}", self.length)),
                "the server sent other bytes than those asked for; run again, or download the file and scan that"
            ),
            // The signature has expired.
            401 | 403 if self.direct.take().is_some() => return self.fetch(),
            200 if count == self.length => {}
            200 => bail!("the server ignores byte ranges and began to send the whole file; download it and scan that"),
            _ => return Err(refusal::explain(&reply, &self.file.repo, &self.file.revision, self.settings)),
        }
        let etag = reply.last("etag").map(str::to_owned);
        ensure!(self.fetched_bytes == 0 || etag == self.etag, "it changed while it was read; run again");
        let body = reply.body(count as usize, self.progress)?;
        ensure!(body.len() as u64 == count, Transient::new("the answer was cut short", "run again"));
        self.fetched_bytes += count;
        (self.etag, self.held) = (etag, (first, body));
        Ok(())
    }
}

impl Read for Ranges<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.at >= self.length {
            return Ok(0);
        }
        if self.failure.is_none() && !(self.held.0..self.held_end()).contains(&self.at) {
            self.failure =
                persist(self.settings.max_wait, self.progress, || self.fetch()).err().map(|error| format!("{error:#}"));
        }
        if let Some(failure) = &self.failure {
            return Err(io::Error::other(failure.clone()));
        }
        let count = (&self.held.1[(self.at - self.held.0) as usize..]).read(buffer)?;
        self.at += count as u64;
        Ok(count)
    }
}

impl Seek for Ranges<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let at = match to {
            SeekFrom::Start(at) => Some(at),
            SeekFrom::End(step) => self.length.checked_add_signed(step),
            SeekFrom::Current(step) => self.at.checked_add_signed(step),
        };
        self.at = at.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.at)
    }
}
