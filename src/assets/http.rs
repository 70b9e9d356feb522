//! HTTP requests that Ctrl-C can end, and that show the token to the endpoint alone.

use std::io::{self, Read};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use ureq::http::{HeaderMap, HeaderValue, Response};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body, Timeout};
use url::Url;

use super::address::{host, is_loopback, redirected, web_address};
use super::retry::Transient;
use super::settings::{Settings, Token};
use crate::progress::Progress;

/// How soon a wait notices Ctrl-C.
const POLL: Duration = Duration::from_millis(50);
/// The hub takes up to three: a renamed repository, its own cache, and its file host.
const MAX_REDIRECTS: usize = 10;
const CHUNK_BYTES: usize = 1 << 18;

/// A piece of a body, or how the connection failed.
type Chunk = io::Result<Vec<u8>>;

#[derive(Clone, Copy)]
pub(crate) enum Method {
    Head,
    /// The body from this byte on, if the server can; it then answers 206.
    GetFrom(u64),
    /// These bytes, both ends included.
    GetRange(u64, u64),
}

pub(crate) struct Client<'a> {
    agent: Agent,
    endpoint: Url,
    authorization: Option<HeaderValue>,
    /// The longest silence from a server.
    patience: Duration,
    progress: &'a Progress,
}

pub(crate) struct Reply {
    pub status: u16,
    /// Where the last redirect led.
    pub address: Url,
    /// Of each response on the way, in order.
    headers: Vec<HeaderMap>,
    body: Receiver<Chunk>,
}

impl Reply {
    /// The first value seen on the way, since the hub describes a file in the redirect to it.
    pub(crate) fn first(&self, name: &str) -> Option<&str> {
        self.headers.iter().find_map(|headers| headers.get(name)?.to_str().ok())
    }

    pub(crate) fn last(&self, name: &str) -> Option<&str> {
        self.headers.last()?.get(name)?.to_str().ok()
    }

    /// `None` at the end of the body.
    pub(crate) fn next_chunk(&self, progress: &Progress) -> Result<Option<Chunk>> {
        wait(&self.body, progress)
    }

    /// The whole body, unless it is longer than `limit`.
    pub(crate) fn body(&self, limit: usize, progress: &Progress) -> Result<Vec<u8>> {
        let mut body = Vec::new();
        while let Some(chunk) = self.next_chunk(progress)? {
            body.extend(
                chunk.map_err(|error| Transient::new(format!("the answer was cut short ({error})"), "run again"))?,
            );
            ensure!(body.len() <= limit, "the answer is longer than {limit} bytes; check HF_ENDPOINT and your proxy");
        }
        Ok(body)
    }
}

impl<'a> Client<'a> {
    pub(crate) fn new(settings: &Settings, patience: Duration, progress: &'a Progress) -> Result<Self> {
        // Its value is not shown, since an address can hold a password.
        let endpoint = web_address(&settings.endpoint)
            .context("HF_ENDPOINT is not a web address; set it to one that starts with https://")?;
        let authorization = match &settings.token {
            Token::Usable(token) => Some(HeaderValue::try_from(format!("Bearer {token}")).map_err(|_| {
                anyhow!("the hub token holds a character that no token has; copy it into HF_TOKEN again")
            })?),
            Token::Missing | Token::Withheld(_) => None,
        };
        let config = Agent::config_builder()
            // One for each file that a scan reads at once.
            .max_idle_connections_per_host(8)
            .http_status_as_error(false)
            .max_redirects(0)
            .user_agent(concat!("benchctl/", env!("CARGO_PKG_VERSION")))
            .accept_encoding("identity")
            // Bundled root certificates fail behind a company's proxy.
            .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
            .timeout_resolve(Some(patience))
            .timeout_connect(Some(patience))
            .timeout_per_write(Some(patience))
            .timeout_per_read(Some(patience))
            .build();
        let agent = Agent::new_with_config(config);
        Ok(Self { agent, endpoint, authorization, patience, progress })
    }

    /// Follows redirects until there are no more, or until the reply so far is `enough`.
    pub(crate) fn request(&self, method: Method, mut address: Url, enough: impl Fn(&Reply) -> bool) -> Result<Reply> {
        let mut headers = Vec::new();
        for _ in 0..=MAX_REDIRECTS {
            let (response, body) = self.exchange(method, &address)?;
            headers.push(response.headers().clone());
            let mut reply = Reply { status: response.status().as_u16(), address, headers, body };
            let Some(location) = reply.last("location").filter(|_| response.status().is_redirection()) else {
                return Ok(reply);
            };
            reply.address = redirected(&reply.address, location)?;
            if enough(&reply) {
                return Ok(reply);
            }
            (address, headers) = (reply.address, reply.headers);
        }
        bail!("{} redirects without end; check HF_ENDPOINT and your proxy", host(&self.endpoint))
    }

    /// One request, on a thread of its own because a blocked socket cannot be woken. The thread
    /// touches no file, and ends when nobody listens to it.
    fn exchange(&self, method: Method, address: &Url) -> Result<(Response<()>, Receiver<Chunk>)> {
        let mut request = match method {
            Method::Head => self.agent.head(address.as_str()),
            Method::GetFrom(0) => self.agent.get(address.as_str()),
            Method::GetFrom(start) => self.agent.get(address.as_str()).header("range", format!("bytes={start}-")),
            Method::GetRange(first, last) => {
                self.agent.get(address.as_str()).header("range", format!("bytes={first}-{last}"))
            }
        };
        if let Some(authorization) = self.authorization.as_ref().filter(|_| address.origin() == self.endpoint.origin())
        {
            request = request.header("authorization", authorization);
        }
        // To a proxy, such an address would mean the proxy's own machine.
        if is_loopback(address) {
            request = request.config().proxy(None).build();
        }
        let (head_sender, head) = mpsc::channel();
        let (body_sender, body) = mpsc::sync_channel(8);
        let work = move || match request.call().map(Response::into_parts) {
            Ok((parts, body)) => {
                if head_sender.send(Ok(Response::from_parts(parts, ()))).is_ok() {
                    pump(body, &body_sender);
                }
            }
            Err(error) => drop(head_sender.send(Err(error))),
        };
        thread::Builder::new().spawn(work).context("cannot start a download")?;
        let response = wait(&head, self.progress)?.context("the download ended without an answer")?;
        Ok((response.map_err(|error| self.unreachable(address, &error))?, body))
    }

    fn unreachable(&self, address: &Url, error: &ureq::Error) -> anyhow::Error {
        use io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
        let host = host(address);
        let silent = format!("{host} did not answer for {} s", self.patience.as_secs_f64());
        let be_patient = "check the network, or raise HF_HUB_DOWNLOAD_TIMEOUT";
        let (lost, advice) =
            (format!("cannot reach {host} ({error})"), "check the network, HTTPS_PROXY and HF_ENDPOINT");
        // A host that takes no connection is not tried again, so that a machine with no network soon says so.
        match error {
            ureq::Error::Timeout(Timeout::Resolve | Timeout::Connect) => anyhow!("{silent}; {be_patient}"),
            ureq::Error::Timeout(_) => Transient::new(silent, be_patient).into(),
            ureq::Error::Io(error)
                if matches!(error.kind(), BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof) =>
            {
                Transient::new(lost, advice).into()
            }
            // A failed handshake comes as invalid data.
            ureq::Error::Io(error) if error.kind() == io::ErrorKind::InvalidData => anyhow!(
                "no secure connection to {host} ({error}); if a proxy stands between, add its certificate to the system's"
            ),
            _ => anyhow!("{lost}; {advice}"),
        }
    }
}

fn pump(body: Body, sender: &SyncSender<Chunk>) {
    let mut reader = body.into_reader();
    let mut buffer = vec![0; CHUNK_BYTES];
    loop {
        let chunk = match reader.read(&mut buffer) {
            Ok(0) => return,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            read => read.map(|length| buffer[..length].to_vec()),
        };
        let failed = chunk.is_err();
        if sender.send(chunk).is_err() || failed {
            return;
        }
    }
}

fn wait<T>(receiver: &Receiver<T>, progress: &Progress) -> Result<Option<T>> {
    loop {
        progress.check()?;
        match receiver.recv_timeout(POLL) {
            Ok(value) => return Ok(Some(value)),
            Err(RecvTimeoutError::Disconnected) => return Ok(None),
            Err(RecvTimeoutError::Timeout) => {}
        }
    }
}

pub(crate) fn is_timeout(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::TimedOut
        || matches!(error.get_ref().and_then(|inner| inner.downcast_ref()), Some(ureq::Error::Timeout(_)))
}
