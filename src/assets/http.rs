//! HTTP requests that Ctrl-C can end, and that show the token to the endpoint alone.

use std::io::{self, Read};
use std::net::IpAddr;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use ureq::http::{HeaderMap, HeaderValue, Response, Uri};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::unversioned::transport::DefaultConnector;
use ureq::{Agent, Body, Timeout};

use super::resolver::Remembering;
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
pub enum Method {
    Head,
    /// The body from this byte on, if the server can; it then answers 206.
    GetFrom(u64),
    /// These bytes, both ends included.
    GetRange(u64, u64),
}

pub struct Client<'a> {
    agent: Agent,
    endpoint: Uri,
    authorization: Option<HeaderValue>,
    /// The longest silence from a server.
    patience: Duration,
    progress: &'a Progress,
}

pub struct Reply {
    pub status: u16,
    /// Where the last redirect led.
    pub address: Uri,
    /// Of each response on the way, in order.
    headers: Vec<HeaderMap>,
    body: Receiver<Chunk>,
}

impl Reply {
    /// The first value seen on the way, since the hub describes a file in the redirect to it.
    pub fn first(&self, name: &str) -> Option<&str> {
        self.headers.iter().find_map(|headers| headers.get(name)?.to_str().ok())
    }

    pub fn last(&self, name: &str) -> Option<&str> {
        self.headers.last()?.get(name)?.to_str().ok()
    }

    /// `None` at the end of the body.
    pub fn next_chunk(&self, progress: &Progress) -> Result<Option<Chunk>> {
        wait(&self.body, progress)
    }

    /// The whole body, unless it is longer than `limit`.
    pub fn body(&self, limit: usize, progress: &Progress) -> Result<Vec<u8>> {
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
    pub fn new(settings: &Settings, patience: Duration, progress: &'a Progress) -> Result<Self> {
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
        let agent = Agent::with_parts(config, DefaultConnector::default(), Remembering::default());
        Ok(Self { agent, endpoint, authorization, patience, progress })
    }

    /// Follows redirects until there are no more, or until the reply so far is `enough`.
    pub fn request(&self, method: Method, mut address: Uri, enough: impl Fn(&Reply) -> bool) -> Result<Reply> {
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
    fn exchange(&self, method: Method, address: &Uri) -> Result<(Response<()>, Receiver<Chunk>)> {
        let mut request = match method {
            Method::Head => self.agent.head(address),
            Method::GetFrom(0) => self.agent.get(address),
            Method::GetFrom(start) => self.agent.get(address).header("range", format!("bytes={start}-")),
            Method::GetRange(first, last) => self.agent.get(address).header("range", format!("bytes={first}-{last}")),
        };
        if let Some(authorization) = self.authorization.as_ref().filter(|_| same_origin(address, &self.endpoint)) {
            request = request.header("authorization", authorization);
        }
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

    fn unreachable(&self, address: &Uri, error: &ureq::Error) -> anyhow::Error {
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
            _ if error.to_string().to_lowercase().contains("certificate") => anyhow!(
                "the certificate of {host} is not trusted ({error}); add your proxy's to the system's certificates"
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

pub fn is_timeout(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::TimedOut
        || matches!(error.get_ref().and_then(|inner| inner.downcast_ref()), Some(ureq::Error::Timeout(_)))
}

pub fn web_address(text: &str) -> Option<Uri> {
    text.parse().ok().filter(|uri: &Uri| matches!(uri.scheme_str(), Some("http" | "https")) && uri.host().is_some())
}

/// A path with each of its parts escaped.
pub fn escape_path(path: &str) -> String {
    path.split('/').map(escape).collect::<Vec<_>>().join("/")
}

/// Text as one part of an address's path.
pub fn escape(part: &str) -> String {
    let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-._~".contains(&byte);
    part.bytes().map(|byte| if plain(byte) { char::from(byte).to_string() } else { format!("%{byte:02X}") }).collect()
}

pub fn redirected(from: &Uri, location: &str) -> Result<Uri> {
    let scheme = from.scheme_str().unwrap_or_default();
    let authority = from.authority().map(|authority| authority.as_str()).unwrap_or_default();
    let to = web_address(&if location.starts_with("//") {
        format!("{scheme}:{location}")
    } else if location.starts_with('/') {
        format!("{scheme}://{authority}{location}")
    } else if location.starts_with("http://") || location.starts_with("https://") {
        location.into()
    } else {
        let folder = from.path().rsplit_once('/').unwrap_or_default().0;
        format!("{scheme}://{authority}{folder}/{location}")
    })
    .with_context(|| format!("{} redirects to something that is not a web address", host(from)))?;
    ensure!(scheme == "http" || to.scheme() == from.scheme(), "{} redirects to an unencrypted address", host(from));
    Ok(to)
}

fn host(address: &Uri) -> &str {
    address.host().unwrap_or_default()
}

fn same_origin(a: &Uri, b: &Uri) -> bool {
    a.scheme() == b.scheme() && host(a).eq_ignore_ascii_case(host(b)) && a.port_u16() == b.port_u16()
}

/// Whether what is sent there is encrypted, or never leaves this machine.
pub fn is_private(address: &Uri) -> bool {
    address.scheme_str() == Some("https") || is_loopback(address)
}

/// To a proxy, such an address would mean the proxy's own machine.
fn is_loopback(address: &Uri) -> bool {
    let host = host(address).trim_matches(['[', ']']);
    host.eq_ignore_ascii_case("localhost") || host.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_encryption_or_this_machine_is_private() {
        let private = |text| is_private(&web_address(text).unwrap());
        assert!(
            ["https://hub.test", "HTTPS://hub.test", "http://localhost:80", "http://[::1]"].into_iter().all(private)
        );
        let open = ["http://hub.test", "http://10.0.0.1", "http://localhost.hub.test", "http://127.0.0.1@hub.test"];
        assert!(!open.into_iter().any(private));
    }

    #[test]
    fn redirects_resolve_and_keep_encryption() {
        let from = web_address("https://hub.test/a/b?x=1").unwrap();
        for (location, to) in
            [("/c?y", "https://hub.test/c?y"), ("c", "https://hub.test/a/c"), ("//cdn.test/c", "https://cdn.test/c")]
        {
            assert_eq!(redirected(&from, location).unwrap(), to);
        }
        assert!(redirected(&from, "http://hub.test/c").unwrap_err().to_string().contains("unencrypted"));
    }
}
